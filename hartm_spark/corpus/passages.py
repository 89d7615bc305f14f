"""Cut long documents into passages, from which topics are learnt."""

from dataclasses import replace

import numpy as np
import pyarrow as pa

from hartm_spark.text.spelling import as_written
from hartm_spark.text.tokens import MAIN, Field, TokenBatch

PASSAGE_COLUMNS = pa.schema({"passage": pa.int32(), "first_word": pa.int64()})
"""What a passage carries besides its document's columns. Both count from 1."""
_SNIPPET_WORDS = 45  # about as long as a document's own snippet


def cut(batch: TokenBatch, length: int) -> TokenBatch:
    """A row for each passage of about `length` words. It keeps its document's id, columns and tags.

    A bag of words has no order, so it stays whole. Text in other languages is cut into as many parts as the main one.
    """
    texts = [field for field in batch.fields.values() if field.joined is not None]
    words = np.max([np.zeros(len(batch), np.int64), *(np.diff(text.offsets) for text in texts)], axis=0)
    pieces = np.maximum(np.rint(words / length).astype(np.int64), 1)
    documents = np.repeat(np.arange(len(batch)), pieces)
    numbers = np.arange(len(documents)) - np.repeat(np.cumsum(pieces) - pieces, pieces)

    fields = {}
    first_words = np.ones(len(documents), np.int64)
    for name, field in batch.fields.items():
        firsts = field.offsets[documents]
        stops = field.offsets[documents + 1]
        if field.joined is None:
            fields[name] = field.spans(firsts, stops)
            continue
        starts = firsts + (stops - firsts) * numbers // pieces[documents]
        starts = _at_punctuation(starts, field.joined, (stops - firsts) // pieces[documents] // 10)
        fields[name] = Field(
            field.tokens, np.append(starts, len(field.ids)), field.ids, None, field.joined, field.shapes
        )
        if name == MAIN:
            first_words += starts - firsts
    columns = batch.columns.take(documents)
    for column, values in zip(PASSAGE_COLUMNS, (numbers + 1, first_words), strict=True):
        if column.name in columns.column_names:
            columns = columns.drop_columns(column.name)
        columns = columns.append_column(column, pa.array(values, column.type))
    return replace(TokenBatch.of(columns, fields), document_keys=batch.document_keys[documents])


def with_own_snippets(passages: TokenBatch) -> TokenBatch:
    """Replace the documents' snippets with each passage's first words. Tokens keep no punctuation."""
    text = passages.fields.get(MAIN)
    if "snippet" not in passages.columns.column_names or text is None or text.joined is None:
        return passages
    tokens = text.tokens.to_pylist()
    shapes = np.zeros(len(text.ids), np.uint16) if text.shapes is None else text.shapes
    snippets = []
    for start, stop in zip(text.offsets[:-1].tolist(), text.offsets[1:].tolist(), strict=True):
        span = slice(start, min(stop, start + _SNIPPET_WORDS))
        snippets.append(as_written([tokens[number] for number in text.ids[span]], shapes[span].tolist()) or None)
    columns = passages.columns.drop_columns("snippet").append_column("snippet", pa.array(snippets, pa.string()))
    return replace(passages, columns=columns)


def _at_punctuation(starts: np.ndarray, joined: np.ndarray, reach: np.ndarray) -> np.ndarray:
    """Move each start on to the next punctuation, if that is within reach. Documents start at punctuation."""
    breaks = np.append(np.flatnonzero(~joined), len(joined))
    following = breaks[np.searchsorted(breaks, starts)]
    return np.where(following - starts <= reach, following, starts)
