"""From rows with named columns, whichever format they came in, to tokenised documents."""

import unicodedata
from collections.abc import Callable, Iterable, Mapping
from functools import lru_cache, partial
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hartm_spark.errors import InputError, listing
from hartm_spark.readers.cells import as_date, as_string, as_tokens, as_weight
from hartm_spark.readers.records import MAX_COUNT, MAX_RECORD, MAX_TOKEN, BadRecord, Parsed, Record, Reject
from hartm_spark.settings import Settings
from hartm_spark.text.tokenizer import tokenize
from hartm_spark.text.tokens import MAIN, WEIGHT, Field, TokenBatch, compact

_SNIPPET = 280
_TYPES = {"date": pa.date32(), WEIGHT: pa.float32()}
_RESERVED = ("id", "status", "path", "topics", "date", "title", "snippet", "predicted", "vector", WEIGHT)


class Bag(NamedTuple):
    """Tokens that come ready-made, with their counts."""

    tokens: list[str]
    counts: list[float] | None = None


class Document(NamedTuple):
    columns: dict[str, Any]
    text: str
    bags: dict[str, Bag]
    other_texts: Mapping[str, str] = {}  # by modality


def wanted_columns(settings: Settings) -> list[str]:
    """The columns that the settings name. The default id column, which may be absent, is not among them."""
    named = [settings.id_column, settings.title_column, settings.date_column, settings.weight_column]
    named += settings.keep_columns
    return list(dict.fromkeys([*settings.text_column, *settings.modalities, *filter(None, named)]))


def find_column(name: str, present: Iterable[str]) -> str | None:
    """The column of that name, or else of that name in another letter case or spacing."""
    alike = [column for column in present if _folded(column) == _folded(name)]
    return name if name in alike else alike[0] if alike else None


def has_text(settings: Settings, present: Iterable[str]) -> bool:
    """Whether there is a text column, in any of the languages."""
    return any(find_column(name, present) for name in (*settings.text_column, *settings.other_texts))


def check_columns(columns: dict[str, set[str]], settings: Settings, optional: Iterable[str] = ()) -> None:
    """Every file needs a text column, and every other column must be in some file."""
    for file, present in sorted(columns.items()):
        if not has_text(settings, present):
            raise InputError(missing_text_column(file, settings, sorted(present)))
    everywhere = sorted(set().union(*columns.values()))
    for name in wanted_columns(settings):
        if columns and name not in optional and not find_column(name, everywhere):
            raise InputError(f"no column {name!r} in the input; found {listing(everywhere)}")


def missing_text_column(file: str, settings: Settings, found: Iterable[str]) -> str:
    return f"{file} has no column {settings.text_column[0]!r}; found {listing(found)}. Name one with --text-column."


def parse_rows(
    records: list[Record],
    settings: Settings,
    row_of: Callable[[Record], Mapping[str, Any]] = lambda record: record.value,
) -> Parsed:
    parsed, documents, wanted = Parsed(), [], ("id", *wanted_columns(settings))
    vocabularies: dict[int, list[str]] = {}
    for record in records:
        try:
            if isinstance(record.value, BadRecord):
                raise record.value
            row = row_of(record)
            parsed.columns.setdefault(record.source.path, set()).update(row)
            cells = {name: row[column] for name, column in _matches(wanted, tuple(row))}
            documents.append(_document(record, cells, settings, vocabularies))
        except BadRecord as reason:
            parsed.rejects.append(Reject.of(record._replace(text=record.text or _spelled(record.value)), reason))
        except InputError as error:
            raise InputError(str(Reject.of(record._replace(text=""), error))) from None
    parsed.batch = batch_of(documents, settings.segmenter)
    return parsed


def batch_of(documents: list[Document], segmenter: str | None = None) -> TokenBatch | None:
    if not documents:
        return None
    fields = {}
    for name in dict.fromkeys(name for document in documents for name in document.bags):
        fields[name] = _bag_field([document.bags.get(name, Bag([])) for document in documents])
    texts = [document.text for document in documents]
    if any(texts) and MAIN in fields:
        raise InputError("the text column holds both text and lists of tokens; give it one or the other")
    words = partial(tokenize, segmenter=segmenter)
    if any(texts) or not fields:
        fields[MAIN] = _whole(words, texts)
    for name in dict.fromkeys(name for document in documents for name in document.other_texts):
        fields[name] = _whole(words, [document.other_texts.get(name, "") for document in documents])
    columns = {
        name: _whole(
            partial(pa.array, type=_TYPES.get(name, pa.string())), [one.columns.get(name) for one in documents]
        )
        for name in dict.fromkeys(name for document in documents for name in document.columns)
    }
    return TokenBatch.of(pa.table(columns), fields)


def composed(tokens: pa.Array) -> pa.Array:
    """NFC, so that composed and decomposed accents spell the same token."""
    foreign = pc.invert(pc.string_is_ascii(tokens))
    normal = [unicodedata.normalize("NFC", token) for token in tokens.filter(foreign).to_pylist()]
    return pc.replace_with_mask(tokens, foreign, pa.array(normal, tokens.type))


