"""Work out a figure of a model once."""

from collections.abc import Callable
from functools import wraps
from typing import TypeVar

_Value = TypeVar("_Value")
_Figure = TypeVar("_Figure")


def cached_on_argument(function: Callable[[_Value], _Figure]) -> Callable[[_Value], _Figure]:
    """`cached_property` for a function of one frozen dataclass, whose arrays cannot be the keys of a cache."""
    key = f"{function.__module__}.{function.__name__}"

    @wraps(function)
    def cached(value: _Value) -> _Figure:
        figures = vars(value)
        if key not in figures:
            figures[key] = function(value)
        return figures[key]

    return cached
