"""Generated documents, and the tasks and rival edits on them."""
