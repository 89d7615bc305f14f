"""The scikit-learn transformer."""

from collections.abc import Mapping, Sequence
from numbers import Number
from typing import Any, Self

import numpy as np
import scipy.sparse as sp
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.validation import check_is_fitted, check_non_negative, validate_data

from hartm_spark.api.arguments import request_for
from hartm_spark.api.model import Model
from hartm_spark.errors import InputError
from hartm_spark.workflows import train
from hartm_spark.workflows.training_run import Target


class TopicHierarchy(TransformerMixin, BaseEstimator):
    """Turns texts, or a matrix of word counts, into topic mixtures.

    Args:
        levels: The number of topics on each level, from the top. By default the data decides.
        output_level: The level whose mixtures `transform` gives, from 1. By default all, side by side.
        passes: The most passes per level.
        seed: One seed gives one model.
        language: Whose stop words to drop. The default is the languages found in texts, and none for counts.
        settings: Any other keys of docs/settings.md.

    Attributes:
        model_: The fitted `hartm_spark.Model`.
    """

    def __init__(
        self,
        levels: int | Sequence[int] | None = None,
        *,
        output_level: int | None = None,
        passes: int | None = None,
        seed: int | None = None,
        language: str | None = None,
        settings: Mapping[str, Any] | None = None,
    ) -> None:
        self.levels = levels
        self.output_level = output_level
        self.passes = passes
        self.seed = seed
        self.language = language
        self.settings = settings

    def fit(self, X: Any, y: Any = None) -> Self:
        """`X` is anything that `hartm_spark.fit` takes, or a dense array of counts. `y` is not used."""
        for name in ("n_features_in_", "feature_names_in_"):  # Texts have neither, whatever an earlier fit had.
            self.__dict__.pop(name, None)
        X = self._counts(X, reset=True) if _is_counts(X) else _texts(X)
        given = {"levels": self.levels, "passes": self.passes, "seed": self.seed, "language": self.language}
        given = {key: np.asarray(value).tolist() for key, value in given.items() if value is not None}
        opened = train.train(request_for(X, {**(self.settings or {}), **given}), Target(label=False))
        depth = len(opened.model.with_topics("TopicHierarchy").levels)
        if self.output_level is not None and not 1 <= self.output_level <= depth:
            raise InputError(f"output_level={self.output_level}, but the model has levels 1 to {depth}")
        self.model_ = Model(opened)
        return self

    def transform(self, X: Any) -> np.ndarray:
        """Documents x topics. Each level's columns sum to 1."""
        check_is_fitted(self, "model_")
        is_counts = _is_counts(X)
        if is_counts != hasattr(self, "n_features_in_"):
            raise InputError("give transform the kind of input that fit had: texts, or a matrix of counts")
        if is_counts:
            kept = [int(token) for token in self.model_.tokens()]  # Limits may have dropped some.
            X = self._counts(X, reset=False)[:, kept]
        else:
            X = _texts(X)
        return np.hstack(self._chosen(self.model_.transform(X)))

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """The topics' ids, in the order of `transform`'s columns."""
        check_is_fitted(self, "model_")
        return np.array([topic for level in self._chosen(self.model_.levels) for topic in level.topic_ids], object)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.input_tags.string = tags.input_tags.positive_only = True
        tags.transformer_tags.preserves_dtype = ["float32"]
        return tags

    def _counts(self, X: Any, reset: bool) -> sp.csr_array:
        """Checked as scikit-learn's own stages check them. `reset` notes the columns, which must then stay the same."""
        try:
            counts = validate_data(self, X, accept_sparse="csr", dtype=[np.float64, np.float32], reset=reset)
            check_non_negative(counts, "TopicHierarchy")
        except ValueError as error:
            raise InputError(str(error)) from None
        return sp.csr_array(counts)

    def _chosen(self, by_level: list[Any]) -> list[Any]:
        return by_level if self.output_level is None else [by_level[self.output_level - 1]]


def _is_counts(X: Any) -> bool:
    """Whether it holds only numbers."""
    if sp.issparse(X):
        return True
    if isinstance(X, list | tuple):  # An array of texts would pad each to the longest.
        cells = (cell for row in X for cell in (row if isinstance(row, list | tuple | np.ndarray) else [row]))
    elif hasattr(X, "__array__"):
        array = np.asarray(X)
        if array.dtype != object:
            return array.dtype.kind in "biufc"
        cells = (cell for cell in array.flat)
    else:
        return False
    return isinstance(next(cells, None), Number) and all(isinstance(cell, Number) for cell in cells)


def _texts(X: Any) -> Any:
    """A table of one column is a list of texts."""
    return np.asarray(X)[:, 0].tolist() if getattr(X, "shape", ())[1:] == (1,) else X
