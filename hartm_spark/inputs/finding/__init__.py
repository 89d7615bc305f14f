"""Internal: which files of a folder hold documents, and what else is known about them."""
