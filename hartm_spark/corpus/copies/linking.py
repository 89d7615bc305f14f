"""From the pairs of texts that are alike to groups of copies."""

import numpy as np
import scipy.sparse as sp
from scipy.sparse.csgraph import connected_components

from hartm_spark.corpus.copies.groups import Copies
from hartm_spark.corpus.copies.sketches import likeness
from hartm_spark.corpus.copies.texts import Texts, are_firsts
from hartm_spark.corpus.discovery.chance import LEAST_DOCUMENTS

_CLOSE = 0.7  # the Jaccard similarity that most of a short text's many copies have with it


def grouped(texts: Texts, short: Texts, links: np.ndarray) -> Copies:
    """A copy of a copy is in the same group.

    `links` are (2, pairs) keys of the `texts`, which need no sketches. The `short` ones that are linked have theirs.
    """
    texts = texts.take(np.argsort(texts.keys))
    ends = texts.keys.searchsorted(links).astype(np.int32)
    groups = _components(ends, len(texts.keys))
    if len(forms := _forms(short, groups[texts.keys.searchsorted(short.keys)])):
        groups = _components(ends[:, ~np.isin(groups[ends[0]], forms)], len(texts.keys))
    originals = texts.take(texts.firsts(groups))
    sizes = np.bincount(groups, texts.documents).astype(np.int64)
    return Copies(texts.keys, groups, sizes, originals.ids, np.zeros_like(sizes))


def _components(ends: np.ndarray, texts: int) -> np.ndarray:
    graph = sp.csr_array((np.ones(ends.shape[1], bool), tuple(ends)), shape=(texts, texts))
    return connected_components(graph, directed=False)[1]


def _forms(short: Texts, groups: np.ndarray) -> np.ndarray:
    """The groups that are a form, which many people filled in: few of its documents are close to its commonest text.

    Among equally common texts, the one with the fewest words stands for the group, since copies mostly add some.
    """
    order = np.lexsort((short.keys, np.count_nonzero(short.sketches, axis=1), -short.documents, groups))
    short, groups = short.take(order), groups[order]
    is_centre = are_firsts(groups)
    numbers = np.cumsum(is_centre) - 1
    is_close = likeness(short.sketches, short.sketches[is_centre][numbers]) >= _CLOSE
    mostly_far = np.bincount(numbers, np.where(is_close, -1, 1) * short.documents) > 0
    return groups[is_centre][mostly_far & (np.bincount(numbers) >= LEAST_DOCUMENTS)]
