"""Collections drawn from a known hierarchy."""

import json
from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp


def spelled(number):
    """A word of letters only, so that it passes the tokeniser and is no stop word."""
    return "zq" + "".join("bcdfghjklm"[int(digit)] for digit in f"{number:04}")


@dataclass
class Planted:
    counts: sp.csr_array
    leaves: np.ndarray  # words x leaf topics
    labels: np.ndarray  # each document's main leaf
    tops: np.ndarray  # the top topic that each document was drawn under

    @property
    def tokens(self):
        return [spelled(word) for word in range(self.counts.shape[1])]

    def rows(self):
        random, tokens = np.random.default_rng(0), np.array(self.tokens)
        for number, (label, top) in enumerate(zip(self.labels, self.tops, strict=True)):
            row = slice(*self.counts.indptr[number : number + 2])
            words = np.repeat(tokens[self.counts.indices[row]], self.counts.data[row].astype(int))
            text = " ".join(random.permutation(words).tolist())
            yield {"id": f"d{number}", "text": text, "tags": [f"top {top}"], "label": f"leaf {label}"}

    def write(self, path, order=None):
        rows = list(self.rows())
        path.write_text("".join(json.dumps(rows[i]) + "\n" for i in (range(len(rows)) if order is None else order)))
        return path


def plant(shape=(3, 3), documents=900, length=60, shared=False, seed=0, own_words=25, purity=0.85):
    """`shape` is the branching at each level. A leaf mixes its own words, its ancestors' and common ones.

    With `shared`, one more leaf has the first two top topics as its parents.
    """
    random = np.random.default_rng(seed)
    paths = list(np.ndindex(*shape))
    nodes = sorted({path[:depth] for path in paths for depth in range(len(shape) + 1)}) + [("shared",)] * shared
    own = {node: np.zeros(len(nodes) * own_words) for node in nodes}
    for number, node in enumerate(nodes):
        own[node][number * own_words : (number + 1) * own_words] = random.dirichlet(np.full(own_words, 2.0))
    leaves = [0.15 * own[()] + 0.85 * np.mean([own[p[:d]] for d in range(1, len(p) + 1)], axis=0) for p in paths]
    families = [[leaf for leaf, path in enumerate(paths) if path[0] == top] for top in range(shape[0])]
    if shared:
        leaves.append(0.15 * own[()] + 0.45 * own[("shared",)] + 0.2 * own[(0,)] + 0.2 * own[(1,)])
        families[0].append(len(paths))
        families[1].append(len(paths))
    leaves = np.array(leaves).T
    tops = random.integers(shape[0], size=documents)
    labels = np.array([random.choice(families[top]) for top in tops])
    mixtures = (
        purity * leaves[:, a] + (1 - purity) * leaves[:, random.choice(families[t])]
        for a, t in zip(labels, tops, strict=True)
    )
    counts = sp.csr_array(np.array([random.multinomial(length, p / p.sum()) for p in mixtures], np.float32))
    return Planted(counts, leaves, labels, tops)


def hellinger(a, b):
    """Between the matching columns of two stochastic matrices."""
    return np.sqrt(0.5 * ((np.sqrt(a) - np.sqrt(b)) ** 2).sum(0))
