"""What this process has to work with: cores, memory, threads and compiled code."""

import logging
import os
import threading
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

_T = TypeVar("_T")
_END = object()
_NUMBA_OPTIONS = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}

log = logging.getLogger(__name__)


def jit(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile on the first call, without the GIL.

    numba keeps the machine code in NUMBA_CACHE_DIR if that is set, else beside the source, and in the user's cache
    folder if the installation is read-only. If it can write to none of them, every process compiles again.
    """
    import numba  # Slow to import, and most users of this module compile nothing.

    _report_compiling()
    try:
        return numba.njit(function, cache=True, **_NUMBA_OPTIONS)
    except RuntimeError:
        return numba.njit(function, **_NUMBA_OPTIONS)


def inlined(function: Callable[..., Any]) -> Callable[..., Any]:
    """For a helper of `jit` functions that allocates nothing. It is compiled, and cached, as a part of its callers."""
    from numba.extending import register_jitable

    # Counting references to its arrays (_nrt) would cost more than its work.
    return register_jitable(_nrt=False, forceinline=True, **_NUMBA_OPTIONS)(function)


@cache
def _report_compiling() -> None:
    """Log one line when this process first compiles a function of this package. Loading cached code logs nothing."""
    from numba.core import event

    class Notice(event.Listener):
        said = False

        def on_start(self, compiling: Any) -> None:
            if not self.said and compiling.data["dispatcher"].py_func.__module__.startswith(f"{__package__}."):
                self.said = True
                log.info("Compiling for this processor, which takes some seconds. Later runs reuse the result.")

        def on_end(self, compiling: Any) -> None:
            pass

    event.register("numba:compile", Notice())


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def machine_memory() -> int:
    """The physical memory, or this container's limit if that is lower."""
    limits = [os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")]
    for file in map(Path, ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")):
        if file.exists() and (limit := file.read_text().strip()).isdigit():
            limits.append(int(limit))
    return min(limits)


def in_threads(work: Callable[[Any], _T], items: Iterable[Any], threads: int | None = None) -> list[_T]:
    """``[work(item) for item in items]``, drawing an item only when a thread is free for it."""
    threads, numbered, lock, results = threads or cores(), enumerate(items), threading.Lock(), {}

    def drain() -> None:
        while True:
            with lock:
                number, item = next(numbered, (0, _END))
            if item is _END:
                return
            results[number] = work(item)

    with ThreadPoolExecutor(threads) as pool:
        try:
            for worker in [pool.submit(drain) for _ in range(threads)]:
                worker.result()
        finally:
            numbered = enumerate(())  # After an error or an interrupt, the other threads take nothing new.
    return [results[number] for number in range(len(results))]
