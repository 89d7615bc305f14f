"""From rows with named columns, whichever format they came in, to tokenised documents."""

from collections.abc import Callable, Iterator, Mapping
from functools import lru_cache
from itertools import groupby, islice
from typing import Any

from hartm_spark import vectors
from hartm_spark.errors import InputError, Message, Option
from hartm_spark.inputs.columns import (
    ABSENT,
    SAMPLE_ROWS,
    cell_at,
    find_column,
    has_text,
    leaves,
    likeliest_text,
    wanted_columns,
)
from hartm_spark.inputs.documents import BagOfWords, Document, batch_of, checked
from hartm_spark.inputs.records import MAX_RECORD, BadRecord, Parsed, Record, Reject, too_long
from hartm_spark.inputs.values import embeddings
from hartm_spark.inputs.values.cells import are_paragraphs, as_string, as_tokens, as_weight
from hartm_spark.inputs.values.date_order import Doubt, table_of
from hartm_spark.inputs.values.dates import Numbers, as_date, numbers_of
from hartm_spark.settings import Settings
from hartm_spark.settings.encoder_files import EncoderFiles
from hartm_spark.text.tokens import KEY, LABELLED_BY, MAIN, TAGS, WEIGHT, WHOLE_TEXT

_SNIPPET = 280  # characters
_BLOCK_ROWS = 200  # whose lists decide whether a column holds paragraphs
_LIST = (list, tuple)
_NESTED = (list, tuple, dict)
_RESERVED = (
    "id",
    "status",
    "path",
    "topics",
    "date",
    "title",
    "snippet",
    "predicted",
    "fit",
    "vector",
    WEIGHT,
    TAGS,
    WHOLE_TEXT,
    KEY,
    LABELLED_BY,
)

_Picked = Iterator[tuple[Record, dict[str, Any]]]  # records with their wanted cells


def parse_rows(
    records: list[Record],
    settings: Settings,
    row_of: Callable[[Record], Mapping[str, Any]] = lambda record: record.value,
    own_title: str | None = None,
) -> Parsed:
    """Tokenise a chunk of records, each of which `row_of` turns into a row.

    `own_title` is the column that holds a title in formats that always have one.
    """
    parsed = Parsed()
    wanted = ("id", *wanted_columns(settings), *filter(None, [own_title]))
    picked = _with_paragraphs_joined(_picked_cells(records, row_of, wanted, settings, parsed), settings)
    documents: list[Document] = []
    vocabularies: dict[int, list[str]] = {}
    for record, cells in picked:
        try:
            date = cells.get(settings.date_column) if settings.date_column else None
            numbers = numbers_of(date) if date is not None and not settings.date_format else None
            document = _document(record, cells, settings, vocabularies, day_first=numbers is not None)
            if own_title and settings.keep_text:
                document.columns.setdefault("title", as_string(cells.get(own_title)))
            if numbers and document.columns["date"]:
                _note_date_order(parsed, record, date, numbers, len(documents))
            if record.hidden:
                parsed.hidden[record.source.path] += 1
            documents.append(document)
        except BadRecord as broken:
            parsed.rejects.append(_reject(record, broken))
        except InputError as error:
            raise error.at(record.place) from None
    parsed.rejects.sort()
    if settings.embedding_model:
        _encode(documents, settings.embedding_model)
    parsed.batch = batch_of(documents, settings)
    return parsed


def parse_titled_rows(records: list[Record], settings: Settings) -> Parsed:
    return parse_rows(records, settings, own_title="title")


def _note_date_order(parsed: Parsed, record: Record, cell: Any, numbers: Numbers, row: int) -> None:
    column = table_of(record.source.path, record.source.format), numbers.mark
    orders = parsed.date_orders
    if numbers.first > 12:
        orders.day_first.add(column)
    elif numbers.second > 12:
        orders.month_first.add(column)
    elif numbers.first != numbers.second:
        parsed.doubtful_dates.setdefault(column, []).append(row)
        if column not in orders.doubts:
            orders.doubts[column] = Doubt(record.source.path, record.number, record.place, as_string(cell) or "")


def _picked_cells(
    records: list[Record],
    row_of: Callable[[Record], Mapping[str, Any]],
    wanted: tuple[str, ...],
    settings: Settings,
    parsed: Parsed,
) -> _Picked:
    """Each sound record with its wanted cells. The broken records and the names seen are added to `parsed`."""
    for path, group in groupby(records, key=lambda record: record.source.path):
        seen: set[str] = set()
        sample: list[Mapping[str, Any]] = []
        names: tuple[str, ...] | None = None
        for record in group:
            try:
                if isinstance(record.value, BadRecord):
                    raise record.value
                row = row_of(record)
            except BadRecord as broken:
                parsed.rejects.append(_reject(record, broken))
                continue
            if len(sample) < SAMPLE_ROWS:
                sample.append(row)
            if tuple(row) != names:
                names = tuple(row)
                seen.update(names)
                plain, dotted = _matches(wanted, names)
            cells = {}
            for name, column in plain:
                cells[name] = row[column]
            for name in dotted:
                if (cell := cell_at(row, name)) is not ABSENT:
                    cells[name] = cell
                    seen.add(name)
            yield record, cells
        if not sample:
            continue
        if not all(find_column(name, seen) for name in wanted[1:]):  # A message may have to list the nested names.
            seen.update(name for row in sample for name, _ in leaves(row))
        if not has_text(settings, seen) and (likeliest := likeliest_text(sample)):
            parsed.suggested[path] = likeliest
        parsed.columns.setdefault(path, set()).update(seen)


