"""The whole job on many short texts, with an encoder that reads none of them, a sample, and all.

    python -m benchmarks.encoder_sample DATA [--runs none sample all]

DATA is a folder of JSON Lines files with `id`, `text` and `label`. There are as many topics as labels.
"""

import json

import numpy as np
import pyarrow.dataset as ds

from benchmarks.common import arguments, table, train
from benchmarks.matching import matched_share
from benchmarks.vectors import MINILM

ENCODER = f"embedding_model={MINILM}"
RUNS = {"none": (), "sample": (ENCODER,), "all": (ENCODER, "embedding_sample=all")}


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--runs", nargs="+", default=list(RUNS), choices=RUNS)
    args = parser.parse_args()
    files, model = sorted(args.data.glob("*.jsonl")), args.work / "encoded"
    labels = {row["id"]: row["label"] for file in files for row in map(json.loads, file.read_text().splitlines())}
    rows = []
    for name in args.runs:
        run = train(files, model, "--levels", len(set(labels.values())), settings=RUNS[name])
        found = ds.dataset(model / "documents").to_table(["id", "path"]).to_pylist()
        topics = np.array([row["path"][-1] if row["path"] else "" for row in found])
        accuracy = 100 * matched_share([labels[row["id"]] for row in found], topics)
        rows.append((name, run.seconds, run.total_bytes / 1e9, accuracy))
    table(("The encoder reads", "Seconds", "GB", "Accuracy"), *rows)


if __name__ == "__main__":
    main()
