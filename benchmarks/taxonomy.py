"""Sorting into a user's categories: by seed words against counting them, and by examples against a linear SVM.

    python -m benchmarks.taxonomy FOLDER [--only words|examples|free] [--runs 3]

FOLDER holds the collections as NAME.jsonl.gz. The words are in taxonomies.yaml.
"""

import logging
import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import yaml
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.svm import LinearSVC

import hartm_spark
from benchmarks.common import arguments, read_rows, table

Seeds = dict[str, list[str]]
Case = tuple[str, list[str], list[str], Seeds]  # a title, the texts, their labels and the seeds

# Documents of each group: one has 40% of them, and five have 1% each.
UNEQUAL = {"sci.space": 960, "rec.autos": 480, "talk.politics.guns": 360, "comp.graphics": 240}
UNEQUAL |= {"soc.religion.christian": 240}
UNEQUAL |= dict.fromkeys(["sci.med", "rec.sport.hockey", "sci.crypt", "misc.forsale", "talk.politics.mideast"], 24)


UNEQUAL_NEWS = [(2000, 600, 150, 50), (50, 150, 2000, 600), (100, 50, 200, 2000)]  # World, Sport, Business, Science
UNEQUAL_TAGS = (1000, 1000, 400, 200, 50, 30, 20, 20)

# A title, a file, the column of labels, and the size of a level under the categories.
LABELLED = [
    ("20 Newsgroups", "20newsgroups", "label", 0),
    ("Its 6 groups, over 20 topics", "20newsgroups", "label_group", 20),
    ("arXiv", "arxiv", "label_top", 0),
    ("AG News", "agnews", "label", 0),
    ("StackOverflow", "stackoverflow", "label", 0),
    ("Banking77", "banking", "label", 0),
    ("Tweets", "tweets", "label", 0),
]
NEW_SHARE = 0.1  # of a collection is kept from training, and sorted by `label`

# A title, a file, its seed words, and the categories that runs withhold in turn.
WITH_GAPS = [
    ("AG News", "agnews", "agnews", [["2"], ["1"], ["4"]]),
    (
        "20 Newsgroups",
        "20newsgroups",
        "newsgroups",
        [["sci.med", "rec.autos"], ["sci.space", "rec.sport.hockey"], ["sci.crypt", "misc.forsale"]],
    ),
]
GAP_DOCUMENTS = 3000
SPARE = 3  # topics beyond the collection's categories


def subsample(rows: list[dict[str, Any]], sizes: dict[str, int]) -> list[dict[str, Any]]:
    shuffled = [rows[row] for row in np.random.default_rng(0).permutation(len(rows))]
    return [row for name, size in sizes.items() for row in [r for r in shuffled if r["label"] == name][:size]]


def cases(folder: Path) -> Iterator[Case]:
    taxonomies = yaml.safe_load(Path(__file__).with_name("taxonomies.yaml").read_text())

    def case(title: str, rows: list[dict[str, Any]], column: str, seeds: Seeds) -> Case:
        rows = [row for row in rows if row[column] in seeds]
        return title, [row["text"] for row in rows], [row[column] for row in rows], seeds

    news = read_rows(folder / "20newsgroups.jsonl.gz")
    seeds = taxonomies["newsgroups"]
    yield case("20 Newsgroups", news, "label", seeds)
    yield case("arXiv", read_rows(folder / "arxiv.jsonl.gz"), "label_top", taxonomies["arxiv"])
    yield case("Unequal newsgroups", subsample(news, UNEQUAL), "label", {name: seeds[name] for name in UNEQUAL})
    yield case("Debian sections", read_rows(folder / "debian-en-de-ru.jsonl.gz"), "section", taxonomies["debian"])
    for title, name, sizes in [
        *(("AG News", "agnews", one) for one in UNEQUAL_NEWS),
        ("StackOverflow", "stackoverflow", UNEQUAL_TAGS),
    ]:
        rows = subsample(read_rows(folder / f"{name}.jsonl.gz"), dict(zip(taxonomies[name], sizes, strict=True)))
        yield case(f"{title}, {':'.join(map(str, sizes))}", rows, "label", taxonomies[name])


def by_counting(texts: list[str], seeds: Seeds) -> np.ndarray:
    """The category whose words a text uses most. A text with none gets the commonest answer."""
    words = (Counter(re.findall(r"\w+", text.lower())) for text in texts)
    hits = np.array([[sum(counts[word] for word in own) for own in seeds.values()] for counts in words])
    best = hits.argmax(1)
    best[~hits.any(1)] = np.bincount(best[hits.any(1)]).argmax()
    return np.array(list(seeds))[best]


def scores(found: np.ndarray, labels: list[str]) -> tuple[float, float]:
    """Accuracy, and the mean of the categories' recalls."""
    truth = np.array(labels)
    return np.mean(found == truth), np.mean([np.mean(found[truth == label] == label) for label in set(labels)])


def from_words(texts: list[str], labels: list[str], seeds: Seeds, run: int) -> list[float]:
    found = hartm_spark.fit(texts, len(seeds), seeds=seeds, seed=run).label()
    ours, counted = scores(found["name_1"].to_numpy(), labels), scores(by_counting(texts, seeds), labels)
    return [ours[0], counted[0], ours[1], counted[1], found["probability_1"].mean()]


