"""LSI vectors of a sample of documents: the space in which the seeded start looks for clusters."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import scipy.linalg
import scipy.sparse as sp

from hartm_spark.corpus.modalities import WordRows
from hartm_spark.em.kernels.products import sparse_product
from hartm_spark.runtime import in_threads

MOST_FEATURES = 30_000  # the commonest words. It bounds the SVD's memory; rarer ones link few documents.
OVERSAMPLING = 24  # further dimensions, without which a randomized SVD gets the last ones wrong
_POWER_ITERATIONS = 4  # Text's spectrum falls slowly, so one projection is not enough.
_PHRASE_WEIGHT = 0.3  # Its words are counted already, and would leave a title's others little say.
_BLOCK = 2048  # Fixed, so that products do not depend on the number of threads.


@dataclass(frozen=True)
class Features:
    """Log tf-idf of the words that can tell documents apart."""

    matrix: sp.csr_array  # (documents, features), with rows of unit length
    words: np.ndarray  # (features,): each feature's row of Φ
    idf: np.ndarray  # (features,)
    roots: np.ndarray | None = None  # (words,): the row that stands for each, if forms are joined

    @cached_property
    def by_word(self) -> sp.csr_array:
        """The matrix, transposed."""
        return self.matrix.T.tocsr()


def features(counts: sp.csr_array, words: WordRows) -> Features:
    """`counts` is (documents, words)."""
    df = document_frequencies(counts)
    weight = np.log((counts.shape[0] + 1) / np.maximum(df, 1)) * np.sqrt(np.minimum(words.kappa, 1))
    weight[words.weak] *= 0.3
    usable = np.flatnonzero((df >= (2 if counts.shape[0] > 200 else 1)) & (weight > 0))
    columns = np.sort(usable[np.argsort(-df[usable], kind="stable")[:MOST_FEATURES]])
    matrix = counts[:, columns]
    idf = weight[columns].astype(np.float32)
    np.log1p(matrix.data, out=matrix.data)
    weigh_rows(matrix, idf)
    return Features(matrix, columns, idf)


def title_features(counts: sp.csr_array, words: WordRows) -> Features:
    """The same for titles, which share few words: a word's forms are one feature, and a phrase counts little."""
    roots, are_phrases = words.roots()
    weights = np.where(are_phrases, _PHRASE_WEIGHT, 1).astype(np.float32)
    joined = counts @ sp.csr_array((weights, roots, np.arange(len(roots) + 1, dtype=np.int32)), (len(roots),) * 2)
    return replace(features(joined.sorted_indices(), words), roots=roots)


def document_frequencies(matrix: sp.csr_array) -> np.ndarray:
    """(columns,): the entries in each column."""
    step = 2**20  # bincount copies its input as 64-bit numbers.
    pieces = (matrix.indices[first : first + step] for first in range(0, matrix.nnz, step))
    return sum((np.bincount(piece, minlength=matrix.shape[1]) for piece in pieces), np.zeros(matrix.shape[1], int))


def weigh_rows(matrix: sp.csr_array, weights: np.ndarray) -> None:
    """Multiply each column by its weight, and then scale each row to unit length, in place."""

    def block(first: int) -> None:
        indptr = matrix.indptr[first : first + _BLOCK + 1]
        values = matrix.data[indptr[0] : indptr[-1]]
        values *= weights[matrix.indices[indptr[0] : indptr[-1]]]
        sizes = np.diff(indptr)
        lengths = np.sqrt(np.add.reduceat(values**2, (indptr[:-1] - indptr[0])[sizes > 0]))
        values /= np.repeat(np.maximum(lengths, np.float32(1e-18)), sizes[sizes > 0])

    in_threads(block, range(0, matrix.shape[0], _BLOCK))


def truncated_svd(features: Features, rank: int, random: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """U and the singular values, by subspace iteration. Small or low-rank data gives fewer than asked."""
    matrix = features.matrix
    transposed = features.by_word
    width = max(1, min(rank + OVERSAMPLING, *matrix.shape))
    basis = sparse_product(matrix, random.standard_normal((matrix.shape[1], width), np.float32))
    for _ in range(_POWER_ITERATIONS):
        basis = _orthonormal(sparse_product(matrix, sparse_product(transposed, basis)))
    if not basis.shape[1]:
        return np.zeros((matrix.shape[0], 1), np.float32), np.zeros(1)
    squares, rotation = scipy.linalg.eigh(_gram(sparse_product(transposed, basis)), driver="evd")
    top = np.argsort(-squares)[:rank]
    return product(basis, rotation[:, top].astype(np.float32)), np.sqrt(np.maximum(squares[top], 0))


def product(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    result = np.empty((len(left), right.shape[1]), np.float32)
    blocks = (slice(first, first + _BLOCK) for first in range(0, len(left), _BLOCK))
    in_threads(lambda rows: np.matmul(left[rows], right, out=result[rows]), blocks)
    return result


def unit_rows(vectors: np.ndarray, out: np.ndarray | None = None) -> np.ndarray:
    """Each row at length 1; zeros stay zeros. `out` may be `vectors` itself."""
    if len(vectors) <= _BLOCK:
        lengths = np.linalg.norm(vectors, axis=1, keepdims=True)
        return np.divide(vectors, np.maximum(lengths, np.float32(1e-12)), out=out)
    units = np.empty(vectors.shape, unit_rows(vectors[:1]).dtype) if out is None else out
    blocks = (slice(first, first + _BLOCK) for first in range(0, len(vectors), _BLOCK))
    in_threads(lambda rows: unit_rows(vectors[rows], units[rows]), blocks)
    return units


def _gram(matrix: np.ndarray) -> np.ndarray:
    def block(first: int) -> np.ndarray:
        rows = matrix[first : first + _BLOCK].astype(np.float64)
        return rows.T @ rows

    firsts = range(0, len(matrix), _BLOCK)
    at_once = max(4, 2**25 // max(matrix.shape[1], 1) ** 2)  # Each block's product is as large as the result.
    gram = np.zeros((matrix.shape[1],) * 2)
    for group in range(0, len(firsts), at_once):
        gram = sum(in_threads(block, firsts[group : group + at_once]), gram)
    return gram


def _orthonormal(basis: np.ndarray) -> np.ndarray:
    if not basis.shape[1]:
        return basis
    squares, rotation = scipy.linalg.eigh(_gram(basis), driver="evd")
    kept = squares > 1e-11 * squares[-1]
    return product(basis, (rotation[:, kept] / np.sqrt(squares[kept])).astype(np.float32))
