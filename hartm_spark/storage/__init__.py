"""Internal: paths, and the folders that are read and written."""
