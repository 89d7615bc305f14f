"""Match the column names in the settings to those in the input, and explain it when they do not match."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import lru_cache
from typing import Any

from hartm_spark.errors import InputError, Message, Option, listing
from hartm_spark.settings import Settings

ABSENT = object()
"""What `cell_at` gives for a path that a row does not have. None is a cell that is there and empty."""

SAMPLE_ROWS = 50  # from which a missing text column is suggested

_USUAL_TEXT_NAMES = re.compile(r"text|body|content|abstract|comment|message|review|description|summary|answer|tweet")
_WORD = re.compile(r"(?<!\S)[^\W\d_]{2,}|[\u3040-\u9fff]")
_MAX_DEPTH = 6  # of the nested names that a message lists


class MissingColumnError(InputError):
    """A table has no header that names the text column."""


class Gathered(list[Any]):
    """The values that a dotted path found in the items of a list."""


def wanted_columns(settings: Settings) -> list[str]:
    """The columns that the settings name. The default id column, which may be absent, is not among them."""
    named = [settings.id_column, settings.title_column, settings.date_column, settings.weight_column]
    named += [settings.embedding_column, *settings.keep_columns]
    return list(dict.fromkeys([*settings.text_column, *settings.modalities, *filter(None, named)]))


def find_column(name: str, present: Iterable[str]) -> str | None:
    """The column of that name, or else of that name in another letter case or spacing."""
    alike = [column for column in present if _folded(column) == _folded(name)]
    return name if name in alike else alike[0] if alike else None


def is_usual_text_name(name: str) -> bool:
    return bool(_USUAL_TEXT_NAMES.search(name.lower()))


def is_inverted_index(name: str) -> bool:
    """Whether a column holds its text as OpenAlex's abstract_inverted_index does."""
    return name.lower().endswith("inverted_index")


def top_column(name: str, present: Iterable[str]) -> str | None:
    """The column that must be loaded for a name: its own, or the one where its dotted path starts."""
    steps = _first_step(name, tuple(present))
    return steps[0] if steps else None


def has_text(settings: Settings, present: Iterable[str]) -> bool:
    """Whether there is a text column, in any of the languages."""
    return any(find_column(name, present) for name in (*settings.text_column, *settings.other_texts))


def cell_at(value: Any, path: str) -> Any:
    """The value at a name or a dotted path. A list on the way gives the values of all its items."""
    if isinstance(value, list):
        gathered = Gathered()
        found = [cell_at(item, path) for item in value if isinstance(item, dict | tuple)]
        for cell in found:
            if cell is not ABSENT:
                gathered += cell if isinstance(cell, list) else [cell]
        return gathered if any(cell is not ABSENT for cell in found) else ABSENT
    if isinstance(value, tuple) and len(value) == 2:  # Arrow gives a map as a list of pairs.
        value = {str(value[0]): value[1]}
    if not isinstance(value, Mapping) or not (steps := _first_step(path, tuple(value))):
        return ABSENT
    column, rest = steps
    return cell_at(value[column], rest) if rest else value[column]


def leaves(value: Any, path: str = "", depth: int = 0) -> Iterator[tuple[str, Any]]:
    """Each plain value in a row, with its dotted path."""
    if isinstance(value, Mapping) and is_inverted_index(path):  # Its keys are words, not names.
        yield path, " ".join(map(str, value))
    elif depth < _MAX_DEPTH and isinstance(value, Mapping) and value:
        for key, cell in value.items():
            yield from leaves(cell, f"{path}.{key}" if path else str(key), depth + 1)
    elif depth < _MAX_DEPTH and isinstance(value, list) and value:
        for item in value[:20]:
            yield from leaves(item, path, depth + 1)
    elif path:
        yield path, value


def likeliest_text(rows: Sequence[Mapping[str, Any]]) -> str | None:
    """The column with the most words in a sample of rows. A usual name, such as `body`, counts double."""
    words: Counter[str] = Counter()
    for row in rows:
        for path, cell in leaves(row):
            if isinstance(cell, str):
                text = cell[:2000].replace('"', " ").replace("'", " ") if is_inverted_index(path) else cell[:2000]
                words[path] += len(_WORD.findall(text)) * (2 if is_usual_text_name(path) else 1)
    return next((path for path, count in words.most_common(1) if count), None)


def check_columns(
    columns: dict[str, set[str]],
    settings: Settings,
    optional: Iterable[str] = (),
    suggested: Mapping[str, str] | None = None,
) -> None:
    """Every file needs a text column, and every other column must be in some file.

    `columns` holds the names seen in each file, and `suggested` the likeliest text column of those that have none.
    """
    for file, present in sorted(columns.items()):
        if not has_text(settings, present):
            raise missing_text_column(file, settings, sorted(present), (suggested or {}).get(file))
    everywhere = sorted(set().union(*columns.values()))
    for name in wanted_columns(settings):
        if columns and name not in optional and not find_column(name, everywhere):
            raise InputError(f"no column {name!r} in the input; found {listing(everywhere)}")


def missing_text_column(
    file: str, settings: Settings, found: Iterable[str], likeliest: str | None
) -> MissingColumnError:
    """Without `likeliest`, the names alone suggest one."""
    names = [" ".join(str(name).split()) for name in found]
    likeliest = likeliest or next((name for name in names if is_usual_text_name(name)), None)
    cause = f"no column {settings.text_column[0]!r}; found {listing(name[:60] for name in names)}"
    cure = Message("name one with ", Option("text_column"))
    if likeliest is not None:
        # The option would split a name at its commas, and names match without them.
        cure = Message("name one, probably ", Option("text_column", " ".join(likeliest.replace(",", " ").split())))
    return MissingColumnError(cause, place=file, cure=cure)


@lru_cache(maxsize=4096)
def _first_step(path: str, present: tuple[str, ...]) -> tuple[str, str] | None:
    """The column where a path starts, and the rest of the path. A name may itself hold dots."""
    steps = path.split(".")
    for taken in range(len(steps), 0, -1):
        if (column := find_column(".".join(steps[:taken]), present)) is not None:
            return column, ".".join(steps[taken:])
    return None


def _folded(name: object) -> str:
    return " ".join(unicodedata.normalize("NFKC", str(name)).replace(",", " ").split()).casefold()
