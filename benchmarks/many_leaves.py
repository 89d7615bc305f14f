"""Thousands of leaves on real text: each way to start a sparse level, beside a dense one from a whole LSI.

    python -m benchmarks.many_leaves DATA [--levels 20 2000]

DATA is a folder with train.vw, with two halves of each held-out document as the SciPy matrices seen.npz and
hidden.npz, and with their columns' `words` in meta.json.
"""

import json
import logging
import time
from typing import Any
from unittest import mock

import numpy as np
import scipy.sparse as sp

import hartm_spark
from benchmarks.common import arguments, table
from benchmarks.timed import held_out_perplexity, read_counts
from hartm_spark.em.init import space

# Each has any limits that force its start, whatever the collection, and its settings.
WAYS: dict[str, tuple[dict[str, int], dict[str, Any]]] = {
    "Sparse, the default start": ({}, {}),
    "Sparse, the better of both starts": ({"_FEW_ENTRIES": 0, "_FEW_PER_TOPIC": 0}, {}),
    "Sparse, by words": ({"_MOST_TOPICS": 0}, {}),
    "Dense, from a whole LSI": ({"_MOST_RANK": 10**6}, {"document_tolerance": 0}),
}


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--levels", type=int, nargs="+", default=[20, 2000])
    args = parser.parse_args()
    logging.disable(logging.WARNING)
    words = json.loads((args.data / "meta.json").read_text())["words"]
    seen, hidden = (sp.csr_array(sp.load_npz(args.data / f"{half}.npz")) for half in ("seen", "hidden"))
    counts = read_counts(args.data / "train.vw", words).sum(0) + 1
    row_of = {word: row for row, word in enumerate(words)}
    rows = []
    for name, (limits, settings) in WAYS.items():
        started = time.perf_counter()
        with mock.patch.dict(vars(space), limits):
            model = hartm_spark.fit(args.data / "train.vw", args.levels, **settings)
        seconds = time.perf_counter() - started
        phi = np.zeros((len(words), args.levels[-1]), np.float32)
        phi[[row_of[token] for token in model.tokens()]] = model.levels[-1].phi()
        rows.append((name, held_out_perplexity(phi, seen, hidden, counts / counts.sum()), seconds))
    table(("Leaves", "Perplexity", "Seconds"), *rows)


if __name__ == "__main__":
    main()
