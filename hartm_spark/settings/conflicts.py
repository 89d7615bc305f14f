"""Settings that are each valid, but impossible together."""

from itertools import pairwise
from typing import Any

from hartm_spark.errors import InputError, Message, Option
from hartm_spark.settings.schema import Settings
from hartm_spark.settings.training import Strength, topics_needed


def refuse_conflicts(settings: Settings) -> None:
    sizes = [level.topics for level in settings.levels]
    if any(lower <= upper for upper, lower in pairwise(sizes)):
        raise _conflict("levels", f"each level needs more topics than the one above it, but they are {sizes}")
    _check_room(settings)
    if settings.embedding_column and settings.embedding_sample not in (None, "all"):
        cause = Message(Option("embedding_sample"), " does not go with ", Option("embedding_column"))
        raise InputError(cause, cure="leave one of them out")
    for level in map(settings.resolve, settings.levels):
        if (last := max((max(rule.topics, default=0) for rule in level.regularizers), default=0)) > level.topics:
            raise _conflict("regularizers", f"a level of {level.topics} topics has no topic {last}")
    if settings.model != "hartm":
        _check_classic(settings)


def _check_room(settings: Settings) -> None:
    """Each level must hold its seeds, and the children of the level above."""
    seeded = settings.seeds_by_level()
    depth = len(settings.levels) if settings.model == "hartm" else 1
    if depth and any(seeded[depth:]):
        raise _conflict("seeds", f"their children make {len(seeded)} levels, but the model has {depth}")
    parents = 0
    for level, seeds in zip(map(settings.resolve, settings.levels), seeded, strict=False):
        if len(seeds) > level.topics:
            raise _conflict("seeds", f"{len(seeds)} seeded topics do not fit a level of {level.topics}")
        if (needed := topics_needed(seeds, parents, level.min_children)) > level.topics:
            raise _conflict(
                "min_children" if level.min_children > 1 else "seeds",
                f"the {parents} topics above a level of {level.topics} need {level.min_children} or more children "
                f"each, which takes {needed} topics",
            )
        parents = level.topics


def _check_classic(settings: Settings) -> None:
    model = f"model={settings.model}"
    if settings.embedded and settings.model != "plsa":
        keys = Message(Option("embedding_column"), " and ", Option("embedding_model"))
        raise InputError(Message(keys, f" do not apply to {model}"))
    depth = 2 if settings.model == "pachinko" else 1
    if settings.levels and len(settings.levels) != depth:
        raise _conflict("levels", f"{model} takes {'two sizes' if depth == 2 else 'one size'}")
    if settings.model == "plsa":
        return
    foreign = {*settings.strengths(), "regularizers", "background_topics", "seeds", "seed_column", "single_parent"}
    for layer in (settings, *settings.levels):
        if given := [key for key in sorted(foreign & layer.model_fields_set) if _is_on(getattr(layer, key))]:
            raise _conflict(given[0], f"it does not apply to {model}")
        if layer.min_children > 1:
            raise _conflict("min_children", f"it does not apply to {model}")
        if layer.algorithm == "online":
            raise _conflict("algorithm", f"{model} is trained offline")


def _is_on(value: Any) -> bool:
    return bool(value.coefficient(1.0) if isinstance(value, Strength) else value)


def _conflict(key: str, reason: str) -> InputError:
    return InputError(Message("setting ", Option(key), ": ", reason))
