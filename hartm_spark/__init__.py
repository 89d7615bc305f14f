"""Hierarchical topic models on Spark. The names in ``__all__`` are public; every submodule is internal."""

import importlib
from typing import TYPE_CHECKING, Any

from hartm_spark.errors import InputError

if TYPE_CHECKING:
    from hartm_spark.api import Level, LSIModel, Model, fit, load
    from hartm_spark.ml import HARTM, HARTMModel

__all__ = ["HARTM", "HARTMModel", "InputError", "LSIModel", "Level", "Model", "fit", "load"]


def __getattr__(name: str) -> Any:
    """Import on first use: every Spark worker imports this package, and most need little of it."""
    if name in __all__:
        home = "hartm_spark.ml" if name.startswith("HARTM") else "hartm_spark.api"
        return getattr(importlib.import_module(home), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
