"""Repeat the experiments of the hARTM paper, its figures 3 to 5, and draw them into WORK/paper.png.

    python -m benchmarks.paper DATA

DATA is a folder with postnauka.vw.gz and 20newsgroups.jsonl.gz. Everything trains in memory, from random starts and
with no regularizer but those under study.
"""

import gzip
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from sklearn.metrics import roc_auc_score

from benchmarks.common import arguments, read_rows, table
from hartm_spark.analysis.scores import hellinger
from hartm_spark.corpus.batch import Batch
from hartm_spark.corpus.collection import MemoryCollection
from hartm_spark.corpus.vocabulary import fit_pipeline
from hartm_spark.em.init.start import Starter
from hartm_spark.em.matrices import dense
from hartm_spark.inputs import objects as in_memory
from hartm_spark.model.hierarchy import LevelState
from hartm_spark.settings import parse_settings
from hartm_spark.training.levels import count_documents, new_level
from hartm_spark.training.planning import plan_new_levels
from hartm_spark.training.progress import Progress
from hartm_spark.tree.edges import edges_of
from hartm_spark.tree.inference import dense_own_mixtures

PLAIN = {
    "init": "random",
    "passes": 20,
    "tolerance": 0,
    "phi_smoothing": 0,
    "decorrelation": 0,
    "hierarchy_sparsing": 0,
}
SIZES, TAUS, RESTARTS = (500, 2000, 6000, 18000), 10.0 ** np.arange(-1, 10), 10


class Lab:
    """One collection, on which levels are trained one at a time."""

    def __init__(self, documents: list[Any], **reading: Any) -> None:
        settings = parse_settings({"holdout": 0, "phrases": False}, reading)
        batches = in_memory.from_documents(documents, settings)
        pipeline = fit_pipeline(collection := MemoryCollection(batches), settings)
        self.problem = count_documents(collection, pipeline, settings)
        self.pipeline = pipeline
        self.batch = Batch.join([pipeline.encode(batch) for batch in batches])

    def level(self, topics: int, above: LevelState | None = None, seed: int = 1, **settings: Any) -> LevelState:
        asked = parse_settings({"levels": [PLAIN | {"topics": topics, "parent_weight": 1} | settings]})
        starter = Starter(self.problem, topics, seed)
        (plan,) = plan_new_levels(starter, self.pipeline, asked, [above] if above else []).levels
        return new_level(starter, self.pipeline, plan, above, [], Progress())

    def theta(self, level: LevelState) -> np.ndarray:
        return dense_own_mixtures(level, self.batch)[0]


def figure_3(texts: list[str], axes: Axes) -> None:
    """How well each interlevel regularizer lets 50 children explain the Φ and the Θ of 10 parents."""
    rows, order = [], np.random.default_rng(0).permutation(len(texts))
    for size in SIZES:
        lab, fits = Lab([texts[i] for i in order[:size]]), []
        top = lab.level(10)
        for interlevel in ("phi", "theta"):
            child = lab.level(50, top, interlevel=interlevel)
            fits.append(hellinger(dense(top.inference.phi), dense(child.inference.phi) @ child.psi, 0).mean())
            fits.append(hellinger(lab.theta(top), lab.theta(child) @ child.parents, 1).mean())
        rows.append((size, *map(float, fits)))
    names = [f"{by} regularizer, fit of {of}" for by in "ΦΘ" for of in "ΦΘ"]
    table(("Documents", *names), *rows)
    for name, values, style in zip(names, np.array(rows).T[1:], ("C0o-", "C0o--", "C1s-", "C1s--"), strict=True):
        axes.plot(SIZES, values, style, label=name)
    axes.set(
        xscale="log", xlabel="documents", ylabel="Hellinger distance", ylim=0, title="Figure 3: interlevel regularizers"
    )
    axes.legend()


def figure_4(path: Path, means: Axes, spreads: Axes) -> None:
    """Children per parent at 10/30, under one fixed top level."""
    with gzip.open(path, "rt", encoding="utf-8") as file:
        cells = (line.partition("|text")[2].partition("|")[0].split() for line in file)
        bags = [[cell.partition(":") for cell in line] for line in cells]
    lab = Lab(
        [[word for word, _, n in bag for _ in range(int(float(n or 1)))] for bag in bags], language="ru", min_df=5
    )
    top = lab.level(10)
    runs = (lab.level(30, top, seed, hierarchy_sparsing={"tau": tau}) for tau in TAUS for seed in range(RESTARTS))
    children = np.reshape([edges_of(level).sum(0) for level in runs], (len(TAUS), RESTARTS, 10))
    mean, spread = children.mean(1), children.std(1, ddof=1)
    rows = zip(map("{:g}".format, TAUS), mean.mean(1), spread.mean(1), mean.mean(1) / 3, strict=True)
    table(("τ5", "Children per topic", "Their spread", "Parents per child"), *rows)
    for axes, values, name in ((means, mean, "children per topic"), (spreads, spread, "their standard deviation")):
        axes.plot(TAUS, values, color="0.8")
        axes.plot(TAUS, values.mean(1), "ko-")
        axes.set(xscale="log", xlabel="τ5", ylim=0, title=f"Figure 4: {name}")


def figure_5(rows: list[dict[str, Any]], axes: Axes) -> None:
    """A pair is true if the child's usual newsgroup has most of its weight under that parent."""
    lab, labels = Lab([row["text"] for row in rows]), np.unique([row["label"] for row in rows], return_inverse=True)[1]
    top, members, found = lab.level(10), np.eye(labels.max() + 1)[labels].T, []
    homes = (members @ lab.theta(top)).argmax(1)
    for place, (name, share) in enumerate((("no sparsing", 0), ("sparsing", 0.1))):
        child = lab.level(30, top, hierarchy_sparsing={"share": share, "after": 3})
        true = homes[(members @ lab.theta(child)).argmax(0)][:, None] == np.arange(10)
        p, auc = child.parents, roc_auc_score(true.ravel(), child.parents.ravel())
        found.append((name, f"{p[true].mean():.2f}", f"{p[~true].mean():.3f}", float(auc)))
        jitter = np.random.default_rng(0).uniform(-0.25, 0.25, p.shape)
        axes.scatter(2 * place + true + jitter, p, 10, np.where(true, "C2", "C3").ravel(), alpha=0.6)
    table(("", "Mean p(a given t), true pairs", "False pairs", "AUC"), *found)
    axes.set_xticks(range(4), [f"{truth},\n{row[0]}" for row in found for truth in ("false", "true")])
    axes.set(ylabel="p(a|t)", title="Figure 5: true and false pairs")


def main() -> None:
    args, figure = arguments(__doc__).parse_args(), Figure((10, 7), layout="constrained")
    rows, axes = read_rows(args.data / "20newsgroups.jsonl.gz"), figure.subplots(2, 2)
    figure_3([row["text"] for row in rows], axes[0, 0])
    figure_4(args.data / "postnauka.vw.gz", *axes[1])
    figure_5(rows, axes[0, 1])
    args.work.mkdir(parents=True, exist_ok=True)
    figure.savefig(args.work / "paper.png", dpi=90)


if __name__ == "__main__":
    main()
