"""How many documents hold each pair of a modality's frequent tokens, counted on the executors."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy.sparse as sp

from hartm_spark.corpus.batch import Batch
from hartm_spark.corpus.modalities import Modality, WordRows
from hartm_spark.corpus.sums import Corpus, SharedMatrix

_TOKENS = 3000  # the commonest. Every task holds the square of this in float64, 72 MB.
_LEAST_LIFT = 2.0  # Common words meet often by chance alone.
_LEAST_DOCUMENTS = 2  # One meeting of two rare words has any lift.


def companions(corpus: Corpus, words: WordRows, modality: Modality) -> sp.csr_array:
    """(words, words), symmetric: the number of documents of each pair that meets twice as often as by chance."""
    df = words.vocabulary["documents"].to_numpy()[modality.rows]
    chosen = np.sort(np.argsort(-df, kind="stable")[:_TOKENS])
    together = corpus.run(_Pairs(modality.start + chosen, len(words))).matrix.astype(np.float64)
    np.fill_diagonal(together, 0)
    margins = together.sum(1)
    often = together * margins.sum() >= _LEAST_LIFT * np.outer(margins, margins)
    rows, columns = np.nonzero(often & (together >= _LEAST_DOCUMENTS))
    cells = together[rows, columns].astype(np.float32), (chosen[rows], chosen[columns])
    return sp.csr_array(cells, shape=(len(df), len(df)))


@dataclass(frozen=True)
class _Pairs:
    """Sums, for each pair of these rows of Φ, the training documents that hold both."""

    rows: np.ndarray
    words: int

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.rows), len(self.rows)

    def begin(self) -> tuple[int, int]:
        return self.shape

    def add(self, batch: Batch, matrix: SharedMatrix) -> dict[str, Any]:
        if not batch.held_out:
            occurs = (batch.matrix(self.words)[:, self.rows] > 0).astype(np.int32)[np.flatnonzero(batch.weights)]
            matrix.add((occurs.T @ occurs).toarray())
        return {}
