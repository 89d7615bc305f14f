"""Python objects as tokenised documents: texts, token lists, rows, or a sparse matrix of counts."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import scipy.sparse as sp

from hartm_spark.errors import InputError
from hartm_spark.readers.records import MAX_COUNT, Record, Source, chunks
from hartm_spark.readers.rows import check_columns, parse_rows
from hartm_spark.runtime import in_threads
from hartm_spark.settings import Settings
from hartm_spark.text.tokens import MAIN, Field, TokenBatch

_SOURCE = Source("the documents", "document", "memory")
_MATRIX_ROWS = 10_000


def from_documents(documents: Iterable[Any], settings: Settings, optional: Iterable[str] = ()) -> list[TokenBatch]:
    if isinstance(documents, str | bytes | Mapping):
        raise InputError("expected a list of documents; put a single one in a list")
    if hasattr(documents, "columns") and hasattr(documents, "to_dict"):  # A pandas DataFrame iterates over its names.
        documents = documents.to_dict("records")
    rows = (item if isinstance(item, Mapping) else {settings.text_column[0]: item} for item in documents)
    records = (
        Record(_SOURCE, number, "", {key: _plain(row[key]) for key in row}) for number, row in enumerate(rows, 1)
    )
    parsed = in_threads(lambda chunk: parse_rows(chunk, settings), chunks(records))
    if rejects := [reject for one in parsed for reject in one.rejects]:
        raise InputError(str(rejects[0]))
    columns = set().union(*(names for one in parsed for names in one.columns.values()))
    check_columns({_SOURCE.path: columns} if parsed else {}, settings, optional)
    return [one.batch for one in parsed if one.batch]


def from_matrix(matrix: Any, tokens: Sequence[str]) -> list[TokenBatch]:
    counts, spellings = sp.csr_array(matrix, dtype=np.float32, copy=True), pa.array(tokens, pa.large_string())
    if counts.shape[1] != len(tokens) or len(set(tokens)) != len(tokens):
        raise InputError(
            f"the matrix has {counts.shape[1]:,} columns, but there are {len(set(tokens)):,} distinct tokens"
        )
    if not ((counts.data >= 0) & (counts.data <= MAX_COUNT)).all():
        raise InputError(f"the matrix must hold counts from 0 to {MAX_COUNT:,.0f}")
    counts.eliminate_zeros()
    batches = []
    for first in range(0, counts.shape[0], _MATRIX_ROWS):
        part = counts[first : first + _MATRIX_ROWS]
        ids = pa.array(np.arange(first + 1, first + 1 + part.shape[0])).cast(pa.string())
        field = Field(spellings, part.indptr.astype(np.int64), part.indices, part.data)
        batches.append(TokenBatch.of(pa.table({"id": ids}), {MAIN: field}))
    return batches


def _plain(value: Any) -> Any:
    return value.tolist() if isinstance(value, np.ndarray) else value
