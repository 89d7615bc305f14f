"""A model's text pipeline: everything that turns tokens into rows of its Φ."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import scipy.sparse as sp

from hartm_spark.corpus.batch import Batch
from hartm_spark.corpus.boilerplate import Boilerplate
from hartm_spark.corpus.counting import Uses, summed
from hartm_spark.corpus.modalities import Modality
from hartm_spark.corpus.spoken import Spoken
from hartm_spark.corpus.tags import folded
from hartm_spark.errors import InputError, listing
from hartm_spark.text.grammar import root
from hartm_spark.text.hashed_tokens import are_hashed
from hartm_spark.text.interning import StringIndex
from hartm_spark.text.non_answers import are_non_answers
from hartm_spark.text.sequences import Matches, SequenceFinder, places_in
from hartm_spark.text.tokenizer import VERSION, Tokenizer
from hartm_spark.text.tokens import Field, TokenBatch, are_copies, ranges, string_hashes
from hartm_spark.vectors import unpacked

_LOCAL_WEIGHTS: dict[str, Any] = {"frequency": np.asarray, "binary": np.ones_like, "sqrt": np.sqrt, "log": np.log1p}


@dataclass(frozen=True)
class Pipeline:
    vocabulary: pa.Table  # modality, token, count, documents: a row per row of Φ
    modalities: tuple[Modality, ...]  # the main one first
    running_text: bool = False  # whether it was fitted on text, as against bags of words
    stop_words: tuple[str, ...] = ()  # those with a space are stop phrases
    weak_words: tuple[str, ...] = ()  # kept, but poor labels
    phrases: bool = False  # whether main tokens with a space are sequences of adjacent words
    lemmas: dict[str, str] = field(default_factory=dict)  # for each inflected form that was seen
    segmenter: str | None = None
    repeat_limit: float = 0
    tokenizer: int = VERSION
    local_weight: str = "frequency"
    global_weight: str = "none"
    global_weights: np.ndarray | None = None  # one per row
    dotless_i: bool = False  # see `Tokenizer`
    segmenters: tuple[str, ...] = ()  # see `Tokenizer`
    boilerplate: Boilerplate = field(default_factory=Boilerplate)
    forms: dict[str, str] = field(default_factory=dict)  # how tokens are usually written, where that differs
    modifiers: tuple[str, ...] = ()  # words that are used as adjectives or verbs
    correspondents: tuple[str, ...] = ()  # words of the names of people whose messages are quoted
    caseless: tuple[str, ...] = ()  # the modalities of tags, which match in any letter case
    spoken: Spoken = field(default_factory=Spoken)  # A model from before tokeniser 3 has no languages here.

    def __getstate__(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self.__dataclass_fields__}

    def __len__(self) -> int:
        return len(self.vocabulary)

    @property
    def main(self) -> Modality:
        return self.modalities[0]

    def modality(self, name: str | None) -> Modality:
        for modality in self.modalities:
            if name in (None, modality.name):
                return modality
        raise InputError(f"no modality {name!r}; the model has {listing(m.name for m in self.modalities)}")

    def row_of(self, token: str, modality: Modality) -> int | None:
        """The row of a token that a user has typed, in any letter case."""
        rows = self.rows[modality.name]
        row = rows.get(token, rows.get(self.tokenize.normalize(token)))
        if row is None and modality.name in self.caseless:
            found = int(self.rows_of(pa.array([token], pa.large_string()), modality)[0])
            return None if found < 0 else found
        if row is None and self.running_text and self.tokenizer > 1 and modality is self.main:
            words = self.tokenize.terms([token])[0].split(" ")
            return rows.get(" ".join(self.lemmas.get(word, word) for word in words))
        return row

    @property
    def tokenize(self) -> Tokenizer:
        return Tokenizer(self.tokenizer, self.segmenter, self.dotless_i, self.segmenters)

    def written(self, token: str) -> str:
        """A main token in its usual capitals and hyphens: "QCD", "many-body"."""
        return self.forms.get(token, token)

    def tokens(self, modality: Modality) -> pa.Array:
        return self.vocabulary["token"][modality.rows].combine_chunks()

    @cached_property
    def kappa(self) -> np.ndarray:
        """κ_m of each row."""
        sizes = [modality.stop - modality.start for modality in self.modalities]
        return np.repeat([modality.coefficient for modality in self.modalities], sizes).astype(np.float32)

    @cached_property
    def unigram(self) -> np.ndarray:
        """p(w) within each modality, from the raw counts."""
        return self.within_modalities(self.vocabulary["count"].to_numpy())

    def within_modalities(self, n_w: np.ndarray) -> np.ndarray:
        shares = np.maximum(n_w, 1e-12).astype(np.float32)
        for modality in self.modalities:
            shares[modality.rows] /= shares[modality.rows].sum(dtype=np.float64)
        return shares

    @cached_property
    def weak(self) -> np.ndarray:
        """Which rows are weak words."""
        weak = np.zeros(len(self), bool)
        weak[self.main.rows] = among(self.tokens(self.main), self.weak_words)
        return weak

    def roots(self) -> tuple[np.ndarray, np.ndarray]:
        """See `WordRows`. Only running text has forms and phrases."""
        rows, are_phrases = np.arange(len(self), dtype=np.int32), np.zeros(len(self), bool)
        if self.running_text:
            firsts: dict[tuple[str, ...], int] = {}
            for row, token in enumerate(self.tokens(self.main).to_pylist(), self.main.start):
                rows[row] = firsts.setdefault(tuple(map(root, token.split(" "))), row)
                are_phrases[row] = " " in token
        return rows, are_phrases

    def encode(self, batch: TokenBatch) -> Batch:
        """The weighted n_dw that EM reads."""
        matrix = self.limited(batch)
        matrix.data = self.locally_weighted(matrix)
        if self.global_weights is not None:
            matrix.data *= self.global_weights[matrix.indices]
            matrix.eliminate_zeros()
        vectors = unpacked(batch.columns)
        if vectors is not None and (text := batch.named(self.main.name).fields.get(self.main.name)):
            vectors = vectors * ~self._are_non_answers(text)[:, None]
        return Batch.of(matrix, batch.keys, batch.weights(), vectors).marking(are_copies(batch.columns))

    def locally_weighted(self, matrix: sp.csr_array) -> np.ndarray:
        """l_dw for each entry."""
        if self.local_weight != "max":
            return _LOCAL_WEIGHTS[self.local_weight](matrix.data)
        modality = np.searchsorted([one.stop for one in self.modalities], matrix.indices, "right")
        cells = matrix.tocoo().row.astype(np.int64) * len(self.modalities) + modality
        most = np.zeros(matrix.shape[0] * len(self.modalities), np.float32)
        np.maximum.at(most, cells, matrix.data)
        return matrix.data / (2 * most[cells]) + np.float32(0.5)

    def limited(self, batch: TokenBatch) -> sp.csr_array:
        """Count each document's known tokens, with each count capped by `repeat_limit`."""
        matrix = self.count(batch)
        if self.repeat_limit:
            # A long document may repeat a word more often than a short one.
            distinct = np.diff(matrix.indptr)
            limits = np.maximum(self.repeat_limit, np.floor(distinct * self.repeat_limit / 300)).astype(np.float32)
            np.minimum(matrix.data, np.repeat(limits, distinct), out=matrix.data)
        return matrix

    def count(self, batch: TokenBatch) -> sp.csr_array:
        """The raw n_dw, documents x rows of Φ."""
        fields = batch.named(self.main.name).fields
        parts = []
        for modality in self.modalities:
            found = self.text_of(batch) if modality is self.main else fields.get(modality.name)
            if found is None:
                continue
            parts.append(Uses.in_field(found, self.rows_of(found.tokens, modality)))
            if self.phrases and modality is self.main and found.joined is not None:
                starts, _, rows = self.phrase_matches(found)
                parts.append(Uses.of(np.searchsorted(starts, found.offsets), np.arange(len(rows)), rows))
        return summed(parts, (len(batch), len(self)))

    def text_of(self, batch: TokenBatch, documents: np.ndarray | None = None) -> Field | None:
        """The main field, of all documents or those in a mask, with what says nothing blanked out.

        That is boilerplate, stop phrases, non-answers, and the function words that only one language drops.
        """
        text = batch.named(self.main.name).fields.get(self.main.name)
        if text is not None and documents is not None and not documents.all():
            text = text.documents(documents).without_unused()
        if text is None or text.joined is None:
            return text
        silent = self._are_non_answers(text)
        omitted = [self.boilerplate.entries(text), self.spoken.entries(text)]
        omitted.append(ranges(text.offsets[:-1][silent], text.offsets[1:][silent]))
        if self._stop_phrases:
            starts, stops, _ = self._stop_phrases.find(text, across_punctuation=True)
            omitted.append(ranges(starts, stops))
        return text.blanked(np.concatenate(omitted))

    def _are_non_answers(self, text: Field) -> np.ndarray:
        if self.tokenizer < 3 or text.joined is None:
            return np.zeros(len(text.offsets) - 1, bool)
        return are_non_answers(text)

    def are_stop_words(self, tokens: pa.Array) -> np.ndarray:
        """For the tokens of running text."""
        return self._stop_index.places(tokens) >= 0

    @cached_property
    def _stop_index(self) -> StringIndex:
        return StringIndex(pa.array(sorted(set(self.stop_words) - {""}), pa.large_string()))

    def lemmatized(self, text: Field) -> Field:
        """The field with each token as its lemma, so that its `tokens` may repeat."""
        if not self.lemmas:
            return text
        lemmas = [self.lemmas.get(token, token) for token in text.tokens.to_pylist()]
        return replace(text, tokens=pa.array(lemmas, pa.large_string()))

    def phrase_matches(self, text: Field) -> Matches:
        """Where the vocabulary's phrases stand. Their `sequences` are rows of Φ."""
        finder, rows = self._phrases
        matches = finder.find(self.lemmatized(text))
        return matches._replace(sequences=rows[matches.sequences])

    def rows_of(self, tokens: pa.Array, modality: Modality) -> np.ndarray:
        """The row of Φ for each token, or -1."""
        spellings, rows = self._spellings[modality.name]
        numbers = rows.take(spellings.places(folded(tokens) if modality.name in self.caseless else tokens))
        if (hidden := are_hashed(tokens)).any():
            hashes, rows = self._hashes[modality.name]
            numbers[hidden] = rows.take(places_in(hashes, string_hashes(tokens.filter(hidden))))
        return numbers

    @cached_property
    def _hashes(self) -> dict[str, tuple[np.ndarray, np.ndarray]]:
        """Like `_spellings`, with the spellings' hashes in ascending order."""
        found = {}
        for name, rows in self.rows.items():
            if self.running_text and name != self.main.name:  # Beside running text, tags are hashed in lower case.
                rows = {token.casefold(): row for token, row in rows.items()} | rows
            hashes = string_hashes(pa.array(list(rows), pa.large_string()))
            order = np.argsort(hashes)
            found[name] = hashes[order], np.append(np.fromiter(rows.values(), np.int32)[order], np.int32(-1))
        return found

    def with_tags_respelled(self, batch: TokenBatch) -> TokenBatch:
        """Each known tag as the vocabulary spells it."""
        fields = dict(batch.fields)
        for name in fields.keys() & self.caseless:
            rows = self.rows_of(fields[name].tokens, self.modality(name))
            known = self.vocabulary["token"].take(pa.array(rows, mask=rows < 0)).combine_chunks()
            spellings = pc.coalesce(known, fields[name].tokens)
            fields[name] = Field.of(spellings, fields[name].offsets, fields[name].ids, counts=fields[name].counts)
        return replace(batch, fields=fields)

    @cached_property
    def _spellings(self) -> dict[str, tuple[StringIndex, np.ndarray]]:
        """`rows`, as arrays. Each modality's rows end with -1, for the tokens that are not found."""
        found = {m.name: (self.tokens(m), np.arange(m.start, m.stop)) for m in self.modalities}
        found |= {name: (folded(tokens), rows) for name, (tokens, rows) in found.items() if name in self.caseless}
        if self.lemmas:
            main = self.rows[self.main.name]
            found[self.main.name] = pa.array(list(main), pa.large_string()), np.fromiter(main.values(), np.int32)
        return {
            name: (StringIndex(tokens), np.append(rows, -1).astype(np.int32)) for name, (tokens, rows) in found.items()
        }

    @cached_property
    def rows(self) -> dict[str, dict[str, int]]:
        """Each modality's spellings, with their rows of Φ."""
        rows = {
            m.name: dict(zip(self.tokens(m).to_pylist(), range(m.start, m.stop), strict=True)) for m in self.modalities
        }
        main = rows[self.main.name]
        main.update({form: main[lemma] for form, lemma in self.lemmas.items() if lemma in main})
        return rows

    @cached_property
    def _stop_phrases(self) -> SequenceFinder | None:
        phrases = [word for word in self.stop_words if " " in word]
        return SequenceFinder(phrases) if phrases and self.tokenizer > 1 else None

    @cached_property
    def _phrases(self) -> tuple[SequenceFinder, np.ndarray]:
        """A finder of the phrases, and each one's row."""
        tokens = self.tokens(self.main)
        rows = np.flatnonzero(pc.match_substring(tokens, " ").to_numpy(zero_copy_only=False))
        phrases = dict(zip(tokens.take(rows).to_pylist(), rows.tolist(), strict=True))
        if self.tokenizer == 1:  # There, a phrase is two words that the vocabulary holds.
            words = set(tokens.to_pylist())
            phrases = {one: row for one, row in phrases.items() if one.count(" ") == 1 and {*one.split(" ")} <= words}
        return SequenceFinder(list(phrases)), np.array(list(phrases.values()), np.int32)


def among(tokens: pa.Array, words: tuple[str, ...]) -> np.ndarray:
    """Which tokens are in a list of normalised words. Bags of words come in any letter case."""
    plain = pc.replace_substring(pc.utf8_lower(tokens), "ё", "е")
    return pc.is_in(plain, pa.array(words, pa.large_string())).to_numpy(zero_copy_only=False)
