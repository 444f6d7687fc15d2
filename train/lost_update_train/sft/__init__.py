"""The warm start: supervised training on scripted transcripts."""
