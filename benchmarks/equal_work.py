"""A whole pass through Spark against BigARTM's, on the same documents and cores, with no early stop.

    python -m benchmarks.equal_work DATA --bigartm PYTHON

DATA is a folder of Vowpal Wabbit files.
"""

import time
from collections.abc import Iterator
from pathlib import Path
from statistics import median

import numpy as np

from benchmarks.common import arguments, bigartm, table
from benchmarks.timed import on_spark, timed
from hartm_spark.runtime import cores

PIECES = 200
LIKE_BIGARTM = {"model": "plsa", "init": "random", "algorithm": "offline", "document_passes": 10}
NO_SHORT_CUTS = {"tolerance": 0, "document_tolerance": 0, "holdout": 0, "repeat_limit": 0}


def passes(inputs: list[Path], sizes: list[int]) -> Iterator[tuple[float, float]]:
    """For each number of topics, the median seconds of a whole pass and of its kernel. The first pass warms up."""
    with on_spark(inputs) as collection:
        for topics in sizes:
            history = timed(collection, levels=topics, passes=4, **LIKE_BIGARTM, **NO_SHORT_CUTS)[0].levels[0].history
            whole, kernel = (median(record[key] for record in history[1:]) for key in ("seconds", "kernel_seconds"))
            yield whole, kernel / cores()


def peak_flops() -> float:
    """The best that this machine's BLAS does on all cores, in float32."""
    matrix, best = np.ones((3072, 3072), np.float32), np.inf
    for _ in range(8):
        started = time.perf_counter()
        matrix @ matrix
        best = min(best, time.perf_counter() - started)
    return 2 * len(matrix) ** 3 / best


def main() -> None:
    parser = arguments(__doc__, bigartm=True)
    parser.add_argument("--topics", type=int, nargs="+", default=[50, 250])
    args = parser.parse_args()
    files, pieces = sorted(args.data.glob("*.vw")), args.work / "pieces"
    lines = [line for file in files for line in file.read_bytes().splitlines(keepends=True)]
    entries = sum(line.count(b" ") - 1 for line in lines)
    pieces.mkdir(parents=True, exist_ok=True)
    for piece in range(PIECES):
        (pieces / f"{piece}.vw").write_bytes(b"".join(lines[piece::PIECES]))
    del lines

    peer = bigartm(args.bigartm, "flat", args.work / "bigartm", files, "--topics", *args.topics, "--passes", 1)
    peak, rows = peak_flops(), []
    wholes, cuts = (list(passes(inputs, args.topics)) for inputs in (files, [pieces]))
    for topics, [theirs], (ours, kernel), (cut, _) in zip(args.topics, peer["passes"], wholes, cuts, strict=True):
        # Per entry and topic: two multiply-adds in each of ten document passes, one for the first Z, and one for n_wt.
        share = 2 * 22 * entries * topics / kernel / peak
        rows.append((topics, theirs, ours, theirs / ours, ours - kernel, f"{share:.0%}", cut))
    header = ("Topics", "BigARTM, s", "Ours, s", "Ratio", "Outside the kernel, s", "Kernel's share of peak")
    table((*header, f"From {PIECES} files, s"), *rows)
    print(f"Peak: {peak / 1e9:.0f} GFLOP/s on {cores()} cores.")


if __name__ == "__main__":
    main()
