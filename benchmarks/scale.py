"""One whole job on Spark with default settings: its time, its memory, and the quality of its last level.

    python -m benchmarks.scale DATA --levels 50,2000 [--files N] [--passes N]

DATA is a folder of Vowpal Wabbit files, such as `benchmarks.planted` writes. The last file is held out, and the
others, or the first N, train. If DATA has a topics.npy, the leaves are compared with those labels.
DATA may also be a .jsonl.gz of `text` and `label`, of which every tenth document is held out.
"""

import sys
import time
from pathlib import Path
from statistics import median

import numpy as np
import pyarrow.compute as pc
import pyarrow.dataset as ds
from sklearn.metrics import normalized_mutual_info_score

from benchmarks.common import arguments, read_rows, table, train
from benchmarks.timed import halves, held_out_perplexity, read_counts
from benchmarks.whole_job import write_counts
from hartm_spark.em.matrices import dense
from hartm_spark.model.hierarchy import Hierarchy
from hartm_spark.workflows.models import open_model

HELD_OUT = 4000
MOST_SCORED_CELLS = 300_000_000  # The scorer holds several dense copies of Φ.


def as_counts(file: Path, folder: Path) -> Path:
    """Texts as files of counts, the form in which held-out documents are scored."""
    rows = read_rows(file)
    folder.mkdir(parents=True, exist_ok=True)
    write_counts([row["text"] for row in rows], folder / "all.txt")
    lines = (folder / "all.txt").read_text(encoding="utf-8").splitlines(keepends=True)
    (folder / "part-1.vw").write_text("".join(lines[::10]), encoding="utf-8")
    del lines[::10]
    (folder / "part-0.vw").write_text("".join(lines), encoding="utf-8")
    np.save(folder / "topics.npy", np.unique([row["label"] for row in rows], return_inverse=True)[1])
    return folder


def perplexity(model: Hierarchy, file: Path) -> float | str:
    """Of the last level's Φ, by exact inference over all its topics, even if the level is sparse."""
    phi = model.levels[-1].inference.phi
    if np.prod(phi.shape) > MOST_SCORED_CELLS:
        return ""
    counts = read_counts(file, model.pipeline.tokens(model.pipeline.main).to_pylist(), HELD_OUT)
    return held_out_perplexity(dense(phi), *halves(counts), model.pipeline.unigram)


def nmi(folder: Path, labels: Path) -> str:
    """Between each training document's label and the leaf of its path."""
    if not labels.exists():
        return ""
    rows = ds.dataset(folder / "documents").to_table(["id", "path"], ds.field("status") == "ok")
    numbers = pc.utf8_slice_codeunits(rows["id"], 1).cast("int64").to_numpy()
    leaves = [path[-1] for path in rows["path"].to_pylist()]
    return f"{normalized_mutual_info_score(np.load(labels)[numbers], leaves):.4f}"


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--levels", default="50,250")
    parser.add_argument("--files", type=int, default=sys.maxsize)
    parser.add_argument("--passes", type=int, help="exactly so many on each level")
    args = parser.parse_args()
    data = args.data if args.data.is_dir() else as_counts(args.data, args.work / "counts")
    *files, held_out = sorted(data.glob("*.vw"))
    out = args.work / "model"
    settings = (f"passes={args.passes}", "tolerance=0") if args.passes else ()
    flags = "--levels", args.levels, "--master", "local[*]"
    run = train(files[: args.files], out, *flags, settings=settings)
    started = time.perf_counter()
    model = open_model(str(out)).model.with_topics("a benchmark")
    loading = time.perf_counter() - started
    passes = [run.passes(level) for level in range(len(model.levels))]
    leaves = model.levels[-1].inference
    table(
        ("What", "Measured"),
        ("Documents", f"{ds.dataset(out / 'documents').count_rows():,}"),
        ("Words", f"{len(model.pipeline):,}"),
        (
            "Cells of the last Φ",
            f"{leaves.cells or np.prod(leaves.phi.shape):,}",
        ),
        ("Whole job, s", run.seconds),
        *((f"Phase {name}, s", seconds) for name, seconds in run.phases.items()),
        *((f"Level {number}: passes", len(level)) for number, level in enumerate(passes, 1)),
        *((f"Level {number}: median pass, s", median(level)) for number, level in enumerate(passes, 1)),
        ("In passes, s", sum(map(sum, passes))),
        ("Loading, s", loading),
        ("Driver, GB", run.driver_bytes / 1e9),
        ("All processes, GB", run.total_bytes / 1e9),
        ("Held-out perplexity", perplexity(model, held_out)),
        ("NMI", nmi(out, data / "topics.npy")),
    )


if __name__ == "__main__":
    main()
