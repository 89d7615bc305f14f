"""Inference across modalities, on held-out documents: German finds English, and text predicts categories.

    python -m benchmarks.modalities DATA

DATA is a folder with debian-en-de-ru.jsonl.gz (text, text_de, source) and arxiv.jsonl.gz (title, text, categories).
"""

import zlib
from collections import Counter
from functools import partial
from typing import Any

import numpy as np
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.multiclass import OneVsRestClassifier

import hartm_spark
from benchmarks.common import arguments, read_rows, table

Rows = list[dict[str, Any]]


def split(rows: Rows, key: str) -> tuple[Rows, Rows]:
    """A fifth is held out, by a hash of the key."""
    held = [zlib.crc32(row[key].encode()) % 5 == 0 for row in rows]
    return [row for row, out in zip(rows, held, strict=True) if not out], [rows[i] for i in np.flatnonzero(held)]


def twins(rows: Rows) -> None:
    train, test = split(rows, "source")
    found = []
    for levels in ([200], [20, 200], None):
        fit = partial(hartm_spark.fit, train, levels, modalities={"text_de": {"language": "de"}})
        models = [fit(), fit(document_tolerance=0)]
        sizes = ",".join(str(len(level.psi)) for level in models[0].levels) + (" (chosen)" if levels is None else "")
        found.append((sizes, len(test), *(f"{twins_found(model, test):.1%}" for model in models)))
    table(("Levels", "Held-out packages", "Twin among the ten nearest", "With document_tolerance=0"), *found)


def twins_found(model: Any, rows: Rows) -> float:
    """Ranked by Hellinger distance over the levels, as in `hartm similar`. A tie counts against the twin."""
    german, english = (np.sqrt(np.hstack(model.transform([{c: row[c]} for row in rows]))) for c in ("text_de", "text"))
    likeness = german @ english.T
    ranks = (likeness >= likeness.diagonal()[:, None]).sum(1)
    return float(np.mean(ranks <= 10))


def categories(rows: Rows) -> None:
    train, test = split([row | {"text": f"{row['title']}. {row['text']}"} for row in rows], "id")
    model = hartm_spark.fit(train, [10, 50], modalities={"categories": {}})
    names, usual = model.tokens("categories"), Counter(name for row in train for name in row["categories"])
    words = TfidfVectorizer(stop_words="english", min_df=2, sublinear_tf=True).fit(row["text"] for row in train)
    known, truth = (np.array([[name in row["categories"] for name in names] for row in part]) for part in (train, test))
    regression = OneVsRestClassifier(LogisticRegression(C=10, solver="liblinear"))
    regression.fit(words.transform(row["text"] for row in train), known)
    scores = {
        "The most frequent": np.tile([usual[name] for name in names], (len(test), 1)),
        "Ours, 10,50": model.predict(test, "categories"),
        "Logistic regression on tf-idf": regression.predict_proba(words.transform(row["text"] for row in test)),
    }
    found, wanted = [], np.array([len(row["categories"]) for row in test])
    for name, score in scores.items():
        hits = np.take_along_axis(truth, np.argsort(-score, axis=1)[:, :5], 1)
        found.append((name, f"{hits[:, 0].mean():.1%}", f"{(hits.sum(1) / wanted).mean():.1%}"))
    table((f"Predictor, on {len(test)} papers", "First is right", "Categories among the first five"), *found)


if __name__ == "__main__":
    folder = arguments(__doc__).parse_args().data
    twins(read_rows(folder / "debian-en-de-ru.jsonl.gz"))
    categories(read_rows(folder / "arxiv.jsonl.gz"))
