"""Internal: what people see of a model."""
