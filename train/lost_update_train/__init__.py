"""The training recipe, and the `lost-update` command."""
