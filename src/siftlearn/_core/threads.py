"""The thread pool that runs `nogil` kernels over fixed chunks."""

import os
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from numbers import Integral
from typing import Any, TypeVar

import joblib

Item = TypeVar("Item")
Result = TypeVar("Result")

_local = threading.local()


@cache
def _core_count() -> int:
    return int(joblib.cpu_count())


@cache
def _pool() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(max(_core_count(), 4), thread_name_prefix="siftlearn")


if hasattr(os, "register_at_fork"):
    # A forked child inherits the pool object but none of its threads.
    os.register_at_fork(after_in_child=_pool.cache_clear)


def thread_count(n_jobs: int | None = -1) -> int:
    """Return how many threads `n_jobs` stands for: -1 is every core, None is one."""
    if n_jobs is None:
        return 1
    if not isinstance(n_jobs, Integral) or n_jobs == 0:
        raise ValueError(f"n_jobs must be a non-zero integer or None, not {n_jobs!r}.")
    if n_jobs > 0:
        return int(n_jobs)
    # joblib and Dask tell each worker process its share of the cores through this variable.
    share = os.environ.get("OMP_NUM_THREADS", "")
    cores = min(int(share), _core_count()) if share.isdigit() else _core_count()
    return max(1, cores + 1 + int(n_jobs))


def spans(total: int, size: int) -> list[tuple[int, int]]:
    """Cut `range(total)` into (start, stop) pairs of `size` items.

    Choose `size` from the data alone: results then do not depend on the number of threads.
    """
    size = max(size, 1)
    return [(start, min(start + size, total)) for start in range(0, total, size)]


def thread_map(
    function: Callable[[Item], Result], items: Sequence[Item], n_threads: int
) -> list[Result]:
    """Return `[function(item) for item in items]`, computed on up to `n_threads` threads.

    The caller works too, so Ctrl-C is seen after each item. Nested calls run serially.
    """
    n_helpers = min(n_threads, len(items)) - 1
    if n_helpers < 1 or getattr(_local, "busy", False):
        return [function(item) for item in items]
    results: list[Any] = [None] * len(items)
    waiting = list(range(len(items) - 1, -1, -1))

    def drain() -> None:
        _local.busy = True
        try:
            while True:
                try:
                    index = waiting.pop()
                except IndexError:
                    return
                results[index] = function(items[index])
        finally:
            waiting.clear()
            _local.busy = False

    helpers = [_pool().submit(drain) for _ in range(n_helpers)]
    drain()
    for helper in helpers:
        if not helper.cancel():
            helper.result()
    return results


def map_spans(
    function: Callable[[int, int], Result], total: int, size: int, n_threads: int
) -> list[Result]:
    """Call `function(start, stop)` on each of `spans(total, size)`; return the results in order."""
    if 0 < total <= size:
        return [function(0, total)]
    return thread_map(lambda span: function(*span), spans(total, size), n_threads)
