"""Internal: a cluster's executors, its limits and its failures."""
