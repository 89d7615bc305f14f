"""Turn the wanted cells of some rows into documents, a column at a time."""

from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

from hartm_spark import vectors
from hartm_spark.errors import InputError, Message, Option
from hartm_spark.inputs.columns import ABSENT, find_column
from hartm_spark.inputs.documents import BagOfWords, Columns, checked, own_texts
from hartm_spark.inputs.records import MAX_RECORD, BadRecord, Record, too_long
from hartm_spark.inputs.values import embeddings
from hartm_spark.inputs.values.cells import as_string, as_tokens, as_weight
from hartm_spark.inputs.values.dates import Numbers, as_date, numbers_of
from hartm_spark.settings import Settings
from hartm_spark.text import snippets
from hartm_spark.text.tokens import COPY_OF, COPY_WEIGHT, KEY, LABELLED_BY, MAIN, TAGS, WEIGHT, WHOLE_TEXT

NESTED = (list, tuple, dict)
_PAPERS = ("pdf", "docx", "subtitles")  # formats. The records of a chunk have one.
_RESERVED = (
    "id", "status", "path", "topics", "date", "title", "snippet", "predicted", "fit", "vector", WEIGHT, TAGS,
    WHOLE_TEXT, KEY, LABELLED_BY, COPY_OF, COPY_WEIGHT,
)  # fmt: skip


class Cells:
    """The wanted cells of some records. A row with a cell that cannot be converted is noted, and then passed over."""

    def __init__(self, records: list[Record], rows: list[dict[str, Any]]) -> None:
        self.records = records
        self.broken: dict[int, BadRecord] = {}  # by row
        self._rows = rows

    def column(self, name: str | None, absent: Any = None) -> list[Any]:
        return [row.get(name, absent) for row in self._rows]  # type: ignore[arg-type]

    def strings(self, name: str | None) -> list[str | None]:
        column = self.column(name)
        return column if _are_strings(column) else self.each(as_string, column)

    def each(self, convert: Callable[..., Any], *columns: Iterable[Any]) -> list[Any]:
        """What `convert` makes of each row's place in the columns; None for a broken row."""
        found = [None] * len(self._rows)
        for row, values in enumerate(zip(*columns, strict=True)):
            if row in self.broken:
                continue
            try:
                found[row] = convert(*values)
            except BadRecord as broken:
                self.broken[row] = broken
            except InputError as error:
                raise error.at(self.records[row].place) from None
        return found


def documents_of(cells: Cells, settings: Settings, own_title: str | None) -> tuple[Columns, list[Numbers | None]]:
    """A document for every row, even a broken one. Also the numbers of each date whose order is yet to be settled."""
    documents = _words(cells, settings)
    carried = documents.carried
    given = cells.strings(settings.id_column or "id")
    carried["id"] = [name or record.derived_id for name, record in zip(given, cells.records, strict=True)]
    if settings.keep_text:
        # These serve for documents without a main text. `batch_of` makes the others' snippets.
        carried["snippet"] = [
            text[: snippets.LENGTH] for text in _joined("", len(given), documents.other_texts.values())
        ]
        if title := settings.title_column or own_title:
            carried["title"] = cells.strings(title)
    if settings.keep_text == "full":
        parts = [*(_running_texts(cells, name) for name in settings.text_column), *documents.other_texts.values()]
        carried[WHOLE_TEXT] = [text or None for text in _joined("\n\n", len(given), parts)]
    numbers: list[Numbers | None] = [None] * len(given)
    if settings.date_column:
        dates = cells.column(settings.date_column)
        if not settings.date_format:
            numbers = cells.each(lambda date: None if date is None else numbers_of(date), dates)
        day_first = [found is not None for found in numbers]
        carried["date"] = cells.each(as_date, dates, [settings.date_format] * len(dates), day_first)
    if settings.weight_column:
        carried[WEIGHT] = cells.each(as_weight, cells.column(settings.weight_column))
    if column := settings.embedding_column:
        carried[vectors.COLUMN] = cells.each(partial(embeddings.from_cell, column=column), cells.column(column))
    for name in settings.keep_columns:
        carried[carried_name(name)] = cells.strings(name)
    if _counts_titles(settings):
        documents.titles = cells.each(_title_words, cells.strings(settings.title_column), documents.texts)
    return documents, numbers


def carried_name(column: str) -> str:
    """What a kept input column is called in the documents table."""
    return f"input_{column}" if column.lower() in _RESERVED else column


