"""How a user names rows in Spark's catalogue: by a table's name, or by a query."""

import re

_PART = r"\w+|`(?:[^`]|``)+`"


class SqlQuery(str):
    """An input that is SQL, not a path."""


def is_table_name(name: str) -> bool:
    return bool(re.fullmatch(rf"({_PART})(\.({_PART}))*", name))


def name_parts(name: str) -> list[str]:
    """Such as the catalogue, the database and the table, without their backquotes."""
    return [part[1:-1].replace("``", "`") if part[0] == "`" else part for part in re.findall(_PART, name)]
