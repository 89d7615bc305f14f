"""Whether the leaves come back under another seed, and whether `stability` foretells it. Means over seeds 1 to 3.

python -m benchmarks.stability 20newsgroups.jsonl.gz --levels 6 20 60
"""

import logging
from itertools import permutations

import numpy as np
from scipy.stats import spearmanr

import hartm_spark
from benchmarks.common import arguments, table
from benchmarks.matching import matched_share
from hartm_spark.em.init.consensus import best_overlaps

SEEDS = (1, 2, 3)
CAME_BACK = 0.5  # the least overlap
BANDS = ((0.0, 0.5), (0.5, 0.8), (0.8, 1.01))


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--levels", type=int, nargs="+", default=[6, 20, 60])
    args = parser.parse_args()
    logging.disable(logging.WARNING)
    leaves = args.levels[-1]
    runs = []
    for seed in SEEDS:
        model = hartm_spark.fit(args.data, args.levels, seed=seed)
        topics = model.table("topics")
        stability = topics[topics["level"] == len(args.levels)]["stability"].to_numpy(float)
        runs.append((model.transform(args.data)[-1].argmax(1), stability))

    shares, correlations, foretold, found = [], [], [], []
    for (labels, stability), (others, _) in permutations(runs, 2):
        overlaps = best_overlaps(labels, others, leaves)
        shares.append(matched_share(labels, others))
        correlations.append(spearmanr(stability, overlaps).statistic)
        foretold.append(stability)
        found.append(overlaps)
    stability, came_back = np.concatenate(foretold), np.concatenate(found) >= CAME_BACK
    table(
        ("Documents in matching leaves, %", "Worst pair", "Leaves that come back, %", "Rank correlation"),
        (100 * np.mean(shares), 100 * min(shares), 100 * came_back.mean(), np.mean(correlations)),
    )
    bands = {f"from {low}": (low <= stability) & (stability < high) for low, high in BANDS}
    rows = [(name, 100 * band.mean(), 100 * came_back[band].mean()) for name, band in bands.items() if band.any()]
    table(("Stability", "Leaves, %", "Come back, %"), *rows)


if __name__ == "__main__":
    main()
