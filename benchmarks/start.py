"""Time the seeded start of each level, and score it against planted topics.

    python -m benchmarks.start DATA --levels 50 250 [--files 5] [--by-words] [--passes 1]

DATA is a folder of Vowpal Wabbit files. If `benchmarks.planted` wrote it, the last level's NMI is given too.
"""

import argparse
import resource
import time
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.metrics import normalized_mutual_info_score

from benchmarks.common import table
from benchmarks.timed import timed
from hartm_spark.corpus.collection import MemoryCollection
from hartm_spark.em.init import space, start
from hartm_spark.workflows.request import Request, reading


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--levels", type=int, nargs="+", required=True)
    parser.add_argument("--files", type=int, help="use only the first so many")
    parser.add_argument("--passes", type=int, default=1)
    parser.add_argument("--by-words", action="store_true", help="cluster every level of over 100 topics by words")
    args = parser.parse_args()
    if args.by_words:
        space._MOST_TOPICS = 0

    rows: list[tuple[object, ...]] = []
    untimed = start.Starter.start

    def measured(starter: start.Starter, plan: Any, *rest: Any, **more: Any) -> Any:
        wall = time.perf_counter()
        processor = time.process_time()
        begun = untimed(starter, plan, *rest, **more)
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
        rows.append(
            (plan.topics, len(starter.sample), time.perf_counter() - wall, time.process_time() - processor, peak)
        )
        return begun

    files = sorted(args.data.glob("*.vw"))[: args.files]
    with reading(Request([str(file) for file in files], [{"engine": "memory"}])) as read:
        batches = list(read.documents.batches.collect())
        timed(MemoryCollection(batches[:1]), levels=2, passes=1)  # Loads the compiled code.
        start.Starter.start = measured  # type: ignore[method-assign, assignment]
        model = timed(read.documents, levels=args.levels, passes=args.passes)[0]
    table(("Topics", "Sample", "Start, s", "Processor, s", "The process's peak so far, GB"), *rows)

    if (args.data / "topics.npy").exists():
        pieces = (piece for batch in batches for piece in model.pipeline.encode(batch).cut(200_000))
        found = np.concatenate([model.levels[-1].inference(piece)[0].argmax(1) for piece in pieces])
        print(f"NMI: {normalized_mutual_info_score(np.load(args.data / 'topics.npy')[: len(found)], found):.4f}")


if __name__ == "__main__":
    main()
