"""Topics' names from a spreadsheet with the columns topic and name, such as an edited export."""

import io
import re
import unicodedata
from functools import partial
from typing import NamedTuple

from hartm_spark.errors import InputError
from hartm_spark.inputs.columns import find_column
from hartm_spark.inputs.opening.decoding import EncodingError
from hartm_spark.inputs.records import BadRecord
from hartm_spark.inputs.registry import format_of
from hartm_spark.inputs.side_tables import for_each_row
from hartm_spark.settings import parse_settings

# A CSV export puts an apostrophe before whatever a spreadsheet would compute.
_GUARD = re.compile(r"(^|;)'(?=[\s\"]*[=+\-@＝＋－＠])")


class NameRow(NamedTuple):
    """A topic's name, and what an export adds to say which topic that was. A sheet may lack those cells."""

    name: str
    exported_name: str | None
    model: str | None
    top_words: str | None


def read_names(path: str, data: bytes, encoding: str = "utf-8") -> dict[str, NameRow]:
    """Each topic's name, by id, from the bytes of a CSV file or a workbook. A row without a name is left out."""
    settings = parse_settings({"text_column": "topic", "keep_columns": "name", "encoding": encoding})
    format = "excel" if format_of(path) == "excel" else "csv"
    names: dict[str, NameRow] = {}
    add = partial(_add_name, names=names, has_guards=format == "csv")
    try:
        for_each_row(path, format, partial(io.BytesIO, data), settings, add)
    except EncodingError:
        raise
    except InputError as error:  # The options in its own cure are for documents.
        cure = "give a CSV file or a workbook with the columns topic and name"
        raise InputError(error.cause, place=error.place, cure=cure) from None
    if not names:
        raise InputError("it gives no topic a name", place=path)
    return names


def plain_name(name: str) -> str:
    """A name without the differences that saving a sheet can make: spacing, and how accents are stored."""
    return unicodedata.normalize("NFC", " ".join(name.split()))


def _add_name(row: dict[str, str], names: dict[str, NameRow], has_guards: bool) -> None:
    if not find_column("name", row):
        raise BadRecord("it has no column 'name'")

    def cell(name: str) -> str | None:
        text = plain_name(row[column] or "") if (column := find_column(name, row)) else ""
        return (_GUARD.sub(r"\1", text) if has_guards else text) or None

    topic = (cell("topic") or "").upper()
    if not (name := cell("name")):
        return
    if not topic:
        raise BadRecord("it has a name but no topic")
    first = names.setdefault(topic, NameRow(name, cell("exported_name"), cell("model"), cell("top_words")))
    if first.name != name:
        raise BadRecord(f"an earlier row gives {topic} another name, {first.name!r}")
