"""A user's corrections to a tree, and what a model remembers of them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Annotated, Any, Literal, NamedTuple, Self

import numpy as np
from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from hartm_spark.errors import InputError
from hartm_spark.settings import MAX_TOPICS
from hartm_spark.settings.values import Names

NamedBy = Literal["words", "user", "seed", "llm"]
"""Where a topic's name came from."""


def _as_groups(value: Any) -> Any:
    """Let one group, such as ``["L2T3", "L2T9"]``, stand for a list of groups."""
    if isinstance(value, str):
        return [value]
    if isinstance(value, list | tuple) and value and all(isinstance(one, str) and "," not in one for one in value):
        return [value]
    return value


class Edit(BaseModel):
    """One step of editing. Its parts apply in this order: merge, move, hide, split."""

    model_config = ConfigDict(extra="forbid", frozen=True, str_strip_whitespace=True)

    merge: Annotated[tuple[Names, ...], BeforeValidator(_as_groups)] = ()
    move: dict[str, str] = {}  # a topic's new parent
    hide: Names = ()
    split: dict[str, Annotated[int, Field(ge=2, le=MAX_TOPICS)]] = {}  # a topic's number of parts

    @classmethod
    def parse(cls, given: Any, origin: str = "edit") -> Self:
        """Validate what a user wrote. `origin` names it in an error."""
        if not isinstance(given, Mapping):
            raise InputError(f"expected the keys merge, move, hide or split, not {given!r}", place=origin)
        try:
            return cls.model_validate({key: value for key, value in given.items() if value is not None})
        except ValidationError as error:
            first = error.errors()[0]
            if first["type"] == "extra_forbidden":
                message = f"unknown edit {first['loc'][0]!r}; there are merge, move, hide and split"
            else:
                message = f"{' '.join(map(str, first['loc']))} = {first['input']!r}: {first['msg']}"
            raise InputError(message, place=origin) from None

    def __bool__(self) -> bool:
        return bool(self.merge or self.move or self.hide or self.split)


@dataclass(frozen=True)
class Binding:
    """What a user has decided about one topic. Later training keeps to it."""

    parents: tuple[str, ...] = ()  # its only parents, if it was moved or seeded under them
    seed: tuple[str, ...] = ()  # the names of its seed's ancestors and then of its seed; empty for a free topic
    seed_words: tuple[str, ...] = ()  # the tokens of that seed
    smallest_part: Annotated[float, Field(gt=0, le=1)] = 1.0  # the share of the smallest topic merged into it
    categories: tuple[int, ...] = ()  # those of its level's classifier that it stands for
    covered: bool = False  # whether its documents are the classifier's to sort


class LevelStep(NamedTuple):
    """What one edit did to one level's subject topics."""

    targets: np.ndarray  # (old topics,): the topic that takes each one's probability
    weights: np.ndarray  # (old topics,): how much of it; less than all for a topic that was hidden
    newly_fixed: np.ndarray  # (topics,): which have just been given their parents
    shares: np.ndarray  # (topics,)
    edges: np.ndarray  # (topics, parents)
    parents: np.ndarray  # (topics, parents): p(a|t)


@dataclass(frozen=True)
class Step:
    """One edit that read no documents. It holds no Φ, so it is cheap to send to the executors."""

    levels: Sequence[LevelStep]
