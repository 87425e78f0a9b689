"""Array types, and the one form in which arrays reach kernels."""

import math
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import DTypeLike, NDArray

Array: TypeAlias = NDArray[Any]
# A dense array or a SciPy sparse array; SciPy ships no annotations for the latter.
Matrix: TypeAlias = Any

_CACHE_LINE, _SPARE_CELLS = 64, 32


def frozen(array: Any, dtype: DTypeLike | None = None) -> Array:
    """Return a C-ordered, read-only view, copying only if the layout or dtype differs.

    Numba compiles once per dtype, layout and write flag. Users' arrays may be read-only, so
    marking all of them read-only halves the compilations, and no kernel can change an input.
    """
    view = np.ascontiguousarray(array, dtype=dtype).view()
    view.flags.writeable = False
    return view


def aligned_zeros(*shape: int, dtype: DTypeLike = np.float64) -> Array:
    """Return zeros that start on a cache line, with room for one vector read past the end."""
    size = math.prod(shape)
    cells = np.zeros(size + _SPARE_CELLS, dtype)
    skip = -cells.ctypes.data % _CACHE_LINE // cells.itemsize
    return cells[skip : skip + size].reshape(shape)
