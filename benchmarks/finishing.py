"""Time the work after the last pass, other than labelling, on a made-up model and a made-up documents table.

    python -m benchmarks.finishing [--words 100000] [--levels 50 10000] [--cells 10000] [--dense]

Levels of 200 topics or more are sparse, unless --dense is given.
"""

import argparse
import io
import resource
import tempfile
import time
from collections.abc import Callable
from itertools import islice, product
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import scipy.sparse as sp
from rich.console import Console

from benchmarks.common import table
from hartm_spark.analysis.diagnosis import diagnose
from hartm_spark.analysis.naming import with_names
from hartm_spark.corpus.pipeline import Modality, Pipeline
from hartm_spark.em.level import Trained
from hartm_spark.em.matrices import Matrix, SparseMatrix, column, dense
from hartm_spark.em.plan import Shape
from hartm_spark.em.regularizers.terms import normalize
from hartm_spark.em.steps import Inference
from hartm_spark.em.topic_sums import normalized
from hartm_spark.engines.tables import MemoryTable
from hartm_spark.model.hierarchy import Hierarchy, LevelState
from hartm_spark.settings import LevelSettings, parse_settings
from hartm_spark.storage import model_folder
from hartm_spark.training.assembly import assemble
from hartm_spark.training.editing.decisions import with_decisions
from hartm_spark.tree.agreeing_levels import with_agreement
from hartm_spark.views.tree import tree
from hartm_spark.workflows.models import open_model, report

_TOKENS = 1e8
_SPARSE_FROM = 200  # topics
_TOPIC_WORDS = 300  # that a topic draws from its parent's, and again from the whole vocabulary
_SMOOTHING = 0.01


def made_up_tokens(words: int, random: np.random.Generator) -> list[str]:
    """Words of three syllables. One token in ten is a plural, and one in ten a phrase."""
    syllables = ["".join(pair) for pair in product("bdfgklmnprtvz", "aeiou")]
    stems = ["".join(parts) for parts in islice(product(syllables, repeat=3), 0, 2 * words, 2)]
    tokens = random.permutation(stems).tolist()
    for row in range(0, len(tokens) - 9, 10):
        tokens[row + 8] = f"{tokens[row]}s"
        tokens[row + 9] = f"{tokens[row + 1]} {tokens[row + 2]}"
    return tokens


def made_up_counts(parents: Matrix, homes: np.ndarray, cells: int, random: np.random.Generator) -> SparseMatrix:
    """n_wt: each topic has words of its parent, words of its own, and about `cells` words of the whole collection."""
    words = len(parents)
    zipf = 1 / np.arange(2, _TOPIC_WORDS + 2)
    ranks = np.arange(10, words + 10)
    chances = np.minimum(1, cells / (1 + np.log(max(words / cells, 1) * 3)) / ranks).astype(np.float32)
    bounds = [np.cumsum(column(parents, parent), dtype=np.float64) for parent in range(parents.shape[1])]
    rows = []
    values = []
    for home in homes:
        counts = np.maximum(1 - random.random(words, np.float32) / chances, 0) * np.float32(4e-4)
        counts[bounds[home].searchsorted(random.random(_TOPIC_WORDS) * bounds[home][-1])] += zipf
        counts[random.integers(words, size=_TOPIC_WORDS)] += zipf
        rows.append(np.flatnonzero(counts > 0).astype(np.int32))
        values.append(counts[rows[-1]] * np.float32(_TOKENS / len(homes) / counts.sum()))
    starts = np.cumsum([0, *map(len, rows)]).astype(np.int32)
    return SparseMatrix.of(sp.csc_array((np.concatenate(values), np.concatenate(rows), starts), (words, len(homes))))


def made_up_pipeline(words: int, random: np.random.Generator) -> Pipeline:
    counts = (_TOKENS / 10 / np.arange(10, words + 10)).round()
    columns = {"modality": ["text"] * words, "token": made_up_tokens(words, random), "count": counts}
    vocabulary = pa.table(columns | {"documents": (counts / 2).astype(np.int64)})
    return Pipeline(vocabulary, (Modality("text", 0, words),), running_text=True, phrases=True)


