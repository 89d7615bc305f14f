"""Tokenised documents, before any vocabulary: what a prepared corpus stores."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hartm_spark.numeric import scramble, spans
from hartm_spark.runtime import jit
from hartm_spark.text import hashed_tokens

MAIN = ""
"""The name of the field that holds a record's text, whatever its column is called."""
DEFAULT_CLASS = "@default_class"
"""BigARTM's name for the modality of tokens that name none."""
TAGS = "document_tags"
"""The column of the documents table that holds each document's tags."""
WHOLE_TEXT = "whole_text"
"""The carried column that `keep_text=full` adds."""
WEIGHT = "document_weight"
"""The carried column that holds a document's weight. Where it is absent or null, the weight is 1."""
COPY_OF = "copy_of"
"""The column of the documents table that holds the id of the document which this one repeats."""
COPY_WEIGHT = "copy_weight"
"""The carried column by which a copy's weight is multiplied. It is never written."""
LANGUAGE = "language"
"""The column of the documents table that holds each document's language."""
KEY = "document_key"
"""The column of the documents table that holds `TokenBatch.document_keys`."""
UNCOUNTED = 2
"""The bit of a row's key that says that the model has only labelled the document, and not learnt from it."""
LABELLED_BY = "labelled_by"
"""The column of the documents table that holds the version of the model that labelled each row."""
_LARGE_STRING = pa.large_string()
_SHAPES_CODEC = "lz4_raw"
_DERIVED_ID = r"(\.\w+|^document):\d+$|^[0-9a-f]{64}$|\.(txt|md|html?)$"


@dataclass(frozen=True)
class Field:
    """One modality of a batch. Document d holds ``tokens[ids[offsets[d]:offsets[d + 1]]]``."""

    tokens: pa.Array  # distinct strings
    offsets: np.ndarray
    ids: np.ndarray
    counts: np.ndarray | None = None  # None: each entry counts once
    joined: np.ndarray | None = None  # running text only: whether no punctuation precedes the entry
    shapes: np.ndarray | None = None  # tokeniser 2 only: the entry's capitals and separator; see spelling.py

    def __reduce__(self) -> tuple[Any, ...]:
        """Spark sends a field to Python in every scan. Packed, running text takes about half the bytes."""
        joined = None if self.joined is None else np.packbits(self.joined)
        shapes = None if self.shapes is None else pa.compress(self.shapes, _SHAPES_CODEC, asbytes=True)
        return _unpacked, (self.tokens, self.offsets, self.ids, self.counts, joined, shapes)

    @cached_property
    def found(self) -> dict[Any, np.ndarray]:
        """Where a search may leave its result, under what it looked for, since each scan would search again."""
        return {}

    @classmethod
    def of(cls, spellings: pa.Array, offsets: np.ndarray, ids: np.ndarray, **rest: np.ndarray | None) -> Self:
        """Build a field from spellings that may repeat."""
        distinct = pc.dictionary_encode(spellings.cast(pa.large_string()))
        numbers = distinct.indices.to_numpy().astype(np.min_scalar_type(len(distinct.dictionary)))
        return cls(distinct.dictionary, offsets.astype(np.int64), numbers.take(ids), **rest)

    @classmethod
    def from_lists(cls, lists: pa.Array) -> Self:
        tokens = lists.flatten()
        return cls.of(tokens, lists.offsets.to_numpy(), np.arange(len(tokens)))

    def respelled(self, spell: Callable[[str], str]) -> Self:
        spellings = pa.array([spell(token) for token in self.tokens.to_pylist()], pa.large_string())
        return self.of(spellings, self.offsets, self.ids, counts=self.counts, joined=self.joined, shapes=self.shapes)

    def spans(self, starts: np.ndarray, stops: np.ndarray) -> Self:
        """A field with one document for each range of entries."""
        offsets = np.concatenate([[0], np.cumsum(stops - starts)])
        parts = (
            None if part is None else spans(part, starts, stops) for part in (self.counts, self.joined, self.shapes)
        )
        return type(self)(self.tokens, offsets, spans(self.ids, starts, stops), *parts)

    def documents(self, chosen: np.ndarray) -> Self:
        """Only the documents in a mask."""
        return self if chosen.all() else self.spans(self.offsets[:-1][chosen], self.offsets[1:][chosen])

    def without_unused(self) -> Self:
        """Only the tokens that have entries. A few documents then cost little, however many stood beside them."""
        used = np.zeros(len(self.tokens), bool)
        used[self.ids] = True
        numbers = (np.cumsum(used) - used).astype(self.ids.dtype)
        return replace(self, tokens=self.tokens.filter(used), ids=numbers.take(self.ids))

    def blanked(self, entries: np.ndarray) -> Self:
        """Replace the entries at these positions with the empty token, which no vocabulary holds."""
        if not len(entries):
            return self
        ids = self.ids.astype(np.min_scalar_type(len(self.tokens)))
        ids[entries] = len(self.tokens)
        return replace(self, tokens=pa.concat_arrays([self.tokens, pa.array([""], self.tokens.type)]), ids=ids)

    def weights(self) -> np.ndarray:
        return np.ones(len(self.ids), np.float32) if self.counts is None else self.counts.astype(np.float32)

    def rows(self) -> np.ndarray:
        """The document of each entry."""
        return np.repeat(np.arange(len(self.offsets) - 1, dtype=np.int32), np.diff(self.offsets))

    def sums(self, values: np.ndarray) -> np.ndarray:
        """(documents,): the sum over each one's entries of a whole number that is given for each distinct token."""
        return np.diff(np.append(0, np.cumsum(values.take(self.ids), dtype=np.int32))[self.offsets])

    def lines(self) -> list[str]:
        """Each document's tokens, with spaces between them."""
        lists = pa.LargeListArray.from_arrays(self.offsets, self.tokens.take(self.ids))
        return pc.binary_join(lists, pa.scalar(" ", self.tokens.type)).to_pylist()

    def keep(self, entries: np.ndarray) -> Self:
        """Only the entries in a mask, as a bag of words."""
        offsets = np.concatenate([[0], np.cumsum(entries)])[self.offsets]
        return type(self)(self.tokens, offsets, self.ids[entries], self.weights()[entries])

    def frequencies(self) -> pa.Table:
        """Each token's summed `count` and its number of `documents`."""
        count = np.zeros(len(self.tokens))
        documents = np.zeros(len(self.tokens), np.int64)
        last = np.full(len(self.tokens), -1, np.int32)
        _add_frequencies(self.offsets, self.ids.astype(np.int32), self.weights(), count, documents, last)
        return pa.table({"token": self.tokens, "count": count, "documents": documents}).filter(documents > 0)


