"""A linear SVM with the squared hinge loss, one category against the rest.

scikit-learn's cannot go on from an earlier classifier, which an update must.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
import scipy.sparse as sp

from hartm_spark.corpus.csr import Csr
from hartm_spark.runtime import jit

_PASSES = 8  # More change hardly any answer.
_STEM = 5  # letters. Words that begin alike are mostly forms of one word, in any language with endings.
_STEM_WEIGHT = 0.7  # of a word's own


@dataclass(frozen=True)
class Svm:
    """Learns from any of one set of documents."""

    basis: sp.csr_array  # (features, unknowns): the weights are this times a vector that is kept short
    rows: sp.csr_array  # (documents, unknowns)

    @classmethod
    def over(cls, features: sp.csr_array, tokens: list[str], evidence: np.ndarray | None = None) -> Self:
        """The first features are `tokens`, and those with one stem share a part of their weights.

        `evidence`, (features,), is the curvature of the earlier documents' loss. It keeps their weights from moving.
        """
        width = features.shape[1]
        stems = np.unique([token if " " in token else token[:_STEM] for token in tokens], return_inverse=True)[1]
        shared = sp.csr_array(
            (np.full(len(stems), _STEM_WEIGHT), (np.arange(len(stems)), stems)), (width, stems.max() + 1)
        )
        basis = sp.hstack([sp.eye_array(width), shared], format="csr")
        variances = (basis * basis).sum(1) * (1 if evidence is None else 1 + evidence)
        basis = sp.csr_array(sp.diags_array(variances**-0.5) @ basis, dtype=np.float32)
        return cls(basis, sp.csr_array(features @ basis))

    def fit(self, labels: np.ndarray, costs: np.ndarray, offsets: np.ndarray) -> np.ndarray:
        """The weights, (features, categories), to add to a classifier whose scores are `offsets`.

        `labels` and `costs` are (documents,); one without a label, -1, is left out.
        `offsets` is (documents, categories).
        """
        used = np.flatnonzero(labels >= 0)
        random = np.random.default_rng(0)  # The documents stand in the order of their hashes.
        order = np.concatenate([random.permutation(used) for _ in range(_PASSES)])
        unknowns = np.zeros((self.basis.shape[1], offsets.shape[1]), np.float32)
        offsets = np.array(offsets, np.float32, order="C")
        duals, steps = np.zeros_like(offsets), np.zeros(offsets.shape[1], np.float32)
        _descend(
            Csr.of(self.rows), labels.astype(np.int64), costs.astype(np.float32), offsets, order, duals, steps, unknowns
        )
        return self.basis @ unknowns


def evidence_of(features: sp.csr_array, costs: np.ndarray) -> np.ndarray:
    """(features,): about half of the documents lie on a margin, and each adds twice its cost to the curvature."""
    return ((features * features).T @ costs).astype(np.float32)


@jit
def _descend(
    rows: Csr,
    labels: np.ndarray,
    costs: np.ndarray,
    offsets: np.ndarray,
    order: np.ndarray,
    duals: np.ndarray,
    steps: np.ndarray,
    weights: np.ndarray,
) -> None:
    """Coordinate descent on the dual, for all categories at once. Fills `weights`; `duals` and `steps` are scratch."""
    categories = len(steps)
    for d in order:
        for k in range(categories):
            steps[k] = offsets[d, k]
        slack = 0.5 / costs[d]
        curvature = slack
        for i in range(rows.starts[d], rows.starts[d + 1]):
            value, own = rows.values[i], weights[rows.indices[i]]
            curvature += value * value
            for k in range(categories):
                steps[k] += value * own[k]
        for k in range(categories):
            sign = 1.0 if k == labels[d] else -1.0
            dual = max(duals[d, k] - (sign * steps[k] - 1 + slack * duals[d, k]) / curvature, 0.0)
            steps[k] = sign * (dual - duals[d, k])
            duals[d, k] = dual
        for i in range(rows.starts[d], rows.starts[d + 1]):
            value, own = rows.values[i], weights[rows.indices[i]]
            for k in range(categories):
                own[k] += value * steps[k]
