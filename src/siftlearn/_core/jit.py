"""The one Numba decorator."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
from numba import extending

Function = TypeVar("Function", bound=Callable[..., Any])


def _compile_lazily(function: Function, **options: Any) -> Function:
    # NumPy's error model drops the zero-division branch that stops loops from vectorising.
    options |= {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}
    try:
        return cast(Function, numba.jit(cache=True, **options)(function))
    except RuntimeError:  # No cache folder is writable.
        return cast(Function, numba.jit(**options)(function))


def kernel(function: Function) -> Function:
    """Compile `function` on first use, with strict floating point, and cache the result."""
    return _compile_lazily(function)


def reduction(function: Function) -> Function:
    """Like `kernel`, but sums may be reordered so that they vectorise. NaN tests still work."""
    return _compile_lazily(function, fastmath={"reassoc", "contract"})


def inlined(function: Function) -> Function:
    """A small helper that only kernels in the same file call, and that must not stay a call."""
    return _compile_lazily(function, forceinline=True, no_cpython_wrapper=True)


def intrinsic(definition: Callable[..., Any]) -> Callable[..., Any]:
    """Make a function for kernels from one that returns its signature and its LLVM code."""
    return cast(Callable[..., Any], extending.intrinsic(definition))
