"""Paths as Spark's readers spell them."""

import re


def literal(uri: str) -> str:
    """Escape a path for Spark's readers, which take every path as a glob."""
    return re.sub(r"([\\\[\]{}*?])", r"\\\1", uri)


def plain_uri(uri: str) -> str:
    """Hadoop spells an empty host in two ways."""
    return uri.replace(":///", ":/")
