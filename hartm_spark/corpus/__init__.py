"""Internal: records to batches of word counts."""
