"""Real races: several agents on one document, with no scripted rival."""
