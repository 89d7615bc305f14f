"""Internal: from files to sparse batches of word counts."""
