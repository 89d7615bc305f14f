"""The documents by name, as a spreadsheet or a catalogue's table shows them."""

from collections.abc import Callable, Iterable

import pyarrow as pa

from hartm_spark.analysis.documents.fields import kept_columns
from hartm_spark.analysis.documents.named import PathNames
from hartm_spark.model.hierarchy import Hierarchy
from hartm_spark.text.tokens import COPY_OF, LABELLED_BY, LANGUAGE
from hartm_spark.views.spreadsheets import Sheet

_TOPIC = pa.struct({"topic": pa.string(), "probability": pa.float32()})
LABELS = pa.schema(
    {"id": pa.string(), "status": pa.string(), "path": pa.list_(pa.string()), "topics": pa.list_(_TOPIC)}
)
"""What the names are made from."""


def carried_columns(schema: pa.Schema) -> list[str]:
    """Which of a documents table's columns follow the names, in order."""
    kept = (name for name in kept_columns(schema) if name != LANGUAGE)
    names = dict.fromkeys(("title", "date", *kept, LABELLED_BY, "fit", LANGUAGE, COPY_OF))  # An old `fit` may be kept.
    return [name for name in names if name in schema.names]


def is_within(column: str, levels: int) -> bool:
    """False for a column of `PathNames`, such as name_3, that is about a lower level."""
    number = column.rpartition("_")[2]
    return not number.isdecimal() or int(number) <= levels


class NamedRows:
    """The columns of `PathNames`, then the carried ones. It takes rows with those and the columns of LABELS."""

    def __init__(
        self, model: Hierarchy, carried: list[str], same: Callable[[str], str] = str, levels: int | None = None
    ) -> None:
        """Two names clash if `same` gives one result for them. With `levels`, a path ends after so many."""
        self._paths = PathNames.of(model)
        self._carried = carried
        names = self._paths(LABELS.empty_table()).column_names
        self._path_columns = [name for name in names if is_within(name, levels or len(model.levels))]
        self.header = list(self._path_columns)
        for name in carried:
            while same(name) in map(same, self.header):  # A kept column may be called "name_1" too.
                name = f"input_{name}"
            self.header.append(name)

    def __call__(self, rows: pa.Table) -> pa.Table:
        paths = self._paths(rows).select(self._path_columns)
        return pa.table(paths.columns + rows.select(self._carried).columns, self.header)

    def sheet(self, batches: Iterable[pa.Table]) -> Sheet:
        return Sheet("documents", self.header, map(self, batches))


def documents_sheet(model: Hierarchy, carried: list[str], batches: Iterable[pa.Table]) -> Sheet:
    return NamedRows(model, carried).sheet(batches)


def for_catalogue(model: Hierarchy, schema: pa.Schema) -> NamedRows:
    """A table can hold the list of predicted tokens too, and its names ignore case."""
    predicted = [name for name in schema.names if name == "predicted"]
    return NamedRows(model, [*carried_columns(schema), *predicted], str.lower)
