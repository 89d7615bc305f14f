"""Choose the words and phrases of topics' names. docs/text.md gives the rules."""

import math
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import reduce
from itertools import chain
from typing import NamedTuple

import numpy as np

from hartm_spark.analysis.occurrences import TENTH, Occurrences
from hartm_spark.corpus.pipeline import Pipeline, among
from hartm_spark.text import grammar
from hartm_spark.text.languages import filler_words

WEAK_LIFT = 8.0  # A weak word must be this much likelier in a topic than elsewhere to count in full.
_NAME_TERMS = 3
_NAME_LENGTH = 52  # characters
_SHORTLIST = 40  # terms of a topic, among which its name is chosen
_USUAL_REPEATS = 3.0  # in one document; a word with more is frequent because of a few documents
_ONCE = 1.2  # A token with fewer repeats in a document, on average, is said once.
_LONG_TEXTS = 1.4  # That tells something only in texts whose tokens have more repeats than this.
_MINOR = 0.2  # of the probability of the topic's likeliest term
_FRAGMENT = 0.8  # A word that begins a phrase in more of its uses, as "San" does, does not stand alone.
_TELLING = 0.3  # A term whose kind and spread leave it less of its score is filler, however many documents have it.
_RARE_FORM = 0.4  # A plural is shown rather than its singular, unless only that is in enough documents by itself.
_MOST = 2 / 3  # of a topic's documents, which a name aims to cover. A higher aim brings in generic words.
_LEAST_COVERAGE = 0.01  # of that aim, so that a topic gets a name even if its documents have none of its words
_NEARLY = 0.75  # Where no term is in enough documents, those with this much of the best one's share are taken.
_GERMAN_CAPITALS = 0.35  # of the running words; with more, a capital does not mark a proper name
_NOT_PROSE = re.compile(r"^<.*>$|^[.,;:!?()\"'«»-]+$|/.*/")  # a placeholder, punctuation or a path

# Factors of a term's score.
_PHRASE = 1.5  # A phrase says more than its words.
_MODIFIER = 0.55  # An adjective or a verb does not stand alone.
_NOT_A_SUBJECT = 0.5  # an author, a symbol, a stock phrase or a fragment
_FILLER = 0.15  # a word that says nothing, or no word at all
_IN_PARENT = 0.8  # The parent's name says it already.
_IN_SIBLING = 0.5  # It would not tell two siblings apart.
_SHARED_WORD = 0.7  # a phrase that repeats a word of the name so far
_CORRESPONDENT = 0.3  # the name of someone who writes the messages
_THIRD_PROPER_NAME = 0.7  # Proper names alone do not say what a topic is about.
_WORTH_SHOWING = 0.2  # of the first term's score

Stems = tuple[str, ...]
"""Of a term's words. They are the same for all its forms."""


class Term(NamedTuple):
    """A word or a phrase, in all its inflected forms."""

    text: str  # as a name shows it
    stems: Stems
    probability: float  # in the topic
    score: float
    worth: float  # from 0 to 1: how well its kind of word serves in a name
    is_proper: bool = False  # a proper name or an abbreviation
    covered: np.ndarray = np.ones(1)  # the weight of each of the topic's documents that has it, and 0 for the others


