"""Internal: the Spark engine."""
