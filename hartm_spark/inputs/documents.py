"""Documents, as texts and bags of ready-made tokens, and the batch of tokens that they make."""

import unicodedata
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial
from itertools import chain, compress
from typing import Any, NamedTuple, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hartm_spark import vectors
from hartm_spark.errors import InputError
from hartm_spark.inputs.records import MAX_COUNT, MAX_TOKEN, BadRecord, DerivedId
from hartm_spark.numeric import compact
from hartm_spark.settings import Settings
from hartm_spark.text import snippets
from hartm_spark.text.tokenizer import Tokenizer
from hartm_spark.text.tokens import MAIN, WEIGHT, Field, TokenBatch

_TYPES = {"date": pa.date32(), WEIGHT: pa.float32(), vectors.COLUMN: pa.binary()}


class BagOfWords(NamedTuple):
    """Tokens that come ready-made, with their counts."""

    tokens: list[str]
    counts: list[float] | None = None


@dataclass
class Columns:
    """Some documents. Each list has a place for each of them, and None where a document lacks that part."""

    carried: dict[str, list[Any]]  # `id`, and whatever else goes into the documents table
    texts: list[str]
    bags: dict[str, list[BagOfWords | None]] = field(default_factory=dict)  # by modality
    other_texts: dict[str, list[str | None]] = field(default_factory=dict)  # by modality
    titles: list[str] | None = None  # words that count as text, unless the documents are lists of tokens
    may_be_replies: bool = True  # A report or a paper is none, whatever messages it cites.

    def only(self, kept: list[bool]) -> Self:
        def of(parts: dict[str, list[Any]]) -> dict[str, list[Any]]:
            return {name: list(compress(values, kept)) for name, values in parts.items()}

        titles = self.titles and list(compress(self.titles, kept))
        return type(self)(
            of(self.carried),
            list(compress(self.texts, kept)),
            of(self.bags),
            of(self.other_texts),
            titles,
            self.may_be_replies,
        )


def batch_of(documents: Columns, settings: Settings) -> TokenBatch | None:
    texts = documents.texts
    if not texts:
        return None
    fields = {name: _bag_field([bag or BagOfWords([]) for bag in bags]) for name, bags in _present(documents.bags)}
    if any(texts) and MAIN in fields:
        raise InputError("the text column holds both text and lists of tokens", cure="give it one or the other")
    tokenizer = Tokenizer.of(settings)
    own = _encodable(partial(tokenizer.own_text, may_be_replies=documents.may_be_replies), texts)
    if MAIN not in fields and (any(texts) or any(documents.titles or ()) or not fields):
        fields[MAIN] = tokenizer.words(_under_titles(own, documents.titles, tokenizer))
    for name, others in _present(documents.other_texts):
        fields[name] = _encodable(Tokenizer.of(settings, name), [text or "" for text in others])
    columns = {name: _array(values, _TYPES.get(name, pa.string())) for name, values in documents.carried.items()}
    if "snippet" in columns:
        columns["snippet"] = snippets.of(own, columns["snippet"])
    has_id = np.array([not isinstance(name, DerivedId) for name in documents.carried["id"]])
    return TokenBatch.of(pa.table(columns), fields, has_id)


def own_texts(texts: list[Any], settings: Settings, may_be_replies: bool) -> list[str]:
    """As the tokeniser reads them: repaired, and without quotes and signatures. None becomes the empty text."""
    own_text = partial(Tokenizer.of(settings).own_text, may_be_replies=may_be_replies)
    return _encodable(own_text, [text or "" for text in texts]).to_pylist()


def _under_titles(texts: pa.Array, titles: list[str] | None, tokenizer: Tokenizer) -> pa.Array:
    """They are joined last, or a title would pass for the own words of a text that is all quotation."""
    if not (titles and any(titles)):
        return texts
    own = _encodable(tokenizer.own_text, [title or "" for title in titles])
    titled = pc.binary_join_element_wise(own, texts, pa.scalar("\n\n", texts.type))
    return pc.if_else(pc.equal(own, ""), texts, titled)


def _present(modalities: dict[str, list[Any]]) -> Iterator[tuple[str, list[Any]]]:
    """Those that some document has, even if it has no token of them."""
    return ((name, parts) for name, parts in modalities.items() if any(part is not None for part in parts))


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
    found = Field.of(composed(tokens.dictionary), offsets, tokens.indices.to_numpy(), counts=compact(counts))
    return found if counts.all() else found.keep(counts > 0)


def _array(values: list[Any], kind: pa.DataType) -> pa.Array:
    return _encodable(partial(pa.array, type=kind), values)


def _encodable(convert: Callable[[list[Any]], Any], values: list[Any]) -> Any:
    """JSON can spell half an emoji, which UTF-8 cannot hold; it becomes a question mark."""
    try:
        return convert(values)
    except UnicodeEncodeError:
        return convert([value and value.encode(errors="replace").decode() for value in values])