def _unpacked(tokens: pa.Array, offsets: np.ndarray, ids: np.ndarray, counts: Any, joined: Any, shapes: Any) -> Field:
    if joined is not None:
        joined = np.unpackbits(joined, count=len(ids)).view(bool)
    if shapes is not None:
        shapes = np.frombuffer(pa.decompress(shapes, 2 * len(ids), _SHAPES_CODEC), np.uint16)
    return Field(tokens, offsets, ids, counts, joined, shapes)


@dataclass(frozen=True)
class TokenBatch:
    columns: pa.Table  # `id`, and whatever else is carried into the documents table
    keys: np.ndarray  # a hash of each document's tokens
    fields: dict[str, Field]
    document_keys: np.ndarray  # a hash of its text's tokens alone. The lowest bit says whether the input gave its id.

    @classmethod
    def of(cls, columns: pa.Table, fields: dict[str, Field], has_id: np.ndarray | bool = False) -> Self:
        keys = np.zeros(len(columns), np.uint64)
        text_keys = np.zeros(len(columns), np.uint64)
        for name, field in fields.items():
            own = text_keys if name == MAIN else keys
            _add_hashes(field.offsets, field.ids.astype(np.int32), field.weights(), string_hashes(field.tokens), own)
        keys += text_keys
        return cls(columns, keys, fields, with_id_bit(np.where(text_keys, text_keys, keys), has_id))

    def __len__(self) -> int:
        return len(self.keys)

    def take(self, documents: np.ndarray) -> Self:
        """Only the documents in a mask."""
        if documents.all():
            return self
        fields = {name: field.documents(documents).without_unused() for name, field in self.fields.items()}
        return type(self)(self.columns.filter(documents), self.keys[documents], fields, self.document_keys[documents])

    def lengths(self) -> np.ndarray:
        """(documents,): each one's entries, in all fields."""
        return sum((np.diff(field.offsets) for field in self.fields.values()), np.zeros(len(self), np.int64))

    def weights(self) -> np.ndarray:
        """(documents,): what each counts for in training."""
        return self.factors(WEIGHT) * self.factors(COPY_WEIGHT)

    def factors(self, column: str) -> np.ndarray:
        """(documents,): a carried column of weights, with 1 where there is none."""
        if column not in self.columns.column_names:
            return np.ones(len(self), np.float32)
        return self.columns[column].fill_null(1).to_numpy()

    def times(self, weight: float) -> Self:
        """The same documents, with their weights multiplied by this one."""
        others = self.columns.select([name for name in self.columns.column_names if name != WEIGHT])
        return replace(self, columns=others.append_column(WEIGHT, pa.array(self.weights() * np.float32(weight))))

    def named(self, main: str) -> Self:
        """Give the text field the name of the main modality."""
        return replace(self, fields={main if name == MAIN else name: field for name, field in self.fields.items()})

    def to_bytes(self) -> bytes:
        """An Arrow IPC stream of one row; docs/formats.md describes it."""
        arrays = {"columns": self.columns.to_struct_array().combine_chunks(), "keys": pa.array(self.keys)}
        arrays["document_keys"] = pa.array(self.document_keys)
        for name, field in self.fields.items():
            parts = {part: getattr(field, part) for part in field.__dataclass_fields__}
            arrays |= {f"{part}:{name}": pa.array(array) for part, array in parts.items() if array is not None}
        row = pa.table({name: pa.LargeListArray.from_arrays([0, len(a)], a) for name, a in arrays.items()})
        sink = pa.BufferOutputStream()
        with pa.ipc.new_stream(sink, row.schema, options=pa.ipc.IpcWriteOptions(compression="zstd")) as writer:
            writer.write_table(row)
        return sink.getvalue().to_pybytes()

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        row = pa.ipc.open_stream(data).read_next_batch()
        arrays = {name: column.values for name, column in zip(row.schema.names, row.columns, strict=True)}
        columns = pa.Table.from_struct_array(arrays.pop("columns"))
        keys = arrays.pop("keys").to_numpy()
        document_keys = arrays.pop("document_keys", None)
        parts: dict[str, dict[str, pa.Array]] = {}
        for label, array in arrays.items():
            part, _, name = label.partition(":")
            parts.setdefault(name, {})[part] = array if part == "tokens" else array.to_numpy(False, writable=True)
        fields = {name: Field(**field) for name, field in parts.items()}
        if document_keys is None:  # Formats 1 and 2 lack them.
            return replace(cls.of(columns, fields, look_given(columns["id"])), keys=keys)
        return cls(columns, keys, fields, document_keys.to_numpy())


