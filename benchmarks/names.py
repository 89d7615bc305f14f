"""How true the names of a model are, by its documents table and the raw text. It uses none of the naming code.

python -m benchmarks.names 20newsgroups.jsonl.gz --levels 6,20,60
python -m benchmarks.names lenta.vw.gz --language ru --show
python -m benchmarks.names docword.kos.txt --model MODEL

The input is JSON lines with `id` and `text`, Vowpal Wabbit, or a UCI bag of words. A topic's documents are those whose
`path` holds it. A document has a term if it has the term's words in a row, in any case and with any plain ending.
"""

import gzip
import json
import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

import pyarrow.parquet as pq

from benchmarks.common import arguments, table, train

ENGLISH_ENDING = r"(?<=[a-z]{3})(?:ies|[ey]s?|(?<!s)s)$"
RUSSIAN_ENDING = r"(?<=[а-я]{3})(?:[аеиоуыьюя]{1,2}(?:[вйхм]|ми|го|му)?|й)$"
LARGE_CHILD = 0.1  # of its parent's documents
COVERED_CHILD = 0.25  # of its own documents have a term of the parent's name


class Checked(NamedTuple):
    topic: str
    name: str
    documents: int
    shares: list[float]  # of its documents, that have each term
    covered: float  # that have any
    children: list[float]  # `covered`, within each large child


@cache
def stem(word: str) -> str:
    return re.sub(f"{ENGLISH_ENDING}|{RUSSIAN_ENDING}", "", word)


def searchable(text: str) -> str:
    words = re.findall(r"[^\W_]+", text.lower().replace("ё", "е"))
    return f" {' '.join(map(stem, words))} "


def texts_of(file: Path) -> Iterator[tuple[str, str]]:
    """Each document's id and text. A bag of words gives each word once."""
    with (gzip.open if file.suffix == ".gz" else open)(file, "rt", encoding="utf-8") as lines:
        if file.name.startswith("docword."):
            words = file.with_name(file.name.replace("docword.", "vocab.").removesuffix(".gz")).read_text().split()
            bags = defaultdict(list)
            for document, word, _ in map(str.split, list(lines)[3:]):
                bags[document].append(words[int(word) - 1])
            yield from ((f"{file.name}:{document}", " ".join(bag)) for document, bag in bags.items())
        elif ".vw" in file.suffixes:
            for line in lines:
                name, text, *_ = line.split("|")
                yield name.strip(), re.sub(r"^\S*|:[\d.]+(?!\S)", "", text)
        else:
            yield from ((str(row["id"]), row["text"] or "") for row in map(json.loads, lines))


def check(model: Path, file: Path) -> Iterator[Checked]:
    """Each topic that has documents, and a name that hartm made."""
    texts = {name: searchable(text) for name, text in texts_of(file)}
    members = defaultdict(list)  # the text and the next topic on the path, of each document
    for row in pq.read_table(model / "documents", columns=["id", "path"]).to_pylist():
        for topic, child in zip(row["path"], [*row["path"][1:], None], strict=False):
            members[topic].append((texts[row["id"]], child))
    for topic in pq.read_table(model / "topics.parquet", columns=["topic", "name", "named_by"]).to_pylist():
        if topic["named_by"] != "words" or not (documents := members[topic["topic"]]):
            continue
        found = [[term in text for text, _ in documents] for term in map(searchable, topic["name"].split(", "))]
        has_any = list(map(any, zip(*found, strict=True)))
        sizes = Counter(child for _, child in documents if child)
        hits = Counter(child for (_, child), has in zip(documents, has_any, strict=True) if has)
        children = [hits[child] / size for child, size in sizes.items() if size >= LARGE_CHILD * len(documents)]
        shares = [fmean(has_term) for has_term in found]
        yield Checked(topic["topic"], topic["name"], len(documents), shares, fmean(has_any), children)


def summary(topics: list[Checked]) -> dict[str, object]:
    children = [covered >= COVERED_CHILD for topic in topics for covered in topic.children]
    return {
        "Names": len(topics),
        "Every term in a tenth": sum(min(topic.shares) >= 0.1 for topic in topics),
        "Cover most documents": sum(topic.covered > 0.5 for topic in topics),
        "Mean coverage": fmean(topic.covered for topic in topics),
        "Large children": len(children),
        "A quarter covered": sum(children),
    }


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--model", type=Path, help="check this model of the input, and train none")
    parser.add_argument("--levels")
    parser.add_argument("--language")
    parser.add_argument("--show", action="store_true", help="list every name")
    args = parser.parse_args()
    if not (model := args.model):
        model = args.work / "names"
        flags = [f"--{name}={value}" for name in ("levels", "language") if (value := getattr(args, name))]
        train([args.data], model, *flags)
    topics = list(check(model, args.data))
    if args.show:
        rows = [(*one[:3], " ".join(f"{share:.2f}" for share in one.shares), one.covered) for one in topics]
        table(("Topic", "Name", "Documents", "With each term", "With any"), *rows)
    figures = summary(topics)
    table(tuple(figures), tuple(figures.values()))


if __name__ == "__main__":
    main()
