"""The fields that documents can be filtered and grouped by: kept columns and tags."""

import json
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hartm_spark.model.hierarchy import Hierarchy

TAGS = "document_tags"
WHOLE_TEXT = "whole_text"
_OWN_COLUMNS = {
    "id", "status", "path", "topics", "title", "date", "snippet", "predicted", "vector", "document_weight", "fit",
    TAGS, WHOLE_TEXT,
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


def kept_columns(columns: Iterable[str]) -> list[str]:
    """Which of a documents table's columns came from `keep_columns`."""
    return [name for name in columns if name not in _OWN_COLUMNS]


def fields_of(model: Hierarchy, columns: list[str]) -> list[Field]:
    """The fields of a documents table. A column that was both kept and made a modality counts as a tag."""
    tags = [modality.name for modality in model.pipeline.modalities[1:]] if TAGS in columns else []
    kept = [Field(name, "column") for name in kept_columns(columns) if name not in tags]
    return kept + [Field(name, "tag") for name in tags]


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
