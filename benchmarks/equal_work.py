"""A whole pass through Spark against BigARTM's, on the same documents and cores, with no early stop.

    python -m benchmarks.equal_work DATA --bigartm PYTHON

DATA is a folder of Vowpal Wabbit files.
"""

import time
from statistics import median

import numpy as np

from benchmarks.common import EQUAL_WORK, arguments, bigartm, table, train
from hartm_spark.em.corpus import cores

PIECES = 200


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
    for topics, [theirs] in zip(args.topics, peer["passes"], strict=True):
        whole, cut = (
            train(inputs, args.work / "model", "--levels", topics, "--passes", 5, settings=EQUAL_WORK)
            for inputs in (files, [pieces])
        )
        ours, kernel = median(whole.passes()), median(whole.passes(key="kernel_seconds")) / cores()
        # Per entry and topic: two multiply-adds in each of ten document passes, one for the first Z, and one for n_wt.
        share = 2 * 22 * entries * topics / kernel / peak
        rows.append((topics, theirs, ours, theirs / ours, ours - kernel, f"{share:.0%}", median(cut.passes())))
    header = ("Topics", "BigARTM, s", "Ours, s", "Ratio", "Outside the kernel, s", "Kernel's share of peak")
    table((*header, f"From {PIECES} files, s"), *rows)
    print(f"Peak: {peak / 1e9:.0f} GFLOP/s on {cores()} cores.")


if __name__ == "__main__":
    main()
