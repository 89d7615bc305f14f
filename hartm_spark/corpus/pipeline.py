"""A model's text pipeline: everything that turns tokens into rows of its Φ."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import scipy.sparse as sp

from hartm_spark.corpus.batch import Batch
from hartm_spark.corpus.census import tally_of
from hartm_spark.errors import InputError, listing
from hartm_spark.text import tokenizer
from hartm_spark.text.tokens import Field, TokenBatch

_LOCAL_WEIGHTS: dict[str, Any] = {"frequency": np.asarray, "binary": np.ones_like, "sqrt": np.sqrt, "log": np.log1p}


@dataclass(frozen=True)
class Modality:
    name: str
    start: int  # its rows of Φ are start:stop
    stop: int
    coefficient: float = 1.0  # κ_m

    @property
    def rows(self) -> slice:
        return slice(self.start, self.stop)


@dataclass(frozen=True)
class Pipeline:
    vocabulary: pa.Table  # modality, token, count, documents: a row per row of Φ
    modalities: tuple[Modality, ...]  # the main one first
    running_text: bool = False  # whether it was fitted on text, as against bags of words
    stop_words: tuple[str, ...] = ()
    weak_words: tuple[str, ...] = ()  # kept, but poor labels
    phrases: bool = False  # whether main tokens with a space are pairs of adjacent words
    lemmas: dict[str, str] = field(default_factory=dict)
    segmenter: str | None = None
    repeat_limit: float = 0
    tokenizer: int = tokenizer.VERSION
    local_weight: str = "frequency"
    global_weight: str = "none"
    global_weights: np.ndarray | None = None  # one per row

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
        return rows.get(token, rows.get(tokenizer.normalize(token)))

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

    def encode(self, batch: TokenBatch) -> Batch:
        matrix = self.limited(batch)
        matrix.data = self.locally_weighted(matrix)
        if self.global_weights is not None:
            matrix.data *= self.global_weights[matrix.indices]
            matrix.eliminate_zeros()
        return Batch.of(matrix, batch.keys, batch.weights())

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
        """Count each document's known tokens, and hold back runaway repeats."""
        matrix = self.count(batch)
        if self.repeat_limit:
            # A long document may repeat a word more often than a short one.
            distinct = np.diff(matrix.indptr)
            limits = np.maximum(self.repeat_limit, np.floor(distinct * self.repeat_limit / 300)).astype(np.float32)
            np.minimum(matrix.data, np.repeat(limits, distinct), out=matrix.data)
        return matrix

    def count(self, batch: TokenBatch) -> sp.csr_array:
        """The raw n_dw."""
        fields, shape = batch.named(self.main.name).fields, (len(batch), len(self))
        total = sp.csr_array(shape, dtype=np.float32)
        for modality in self.modalities:
            if (found := fields.get(modality.name)) is None:
                continue
            words = self.numbers(found, modality).take(found.ids)
            known = np.flatnonzero(words >= 0)
            indptr = np.searchsorted(known, found.offsets).astype(np.int32)
            part = sp.csr_array((found.weights()[known], words[known], indptr), shape=shape)
            if self.phrases and modality is self.main and found.joined is not None:
                part = _sorted(part) + _sorted(self._phrase_counts(found, words))
            total = total + _sorted(part) if total.nnz else _sorted(part)
        return total

    def known(self, batch: TokenBatch) -> Iterator[pa.Table]:
        """Tally, for each modality, the tokens that are in the vocabulary."""
        for name, found in batch.named(self.main.name).fields.items():
            if name in self._spellings:
                known = self.numbers(found, self.modality(name)).take(found.ids) >= 0
                count = found.weights()[known].sum(dtype=np.float64)
                yield tally_of(name, pa.table({"token": [""], "count": [count], "documents": [len(batch)]}))

    def numbers(self, found: Field, modality: Modality) -> np.ndarray:
        """The row of Φ for each of a field's distinct tokens, or -1."""
        spellings, rows = self._spellings[modality.name]
        places = pc.index_in(spellings, found.tokens.cast(pa.large_string())).fill_null(-1).to_numpy()
        numbers = np.full(len(found.tokens) + 1, -1, np.int32)
        numbers[places] = rows
        return numbers[:-1]

    @cached_property
    def _spellings(self) -> dict[str, tuple[pa.Array, np.ndarray]]:
        """`rows`, as arrays."""
        found = {m.name: (self.tokens(m), np.arange(m.start, m.stop, dtype=np.int32)) for m in self.modalities}
        if self.lemmas:
            main = self.rows[self.main.name]
            found[self.main.name] = pa.array(list(main), pa.large_string()), np.fromiter(main.values(), np.int32)
        return found

    @cached_property
    def rows(self) -> dict[str, dict[str, int]]:
        """Each modality's spellings, with their rows of Φ."""
        rows = {
            m.name: dict(zip(self.tokens(m).to_pylist(), range(m.start, m.stop), strict=True)) for m in self.modalities
        }
        main = rows[self.main.name]
        main.update({form: main[lemma] for form, lemma in self.lemmas.items()})
        return rows

    @cached_property
    def _pairs(self) -> tuple[np.ndarray, np.ndarray]:
        """The phrases' codes in ascending order, and their rows."""
        rows = {token: row for row, token in enumerate(self.tokens(self.main).to_pylist())}
        halves = ((token.partition(" "), row) for token, row in rows.items())
        pairs = sorted((rows[a] << 32 | rows[b], row) for (a, _, b), row in halves if a in rows and b in rows)
        codes, numbers = np.array(pairs, np.int64).reshape(-1, 2).T
        return codes.copy(), numbers.astype(np.int32)

    def _phrase_counts(self, found: Field, words: np.ndarray) -> sp.csr_array:
        codes, rows = self._pairs
        positions, seen = adjacent_pairs(found, words)
        matches = pc.index_in(pa.array(seen), pa.array(codes)).fill_null(-1).to_numpy()
        indptr = np.searchsorted(positions[matches >= 0], found.offsets).astype(np.int32)
        phrases = rows[matches[matches >= 0]]
        return sp.csr_array((np.ones(len(phrases), np.float32), phrases, indptr), shape=(len(indptr) - 1, len(self)))


def adjacent_pairs(found: Field, words: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Where one known word directly follows another: the second's position, and the pair as one number."""
    assert found.joined is not None
    positions = np.flatnonzero(found.joined[1:] & (words[1:] >= 0) & (words[:-1] >= 0)) + 1
    return positions, words[positions - 1].astype(np.int64) << 32 | words[positions]


def among(tokens: pa.Array, words: tuple[str, ...]) -> np.ndarray:
    """Which tokens are in a list of normalised words. Bags of words come in any letter case."""
    plain = pc.replace_substring(pc.utf8_lower(tokens), "ё", "е")
    return pc.is_in(plain, pa.array(words, pa.large_string())).to_numpy(zero_copy_only=False)


def _sorted(matrix: sp.csr_array) -> sp.csr_array:
    if matrix.has_canonical_format:
        return matrix
    matrix = matrix.tocsc().tocsr()  # Two counting sorts beat a comparison sort of every row.
    matrix.sum_duplicates()
    return matrix
