"""Find a few candidate clusters for each document, and compare it with those alone.

A document's candidates are a row of cluster numbers, the likeliest first, filled up with -1.
Every sum has a fixed order, so no result depends on the number of threads.
"""

import numpy as np
import scipy.sparse as sp

from hartm_spark.em.kernels.products import csr_arrays
from hartm_spark.em.kernels.simd import LANES, four_sums, load, multiply_add, splat, store_four
from hartm_spark.runtime import in_threads, inlined, jit

CANDIDATES = 8  # a multiple of four
_BLOCK = 2048  # documents; fixed, so that BLAS's products do not depend on the number of threads
_RUN = 128  # scores that are checked at once

_Csr = tuple[np.ndarray, np.ndarray, np.ndarray]


def dense_candidates(points: np.ndarray, centres: np.ndarray) -> np.ndarray:
    """(points, CANDIDATES): the centres with the largest cosines, of those above zero."""
    found = np.full((len(points), CANDIDATES), -1, np.int32)
    blocks = (slice(first, first + _BLOCK) for first in range(0, len(points), _BLOCK))
    in_threads(lambda rows: _largest_of_rows(points[rows] @ centres.T, found[rows]), blocks)
    return found


def nearest_candidate(points: np.ndarray, centres: np.ndarray, candidates: np.ndarray) -> np.ndarray:
    """(points,): the candidate with the largest cosine. Centre 0 stands in for -1."""
    points = np.ascontiguousarray(points, np.float32)
    centres = np.ascontiguousarray(centres, np.float32)
    candidates = np.maximum(candidates, 0)
    cosines = np.empty(candidates.shape, np.float32)
    blocks = (slice(first, first + _BLOCK) for first in range(0, len(points), _BLOCK))
    in_threads(lambda rows: _dense_dots(points[rows], centres, candidates[rows], cosines[rows].ravel()), blocks)
    return candidates[np.arange(len(points)), cosines.argmax(1)]


def sparse_candidates(documents: sp.csr_array, clusters: sp.csr_array, direction: np.ndarray) -> np.ndarray:
    """(documents, CANDIDATES): the clusters with the largest dot products, once a unit `direction` is taken out.

    Both matrices have a column per word, and `direction` is (words,).
    """
    found = np.full((documents.shape[0], CANDIDATES), -1, np.int32)
    indptr, indices, data = csr_arrays(documents)
    by_word = csr_arrays(clusters.T.tocsr())
    documents_along = (documents @ direction).astype(np.float32)
    clusters_along = (clusters @ direction).astype(np.float32)

    def block(first: int) -> None:
        rows = indptr[first : first + _BLOCK + 1], indices, data
        _largest_products(rows, by_word, documents_along[first:], clusters_along, found[first : first + _BLOCK])

    in_threads(block, range(0, len(found), _BLOCK))
    return found


def sparse_dots(documents: sp.csr_array, blocks: list[sp.csr_array], candidates: np.ndarray) -> np.ndarray:
    """Each document's dot product with each of its candidates, whose rows are in `blocks`, one after another."""
    dots = np.zeros(candidates.size, np.float32)
    firsts = np.cumsum([0, *(block.shape[0] for block in blocks)])
    # Sorted by cluster, whose row is then laid out densely once for all its documents.
    places = np.argsort(candidates.ravel())
    starts = np.searchsorted(candidates.ravel()[places], np.arange(firsts[-1] + 1))
    owners = places // candidates.shape[1]
    rows = csr_arrays(documents)

    def block(number: int) -> None:
        _sparse_dots(rows, csr_arrays(blocks[number]), documents.shape[1], starts[firsts[number] :], owners, dots)

    in_threads(block, range(len(blocks)))
    in_place = np.empty_like(dots)
    in_place[places] = dots
    return in_place.reshape(candidates.shape)


