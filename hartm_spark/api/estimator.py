"""The scikit-learn transformer."""

from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np
import scipy.sparse as sp
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from hartm_spark.api.arguments import python_errors, request_for
from hartm_spark.api.model import Model
from hartm_spark.errors import InputError
from hartm_spark.workflows import train


class TopicHierarchy(TransformerMixin, BaseEstimator):
    """Turns texts, or a matrix of word counts, into topic mixtures.

    Args:
        levels: The number of topics on each level, from the top. By default the data decides.
        output_level: The level whose mixtures `transform` gives, from 1. By default all, side by side.
        passes: The most passes per level.
        seed: One seed gives one model.
        language: Whose stop words to drop. The default is English for texts, and none for counts.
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
        X = _documents(X)
        given = {"levels": self.levels, "passes": self.passes, "seed": self.seed, "language": self.language}
        given = {key: np.asarray(value).tolist() for key, value in given.items() if value is not None}
        with python_errors():
            opened = train.train(request_for(X, {**(self.settings or {}), **given}), train.Target(label=False))
        depth = len(opened.model.with_topics("TopicHierarchy").levels)
        if self.output_level is not None and not 1 <= self.output_level <= depth:
            raise InputError(f"output_level={self.output_level}, but the model has levels 1 to {depth}")
        self.model_ = Model(opened)
        if sp.issparse(X):
            self.n_features_in_ = X.shape[1]
        elif hasattr(self, "n_features_in_"):
            del self.n_features_in_
        return self

    def transform(self, X: Any) -> np.ndarray:
        """Documents x topics. Each level's columns sum to 1."""
        check_is_fitted(self)
        X = _documents(X)
        if sp.issparse(X) != hasattr(self, "n_features_in_"):
            raise InputError("give transform the kind of input that fit had: texts, or a matrix of counts")
        if sp.issparse(X):
            if X.shape[1] != self.n_features_in_:
                raise InputError(f"X has {X.shape[1]} features, but TopicHierarchy is expecting {self.n_features_in_}")
            X = sp.csr_array(X)[:, [int(token) for token in self.model_.tokens()]]  # Limits may have dropped some.
        return np.hstack(self._chosen(self.model_.transform(X)))

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """The topics' ids, in the order of `transform`'s columns."""
        check_is_fitted(self)
        return np.array([topic for level in self._chosen(self.model_.levels) for topic in level.topic_ids], object)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.input_tags.string = tags.input_tags.positive_only = True
        tags.transformer_tags.preserves_dtype = ["float32"]
        return tags

    def _chosen(self, by_level: list[Any]) -> list[Any]:
        return by_level if self.output_level is None else [by_level[self.output_level - 1]]


def _documents(X: Any) -> Any:
    """A dense table of numbers is a matrix of counts, and a table of one column is a list of texts."""
    if sp.issparse(X) or len(getattr(X, "shape", ())) != 2:
        return X
    cells = np.asarray(X)
    if cells.dtype.kind in "biuf":
        return sp.csr_array(cells)
    return cells[:, 0].tolist() if cells.shape[1] == 1 else X
