"""Raw text to a prepared corpus, against scikit-learn's CountVectorizer. Spark's start is left out.

python -m benchmarks.reading DATA.jsonl.gz [--formats]

With --formats, it gives instead the processor time to read and tokenise the same documents in each format.
"""

import gzip
import json
import time
from collections.abc import Callable
from pathlib import Path
from statistics import median

import pandas as pd
from sklearn.feature_extraction.text import CountVectorizer

from benchmarks.common import arguments, table
from hartm_spark.workflows.documents import prepare
from hartm_spark.workflows.request import Request, reading

REPEATS = 10


def seconds(work: Callable[[], object]) -> float:
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def compare_formats(data: Path, work: Path) -> None:
    frame = pd.read_json(data, lines=True, dtype=False)[["text"]]
    frame.to_json(work / "same.jsonl", lines=True, orient="records")
    frame.to_csv(work / "same.csv", index_label="id")
    frame.to_csv(work / "same.csv.gz", index_label="id")
    frame.to_parquet(work / "same.parquet")

    def processor_seconds(file: Path) -> float:
        started = time.process_time()
        with reading(Request([str(file)], [{"engine": "memory"}])):
            return time.process_time() - started

    rows = [(file.name, min(processor_seconds(file) for _ in range(3))) for file in sorted(work.glob("same.*"))]
    table(("File", "Processor time, s"), *rows)


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--formats", action="store_true")
    args = parser.parse_args()
    args.work.mkdir(parents=True, exist_ok=True)
    if args.formats:
        compare_formats(args.data, args.work)
        return
    file, small = args.work / "repeated.jsonl", args.work / "small.jsonl"
    text = gzip.decompress(args.data.read_bytes())
    file.write_bytes(text * REPEATS)
    small.write_bytes(text)

    def theirs() -> None:
        with file.open(encoding="utf-8") as lines:
            CountVectorizer().fit_transform(json.loads(line)["text"] for line in lines)

    def ours(path: object) -> None:
        prepare(Request([str(path)], [{"engine": "spark"}]), str(args.work / "corpus"), overwrite=True)

    peer = seconds(theirs)
    ours(small)  # Starts the JVM and the Python workers.
    mine = median(seconds(lambda: ours(file)) for _ in range(3))
    table(
        ("Input, MB", "CountVectorizer, s", "hartm prepare, s", "Ratio"),
        (len(text) * REPEATS / 1e6, peer, mine, peer / mine),
    )


if __name__ == "__main__":
    main()
