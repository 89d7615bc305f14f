"""Default settings on the yardstick's split: the mean of seeds 1 to 3, and then BigARTM's hARTM.

python -m benchmarks.quality SPLIT --yardstick yardstick.py --levels 6 20 60 --bigartm PYTHON
"""

import argparse
import json
import subprocess
import sys
from pathlib import Path
from statistics import mean

import numpy as np

from benchmarks.common import arguments, bigartm_hierarchy, table, train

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


def main() -> None:
    parser = arguments(__doc__, bigartm=True)
    parser.add_argument("--yardstick", type=Path, required=True)
    parser.add_argument("--levels", type=int, nargs="+", default=[6, 20, 60])
    args = parser.parse_args()
    seeds = []
    for seed in (1, 2, 3):
        train(
            [args.data / "train.vw"], args.work / "model", "--levels", ",".join(map(str, args.levels)), "--seed", seed
        )
        seeds.append(score(args.yardstick, args.data, args.work / "model"))
    table(("Topics", *SCORES), *((runs[0]["topics"], *cells(*runs)) for runs in zip(*seeds, strict=True)))
    peer(args)


if __name__ == "__main__":
    main()
