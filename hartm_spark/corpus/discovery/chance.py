"""How many documents must share something before it is no accident."""

LEAST_DOCUMENTS = 10
"""What fewer documents share may be chance."""


def many(documents: int, share: float) -> float:
    """This share of the documents, if that is enough to rule out chance."""
    return max(LEAST_DOCUMENTS, share * documents)
