"""How a model came to be: the part of model.json that holds no parameters."""

import hashlib
import json
from collections.abc import Callable, Collection
from typing import Annotated, Any, Self

from pydantic import BaseModel, ConfigDict, Field

from hartm_spark.corpus.pipeline import Pipeline
from hartm_spark.model.calibration import Calibration
from hartm_spark.model.edits import Edit
from hartm_spark.model.review import Example, Review

_MOST_EARLIER_UPDATES = 36  # three years of monthly ones. Every command reads them all.


class _Record(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    def changed(self, **fields: Any) -> Self:
        return self.model_copy(update=fields)


class ReadCounts(_Record):
    """What the input of the latest run held."""

    documents: int | None = None  # unknown for an imported model
    empty: int = 0
    modalities: dict[str, dict[str, int | float]] = {}  # each one's words, phrases, and tokens kept and dropped
    boilerplate: dict[str, int] = {}  # the commonest passages that were left out, with their numbers of documents
    rejected: int = 0
    repeated_ids: int = 0


class DocumentCounts(_Record):
    """What an update did to the collection."""

    added: int = 0
    again: int = 0  # labelled again, and not counted again
    replaced: int = 0  # a known id with a new text
    expired: int = 0  # older than `keep_years`
    total: int = 0  # rows of the table afterwards


class Birth(_Record):
    """When a topic joined the model. Rows that an earlier version labelled could not have had it."""

    since: int  # the place of its first version, in `earlier_versions` followed by the model's own
    origins: dict[str, float] = {}  # the topics that held its documents before, with their shares of them


class Cut(_Record):
    """A straight line that divides a region of the documents' map in two. See analysis/map/polygons.py."""

    angle: float
    position: Annotated[float, Field(gt=0, lt=1)]
    sides: tuple["Division", "Division"]


Division = Cut | str
"""How a region is shared out: by a cut, or all to the topic with this id."""


class UpdateRecord(_Record):
    documents: DocumentCounts = DocumentCounts()
    fade: float
    new_topics: int
    words: dict[str, int]  # how many were added and dropped
    unknown_share: float | None = None  # of the new documents' tokens, to the model before; for the gate
    with_stop_words: bool = True  # whether that share takes them for unknown, as it did before this field existed
    changes: list[dict[str, Any]] = []  # the topics that appeared, moved, drifted or died
    review: Review = Review()

    def with_evidence(self, stays: Callable[[Example], bool]) -> Self:
        return self.changed(review=self.review.with_evidence(stays))


class TrainingRecord(_Record):
    settings: dict[str, Any] = {}  # with every default resolved
    read: ReadCounts = ReadCounts()
    sizing: Any = None  # the evidence for the levels' sizes, if the data chose them
    warnings: list[str] = []
    update: UpdateRecord | None = None  # if an update made this version
    earlier_updates: list[UpdateRecord] = []  # the oldest first
    forgotten_updates: int = 0  # how many came before those
    last_topic_numbers: list[int] = []  # the highest that earlier versions used on each level
    edits: list[Edit] = []  # every correction since the first training, in order
    earlier_versions: list[str] = []  # the `version` of each model that this one was made from, the oldest first
    repeats: int = 0  # how often an earlier one had the version of the one before it, with another table
    learnt: list[Annotated[str, Field(pattern="^[0-9]+-")]] = []  # a fingerprint of each input that is in the counts
    documents: int | None = None  # how many documents are in the counts; older folders do not say
    lacks_rows: bool = False  # whether some of them never had a row, as after an update by a release before 0.4.0
    births: dict[str, Birth] = {}  # by id, for the topics that the first training did not make
    map: dict[str, Division] = {}  # the regions of the version before, by their parents' ids, which this one keeps
    deleted: list[Annotated[str, Field(pattern="^[0-9a-fA-F]{1,16}$")]] = []  # `identities` that must not come back
    calibration: Calibration | None = None  # A model without one calls no document unclear.

    @property
    def counted(self) -> int:
        """How many documents are in the counts."""
        learnt = sum(int(fingerprint.partition("-")[0]) for fingerprint in self.learnt)
        return self.documents or learnt or self.read.documents or 0

    @property
    def updates(self) -> dict[int, UpdateRecord]:
        """All that are remembered, by their numbers, the oldest first."""
        return dict(enumerate(filter(None, [*self.earlier_updates, self.update]), self.forgotten_updates + 1))

    def with_update_past(self) -> Self:
        """What the next version starts from."""
        updates = list(self.updates.values())
        extra = max(len(updates) - _MOST_EARLIER_UPDATES, 0)
        forgotten = self.forgotten_updates + extra
        return self.changed(update=None, earlier_updates=updates[extra:], forgotten_updates=forgotten)

    def without_evidence(self, ids: Collection[str] | None = None) -> Self:
        """No update names the documents with these ids any more, or with None, any document."""
        return self.with_evidence(lambda example: ids is not None and example.id not in ids)

    def with_evidence(self, stays: Callable[[Example], bool]) -> Self:
        earlier = [update.with_evidence(stays) for update in self.earlier_updates]
        return self.changed(update=self.update and self.update.with_evidence(stays), earlier_updates=earlier)


def version_of(pipeline: Pipeline, parameters: Any) -> str:
    """A digest of a model's word counts and of `parameters`, which JSON can hold. Tables store it: never change it."""
    digest = hashlib.sha256(json.dumps(parameters).encode())
    digest.update(pipeline.vocabulary["count"].to_numpy().astype("<f8").tobytes())
    return f"m-{digest.hexdigest()[:12]}"  # With the letter, a spreadsheet cannot take it for a number.