def made_up_levels(pipeline: Pipeline, plans: list[LevelSettings], cells: int, all_dense: bool) -> list[Trained]:
    random = np.random.default_rng(2)
    parents: Matrix = pipeline.vocabulary["count"].to_numpy()[:, None]
    levels = []
    for plan in plans:
        homes = np.arange(plan.topics) % parents.shape[1]
        counts = made_up_counts(parents, homes, cells, random)
        n_wt: Matrix = counts
        phi = normalized(SparseMatrix.of(counts.own.copy(), _SMOOTHING * pipeline.unigram), [pipeline.main.rows])
        if all_dense or plan.topics < _SPARSE_FROM:
            n_wt = dense(n_wt)
            phi = dense(phi)
        inference = Inference(phi, pipeline.kappa, np.zeros(plan.topics, np.float32), 10, 0.0)
        levels.append(Trained(inference, n_wt, normalize(np.eye(parents.shape[1])[homes] + 1e-6), []))
        parents = n_wt
    return levels


def made_up_table(model: Hierarchy, documents: int) -> MemoryTable:
    """Each document has five leaves and their main parents, and a snippet of its first leaf's top words."""
    random = np.random.default_rng(3)
    leaves = model.levels[-1].subjects
    lines = [np.arange(len(leaves))]
    for level in model.levels[:0:-1]:
        lines.insert(0, level.parents.argmax(1)[lines[0]])
    rows = []
    for number, own in enumerate(random.integers(len(leaves), size=(documents, 5))):
        chances = np.sort(random.dirichlet(np.ones(5)))[::-1]
        by_level = [
            {level.topics[at].id: chance for at, chance in zip(line[own], chances.tolist(), strict=True)}
            for level, line in zip(model.levels, lines, strict=True)
        ]
        topics = [
            {"level": depth, "topic": topic, "probability": chance}
            for depth, found in enumerate(by_level, 1)
            for topic, chance in found.items()
        ]
        snippet = " ".join([f"text {number}", *leaves[own[0]].top["text"] * 2])
        path = [next(iter(found)) for found in by_level]
        rows.append({"id": f"d{number}", "status": "ok", "path": path, "topics": topics, "snippet": snippet})
    return MemoryTable(pa.Table.from_pylist(rows))


def assembled(pipeline: Pipeline, trained: list[Trained]) -> Hierarchy:
    levels: list[LevelState] = []
    while trained:
        levels.append(assemble(pipeline, trained.pop(0), levels[-1] if levels else None))
    return Hierarchy(pipeline, levels)


def write_checkpoint(level: LevelState, file: Path) -> None:
    arrays: dict[str, Any] = model_folder.level_arrays(level)
    np.savez(file, **arrays)


def printed(model: Hierarchy) -> str:
    text = io.StringIO()
    Console(file=text, width=10_000, highlight=False).print(tree(model))
    return text.getvalue()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--words", type=int, default=100_000)
    parser.add_argument("--levels", type=int, nargs="+", default=[50, 10_000])
    parser.add_argument("--cells", type=int, default=10_000, help="in each topic, roughly")
    parser.add_argument("--documents", type=int, default=100_000)
    parser.add_argument("--dense", action="store_true")
    args = parser.parse_args()
    settings = parse_settings({"levels": args.levels})
    plans = [settings.resolve(level) for level in settings.levels]
    rows = []

    def timed(name: str, work: Callable[[], Any]) -> Any:
        wall = time.perf_counter()
        processor = time.process_time()
        result = work()
        rows.append((name, time.perf_counter() - wall, time.process_time() - processor))
        return result

    pipeline = made_up_pipeline(args.words, np.random.default_rng(1))
    pipeline.tokenize.terms(["compiled once, and not timed"])
    shapes = [Shape()] * len(plans)
    trained = made_up_levels(pipeline, plans, args.cells, args.dense)
    n_wt = trained[-1].n_wt
    cells = n_wt.own.nnz if isinstance(n_wt, SparseMatrix) else n_wt.size
    del n_wt
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        first = timed("Assembly", lambda: assembled(pipeline, trained))
        timed("Level checkpoint", lambda: write_checkpoint(first.levels[-1], folder / "level.npz"))
        agreed = timed("Agreement", lambda: with_agreement(with_decisions(first, shapes), shapes))
        model = timed("Names", lambda: with_names(agreed))
        timed("Diagnosis", lambda: list(diagnose(model, ())))
        timed("Saving", lambda: model_folder.write_model(model, folder))
        documents = made_up_table(model, args.documents)
        timed("Report, with scores", lambda: report(model, documents, name="made up"))
        timed("Printing the tree", lambda: printed(model))
        rows.append(("All", sum(row[1] for row in rows), sum(row[2] for row in rows)))
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
        timed("Loading", lambda: open_model(scratch).model)
    table(("Step", "Seconds", "Processor seconds"), *rows)
    print(f"Cells of the last level: {cells:,}. Peak memory before loading: {peak:.1f} GB")


if __name__ == "__main__":
    main()
