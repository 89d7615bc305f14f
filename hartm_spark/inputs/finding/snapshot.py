"""What the log of a Delta or Iceberg table says of its current version."""

from collections.abc import Mapping
from typing import Any, NamedTuple


class Snapshot(NamedTuple):
    files: dict[str, Mapping[str, Any]]  # by path: every column of the table, with its value if the file lacks it
    field_names: dict[int, str]  # by number, where the table numbers its fields


class NeedsConnector(Exception):
    """The message says what the table has that only its Spark connector reads."""
