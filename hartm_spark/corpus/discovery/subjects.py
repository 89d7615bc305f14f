"""Tell what many documents share by form from what they share by subject. docs/text.md gives the rules.

A footer and a form's fixed sentence both repeat, and so do a greeting and the name of the main subject. They differ in
the company that they keep. In doubt the words stay: a topic about a footer shows itself, and a lost subject does not.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import scipy.sparse as sp
from scipy.special import bdtr, bdtrc

from hartm_spark.corpus.discovery.chance import LEAST_DOCUMENTS, many
from hartm_spark.corpus.discovery.sample import Sample
from hartm_spark.corpus.pipeline import among
from hartm_spark.numeric import is_in
from hartm_spark.text.sequences import MULTIPLIER
from hartm_spark.text.tokens import Field, ranges, string_hashes

_CHANCE = 0.001  # the most that a count may owe to it
_RARER = 5  # Documents lack a word that is so many times rarer in them than in the others.
_MESSAGE_WORDS = 5  # more than a customer's name and company make
_ANSWER_WORDS = 2  # "Too expensive"
_SLOT_WORDS = 10  # A form's slots hold fewer words than this,
_SLOT_SPREAD = 3  # and their number differs by less from one document to another.
_ECHOED_SHARE = 1 / 3  # A signature's name is echoed too, but it is a smaller part of its words.
_EMPTIED_SHARE = 0.01  # of a word's documents, that dropping it may leave with no other
_BARE_SHARE = 0.1  # of a signature's documents, that may have nothing else
_STOCK_SHARE = 0.01  # of the documents, that have three words in a row if those are a stock phrase
_PAIRED_WORDS = 40  # of each document, since pairs grow with the square
_LOOKED_AT = 500  # documents, which give a share to within a few points


@dataclass(frozen=True)
class Passage:
    """Words in a row that many sampled texts have."""

    holders: np.ndarray  # those texts, in ascending order
    entries: np.ndarray  # where its words stand in the sample


def are_boilerplate(
    sample: Sample, passages: Sequence[Passage], function_words: tuple[str, ...], all_kinds: bool
) -> np.ndarray:
    """(passages,): which say nothing of the subject. `all_kinds` is whether the sample has every kind of document."""
    if not passages:
        return np.zeros(0, bool)
    texts = sample.texts
    repeated = _covered(texts, passages)
    whole = _Words(texts, np.ones(len(texts.ids), bool), function_words)
    own = _Words(texts, ~repeated, function_words)
    free = _Words(texts, ~repeated & ~_in_stock_phrases(texts), function_words)

    widespread = np.array([all_kinds and whole.span_all_kinds(one.holders, chance=1) for one in passages], bool)
    elsewhere = ~_covered(texts, [one for one, wide in zip(passages, widespread, strict=True) if wide])
    rest = _Words(texts, elsewhere, function_words)
    local = _Words(texts, elsewhere & repeated, function_words)
    mostly_forms = np.mean(np.diff(local.held.indptr) > 0) > 0.5

    def says_nothing(passage: Passage, is_widespread: bool) -> bool:
        holders = passage.holders
        if is_widespread:  # A footer, unless nothing else says what its documents are about.
            return rest.are_free_text(holders) or rest.say_something(holders, _ANSWER_WORDS)
        # Where most documents have one of several passages, those are footers only if they come last.
        if mostly_forms and not free.end_before(passage.entries):
            return False
        # A signature: its documents have a message, which does not take up its words.
        least = _ANSWER_WORDS if not mostly_forms and free.are_free_text(holders) else _MESSAGE_WORDS
        emptied = np.average(own.lengths[holders] == 0, weights=sample.copies[holders])
        has_message = emptied <= _BARE_SHARE and free.say_something(holders, least)
        return has_message and not own.echo(holders, local.shared_by(holders))

    return np.array([says_nothing(one, wide) for one, wide in zip(passages, widespread, strict=True)], bool)


def are_uninformative(
    texts: Field, copies: np.ndarray, common: Sequence[str], function_words: tuple[str, ...]
) -> np.ndarray:
    """(common,): which of these words, that most documents have, say nothing of the subject."""
    columns = {token: column for column, token in enumerate(texts.tokens.to_pylist())}
    whole = _Words(texts, np.ones(len(texts.ids), bool), function_words)
    by_word = whole.held.tocsc()
    holders = {word: by_word[:, [columns[word]]].indices for word in common if word in columns}
    widespread = tuple(word for word, rows in holders.items() if whole.span_all_kinds(rows, _CHANCE))
    rest = _Words(texts, ~among(texts.tokens, widespread)[texts.ids], function_words)
    emptied = copies * (rest.held @ (rest.is_content & (rest.documents > 1)) == 0)

    def says_nothing(rows: np.ndarray) -> bool:
        return emptied[rows].sum() <= _EMPTIED_SHARE * copies[rows].sum() and rest.say_something(rows, _ANSWER_WORDS)

    return np.array([word in widespread and says_nothing(holders[word]) for word in common], bool)


class _Words:
    """Which texts have which words, counting only the entries in a mask. `holders` are always rows of texts."""

    def __init__(self, texts: Field, entries: np.ndarray, function_words: tuple[str, ...]) -> None:
        self._texts = texts
        self._entries = entries
        self._is_function = among(texts.tokens, function_words)
        self.is_content = ~self._is_function & ~among(texts.tokens, ("#", ""))

    @cached_property
    def held(self) -> sp.csr_array:
        """(texts, tokens), of 0 and 1."""
        return self._matrix(self._entries)

    @cached_property
    def documents(self) -> np.ndarray:
        """(tokens,): how many texts have each."""
        return _column_counts(self.held)

    @cached_property
    def lengths(self) -> np.ndarray:
        """(texts,): each one's distinct content words."""
        return self.held @ self.is_content

    def end_before(self, entries: np.ndarray) -> bool:
        """Whether these entries mostly come after their texts' words, but for a name or so."""
        stops = self._texts.offsets[np.searchsorted(self._texts.offsets, entries, "right")]
        return bool(np.median(self._content_before[stops] - self._content_before[entries]) <= _ANSWER_WORDS)

    @cached_property
    def _content_before(self) -> np.ndarray:
        """(entries + 1,): how many content words come before each entry."""
        return np.concatenate([[0], np.cumsum(self._entries & self.is_content[self._texts.ids])])

    def are_free_text(self, holders: np.ndarray) -> bool:
        """Judged by the numbers of words alone, which is all that a small collection has to go by."""
        low, middle, high = np.quantile(self.lengths[holders], [0.1, 0.5, 0.9])
        return bool(middle >= _SLOT_WORDS or high - low >= _SLOT_SPREAD)

    def shared_by(self, holders: np.ndarray) -> np.ndarray:
        """The content words that most of the holders have."""
        return np.flatnonzero(self.is_content & (2 * _column_counts(self.held[holders]) > len(holders)))

    def span_all_kinds(self, holders: np.ndarray, chance: float) -> bool:
        """Whether most other texts are of a kind that the holders are too: they have no word that the holders lack.

        A lack that is likelier than `chance` to be an accident is not counted.
        """
        others = np.delete(np.arange(self.held.shape[0]), holders)
        if not len(others):
            return True
        words = np.flatnonzero(self.is_content & (self.documents >= LEAST_DOCUMENTS))
        inside = _column_counts(self.held[holders])[words]
        rare = _RARER * inside * len(others) < (self.documents[words] - inside) * len(holders)
        accident = bdtr(inside[rare], self.documents[words[rare]], len(holders) / self.held.shape[0])
        lacking = np.zeros(self.held.shape[1], np.int32)
        lacking[words[rare][accident <= chance]] = 1
        return bool(np.mean(self.held[_some(others)] @ lacking > 0) < 0.5)

    def say_something(self, holders: np.ndarray, least: int) -> bool:
        """Whether most holders have `least` words of a message, as against names and codes that fill a form's slots.

        Those are function words, and words that keep company with others. What nearly all holders have is the form's.
        """
        rows = self.held[_some(holders)]
        varying = _column_counts(rows) < 0.9 * rows.shape[0]

        def suffice(words: np.ndarray) -> bool:
            return bool(np.mean(rows @ (words & varying) >= least) >= 0.5)

        # Prose passes by its function words, which saves counting the pairs.
        return suffice(self._is_function) or suffice(self._is_function | self._keep_company)

    def echo(self, holders: np.ndarray, words: np.ndarray) -> bool:
        """Whether the holders use a fair part of these words more than the other texts do."""
        inside = _column_counts(self.held[holders])[words]
        echoed = _exceed(inside, self.documents[words], len(holders) / self.held.shape[0], _CHANCE)
        return bool(echoed.sum() >= max(2, _ECHOED_SHARE * len(words)))

    @cached_property
    def _keep_company(self) -> np.ndarray:
        """(tokens,): whether each is found with some other word far more often than chance."""
        texts = self._texts
        chosen = self._entries & (self.is_content & (self.documents > 2))[texts.ids]
        before = np.concatenate([[0], np.cumsum(chosen)])
        held = self._matrix(chosen & (before[:-1] - before[texts.offsets[:-1]][texts.rows()] < _PAIRED_WORDS))
        documents = _column_counts(held)
        pairs = sp.triu(held.T @ held, 1, "coo")
        first, second, together = (part[pairs.data > 2] for part in (pairs.row, pairs.col, pairs.data))
        rarer = np.minimum(documents[first], documents[second])
        commoner = np.maximum(documents[first], documents[second])
        # Each word has many partners to meet by chance.
        close = _exceed(together, rarer, commoner / held.shape[0], 0.01 / max(int(np.count_nonzero(documents)), 1))
        return np.isin(np.arange(len(documents)), [first[close], second[close]])

    def _matrix(self, entries: np.ndarray) -> sp.csr_array:
        texts = self._texts
        offsets = np.concatenate([[0], np.cumsum(entries)])[texts.offsets]
        shape = (len(offsets) - 1, len(texts.tokens))
        matrix = sp.csr_array((np.ones(offsets[-1], bool), texts.ids[entries], offsets), shape=shape)
        matrix.sum_duplicates()
        return matrix.astype(np.int32)


