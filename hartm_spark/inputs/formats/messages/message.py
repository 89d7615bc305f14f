"""The columns that every message has, whichever program exported it."""

import datetime
from typing import Any, BinaryIO

from hartm_spark.errors import InputError
from hartm_spark.inputs.formats.json_rows import decoded
from hartm_spark.inputs.records import MAX_FILE, Parsed, Record, Source, limited_text
from hartm_spark.inputs.rows import parse_rows
from hartm_spark.inputs.values.cells import Name
from hartm_spark.settings import Settings


def message_row(
    id: str | None, text: str, date: datetime.date | str | None, *, author: Any, channel: Any, thread: Any
) -> dict[str, Any]:
    """`date` is text where the reader could not settle it, and `date_format` may."""
    names = {"author": author, "channel": channel, "thread": thread}
    return {"id": id, "text": text, "date": date} | {key: Name(name) if name else None for key, name in names.items()}


def parse_messages(records: list[Record], settings: Settings, own_title: str | None = None) -> Parsed:
    """Messages are dated without being asked, except in a private run. Only a date that was asked for can fail."""
    if settings.date_column or not settings.keep_text:
        return parse_rows(records, settings, own_title=own_title)

    def row_of(record: Record) -> dict[str, Any]:
        return record.value | {"date": None} if isinstance(record.value["date"], str) else record.value

    return parse_rows(records, settings.model_copy(update={"date_column": "date"}), row_of, own_title)


def exported_json(stream: BinaryIO, source: Source, settings: Settings, most: int = MAX_FILE) -> Any:
    text = limited_text(stream, source, settings, most)
    try:
        return decoded(text)
    except (ValueError, RecursionError) as error:
        raise InputError(f"it is not valid JSON: {error}") from None
