"""Accuracy on five public sets of short texts, with as many topics as labels, as the mean of seeds 1 to 3.

python -m benchmarks.public_sets FOLDER --encoder

FOLDER has a .jsonl.gz file of `text` and `label` for each set.
"""

import logging
from statistics import mean
from typing import Any

import numpy as np

from benchmarks.common import arguments, read_rows, table
from benchmarks.matching import matched_share
from benchmarks.short_texts import main_topics
from benchmarks.vectors import MINILM, encoded

SETS = ("stackoverflow", "agnews", "banking", "tweets", "googlenews")


def accuracy(documents: list[Any], labels: list[str], **settings: Any) -> float:
    return 100 * mean(matched_share(labels, run) for run in main_topics(documents, len(set(labels)), **settings))


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--encoder", nargs="?", const=MINILM, help="also run with this encoder's vectors")
    args = parser.parse_args()
    logging.disable(logging.WARNING)
    scores: dict[str, list[float]] = {}
    for name in SETS:
        rows = read_rows(args.data / f"{name}.jsonl.gz")
        texts, labels = [row["text"] for row in rows], [row["label"] for row in rows]
        scores.setdefault("Ours", []).append(accuracy(texts, labels))
        if args.encoder:
            vectors = np.load(encoded(texts, args.encoder, args.work))
            documents = [{"text": text, "vector": vector} for text, vector in zip(texts, vectors, strict=True)]
            scores.setdefault("With the encoder", []).append(accuracy(documents, labels, embedding_column="vector"))
    table(("System", *SETS, "Mean"), *((system, *found, mean(found)) for system, found in scores.items()))


if __name__ == "__main__":
    main()
