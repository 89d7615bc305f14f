"""Whole jobs with default settings on more and more documents: time and memory.

    python -m benchmarks.scale DATA --files 5 50 184

DATA is a folder of Vowpal Wabbit files; each run takes the first so many.
"""

import pyarrow.dataset as ds

from benchmarks.common import arguments, table, train


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--files", type=int, nargs="+", required=True)
    parser.add_argument("--levels", default="50,250")
    args = parser.parse_args()
    rows = []
    for count in args.files:
        run = train(sorted(args.data.glob("*.vw"))[:count], args.work / "model", "--levels", args.levels)
        labelled = ds.dataset(args.work / "model/documents").count_rows(filter=ds.field("status") == "ok")
        passes = [run.passes(level) for level in range(len(run.manifest["levels"]))]
        counts = " + ".join(str(len(level)) for level in passes)
        sizes = run.driver_bytes / 1e9, run.total_bytes / 1e9
        rows.append((f"{labelled:,}", run.seconds, counts, float(sum(map(sum, passes))), *sizes))
    table(("Documents labelled", "Whole job, s", "Passes", "In passes, s", "Driver, GB", "All processes, GB"), *rows)


if __name__ == "__main__":
    main()
