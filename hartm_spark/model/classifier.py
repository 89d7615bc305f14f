"""What sorts a seeded level's documents into the user's categories, and remembers the examples."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from hartm_spark.numeric import is_in
from hartm_spark.settings import SeedPath
from hartm_spark.text.sequences import places_in


@dataclass(frozen=True)
class ExampleIndex:
    """The examples of one level, each under both of its marks; see `corpus.cues.marks_of`."""

    marks: np.ndarray  # (entries,), ascending
    categories: np.ndarray  # (entries,), int32

    @classmethod
    def of(cls, marks: np.ndarray, categories: np.ndarray) -> Self:
        """`marks` is (examples, 2). A text whose copies disagree stands under their commonest category."""
        flat, labels = marks.ravel(), categories.repeat(2).astype(np.int32)
        order = np.lexsort((labels, flat))
        order = order[flat[order] != 0]
        flat, labels = flat[order], labels[order]
        starts = np.flatnonzero(np.append(True, (flat[1:] != flat[:-1]) | (labels[1:] != labels[:-1]))[: len(flat)])
        by_count = starts[np.argsort(-np.diff(starts, append=len(flat)), kind="stable")]
        return cls._firsts(flat[by_count], labels[by_count])

    @classmethod
    def _firsts(cls, marks: np.ndarray, categories: np.ndarray) -> Self:
        distinct, firsts = np.unique(marks, return_index=True)
        return cls(distinct, categories[firsts])

    def __len__(self) -> int:
        return len(self.marks)

    def find(self, marks: np.ndarray) -> np.ndarray:
        """(documents,): the category of each example, and of any other document with an example's text; or -1."""
        found = np.append(self.categories, -1)[places_in(self.marks, marks)]
        return np.where(found[:, 0] >= 0, found[:, 0], found[:, 1])

    def overruled_by(self, later: Self) -> Self:
        return self._firsts(np.append(later.marks, self.marks), np.append(later.categories, self.categories))

    def only(self, marks: np.ndarray) -> Self:
        kept = is_in(self.marks, marks)
        return type(self)(self.marks[kept], self.categories[kept])


@dataclass(frozen=True)
class Classifier:
    """A linear classifier. Its features are the rows of Φ, the stop words, an embedding's dimensions, and a constant.

    `Binding.categories` says which topics stand for each of its categories now.
    """

    seeds: tuple[SeedPath, ...]  # of the categories
    column: str | None  # that the examples' labels were in
    scales: np.ndarray  # (rows of Φ + stop words,): each one's idf
    weights: np.ndarray  # (features, categories)
    evidence: np.ndarray  # (features,): how firmly the documents so far hold each one's weights, for updates
    sharpness: float  # It turns scores into log-odds.
    examples: ExampleIndex

    @property
    def dimensions(self) -> int:
        """Of the embeddings; 0 if it reads none."""
        return len(self.weights) - len(self.scales) - 1

    def on_words(self, origin: np.ndarray, words: int) -> Self:
        """For another vocabulary. `origin` has each of its words' rows among the old `words`, or -1 for a new one."""

        def moved(old: np.ndarray, new: float) -> np.ndarray:
            rows = old.take(origin, 0)
            rows[origin < 0] = new
            return np.concatenate([rows, old[words:]])

        scales = moved(self.scales, self.scales.max())  # A word that was missing so far is among the rarest.
        return replace(self, scales=scales, weights=moved(self.weights, 0), evidence=moved(self.evidence, 0))
