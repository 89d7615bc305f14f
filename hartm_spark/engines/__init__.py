"""Internal: where the work runs: in this process, or on Spark."""
