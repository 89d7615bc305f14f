"""Set Spark's Python workers up for a task, and keep them cheap to use again."""

import gc
import sys
from functools import cache

from pyspark import TaskContext

from hartm_spark.em.kernels import cards


def freeze_imports() -> None:
    """Hide what the libraries have loaded from the garbage collector. Only tasks call this, once they are warm.

    PySpark collects garbage after every task, and with numba loaded that delays the next task by 0.1 s or more.
    """
    _freeze(len(sys.modules))


def use_assigned_card() -> None:
    """Tell the kernels which graphics card Spark gave this task, if it gave one."""
    task = TaskContext.get()
    if task and (given := task.resources().get("gpu")):
        cards.assign(given.addresses[0])


@cache
def _freeze(modules: int) -> None:
    """Again only after further imports, since a cycle that is frozen alive is never freed."""
    gc.collect()
    gc.freeze()
    gc.set_threshold(100_000)  # A task makes many objects and few cycles.
