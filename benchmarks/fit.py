"""Which documents a model calls unclear, and how true its probabilities are.

    python -m benchmarks.fit DATA [--encoder NAME] [--seeds 1 2 3]

DATA is the folder of the public collections. Each model learns four fifths of one, with default settings, and labels
the last fifth and 400 documents of each of the others.
"""

import random
import string
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

import hartm_spark
from benchmarks.common import arguments, read_rows, table

MOST = 400  # foreign documents of each collection
SURE = 0.9
GOAL = 80  # percent of a foreign collection
PART_OF = {"comp.*": "20 Newsgroups", "rec.*": "20 Newsgroups", "Physics": "arXiv", "arXiv titles": "arXiv"}
LONG = ("20 Newsgroups", "comp.*", "rec.*", "arXiv", "Debian")
SHORT = ("AG News", "Tweets", "Google News", "StackOverflow", "Banking77")
ENCODED = ("arXiv titles", "Tweets", "Banking77")
Rows = list[dict[str, Any]]
Figures = dict[str, float]


class Collection(NamedTuple):
    """Each row has a `text` and a `label`."""

    seen: Rows
    unseen: Rows
    levels: list[int]


def collections(data: Path) -> dict[str, Collection]:
    def read(name: str) -> Rows:
        return read_rows(data / f"{name}.jsonl.gz")

    posts = read("20newsgroups")
    papers = [row | {"label": row["label_top"]} for row in read("arxiv")]
    # The packages of one source are near-duplicates.
    packages = {row["source"]: row | {"label": row["section"]} for row in read("debian-en-de-ru")}
    return {
        "20 Newsgroups": split(posts, 6, 20, 60),
        "comp.*": split([row for row in posts if row["label"].startswith("comp")], 5, 20),
        "rec.*": split([row for row in posts if row["label"].startswith("rec")], 4, 16),
        "arXiv": split(papers, 8, 30),
        "Physics": split(
            [row for row in papers if row["label"] not in ("math", "cs", "stat", "q-bio", "q-fin")], 6, 20
        ),
        "Debian": split(list(packages.values()), 8, 30),
        "arXiv titles": split([row | {"text": row["title"]} for row in papers], 12),
        "AG News": split(read("agnews"), 4),
        "Tweets": split(read("tweets"), 89),
        "Google News": split(read("googlenews"), 152),
        "StackOverflow": split(read("stackoverflow"), 20),
        "Banking77": split(read("banking"), 77),
    }


def split(rows: Rows, *levels: int) -> Collection:
    shuffled = random.Random(1).sample(rows, len(rows))
    return Collection(shuffled[len(rows) // 5 :], shuffled[: len(rows) // 5], list(levels))


def overlap(one: str, other: str) -> bool:
    return one == other or PART_OF.get(one) == other or PART_OF.get(other) == one


def texts(rows: Rows) -> list[str]:
    return [row["text"] for row in rows]


def gibberish() -> list[str]:
    draw = random.Random(1)
    lengths = [[draw.randint(4, 9) for _ in range(draw.randint(2, 8))] for _ in range(MOST)]
    return [" ".join("".join(draw.choices(string.ascii_lowercase, k=size)) for size in sizes) for sizes in lengths]


def unclear(labels: pd.DataFrame) -> float:
    """Percent of the documents that have topics."""
    return 100 * (labels["status"][labels["topic_1"].notna()] == "unclear").mean()


def statuses(model: Any, own: Collection, foreign: dict[str, list[str]]) -> Figures:
    found = {"Learnt": unclear(model.label()), "Unseen": unclear(model.label(texts(own.unseen)))}
    return found | {name: unclear(model.label(some)) for name, some in foreign.items()}


def truth(model: Any, own: Collection) -> tuple[float, float]:
    """Of unseen documents: the expected calibration error, and the wrong ones that are over SURE, both in percent.

    A topic stands for its training documents' commonest label, on the first level with a topic for each label. A
    label's probability is the sum over its topics.
    """
    seen, unseen = (pd.Series([row["label"] for row in rows]) for rows in (own.seen, own.unseen))
    depth = min(int(np.searchsorted(own.levels, seen.nunique())), len(own.levels) - 1)
    meanings = seen.groupby(model.label()[f"topic_{depth + 1}"].to_numpy()).agg(lambda some: some.mode()[0])
    labels = meanings.reindex(model.levels[depth].topic_ids).to_numpy()
    theta = model.transform(texts(own.unseen))[depth]
    guesses = labels[theta.argmax(1)]
    given = (theta * (labels == guesses[:, None])).sum(1)
    right = guesses == unseen.to_numpy()
    error = np.abs(np.bincount(np.minimum(10 * given, 9).astype(int), given - right)).sum() / len(given)
    return 100 * error, 100 * (given[~right] > SURE).mean()


def errors(model: Any, own: Collection) -> Figures:
    hierarchy = model._hierarchy
    bare = replace(hierarchy, record=hierarchy.record.changed(calibration=None))
    before, after = truth(type(model)(replace(model._opened, model=bare), None), own), truth(model, own)
    return {"Error, raw": before[0], "Error": after[0], "Sure and wrong, raw": before[1], "Sure and wrong": after[1]}


def averaged(measure: Callable[[str, int], Figures], names: Sequence[str], seeds: list[int]) -> pd.DataFrame:
    """A row for each name."""
    return pd.DataFrame({name: pd.DataFrame([measure(name, seed) for seed in seeds]).mean() for name in names}).T


def show(figures: pd.DataFrame, precise: Sequence[str], whole: Sequence[str] = ()) -> None:
    digits = dict.fromkeys(precise, 1) | dict.fromkeys(whole, 0)
    rows = [
        (name, *("" if np.isnan(row[one]) else f"{row[one]:.{places}f}" for one, places in digits.items()))
        for name, row in figures.iterrows()
    ]
    table(("Model", *digits), *rows)


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--encoder", help="also try the small short sets with this embedding_model")
    parser.add_argument("--seeds", type=int, nargs="+", default=[1, 2, 3])
    args = parser.parse_args()
    sets = collections(args.data)

    def foreign(name: str, others: Sequence[str]) -> dict[str, list[str]]:
        return {other: texts(sets[other].unseen[:MOST]) for other in others if not overlap(name, other)}

    def by_words(name: str, seed: int) -> Figures:
        model = hartm_spark.fit(texts(sets[name].seen), sets[name].levels, seed=seed)
        return statuses(model, sets[name], foreign(name, LONG + SHORT)) | errors(model, sets[name])

    def with_encoder(name: str, seed: int) -> Figures:
        model = hartm_spark.fit(texts(sets[name].seen), sets[name].levels, seed=seed, embedding_model=args.encoder)
        return statuses(model, sets[name], {"Random letters": gibberish()} | foreign(name, ENCODED))

    figures = averaged(by_words, list(sets), args.seeds)
    show(figures, ["Learnt", "Unseen"], LONG + SHORT)
    for kind, names in (("long", LONG), ("short", SHORT)):
        pairs = figures[list(names)]
        print(f"Foreign {kind} texts: {(pairs >= GOAL).sum().sum()} of {pairs.count().sum()} pairs reach {GOAL}%\n")
    show(figures, ["Error, raw", "Error", "Sure and wrong, raw", "Sure and wrong"])
    if args.encoder:
        show(averaged(with_encoder, ENCODED, args.seeds), ["Learnt", "Unseen"], ["Random letters", *ENCODED])


if __name__ == "__main__":
    main()