def _exceed(found: np.ndarray, trials: np.ndarray, share: np.ndarray | float, chance: float) -> np.ndarray:
    """Where `found` of `trials` has twice the odds of the expected `share`, and not by chance."""
    doubled = found * (1 - share) >= 2 * (trials - found) * share
    return doubled & (found > 0) & (bdtrc(found - 1, trials, share) < chance)


def _column_counts(held: sp.csr_array) -> np.ndarray:
    return np.bincount(held.indices, minlength=held.shape[1])


def _some(rows: np.ndarray) -> np.ndarray:
    return rows[:: len(rows) // _LOOKED_AT + 1]


def _covered(texts: Field, passages: Sequence[Passage]) -> np.ndarray:
    covered = np.zeros(len(texts.ids), bool)
    for passage in passages:
        covered[passage.entries] = True
    return covered


def _in_stock_phrases(texts: Field) -> np.ndarray:
    """Which entries are in three words that many texts have in a row, such as "thanks in advance"."""
    words = string_hashes(texts.tokens)[texts.ids]
    threes = (words[:-2] * MULTIPLIER + words[1:-1]) * MULTIPLIER + words[2:]
    distinct, counts = np.unique(threes, return_counts=True)
    starts = np.flatnonzero(is_in(threes, distinct[counts >= many(len(texts.offsets) - 1, _STOCK_SHARE)]))
    stock = np.zeros(len(words), bool)
    stock[ranges(starts, starts + 3)] = True
    return stock
