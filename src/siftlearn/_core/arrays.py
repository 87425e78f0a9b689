"""Array types, and the one form in which arrays reach kernels."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import DTypeLike, NDArray

Array: TypeAlias = NDArray[Any]
# A dense array or a SciPy sparse array; SciPy ships no annotations for the latter.
Matrix: TypeAlias = Any


def frozen(array: Any, dtype: DTypeLike | None = None) -> Array:
    """Return a C-ordered, read-only view, copying only if the layout or dtype differs.

    Numba compiles once per dtype, layout and write flag. Users' arrays may be read-only, so
    marking all of them read-only halves the compilations, and no kernel can change an input.
    """
    view = np.ascontiguousarray(array, dtype=dtype).view()
    view.flags.writeable = False
    return view
