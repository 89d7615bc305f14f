"""Time merge, hide and move on a 50/250 model, apart from rewriting its documents table.

python -m benchmarks.editing 20newsgroups.jsonl.gz
"""

import json
import subprocess
import time

import hartm_spark
from benchmarks.common import HARTM, arguments, table, train


def main() -> None:
    args = arguments(__doc__).parse_args()
    old, new = args.work / "to-edit", args.work / "edited"
    train([args.data], old, "--levels", "50,250", "--passes", 2)
    model = hartm_spark.load(old)
    edges = model.table("edges")
    family = edges[edges["parent"] == edges["parent"].mode()[0]]
    first, second = family["child"][:2]
    other = next(topic for topic in model.levels[0].topic_ids if topic not in set(family["parent"]))
    rows: list[tuple[object, ...]] = [("Edit", "Whole command, s", "The edit", "The table", "Saving and the report")]
    for flag, value in {"--merge": f"{first},{second}", "--hide": first, "--move": f"{first}={other}"}.items():
        started = time.perf_counter()
        subprocess.run([HARTM, "edit", old, flag, value, "--out", new, "--overwrite"], check=True)
        whole = time.perf_counter() - started
        seconds = json.loads((new / "_run.json").read_text())["seconds"]
        rows.append((flag, whole, seconds["edit"], seconds["label"], seconds["write"]))
    print(f"{len(model.tokens()):,} words")
    table(*rows)


if __name__ == "__main__":
    main()
