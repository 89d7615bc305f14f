"""Python objects as tokenised documents: texts, token lists, rows, tables, or a sparse matrix of counts."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import scipy.sparse as sp

from hartm_spark.errors import InputError
from hartm_spark.inputs.columns import check_columns
from hartm_spark.inputs.documents import Columns, batch_of
from hartm_spark.inputs.records import MAX_COUNT, Parsed, Record, Source, chunks
from hartm_spark.inputs.rows import parse_rows
from hartm_spark.inputs.values.cells import as_string
from hartm_spark.runtime import in_threads
from hartm_spark.settings import Settings
from hartm_spark.text.tokens import MAIN, Field, TokenBatch

_SOURCE = Source("the documents", "document", "memory")
_BATCH_ROWS = 10_000  # of a matrix or a table, converted at a time
_SHORT_TEXT = 10_000  # characters; far below the limit on a record, so it needs no check


class CountMatrix(NamedTuple):
    counts: Any  # documents x words, SciPy sparse
    tokens: Sequence[str]  # a name for each column


def parse_objects(documents: Any, settings: Settings, vocabulary: bytes = b"") -> list[Parsed]:
    """The documents in their order. Broken ones are among the chunks' rejects."""
    if isinstance(documents, CountMatrix):
        return [Parsed(batch) for batch in from_matrix(*documents)]
    rows = (item if isinstance(item, Mapping) else {settings.text_column[0]: item} for item in _items(documents))
    source = replace(_SOURCE, vocabulary=vocabulary)
    records = (Record(source, number, "", {key: _plain(row[key]) for key in row}) for number, row in enumerate(rows, 1))
    return in_threads(lambda chunk: parse_rows(chunk, settings), chunks(records))


def from_documents(
    documents: Any, settings: Settings, optional: Iterable[str] = (), vocabulary: bytes = b""
) -> list[TokenBatch]:
    """For answers that have a row for each document, where a broken one cannot be skipped."""
    if _is_one_short_text(documents) and not settings.embedding_model:  # It has no columns to match or check.
        return list(filter(None, [batch_of(Columns({"id": ["1"]}, [as_string(documents[0]) or ""]), settings)]))
    parsed = parse_objects(documents, settings, vocabulary)
    if rejects := [reject for one in parsed for reject in one.rejects]:
        raise rejects[0].error()
    columns = set().union(*(names for one in parsed for names in one.columns.values()))
    if any(one.columns for one in parsed):
        check_columns({_SOURCE.path: columns}, settings, optional, parsed[0].suggested)
    return [one.batch for one in parsed if one.batch]


def from_matrix(matrix: Any, tokens: Sequence[str]) -> list[TokenBatch]:
    counts = sp.csr_array(matrix, dtype=np.float32, copy=True)
    if counts.shape[1] != len(tokens) or len(set(tokens)) != len(tokens):
        raise InputError(
            f"the matrix has {counts.shape[1]:,} columns, but there are {len(set(tokens)):,} distinct tokens"
        )
    if not ((counts.data >= 0) & (counts.data <= MAX_COUNT)).all():
        raise InputError(f"the matrix must hold counts from 0 to {MAX_COUNT:,.0f}")
    counts.eliminate_zeros()
    spellings = pa.array(tokens, pa.large_string())
    batches = []
    for first in range(0, counts.shape[0], _BATCH_ROWS):
        part = counts[first : first + _BATCH_ROWS]
        ids = pa.array(np.arange(first + 1, first + 1 + part.shape[0])).cast(pa.string())
        field = Field(spellings, part.indptr.astype(np.int64), part.indices, part.data)
        batches.append(TokenBatch.of(pa.table({"id": ids}), {MAIN: field}))
    return batches


def _is_one_short_text(documents: Any) -> bool:
    if not (isinstance(documents, list) and len(documents) == 1):
        return False
    return isinstance(documents[0], str) and len(documents[0]) <= _SHORT_TEXT


def _items(documents: Any) -> Iterator[Any]:
    """One item for each document. Plain iteration over a table would give its columns or their names."""
    if isinstance(documents, str | bytes | Mapping):
        raise InputError("expected a list of documents", cure="put a single one in a list, and a file's name in a Path")
    if hasattr(documents, "iloc") and hasattr(documents, "columns"):  # pandas, whose columns may mix types
        # An index with a name, as after set_index("id"), is a column too.
        named = [name for name in documents.index.names if name is not None and name not in documents.columns]
        return iter((documents.reset_index(named) if named else documents).to_dict("records"))
    if isinstance(documents, pa.Array | pa.ChunkedArray):
        return iter(documents.to_pylist())
    if hasattr(documents, "__arrow_c_stream__") and hasattr(documents, "schema"):  # Arrow and Polars
        batches = pa.table(documents).to_batches(_BATCH_ROWS)
        return (row for batch in batches for row in batch.to_pylist())
    if not hasattr(documents, "__iter__"):
        raise InputError(f"cannot take documents from a {type(documents).__name__}", cure="give a list or a table")
    return iter(documents)


def _plain(value: Any) -> Any:
    """A list in place of a NumPy array or a Polars series."""
    if isinstance(value, np.ndarray):
        return value.tolist()
    return value.to_list() if hasattr(value, "to_list") else value
