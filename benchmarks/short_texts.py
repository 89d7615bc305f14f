"""NMI of each short text's main topic with its label, as the mean of seeds 1 to 3.

python -m benchmarks.short_texts 20newsgroups.jsonl.gz --field subject --sample 4000 --encoder --bertopic PYTHON
python -m benchmarks.short_texts arxiv.jsonl.gz --field title --encoder --bertopic PYTHON

Only the first line of the field is used.
"""

import json
import logging
import subprocess
from statistics import mean
from typing import Any

import numpy as np
from sklearn.metrics import normalized_mutual_info_score

import hartm_spark
from benchmarks.common import PEERS, arguments, read_rows, table
from benchmarks.vectors import MINILM, encoded

SEEDS = (1, 2, 3)


def main_topics(documents: list[Any], topics: int, **settings: Any) -> list[np.ndarray]:
    """For each seed, each document's likeliest topic."""
    models = (hartm_spark.fit(documents, topics, seed=seed, **settings) for seed in SEEDS)
    return [model.transform(documents)[0].argmax(1) for model in models]


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--field", default="text")
    parser.add_argument("--label", default="label")
    parser.add_argument("--sample", type=int, help="use this many documents, drawn at random")
    parser.add_argument("--topics", type=int, default=20)
    parser.add_argument("--encoder", nargs="?", const=MINILM, help="also run with this encoder's vectors")
    parser.add_argument("--bertopic", metavar="PYTHON", help="a Python that has BERTopic; it needs --encoder")
    args = parser.parse_args()
    if args.bertopic and not args.encoder:
        parser.error("--bertopic needs --encoder")
    logging.disable(logging.WARNING)
    rows = read_rows(args.data)
    if args.sample:
        rows = [rows[number] for number in np.random.default_rng(0).permutation(len(rows))[: args.sample]]
    texts = [(row[args.field] or "").partition("\n")[0] for row in rows]
    labels = [row[args.label] for row in rows]

    found = {"Ours": main_topics(texts, args.topics)}
    if args.encoder:
        file = encoded(texts, args.encoder, args.work)
        documents = [{"text": text, "vector": vector} for text, vector in zip(texts, np.load(file), strict=True)]
        found["Ours, with the encoder"] = main_topics(documents, args.topics, embedding_column="vector")
    if args.bertopic:
        (args.work / "texts.json").write_text(json.dumps(texts))
        command = [args.bertopic, PEERS / "bertopic_run.py", args.work / "texts.json", file, args.topics, *SEEDS]
        found |= json.loads(subprocess.check_output([str(part) for part in command]))

    scores = {name: [normalized_mutual_info_score(labels, run) for run in runs] for name, runs in found.items()}
    cells = [(name, f"{mean(runs):.3f}", " ".join(f"{one:.3f}" for one in runs)) for name, runs in scores.items()]
    table(("System", "NMI", "By seed"), *cells)


if __name__ == "__main__":
    main()
