"""The documents that a user gives as examples of a seed: by id, or by a label in a column."""

import logging
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import scipy.sparse as sp

from hartm_spark.corpus.census import Tallies, everything, tally_of
from hartm_spark.corpus.pipeline import Pipeline
from hartm_spark.errors import InputError, listing
from hartm_spark.inputs.rows import carried_name
from hartm_spark.numeric import random_by_content
from hartm_spark.settings import Seed, SeedPath
from hartm_spark.text.tokens import TokenBatch

log = logging.getLogger(__name__)

_MOST_EXAMPLES = 20_000  # of all labels together; they are collected on the driver
_LEAST_PER_LABEL = 20  # however many labels share that limit
_DRAW = 17  # Keeps this draw of documents independent of the hold-out's and the sample's.


@dataclass(frozen=True)
class Examples:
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


def count_labels(collection: Tallies, column: str) -> dict[str, int]:
    """How many documents have each label, in the order of the labels."""
    if (name := carried_name(column)) not in collection.census.columns.names:
        raise InputError(f"seed_column: the documents have no column {column!r}; a prepared corpus must have kept it")
    tally = collection.tally(partial(_tally_labels, column=name), everything).sort_by("token")
    labels = dict(zip(tally["token"].to_pylist(), tally["documents"].to_pylist(), strict=True))
    if not (labels := {label: count for label, count in labels.items() if label.strip()}):
        raise InputError(f"seed_column: the column {column!r} is empty in every document")
    return labels


def find_examples(
    collection: Tallies, pipeline: Pipeline, seeds: Mapping[SeedPath, Seed], column: str | None, random_seed: int
) -> dict[SeedPath, Examples]:
    """Each seed's own examples. Of a frequent label, a sample is taken."""
    counts = count_labels(collection, column) if column else {}
    labels = _labels_by_seed(counts, seeds)
    most = max(_MOST_EXAMPLES / max(len(labels), 1), _LEAST_PER_LABEL)
    chances = {label: most / counts[label] for own in labels.values() for label in own}
    ids = frozenset(document for seed in seeds.values() for document in seed.documents)
    found = {}
    if ids or chances:
        wanted = _Wanted(pipeline, ids, carried_name(column) if column else None, chances, random_seed)
        found = _by_source(collection.tally(wanted.tally, everything), len(pipeline))

    none = Examples(np.zeros(0, np.uint64), sp.csr_array((0, len(pipeline)), dtype=np.float32))
    examples = {}
    for path, seed in seeds.items():
        if missing := [document for document in seed.documents if f"id {document}" not in found]:
            raise InputError(f"seeds.{'.'.join(path)}: no document with known words has the id {listing(missing)}")
        sources = [f"id {document}" for document in seed.documents]
        sources += [f"label {label}" for label in labels.get(path, ())]
        examples[path] = Examples.join([none, *(found.get(source, none) for source in sources)])
    return examples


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


@dataclass(frozen=True)
class _Wanted:
    """Picks the examples out of each batch, on the executors."""

    pipeline: Pipeline
    ids: frozenset[str]
    column: str | None
    chances: dict[str, float]  # that a document with this label is taken
    random_seed: int

    def tally(self, batch: TokenBatch) -> Iterable[pa.Table]:
        """An example's words are tallied by row of Φ, under the modality "KEY SOURCE"."""
        picked = [(row, f"id {name}") for row, name in enumerate(batch.columns["id"].to_pylist()) if name in self.ids]
        if self.column in batch.columns.column_names:
            draws = random_by_content(batch.keys, self.random_seed, _DRAW)
            labels = enumerate(batch.columns[self.column].to_pylist())
            picked += [(row, f"label {label}") for row, label in labels if draws[row] < self.chances.get(label, 0)]
        if picked:
            entries = self.pipeline.limited(batch)[[row for row, _ in picked]].tocoo()
            names = pa.array([f"{batch.keys[row]} {source}" for row, source in picked])
            columns = {"token": entries.col, "count": entries.data, "documents": np.ones(entries.nnz, np.int64)}
            yield tally_of("", pa.table(columns)).set_column(0, "modality", names.take(entries.row))


def _by_source(tally: pa.Table, words: int) -> dict[str, Examples]:
    """The reverse of `_Wanted.tally`."""
    names = pc.dictionary_encode(tally["modality"].combine_chunks())
    counts = tally["count"].to_numpy() / tally["documents"].to_numpy()  # Copies of a document were added up.
    cells = names.indices.to_numpy(), tally["token"].cast(pa.int32()).to_numpy()
    matrix = sp.csr_array((counts.astype(np.float32), cells), shape=(len(names.dictionary), words))
    keys = np.zeros(matrix.shape[0], np.uint64)
    rows: dict[str, list[int]] = {}
    for row, name in enumerate(names.dictionary.to_pylist()):
        key, _, source = name.partition(" ")
        keys[row] = int(key)
        rows.setdefault(source, []).append(row)
    return {source: Examples(keys[own], matrix[own]) for source, own in rows.items()}
