"""The two products of a fully connected layer, compiled to touch only its active inputs.

A weight is stored with one row for each *input*, so an input that is zero spares a whole row. Rows
are handled in blocks of ``BLOCK`` numbers. Numba will not keep such a block in registers by itself,
so the intrinsics below spell it as one LLVM vector, which LLVM splits to suit the processor.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import extending, njit, types, uint64
from numba.core import cgutils
from numba.extending import models, register_model

BLOCK = 64  # eight AVX2 registers, half of those that there are
_TILE = 48  # inputs whose blocks stay in the first-level cache while every image uses them
_LANES = 8  # running sums of a dot product
_INT, _FUSED = ir.IntType(32), ["contract"]
intrinsic: Any = extending.intrinsic  # its callers leave out the first argument


class _Block(types.Type):
    def __init__(self, dtype: Any) -> None:
        self.dtype = dtype
        super().__init__(f"Block({dtype})")


@register_model(_Block)
class _BlockModel(models.PrimitiveModel):
    def __init__(self, manager: Any, block: _Block) -> None:
        number = manager.lookup(block.dtype).get_value_type()
        super().__init__(manager, block, ir.VectorType(number, BLOCK))


def _pointer(context: Any, builder: Any, signature: Any, args: Any, length: int = BLOCK) -> Any:
    """Point to ``length`` numbers of the array ``args[0]``, from the flat index ``args[1]`` on."""
    array = signature.args[0]
    first = builder.gep(context.make_array(array)(context, builder, args[0]).data, [args[1]])
    vector = ir.VectorType(context.get_value_type(array.dtype), length)
    return builder.bitcast(first, vector.as_pointer())


def _pick(builder: Any, vector: Any, places: Any) -> Any:
    return builder.shuffle_vector(vector, vector, ir.VectorType(_INT, len(places))(list(places)))


@intrinsic
def _load(_: Any, array: Any, at: Any) -> Any:
    def code(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load(_pointer(context, builder, signature, args), align=4)

    return _Block(array.dtype)(array, types.intp), code


@intrinsic
def _store(_: Any, array: Any, at: Any, block: Any) -> Any:
    def code(context: Any, builder: Any, signature: Any, args: Any) -> None:
        builder.store(args[2], _pointer(context, builder, signature, args), align=4)

    return types.void(array, types.intp, block), code


@intrinsic
def _prefetch(_: Any, array: Any, at: Any) -> Any:
    """Ask for a block ahead of its use. This is only a hint, so it may point past the array."""

    def code(context: Any, builder: Any, signature: Any, args: Any) -> None:
        kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, _INT, _INT, _INT])
        hint = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        first = _pointer(context, builder, signature, args, 16)
        for line in range(BLOCK // 16):
            address = builder.bitcast(builder.gep(first, [_INT(line)]), cgutils.voidptr_t)
            builder.call(hint, [address, _INT(0), _INT(3), _INT(1)])  # read, keep close, data

    return types.void(array, types.intp), code


@intrinsic
def _add_scaled(_: Any, total: Any, factor: Any, block: Any) -> Any:
    """Return total + factor·block."""

    def code(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        first = builder.insert_element(args[0], args[1], _INT(0))
        scaled = builder.fmul(_pick(builder, first, [0] * BLOCK), args[2], flags=_FUSED)
        return builder.fadd(args[0], scaled, flags=_FUSED)

    return total(total, total.dtype, block), code


@intrinsic
def _add_dot(_: Any, sums: Any, at: Any, one: Any, other: Any) -> Any:
    """Add the dot product of two blocks to the running sums that start at ``sums[at]``."""

    def code(context: Any, builder: Any, signature: Any, args: Any) -> None:
        total = builder.load(place := _pointer(context, builder, signature, args, _LANES), align=4)
        for k in range(0, BLOCK, _LANES):
            parts = [_pick(builder, block, range(k, k + _LANES)) for block in args[2:]]
            total = builder.fadd(total, builder.fmul(*parts, flags=_FUSED), flags=_FUSED)
        builder.store(total, place, align=4)

    return types.void(sums, types.intp, one, other), code


@intrinsic
def _take_sum(_: Any, sums: Any, at: Any) -> Any:
    """Return the total of the running sums that start at ``sums[at]``, and reset them."""

    def code(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        lanes = builder.load(place := _pointer(context, builder, signature, args, _LANES), align=4)
        builder.store(lanes.type(None), place, align=4)
        lanes = builder.fpext(lanes, ir.VectorType(ir.DoubleType(), _LANES))
        while half := len(lanes.type) // 2:
            lanes = builder.fadd(*(_pick(builder, lanes, range(k, k + half)) for k in (0, half)))
        return builder.extract_element(lanes, _INT(0))

    return types.float64(sums, types.intp), code


def padded(weight: np.ndarray) -> np.ndarray:
    """Copy an (outputs, inputs) weight into the kernels' layout, aligned with the cache's lines.

    Rows are padded with zeros to an odd number of blocks: at a stride that is a power of two, they
    would all compete for the same few places in the cache.
    """
    outputs, inputs = weight.shape
    size = inputs * (-(-outputs // BLOCK) | 1) * BLOCK
    if size >= 2**32:  # the kernels' indices have 32 bits
        raise ValueError(f"A layer has {size:,} weights, above the limit of 2³²: lower the width")
    room = np.zeros(size + BLOCK, weight.dtype)
    rows = room[-room.ctypes.data % 64 // room.itemsize :][:size].reshape(inputs, -1)
    rows[:, :outputs] = weight.T
    return rows


def _compiled(kernel: Any) -> Any:
    try:
        return njit(kernel, nogil=True, cache=True)
    except RuntimeError:  # no folder can be written, so each process compiles for itself
        return njit(kernel, nogil=True)


# Unsigned indices spare Numba's test for negative ones. The lists of active inputs are filled
# without a branch: each entry is written, and is kept only if it is not zero.
@_compiled
def forward(weight: np.ndarray, outputs: int, x: np.ndarray) -> np.ndarray:
    """Return x @ weight, padded like the weight."""
    images, (inputs, stride) = len(x), weight.shape
    tiles, share = -(-inputs // _TILE), -(-_TILE // images)
    starts, values = np.empty(x.size + 1, np.uint32), np.empty(x.size + 1, x.dtype)
    ends, count = np.empty(tiles * images, np.uint32), 0
    for tile in range(tiles):
        for image in range(images):
            for unit in range(tile * _TILE, min((tile + 1) * _TILE, inputs)):
                value = x[uint64(image), uint64(unit)]
                starts[uint64(count)], values[uint64(count)] = unit * stride, value
                count += value != 0
            ends[tile * images + image] = count
    result = np.zeros((images, stride), x.dtype)
    for column in range(0, outputs, BLOCK):
        first = 0
        for tile in range(tiles):
            ahead = (tile + 1) * _TILE * stride + column if tile + 1 < tiles else column + BLOCK
            for image in range(images):
                for unit in range(image * share, min((image + 1) * share, _TILE)):
                    _prefetch(weight, ahead + unit * stride)
                total, last = _load(result, image * stride + column), ends[tile * images + image]
                for k in range(first, last):
                    block = _load(weight, starts[uint64(k)] + column)
                    total = _add_scaled(total, values[uint64(k)], block)
                _store(result, image * stride + column, total)
                first = last
    return result


@_compiled
def backward(
    weight: np.ndarray,
    outputs: int,
    x: np.ndarray,
    error: np.ndarray,
    rate: float,
    passes_back: bool,
) -> np.ndarray:
    """Return error @ weight.T where x is not zero, and subtract rate·x.T @ error from the weight.

    Both happen in one pass, so the product sees the weight as it was before the update. The first
    layer has no use for the product: without ``passes_back`` it is left as zeros.
    """
    images, (inputs, stride) = len(x), weight.shape
    rows, values = np.empty(x.size + 1, np.uint32), np.empty(x.size + 1, x.dtype)
    units, ends, count, live = np.zeros(inputs + 1, np.intp), np.zeros(inputs + 1, np.intp), 0, 0
    for unit in range(inputs):
        for image in range(images):
            value = x[uint64(image), uint64(unit)]
            rows[uint64(count)], values[uint64(count)] = image, -rate * value
            count += value != 0
        units[live], ends[live + 1] = unit, count
        live += count > ends[live]
    result, sums = np.zeros(x.shape, x.dtype), np.zeros(images * _LANES, x.dtype)
    for j in range(live):
        first, last, row, ahead = ends[j], ends[j + 1], units[j] * stride, units[j + 1] * stride
        last_dot = last if passes_back else first
        for column in range(0, outputs, BLOCK):
            _prefetch(weight, ahead + column)
            block = _load(weight, row + column)
            for k in range(first, last_dot):  # two loops, because one would run out of registers
                errors = _load(error, rows[uint64(k)] * stride + column)
                _add_dot(sums, (k - first) * _LANES, block, errors)
            for k in range(first, last):
                errors = _load(error, rows[uint64(k)] * stride + column)
                block = _add_scaled(block, values[uint64(k)], errors)
            _store(weight, row + column, block)
        for k in range(first, last_dot):
            result[rows[uint64(k)], uint64(units[j])] = _take_sum(sums, (k - first) * _LANES)
    return result
