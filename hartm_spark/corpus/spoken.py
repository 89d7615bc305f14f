"""A collection's languages, and the function words that are dropped in one language's documents only."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hartm_spark.text.tokens import Field


@dataclass(frozen=True)
class Spoken:
    """German "war" and "die" are words of English, so a mixed collection cannot drop them everywhere."""

    languages: tuple[str, ...] = ()  # the commonest first
    # By language, where there are several. They are stored, so that a model's counts depend on no library.
    function_words: dict[str, tuple[str, ...]] = field(default_factory=dict)
    shared: tuple[str, ...] = ()  # the function words that mean something in another of the languages
    local: tuple[str, ...] = ()  # those that are not among the pipeline's stop words

    def entries(self, text: Field) -> np.ndarray:
        """The positions of the `local` words that stand in a document of their own language."""
        if not self.local:
            return np.zeros(0, np.int64)
        places = np.flatnonzero(_are_in(text.tokens, self.local)[text.ids])
        documents = np.searchsorted(text.offsets, places, "right") - 1
        lists = self.lists(text.tokens)
        # (languages, documents): how many function words of that language each has. Shared ones prove nothing.
        votes = np.array([text.sums(one) for one in lists & ~_are_in(text.tokens, self.shared)])
        is_spoken = (votes == votes.max(0)) & (votes > 0)
        return places[(lists[:, text.ids[places]] & is_spoken[:, documents]).any(0)]

    def lists(self, tokens: pa.Array) -> np.ndarray:
        """(languages, tokens): whether it is a function word of that language."""
        return np.array([pc.is_in(tokens, words).to_numpy(zero_copy_only=False) for words in self._arrays])

    @cached_property
    def _arrays(self) -> list[pa.Array]:
        return [pa.array(words, pa.large_string()) for words in self.function_words.values()]


def _are_in(tokens: pa.Array, words: tuple[str, ...]) -> np.ndarray:
    return pc.is_in(tokens, pa.array(words, tokens.type)).to_numpy(zero_copy_only=False)
