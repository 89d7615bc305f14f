"""From the settings, the counted documents and perhaps an old model, to a `Plan`. Each choice is made here, once."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from hartm_spark.corpus.budget import MemoryEstimate, expected_cells
from hartm_spark.corpus.pipeline import Pipeline
from hartm_spark.corpus.sums import Layout
from hartm_spark.em.init.start import Starter
from hartm_spark.em.kernels import KERNEL_OF_DEVICE
from hartm_spark.em.plan import LevelPlan, Shape, StartKind
from hartm_spark.em.problem import Problem
from hartm_spark.em.sparse_form import SPARSE_KINDS
from hartm_spark.model.hierarchy import LevelState
from hartm_spark.settings import LevelSettings, Settings, Training
from hartm_spark.settings.training import Strength
from hartm_spark.training.plan import Plan
from hartm_spark.training.regularizers import phi_terms

SPARSE_FROM = 200  # topics. With fewer, a dense pass is about as fast, and exact.
_HOLDOUT_SHARE = 0.05  # They join the last pass, so little is lost.
_HOLDOUT_DOCUMENTS = (500, 5000)  # So many tell when to stop, however large the collection.
_HOLDOUT_CELLS = 1_250_000  # documents x topics, within those bounds, since each is scored with all topics
_HOLDOUT_FROM = 500  # documents. Fewer would hold out too few to judge by.
_ONLINE_FROM = 300_000  # documents. Each minibatch then has enough for a good update.
_ONE_PASS_FROM = 2_000_000  # documents
_MINIBATCHES = (8, 16)  # the fewest and the most. More updates would cost traffic, and gain little.
_FIRST_MINIBATCH = 25_000  # documents. The first updates move far, whatever their precision.
_FIRST_PER_TOPIC = 200  # documents, if that makes more
_MINIBATCH_DOCUMENTS = 100  # the fewest
_OFFLINE_PASSES = 40  # a bound; the tolerance nearly always stops training first
_PLATEAU_PASSES = 10  # A random start barely moves at first, which is not convergence. Nor does topic selection.
_PRIOR_PASSES = 5  # The priors of LDA and Pachinko allocation move slowly, and perplexity does not show it.
_MOST_ATTEMPTS = 10  # at a level's first clusters
_ATTEMPTED_CLUSTERS = 800  # by all attempts together. One's cost grows with the square of its clusters.
VARIATIONAL = ("lda", "pachinko")


def plan_layout(documents: int, settings: Settings) -> Layout:
    """Which documents are held out, and into how many minibatches the rest are cut. All levels share this."""
    topics = max((level.topics for level in settings.levels), default=1)
    holdout = settings.holdout
    if holdout is None:
        wanted = float(np.clip(_HOLDOUT_CELLS / topics, *_HOLDOUT_DOCUMENTS))
        holdout = min(_HOLDOUT_SHARE, wanted / documents) if documents >= _HOLDOUT_FROM else 0.0
    algorithms = {settings.resolve(level).algorithm for level in settings.levels} or {settings.algorithm}
    if not ("online" in algorithms or ("auto" in algorithms and documents >= _ONLINE_FROM)):
        return Layout(settings.seed, holdout)
    firsts = documents / max(_FIRST_MINIBATCH, _FIRST_PER_TOPIC * topics)  # that the collection would fill
    minibatches = min(int(np.clip(firsts, *_MINIBATCHES)), max(1, documents // _MINIBATCH_DOCUMENTS))
    return Layout(settings.seed, holdout, minibatches, growth=_growth(firsts, minibatches))


def _growth(firsts: float, minibatches: int) -> float:
    """The factor from one minibatch to the next, by which all together are as large as so many `firsts`."""
    low, high = 1.0, max(firsts, 1.0)
    while high - low > 1e-4:
        middle = (low + high) / 2
        low, high = (middle, high) if sum(middle**k for k in range(minibatches)) < firsts else (low, middle)
    return round(low, 3)


def plan_new_levels(
    starter: Starter,
    pipeline: Pipeline,
    settings: Settings,
    kept: Sequence[LevelState] = (),
    hidden_parents: int = 0,
    sizes_chosen: bool = False,
) -> Plan:
    """The settings' levels, from fresh starts, under the `kept` ones. Each hidden parent gets a child of its own."""
    asked = tuple(map(settings.resolve, settings.levels))
    levels = []
    for depth, (level, seeds) in enumerate(zip(asked, settings.seeds_by_level(), strict=False), len(kept)):
        level = level.model_copy(update={"topics": level.topics + hidden_parents})
        start = _fresh_start(starter, level, bool(seeds), depth > 0, hidden_parents)
        size = "the data suggest so many" if sizes_chosen else "the settings ask for so many"
        size += f", and {hidden_parents} for the hidden topics above" if hidden_parents else ""
        must_be_dense = start[1] if start[0] != "clusters" else None
        if settings.model in VARIATIONAL:
            must_be_dense = f"model={settings.model}"
        plan = plan_level(starter.problem, pipeline, level, start, must_be_dense, settings.device, size)
        if settings.model in VARIATIONAL:
            least_passes = _PLATEAU_PASSES if level.init == "random" else _PRIOR_PASSES
            plan = replace(plan, least_passes=least_passes, keeps_order=True)  # `classics` sorts both levels at once.
        levels.append(plan)

    sizes = [*(len(level.psi) for level in kept), *(plan.topics for plan in levels)]
    cells = [*(level.inference.cells for level in kept), *(plan.cells for plan in levels)]
    start_bytes = max((starter.memory(plan.topics) for plan in levels if plan.start != "random"), default=0)
    memory = MemoryEstimate(len(pipeline), sizes, start_bytes, cells)
    return Plan(tuple(levels), asked, starter.problem.corpus.layout, memory, len(kept))


