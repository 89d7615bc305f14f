"""A trained hierarchy, as the rest of the package sees it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import zip_longest
from typing import Any

import numpy as np
import pyarrow as pa

from hartm_spark.corpus.pipeline import Pipeline
from hartm_spark.em.matrices import Matrix
from hartm_spark.em.steps import Inference
from hartm_spark.errors import InputError, Words
from hartm_spark.model.classifier import Classifier
from hartm_spark.model.edits import Binding, NamedBy, Step
from hartm_spark.model.record import TrainingRecord, version_of


@dataclass(frozen=True)
class Topic:
    id: str
    level: int
    role: str  # "subject", "hidden" or "background"
    name: str  # empty until `analysis.naming` has named it
    share: float  # of the main modality's tokens; a level's subject topics sum to 1
    top: dict[str, list[str]]  # by modality
    named_by: NamedBy = "words"
    binding: Binding = field(default_factory=Binding)
    stability: float | None = None  # from 0 to 1: how surely another start finds it. None if no starts were compared.


@dataclass(frozen=True)
class LevelState:
    """One level. Every array has its subject topics first, then the hidden ones, then the background.

    Only subject topics are in `psi` and `parents`.
    """

    topics: list[Topic]
    inference: Inference
    n_wt: Matrix
    psi: np.ndarray  # p(t|a); the top level's only parent is the root
    parents: np.ndarray  # p(a|t)
    edge_threshold: float
    history: list[dict[str, Any]]
    agrees: bool = False  # whether its shares and its documents' mixtures add up, along edges, to the level above
    classifier: Classifier | None = None  # of a seeded level

    @property
    def subjects(self) -> list[Topic]:
        return self.topics[: len(self.psi)]

    @property
    def hidden(self) -> list[Topic]:
        return [topic for topic in self.topics[len(self.psi) :] if topic.role == "hidden"]

    @cached_property
    def shares(self) -> np.ndarray:
        """Of the subject topics. None is zero, so they can be divided by."""
        return np.maximum([topic.share for topic in self.subjects], 1e-12)

    @cached_property
    def has_fixed_parents(self) -> np.ndarray:
        """Which subject topics a user has put under a parent."""
        return np.array([bool(topic.binding.parents) for topic in self.subjects])


@dataclass(frozen=True)
class Hierarchy:
    pipeline: Pipeline
    levels: list[LevelState]
    reading: dict[str, Any] = field(default_factory=dict)  # the settings that new documents are read with
    record: TrainingRecord = field(default_factory=TrainingRecord)
    kind: str = "hartm"  # or plsa, lda or pachinko
    # After edits that read no documents: the levels from before them, and their steps. See tree/edit_steps.py.
    unedited_levels: list[LevelState] = field(default_factory=list)
    steps: tuple[Step, ...] = ()
    memory: Mapping[str, pa.Table] = field(default_factory=dict)  # see model/memory.py

    def with_topics(self, needed_by: Words) -> "Hierarchy":
        """The model itself. An LSI model, which has no topics, refuses here."""
        return self

    @property
    def topics(self) -> list[Topic]:
        """Level by level, from the top down."""
        return [topic for level in self.levels for topic in level.topics]

    @property
    def subjects(self) -> list[Topic]:
        return [topic for level in self.levels for topic in level.subjects]

    @cached_property
    def version(self) -> str:
        """Tells this model from any other, and from its own earlier and later versions. Names are no part of it."""
        described = [
            (one.id, one.role, float(one.share), sorted(one.top.items()), one.binding.parents) for one in self.topics
        ]
        taught = [float(one.classifier.weights.sum(dtype=np.float64)) for one in self.levels if one.classifier]
        return version_of(self.pipeline, [*described, *taught])

    @cached_property
    def unedited(self) -> "Hierarchy":
        """The model that infers this one's mixtures, before its `steps`."""
        return Hierarchy(self.pipeline, self.unedited_levels or self.levels)

    def with_levels(self, change: Callable[[LevelState], LevelState]) -> "Hierarchy":
        """With the same change made to every level, the unedited ones too."""
        return replace(self, levels=[*map(change, self.levels)], unedited_levels=[*map(change, self.unedited_levels)])

    @cached_property
    def subject_ids(self) -> pa.Array:
        return pa.array([topic.id for topic in self.subjects], pa.string())

    def last_numbers(self) -> list[int]:
        """The highest topic number that each level has ever had. Those of removed topics are never used again."""
        numbered = (level.subjects + level.hidden for level in self.levels)
        alive = [max(int(topic.id.rpartition("T")[2]) for topic in topics) for topics in numbered]
        return [max(pair) for pair in zip_longest(alive, self.record.last_topic_numbers, fillvalue=0)]

    def check_trainable(self) -> None:
        if self.kind not in ("hartm", "plsa"):
            raise InputError(
                f"a model of kind {self.kind} cannot be trained on", cure="train a new one on all the documents"
            )

    def topic(self, topic_id: str) -> Topic:
        """The topic with this id, in any letter case."""
        depth, column = self.find(topic_id)
        return self.levels[depth].topics[column]

    def find(self, topic_id: str) -> tuple[int, int]:
        """A topic's level and column, both counted from 0."""
        for depth, level in enumerate(self.levels):
            for column, topic in enumerate(level.topics):
                if topic.id.lower() == topic_id.lower():
                    return depth, column
        for edit in self.record.edits:
            for first, *others in edit.merge:
                if topic_id.upper() in others:
                    raise InputError(f"no topic {topic_id!r}: an earlier edit merged it into {first}")
            if topic_id.upper() in edit.split:
                raise InputError(f"no topic {topic_id!r}: an earlier edit split it into topics with new ids")
        # The parts of a split stand where their topic stood, so a level's ids are not in order.
        ids = [sorted((topic.id for topic in level.subjects), key=lambda one: (len(one), one)) for level in self.levels]
        spans = ", ".join(f"{level[0]} to {level[-1]}" for level in ids)
        raise InputError(f"no topic {topic_id!r}; the model has {spans}")
