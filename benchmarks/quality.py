"""Default settings on the yardstick's split: the mean of seeds 1 to 3, then with embeddings, then BigARTM's hARTM.

python -m benchmarks.quality SPLIT --yardstick yardstick.py --levels 6 20 60 --corpus CORPUS --bigartm PYTHON
"""

import argparse
import json
import subprocess
import sys
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path
from statistics import mean

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import scipy.sparse as sp
from sklearn.feature_extraction.text import CountVectorizer

from benchmarks.common import arguments, bigartm_hierarchy, read_rows, table, train
from benchmarks.vectors import MINILM, encoded

SCORES = {"perplexity": 0, "npmi": 3, "diversity": 2, "nmi": 3, "hellinger": 3, "parents": 2, "path": 2}


def score(yardstick: Path, split: Path, model: Path) -> list[dict[str, float]]:
    """`model` is a model folder, or a words x topics .npy file."""
    lines = subprocess.check_output([sys.executable, yardstick, "score", split, model], text=True).splitlines()
    return [json.loads(line) for line in lines]


def cells(*runs: dict[str, float]) -> list[str]:
    return [f"{mean(run[key] for run in runs):.{digits}f}" if key in runs[0] else "" for key, digits in SCORES.items()]


def peer(args: argparse.Namespace) -> None:
    kept, found = bigartm_hierarchy(args, [args.data / "train.vw"], 1000)
    words, rows = json.loads((args.data / "meta.json").read_text())["words"], []
    for level, topics in enumerate(args.levels):
        phi = np.zeros((len(words), topics))
        phi[np.searchsorted(words, found["tokens"])] = np.load(kept / f"phi-{level}.npy")
        np.save(args.work / "phi.npy", phi)
        rows.append((topics, *cells(*score(args.yardstick, args.data, args.work / "phi.npy"))))
    table(("BigARTM", *SCORES), *rows)


def with_vectors(split: Path, corpus: Path, encoder: str, work: Path) -> Path:
    """The split's training documents as Parquet: the same tokens, and the vector of each one's original text."""
    words = np.array(json.loads((split / "meta.json").read_text())["words"])
    texts = [row["text"] for row in read_rows(corpus)]
    vectors = np.load(encoded(texts, encoder, work))
    # The split keeps no ids, so each document is found again by its counts.
    counts = CountVectorizer(token_pattern=r"(?u)\b[a-zA-Z]{3,}\b", vocabulary=words).transform(texts)
    origins = {bag: number for number, bag in enumerate(bags(counts))}
    training = list(bags(sp.load_npz(split / "train.npz")))
    columns = {
        "text": [words[list(bag)].tolist() for bag in training],
        "vector": [vectors[origins[bag]] for bag in training],
    }
    pq.write_table(pa.table(columns), work / "train.parquet")
    return work / "train.parquet"


def bags(counts: sp.csr_matrix) -> Iterator[tuple[int, ...]]:
    """Each document's word numbers in order, with repeats."""
    counts.sort_indices()
    for first, stop in pairwise(counts.indptr):
        yield tuple(counts.indices[first:stop].repeat(counts.data[first:stop].astype(int)).tolist())


def ours(args: argparse.Namespace, name: str, documents: Path, *settings: str) -> None:
    seeds = []
    for seed in (1, 2, 3):
        flags = ("--levels", ",".join(map(str, args.levels)), "--seed", seed)
        train([documents], args.work / "model", *flags, settings=settings)
        seeds.append(score(args.yardstick, args.data, args.work / "model"))
    table((name, *SCORES), *((runs[0]["topics"], *cells(*runs)) for runs in zip(*seeds, strict=True)))


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--yardstick", type=Path, required=True)
    parser.add_argument("--levels", type=int, nargs="+", default=[6, 20, 60])
    parser.add_argument("--corpus", type=Path, help="the file that was split: also run with its texts' vectors")
    parser.add_argument("--encoder", default=MINILM)
    parser.add_argument("--bigartm", metavar="PYTHON", help="a Python that has BigARTM")
    args = parser.parse_args()
    ours(args, "Ours", args.data / "train.vw")
    if args.corpus:
        documents = with_vectors(args.data, args.corpus, args.encoder, args.work)
        ours(args, "With the encoder", documents, "embedding_column=vector")
    if args.bigartm:
        peer(args)


if __name__ == "__main__":
    main()
