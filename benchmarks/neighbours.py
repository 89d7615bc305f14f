"""The share of a document's ten nearest that carry its label: by `hartm similar`'s distance, by tf-idf and by LSI.

Usage: python benchmarks/neighbours.py 20newsgroups.jsonl.gz 6,20,60 [LEVELS...]

The input is gzipped JSON Lines with `text` and `label`. Every tenth document is a query against all the others.
No method sees the labels. The baselines need scikit-learn.
"""

import gzip
import json
import sys
from collections.abc import Callable, Iterator

import numpy as np
import pyarrow as pa
from sklearn.decomposition import TruncatedSVD
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.preprocessing import normalize

import hartm_spark
from hartm_spark.analysis import neighbours
from hartm_spark.analysis.documents import labelling as documents
from hartm_spark.analysis.queries import TopicAxis
from hartm_spark.inputs import objects as in_memory
from hartm_spark.settings import Settings

NEAREST, EVERY, BLOCK = 10, 10, 200

Distances = Callable[[np.ndarray], np.ndarray]
"""Given some documents' numbers, the distances from every document to each of them."""


def agreement(distances: Distances, labels: np.ndarray) -> float:
    queries, hits = np.arange(0, len(labels), EVERY), []
    for block in np.array_split(queries, -(-len(queries) // BLOCK)):
        found = distances(block)
        found[block, np.arange(len(block))] = np.inf
        hits.append(labels[np.argpartition(found, NEAREST, axis=0)[:NEAREST]] == labels[block])
    return float(np.hstack(hits).mean())


def by_topics(texts: list[str], levels: list[int]) -> Distances:
    """From the rows of a documents table, as `hartm similar` has them."""
    model, schema = hartm_spark.fit(texts, levels)._hierarchy, documents.schema(pa.schema([]))
    batches = in_memory.from_documents(texts, Settings())
    mixtures = TopicAxis.of(model).mixtures(pa.concat_tables(documents.label(model, one, schema) for one in batches))
    return lambda block: neighbours.distances(mixtures, mixtures[block].toarray().T, len(levels))


def baselines(texts: list[str]) -> Iterator[tuple[str, Distances]]:
    weights = TfidfVectorizer(stop_words="english", min_df=5, max_df=0.5, sublinear_tf=True).fit_transform(texts)
    yield "tf-idf, cosine", lambda block: -(weights @ weights[block].T).toarray()
    for size in (60, 250):
        vectors = normalize(TruncatedSVD(size, random_state=1).fit_transform(weights))
        yield f"LSI of {size} dimensions, cosine", lambda block: -vectors @ vectors[block].T  # noqa: B023


def main(path: str, hierarchies: list[str]) -> None:
    with gzip.open(path, "rt", encoding="utf-8") as file:
        rows = [json.loads(line) for line in file]
    texts, labels = [row["text"] for row in rows], np.array([row["label"] for row in rows])
    for levels in hierarchies:
        distances = by_topics(texts, [int(size) for size in levels.split(",")])
        print(f"{agreement(distances, labels):.3f}  hartm {levels}", flush=True)
    for name, distances in baselines(texts):
        print(f"{agreement(distances, labels):.3f}  {name}", flush=True)


if __name__ == "__main__":
    main(sys.argv[1], sys.argv[2:])
