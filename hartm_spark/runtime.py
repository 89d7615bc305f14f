"""What this process has to work with: cores, memory, threads and compiled code."""

import os
import threading
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, TypeVar

_T = TypeVar("_T")
_END = object()


def jit(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile without the GIL, keeping the machine code on disk if any cache folder is writable."""
    return _compiled(function)


def inlined(function: Callable[..., Any]) -> Callable[..., Any]:
    """For a helper that allocates nothing. Counting references to its arrays would cost more than its work."""
    return _compiled(function, _nrt=False, forceinline=True)


def _compiled(function: Callable[..., Any], **options: Any) -> Callable[..., Any]:
    import numba  # Slow to import, and most users of this module compile nothing.

    options |= {"nogil": True, "error_model": "numpy"}
    try:
        return numba.njit(function, cache=True, **options)
    except RuntimeError:
        return numba.njit(function, **options)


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