def from_examples(texts: np.ndarray, labels: np.ndarray, below: int, few: bool, run: int) -> list[float]:
    """With 10 examples of each category, at most half of it, or else with 2,000, at most two thirds of all."""
    new, own = np.split(np.random.default_rng(run).permutation(len(texts)), [int(NEW_SHARE * len(texts))])
    examples = own[: min(2000, 2 * len(texts) // 3)]
    if few:
        members = (own[labels[own] == label] for label in np.unique(labels[own]))
        examples = np.concatenate([rows[: min(10, max(len(rows) // 2, 1))] for rows in members])
    is_example = np.isin(own, examples)
    rows = [
        {"text": texts[row], "category": labels[row] if given else ""}
        for row, given in zip(own, is_example, strict=True)
    ]
    levels = [len(set(labels[examples])), *([below] if below else [])]
    model = hartm_spark.fit(rows, levels, seed_column="category", seed=run)
    found = model.label()
    right = found["name_1"].to_numpy() == labels[own]
    right_new = model.label(texts[new].tolist())["name_1"].to_numpy() == labels[new]

    tfidf = TfidfVectorizer(sublinear_tf=True).fit(texts[own]).transform(texts)
    svm = LinearSVC(random_state=0).fit(tfidf[examples], labels[examples]).predict(tfidf) == labels
    claimed = found["probability_1"][~is_example].mean()
    return [
        right[is_example].mean(),
        right[~is_example].mean(),
        svm[own[~is_example]].mean(),
        right_new.mean(),
        svm[new].mean(),
        claimed,
    ]


def with_free_topics(
    rows: list[dict[str, Any]], seeds: Seeds, withheld: list[str], topics: int | None, examples: int, run: int
) -> list[float]:
    """The accuracy on the categories that are given, and the share of the withheld ones that goes to free topics."""
    rows = [rows[row] for row in np.random.default_rng(run).permutation(len(rows))[:GAP_DOCUMENTS]]
    labels = np.array([row["label"] for row in rows])
    seeds = {name: words for name, words in seeds.items() if name not in withheld}
    given = np.full(len(rows), "", object)
    for name in seeds:
        given[np.flatnonzero(labels == name)[:examples]] = name
    documents = [{"text": row["text"], "category": name} for row, name in zip(rows, given, strict=True)]
    taxonomy: dict[str, Any] = {"seed_column": "category"} if examples else {"seeds": seeds}
    found = hartm_spark.fit(documents, topics, seed=run, **taxonomy).label()["name_1"].to_numpy()
    outside = np.isin(labels, withheld)
    caught = np.mean([name not in seeds for name in found[outside]]) if withheld else 0.0
    return [np.mean((found == labels)[~outside & (given == "")]), float(caught)]


def percents(runs: list[list[float]]) -> list[str]:
    return [f"{mean:.1%}" for mean in np.mean(runs, axis=0)]


def words_table(folder: Path, runs: range) -> None:
    rows = [
        (title, f"{len(texts):,}", len(seeds), *percents([from_words(texts, labels, seeds, run) for run in runs]))
        for title, texts, labels, seeds in cases(folder)
    ]
    scored = "Accuracy", "By counting", "Mean recall", "By counting", "Mean probability"
    table(("Collection", "Documents", "Categories", *scored), *rows)


def examples_table(folder: Path, runs: range) -> None:
    rows = []
    for title, name, column, below in LABELLED:
        records = read_rows(folder / f"{name}.jsonl.gz")
        texts, labels = (np.array([record[key] for record in records], object) for key in ("text", column))
        for few in (True, False):
            found = [from_examples(texts, labels, below, few, run) for run in runs]
            rows.append((title, "10 each" if few else f"{min(2000, 2 * len(texts) // 3):,}", *percents(found)))
    table(("Collection", "Examples", "Kept", "The others", "SVM", "New ones", "SVM", "Mean probability"), *rows)


def free_table(folder: Path, runs: range) -> None:
    taxonomies = yaml.safe_load(Path(__file__).with_name("taxonomies.yaml").read_text())
    rows = []
    for title, name, words, gaps in WITH_GAPS:
        records, seeds = read_rows(folder / f"{name}.jsonl.gz"), taxonomies[words]
        for examples in (10, 0):
            spare = [with_free_topics(records, seeds, [], len(seeds) + SPARE, examples, run) for run in runs]
            gap = [with_free_topics(records, seeds, gaps[run % len(gaps)], len(seeds), examples, run) for run in runs]
            rows.append((title, "10 examples" if examples else "Words", percents(spare)[0], *percents(gap)))
    table(("Collection", "Seeds", "Spare topics: accuracy", "A gap: accuracy", "A gap: caught"), *rows)


def main() -> None:
    logging.basicConfig(level=logging.ERROR)
    parser = arguments(__doc__)
    parser.add_argument("--only", choices=["words", "examples", "free"])
    parser.add_argument("--runs", type=int, default=3, help="each has its own seed and its own examples")
    args = parser.parse_args()
    for name, print_table in {"words": words_table, "examples": examples_table, "free": free_table}.items():
        if args.only in (None, name):
            print_table(args.data, range(1, args.runs + 1))


if __name__ == "__main__":
    main()
