"""Choose the number of levels and their sizes, on the sample that the seeded start uses.

The lowest level grows while that helps to predict held-out documents. The levels above it are where the singular
values drop, since k topics span k dimensions. Real text seldom has such drops, and is then given even steps.
"""

import logging
import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from hartm_spark.corpus.pipeline import Pipeline
from hartm_spark.corpus.sums import Layout, MemoryCorpus
from hartm_spark.em.init.start import Starter
from hartm_spark.em.level import train_level
from hartm_spark.em.problem import Problem
from hartm_spark.errors import Option
from hartm_spark.settings import LevelSettings
from hartm_spark.training.planning import plan_trial

log = logging.getLogger(__name__)

MOST_TOPICS = 200  # Each size that is tried is a dense model, trained on the driver.
_LEAST_DOCUMENTS = 100  # Fewer cannot spare any to be held out.
_LEAST_GROUP = 3  # documents that make a subject in such a collection
_THINNEST = 2.2  # n documents get at most √n / this many topics.
_GAIN = 0.003  # More topics must lower the perplexity by this share.
_STEP = math.sqrt(2)  # between the sizes that are tried; two rounds of halving refine it
_DROP = 1.3  # the ratio of two singular values that marks a level
_FLOOR_DROP = 1.03  # The last drop stands out against flat noise, so it may be slighter.
_FLAT = 0.012  # Noise falls by less than this share from one singular value to the next.
_LEAST_RATIO = 1.8  # between the sizes of two levels


def choose_levels(starter: Starter, pipeline: Pipeline) -> tuple[list[int], dict[str, Any]]:
    """The sizes from the top down, and the evidence for them."""
    if (sample := len(starter.sample)) < _LEAST_DOCUMENTS:
        return _of_small_collection(starter)
    values = starter.space.spectrum[1]
    # With no floor to the spectrum, more topics help almost without end; past this many they are too thin to browse.
    most = int(np.clip(math.sqrt(starter.problem.documents) / _THINNEST, 2, MOST_TOPICS))
    drops = _drops(values)
    curve: dict[int, float] = {}
    if drops:
        leaves = _grow(_scorer(starter, pipeline), curve, drops[-1], min(MOST_TOPICS, max(sample // 20, drops[-1])))
    else:
        leaves = _grow(_scorer(starter, pipeline), curve, max(2, most // 4), most)
    sizes = [*(size for size in drops if size * _LEAST_RATIO <= leaves), leaves] if drops else _even_steps(leaves)

    log.info("Chose %s", Option("levels", sizes))
    if curve:
        log.info("  held-out perplexity by topics: %s", ", ".join(f"{k}: {p:.5g}" for k, p in sorted(curve.items())))
    found = ", ".join(f"after {k} (by {values[k - 1] / values[k]:.2f} times)" for k in drops)
    log.info("  singular values drop %s", found or f"nowhere sharply, so the steps are even, up to {most} topics")
    return sizes, {"levels": sizes, "held_out_perplexity": sorted(curve.items()), "spectrum_drops": drops}


def _of_small_collection(starter: Starter) -> tuple[list[int], dict[str, Any]]:
    """A topic for each group of documents that are more alike than chance would have them, by Louvain's method."""
    import networkx  # It is slow to import, and few runs come here.

    matrix = starter.features.matrix.astype(np.float64)
    likeness = np.triu((matrix @ matrix.T).toarray(), 1)
    groups = (
        networkx.community.louvain_communities(networkx.from_numpy_array(likeness), seed=0) if likeness.any() else []
    )
    subjects = sum(len(group) >= _LEAST_GROUP for group in groups)
    # Few distinct texts may stand for very many documents, and each is then a subject.
    usual = min(int(math.sqrt(starter.problem.documents) / _THINNEST), MOST_TOPICS)
    is_repeated = starter.problem.documents >= _LEAST_DOCUMENTS
    sizes = _even_steps(min(max(subjects, usual if is_repeated else 0, 2), len(likeness)))
    log.info("Chose %s, by the groups of like documents, of which there are %d", Option("levels", sizes), subjects)
    return sizes, {"levels": sizes, "held_out_perplexity": [], "spectrum_drops": []}


def _drops(values: np.ndarray) -> list[int]:
    """Where the spectrum falls to the flat floor of noise, and its sharp drops before that; none without a floor."""
    gaps = -np.diff(np.log(np.maximum(values, 1e-3 * values[0] + 1e-30)))
    after = np.array([np.median(gaps[k + 1 : k + 9]) for k in range(len(gaps) - 8)])
    gaps = gaps[: len(after)]
    clear = (after < _FLAT) | (gaps >= 2 * math.log(_DROP))
    floors = np.flatnonzero((gaps >= math.log(_FLOOR_DROP)) & (gaps >= 10 * after) & clear) + 1
    if not len(floors) or floors[-1] < 2:
        return []
    drops = [int(floors[-1])]
    for size in (np.argsort(-gaps[: drops[0] - 1], kind="stable") + 1).tolist():
        apart = all(max(size, other) >= _LEAST_RATIO * min(size, other) for other in drops)
        if size > 1 and apart and gaps[size - 1] >= math.log(_DROP):
            drops.append(size)
    return sorted(drops)


def _scorer(starter: Starter, pipeline: Pipeline) -> Callable[[int], float]:
    """The held-out perplexity of a flat model, trained briefly on the sample."""
    corpus = MemoryCorpus([starter.sample], Layout(starter.seed + 1, holdout=0.15))
    problem = Problem.of(corpus, pipeline)
    trial = Starter(problem, starter.most_topics, starter.seed)

    def score(topics: int) -> float:
        plan = plan_trial(problem, pipeline, LevelSettings(topics=topics, passes=4, tolerance=0))
        trained = train_level(problem, plan, trial.start(replace(plan, attempts=1)))
        return min(record["held_out_perplexity"] or 1.0 for record in trained.history)

    return score


def _grow(score: Callable[[int], float], curve: dict[int, float], first: int, most: int) -> int:
    """The fewest topics that score about as well as any number tried. Fills in `curve`."""

    def enough() -> int:
        return min(size for size, value in curve.items() if value * (1 - _GAIN) <= min(curve.values()))

    size = first
    while size not in curve:
        curve[size] = score(size)
        if size < 1.9 * enough():  # Go two steps past the best so far.
            size = min(most, max(size + 1, round(size * _STEP)))
    for _ in range(2):
        below = max((size for size in curve if size < enough()), default=enough())
        if enough() < most and (between := round(math.sqrt(below * enough()))) not in curve:
            curve[between] = score(between)
    return enough()


def _even_steps(leaves: int) -> list[int]:
    """A top level that fits on a screen, and three to five children per topic."""
    if leaves < 9:
        return [leaves]
    if leaves <= 40:
        return [round(1.2 * math.sqrt(leaves)), leaves]
    top = round(leaves**0.47)
    return [top, round(math.sqrt(top * leaves)), leaves]
