"""The map of the documents: a region for each topic, and a place in it for each document. See docs/map.md."""
