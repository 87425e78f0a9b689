"""Matrix work in blocks on our own threads, with BLAS held to one thread meanwhile.

NumPy and SciPy each ship a BLAS whose idle threads spin, and slow the other's. So products run
here, through NumPy on one BLAS thread per block, and only SciPy's eigensolvers use BLAS threads.
"""

import os
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from typing import TypeVar

from threadpoolctl import ThreadpoolController

from siftlearn._core.arrays import Array
from siftlearn._core.threads import map_spans, spans, thread_map

Result = TypeVar("Result")

_CELLS_PER_BLOCK = 1 << 17
_LANES = 16  # Blocks of a multiple of this leave vector loops no scalar remainder.


@cache
def _blas() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")


class _SharedLimit:
    """The limit is process-wide, so only the last of several callers may lift it."""

    def __init__(self) -> None:
        self._restore = ExitStack()
        self.reset()

    def reset(self) -> None:
        self._lock, self._users = threading.Lock(), 0
        self._restore.close()

    @contextmanager
    def held(self) -> Iterator[None]:
        with self._lock:
            if not self._users:
                self._restore.enter_context(_blas().limit(limits=1))
            self._users += 1
        try:
            yield
        finally:
            with self._lock:
                self._users -= 1
                if not self._users:
                    self._restore.close()


_limit = _SharedLimit()
one_blas_thread = _limit.held
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_limit.reset)


def block_rows(width: int, at_least: int = 64) -> int:
    """Return how many rows of `width` cells fit a block that stays in cache."""
    return max(_CELLS_PER_BLOCK // max(width, 1) // _LANES * _LANES, at_least)


def map_blocks(
    function: Callable[[int, int], Result], total: int, size: int, n_threads: int
) -> list[Result]:
    """Return `function(start, stop)` for each block of `size` items."""
    if total <= size or n_threads == 1:
        return map_spans(function, total, size, 1)
    with one_blas_thread():
        return map_spans(function, total, size, n_threads)


def sum_blocks(
    function: Callable[[int, int], Array], total: int, size: int, n_threads: int
) -> Array:
    """Return the sum of `function(start, stop)` over blocks, holding one sum per thread."""
    if total <= size:
        return function(0, total)
    n_blocks = -(-total // (size * n_threads)) * n_threads
    blocks = spans(total, -(-total // (n_blocks * _LANES)) * _LANES)

    def add_share(first: int) -> Array:
        result = function(*blocks[first])
        for block in blocks[first + n_threads :: n_threads]:
            result += function(*block)
        return result

    if n_threads == 1:
        return add_share(0)
    with one_blas_thread():
        result, *others = thread_map(add_share, range(min(n_threads, len(blocks))), n_threads)
    for other in others:
        result += other
    return result
