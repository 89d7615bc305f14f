"""From rows with named columns, whichever format they came in, to tokenised documents."""

from collections.abc import Callable, Mapping
from functools import lru_cache
from itertools import compress, groupby
from operator import attrgetter
from typing import Any

from hartm_spark import vectors
from hartm_spark.errors import InputError, Message, Option
from hartm_spark.inputs.columns import (
    ABSENT,
    SAMPLE_ROWS,
    cell_at,
    find_column,
    has_text,
    is_inverted_index,
    leaves,
    likeliest_text,
    wanted_columns,
)
from hartm_spark.inputs.conversion import NESTED, Cells, documents_of
from hartm_spark.inputs.documents import Columns, batch_of, own_texts
from hartm_spark.inputs.records import BadRecord, Parsed, Record, Reject
from hartm_spark.inputs.values import embeddings
from hartm_spark.inputs.values.cells import are_paragraphs, as_string
from hartm_spark.inputs.values.date_order import Doubt, table_of
from hartm_spark.inputs.values.dates import Numbers
from hartm_spark.inputs.values.inverted_index import text_of_index
from hartm_spark.settings import Settings
from hartm_spark.settings.encoder_files import WAITING, EncoderFiles
from hartm_spark.text.tokens import MAIN, TokenBatch

_BLOCK_ROWS = 200  # whose lists decide whether a column holds paragraphs
_LIST = (list, tuple)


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
    cells = _picked_cells(records, row_of, wanted, settings, parsed)
    documents, numbers = documents_of(cells, settings, own_title)
    parsed.rejects += [_reject(cells.records[row], broken) for row, broken in cells.broken.items()]
    parsed.rejects.sort()
    is_sound = [row not in cells.broken for row in range(len(cells.records))]
    documents = documents.only(is_sound)
    parsed.hidden.update(record.source.path for record in compress(cells.records, is_sound) if record.hidden)
    if any(numbers):
        dated = compress(zip(cells.records, cells.column(settings.date_column), numbers, strict=True), is_sound)
        for row, (record, cell, found) in enumerate(dated):
            if found and documents.carried["date"][row]:
                _note_date_order(parsed, record, cell, found, row)
    encoder = settings.embedding_model
    parsed.batch = _embedded(documents, encoder, settings) if encoder else batch_of(documents, settings)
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
) -> Cells:
    """The sound records' wanted cells. The broken records and the names seen are added to `parsed`."""
    sound, rows = [], []
    for path, group in groupby(records, key=attrgetter("source.path")):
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
            sound.append(record)
            rows.append(cells)
        if not sample:
            continue
        if not all(find_column(name, seen) for name in wanted[1:]):  # A message may have to list the nested names.
            seen.update(name for row in sample for name, _ in leaves(row))
        if not has_text(settings, seen) and (likeliest := likeliest_text(sample)):
            parsed.suggested[path] = likeliest
        parsed.columns.setdefault(path, set()).update(seen)
    picked = Cells(sound, rows)
    for name in filter(is_inverted_index, wanted):
        for cells, text in zip(rows, picked.each(text_of_index, picked.column(name)), strict=True):
            cells[name] = text
    for name in settings.text_column:
        _join_paragraphs(rows, name)
    return picked


def _join_paragraphs(rows: list[dict[str, Any]], name: str) -> None:
    """Where a text column holds lists of paragraphs, each list becomes its text. The column's first lists decide."""
    holds_paragraphs = None
    for first in range(0, len(rows), _BLOCK_ROWS):
        listed = [cells for cells in rows[first : first + _BLOCK_ROWS] if isinstance(cells.get(name), _LIST)]
        if holds_paragraphs is None and any(cells[name] for cells in listed):
            holds_paragraphs = are_paragraphs(cells[name] for cells in listed)
        for cells in listed:
            if not cells[name]:
                cells[name] = None
            elif holds_paragraphs and not any(isinstance(item, NESTED) for item in cells[name]):
                cells[name] = "\n\n".join(str(item) for item in cells[name] if item is not None)


def _embedded(documents: Columns, encoder: str | EncoderFiles, settings: Settings) -> TokenBatch | None:
    """The batch, with the encoder's vector for each document that `embedding_column` gave none."""
    count = len(documents.texts)
    given = documents.carried.get(vectors.COLUMN) or [None] * count
    waiting = [row for row in range(count) if given[row] is None]
    if MAIN in documents.bags and any(documents.bags[MAIN][row] for row in waiting):
        raise InputError(
            Message(Option("embedding_model"), " needs running text, but the text column holds tokens"),
            cure=Message("use ", Option("embedding_column")),
        )
    if isinstance(encoder, EncoderFiles) and encoder.words:
        batch = batch_of(documents, settings)
        return batch and embeddings.with_vectors(batch, encoder)
    parts: list[list[Any]] = [
        documents.titles or [""] * count,
        own_texts(documents.texts, settings, documents.may_be_replies),
    ]
    parts += documents.other_texts.values()
    texts = ["\n".join(part[row] for part in parts if part[row] is not None) for row in waiting]
    if encoder == WAITING:
        documents.carried[embeddings.WAITING_TEXT] = texts
    else:
        for row, vector in zip(waiting, embeddings.from_texts(texts, encoder), strict=True):
            given[row] = vector
        documents.carried[vectors.COLUMN] = given
    return batch_of(documents, settings)


def _reject(record: Record, broken: BadRecord) -> Reject:
    if not record.text and not isinstance(record.value, BadRecord):
        record = record._replace(text=as_string(record.value) or "")
    return Reject.of(record, broken.reason)


@lru_cache(maxsize=1024)
def _matches(wanted: tuple[str, ...], present: tuple[str, ...]) -> tuple[list[tuple[str, str]], list[str]]:
    """The wanted names that are columns, each with its column; and those that may be paths into a column."""
    found = {name: find_column(name, present) for name in wanted}
    plain = [(name, column) for name, column in found.items() if column is not None]
    return plain, [name for name, column in found.items() if column is None and "." in name]
