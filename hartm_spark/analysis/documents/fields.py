"""The fields that documents can be filtered and grouped by: kept columns and tags."""

import json
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hartm_spark.inputs.columns import find_column
from hartm_spark.inputs.conversion import carried_name
from hartm_spark.model.hierarchy import Hierarchy
from hartm_spark.settings import Settings
from hartm_spark.text.tokens import COPY_OF, KEY, LABELLED_BY, LANGUAGE, TAGS, WHOLE_TEXT, TokenBatch

TAGS_TYPE = pa.list_(pa.struct({"modality": pa.string(), "token": pa.string()}))
_TAGGED_ROWS = pa.schema({"row": pa.int32(), "modality": pa.string(), "token": pa.string()})
_MOST_TAGS = 30  # of one modality, in the mean document
_OWN_COLUMNS = {
    "id", "status", "path", "topics", "title", "date", "snippet", "predicted", "vector", "document_weight", TAGS,
    WHOLE_TEXT, KEY, LABELLED_BY, COPY_OF,
}  # fmt: skip
_LONGEST_VALUE = 200  # characters; a longer cell is a text, and names no group


@dataclass(frozen=True)
class Field:
    name: str
    kind: Literal["column", "tag"]

    @property
    def column(self) -> str:
        """The column of the documents table that holds it."""
        return TAGS if self.kind == "tag" else self.name

    def values(self, rows: pa.Table) -> tuple[np.ndarray, pa.Array]:
        """Row numbers, and a value for each. A row may have no value or several, but none twice."""
        cells = rows[self.column].combine_chunks()
        numbers, values = _tag_values(cells, self.name) if self.kind == "tag" else _column_values(cells)
        lengths = pc.utf8_length(values).fill_null(0).to_numpy()
        usable = (lengths > 0) & (lengths <= _LONGEST_VALUE)
        return numbers[usable], values.filter(usable).cast(pa.string())


def tag_modalities(model: Hierarchy) -> list[str]:
    """The modalities that tag a document, as authors do. A translation or a bag of n-grams is a second text."""
    frequencies = model.pipeline.vocabulary["documents"].to_numpy()
    documents = max(model.record.counted, frequencies.max(initial=1))
    settings = model.reading.get("modalities", {})
    return [
        modality.name
        for modality in model.pipeline.modalities[1:]
        if not settings.get(modality.name, {}).get("language")
        and frequencies[modality.rows].sum() <= _MOST_TAGS * documents
    ]


def tags_column(batch: TokenBatch, modalities: Sequence[str]) -> pa.Array:
    """Each document's distinct tokens in these modalities, known to the model or not."""
    parts = [_TAGGED_ROWS.empty_table()]
    for name in modalities:
        if (field := batch.fields.get(name)) is not None:
            rows = field.rows()
            _, firsts = np.unique(rows.astype(np.int64) * len(field.tokens) + field.ids, return_index=True)
            firsts.sort()  # Authors stay in their order.
            columns = [rows[firsts], pa.repeat(name, len(firsts)), field.tokens.take(field.ids[firsts])]
            parts.append(pa.table(columns, _TAGGED_ROWS.names).cast(_TAGGED_ROWS))
    tags = pa.concat_tables(parts).sort_by("row")
    offsets = np.searchsorted(tags["row"].to_numpy(), np.arange(len(batch) + 1)).astype(np.int32)
    entries = [tags[name].combine_chunks() for name in ("modality", "token")]
    return pa.ListArray.from_arrays(offsets, pa.StructArray.from_arrays(entries, ["modality", "token"]))


def revealing_columns(columns: Iterable[str], settings: Settings) -> list[str]:
    """Which of a table's columns give away a document's text, title or tags: its own, and kept copies of those."""
    inputs = (*settings.text_column, *filter(None, [settings.title_column]), *settings.modalities)
    copies = [carried_name(name) for name in inputs]
    return [name for name in columns if name in ("snippet", "title", WHOLE_TEXT, TAGS) or find_column(name, copies)]


def listed_columns(columns: Iterable[str]) -> list[str]:
    """The columns to read for a list of documents: all but the whole text, and what only an update needs."""
    return [name for name in columns if name not in (WHOLE_TEXT, KEY, LABELLED_BY)]


def kept_columns(schema: pa.Schema) -> list[str]:
    """Which of a documents table's columns came from `keep_columns`, and `language`, which may have.

    They are strings, and the table's `fit` is not.
    """
    return [
        one.name for one in schema if one.name not in _OWN_COLUMNS and (one.name, one.type) != ("fit", pa.float32())
    ]


def fit_column(rows: pa.Table) -> pa.ChunkedArray:
    """Null throughout for a table from before there was a `fit`."""
    if "fit" in rows.column_names and "fit" not in kept_columns(rows.schema):
        return rows["fit"]
    return pa.chunked_array([pa.nulls(len(rows), pa.float32())])


def fields_of(model: Hierarchy, schema: pa.Schema) -> list[Field]:
    """The fields of a documents table. A column that was both kept and made a modality counts as a tag."""
    tags = tag_modalities(model) if TAGS in schema.names else []
    kept = [Field(name, "column") for name in kept_columns(schema) if name not in tags]
    return kept + [Field(name, "tag") for name in tags]


def tells_nothing(model: Hierarchy, field: Field) -> bool:
    """Whether it is the `language` that was found for a collection in one language. Pages leave that out."""
    is_found = field == Field(LANGUAGE, "column") and LANGUAGE not in model.record.settings.get("keep_columns", ())
    return is_found and len(model.pipeline.spoken.languages) == 1


def _tag_values(lists: pa.Array, modality: str) -> tuple[np.ndarray, pa.Array]:
    entries = lists.flatten()
    wanted = pc.equal(entries.field("modality"), modality)
    return pc.list_parent_indices(lists).filter(wanted).to_numpy(), entries.field("token").filter(wanted)


def _column_values(cells: pa.Array) -> tuple[np.ndarray, pa.Array]:
    cells = cells.cast(pa.string())
    if not pc.any(pc.starts_with(cells, "[")).as_py():
        return np.arange(len(cells)), cells
    lists = pa.array([_items(cell) for cell in cells.to_pylist()], pa.list_(pa.string()))
    return pc.list_parent_indices(lists).to_numpy(), lists.flatten()


def _items(cell: str | None) -> list[str]:
    """The table stores a kept list as JSON. Each of its items is a value."""
    if cell is None:
        return []
    if cell.startswith("["):
        with suppress(ValueError, RecursionError):
            return list(dict.fromkeys(str(item) for item in json.loads(cell) if item is not None))
    return [cell]
