"""Raw text to a prepared corpus, against scikit-learn's CountVectorizer. Spark's start is left out.

python -m benchmarks.reading DATA.jsonl.gz
"""

import gzip
import json
import time
from collections.abc import Callable
from statistics import median

from sklearn.feature_extraction.text import CountVectorizer

from benchmarks.common import arguments, table
from hartm_spark.workflows.documents import prepare
from hartm_spark.workflows.request import Request

REPEATS = 10


def seconds(work: Callable[[], object]) -> float:
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def main() -> None:
    args = arguments(__doc__).parse_args()
    args.work.mkdir(parents=True, exist_ok=True)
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
