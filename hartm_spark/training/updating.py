"""Train on from a model: grow its vocabulary, plan, and continue each level from the top down."""

import logging
from collections.abc import Iterator
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from hartm_spark.corpus.accounting import what_was_read
from hartm_spark.corpus.collection import Collection
from hartm_spark.em.init.start import Starter
from hartm_spark.em.matrices import word_sums
from hartm_spark.errors import InputError, Message, Option, listing
from hartm_spark.model.hierarchy import Hierarchy, LevelState
from hartm_spark.model.record import ReadCounts, UpdateRecord
from hartm_spark.settings import LevelSettings, Settings, Training, parse_settings
from hartm_spark.training.checkpoints import Checkpoints
from hartm_spark.training.continuing import Continuing
from hartm_spark.training.editing import decisions
from hartm_spark.training.fading import InUse, kept_share
from hartm_spark.training.growth import grow, with_rare_words
from hartm_spark.training.levels import Learnt, accept, count_documents
from hartm_spark.training.newcomers import Newcomers
from hartm_spark.training.planning import plan_update
from hartm_spark.training.progress import Progress
from hartm_spark.training.taxonomy.teaching import with_new_documents
from hartm_spark.tree.agreeing_levels import with_agreement

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class UpdateLimits:
    """How far an update may move a model."""

    fade: float = 0.1  # the share of its weight that a document loses each time the collection doubles
    new_topics: int = 10  # the most that a level may gain

    def __post_init__(self) -> None:
        if not 0 <= self.fade < 1:
            raise InputError(Message(Option("fade"), f" must be at least 0 and below 1, not {self.fade}"))
        if self.new_topics < 0:
            raise InputError(Message(Option("new_topics"), f" must be at least 0, not {self.new_topics}"))


def update(
    old: Hierarchy,
    collection: Collection,
    settings: Settings,
    limits: UpdateLimits,
    progress: Progress,
    checkpoints: Checkpoints | None = None,
    whole: Collection | None = None,
    remaining: float = 1,
    in_use: InUse = frozenset,
) -> Learnt:
    """The training keys that `settings` sets override those that the model was trained with.

    If the collection holds passages, `whole` holds their documents. `remaining` is the share of the old documents
    that the model still keeps, and the topics that are `in_use` neither die nor fade away.
    """
    old.check_trainable()
    edited = old
    old = decisions.revealed(edited)
    asked = asked_levels(old, settings)
    grown = grow(old, _word_use(old, remaining), collection, settings, whole)
    added = int((grown.origin < 0).sum())
    words = {"added": added, "dropped": len(old.pipeline) + added - len(grown.pipeline)}
    log.info("Vocabulary: %s new, %s dropped", f"{added:,}", f"{words['dropped']:,}")
    read = what_was_read(collection.census, grown.pipeline)
    settings = settings.model_copy(update={"levels": asked})
    problem = count_documents(collection, grown.pipeline, settings)
    starter = Starter(problem, max(level.topics for level in asked) + limits.new_topics, settings.seed)

    plan = plan_update(starter, grown.pipeline, settings, old.levels, limits.new_topics)
    accept(plan, collection)

    keep = remaining * kept_share(old.pipeline, grown.pipeline, limits.fade)
    hidden = decisions.hidden_ids(edited)
    private = not settings.keep_text
    newcomers = Newcomers(old, grown, starter, keep, remaining, limits.new_topics, plan.shapes, hidden, private)
    continuing = Continuing(old, grown, starter, keep, newcomers, in_use)
    checkpoints = checkpoints or Checkpoints()
    more = [keep, remaining, limits.new_topics, private, _names(edited)]
    arrays = [grown.origin, *_arrays(old), *newcomers.arrays(), *(needed for _, needed in continuing.kept)]
    checkpoints.begin(problem, grown.pipeline, plan, more, arrays)
    levels: list[LevelState] = []
    with threadpool_limits(1):
        for number, _ in plan.numbered():
            level = checkpoints.finished(number)
            if level is None:
                level = continuing.level(plan, levels, progress, checkpoints.snapshots(number))
                checkpoints.keep(number, level)
            levels.append(level)
        levels = [with_new_documents(level, starter, collection, grown.pipeline) for level in levels]

    used = [one.model_dump(mode="json") | {"topics": len(level.psi)} for one, level in zip(asked, levels, strict=True)]
    record = old.record.changed(
        settings=old.record.settings | {"levels": used},
        read=ReadCounts(**read),
        update=UpdateRecord(fade=limits.fade, new_topics=limits.new_topics, words=words),
        last_topic_numbers=old.last_numbers(),
        warnings=[],
    )
    model = replace(old, pipeline=grown.with_old_counts(old.pipeline), levels=levels, record=record)
    model = with_rare_words(model, grown.rare_words())
    model = decisions.with_decisions(model, plan.shapes, hidden, decisions.family_sizes(edited))
    model = decisions.with_enough_children(model, edited, plan.shapes, collection)
    return Learnt(newcomers.with_births(with_agreement(model, plan.shapes)), plan)


