"""Find the languages of a collection, and which of their function words are real words in another."""

import logging
from collections import Counter
from collections.abc import Callable

import numpy as np
import stopwordsiso

from hartm_spark.corpus.discovery.sample import Sample
from hartm_spark.corpus.pipeline import Pipeline
from hartm_spark.corpus.spoken import Spoken
from hartm_spark.errors import listing
from hartm_spark.numeric import scramble
from hartm_spark.text import languages
from hartm_spark.text.identifying import identified
from hartm_spark.text.tokenizer import Tokenizer
from hartm_spark.text.tokens import Field

log = logging.getLogger(__name__)

_MOST_ASKED = 5000  # documents
_FAIR_SHARE = 0.002  # of the documents. Fewer get no topic of their own, even among hundreds.
_FEW = 3  # So few documents may be the library's mistakes,
_LARGE_SHARE = 0.05  # unless they are so large a part of a small collection.
_MEANT = 0.005  # the least share of a function word's documents that must use it in another language


def find_spoken(
    asked: tuple[str, ...],
    sample: Callable[[], Sample] | None,
    tokenizer: Tokenizer,
    model: Pipeline | None,
) -> Spoken:
    """The languages that are `asked` for, with those of the texts in place of "auto".

    Bags of words have no `sample`. An update keeps the languages of its `model`, and the rows.
    """
    named = [name for name in asked if name not in (languages.AUTO, languages.NO_LANGUAGE)]
    old = model.spoken if model else Spoken()
    found = _fair_shares(sample()) if sample and languages.AUTO in asked else {}
    spoken = tuple(dict.fromkeys([*old.languages, *named, *found])) or (("en",) if languages.AUTO in asked else ())
    if spoken == old.languages:
        return old
    if found and spoken != ("en",):
        log.info("Languages: %s", listing(f"{name} ({share:.1%})" for name, share in found.items()))
    if len(spoken) < 2 or tokenizer.version < 3 or not sample:
        return Spoken(spoken)

    lists = {name: tuple(sorted(languages.stop_words(name, tokenizer))) for name in spoken}
    lists |= old.function_words
    # English is quoted in every language, and its list is short.
    candidates = {word for words in lists.values() for word in words} - set(lists.get("en", ()))
    shared = candidates & _meant_elsewhere(Spoken(spoken, lists), sample().texts)
    if model is None:
        return Spoken(spoken, lists, tuple(sorted(shared)), tuple(sorted(shared)))
    # A model's stop words are fixed, so all the words of a new language are local.
    settled = {word for name in old.languages for word in lists[name]}
    added = {word for words in lists.values() for word in words} - settled
    shared = {word for word in added & candidates if word in shared or word in model.rows[model.main.name]}
    return Spoken(spoken, lists, tuple(sorted({*old.shared, *shared})), tuple(sorted({*old.local, *added})))


def _fair_shares(sample: Sample) -> dict[str, float]:
    """The languages that have stop words and a fair share of the documents, with that share, the commonest first."""
    count = len(sample.copies)
    draws = scramble(np.arange(1, count + 1, dtype=np.uint64)) / 2.0**64
    found = identified(sample.texts.documents(draws * count < _MOST_ASKED), ("en",))
    # English needs no proof, since it is what a text without any function word is taken for.
    documents = Counter(found.languages[found.sure | (found.languages == "en")])
    shares = {name: number / len(found.sure) for name, number in documents.items() if stopwordsiso.has_lang(name)}
    return {
        name: shares[name]
        for name in sorted(shares, key=lambda name: (-shares[name], name))
        if shares[name] >= (_FAIR_SHARE if documents[name] > _FEW else _LARGE_SHARE)
    }


def _meant_elsewhere(spoken: Spoken, texts: Field) -> set[str]:
    """The function words that stand, with no other of their language, in texts that have another language's."""
    lists = spoken.lists(texts.tokens)
    listed = (lists.sum(0) > 0)[texts.ids]
    pairs = np.unique(texts.rows()[listed].astype(np.int64) * len(texts.tokens) + texts.ids[listed])
    documents, words = np.divmod(pairs, len(texts.tokens))
    size = len(texts.offsets) - 1
    # Languages share some words, such as "in". Those count for none.
    is_telling = (lists.sum(0) == 1)[words]
    telling = np.array([np.bincount(documents, one[words] & is_telling, size) for one in lists])
    own = lists[:, words]
    beside = (telling[:, documents] * own).sum(0) - is_telling
    foreign = (telling[:, documents] * ~own).max(0)
    meant = np.bincount(words, (beside == 0) & (foreign >= 2), len(texts.tokens))
    is_meant = (meant > 0) & (meant >= _MEANT * np.bincount(words, minlength=len(texts.tokens)))
    return set(texts.tokens.filter(is_meant).to_pylist())