def _with_paragraphs_joined(picked: _Picked, settings: Settings) -> _Picked:
    """Where a text column holds lists of paragraphs, each list becomes its text. The column's first lists decide."""
    holds_paragraphs: dict[str, bool] = {}
    while block := list(islice(picked, _BLOCK_ROWS)):
        for name in settings.text_column:
            listed = [cells for _, cells in block if isinstance(cells.get(name), _LIST)]
            if name not in holds_paragraphs and any(cells[name] for cells in listed):
                holds_paragraphs[name] = are_paragraphs(cells[name] for cells in listed)
            for cells in listed:
                if not cells[name]:
                    cells[name] = None
                elif holds_paragraphs[name] and not any(isinstance(item, _NESTED) for item in cells[name]):
                    cells[name] = "\n\n".join(str(item) for item in cells[name] if item is not None)
        yield from block


def _encode(documents: list[Document], encoder: str | EncoderFiles) -> None:
    """Give the encoder's vector to each document that `embedding_column` gave none, in place."""
    waiting = [one for one in documents if one.columns.get(vectors.COLUMN) is None]
    if any(MAIN in one.bags for one in waiting):
        raise InputError(
            Message(Option("embedding_model"), " needs running text, but the text column holds tokens"),
            cure=Message("use ", Option("embedding_column")),
        )
    texts = ["\n".join([one.title, one.text, *one.other_texts.values()]) for one in waiting]
    for document, vector in zip(waiting, embeddings.from_texts(texts, encoder), strict=True):
        document.columns[vectors.COLUMN] = vector


def _reject(record: Record, broken: BadRecord) -> Reject:
    if not record.text and not isinstance(record.value, BadRecord):
        record = record._replace(text=as_string(record.value) or "")
    return Reject.of(record, broken.reason)


def _document(
    record: Record, cells: dict[str, Any], settings: Settings, vocabularies: dict[int, list[str]], day_first: bool
) -> Document:
    bags, texts, other_texts = {}, [], {}
    for name, modality in settings.modalities.items():
        if name not in cells or name == settings.text_column[0]:
            continue
        if modality.language:
            parts = cells[name] if isinstance(cells[name], list) else [cells[name]]
            other_texts[name] = ".\n".join(as_string(part) or "" for part in parts)
        else:
            bags[name] = checked(BagOfWords(as_tokens(cells[name], modality.separator, name)))
    for name in settings.text_column:
        value = cells.get(name)
        if isinstance(value, _NESTED):
            if len(settings.text_column) > 1:
                raise InputError(f"{name} holds tokens, which cannot be joined with other text columns")
            if isinstance(value, dict) and "values" in value:
                bags[MAIN] = checked(_vector(value, record, vocabularies))
            else:
                bags[MAIN] = checked(BagOfWords(as_tokens(value, None, name)))
        elif text := as_string(value):
            texts.append(text)
    text = ".\n".join(texts)
    if len(text) + sum(map(len, other_texts.values())) > MAX_RECORD:
        raise too_long()

    given = as_string(cells.get(settings.id_column or "id"))
    columns: dict[str, Any] = {"id": given or record.derived_id}
    if settings.keep_text:
        columns["snippet"] = " ".join((text or "".join(other_texts.values()))[:_SNIPPET].split()) or None
        if settings.title_column:
            columns["title"] = as_string(cells.get(settings.title_column))
    if settings.keep_text == "full":
        columns[WHOLE_TEXT] = "\n\n".join(filter(None, [*texts, *other_texts.values()])) or None
    if settings.date_column:
        columns["date"] = as_date(cells.get(settings.date_column), settings.date_format, day_first)
    if settings.weight_column:
        columns[WEIGHT] = as_weight(cells.get(settings.weight_column))
    if column := settings.embedding_column:
        columns[vectors.COLUMN] = embeddings.from_cell(cells.get(column), column)
    for name in settings.keep_columns:
        columns[carried_name(name)] = as_string(cells.get(name))
    return Document(columns, text, bags, other_texts, _title_words(cells, text, settings))


def _title_words(cells: dict[str, Any], text: str, settings: Settings) -> str:
    """The title, unless the text holds it already. With tokeniser 1 a title is only shown."""
    if not (settings.title_column and settings.count_titles) or settings.tokenizer == 1:
        return ""
    if find_column(settings.title_column, (*settings.text_column, *settings.modalities)):
        return ""
    title = as_string(cells.get(settings.title_column)) or ""
    opening = text.lstrip()[: len(title) + 1].lower()
    is_repeated = opening.startswith(title.lower()) and not opening[len(title) :].isalnum()
    return "" if is_repeated else title


def carried_name(column: str) -> str:
    """What a kept input column is called in the documents table."""
    return f"input_{column}" if column.lower() in _RESERVED else column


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


@lru_cache(maxsize=1024)
def _matches(wanted: tuple[str, ...], present: tuple[str, ...]) -> tuple[list[tuple[str, str]], list[str]]:
    """The wanted names that are columns, each with its column; and those that may be paths into a column."""
    found = {name: find_column(name, present) for name in wanted}
    plain = [(name, column) for name, column in found.items() if column is not None]
    return plain, [name for name, column in found.items() if column is None and "." in name]