def _words(cells: Cells, settings: Settings) -> Columns:
    """The documents' texts and bags of tokens."""
    documents = Columns({}, [], may_be_replies=all(one.source.format not in _PAPERS for one in cells.records[:1]))
    for name, modality in settings.modalities.items():
        if name == settings.text_column[0]:
            continue
        if modality.language:
            documents.other_texts[name] = cells.each(_other_text, cells.column(name, ABSENT))
        else:
            documents.bags[name] = cells.each(partial(_tags, name, modality.separator), cells.column(name, ABSENT))
    vocabularies: dict[int, list[str]] = {}
    for name in settings.text_column:
        if not _are_strings(column := cells.column(name)):
            convert = partial(_ready_tokens, name, len(settings.text_column) > 1, vocabularies)
            documents.bags[MAIN] = cells.each(convert, column, cells.records)
    rows = len(cells.records)
    parts: list[list[Any]] = [_running_texts(cells, name) for name in settings.text_column]
    if len(parts) > 1:  # A signature ends with its own column.
        parts = [own_texts(part, settings, documents.may_be_replies) for part in parts]
    documents.texts = _joined(".\n", rows, parts)
    for row, text in enumerate(_joined("", rows, [documents.texts, *documents.other_texts.values()])):
        if len(text) > MAX_RECORD:
            cells.broken.setdefault(row, too_long())
    return documents


def _are_strings(column: list[Any]) -> bool:
    """Or None. Such a column needs no work for each cell."""
    return set(map(type, column)) <= {str, type(None)}


def _running_texts(cells: Cells, name: str) -> list[str | None]:
    column = cells.column(name)
    if _are_strings(column):
        return column
    return cells.each(lambda cell: None if isinstance(cell, NESTED) else as_string(cell), column)


def _joined(gap: str, rows: int, columns: Iterable[list[Any]]) -> list[str]:
    """Each row's texts that are not empty, as one."""
    first, *others = [*columns] or [[""] * rows]
    if not others:
        return [text or "" for text in first]
    return [gap.join(filter(None, texts)) for texts in zip(first, *others, strict=True)]


def _other_text(cell: Any) -> str | None:
    if cell is ABSENT:
        return None
    return ".\n".join(as_string(part) or "" for part in (cell if isinstance(cell, list) else [cell]))


def _tags(name: str, separator: str | None, cell: Any) -> BagOfWords | None:
    return None if cell is ABSENT else checked(BagOfWords(as_tokens(cell, separator, name)))


def _ready_tokens(
    name: str, is_joined: bool, vocabularies: dict[int, list[str]], cell: Any, record: Record
) -> BagOfWords | None:
    """Those of a text cell that is a list or a count vector."""
    if not isinstance(cell, NESTED):
        return None
    if is_joined:
        raise InputError(f"{name} holds tokens, which cannot be joined with other text columns")
    if isinstance(cell, dict) and "values" in cell:
        return checked(_vector(cell, record, vocabularies))
    return checked(BagOfWords(as_tokens(cell, None, name)))


def _counts_titles(settings: Settings) -> bool:
    """With tokeniser 1 a title is only shown."""
    if not (settings.title_column and settings.count_titles) or settings.tokenizer == 1:
        return False
    return not find_column(settings.title_column, (*settings.text_column, *settings.modalities))


def _title_words(title: str | None, text: str) -> str:
    """The title, unless the text holds it already."""
    title = title or ""
    opening = text.lstrip()[: len(title) + 1].lower()
    is_repeated = opening.startswith(title.lower()) and not opening[len(title) :].isalnum()
    return "" if is_repeated else title


def _vector(vector: dict[str, Any], record: Record, vocabularies: dict[int, list[str]]) -> BagOfWords:
    """A Spark ML count vector, sparse or dense."""
    if not record.source.vocabulary:
        cure = Message("name their words with ", Option("vocabulary_file", "FILE"))
        raise InputError("the text column holds count vectors", cure=cure)
    if id(record.source) not in vocabularies:
        vocabularies[id(record.source)] = record.source.vocabulary.decode().split("\n")
    words = vocabularies[id(record.source)]
    try:
        counts = [float(count) for count in vector["values"]]
        size = int(vector.get("size") or len(counts))
        indices = range(size) if vector.get("indices") is None else [int(index) for index in vector["indices"]]
    except (TypeError, ValueError, OverflowError):
        raise BadRecord("its count vector holds something other than numbers") from None
    if size != len(words):
        raise InputError(
            Message(
                f"its count vector has {size:,} places, but ", Option("vocabulary_file"), f" has {len(words):,} words"
            )
        )
    if len(indices) != len(counts) or not all(0 <= index < size for index in indices):
        raise BadRecord("the indices of its count vector do not match its size and values")
    return BagOfWords([words[index] for index in indices], counts)
