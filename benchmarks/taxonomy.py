"""Seeded topics against counting the same words, on labelled collections.

    python -m benchmarks.taxonomy FOLDER

FOLDER holds 20newsgroups.jsonl.gz, arxiv.jsonl.gz and debian-en-de-ru.jsonl.gz. The words are in taxonomies.yaml.
"""

import logging
import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import yaml

import hartm_spark
from benchmarks.common import arguments, read_rows, table

Seeds = dict[str, list[str]]
Case = tuple[str, list[str], list[str], Seeds]  # a title, the texts, their labels and the seeds

# Documents of each group: one has 40% of them, and five have 1% each.
UNEQUAL = {"sci.space": 960, "rec.autos": 480, "talk.politics.guns": 360, "comp.graphics": 240}
UNEQUAL |= {"soc.religion.christian": 240}
UNEQUAL |= dict.fromkeys(["sci.med", "rec.sport.hockey", "sci.crypt", "misc.forsale", "talk.politics.mideast"], 24)


def cases(folder: Path) -> Iterator[Case]:
    taxonomies = yaml.safe_load(Path(__file__).with_name("taxonomies.yaml").read_text())

    def case(title: str, rows: list[dict[str, Any]], column: str, seeds: Seeds) -> Case:
        rows = [row for row in rows if row[column] in seeds]
        return title, [row["text"] for row in rows], [row[column] for row in rows], seeds

    news = read_rows(folder / "20newsgroups.jsonl.gz")
    seeds = taxonomies["newsgroups"]
    yield case("20 Newsgroups", news, "label", seeds)
    yield case("arXiv", read_rows(folder / "arxiv.jsonl.gz"), "label_top", taxonomies["arxiv"])
    shuffled = [news[row] for row in np.random.default_rng(0).permutation(len(news))]
    unequal = [row for name, size in UNEQUAL.items() for row in [r for r in shuffled if r["label"] == name][:size]]
    yield case("Unequal newsgroups", unequal, "label", {name: seeds[name] for name in UNEQUAL})
    yield case("Debian sections", read_rows(folder / "debian-en-de-ru.jsonl.gz"), "section", taxonomies["debian"])


def by_counting(texts: list[str], seeds: Seeds) -> np.ndarray:
    """The category whose words a text uses most. A text with none gets the commonest answer."""
    words = (Counter(re.findall(r"\w+", text.lower())) for text in texts)
    hits = np.array([[sum(counts[word] for word in own) for own in seeds.values()] for counts in words])
    best = hits.argmax(1)
    best[~hits.any(1)] = np.bincount(best[hits.any(1)]).argmax()
    return np.array(list(seeds))[best]


def by_seeded_topics(texts: list[str], seeds: Seeds) -> np.ndarray:
    model = hartm_spark.fit(texts, len(seeds), seeds=seeds)
    return np.array(model.levels[0].names)[model.transform(texts)[0].argmax(1)]


def scores(found: np.ndarray, labels: list[str]) -> tuple[str, str]:
    """Accuracy, and the mean of the categories' recalls."""
    truth = np.array(labels)
    recalls = [np.mean(found[truth == label] == label) for label in set(labels)]
    return f"{np.mean(found == truth):.1%}", f"{np.mean(recalls):.1%}"


def main() -> None:
    logging.basicConfig(level=logging.WARNING)
    rows: list[tuple[object, ...]] = []
    for title, texts, labels, seeds in cases(arguments(__doc__).parse_args().data):
        seeded = scores(by_seeded_topics(texts, seeds), labels)
        counted = scores(by_counting(texts, seeds), labels)
        rows.append((title, f"{len(texts):,}", len(seeds), seeded[0], counted[0], seeded[1], counted[1]))
    header = ("Collection", "Documents", "Categories", "Accuracy", "By counting", "Mean recall", "By counting")
    table(header, *rows)


if __name__ == "__main__":
    main()
