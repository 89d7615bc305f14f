"""Exact and near copies of a document: retweets, syndicated stories, a paper from two databases."""