def with_id_bit(hashes: np.ndarray, has_id: np.ndarray | bool) -> np.ndarray:
    return scramble(hashes) & ~np.uint64(1 | UNCOUNTED) | np.asarray(has_id, np.uint64)


def are_copies(rows: pa.Table) -> np.ndarray:
    """(rows,): which repeat another document. The rows are a documents table's, or a batch's columns."""
    return rows[COPY_OF].is_valid().to_numpy() if COPY_OF in rows.column_names else np.zeros(len(rows), bool)


def text_keys(document_keys: np.ndarray) -> np.ndarray:
    """Equal for texts of the same tokens, whatever their ids; 0 for no text."""
    return document_keys & ~np.uint64(1 | UNCOUNTED)


def look_given(ids: pa.ChunkedArray) -> np.ndarray:
    """Which ids are unlike those that hartm derives. For folders from before this was recorded."""
    return ~pc.match_substring_regex(ids, _DERIVED_ID).to_numpy()


def ranges(starts: np.ndarray, stops: np.ndarray) -> np.ndarray:
    """``np.arange(start, stop)`` for each pair, end to end."""
    lengths = stops - starts
    return np.repeat(stops - np.cumsum(lengths), lengths) + np.arange(lengths.sum())


def string_buffers(strings: pa.Array) -> tuple[np.ndarray, np.ndarray]:
    """The UTF-8 bytes of an array without nulls, and where each string starts."""
    if strings.type != _LARGE_STRING:
        strings = strings.cast(_LARGE_STRING)
    _, offsets, data = strings.buffers()
    starts = np.frombuffer(offsets, np.int64)[strings.offset : strings.offset + len(strings) + 1]
    view = np.frombuffer(data or b"", np.uint8)
    view.flags.writeable = False  # Always the same type, so that each kernel is compiled once.
    return view, starts.copy()


def string_hashes(strings: pa.Array) -> np.ndarray:
    hashes = np.empty(len(strings), np.uint64)
    _string_hashes(*string_buffers(strings), hashes)
    return hashes


@jit
def _string_hashes(data: np.ndarray, starts: np.ndarray, hashes: np.ndarray) -> None:
    for i in range(len(hashes)):
        if starts[i + 1] - starts[i] == hashed_tokens.LENGTH and data[starts[i]] == hashed_tokens.MARK:
            hashes[i] = 0  # The token spells its word's hash.
            for position in range(starts[i] + 1, starts[i + 1]):
                hashes[i] = hashes[i] << np.uint64(4) | np.uint64(data[position] - ord("a"))
            continue
        value = np.uint64(0xCBF29CE484222325)  # FNV-1a
        for position in range(starts[i], starts[i + 1]):
            value = (value ^ np.uint64(data[position])) * np.uint64(0x100000001B3)
        hashes[i] = scramble(value)


@jit
def _add_hashes(
    offsets: np.ndarray, ids: np.ndarray, weights: np.ndarray, hashes: np.ndarray, keys: np.ndarray
) -> None:
    """Add each document's tokens to its key, in place. `a a` and `a:2` give the same key, in any order."""
    for d in range(len(keys)):
        key = keys[d]
        for i in range(np.uint64(offsets[d]), np.uint64(offsets[d + 1])):
            key += hashes[np.uint32(ids[i])] * np.uint64(np.int64(np.ceil(weights[i] * 1024.0)))
        keys[d] = key


@jit
def _add_frequencies(
    offsets: np.ndarray,
    ids: np.ndarray,
    weights: np.ndarray,
    count: np.ndarray,
    documents: np.ndarray,
    last: np.ndarray,
) -> None:
    """The last three are changed in place. `last` is the last document in which each token was seen."""
    for d in range(len(offsets) - 1):
        for i in range(np.uint64(offsets[d]), np.uint64(offsets[d + 1])):
            token = np.uint32(ids[i])
            count[token] += weights[i]
            documents[token] += last[token] != d
            last[token] = d
