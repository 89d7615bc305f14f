"""Internal: everything that imports pyspark."""
