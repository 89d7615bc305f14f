"""With keep_text=false, nothing that only one document has is written: a name or a rare word would give it away."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import scipy.sparse as sp

from hartm_spark.corpus.census import Tallies, tally_of
from hartm_spark.corpus.pipeline import Pipeline
from hartm_spark.corpus.tags import folded
from hartm_spark.numeric import scramble
from hartm_spark.text.hashed_tokens import hashed_tokens
from hartm_spark.text.sequences import places_in
from hartm_spark.text.tokens import MAIN, Field, TokenBatch, string_hashes


def shared_rows(collection: Tallies, pipeline: Pipeline) -> np.ndarray:
    """(rows of Φ,): which tokens two or more different documents have."""
    tally = collection.tally(partial(_count_rows, pipeline=pipeline), _shared)
    return np.isin(np.arange(len(pipeline)), tally["token"].cast(pa.int64()).to_numpy())


def shared_tokens(collection: Tallies, among: list[str] | None = None) -> pa.Array:
    """The tokens, of any modality, that two or more different documents have. `among` limits the search."""
    wanted = None if among is None else pa.array(among, pa.large_string())
    return collection.tally(partial(_count_tokens, wanted=wanted), _shared)["token"].combine_chunks()


def rare_word_hasher(collection: Tallies) -> Callable[[TokenBatch], TokenBatch]:
    """What makes a batch fit for a private corpus. Its rare words may be known to a model, so they are not dropped."""
    return partial(_with_rare_words_hashed, shared=np.unique(string_hashes(shared_tokens(collection))))


def _with_rare_words_hashed(batch: TokenBatch, shared: np.ndarray) -> TokenBatch:
    fields = {
        name: _hashed_unless_shared(field, _compared(field, batch), shared) for name, field in batch.fields.items()
    }
    return replace(batch, fields=fields)


def _compared(field: Field, batch: TokenBatch) -> pa.Array:
    """A field's tokens as a model tells them apart: beside running text, tags match in any letter case."""
    is_tags = field.joined is None and any(other.joined is not None for other in batch.fields.values())
    return folded(field.tokens) if is_tags else field.tokens


def _hashed_unless_shared(field: Field, compared: pa.Array, shared: np.ndarray) -> Field:
    hashes = string_hashes(compared)
    stand_ins = hashed_tokens(hashes)
    if field.joined is not None:  # In running text any number is as good as another, and a hash of one is soon guessed.
        stand_ins = pc.if_else(pc.utf8_is_digit(field.tokens), pa.scalar("0", pa.large_string()), stand_ins)
    spellings = pc.if_else(places_in(shared, hashes) >= 0, field.tokens, stand_ins)
    return Field.of(spellings, field.offsets, field.ids, counts=field.counts, joined=field.joined, shapes=field.shapes)


def _count_rows(batch: TokenBatch, pipeline: Pipeline) -> Iterable[pa.Table]:
    yield _holders(pa.array(np.arange(len(pipeline))), pipeline.count(batch), _text_keys(batch))


def _count_tokens(batch: TokenBatch, wanted: pa.Array | None) -> Iterable[pa.Table]:
    keys = _text_keys(batch)
    for field in batch.fields.values():
        shape = (len(batch), len(field.tokens))
        held = sp.csr_array((np.ones(len(field.ids), bool), (field.rows(), field.ids)), shape=shape)
        tally = _holders(_compared(field, batch), held, keys)
        yield tally if wanted is None else tally.filter(pc.is_in(tally["token"], wanted))


def _text_keys(batch: TokenBatch) -> np.ndarray:
    """A text that is filed twice, under different tags, is still one document."""
    return TokenBatch.of(batch.columns, {MAIN: batch.fields[MAIN]}).keys if MAIN in batch.fields else batch.keys


def _holders(tokens: pa.Array, held: sp.csr_array, keys: np.ndarray) -> pa.Table:
    """Give each document a number k by its content, and tally Σk and Σk² over those that hold each token."""
    numbers = (scramble(keys) >> np.uint64(44)).astype(np.int64) + 2**20
    by_token = held.astype(bool).astype(np.int64).T
    sums = by_token @ numbers
    return tally_of("", pa.table({"token": tokens, "count": sums, "documents": by_token @ numbers**2}).filter(sums > 0))


def _shared(tally: pa.Table) -> pa.Table:
    """For the copies of one document, Σk divides Σk². For different documents it does so once in a million times."""
    return tally.filter(tally["documents"].to_numpy() % tally["count"].to_numpy().astype(np.int64) != 0)
