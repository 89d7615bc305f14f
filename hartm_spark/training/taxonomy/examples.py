"""The documents that a user gives as examples of a seed: by id, or by a label in a column."""

import logging
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import scipy.sparse as sp

from hartm_spark.corpus.batch import Batch
from hartm_spark.corpus.census import Tallies, everything, tally_of
from hartm_spark.corpus.collection import Collection
from hartm_spark.corpus.cues import CuedBatch, marks_of, with_stop_words
from hartm_spark.corpus.pipeline import Pipeline
from hartm_spark.errors import InputError, listing
from hartm_spark.inputs.conversion import carried_name
from hartm_spark.numeric import is_in, random_by_content
from hartm_spark.settings import Seed, SeedPath
from hartm_spark.text.sequences import places_in
from hartm_spark.text.tokens import TokenBatch

log = logging.getLogger(__name__)

_MOST_EXAMPLES = 20_000  # that teach, of all labels together; their words are collected on the driver
_LEAST_PER_LABEL = 20  # however many labels share that limit
_DRAW = 17  # Keeps this draw of documents independent of the hold-out's and the sample's.
_MARKED_BYTES = 24  # of an example's hashes


@dataclass(frozen=True)
class Marked:
    """All the examples of a seed, by their hashes. They stand in no set order."""

    keys: np.ndarray  # (examples,): of each one's content
    marks: np.ndarray  # (examples, 2), from `marks_of`

    def __len__(self) -> int:
        return len(self.keys)

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        keys = np.concatenate([np.zeros(0, np.uint64), *(part.keys for part in parts)])
        return cls(keys, np.concatenate([np.zeros((0, 2), np.uint64), *(part.marks for part in parts)]))

    def take(self, chosen: np.ndarray) -> Self:
        return type(self)(self.keys[chosen], self.marks[chosen])

    def drawn(self, labels: int, random_seed: int) -> np.ndarray:
        """The ascending keys of those that teach, if so many labels have examples."""
        keys = np.unique(self.keys)
        most = max(_MOST_EXAMPLES // max(labels, 1), _LEAST_PER_LABEL)
        return np.sort(keys[np.argsort(random_by_content(keys, random_seed, _DRAW), kind="stable")[:most]])


@dataclass(frozen=True)
class Examples:
    """Those that teach, with their words."""

    keys: np.ndarray  # the hash of each document's content
    counts: sp.csr_array  # documents x words

    def __len__(self) -> int:
        return len(self.keys)

    @cached_property
    def documents(self) -> np.ndarray:
        """How many of them have each word."""
        return np.bincount(self.counts.indices, minlength=self.counts.shape[1])

    @classmethod
    def join(cls, parts: list[Self]) -> Self:
        """Each distinct document once, in the order of the keys."""
        keys, first = np.unique(np.concatenate([part.keys for part in parts]), return_index=True)
        return cls(keys, sp.vstack([part.counts for part in parts], format="csr")[first])


def label_key(label: str) -> str:
    return "/".join(" ".join(part.split()) for part in label.casefold().split("/"))


def count_labels(collection: Tallies, column: str, may_be_empty: bool = False) -> dict[str, int]:
    """How many documents have each label, in the order of the labels."""
    if (name := carried_name(column)) not in collection.census.columns.names:
        raise InputError(f"seed_column: the documents have no column {column!r}; a prepared corpus must have kept it")
    tally = collection.tally(partial(_tally_labels, column=name), everything).sort_by("token")
    labels = dict(zip(tally["token"].to_pylist(), tally["documents"].to_pylist(), strict=True))
    labels = {label: count for label, count in labels.items() if label.strip()}
    if not (labels or may_be_empty):
        raise InputError(f"seed_column: the column {column!r} is empty in every document")
    return labels


def find_marked(
    collection: Collection, seeds: Mapping[SeedPath, Seed], column: str | None, may_be_empty: bool = False
) -> dict[SeedPath, Marked]:
    """Each seed's own examples."""
    labels = _labels_by_seed(count_labels(collection, column, may_be_empty) if column else {}, seeds)
    name = carried_name(column or "")
    sources = {
        path: [*(("id", document) for document in seed.documents), *((name, one) for one in labels.get(path, ()))]
        for path, seed in seeds.items()
    }
    wanted: dict[str, set[str]] = {}
    for where, value in (source for own in sources.values() for source in own):
        wanted.setdefault(where, set()).add(value)
    found: dict[tuple[str, str], list[Marked]] = {}
    for part in collection.gather(partial(_marked_in, wanted), _MARKED_BYTES) if wanted else ():
        for source, marked in part.items():
            found.setdefault(source, []).append(marked)
    for path, seed in seeds.items():
        if missing := [document for document in seed.documents if ("id", document) not in found]:
            raise InputError(f"seeds.{'.'.join(path)}: no document has the id {listing(missing)}")
    return {path: Marked.join([part for source in own for part in found[source]]) for path, own in sources.items()}


def find_examples(
    collection: Collection, pipeline: Pipeline, marked: Mapping[SeedPath, Marked], random_seed: int
) -> dict[SeedPath, Examples]:
    """Of a frequent label, a sample is taken. An example without a known word teaches nothing."""
    labels = sum(map(bool, marked.values()))
    if not labels:
        return dict.fromkeys(
            marked, Examples(np.zeros(0, np.uint64), sp.csr_array((0, len(pipeline)), dtype=np.float32))
        )
    drawn = {path: own.drawn(labels, random_seed) for path, own in marked.items()}
    documents = documents_with(collection, pipeline, np.concatenate(list(drawn.values())))
    counts = documents.matrix(len(pipeline) + len(pipeline.stop_words))[:, : len(pipeline)]
    has_words = np.diff(counts.indptr) > 0
    rows = {path: np.flatnonzero(has_words & is_in(documents.keys, keys)) for path, keys in drawn.items()}
    return {path: Examples(documents.keys[own], counts[own]) for path, own in rows.items()}


def documents_with(collection: Collection, pipeline: Pipeline, keys: np.ndarray) -> Batch:
    """One document for each distinct key, in the keys' ascending order, as `with_stop_words` gives them."""
    share = min(len(keys) / collection.census.documents, 1)
    size = 8 * share * collection.census.entries / collection.census.documents  # a word's number and its count
    parts = collection.gather(partial(_documents_in, pipeline, np.unique(keys)), int(size) + 1)
    return _one_of_each(Batch.join([part for part in parts if part is not None]))


def with_keys(documents: Batch, keys: np.ndarray) -> Batch:
    """The result of `documents_with`, in the order of the keys, which may repeat."""
    return documents.take(places_in(documents.keys, keys))


def _labels_by_seed(labels: Iterable[str], seeds: Iterable[SeedPath]) -> dict[SeedPath, list[str]]:
    """A label is a seed's name or, where several seeds share one, its path: `Sport/Other`."""
    paths = [path for path in seeds if path[-2:-1] != path[-1:]]
    uses = Counter(label_key(path[-1]) for path in paths)
    by_key = {label_key(path[-1]): path for path in paths if uses[label_key(path[-1])] == 1}
    by_key |= {label_key("/".join(path)): path for path in paths}
    matched: dict[SeedPath, list[str]] = {}
    unknown = []
    for label in labels:
        if path := by_key.get(label_key(label)):
            matched.setdefault(path, []).append(label)
        else:
            unknown.append(label)
    if unknown:
        log.warning("seed_column: these labels name no single seed, and are not used: %s", listing(unknown))
    return matched


def _tally_labels(batch: TokenBatch, column: str) -> Iterable[pa.Table]:
    if column in batch.columns.column_names:
        labels, counts = pc.value_counts(batch.columns[column].drop_null()).flatten()
        yield tally_of("", pa.table({"token": labels, "count": counts, "documents": counts}))


def _marked_in(wanted: Mapping[str, set[str]], batch: TokenBatch) -> dict[tuple[str, str], Marked]:
    """The batch's examples, by the column and the value that make them so."""
    rows: dict[tuple[str, str], list[int]] = {}
    for column in wanted.keys() & batch.columns.column_names:
        for row, value in enumerate(batch.columns[column].to_pylist()):
            if value in wanted[column]:
                rows.setdefault((column, value), []).append(row)
    marks = marks_of(batch.columns["id"], batch.document_keys)
    return {source: Marked(batch.keys[own], marks[own]) for source, own in rows.items()}


def _documents_in(pipeline: Pipeline, keys: np.ndarray, batch: TokenBatch) -> Batch | None:
    wanted = places_in(keys, batch.keys) >= 0
    if not wanted.any():
        return None
    return _one_of_each(with_stop_words(pipeline, CuedBatch.encode(pipeline, batch.take(wanted))))


def _one_of_each(documents: Batch) -> Batch:
    """Documents with one key may differ in their phrases or embeddings, so the choice must not follow their order."""
    order = np.lexsort((documents.content_hashes(), documents.keys))
    return documents.take(order[np.unique(documents.keys[order], return_index=True)[1]])
