"""Internal: the hierarchy, its training, its scores and its storage."""
