"""From the pairs of texts that are alike to groups of copies."""

import numpy as np
import scipy.sparse as sp
from scipy.sparse.csgraph import connected_components

from hartm_spark.corpus.copies.groups import Copies
from hartm_spark.corpus.copies.texts import Texts
from hartm_spark.corpus.discovery.chance import LEAST_DOCUMENTS

_ALL_DIFFERENT = 1.1  # documents to each distinct text, at most


def grouped(texts: Texts, links: np.ndarray) -> Copies:
    """A copy of a copy is in the same group. `texts` are in ascending order."""
    ends, is_loose = texts.keys.searchsorted(links[:2]).astype(np.int32), links[2] > 0
    groups = _components(ends, len(texts.keys))
    if (apart := is_loose & _are_forms(texts, groups, groups[ends[0]], is_loose)[groups[ends[0]]]).any():
        groups = _components(ends[:, ~apart], len(texts.keys))
    originals = texts.take(texts.firsts(groups))
    sizes = np.bincount(groups, texts.documents).astype(np.int64)
    return Copies(texts.keys, groups, sizes, originals.ids, np.zeros_like(sizes))


def _components(ends: np.ndarray, texts: int) -> np.ndarray:
    graph = sp.csr_array((np.ones(ends.shape[1], bool), tuple(ends)), shape=(texts, texts))
    return connected_components(graph, directed=False)[1]


def _are_forms(texts: Texts, groups: np.ndarray, link_groups: np.ndarray, is_loose: np.ndarray) -> np.ndarray:
    """(groups,): many short texts that all differ by much are a form that many people have filled in."""
    distinct = np.bincount(groups)
    mostly_loose = np.bincount(link_groups, np.where(is_loose, 1, -1), len(distinct)) > 0
    all_differ = np.bincount(groups, texts.documents) <= _ALL_DIFFERENT * distinct
    return (distinct >= LEAST_DOCUMENTS) & mostly_loose & all_differ
