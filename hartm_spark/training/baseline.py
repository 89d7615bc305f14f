"""How usual each word was at some time, by which a subject that has grown is told from one that was always there."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import pyarrow as pa

from hartm_spark.corpus.pipeline import Pipeline
from hartm_spark.model import memory
from hartm_spark.model.hierarchy import Hierarchy
from hartm_spark.training.growth import Grown
from hartm_spark.training.recent import main_rows

_CROWDED = 0.05  # If this share of a vocabulary is in its least number of documents, rarer words were cut off.


@dataclass(frozen=True)
class Baseline:
    documents: np.ndarray  # (main words,): how many had each; 0 for a word that the model lacked
    later: np.ndarray  # (main words,): how many more would have, if the topics born since had been there

    @classmethod
    def of(cls, model: Hierarchy, grown: Grown) -> Self:
        """The model as it stands, over the grown vocabulary."""
        vocabulary = model.pipeline.vocabulary
        documents = vocabulary["documents"].to_numpy()
        if not documents.any():  # An imported model knows only its counts.
            documents = vocabulary["count"].to_numpy()
        documents = grown.carried(documents.astype(np.float64))[grown.pipeline.main.rows]
        return cls(documents, np.zeros_like(documents))

    @classmethod
    def stored(cls, table: pa.Table, pipeline: Pipeline) -> Self:
        rows = main_rows(table["token"], pipeline)
        found = cls(np.zeros(pipeline.main.stop), np.zeros(pipeline.main.stop))
        found.documents[rows[rows >= 0]] = table["documents"].to_numpy()[rows >= 0]
        found.later[rows[rows >= 0]] = table["later"].to_numpy()[rows >= 0]
        return found

    def table(self, pipeline: Pipeline) -> pa.Table:
        table = pa.table({"token": pipeline.tokens(pipeline.main), "documents": self.documents, "later": self.later})
        return table.filter((self.documents > 0) | (self.later > 0)).cast(memory.SCHEMAS[memory.FIRST_WORDS])

    @cached_property
    def entries(self) -> float:
        """The pairs of a document and a word that it was made from."""
        return max(float(self.documents.sum()), 1.0)

    @cached_property
    def rates(self) -> np.ndarray:
        """Each word's share of the entries. One that the model lacked may have been just too rare for it."""
        return (np.where(self.documents > 0, self.documents, _unlisted(self.documents)) + self.later) / self.entries

    def with_subject(self, rates: np.ndarray) -> Self:
        """A subject that has got its topic is no longer a surprise. `rates` are its shares of the recent entries."""
        return replace(self, later=self.later + rates * self.entries)


def _unlisted(documents: np.ndarray) -> float:
    """About how many documents had a word that the vocabulary lacks. `documents` is (main words,)."""
    if not len(listed := documents[documents > 0]):
        return 0
    least = np.quantile(listed, 0.01, method="lower")  # Seed words and phrases may be rarer than the limit.
    return max(least - 1, 0) / 2 if np.mean(listed == least) > _CROWDED else 0