def distinctness(inside: np.ndarray, outside: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each token's score and lift, from its probabilities in a topic and outside it."""
    lift = inside / (outside + 0.02 * inside)
    return np.sqrt(inside) * np.log1p(lift), lift


class Wording:
    """Ranks the terms of one model's topics."""

    def __init__(self, pipeline: Pipeline) -> None:
        self._pipeline = pipeline
        self._modifiers = set(pipeline.modifiers)
        self._weak = set(pipeline.weak_words)
        self._filler = filler_words()
        self._authors = _authors(pipeline)
        self._correspondents = set(pipeline.correspondents)
        self._marks_proper_names = _capitalised_share(pipeline) < _GERMAN_CAPITALS
        counts = pipeline.vocabulary["count"].to_numpy()
        documents = np.maximum(pipeline.vocabulary["documents"].to_numpy(), 1)
        self._repeats = counts / documents
        # A long text comes back to its subject, but says its author's name or a stock phrase only once.
        self._said_once = (self._repeats < _ONCE) & (counts.sum() > _LONG_TEXTS * documents.sum())
        # Ready-made tokens are words of a language only if the user has named one.
        self._is_language = pipeline.running_text or bool(pipeline.weak_words)
        self._stems: dict[str, Stems] = {}
        # What follows is filled in as tokens are met, and kept for all topics. A term's number stands for its stems.
        self._numbers: dict[Stems, int] = {}
        self._parts: dict[int, list[int]] = {}  # of a phrase: the numbers of the words and shorter phrases in it
        self._number_of_row = np.full(len(pipeline), -1)
        self._words_of_row = np.zeros(len(pipeline), int)
        self._worth_of_row = np.full(len(pipeline), np.nan)

    def stems(self, token: str) -> Stems:
        if token not in self._stems:
            self._stems[token] = tuple(map(grammar.stem, token.split(" "))) if self._is_language else (token,)
        return self._stems[token]

    def stems_in(self, name: str) -> set[Stems]:
        """The terms of a finished name, which a user may have given."""
        terms = name.split(", ")
        return set(map(self.stems, self._pipeline.tokenize.terms(terms) if self._pipeline.running_text else terms))

    def terms(
        self, tokens: list[str], rows: np.ndarray, inside: np.ndarray, outside: np.ndarray, found: Occurrences
    ) -> list[Term]:
        """Those that enough of the topic's documents have, the best first.

        The arguments hold each candidate's token, row of Φ, probabilities in and outside the topic, and occurrences.
        """
        if not tokens:
            return []
        numbers = self._term_numbers(tokens, rows)
        order = np.argsort(-inside, kind="stable")
        term_of, firsts = _in_order_of_appearance(numbers[order])
        firsts = order[firsts]  # each term's likeliest form
        within = np.bincount(term_of, inside[order]).astype(np.float64)
        scores, lifts = distinctness(within, np.bincount(term_of, outside[order]))
        scores *= np.minimum(1, _USUAL_REPEATS / np.maximum(self._repeats[rows[firsts]], 1)) ** 0.25

        shown = firsts.copy()
        usage = inside * np.where(found.shares() < found.least, _RARE_FORM, 1)
        for term in np.flatnonzero(np.bincount(term_of) > 1).tolist():
            forms = order[term_of == term].tolist()
            shown[term] = max(forms, key=lambda place: usage[place] * grammar.form_preference(tokens[place]))
        worths = self._worths([tokens[place] for place in shown.tolist()], rows[shown], lifts)
        sizes = self._words_of_row[rows[firsts]]
        said_once = np.bincount(term_of, ~self._said_once[rows[order]]) == 0
        worths[(sizes > 1) & (within < _MINOR * within.max(initial=0)) & said_once] *= _NOT_A_SUBJECT
        if self._correspondents and (people := self._people(tokens, inside)):
            worths[[not people.isdisjoint(tokens[place].split(" ")) for place in shown.tolist()]] *= _CORRESPONDENT
        worths[self._leading_shares(numbers[firsts], sizes, within, worths) > _FRAGMENT] *= _NOT_A_SUBJECT

        found = found.of_terms(term_of[np.argsort(order)])
        shares = found.shares()
        own = np.maximum(1 - found.elsewhere / np.maximum(shares, 1e-9), _FILLER)  # 0.5 if twice as common as elsewhere
        scores *= own
        true = _frequent(shares, found.least, worths * own > _TELLING, lambda at: self._is_proper(tokens[shown[at]]))
        final = np.zeros(len(firsts))
        final[true] = self._final_scores(*(one[true] for one in (numbers[firsts], sizes, within, scores, worths)))

        best = true[np.argsort(-final[true], kind="stable")[:_SHORTLIST]].tolist()
        return [self._term(tokens[shown[at]], within[at], final[at], worths[at], found.covered(at)) for at in best]

    def _term(self, token: str, probability: float, score: float, worth: float, covered: np.ndarray) -> Term:
        written = self._pipeline.written(token)
        return Term(written, self.stems(token), probability, score, worth, self._is_proper(token), covered)

    def _is_proper(self, token: str) -> bool:
        last = self._pipeline.written(token).rpartition(" ")[2]
        return self._marks_proper_names and last != last.lower()

    def _term_numbers(self, tokens: list[str], rows: np.ndarray) -> np.ndarray:
        """A number for each token. The forms of one word or phrase share theirs."""
        for place in np.flatnonzero(self._number_of_row[rows] < 0).tolist():
            stems = self.stems(tokens[place])
            size = len(stems)
            self._number_of_row[rows[place]] = number = self._number(stems)
            self._words_of_row[rows[place]] = size
            if size > 1:
                parts = (stems[at : at + length] for length in range(1, size) for at in range(size - length + 1))
                self._parts[number] = list(map(self._number, parts))
        return self._number_of_row[rows]

    def _number(self, stems: Stems) -> int:
        return self._numbers.setdefault(stems, len(self._numbers))

    def _worths(self, tokens: list[str], rows: np.ndarray, lifts: np.ndarray) -> np.ndarray:
        """`_worth`, found once for all topics. Only where a token ends in a weak word does its lift count."""
        worths = self._worth_of_row[rows]
        for place in np.flatnonzero(np.isnan(worths)).tolist():
            token = tokens[place]
            worths[place] = self._worth(token, float(lifts[place]))
            if token not in self._weak and token.rpartition(" ")[2] not in self._weak:
                self._worth_of_row[rows[place]] = worths[place]
        return worths

    def _leading_shares(
        self, numbers: np.ndarray, sizes: np.ndarray, within: np.ndarray, worths: np.ndarray
    ) -> np.ndarray:
        """How much of each term's use is as the first word of a phrase. The arguments are as in `_final_scores`."""
        leading: defaultdict[int, float] = defaultdict(float)
        pairs = (sizes == 2) & (worths > _FILLER)
        for phrase, probability in zip(numbers[pairs].tolist(), within[pairs].tolist(), strict=True):
            leading[self._parts[phrase][0]] += probability
        return np.array([leading[number] for number in numbers.tolist()]) / within

    def _final_scores(
        self, numbers: np.ndarray, sizes: np.ndarray, within: np.ndarray, plain_scores: np.ndarray, worths: np.ndarray
    ) -> np.ndarray:
        """A phrase takes over the score of a word or shorter phrase, as far as the topic uses that within it.

        The arguments hold each term's number, count of words, probability, score and worth.
        """
        terms = numbers.tolist()
        places = dict(zip(terms, range(len(terms)), strict=True))
        probabilities = within.tolist()
        scores = plain_scores.tolist()
        absorbed = np.zeros(len(terms))
        for phrase in np.argsort(sizes, kind="stable")[np.count_nonzero(sizes == 1) :].tolist():
            scores[phrase] *= _PHRASE
            for number in self._parts[terms[phrase]]:
                if (part := places.get(number)) is not None and worths[phrase] > _FILLER:
                    share = min(probabilities[phrase] / probabilities[part], 1)
                    scores[phrase] = max(scores[phrase], scores[part] * math.sqrt(min(share / 0.5, 1)))
                    absorbed[part] = max(absorbed[part], share)
        return np.array(scores) * worths * np.sqrt(1 - 0.9 * absorbed)

    def _people(self, tokens: list[str], inside: np.ndarray) -> set[str]:
        """The correspondents among a topic's tokens, with the first names that it often uses for them."""
        people = self._correspondents.intersection(word for token in tokens for word in token.split(" "))
        probability = dict(zip(tokens, inside.tolist(), strict=True))
        for token in tokens:
            first, _, last = token.partition(" ")
            is_full_name = last in self._correspondents and self._pipeline.written(token).istitle()
            if is_full_name and probability[token] > _MINOR * probability.get(first, math.inf):
                people.add(first)
        return people

    def _worth(self, token: str, lift: float) -> float:
        if not self._is_language:
            return 1.0
        words = token.split(" ")
        written = self._pipeline.written(token)
        if words[0] in self._filler or words[-1] in self._filler or _NOT_PROSE.search(written):
            return _FILLER
        if len(words) > 1:
            if grammar.looks_like_modifier(words[-1]):
                return _MODIFIER
            return 0.8 if words[-1] in self._weak and lift < WEAK_LIFT else 1.0
        worth = 1.0
        if token in self._weak and not written.isupper():
            worth = min(1, lift / WEAK_LIFT) * 0.7
        if token in self._modifiers or grammar.looks_like_modifier(token):
            worth *= _MODIFIER if written == token else math.sqrt(_MODIFIER)
        # An author may be called White or Young, so a word that the text writes in lower case is not taken for one.
        is_author = token in self._authors and (written != token or not self._pipeline.running_text)
        return worth * (_NOT_A_SUBJECT if is_author or grammar.looks_like_symbol(written) else 1)


def _frequent(shares: np.ndarray, least: float, telling: np.ndarray, is_proper: Callable[[int], bool]) -> np.ndarray:
    """The places of the terms that a name may have: those that are `telling`, and in enough documents.

    A topic of many small subjects may have none. Its most frequent ones then serve better than filler would.
    """
    places = np.flatnonzero(telling) if telling.any() else np.arange(len(shares))
    places = places[np.argsort(-shares[places], kind="stable")]
    best = shares[places[0]]
    bar = least if best >= least else _NEARLY * best
    count = int(np.count_nonzero(shares[places] >= bar))
    is_lone_person = count == 1 and best < _MOST / 2 and is_proper(places[0])
    if best < TENTH or is_lone_person:  # One term would pass for the whole of a broad subject.
        count = max(count, _NAME_TERMS)
    return np.sort(places[:count])


def _authors(pipeline: Pipeline) -> set[str]:
    """The words of the authors' names. A text that is signed is about its subject, not its author."""
    names = (pipeline.tokens(one).to_pylist() for one in pipeline.modalities[1:] if "author" in one.name.lower())
    return {word for name in chain.from_iterable(names) for word in re.findall(r"[^\W_]{3,}", name.lower())}


def _capitalised_share(pipeline: Pipeline) -> float:
    """The share of the text's tokens that are usually written with a capital. 1 where there are no capitals to read."""
    if not pipeline.forms:
        return 1.0
    counts = pipeline.vocabulary["count"].to_numpy()[pipeline.main.rows]
    capitalised = among(pipeline.tokens(pipeline.main), tuple(word for word in pipeline.forms if " " not in word))
    return float(counts[capitalised].sum() / max(counts.sum(), 1))


def _in_order_of_appearance(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Number the distinct values as they first appear. Returns each value's number, and each number's first place."""
    _, firsts, distinct = np.unique(values, return_index=True, return_inverse=True)
    return firsts.argsort().argsort()[distinct], np.sort(firsts)


def choose_names(
    candidates: Mapping[int, list[Term]],
    parents: Mapping[int, set[Stems]],
    given: Mapping[int, set[Stems]],
    edges: np.ndarray,
    retired: Iterable[set[Stems]] = (),
) -> dict[int, str]:
    """Name some topics of a level together, so that a term goes to the sibling that it suits best.

    Topics are given by their columns. `parents` holds the terms in each one's parents' names, `given` the terms of
    the topics that have names already, and `edges` (topics x parents) is above 0 where there is an edge.
    No topic gets just the terms of a `retired` name.
    """
    chosen: dict[int, list[Term]] = {topic: [] for topic in candidates}
    used: list[set[Stems]] = [set() for _ in range(edges.shape[1])]  # by each parent's children
    families = [[used[parent] for parent in np.flatnonzero(row > 0)] for row in edges]
    for topic, stems_given in given.items():
        for family in families[topic]:
            family.update(stems_given)
    order = sorted(candidates, key=lambda topic: -max((term.score for term in candidates[topic]), default=0))
    for _ in range(_NAME_TERMS):
        for topic in order:
            own = {term.stems for term in candidates[topic]}
            nearby = set().union(*(own & family for family in families[topic]))
            if term := _next_term(candidates[topic], chosen[topic], parents[topic], nearby):
                chosen[topic].append(term)
                for family in families[topic]:
                    family.add(term.stems)

    taken = set(map(frozenset, [*given.values(), *retired]))
    for topic, terms in chosen.items():
        spare = (term for term in candidates[topic] if _overlap(term, terms) == 1)
        while (stems := frozenset(term.stems for term in terms)) in taken or stems <= parents[topic]:
            if (other := next(spare, None)) is None:
                break
            terms[_NAME_TERMS - 1 :] = [other]
        taken.add(stems)
    return {topic: ", ".join(term.text for term in terms) for topic, terms in chosen.items()}


def _next_term(
    candidates: list[Term], chosen: list[Term], in_parent: set[Stems], in_sibling: set[Stems]
) -> Term | None:
    room = _NAME_LENGTH - sum(len(term.text) + 2 for term in chosen) if chosen else math.inf
    # One of the parent's terms may say where the child belongs; a second would only repeat the parent.
    parent_factor = 0.1 if any(term.stems in in_parent for term in chosen) else _IN_PARENT
    # A list of proper names needs one common word to say what they have in common.
    proper_factor = _THIRD_PROPER_NAME if sum(term.is_proper for term in chosen) >= 2 else 1
    best = None
    covered = reduce(np.maximum, (term.covered for term in chosen), np.zeros(1))
    so_far = float(covered.sum())
    best_score = _WORTH_SHOWING * chosen[0].score * _coverage_factor(so_far, len(chosen) + 1) if chosen else 0
    for term in candidates:
        if term.score <= best_score:
            break
        score = term.score * _overlap(term, chosen) * (len(term.text) <= room)
        score *= (parent_factor if term.stems in in_parent else 1) * (_IN_SIBLING if term.stems in in_sibling else 1)
        score *= proper_factor if term.is_proper else 1
        if score > best_score:
            gain = float(np.maximum(covered, term.covered).sum()) - so_far
            score *= _coverage_factor(so_far + gain * term.worth, len(chosen) + 1)
        if score > best_score:
            best = term
            best_score = score
    return best


def _coverage_factor(covered: float, terms: int) -> float:
    """1 if a name of so many terms is on its way to cover most documents. Each later term is pressed harder."""
    aim = 1 - (1 - _MOST) ** (terms / _NAME_TERMS)
    return min(max(covered / aim, _LEAST_COVERAGE), 1) ** terms


def _overlap(term: Term, chosen: Sequence[Term]) -> float:
    """1 if a term adds only new words, and 0 if it repeats a chosen one. "Dark matter, dark energy" is in between."""
    factor = 1.0
    for other in chosen:
        if _letters(term) == _letters(other):  # "e-mail" and "email"
            return 0.0
        shared = [(a, b) for a in term.stems for b in other.stems if grammar.related(a, b)]
        if shared:
            parallel = shared in ([(term.stems[0], other.stems[0])], [(term.stems[-1], other.stems[-1])])
            factor *= _SHARED_WORD if parallel and min(len(term.stems), len(other.stems)) > 1 else 0
    return factor


def _letters(term: Term) -> str:
    return "".join(term.stems).replace("-", "")
