"""A bounded sample of a collection's texts, brought to the driver in one scan."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hartm_spark.corpus import pool
from hartm_spark.corpus.boilerplate import LONGEST_PLACEHOLDER, without_numbers
from hartm_spark.corpus.census import Tallies, tally_of
from hartm_spark.corpus.discovery.chance import many
from hartm_spark.text.tokens import MAIN, Field, TokenBatch, ranges

_SAMPLE_WORDS = 1_000_000  # The driver holds them all, and compares their windows.
_SAMPLE_DOCUMENTS = (2000, 50_000)  # the fewest and the most; long documents are cut to keep to the words
_SHORT_SHARE = 0.01  # of the documents, that must be copies of a short one
_SAMPLE = "sample"
_SHORT = "short"


@dataclass(frozen=True)
class Sample:
    """Each number is spelled "#". The order is the same on every engine."""

    texts: Field  # distinct documents; of a long one, only its two ends
    copies: np.ndarray  # (texts,): how many sampled documents are this text
    share: float  # of the collection's documents
    short: dict[str, int]  # the short documents that have many copies, with their numbers in the whole collection

    @classmethod
    def of(cls, collection: Tallies) -> Self:
        """The collection has some running text."""
        documents = collection.census.documents - collection.census.empty
        mean_length = collection.census.tokens[MAIN] / documents
        wanted = min(documents, np.clip(_SAMPLE_WORDS / mean_length, *_SAMPLE_DOCUMENTS))
        count = partial(
            _count_texts,
            share=wanted / documents,
            ends=math.ceil(_SAMPLE_WORDS / wanted),
            short=min(LONGEST_PLACEHOLDER, pool.SHORT, mean_length / 3),
        )
        select = partial(_select, least=many(documents, _SHORT_SHARE))
        tally = collection.for_sample(wanted / documents).tally(count, select).sort_by("token")
        sampled, short = (tally.filter(pc.field("modality") == kind) for kind in (_SAMPLE, _SHORT))
        copied = dict(zip(short["token"].to_pylist(), short["documents"].to_pylist(), strict=True))
        return cls(
            as_field(sampled["token"].combine_chunks()), sampled["documents"].to_numpy(), wanted / documents, copied
        )


def as_field(texts: pa.Array) -> Field:
    return Field.from_lists(pc.split_pattern(texts, " "))


def _count_texts(batch: TokenBatch, share: float, ends: int, short: float) -> Iterable[pa.Table]:
    """Tally documents under their own text: a share of them, cut to `ends` words at each end, and all short ones."""
    text = batch.fields.get(MAIN)
    if text is None or text.joined is None:
        return
    tokens = without_numbers(text.tokens)
    lengths = np.diff(text.offsets)
    for kind, chosen in {_SAMPLE: pool.draws(batch) < share, _SHORT: lengths <= short}.items():
        firsts = text.offsets[:-1][chosen & (lengths > 0)]
        stops = text.offsets[1:][chosen & (lengths > 0)]
        head_stops = np.minimum(firsts + ends, stops)
        tail_starts = np.maximum(stops - ends, head_stops)
        entries = ranges(np.column_stack([firsts, tail_starts]).ravel(), np.column_stack([head_stops, stops]).ravel())
        offsets = np.concatenate([[0], np.cumsum(head_stops - firsts + stops - tail_starts)])
        words = pa.LargeListArray.from_arrays(offsets, tokens.take(text.ids[entries]))
        ones = np.ones(len(words))
        spelled = pc.binary_join(words, pa.scalar(" ", tokens.type))
        yield tally_of(kind, pa.table({"token": spelled, "count": ones, "documents": ones}))


def _select(tally: pa.Table, least: float) -> pa.Table:
    return tally.filter((pc.field("modality") == _SAMPLE) | (pc.field("documents") >= least))
