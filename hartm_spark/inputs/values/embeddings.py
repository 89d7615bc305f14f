"""A document's embedding, from a cell of `embedding_column` or from the encoder that `embedding_model` names."""

import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from hartm_spark.inputs.records import BadRecord
from hartm_spark.runtime import cores, in_threads
from hartm_spark.settings.encoder_files import EncoderFiles
from hartm_spark.text.encoder import find_encoder, load_encoder
from hartm_spark.text.tokens import TokenBatch
from hartm_spark.text.word_vectors import Words, load_word_vectors
from hartm_spark.vectors import COLUMN, MAX_DIMENSIONS, packed, packed_rows

WAITING_TEXT = "__to_encode__"
"""The carried column that holds what the encoder would read of each document, until `with_vectors` replaces it."""
_SEPARATORS = re.compile(r"[\s,;]+")


def from_cell(value: Any, column: str) -> bytes | None:
    """The packed vector in a cell: a list of numbers, the same in print, or a Spark ML vector. None if it is empty."""
    if value is None or (isinstance(value, float) and np.isnan(value)):  # pandas marks an empty cell with NaN.
        return None
    try:
        vector = _numbers(value)
    except (TypeError, ValueError, OverflowError, IndexError, KeyError):
        if isinstance(value, str) and "..." in value:
            raise BadRecord(f"{column} was cut short with '...' when it was saved; save lists, not arrays") from None
        raise BadRecord(f"{column} must hold a list of numbers") from None
    if vector.ndim != 1 or len(vector) == 1 or len(vector) > MAX_DIMENSIONS:
        raise BadRecord(f"{column} must hold one list of 2 to {MAX_DIMENSIONS:,} numbers")
    if not np.isfinite(vector).all():
        raise BadRecord(f"{column} holds a number that is missing or infinite")
    return packed(vector)


def from_texts(texts: Sequence[str], encoder: str | EncoderFiles) -> list[bytes | None]:
    """Each text's packed vector; None for a blank text."""
    if not texts:
        return []
    encode = load_encoder(find_encoder(encoder) if isinstance(encoder, str) else encoder)
    # Spark sets this variable to the cores of one task.
    threads = os.environ.get("OMP_NUM_THREADS", "")
    distinct = list(dict.fromkeys(texts))
    found = in_threads(lambda text: packed(encode(text)), distinct, int(threads) if threads.isdigit() else cores())
    return list(map(dict(zip(distinct, found, strict=True)).get, texts))


def from_waiting_texts(batch: TokenBatch, encoder: EncoderFiles) -> pa.Array:
    """Each document's packed vector. A bag of words has no text, and gets none."""
    if WAITING_TEXT not in batch.columns.column_names:
        return pa.nulls(len(batch), pa.binary())
    return pa.array(from_texts(batch.columns[WAITING_TEXT].to_pylist(), encoder), pa.binary())


def with_vectors(batch: TokenBatch, encoder: EncoderFiles) -> TokenBatch:
    """Every document with its vector: from its words if those stand in for the encoder, or else from its text."""
    if encoder.words:
        column = packed_rows(load_word_vectors(encoder.words)(Words.in_batch(batch)))
    else:
        column = from_waiting_texts(batch, encoder)
    others = batch.columns.select([name for name in batch.columns.column_names if name not in (COLUMN, WAITING_TEXT)])
    return replace(batch, columns=others.append_column(COLUMN, column))


def _numbers(value: Any) -> np.ndarray:
    if isinstance(value, str):
        text = value.strip().strip("[](){}")
        if ";" in text:  # Where semicolons separate the numbers, a comma is a decimal mark.
            text = text.replace(",", ".")
        value = [part for part in _SEPARATORS.split(text) if part]
    elif hasattr(value, "toArray"):  # a pyspark.ml vector
        value = value.toArray()
    elif isinstance(value, Mapping):  # the same, as Parquet and JSON store it
        value = value["values"] if value.get("indices") is None else _dense(value)
    return np.asarray(value, np.float64)


def _dense(sparse: Mapping[str, Any]) -> np.ndarray:
    indices = np.asarray(sparse["indices"], np.int64)
    if (indices < 0).any() or len(indices) != len(sparse["values"]):
        raise ValueError
    vector = np.zeros(min(int(sparse["size"]), MAX_DIMENSIONS + 1))
    vector[indices] = sparse["values"]
    return vector
