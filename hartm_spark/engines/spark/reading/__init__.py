"""Internal: inputs, read by the executors."""
