"""Which documents a model calls unclear, and how true its probabilities are.

    python -m benchmarks.fit DATA [--encoder NAME]

DATA is the folder of the public collections. Each model learns four fifths of one, with default settings, and labels
the last fifth and 400 documents of each of the others.
"""

import random
import string
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

import hartm_spark
from benchmarks.common import arguments, read_rows, table

MOST = 400  # foreign documents of each collection
SURE = 0.9
PART_OF = {
    "its comp groups": "20 Newsgroups",
    "its rec groups": "20 Newsgroups",
    "its physics": "arXiv",
    "its titles": "arXiv",
}
Rows = list[dict[str, Any]]


def collections(data: Any) -> dict[str, tuple[Rows, list[int]]]:
    """Each one's documents, with `text` and `label`, and its levels."""
    posts, papers = (read_rows(data / f"{name}.jsonl.gz") for name in ("20newsgroups", "arxiv"))
    papers = [row | {"label": row["label_top"]} for row in papers]
    physics = [row for row in papers if row["label"] not in ("math", "cs", "stat", "q-bio", "q-fin")]
    found = {
        "20 Newsgroups": (posts, [6, 20, 60]),
        "its comp groups": ([row for row in posts if row["label"].startswith("comp")], [5, 20]),
        "its rec groups": ([row for row in posts if row["label"].startswith("rec")], [4, 16]),
        "arXiv": (papers, [8, 30]),
        "its physics": (physics, [6, 20]),
        "its titles": ([row | {"text": row["title"]} for row in papers], [12]),
    }
    short = {"stackoverflow": 20, "agnews": 4, "tweets": 89, "googlenews": 152, "banking": 77}
    return found | {name: (read_rows(data / f"{name}.jsonl.gz"), [size]) for name, size in short.items()}


def overlap(one: str, other: str) -> bool:
    return one == other or PART_OF.get(one) == other or PART_OF.get(other) == one


def split(rows: Rows) -> tuple[Rows, Rows]:
    shuffled = random.Random(1).sample(rows, len(rows))
    return shuffled[len(rows) // 5 :], shuffled[: len(rows) // 5]


def texts(rows: Rows) -> list[str]:
    return [row["text"] for row in rows]


def not_ok(labels: pd.DataFrame) -> str:
    return f"{100 * (labels['status'] != 'ok').mean():.0f}"


def unclear(labels: pd.DataFrame) -> str:
    """Of the documents that have topics."""
    return f"{100 * (labels['status'][labels['topic_1'].notna()] == 'unclear').mean():.1f}"


def truth(model: Any, seen: Rows, unseen: Rows) -> tuple[str, str]:
    """Of unseen documents: the expected calibration error, and the share of wrong ones that are given over 0.9.

    A topic stands for its training documents' commonest label, on the first level with a topic for each label.
    """
    labels = len({row["label"] for row in seen})
    level = next((at for at, one in enumerate(model.levels, 1) if len(one.topic_ids) >= labels), 1)
    own = model.label()[f"topic_{level}"].to_numpy()
    meanings = pd.Series([row["label"] for row in seen]).groupby(own).agg(lambda some: some.mode()[0])
    found = model.label(texts(unseen)).assign(label=[row["label"] for row in unseen]).dropna(subset="topic_1")
    right = (found[f"topic_{level}"].map(meanings) == found["label"]).to_numpy()
    given = found[f"probability_{level}"].to_numpy()
    error = np.abs(np.bincount(np.minimum(10 * given, 9).astype(int), given - right)).sum() / len(given)
    return f"{error:.3f}", f"{100 * (given[~right] > SURE).mean():.0f}"


def uncalibrated(model: Any) -> Any:
    hierarchy = model._hierarchy
    bare = replace(hierarchy, record=hierarchy.record.changed(calibration=None))
    return type(model)(replace(model._opened, model=bare), None)


def gibberish() -> list[str]:
    draw = random.Random(1)
    lengths = [[draw.randint(4, 9) for _ in range(draw.randint(2, 8))] for _ in range(MOST)]
    return [" ".join("".join(draw.choices(string.ascii_lowercase, k=size)) for size in sizes) for sizes in lengths]


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--encoder", help="also try the small short sets with this embedding_model")
    args = parser.parse_args()
    sets = {name: (*split(rows), levels) for name, (rows, levels) in collections(args.data).items()}
    others = [name for name in sets if name not in ("its physics", "its titles")]
    statuses: list[tuple[object, ...]] = [("Model", "Learnt", "Unseen", *others)]
    errors: list[tuple[object, ...]] = [("Model", "α", "Error without", "With", "Sure and wrong without", "With")]
    for name, (seen, unseen, levels) in sets.items():
        model = hartm_spark.fit(texts(seen), levels)
        foreign = {other: texts(sets[other][1][:MOST]) for other in others if not overlap(name, other)}
        shares = [not_ok(model.label(foreign[other])) if other in foreign else "" for other in others]
        statuses.append((name, unclear(model.label()), unclear(model.label(texts(unseen))), *shares))
        before, after = truth(uncalibrated(model), seen, unseen), truth(model, seen, unseen)
        prior = model._hierarchy.record.calibration.prior_words
        errors.append((name, prior, before[0], after[0], before[1], after[1]))
    table(*statuses)
    table(*errors)
    if args.encoder:
        small = ("its titles", "tweets", "banking")
        rows: list[tuple[object, ...]] = [("Model with the encoder", "Learnt", "Unseen", "Random letters", *small)]
        for name in small:
            seen, unseen, levels = sets[name]
            model = hartm_spark.fit(texts(seen), levels, embedding_model=args.encoder)
            shares = ["" if other == name else not_ok(model.label(texts(sets[other][1][:MOST]))) for other in small]
            own_shares = unclear(model.label()), unclear(model.label(texts(unseen)))
            rows.append((name, *own_shares, not_ok(model.label(gibberish())), *shares))
        table(*rows)


if __name__ == "__main__":
    main()
