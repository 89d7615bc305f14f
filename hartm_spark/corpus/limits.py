"""Which tokens of a modality pass min_df, max_df and max_words."""

import math
from dataclasses import dataclass
from typing import Self

import pyarrow as pa
import pyarrow.compute as pc

from hartm_spark.corpus.census import Census, by_frequency
from hartm_spark.corpus.pipeline import among
from hartm_spark.settings import Limits
from hartm_spark.text.hashed_tokens import are_hashed
from hartm_spark.text.tokenizer import Tokenizer

MAX_VOCABULARY = 20_000_000
TEXT_WORDS = 100_000  # the default `max_words` of running text
_WHOLE_DOCUMENT_TOKENS = 50


@dataclass(frozen=True)
class TokenFilter:
    """Chooses one modality's tokens from its tally."""

    min_df: int
    max_df: float  # in documents
    max_words: int
    tokenizer: Tokenizer | None  # of running text
    stop_words: tuple[str, ...]
    seeds: tuple[str, ...]

    @classmethod
    def of(
        cls,
        limits: Limits,
        census: Census,
        tokenizer: Tokenizer | None,
        stop_words: tuple[str, ...],
        seeds: tuple[str, ...] = (),
    ) -> Self:
        """Running text gets limits that grow with the collection; bags of words get none."""
        min_df = _default_min_df(census) if tokenizer else 1
        most = limits.max_words or (TEXT_WORDS if tokenizer else MAX_VOCABULARY + 1)
        max_df = (limits.max_df or 1.0) * census.documents + 1e-9
        return cls(limits.min_df or min_df, max_df, most, tokenizer, stop_words, seeds)

    @property
    def is_seed(self) -> pc.Expression:
        return pc.field("token").isin(pa.array(self.seeds, pa.large_string()))

    def __call__(self, tally: pa.Table) -> pa.Table:
        seeds = tally.filter(self.is_seed)
        documents = pc.field("documents")
        tally = tally.filter((documents >= self.min_df) & (documents <= self.max_df) & ~self.is_seed)
        tally = tally.filter(~among(tally["token"], self.stop_words) & ~are_hashed(tally["token"]))
        if self.tokenizer:
            tally = tally.filter(self.tokenizer.are_words(tally["token"]))
        return pa.concat_tables([seeds, by_frequency(tally)[: max(self.max_words - len(seeds), 0)]])


def _default_min_df(census: Census) -> int:
    """From 1 to 5, as the collection grows. A short text has few words to spare, so it counts as part of a document."""
    least_size = 200  # which still drops the words that occur once
    size = min(census.documents, max(census.entries / _WHOLE_DOCUMENT_TOKENS, least_size))
    return min(5, max(1, int(math.log10(size) * 1.5 - 1.4)))
