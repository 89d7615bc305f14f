"""What a model's history costs an update, and how near a chain of updates comes to one training.

    python -m benchmarks.history [--documents 1000000]
    python -m benchmarks.history FILE.jsonl --date-column NAME

Without a file, it generates dated texts, and trains models of --documents and of a tenth as many. They are kept in
--work for later runs. Each gets the same new documents, a hundredth of --documents, with a tenth as many again that
it has already.

With a file of JSON Lines, it trains on the earliest tenth and updates with each later one. Every batch repeats the
last tenth of the batch before. The result is compared with a model that was trained on the whole file.
"""

import argparse
import gzip
import json
from collections import Counter
from itertools import pairwise, product
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.dataset as ds
from scipy.optimize import linear_sum_assignment

from benchmarks.common import table, train, update
from hartm_spark.analysis.comparison import Comparison
from hartm_spark.workflows import browse
from hartm_spark.workflows.models import open_model

RUNS = 3  # of each timed update
PASSES = 3  # The quality of a model that is only timed does not matter.
FILES = 100  # of the longer history. The new documents are one more.
DAYS = 3650  # that the longer history spans
BATCHES = 10
OVERLAP = 10  # A batch repeats one in so many of the documents before it.
COMMONEST = 1000  # words, or phrases

_PARENTS = 6
_LEAVES = 60
_WORDS = 30_000
_SOURCE_SHARES = (0.4, 0.25, 0.2, 0.15)  # of a text's words: its leaf, that leaf's parent, another leaf, everyday words
_SYLLABLES = [consonant + vowel for consonant, vowel in product("bdfgklmnprstvz", "aeiou")]


def generated(number: int, size: int) -> list[dict[str, Any]]:
    """The documents of one file, of about 90 words each. The files follow each other in time."""
    fixed = np.random.default_rng(0)
    syllables = fixed.permutation(list(product(_SYLLABLES, repeat=3)))[:_WORDS]
    words = pa.array(["".join(three) for three in syllables.tolist()])
    weights = np.vstack([fixed.gamma(0.05, 1, (_LEAVES + _PARENTS, _WORDS)), np.ones(_WORDS)])
    phi = weights / (np.arange(_WORDS) + 30)

    random = np.random.default_rng([1, number])
    leaf, other = random.integers(_LEAVES, size=(2, size))
    sources = np.column_stack([leaf, _LEAVES + leaf % _PARENTS, other, np.full(size, len(phi) - 1)])
    lengths = random.lognormal(4.4, 0.5, size).astype(int) + 1
    source = sources[np.repeat(np.arange(size), lengths), random.choice(4, lengths.sum(), p=_SOURCE_SHARES)]
    tokens = np.empty(len(source), np.int32)
    for at, row in enumerate(phi):
        own = np.flatnonzero(source == at)
        tokens[own] = random.choice(_WORDS, len(own), p=row / row.sum())
    texts = pc.binary_join(pa.ListArray.from_arrays(np.cumsum([0, *lengths]), words.take(tokens)), " ")
    numbers = number * size + np.arange(size)
    dates = np.datetime64("2010-01-01") + numbers * DAYS // (FILES * size)
    return [
        {"id": f"d{document}", "date": str(date), "text": text}
        for document, date, text in zip(numbers, dates, texts.to_pylist(), strict=True)
    ]


def written(rows: list[dict[str, Any]], file: Path) -> Path:
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return file


