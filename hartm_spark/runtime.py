"""What this process has to work with: cores, memory, threads and compiled code."""

import ctypes
import gc
import logging
import math
import os
import tempfile
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sized
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

_T = TypeVar("_T")
_END = object()
_RANGES = 16  # fixed, since sums of floats depend on where they are cut
_BLOCK_ROWS = 4096
_CGROUPS = Path("/sys/fs/cgroup")
_OWN_CGROUPS = Path("/proc/self/cgroup")
_NUMBA_OPTIONS = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}

log = logging.getLogger(__name__)


def jit(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile on the first call, without the GIL.

    numba keeps the machine code in NUMBA_CACHE_DIR if that is set, else beside the source, and in the user's cache
    folder if the installation is read-only. A container's user may have none of them, and gets a temporary folder.
    """
    import numba  # Slow to import, and most users of this module compile nothing.

    _watch_compiling()
    with suppress(RuntimeError):  # numba has no folder to write to.
        return numba.njit(function, cache=True, **_NUMBA_OPTIONS)
    with suppress(RuntimeError, OSError):
        numba.config.CACHE_DIR = str(_private_cache())
        return numba.njit(function, cache=True, **_NUMBA_OPTIONS)
    return numba.njit(function, **_NUMBA_OPTIONS)


def _private_cache() -> Path:
    """A temporary folder that all this user's workers share. numba runs what it finds there, so it must be ours."""
    folder = Path(tempfile.gettempdir(), f"hartm-kernels-{os.getuid()}")
    folder.mkdir(0o700, exist_ok=True)
    status = folder.lstat()
    if status.st_uid != os.getuid() or status.st_mode & 0o022:
        raise PermissionError(f"others can write to {folder}")
    return folder


def inlined(function: Callable[..., Any]) -> Callable[..., Any]:
    """For a helper of `jit` functions that allocates nothing. It is compiled, and cached, as a part of its callers."""
    from numba.extending import register_jitable

    # Counting references to its arrays (_nrt) would cost more than its work.
    return register_jitable(_nrt=False, forceinline=True, **_NUMBA_OPTIONS)(function)


@cache
def _watch_compiling() -> None:
    """Log one line when this process first compiles a function of this package. Loading cached code logs nothing.

    The garbage collector rests meanwhile, because the compiler makes millions of objects for it to search.
    """
    from numba.core import event

    class Watcher(event.Listener):
        said = False
        pausing: Any = None  # the function whose compiling paused the collector; numba compiles one at a time

        def on_start(self, compiling: Any) -> None:
            dispatcher = compiling.data["dispatcher"]
            if not dispatcher.py_func.__module__.startswith(f"{__package__}."):
                return
            if not self.said:
                self.said = True
                log.info("Compiling for this processor, which takes some seconds. Later runs reuse the result.")
            if gc.isenabled():
                self.pausing = dispatcher
                gc.disable()

        def on_end(self, compiling: Any) -> None:
            if compiling.data["dispatcher"] is self.pausing:
                self.pausing = None
                gc.enable()

    event.register("numba:compile", Watcher())


def cores() -> int:
    """The processors that this process may run on, or its container's quota if that is lower."""
    allowed = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return min([allowed, *_cpu_quotas()])


def machine_memory() -> int:
    """The physical memory in bytes, or this container's limit if that is lower."""
    limits = [os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")]
    for folder in _cgroup_folders("memory"):
        limits += _numbers(folder / "memory.max") + _numbers(folder / "memory.limit_in_bytes")
    return min(limits)


def return_freed_memory() -> None:
    """Arrow and glibc keep the space of many mid-sized arrays, which can come to gigabytes."""
    import pyarrow  # Slow to import, as numba is.

    pyarrow.default_memory_pool().release_unused()
    with suppress(AttributeError):  # Other C libraries lack the call.
        ctypes.CDLL(None).malloc_trim(0)


@cache
def _cpu_quotas() -> list[int]:
    """In whole cores, rounded up. Version 2 of cgroups has the quota and its period in one file, version 1 in two."""
    quotas = []
    for folder in _cgroup_folders("cpu"):
        match _numbers(folder / "cpu.max", folder / "cpu.cfs_quota_us", folder / "cpu.cfs_period_us"):
            case [quota, period]:
                quotas.append(math.ceil(quota / period))
    return quotas


def _cgroup_folders(controller: str) -> Iterator[Path]:
    """This process's control group and those above it, whose limits all apply."""
    for line in _OWN_CGROUPS.read_text().splitlines() if _OWN_CGROUPS.exists() else ():
        _, controllers, path = line.split(":", 2)
        if not controllers or controller in controllers.split(","):
            top = _CGROUPS / controller if controllers else _CGROUPS
            group = Path(path.lstrip("/"))
            yield from (top / folder for folder in (group, *group.parents))


def _numbers(*files: Path) -> list[int]:
    """The numbers in those files that can be read. No limit is spelt `max` or -1, and gives none."""
    words = []
    for file in files:
        with suppress(OSError):
            words += file.read_text().split()
    return [int(word) for word in words if word.isdigit()]


def in_order(work: Callable[[Any], _T], items: Iterable[Any], threads: int) -> Iterator[_T]:
    """``map(work, items)``, on threads that keep a few items ahead of whoever takes the results."""
    if threads == 1:
        yield from map(work, items)
        return
    with ThreadPoolExecutor(threads) as pool:
        started: deque[Future[_T]] = deque()
        for item in items:
            started.append(pool.submit(work, item))
            if len(started) > 2 * threads:
                yield started.popleft().result()
        while started:
            yield started.popleft().result()


def in_ranges(work: Callable[[int, int], _T], count: int) -> list[_T]:
    """``work(first, last)`` for a few ranges that cover `count` items. They are the same on any number of cores."""
    size = -(-count // _RANGES)
    return in_threads(lambda first: work(first, min(first + size, count)), range(0, count, size))


def in_row_blocks(work: Callable[[slice], _T], rows: int) -> list[_T]:
    """``work(block)`` for blocks that cover a matrix's rows. A block stays in the cache from one step to the next."""
    return in_threads(work, [slice(first, first + _BLOCK_ROWS) for first in range(0, rows, _BLOCK_ROWS)])


def in_threads(work: Callable[[Any], _T], items: Iterable[Any], threads: int | None = None) -> list[_T]:
    """``[work(item) for item in items]``, drawing an item only when a thread is free for it."""
    # Starting threads would take longer than one short text does.
    if threads == 1 or (isinstance(items, Sized) and len(items) < 2):
        return [work(item) for item in items]
    threads = threads or cores()
    if isinstance(items, Sized):
        threads = min(threads, len(items))
    numbered = enumerate(items)
    lock = threading.Lock()
    results = {}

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
