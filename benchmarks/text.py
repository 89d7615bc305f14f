"""What tokeniser 2, with its boilerplate, phrases and capitals, costs and gains beside version 1.

python -m benchmarks.text DATA/20newsgroups.jsonl.gz
"""

import logging
import sys
import time
from pathlib import Path
from typing import Any

import pandas as pd
from sklearn.metrics import normalized_mutual_info_score

import hartm_spark

LEVELS = [6, 20, 60]
VARIANTS: dict[str, dict[str, Any]] = {
    "tokenizer=1": {"tokenizer": 1},
    "default": {},
    "drop_boilerplate=false": {"drop_boilerplate": False},
}


def main(path: Path) -> None:
    logging.getLogger("hartm_spark").setLevel(logging.ERROR)
    rows = pd.read_json(path, lines=True)
    hartm_spark.fit(rows["text"][:2000].tolist(), [2, 4])  # Compile first.
    print("| Settings | Processor seconds | Seconds | NMI of level 2 |\n|---|---|---|---|")
    for name, settings in VARIANTS.items():
        runs = []
        for seed in (1, 2, 3):
            processor = time.process_time()
            wall = time.perf_counter()
            model = hartm_spark.fit(path, LEVELS, seed=seed, **settings)
            seconds = (time.process_time() - processor, time.perf_counter() - wall)
            topics = model.transform(rows["text"].tolist())[1].argmax(1)
            runs.append((*seconds, normalized_mutual_info_score(rows["label"], topics)))
        means = pd.DataFrame(runs).mean()
        print(f"| {name} | {means[0]:.1f} | {means[1]:.1f} | {means[2]:.3f} |", flush=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