def _names(model: Hierarchy) -> list[Any]:
    """What an update takes from the model, beside its `_arrays`."""
    topics = [(one.id, one.role, one.name, one.named_by, asdict(one.binding)) for one in model.topics]
    return [model.last_numbers(), {topic: birth.since for topic, birth in model.record.births.items()}, topics]


def _arrays(model: Hierarchy) -> Iterator[np.ndarray]:
    for level in model.levels:
        for matrix in (level.n_wt, level.psi, level.inference.phi):
            if isinstance(matrix, np.ndarray):
                yield matrix
            else:
                yield from (matrix.own.indptr, matrix.own.indices, matrix.own.data, matrix.floor)
        if level.inference.vectors:
            yield level.inference.vectors.sums


def _word_use(model: Hierarchy, remaining: float) -> np.ndarray:
    """Each word's faded count, which decides who leaves a full vocabulary. Seed words never do."""
    use = remaining * word_sums(model.levels[-1].n_wt, np.float64)
    rows = model.pipeline.rows[model.pipeline.main.name]
    seeded = (word for topic in model.topics for word in topic.binding.seed_words)
    use[[rows[token] for word in seeded for token in (word, *word.split(" ")) if token in rows]] = np.inf
    return use


def asked_levels(old: Hierarchy, settings: Settings) -> tuple[LevelSettings, ...]:
    """The model decides each level's topics, so the file of settings that trained it can serve its updates too."""
    if settings.segmenter != old.pipeline.segmenter:
        raise InputError(f"the model was trained with segmenter={old.pipeline.segmenter}, which an update must keep")
    if settings.levels and len(settings.levels) != len(old.levels):
        raise InputError(f"levels: the model has {len(old.levels)}, and an update cannot add or remove one")
    keys = set(Training.model_fields) - {"init", "seeds", "background_topics"}
    asked = []
    for depth, (level, stored) in enumerate(zip(old.levels, old.record.settings["levels"], strict=True)):
        layers = (settings, *settings.levels[depth : depth + 1])
        given = {key: getattr(layer, key) for layer in layers for key in keys & layer.model_fields_set}
        # A folder must not make this process import code or read files. And topics may have changed places.
        tied = {rule["kind"] for rule in stored["regularizers"] if rule["python"] or rule["edges"] or rule["topics"]}
        if tied and "regularizers" not in given:
            raise InputError(
                f"the model's regularizers ({listing(sorted(tied))}) name topics, a file or code",
                cure=Message("set ", Option("regularizers"), " again, or to []"),
            )
        fixed = {"topics": len(level.psi), "init": "seeded", "seeds": {}} | ({"regularizers": ()} if tied else {})
        asked.append(parse_settings({"levels": [stored | fixed]}).levels[0].model_copy(update=given))
        if any(max(rule.topics, default=0) > len(level.psi) for rule in asked[-1].regularizers):
            raise InputError(f"regularizers: level {depth + 1} has only {len(level.psi)} topics")
    return tuple(asked)