def checked(bag: Bag) -> Bag:
    if max(map(len, bag.tokens), default=0) > MAX_TOKEN:
        raise BadRecord(f"a token is over the limit of {MAX_TOKEN:,} characters")
    if bag.counts is not None and not all(0 <= count <= MAX_COUNT for count in bag.counts):
        raise BadRecord(f"a count is not a number from 0 to {MAX_COUNT:,.0f}")
    return bag


def _document(
    record: Record, cells: dict[str, Any], settings: Settings, vocabularies: dict[int, list[str]]
) -> Document:
    bags, texts, other_texts = {}, [], {}
    for name, modality in settings.modalities.items():
        if name not in cells or name == settings.text_column[0]:
            continue
        if modality.language:
            parts = cells[name] if isinstance(cells[name], list) else [cells[name]]
            other_texts[name] = ".\n".join(as_string(part) or "" for part in parts)
        else:
            bags[name] = checked(Bag(as_tokens(cells[name], modality.separator, name)))
    for name in settings.text_column:
        value = cells.get(name)
        if isinstance(value, list | tuple | dict):
            if len(settings.text_column) > 1:
                raise InputError(f"{name} holds tokens, which cannot be joined with other text columns")
            if isinstance(value, dict) and "values" in value:
                bags[MAIN] = checked(_vector(value, record, vocabularies))
            else:
                bags[MAIN] = checked(Bag(as_tokens(value, None, name)))
        elif text := as_string(value):
            texts.append(text)
    text = ".\n".join(texts)
    if len(text) + sum(map(len, other_texts.values())) > MAX_RECORD:
        raise BadRecord(f"it is over the limit of {MAX_RECORD:,} characters")

    given = as_string(cells.get(settings.id_column or "id"))
    columns: dict[str, Any] = {"id": given or record.derived_id}
    if settings.keep_text:
        columns["snippet"] = " ".join((text or "".join(other_texts.values()))[:_SNIPPET].split()) or None
        if settings.title_column:
            columns["title"] = as_string(cells.get(settings.title_column))
    if settings.date_column:
        columns["date"] = as_date(cells.get(settings.date_column), settings.date_format)
    if settings.weight_column:
        columns[WEIGHT] = as_weight(cells.get(settings.weight_column))
    for name in settings.keep_columns:
        columns[carried_name(name)] = as_string(cells.get(name))
    return Document(columns, text, bags, other_texts)


def carried_name(column: str) -> str:
    """What a kept input column is called in the documents table."""
    return f"input_{column}" if column.lower() in _RESERVED else column


def _vector(vector: dict[str, Any], record: Record, vocabularies: dict[int, list[str]]) -> Bag:
    """A Spark ML count vector, sparse or dense."""
    if not record.source.vocabulary:
        raise InputError("the text column holds count vectors; name their words with --set vocabulary_file=FILE")
    if id(record.source) not in vocabularies:
        vocabularies[id(record.source)] = record.source.vocabulary.decode().split("\n")
    words, counts = vocabularies[id(record.source)], [float(count) for count in vector["values"]]
    if (size := int(vector.get("size") or len(counts))) != len(words):
        raise InputError(f"its count vector has {size:,} places, but vocabulary_file has {len(words):,} words")
    return Bag(words if vector.get("indices") is None else [words[int(index)] for index in vector["indices"]], counts)


def _bag_field(bags: list[Bag]) -> Field:
    tokens = pc.dictionary_encode(_whole(_strings, list(chain.from_iterable(bag.tokens for bag in bags))))
    offsets = np.cumsum([0, *(len(bag.tokens) for bag in bags)])
    counts = np.fromiter(chain.from_iterable(bag.counts or [1.0] * len(bag.tokens) for bag in bags), np.float32)
    field = Field.of(composed(tokens.dictionary), offsets, tokens.indices.to_numpy(), counts=compact(counts))
    return field if counts.all() else field.keep(counts > 0)


def _strings(values: list[Any]) -> pa.Array:
    return pa.array(values, pa.string())


def _whole(convert: Callable[[list[Any]], Any], values: list[Any]) -> Any:
    """JSON can spell half an emoji, which UTF-8 cannot hold; it becomes a question mark."""
    try:
        return convert(values)
    except UnicodeEncodeError:
        return convert([value and value.encode(errors="replace").decode() for value in values])


def _spelled(value: Any) -> str:
    return "" if isinstance(value, BadRecord) else as_string(value) or ""


def _folded(name: str) -> str:
    return unicodedata.normalize("NFKC", name).strip().casefold()


@lru_cache(maxsize=1024)
def _matches(wanted: tuple[str, ...], present: tuple[str, ...]) -> list[tuple[str, str]]:
    return [(name, column) for name in wanted if (column := find_column(name, present)) is not None]