def plan_update(
    starter: Starter, pipeline: Pipeline, settings: Settings, old: Sequence[LevelState], new_topics: int
) -> Plan:
    """The `old` levels, trained on. The settings have one level for each, which may gain `new_topics`."""
    levels = []
    for level, before in zip(settings.levels, old, strict=True):
        must_be_dense = None
        if any(topic.binding.seed for topic in before.subjects):
            must_be_dense = "it has seeds"
        elif not before.inference.sparse:
            must_be_dense = "the old level is dense"
        start: tuple[StartKind, str] = "model", "this is an update"
        size = f"the model has so many, and up to {new_topics} may join them"
        plan = plan_level(starter.problem, pipeline, level, start, must_be_dense, settings.device, size)
        if plan.sparse:  # The old cells stay beside the new ones.
            plan = replace(plan, cells=(before.inference.cells or 0) + _cells(pipeline, plan.topics + new_topics))
        levels.append(replace(plan, keeps_order=True, drops_dead=True))

    sizes = [plan.topics + new_topics for plan in levels]
    memory = MemoryEstimate(len(pipeline), sizes, starter.memory(max(sizes)), [plan.cells for plan in levels])
    return Plan(tuple(levels), settings.levels, starter.problem.corpus.layout, memory)


def plan_trial(problem: Problem, pipeline: Pipeline, level: LevelSettings) -> LevelPlan:
    """A flat model that is only looked at, as when sizes are chosen or a topic is split."""
    return plan_level(problem, pipeline, level, ("clusters", "init=seeded"), "it is only a trial")


