"""Topics' names from a spreadsheet with the columns topic and name, such as an edited topics-csv export."""

import re
from functools import partial

from hartm_spark.errors import InputError
from hartm_spark.readers.records import BadRecord, Reject, Source, guarded
from hartm_spark.readers.registry import READERS
from hartm_spark.readers.rows import find_column
from hartm_spark.settings import parse_settings

# The export puts an apostrophe before whatever a spreadsheet would compute.
_GUARD = re.compile(r"(^|;)'(?=[\s\"]*[=+\-@＝＋－＠])")


def read_names(path: str) -> dict[str, str]:
    """Each topic's name, by id. A row without a name is left out."""
    settings = parse_settings({"text_column": "topic", "keep_columns": "name"})
    names: dict[str, str] = {}
    try:
        for record in guarded(READERS["csv"], partial(open, path, "rb"), Source(path, path, "csv"), settings):  # type: ignore[arg-type]
            try:
                _add_name(record.value, names)
            except BadRecord as reason:
                raise InputError(str(Reject.of(record, reason))) from None
    except InputError as error:
        cause = str(error).partition(" Name ")[0]  # The flags that it names are for documents.
        raise InputError(f"{cause} (expected a UTF-8 CSV file with the columns topic and name)") from None
    if not names:
        raise InputError(f"{path} gives no topic a name")
    return names


def _add_name(row: dict[str, str] | BadRecord, names: dict[str, str]) -> None:
    if isinstance(row, BadRecord):
        raise row
    if not (column := find_column("name", row)):
        raise BadRecord("it has no column 'name'")
    topic = row[find_column("topic", row) or "topic"].strip().upper()
    name = _GUARD.sub(r"\1", " ".join(row[column].split()))
    if name and not topic:
        raise BadRecord("it has a name but no topic")
    if name and names.setdefault(topic, name) != name:
        raise BadRecord(f"an earlier row gives {topic} another name, {names[topic]!r}")
