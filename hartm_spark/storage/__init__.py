"""Internal: the folders and files that are read and written."""
