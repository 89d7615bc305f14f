"""LSI vectors of a sample of documents: the space in which the seeded start looks for clusters."""

from dataclasses import dataclass

import numpy as np
import scipy.linalg
import scipy.sparse as sp

from hartm_spark.corpus.pipeline import Pipeline
from hartm_spark.em.kernels.products import sparse_product
from hartm_spark.runtime import in_threads

MOST_FEATURES = 30_000
_OVERSAMPLING = 24
_POWER_ITERATIONS = 3
_BLOCK = 2048  # Fixed, so that products do not depend on the number of threads.


@dataclass(frozen=True)
class Features:
    """Log tf-idf of the words that can tell documents apart."""

    matrix: sp.csr_array  # (documents, features), with rows of unit length
    words: np.ndarray  # (features,): each feature's row of Φ
    idf: np.ndarray  # (features,)


def features(counts: sp.csr_array, pipeline: Pipeline) -> Features:
    """`counts` is (documents, words)."""
    df = np.bincount(counts.indices, minlength=counts.shape[1])
    weight = np.log((counts.shape[0] + 1) / np.maximum(df, 1)) * np.sqrt(np.minimum(pipeline.kappa, 1))
    weight[pipeline.weak] *= 0.3
    usable = np.flatnonzero((df >= (2 if counts.shape[0] > 200 else 1)) & (weight > 0))
    columns = np.sort(usable[np.argsort(-df[usable], kind="stable")[:MOST_FEATURES]])
    matrix = counts[:, columns]
    idf = weight[columns].astype(np.float32)
    matrix.data = np.log1p(matrix.data) * idf[matrix.indices]
    lengths = np.sqrt(matrix.power(2).sum(1))
    matrix.data /= np.repeat(np.maximum(lengths, np.float32(1e-18)), np.diff(matrix.indptr))
    return Features(matrix, columns, idf)


def truncated_svd(matrix: sp.csr_array, rank: int, random: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """U and the singular values, by subspace iteration. Small or low-rank data gives fewer than asked."""
    transposed = matrix.T.tocsr()
    width = max(1, min(rank + _OVERSAMPLING, *matrix.shape))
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


def unit_rows(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), np.float32(1e-12))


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
