"""Internal: Spark Connect. Nothing here uses an RDD, a cache or a JVM, so the thin client is enough."""
