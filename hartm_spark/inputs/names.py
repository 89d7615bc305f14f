"""Topics' names from a spreadsheet with the columns topic and name, such as an edited export."""

import io
import re
import unicodedata
from functools import partial
from typing import NamedTuple

from hartm_spark.errors import InputError
from hartm_spark.inputs.records import BadRecord, Reject, Source, guarded
from hartm_spark.inputs.registry import READERS, format_of
from hartm_spark.inputs.rows import find_column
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
    try:
        for record in guarded(READERS[format], partial(io.BytesIO, data), Source(path, path, format), settings):
            try:
                _add_name(record.value, names, has_guards=format == "csv")
            except BadRecord as reason:
                raise InputError(str(Reject.of(record, reason))) from None
    except InputError as error:
        if "--encoding" in str(error):
            raise
        cause = str(error).partition(" Name ")[0]  # The other flags that it names are for documents.
        raise InputError(f"{cause} (expected a CSV file or a workbook with the columns topic and name)") from None
    if not names:
        raise InputError(f"{path} gives no topic a name")
    return names


def plain_name(name: str) -> str:
    """A name without the differences that saving a sheet can make: spacing, and how accents are stored."""
    return unicodedata.normalize("NFC", " ".join(name.split()))


def _add_name(row: dict[str, str] | BadRecord, names: dict[str, NameRow], has_guards: bool) -> None:
    if isinstance(row, BadRecord):
        raise row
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
