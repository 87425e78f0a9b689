"""Vector additions that Numba's optimiser does not find by itself. None checks its bounds."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils

from siftlearn._core.jit import intrinsic

LANES = 8  # Columns per block. A histogram cell is `bin * LANES + lane`, and holds one pair.
WIDE = 4  # Outputs whose pairs one vector holds.
BIN_SIZE = 2 * LANES  # Floats per bin of a block.


def _address(context: Any, builder: Any, signature: Any, arguments: Any, position: int) -> Any:
    """Return the address of `array[index]`, which are the arguments at and after `position`."""
    array = context.make_array(signature.args[position])(context, builder, arguments[position])
    index = context.cast(builder, arguments[position + 1], signature.args[position + 1], types.intp)
    return builder.gep(array.data, [index])


def _vectors(builder: Any, address: Any, width: int) -> Any:
    return builder.bitcast(address, ir.VectorType(ir.DoubleType(), width).as_pointer())


def _adder(width: int, n_codes: int) -> Any:
    """Make `add(cells, at, codes, at, pairs, at)`, which adds `width` floats to `n_codes` cells."""

    @intrinsic
    def add(_: Any, cells: Any, a: Any, codes: Any, b: Any, pairs: Any, c: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
            cells, codes, pairs = (
                _address(context, builder, signature, arguments, at) for at in (0, 2, 4)
            )
            addend = builder.load(_vectors(builder, pairs, width), align=8)
            word = ir.IntType(64)
            for lane in range(n_codes):
                code = builder.zext(builder.load(builder.gep(codes, [word(lane)])), word)
                offset = builder.add(builder.mul(code, word(n_codes * width)), word(lane * width))
                cell = _vectors(builder, builder.gep(cells, [offset]), width)
                builder.store(builder.fadd(builder.load(cell, align=8), addend), cell, align=8)

        return types.void(cells, a, codes, b, pairs, c), emit

    return add


add_pair_to_block = _adder(2, LANES)
add_wide_to_block = _adder(2 * WIDE, LANES)
add_pair_to_cell = _adder(2, 1)
add_wide_to_cell = _adder(2 * WIDE, 1)


def _summer(keep_running_sums: bool) -> Any:
    """Make `add_up(cells, at, out, at, n_bins)`, which sums a block's bins in registers."""

    @intrinsic
    def add_up(_: Any, cells: Any, a: Any, out: Any, b: Any, n_bins: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
            bins, out = (
                _vectors(builder, _address(context, builder, signature, arguments, at), BIN_SIZE)
                for at in (0, 2)
            )
            zeros = ir.Constant(ir.VectorType(ir.DoubleType(), BIN_SIZE), None)
            running = cgutils.alloca_once_value(builder, zeros)
            with cgutils.for_range(builder, arguments[4]) as loop:
                own = builder.load(builder.gep(bins, [loop.index]), align=8)
                builder.store(builder.fadd(builder.load(running), own), running)
                if keep_running_sums:
                    builder.store(builder.load(running), builder.gep(out, [loop.index]), align=8)
            if not keep_running_sums:
                builder.store(builder.load(running), out, align=8)

        return types.void(cells, a, out, b, n_bins), emit

    return add_up


cumulate_bins = _summer(True)
sum_bins = _summer(False)
