"""Text documents: what they mean to their format's parser, and editing them in place."""
