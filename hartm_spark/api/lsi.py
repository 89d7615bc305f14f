"""An LSI model, as Python users see it."""

from typing import Any, cast

import numpy as np

from hartm_spark.api.base import BaseModel
from hartm_spark.api.level import read_only
from hartm_spark.model.lsi import Lsi


class LSIModel(BaseModel):
    """Latent semantic indexing. Its numbers are coordinates, not probabilities. Get one from `load` or `fit`."""

    @property
    def _lsi(self) -> Lsi:
        return cast(Lsi, self._opened.model)

    @property
    def singular_values(self) -> np.ndarray:
        """The largest first."""
        return read_only(self._lsi.singular_values)

    def components(self, modality: str | None = None) -> np.ndarray:
        """Words x components. None is the main modality."""
        return read_only(self._lsi.components[self._lsi.pipeline.modality(modality).rows])

    def transform(self, documents: Any, **settings: Any) -> np.ndarray:
        """Documents x components. A document with no known token gets zeros."""
        width = len(self.singular_values)
        return self._stacked(documents, settings, lambda batch: [self._lsi.project(batch)], [width])[0]

    def similar_words(self, word: str, count: int = 10, modality: str | None = None) -> list[tuple[str, float]]:
        """The nearest words, each with its cosine."""
        return self._lsi.similar_words(word, count, modality)

    def __repr__(self) -> str:
        return f"<hartm_spark.LSIModel components={len(self.singular_values)}>"