@inlined
def _keep_largest(values: np.ndarray, found: np.ndarray, largest: np.ndarray) -> None:
    """Write the places of the largest positive `values` to `found`. `largest` is scratch space."""
    for place in range(CANDIDATES):
        largest[place] = 0
    least = np.float32(0)
    for first in range(0, len(values), _RUN):
        run = values[first : first + _RUN]
        # Most runs hold nothing larger, and this loop is vectorised.
        larger = False
        for column in range(len(run)):
            larger |= run[column] > least
        for column in range(len(run) if larger else 0):
            if run[column] > least:
                place = CANDIDATES - 1
                while place and largest[place - 1] < run[column]:
                    largest[place] = largest[place - 1]
                    found[place] = found[place - 1]
                    place -= 1
                largest[place] = run[column]
                found[place] = first + column
                least = largest[CANDIDATES - 1]


@jit
def _largest_of_rows(values: np.ndarray, found: np.ndarray) -> None:
    largest = np.empty(CANDIDATES, np.float32)
    for row in range(len(values)):
        _keep_largest(values[row], found[row], largest)


@jit
def _largest_products(
    documents: _Csr, by_word: _Csr, documents_along: np.ndarray, clusters_along: np.ndarray, found: np.ndarray
) -> None:
    indptr, words, values = documents
    word_indptr, word_clusters, word_values = by_word
    sums = np.empty(len(clusters_along), np.float32)
    largest = np.empty(CANDIDATES, np.float32)
    for row in range(len(indptr) - 1):
        along = documents_along[row]
        for cluster in range(len(sums)):
            sums[cluster] = -along * clusters_along[cluster]
        for entry in range(indptr[row], indptr[row + 1]):
            value = values[entry]
            for cell in range(word_indptr[words[entry]], word_indptr[words[entry] + 1]):
                sums[np.uint32(word_clusters[np.uint64(cell)])] += value * word_values[np.uint64(cell)]
        _keep_largest(sums, found[row], largest)


@jit
def _dense_dots(points: np.ndarray, centres: np.ndarray, candidates: np.ndarray, dots: np.ndarray) -> None:
    """`dots` has the cells of `candidates`, flattened."""
    width = points.shape[1]
    whole = width // LANES * LANES
    for row in range(len(points)):
        for first in range(0, CANDIDATES, 4):
            four = candidates[row, first : first + 4]
            a = b = c = d = splat(np.float32(0))
            for column in range(0, whole, LANES):
                point = load(points, row * width + column)
                a = multiply_add(point, load(centres, four[0] * width + column), a)
                b = multiply_add(point, load(centres, four[1] * width + column), b)
                c = multiply_add(point, load(centres, four[2] * width + column), c)
                d = multiply_add(point, load(centres, four[3] * width + column), d)
            at = row * CANDIDATES + first
            store_four(dots, at, four_sums(a, b, c, d))
            for one in range(4):
                rest = np.float32(0)
                for column in range(whole, width):
                    rest += points[row, np.uint64(column)] * centres[np.uint32(four[one]), np.uint64(column)]
                dots[at + one] += rest


@jit
def _sparse_dots(
    documents: _Csr, clusters: _Csr, width: int, starts: np.ndarray, owners: np.ndarray, dots: np.ndarray
) -> None:
    """Cluster c is paired with the documents ``owners[starts[c] : starts[c + 1]]``. `dots` is in that order too."""
    indptr, words, values = documents
    cluster_indptr, cluster_words, cluster_values = clusters
    row = np.zeros(width, np.float32)
    for cluster in range(len(cluster_indptr) - 1):
        for cell in range(cluster_indptr[cluster], cluster_indptr[cluster + 1]):
            row[cluster_words[cell]] = cluster_values[cell]
        for pair in range(starts[cluster], starts[cluster + 1]):
            total = np.float32(0)
            for entry in range(indptr[owners[pair]], indptr[owners[pair] + 1]):
                total += values[np.uint64(entry)] * row[np.uint32(words[np.uint64(entry)])]
            dots[pair] = total
        for cell in range(cluster_indptr[cluster], cluster_indptr[cluster + 1]):
            row[cluster_words[cell]] = 0
