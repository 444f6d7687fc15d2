"""Text documents: finding the settings and lists in them, and editing those in place."""
