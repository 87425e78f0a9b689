"""Matrix work in blocks on our own threads, with BLAS held to one thread meanwhile.

NumPy and SciPy each ship a BLAS whose idle threads spin, and slow the other's. So products run
here, through NumPy on one BLAS thread per block, and only SciPy's eigensolvers use BLAS threads.
"""

from collections.abc import Callable
from typing import TypeVar

from siftlearn._core.arrays import Array
from siftlearn._core.blas import one_blas_thread
from siftlearn._core.threads import map_spans, spans, thread_map

Result = TypeVar("Result")

_CELLS_PER_BLOCK = 1 << 17
_LANES = 16  # Blocks of a multiple of this leave vector loops no scalar remainder.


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