def plan_level(
    problem: Problem,
    pipeline: Pipeline,
    level: LevelSettings,
    start: tuple[StartKind, str],
    must_be_dense: str | None = None,
    device: str = "cpu",
    size_reason: str = "the settings ask for so many",
) -> LevelPlan:
    """`start` comes with its reason. `must_be_dense` is a reason that does not lie in the level's own settings."""
    why_dense = next(_reasons_to_be_dense(level, must_be_dense, device), None)
    sparse = why_dense is None
    minibatches = problem.corpus.layout.minibatches
    documents = problem.documents + problem.held_out
    online = minibatches > 1 and level.algorithm != "offline"
    usual_passes = (1 if documents >= _ONE_PASS_FROM else 2) if online else _OFFLINE_PASSES
    # Small minibatches are so noisy that one update says nothing of convergence.
    stops_early = online and documents >= _FIRST_MINIBATCH * _MINIBATCHES[0]
    if stops_early and level.hierarchy_sparsing == Training().hierarchy_sparsing:  # It cannot wait for a second pass.
        at_once = Strength(share=level.hierarchy_sparsing.share)
        level = level.model_copy(update={"hierarchy_sparsing": at_once})
    reasons = {
        "topics": size_reason,
        "form": why_dense or f"it has {SPARSE_FROM} topics or more",
        "algorithm": _algorithm_reason(level, minibatches),
        "start": start[1],
        "kernel": "the level is sparse" if sparse else f"device={device}",
        "passes": f"passes={level.passes}" if level.passes else "that is the algorithm's usual limit",
    }
    return LevelPlan(
        topics=level.topics,
        background_topics=level.background_topics,
        start=start[0],
        sparse=sparse,
        cells=_cells(pipeline, level.topics) if sparse else None,
        kernel="sparse" if sparse else KERNEL_OF_DEVICE[device],
        online=online,
        passes=level.passes or usual_passes,
        least_passes=_least_passes(level, sparse, online, stops_early),
        tolerance=level.tolerance,
        document_passes=level.document_passes,
        document_tolerance=level.document_tolerance,
        rules=tuple(level.rules()),
        phi_terms=tuple(phi_terms(problem.corpus, pipeline, level)),
        interlevel=level.interlevel,
        parent_weight=level.parent_weight,
        hierarchy_sparsing=level.hierarchy_sparsing,
        shape=_shape(level),
        keeps_order=any(rule.topics for rule in level.regularizers),
        drops_dead=any(rule.kind == "topic_selection" for rule in level.regularizers),
        reasons=reasons,
        stops_early=stops_early,
        attempts=min(max(_ATTEMPTED_CLUSTERS // level.topics, 2), _MOST_ATTEMPTS),
    )


def _reasons_to_be_dense(level: LevelSettings, from_outside: str | None, device: str) -> Iterator[str]:
    """With none, the level is sparse."""
    if level.topics < SPARSE_FROM:
        yield f"it has fewer than {SPARSE_FROM} topics"
    if from_outside:
        yield from_outside
    if device != "cpu":
        yield f"device={device}"
    if not level.document_tolerance:
        yield "document_tolerance=0"
    if level.interlevel != "phi":
        yield f"interlevel={level.interlevel}"
    if level.background_topics:
        yield f"background_topics={level.background_topics}"
    for rule in level.rules():
        if rule.kind not in SPARSE_KINDS:
            yield f"{rule.kind} has no sparse form"
        elif rule.topics or rule.words or rule.modalities:
            yield f"{rule.kind} has no sparse form for chosen topics, words or modalities"


def _fresh_start(
    starter: Starter, level: LevelSettings, has_seeds: bool, has_parents: bool, hidden_parents: int
) -> tuple[StartKind, str]:
    if has_seeds:
        return "groups", "it has seeds"
    if hidden_parents:
        return "groups", "a topic above is hidden"
    if has_parents and level.min_children > 1:
        return "groups", f"min_children={level.min_children}"
    if level.init == "random":
        return "random", "init=random"
    if starter.by_words(level.topics):
        return "clusters", "init=seeded; at this size the sample is clustered by its words"
    if starter.tries_both(level.topics):
        return "clusters", "init=seeded; at this size the held-out documents choose between two clusterings"
    return "clusters", "init=seeded"


def _algorithm_reason(level: LevelSettings, minibatches: int) -> str:
    if level.algorithm == "auto":
        many = f"there are {_ONLINE_FROM:,} documents or more, or another level is online"
        return many if minibatches > 1 else f"there are fewer than {_ONLINE_FROM:,} documents"
    if level.algorithm == "online" and minibatches == 1:
        return f"two minibatches take {2 * _MINIBATCH_DOCUMENTS} documents"
    return f"algorithm={level.algorithm}"


def _least_passes(level: LevelSettings, sparse: bool, online: bool, stops_early: bool) -> int:
    """Training waits until every regularizer has started, and until the perplexity means something."""
    waits = [one.after for one in (*level.rules(), level.hierarchy_sparsing) if one.coefficient(1)]
    waits.append(0 if stops_early and level.init != "random" else 1)
    if level.init == "random" and not online:
        waits.append(_PLATEAU_PASSES)
    if sparse and not online:  # Short lists flatter the start, which is smooth.
        waits.append(2)
    selects = any(rule.kind == "topic_selection" for rule in level.rules())
    return max(waits) + _PLATEAU_PASSES * selects


def _shape(level: LevelSettings) -> Shape:
    """A user who has asked for fewer edges gets no more than Ψ gives."""
    sparsing = level.hierarchy_sparsing
    stronger = bool(sparsing.tau) or sparsing.share > Training().hierarchy_sparsing.share
    user_decides = bool(level.edge_threshold) or level.single_parent or stronger
    return Shape(level.edge_threshold, level.min_children, level.single_parent, finds_second_parents=not user_decides)


def _cells(pipeline: Pipeline, topics: int) -> float:
    return expected_cells(pipeline.vocabulary["documents"].to_numpy(), topics)
