"""A topic's stability in a presenter's words: would another training give it again?"""

from collections import Counter
from collections.abc import Iterable

from hartm_spark.model.hierarchy import Topic

# The least stability of each grade. Under 0.5, a topic and its best match differ in more documents than they share.
_LEAST = {"stable": 0.8, "fairly stable": 0.5, "unstable": 0.0}
_MEANING = {
    "stable": "another training would very likely find it again",
    "fairly stable": "another training would probably find it again, with other borders",
    "unstable": "another training may well not find it",
}


def grade(topic: Topic) -> str | None:
    """By the two decimals that are shown."""
    if topic.stability is None:
        return None
    return next(name for name, least in _LEAST.items() if round(topic.stability, 2) >= least)


def is_unstable(topic: Topic) -> bool:
    return grade(topic) == "unstable"


def sentence(topic: Topic) -> str | None:
    found = grade(topic)
    return found and f"{found.capitalize()} (stability {topic.stability:.2f}): {_MEANING[found]}."


def summary(topics: Iterable[Topic]) -> str | None:
    """None if no topic has a stability."""
    counts = Counter(grade(topic) for topic in topics if topic.role == "subject")
    graded = ", ".join(f"{counts[name]:,} {name}" for name in _LEAST if counts[name])
    if not graded:
        return None
    unmeasured = f", {counts[None]:,} not measured" if counts[None] else ""
    return f"Would another training find these topics again? By their stability: {graded}{unmeasured}."