def cost(documents: int, levels: str, work: Path) -> None:
    size = documents // FILES
    work = work / f"history-{documents}-{levels}"
    new = written([*generated(FILES - 1, size)[-(size // OVERLAP) :], *generated(FILES, size)], work / "new.jsonl")
    models = {count: work / f"model-{count * size}" for count in (FILES // 10, FILES)}
    for count, model in models.items():
        if not model.exists():
            files = [written(generated(at, size), work / f"texts/{at:03}.jsonl") for at in range(FILES - count, FILES)]
            train(files, model, "--levels", levels, "--date-column", "date", settings=(f"passes={PASSES}",))

    out = work / "updated"
    update(models[FILES // 10], [new], out)  # It may have to compile.
    rows: list[tuple[Any, ...]] = []
    for count, model in models.items():
        runs = sorted((update(model, [new], out) for _ in range(RUNS)), key=lambda run: run.seconds)
        after = ds.dataset(out / "documents").count_rows()
        middle = runs[RUNS // 2]
        memory = median(run.total_bytes for run in runs) / 1e9
        rows.append((f"{count * size:,}", f"{after:,}", middle.seconds, memory, *map(float, middle.phases.values())))
    table(("Documents before", "After", "Seconds", "Peak memory, GB", *(f"{name}, s" for name in middle.phases)), *rows)
    short, long = rows
    print(
        f"Ten times the history takes {long[2] / short[2]:.2f} times as long, in {long[3] / short[3]:.2f} the memory."
    )


def chain(file: Path, flags: tuple[str, ...], work: Path) -> None:
    work = work / f"chain-of-{file.name}"
    with (gzip.open if file.suffix == ".gz" else open)(file, "rt", encoding="utf-8") as lines:
        rows = [json.loads(line) | {"id": str(number)} for number, line in enumerate(filter(str.strip, lines))]
    everything = [written(rows, work / "all.jsonl")]
    whole, other = work / "whole", work / "other-seed"
    train(everything, whole, *flags, settings=("seed=0",))
    train(everything, other, *flags, settings=("seed=1",))

    dates = ds.dataset(whole / "documents").to_table(["id", "date"])
    numbers = pa.table({"number": dates["id"].cast("int64"), "date": dates["date"]})
    order = numbers.sort_by([("date", "ascending"), ("number", "ascending")])["number"].to_numpy()
    repeated = len(rows) // BATCHES // OVERLAP
    batches = [
        written([rows[at] for at in order[max(first - repeated, 0) : last]], work / f"batch-{number}.jsonl")
        for number, (first, last) in enumerate(pairwise(np.linspace(0, len(rows), BATCHES + 1).astype(int)))
    ]
    versions = [work / f"version-{number}" for number in range(BATCHES)]
    train(batches[:1], versions[0], *flags, settings=("seed=0",))
    for (old, new), batch in zip(pairwise(versions), batches[1:], strict=True):
        update(old, [batch], new)
    update(versions[-1], batches, work / "again")

    models = {"The chain": versions[-1], "Given all inputs again": work / "again", "One run, another seed": other}
    figures = [
        {"Each document once": has_each_once(model, len(rows)), **equal_counts(whole, model), **trends(whole, model)}
        for model in models.values()
    ]
    table(("Against one run on it all", *models), *((name, *(one[name] for one in figures)) for name in figures[0]))


def has_each_once(folder: Path, documents: int) -> str:
    ids = ds.dataset(folder / "documents").to_table(["id"])["id"].to_pylist()
    return "yes" if sorted(map(int, ids)) == list(range(documents)) else f"no: {len(ids):,} rows of {documents:,}"


def equal_counts(whole: Path, folder: Path) -> dict[str, str]:
    expected, found = map(vocabulary, (whole, folder))
    figures: dict[str, str] = {}
    for kind in ("words", "phrases"):
        tokens = [token for token, _ in expected.most_common() if (" " in token) == (kind == "phrases")]
        shared = [token for token in tokens if token in found]
        figures |= {
            f"Its {kind} that are in the vocabulary": _part([token in found for token in tokens]),
            f"Of those {kind}, with equal counts": _part([found[token] == expected[token] for token in shared]),
            f"Its commonest {kind}, with equal counts": _part(
                [found[token] == expected[token] for token in tokens[:COMMONEST]]
            ),
        }
    return figures


def vocabulary(folder: Path) -> Counter:
    columns = ds.dataset(folder / "vocabulary.parquet").to_table(["token", "count"]).to_pydict()
    return Counter(dict(zip(columns["token"], columns["count"], strict=True)))


def trends(whole: Path, folder: Path) -> dict[str, object]:
    """Top topics are paired in two ways, by the documents that they share.

    One to one, so that the most documents are in pairs. And each of `folder` with the nearest of `whole`, which
    allows for two trees that cut one subject more or less finely.
    """
    expected, found = (browse.compare(open_model(str(one)), "date", 1) for one in (whole, folder))
    ours, theirs = top_topics(whole, expected), top_topics(folder, found)
    shared = np.zeros((len(expected.topics), len(found.topics)))
    for document in ours.keys() & theirs.keys():
        shared[ours[document], theirs[document]] += 1
    pairs = list(zip(*linear_sum_assignment(-shared), strict=True))
    # A topic that has no match adds nothing to the correlation, and does not agree.
    correlation = sum(expected.overall[one] * curve_correlation(expected, one, found, other) for one, other in pairs)
    agreeing = sum(direction(expected, one) == direction(found, other) for one, other in pairs)
    nearest = list(zip(shared.argmax(0), range(len(found.topics)), strict=True))
    near_correlations = [curve_correlation(expected, one, found, other) for one, other in nearest]
    near_agreeing = sum(direction(expected, one) == direction(found, other) for one, other in nearest)
    return {
        "Top topics": len(found.topics),
        "With the nearest: correlation of the curves": f"{np.average(near_correlations, weights=shared.sum(0)):.3f}",
        "With the nearest: rising, falling or neither alike": f"{near_agreeing} of {len(found.topics)}",
        "One to one: documents in pairs": f"{sum(shared[pair] for pair in pairs) / len(ours):.1%}",
        "One to one: correlation of the curves": f"{correlation:.3f}",
        "One to one: rising, falling or neither alike": f"{agreeing} of {len(expected.topics)}",
    }


def top_topics(folder: Path, comparison: Comparison) -> dict[str, int]:
    """By a document's id, the place of the topic that its path starts with."""
    places = {topic.id: place for place, topic in enumerate(comparison.topics)}
    rows = ds.dataset(folder / "documents").to_table(["id", "path"], ds.field("status") == "ok").to_pylist()
    return {row["id"]: places[row["path"][0]] for row in rows}


def curve_correlation(expected: Comparison, one: int, found: Comparison, other: int) -> float:
    """Pearson's, over the periods in which both topics have a figure."""
    _, ours, theirs = np.intersect1d(expected.groups, found.groups, return_indices=True)
    curves = np.array([expected.share[one, ours], found.share[other, theirs]])
    curves = curves[:, np.isfinite(curves).all(0)]
    return float(np.nan_to_num(np.corrcoef(curves)[0, 1])) if curves.shape[1] > 2 else 0  # Two points always fit.


def direction(comparison: Comparison, place: int) -> int:
    signs = {trend.topic: np.sign(trend.change) for trend in comparison.rising + comparison.falling}
    return int(signs.get(comparison.topics[place].id, 0))


def _part(passed: list[bool]) -> str:
    return f"{np.mean(passed):.1%} of {len(passed):,}" if passed else "none"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("file", type=Path, nargs="?")
    parser.add_argument("--work", type=Path, default=Path("out/benchmarks"), help="a scratch folder")
    parser.add_argument("--levels", default="6,20,60")
    parser.add_argument("--documents", type=int, default=1_000_000, help="in the longer of the generated histories")
    parser.add_argument("--date-column", default="date")
    parser.add_argument("--text-column")
    args = parser.parse_args()
    if args.file:
        text = ("--text-column", args.text_column) if args.text_column else ()
        chain(args.file, ("--levels", args.levels, "--date-column", args.date_column, *text), args.work)
    else:
        cost(args.documents, args.levels, args.work)


if __name__ == "__main__":
    main()
