"""Keep a small model of the current format among the tests, with its answers. Run once for each format version:

python scripts/make-kept-model.py
"""

import json
import os
import sys
import tempfile
from contextlib import chdir
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
sys.path.append(str(ROOT))


def main() -> None:
    import hartm_spark
    from hartm_spark.cli.app import app
    from hartm_spark.storage.model_folder import FORMAT_VERSION
    from hartm_spark.training import planning
    from tests.planted import plant
    from tests.workflows.helpers import write_rows

    kept = ROOT / f"tests/storage/format-{FORMAT_VERSION}"
    kept.mkdir()  # A kept model is never made again.
    rows = list(plant(shape=(2, 2), documents=125, length=30, own_words=8).rows())
    for row in rows[::4]:
        row["text"] += ". The New York bicycles, in 1999!"  # a phrase, stop words, a number and a plural
    rows, probes = rows[:120], [*rows[120:], {"text": "NEW YORK bicycles"}, {"text": "unheard of"}]
    with tempfile.TemporaryDirectory() as scratch, chdir(scratch):
        write_rows(Path("planted.jsonl"), rows)
        flags = ["--levels", "2,20", "--modality", "tags=0.1", "--passes", "5"]
        planning.SPARSE_FROM = 20  # So the model has a level of each form, and the sparse one needs short lists.
        app(["train", "planted.jsonl", "--out", str(kept / "model"), *flags], standalone_mode=False)
    for extra in (*kept.rglob(".*.crc"), *kept.glob("model/*.html")):
        os.remove(extra)
    model = hartm_spark.load(kept / "model")
    levels = [
        {"topic_ids": level.topic_ids, "names": level.names, "psi": level.psi.tolist(), "theta": theta.tolist()}
        | {"top_words": [model.tokens()[word] for word in level.phi().argmax(0)]}
        for level, theta in zip(model.levels, model.transform(probes), strict=True)
    ]
    (kept / "answers.json").write_text(json.dumps({"documents": probes, "levels": levels}, indent=1) + "\n")


if __name__ == "__main__":
    main()
