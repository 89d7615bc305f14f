"""Internal: the Python interface. Use it through the names in ``hartm_spark.__all__``."""
