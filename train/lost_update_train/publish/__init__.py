"""An adapter, its card and its report, as a folder or a Hub repository."""
