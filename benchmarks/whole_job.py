"""The whole job, from a command's start to its exit, beside BigARTM, tomotopy and gensim.

    python -m benchmarks.whole_job 20newsgroups.jsonl.gz --bigartm PYTHON [--peers bigartm]

The peers cannot read text, so all get a Vowpal Wabbit file of word counts, whose making is not timed.
`hartm train` runs on that file, and on the raw text too. tomotopy and gensim train only the lowest level.
"""

import os
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median
from typing import NamedTuple

import numpy as np
from sklearn.feature_extraction.text import CountVectorizer

import hartm_spark
from benchmarks.common import HARTM, PEERS, arguments, read_rows, table

OUR_RUNS = 3


class Times(NamedTuple):
    wall: float
    processor: float


def timed(command: list[object], **environment: str) -> Times:
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    started = time.perf_counter()
    done = subprocess.run([str(part) for part in command], env=os.environ | environment, capture_output=True, text=True)
    wall = time.perf_counter() - started
    if done.returncode:
        sys.exit(done.stderr)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return Times(wall, after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime)


def write_counts(texts: list[str], file: Path) -> None:
    """The documents with ten tokens or more, without stop words and the rarest and commonest words."""
    counter = CountVectorizer(stop_words="english", token_pattern=r"(?u)\b[a-zA-Z]{3,}\b", min_df=10, max_df=0.2)
    counts = counter.fit_transform(texts)
    words = counter.get_feature_names_out()
    with file.open("w", encoding="utf-8") as lines:
        for number in np.flatnonzero(counts.sum(1) >= 10):
            row = counts[number]
            print(f"d{number} |text", *map("{}:{}".format, words[row.indices], row.data), file=lines)


def one_text_seconds(folder: Path, texts: list[str]) -> float:
    """The median time of `transform` on the first twenty words of one text."""
    model = hartm_spark.load(folder)
    seconds = []
    for text in texts[:500]:
        short = " ".join(text.split()[:20])
        started = time.perf_counter()
        model.transform([short])
        seconds.append(time.perf_counter() - started)
    return median(seconds)


def main() -> None:
    parser = arguments(__doc__, bigartm=True)
    parser.add_argument("--levels", type=int, nargs="+", default=[6, 20, 60])
    parser.add_argument("--peers", nargs="*", default=["bigartm", "tomotopy", "gensim"])
    args = parser.parse_args()
    texts = [row["text"] for row in read_rows(args.data)]
    args.work.mkdir(parents=True, exist_ok=True)
    counts = args.work / "counts.vw"
    write_counts(texts, counts)

    model = args.work / "model"
    train = [
        HARTM,
        "train",
        "--engine=memory",
        "--levels",
        ",".join(map(str, args.levels)),
        "--overwrite",
        "--out",
        model,
    ]
    times = {}
    with tempfile.TemporaryDirectory() as cache:
        first = timed([*train, args.data], NUMBA_CACHE_DIR=cache)
        timed([*train, counts], NUMBA_CACHE_DIR=cache)  # Its reader has compiled code of its own.
        for name, source in (("hartm train, counts", counts), ("hartm train, raw text", args.data)):
            runs = [timed([*train, source], NUMBA_CACHE_DIR=cache) for _ in range(OUR_RUNS)]
            times[name] = sorted(runs)[OUR_RUNS // 2]
    compiling = first.processor - times["hartm train, raw text"].processor

    hierarchy = ["--topics", *args.levels, "--passes", 20, "--batch-size", 1000]
    flat = [args.work / "lda", counts, "--topics", args.levels[-1]]
    peers = {
        "bigartm": [args.bigartm, PEERS / "bigartm.py", "hierarchy", args.work / "bigartm", counts, *hierarchy],
        "tomotopy": [sys.executable, PEERS / "lda.py", "tomotopy", *flat],
        "gensim": [sys.executable, PEERS / "lda.py", "gensim", *flat],
    }
    times |= {name: timed(peers[name]) for name in args.peers}
    ours = times["hartm train, counts"].wall
    rows = [(name, found.wall, found.processor, found.wall / ours) for name, found in times.items()]
    table(("Job", "Seconds", "Processor seconds", "Times ours on counts"), *rows)
    print(f"The first run also compiles for {compiling:.1f} processor seconds.")
    print(f"transform of one short text takes {1000 * one_text_seconds(model, texts):.2f} ms.")


if __name__ == "__main__":
    main()
