"""Time training alone, and score any system's Φ on the same held-out documents."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import scipy.sparse as sp

from hartm_spark.corpus.batch import Batch
from hartm_spark.corpus.collection import Collection
from hartm_spark.em.matrices import dense
from hartm_spark.em.steps import Inference
from hartm_spark.model.hierarchy import Hierarchy
from hartm_spark.settings import parse_settings
from hartm_spark.training import hierarchy as training
from hartm_spark.training.progress import Progress
from hartm_spark.workflows.request import Request, reading


class Clock(Progress):
    """From the first level's start, its sample and clustering included, to the end of the last level."""

    started = ended = 0.0

    def level_started(self, number: int, levels: int, topics: int, passes: int) -> None:
        self.started = self.started or time.perf_counter()

    def level_done(self) -> None:
        self.ended = time.perf_counter()


def timed(collection: Collection, **settings: Any) -> tuple[Hierarchy, float]:
    clock = Clock()
    return training.train(collection, parse_settings(settings), clock).model, clock.ended - clock.started


@contextmanager
def on_spark(files: list[Path]) -> Iterator[Any]:
    with reading(Request([str(file) for file in files], [{"engine": "spark"}])) as read:
        yield read.documents


def read_counts(file: Path, tokens: list[str], most: int | None = None) -> sp.csr_array:
    """A Vowpal Wabbit file of ``id |text token:count ...``, over the given tokens."""
    columns = {token: column for column, token in enumerate(tokens)}
    lines = file.read_text(encoding="utf-8").splitlines()[:most]
    cells = ((row, cell.rpartition(":")) for row, line in enumerate(lines) for cell in line.split()[2:])
    rows, words, counts = np.array([(row, columns[word], int(n)) for row, (word, _, n) in cells if word in columns]).T
    return sp.csr_array((counts.astype(np.float32), (rows, words)), shape=(len(lines), len(tokens)))


def phi_of(model: Hierarchy, level: int, tokens: list[str]) -> np.ndarray:
    rows = model.pipeline.rows[model.pipeline.main.name]
    return dense(model.levels[level].inference.phi)[[rows[token] for token in tokens]]


def halves(counts: sp.csr_array) -> tuple[sp.csr_array, sp.csr_array]:
    """Each token goes to one of two at random."""
    seen = counts.copy()
    seen.data = np.random.default_rng(0).binomial(counts.data.astype(int), 0.5).astype(np.float32)
    return seen, counts - seen


def held_out_perplexity(phi: np.ndarray, seen: sp.csr_array, hidden: sp.csr_array, unigram: np.ndarray) -> float:
    """Mixtures are fitted to `seen` and scored on `hidden`, with one per cent of the unigram model mixed in."""
    topics = phi.shape[1]
    smooth = (0.99 * phi / np.maximum(phi.sum(0), 1e-30) + 0.01 * unigram[:, None]).astype(np.float32)
    infer = Inference(smooth, np.ones(len(phi), np.float32), np.full(topics, 2 / topics, np.float32), 20, 0.0)
    keys = np.zeros(seen.shape[0], np.uint64)
    theta, rest = infer(Batch.of(seen.sorted_indices(), keys))[0], Batch.of(hidden.sorted_indices(), keys)
    z = Inference(smooth, infer.kappa, infer.prior, 0, 0.0)(rest, theta[:, :topics])[1]
    return float(np.exp(-(rest.counts * np.log(z, dtype=np.float64)).sum() / rest.counts.sum()))
