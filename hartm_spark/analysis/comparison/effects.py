"""What is found about an outcome."""

from dataclasses import asdict, dataclass
from typing import Any

import pyarrow as pa

from hartm_spark.analysis.comparison.result import MOST_NAMED, Evidence, clusters_note, copies_note
from hartm_spark.errors import listing


@dataclass(frozen=True)
class Effect:
    topic: str
    name: str
    level: int
    effect: float
    low: float
    high: float
    p_value: float
    is_finding: bool
    evidence: Evidence


@dataclass(frozen=True)
class Outcome:
    outcome: str
    yes: str | None  # the value that counts as 1, if the outcome has two
    mean: float
    documents: int
    missing: int  # how many documents have no value of the outcome
    adjust: list[str]
    cluster: str | None
    cluster_count: int
    left_out: int  # how many others lack a value of those
    effects: list[Effect]  # the findings first, and the largest first
    unknown: list[str]  # the ids of the topics whose effect the documents cannot tell
    due_to_copies: int

    @property
    def meaning(self) -> str:
        what = (
            f"{self.outcome} is on average" if self.yes is None else f"the chance is that {self.outcome} is {self.yes}"
        )
        same = f", with the same {listing(self.adjust)}" if self.adjust else ""
        return (
            f"The effect is how much higher {what} for a document wholly about the topic "
            f"than for one with the usual mix of the level's other topics{same}."
        )

    @property
    def note(self) -> str | None:
        unknown = f"These documents cannot tell the effect of {listing(self.unknown, MOST_NAMED)}."
        general = [clusters_note(self.cluster, self.cluster_count), copies_note(self.due_to_copies)]
        return " ".join(filter(None, [unknown if self.unknown else None, *general])) or None

    def as_table(self) -> pa.Table:
        rows = pa.Table.from_pylist(list(map(asdict, self.effects)))
        return rows.select(["topic", "name", "effect", "low", "high", "level", "p_value", "is_finding"])

    def as_json(self) -> dict[str, Any]:
        return {
            "kind": "outcome",
            "outcome": self.outcome,
            "is_binary": self.yes is not None,
            "yes": self.yes,
            "mean": self.mean,
            "documents": self.documents,
            "ungrouped": self.missing,
            "adjust": self.adjust,
            "cluster": self.cluster,
            "left_out": self.left_out,
            "meaning": self.meaning,
            "effects": list(map(asdict, self.effects)),
            **({"note": self.note} if self.note else {}),
        }

    def findings(self) -> dict[str, Any]:
        """All of the JSON, since none of it is large."""
        return self.as_json()
