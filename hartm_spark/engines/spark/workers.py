"""Keep Spark's Python workers cheap to use again."""

import gc
import sys
from functools import cache


def settle() -> None:
    """Hide what the libraries have loaded from the garbage collector. Only tasks call this, once they are warm.

    PySpark collects garbage after every task, and with numba loaded that delays the next task by 0.1 s or more.
    """
    _freeze(len(sys.modules))


@cache
def _freeze(modules: int) -> None:
    """Again only after further imports, since a cycle that is frozen alive is never freed."""
    gc.collect()
    gc.freeze()
