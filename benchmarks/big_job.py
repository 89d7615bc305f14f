"""The whole job on a big collection of raw text: its time, its memory, and the quality of its leaves.

    python -m benchmarks.big_job DATA [--files 8] [--engines memory spark] [--before CHECKOUT] [--rare]

DATA is a folder of JSON Lines files with `text` and `label`. The last is held out, and the others, or the first
--files, train. --before also runs the code of another checkout. --rare adds a made-up subject to the collection.
"""

import json
import os
import subprocess
import sys
from collections.abc import Iterator
from contextlib import chdir, contextmanager
from itertools import islice, product
from pathlib import Path
from unittest import mock

import numpy as np
import pyarrow.compute as pc
import pyarrow.dataset as ds

from benchmarks.common import HARTM, arguments, table, train

HELD_OUT = 4000  # documents
RARE_SHARE = 0.001  # of the documents
RARE_WORDS = ["".join(parts) for parts in product(("zor", "quil", "vam", "plet", "gusk"), repeat=3)]


def write_rare(files: list[Path], out: Path) -> Path:
    """Real texts in which every third word is one of a made-up subject's."""
    documents = sum(file.read_bytes().count(b"\n") for file in files)
    random = np.random.default_rng(0)
    zipf = 1 / np.arange(3, len(RARE_WORDS) + 3)
    with files[0].open() as lines, out.open("w") as written:
        for number, line in enumerate(islice(lines, round(RARE_SHARE * documents))):
            words = json.loads(line)["text"].split()[:300]
            words[::3] = random.choice(RARE_WORDS, len(words[::3]), p=zipf / zipf.sum())
            print(json.dumps({"id": f"rare-{number}", "text": " ".join(words), "label": "rare"}), file=written)
    return out


def rare_found(model: Path) -> str:
    """The share of the made-up subject's documents in their commonest leaf, and their share of that leaf."""
    rows = ds.dataset(model / "documents").to_table(["id", "path"], ds.field("status") == "ok")
    leaves = pc.list_element(rows["path"], len(rows["path"][0]) - 1)
    rare = leaves.filter(pc.starts_with(rows["id"], "rare-"))
    best = max(pc.value_counts(rare).to_pylist(), key=lambda one: one["counts"])
    return f"{best['counts'] / len(rare):.0%}, {best['counts'] / pc.sum(pc.equal(leaves, best['values'])).as_py():.0%}"


def leaf_scores(model: Path, held_out: Path) -> tuple[float, str]:
    command = [str(HARTM), "evaluate", str(model), str(held_out), "--label-column", "label", "--json"]
    leaves = json.loads(subprocess.run(command, check=True, capture_output=True).stdout)["levels"][-1]
    return leaves["perplexity"]["text"], f"{leaves['nmi']:.3f}"


@contextmanager
def code_of(checkout: Path) -> Iterator[None]:
    """Spark's workers import from the working folder, so that changes too."""
    with chdir(checkout), mock.patch.dict(os.environ, PYTHONPATH=str(checkout)):
        yield


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--levels", default="20,100")
    parser.add_argument("--files", type=int, default=sys.maxsize)
    parser.add_argument("--engines", nargs="+", default=["memory", "spark"])
    parser.add_argument("--before", type=Path)
    parser.add_argument("--rare", action="store_true")
    parser.add_argument("--seed", type=int, default=1)
    args = parser.parse_args()
    work = args.work.resolve()
    work.mkdir(parents=True, exist_ok=True)
    *files, last = sorted(args.data.resolve().glob("*.jsonl"))
    files = files[: args.files]
    held_out, model = work / "held-out.jsonl", work / "big"
    with last.open() as lines:
        held_out.write_text("".join(islice(lines, HELD_OUT)))
    if args.rare:
        files.append(write_rare(files, work / "rare.jsonl"))

    rows = []
    checkouts = {"before": args.before, "this": Path(__file__).parents[1]}
    for engine, (name, checkout) in product(args.engines, [one for one in checkouts.items() if one[1]]):
        flags = "--levels", args.levels, "--engine", engine, "--seed", args.seed
        with code_of(checkout.resolve()):
            train([held_out], model, "--levels", args.levels)  # So that no compiling is timed.
            run = train(files, model, *flags)
        phases = "/".join(f"{run.phases[phase]:.0f}" for phase in ("read", "train", "label", "write"))
        sizes = run.driver_bytes / 1e9, run.total_bytes / 1e9
        rare = rare_found(model) if args.rare else ""
        rows.append((engine, name, run.seconds, phases, *sizes, *leaf_scores(model, held_out), rare))
    header = ("Engine", "Code", "Seconds", "Read/train/label/write", "Driver, GB", "All, GB", "Perplexity", "NMI")
    table((*header, "Rare subject: recall, precision"), *rows)


if __name__ == "__main__":
    main()
