"""One level of a model, as Python users see it."""

import numpy as np

from hartm_spark.corpus.pipeline import Pipeline
from hartm_spark.em.matrices import dense, part
from hartm_spark.model.hierarchy import LevelState


class Level:
    """One level of a model. Its arrays are read-only."""

    def __init__(self, state: LevelState, pipeline: Pipeline) -> None:
        self._state, self._pipeline = state, pipeline

    @property
    def topic_ids(self) -> list[str]:
        """In the order of the columns of `phi`."""
        return [topic.id for topic in self._state.subjects]

    @property
    def names(self) -> list[str]:
        """In the order of `topic_ids`."""
        return [topic.name for topic in self._state.subjects]

    @property
    def stability(self) -> list[float | None]:
        """In the order of `topic_ids`: how surely another training finds each topic, from 0 to 1, or None."""
        return [topic.stability for topic in self._state.subjects]

    def phi(self, modality: str | None = None) -> np.ndarray:
        """Words x topics: p(word | topic). None is the main modality.

        For a level that is kept sparse, each call makes a new array, of 4 bytes for each word and topic.
        """
        return self._columns(modality, slice(len(self._state.psi)))

    def background(self, modality: str | None = None) -> np.ndarray:
        """Words x background topics. There are none unless `background_topics` asked for them."""
        first = len(self._state.psi) + len(self._state.hidden)
        return self._columns(modality, slice(first, None))

    @property
    def psi(self) -> np.ndarray:
        """Topics x parents: p(topic | parent). The top level has one parent, the whole collection."""
        return read_only(self._state.psi)

    @property
    def parents(self) -> np.ndarray:
        """Topics x parents: p(parent | topic)."""
        return read_only(self._state.parents)

    def _columns(self, modality: str | None, topics: slice) -> np.ndarray:
        return read_only(dense(part(self._state.inference.phi, self._pipeline.modality(modality).rows, topics)))


def read_only(array: np.ndarray) -> np.ndarray:
    view = array.view()
    view.flags.writeable = False
    return view
