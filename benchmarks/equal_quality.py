"""How much sooner a hierarchy reaches the held-out perplexity of BigARTM's hARTM after 20 passes a level.

    python -m benchmarks.equal_quality DATA --levels 50 250 --bigartm PYTHON

DATA is a folder of Vowpal Wabbit files, of which the first five train and the sixth is held out; or the yardstick's
split. BigARTM's result is kept in --work, and a later run takes it from there.
"""

import json
from pathlib import Path

import numpy as np
import scipy.sparse as sp

from benchmarks.common import arguments, bigartm_hierarchy, table
from benchmarks.timed import halves, held_out_perplexity, on_spark, phi_of, read_counts, timed
from hartm_spark.corpus.collection import MemoryCollection


def held_out(data: Path, tokens: list[str]) -> list[sp.csr_array]:
    if (data / "seen.npz").exists():
        columns = {word: column for column, word in enumerate(json.loads((data / "meta.json").read_text())["words"])}
        return [
            sp.csr_array(sp.load_npz(data / f"{half}.npz"))[:, [columns[t] for t in tokens]]
            for half in ("seen", "hidden")
        ]
    return [*halves(read_counts(sorted(data.glob("*.vw"))[5], tokens, 4000))]


def main() -> None:
    parser = arguments(__doc__, bigartm=True)
    parser.add_argument("--levels", type=int, nargs="+", required=True)
    parser.add_argument("--batch-size", type=int, default=10_000, help="BigARTM's")
    parser.add_argument("--targets", type=int, nargs="+", help="known perplexities; BigARTM then runs 2 passes a level")
    args = parser.parse_args()
    files = sorted(args.data.glob("*.vw"))[:5]
    # Two passes, so that one slow pass does not count against it.
    kept, peer = bigartm_hierarchy(args, files, args.batch_size, 2 if args.targets else 20)
    # Taking each of its passes at the time of the fastest keeps noise from counting against it.
    tokens, theirs = peer["tokens"], float(sum(20 * min(p) for p in peer["passes"]))
    seen, hidden = held_out(args.data, tokens)

    with on_spark(files) as spark:
        memory = MemoryCollection(list(spark.batches.collect()))
        pipeline = timed(memory, levels=2, passes=1)[0].pipeline  # Loads the compiled code.
        unigram = pipeline.unigram[[pipeline.rows[pipeline.main.name][token] for token in tokens]]

        def scores(phis: list[np.ndarray]) -> list[int]:
            return [round(held_out_perplexity(phi, seen, hidden, unigram)) for phi in phis]

        targets = args.targets or scores([np.load(kept / f"phi-{level}.npy") for level in range(len(args.levels))])
        rows: list[tuple[object, ...]] = [("BigARTM", 20, targets, theirs, "")]
        for name, collection in (("Ours, through Spark", spark), ("Ours, in memory", memory)):
            for passes in range(1, 9):
                model, seconds = timed(collection, levels=args.levels, passes=passes, holdout=0)
                found = scores([phi_of(model, level, tokens) for level in range(len(args.levels))])
                if reached := all(ours <= target for ours, target in zip(found, targets, strict=True)):
                    break
            rows.append((name, passes, found, seconds, theirs / seconds if reached else "not reached"))
    table(("System", "Passes a level", "Held-out perplexity", "Training, s", "Times sooner"), *rows)


if __name__ == "__main__":
    main()
