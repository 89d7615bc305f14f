"""What a model that was edited without documents labels with: its levels from before, and each edit's step."""

from typing import Any

import numpy as np

from hartm_spark.model.edits import LevelStep, Step
from hartm_spark.model.hierarchy import LevelState, Topic
from hartm_spark.storage.arrays import Load, read_array
from hartm_spark.storage.schema import StoredUneditedLevel


def step_arrays(steps: tuple[Step, ...]) -> dict[str, np.ndarray]:
    return {
        f"edit-{number}-level-{depth}-{name}": array
        for number, step in enumerate(steps, 1)
        for depth, level in enumerate(step.levels, 1)
        for name, array in level._asdict().items()
    }


def read_steps(load: Load, count: int, first: list[LevelState], last: list[LevelState]) -> tuple[Step, ...]:
    """Raises ValueError unless so many steps lead from the `first` levels to the `last`. Kernels check no bounds."""
    steps = []
    sizes = [len(level.psi) for level in first]
    for number in range(1, count + 1):
        levels: list[LevelStep] = []
        for depth, old_size in enumerate(sizes, 1):
            parents = len(levels[-1].shares) if levels else 1
            levels.append(_read_level(load, f"edit-{number}-level-{depth}-", old_size, parents))
        sizes = [len(level.shares) for level in levels]
        steps.append(Step(levels))
    if sizes != [len(level.psi) for level in last]:
        raise ValueError("the edits do not lead to the model's topics")
    return tuple(steps)


def unedited_entry(level: LevelState) -> dict[str, Any]:
    """What `StoredUneditedLevel` has beyond a level's entry."""
    return {"history": [], "hidden": len(level.hidden), "shares": [topic.share for topic in level.topics]}


def unedited_topics(entry: StoredUneditedLevel, number: int) -> dict[str, Topic]:
    """They have no names, since nobody is shown them."""
    ids = entry.topic_ids + entry.background_ids
    subjects = len(entry.topic_ids)
    topics = {}
    for column, (name, share) in enumerate(zip(ids, entry.shares, strict=True)):
        role = "subject" if column < subjects else "hidden" if column < subjects + entry.hidden else "background"
        topics[name] = Topic(name, number, role, "", share, {})
    return topics


def _read_level(load: Load, prefix: str, old_size: int, parents: int) -> LevelStep:
    shares = read_array(load, f"{prefix}shares", (None,))
    level = LevelStep(
        read_array(load, f"{prefix}targets", (old_size,), np.int64),
        read_array(load, f"{prefix}weights", (old_size,), np.float32),
        read_array(load, f"{prefix}newly_fixed", shares.shape, np.bool_),
        shares,
        read_array(load, f"{prefix}edges", (len(shares), parents), np.bool_),
        read_array(load, f"{prefix}parents", (len(shares), parents)),
    )
    connected = level.edges.any(0).all() and level.edges.any(1).all()
    if not (connected and np.isin(level.targets, np.arange(len(shares))).all()):
        raise ValueError(f"{prefix}targets or edges point outside the level")
    return level
