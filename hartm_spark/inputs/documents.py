"""Documents, as texts and bags of ready-made tokens, and the batch of tokens that they make."""

import unicodedata
from collections.abc import Callable, Mapping
from functools import partial
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hartm_spark import vectors
from hartm_spark.errors import InputError
from hartm_spark.inputs.records import MAX_COUNT, MAX_TOKEN, BadRecord, DerivedId
from hartm_spark.numeric import compact
from hartm_spark.settings import Settings
from hartm_spark.text.tokenizer import Tokenizer
from hartm_spark.text.tokens import MAIN, WEIGHT, Field, TokenBatch

_TYPES = {"date": pa.date32(), WEIGHT: pa.float32(), vectors.COLUMN: pa.binary()}


class BagOfWords(NamedTuple):
    """Tokens that come ready-made, with their counts."""

    tokens: list[str]
    counts: list[float] | None = None


class Document(NamedTuple):
    columns: dict[str, Any]
    text: str
    bags: dict[str, BagOfWords]
    other_texts: Mapping[str, str] = {}  # by modality
    title: str = ""  # words that count as text, unless the documents are lists of tokens


def batch_of(documents: list[Document], settings: Settings) -> TokenBatch | None:
    if not documents:
        return None
    fields = {}
    for name in dict.fromkeys(name for document in documents for name in document.bags):
        fields[name] = _bag_field([document.bags.get(name, BagOfWords([])) for document in documents])
    texts = [document.text for document in documents]
    if any(texts) and MAIN in fields:
        raise InputError("the text column holds both text and lists of tokens", cure="give it one or the other")
    if MAIN not in fields:
        texts = [f"{one.title}\n\n{one.text}" if one.title else one.text for one in documents]
    if any(texts) or not fields:
        fields[MAIN] = _encodable(Tokenizer.of(settings), texts)
    for name in dict.fromkeys(name for document in documents for name in document.other_texts):
        fields[name] = _encodable(Tokenizer.of(settings, name), [one.other_texts.get(name, "") for one in documents])
    columns = {
        name: _array([one.columns.get(name) for one in documents], _TYPES.get(name, pa.string()))
        for name in dict.fromkeys(name for document in documents for name in document.columns)
    }
    has_id = np.array([not isinstance(one.columns["id"], DerivedId) for one in documents])
    return TokenBatch.of(pa.table(columns), fields, has_id)


def composed(tokens: pa.Array) -> pa.Array:
    """NFC, so that composed and decomposed accents spell the same token."""
    foreign = pc.invert(pc.string_is_ascii(tokens))
    normal = [unicodedata.normalize("NFC", token) for token in tokens.filter(foreign).to_pylist()]
    return pc.replace_with_mask(tokens, foreign, pa.array(normal, tokens.type))


def checked(bag: BagOfWords) -> BagOfWords:
    if max(map(len, bag.tokens), default=0) > MAX_TOKEN:
        raise BadRecord(f"a token is over the limit of {MAX_TOKEN:,} characters")
    if bag.counts is not None and not all(0 <= count <= MAX_COUNT for count in bag.counts):
        raise BadRecord(f"a count is not a number from 0 to {MAX_COUNT:,.0f}")
    return bag


def _bag_field(bags: list[BagOfWords]) -> Field:
    tokens = pc.dictionary_encode(_array(list(chain.from_iterable(bag.tokens for bag in bags)), pa.string()))
    offsets = np.cumsum([0, *(len(bag.tokens) for bag in bags)])
    counts = np.fromiter(chain.from_iterable(bag.counts or [1.0] * len(bag.tokens) for bag in bags), np.float32)
    field = Field.of(composed(tokens.dictionary), offsets, tokens.indices.to_numpy(), counts=compact(counts))
    return field if counts.all() else field.keep(counts > 0)


def _array(values: list[Any], kind: pa.DataType) -> pa.Array:
    return _encodable(partial(pa.array, type=kind), values)


def _encodable(convert: Callable[[list[Any]], Any], values: list[Any]) -> Any:
    """JSON can spell half an emoji, which UTF-8 cannot hold; it becomes a question mark."""
    try:
        return convert(values)
    except UnicodeEncodeError:
        return convert([value and value.encode(errors="replace").decode() for value in values])
