"""Hierarchical topic models on Spark. The names in ``__all__`` are public; every submodule is internal."""

import importlib
from typing import TYPE_CHECKING, Any

from hartm_spark.errors import InputError

if TYPE_CHECKING:
    from hartm_spark.api.estimator import TopicHierarchy
    from hartm_spark.api.functions import fit, load
    from hartm_spark.api.level import Level
    from hartm_spark.api.lsi import LSIModel
    from hartm_spark.api.model import Model
    from hartm_spark.cli.app import main
    from hartm_spark.ml import HARTM, HARTMModel

__all__ = ["HARTM", "HARTMModel", "InputError", "LSIModel", "Level", "Model", "TopicHierarchy", "fit", "load", "main"]

_HOMES = {
    "HARTM": "ml", "HARTMModel": "ml", "LSIModel": "api.lsi", "Level": "api.level", "Model": "api.model",
    "TopicHierarchy": "api.estimator", "fit": "api.functions", "load": "api.functions", "main": "cli.app",
}  # fmt: skip


def __getattr__(name: str) -> Any:
    """Import on first use: every Spark worker imports this package, and most need little of it."""
    if name in _HOMES:
        return getattr(importlib.import_module(f"{__name__}.{_HOMES[name]}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
