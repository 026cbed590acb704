"""The SGD step of a fully connected network, compiled to touch only the active inputs.

A weight is stored with one row for each *input*, so an input that is zero spares a whole row.
A *mask* marks the active inputs, with one bit for each. ``mask &= mask - 1`` clears its lowest bit.
Indices are cast to ``uint64`` in the inner loops, which spares Numba's test for negative ones.

The work between the products is here too. The last bit of torch's softmax and running mean depends
on the instruction set, and training near the largest stable rate magnifies that. These kernels use
only +, −, × and /, which IEEE 754 fixes exactly, so they round alike on every processor.
"""

import hashlib
import math
from pathlib import Path
from typing import Any

import numpy as np
from numba import njit, uint64

from heavystab.nets import blocks
from heavystab.nets.blocks import BLOCK, LANES

_TILE = 48  # inputs whose blocks stay in the first-level cache while every image uses them
_GROUP = 64  # inputs that the backward pass updates while one block of errors stays in that cache
_FEW_IMAGES = 24  # with fewer images, it is quicker to finish each input's row before the next,
_FEW_USES = 10  # unless an input is active for this many of them on average, as colour pixels are
_LEAD = 8  # the backward pass prefetches this many inputs ahead
_BITS = 64  # bits in a mask
_CACHE_LINE = 64  # bytes
_HALVINGS = 10  # exp halves its argument this many times, and then squares the result as often
_TAYLOR = tuple(1 / math.factorial(k) for k in range(14, -1, -1))
_UNDERFLOW = -700.0  # exp is 0 below this
_BLOCKS_HASH = hashlib.sha256(Path(blocks.__file__).read_bytes()).hexdigest()[:8]


def compiled(kernel: Any) -> Any:
    """Compile a function with Numba, and keep the result on disk.

    Numba's ``fastmath`` must stay off: it lets each processor reorder and fuse the arithmetic.
    """
    # Numba notices a change only in this file. It names its cache after the kernel, so the name
    # gets a hash of the code that the kernels take from blocks.py.
    kernel.__qualname__ += f"_{_BLOCKS_HASH}"
    try:
        return njit(kernel, nogil=True, cache=True)
    except RuntimeError:  # no folder can be written, so each process compiles for itself
        return njit(kernel, nogil=True)


# The products


def padded(weight: np.ndarray) -> np.ndarray:
    """Copy an (outputs, inputs) weight into the kernels' layout, aligned with the cache's lines.

    Rows are padded with zeros to an odd number of blocks: at a stride that is a power of two, they
    would all compete for the same few places in the cache.
    """
    outputs, inputs = weight.shape
    blocks_in_a_row = math.ceil(outputs / BLOCK)
    if blocks_in_a_row % 2 == 0:
        blocks_in_a_row += 1
    size = inputs * blocks_in_a_row * BLOCK
    if size >= 2**32:  # the kernels' indices have 32 bits
        raise ValueError(f"A layer has {size:,} weights, above the limit of 2³²: lower the width")
    room = np.zeros(size + BLOCK, weight.dtype)
    first = -room.ctypes.data % _CACHE_LINE // room.itemsize
    rows = room[first : first + size].reshape(inputs, -1)
    rows[:, :outputs] = weight.T
    return rows


@compiled
def _divide_up(count: int, size: int) -> int:
    return (count + size - 1) // size


@compiled
def aligned_zeros(rows: int, columns: int, like: np.ndarray) -> np.ndarray:
    """Return zeros that start on a cache line, so that a block spans as few lines as it can."""
    room = np.zeros(rows * columns + BLOCK, like.dtype)
    first = -np.intp(room.ctypes.data) % _CACHE_LINE // room.itemsize
    return room[first : first + rows * columns].reshape(rows, columns)


@compiled
def forward(weight: np.ndarray, outputs: int, x: np.ndarray) -> np.ndarray:
    """Return x @ weight, padded like the weight."""
    images = len(x)
    inputs, stride = weight.shape
    tiles = _divide_up(inputs, _TILE)
    masks = np.empty((tiles, images), np.uint64)
    used = np.zeros(tiles + 1, np.uint64)  # the inputs that are active for any image
    for image in range(images):
        for tile in range(tiles):
            mask = uint64(0)
            for bit in range(min(_TILE, inputs - tile * _TILE)):
                is_active = x[uint64(image), uint64(tile * _TILE + bit)] != 0
                mask |= uint64(is_active) << uint64(bit)
            masks[tile, image] = mask
            used[tile] |= mask

    result = aligned_zeros(images, stride, x)
    fetches = _divide_up(_TILE, images)  # each image prefetches its share of the next blocks
    for tile in range(tiles):
        first = tile * _TILE
        for column in range(0, outputs, BLOCK):
            if column + BLOCK < outputs:
                ahead = first * stride + column + BLOCK
                wanted = used[tile]
            else:
                ahead = (first + _TILE) * stride
                wanted = used[tile + 1]
            for image in range(images):
                for _ in range(fetches):
                    if wanted:
                        blocks.prefetch(weight, ahead + blocks.lowest_bit(wanted) * stride)
                        wanted &= wanted - uint64(1)
                total = blocks.load(result, image * stride + column)
                mask = masks[uint64(tile), uint64(image)]
                while mask:
                    unit = first + blocks.lowest_bit(mask)
                    mask &= mask - uint64(1)
                    block = blocks.load(weight, unit * stride + column)
                    total = blocks.add_scaled(total, x[uint64(image), uint64(unit)], block)
                blocks.store(result, image * stride + column, total)
    return result


@compiled
def _active_entries(x: np.ndarray, inputs: int, stride: int) -> tuple[np.ndarray, ...]:
    """List the entries of x that are not zero, input by input.

    The entries of the input ``units[j]`` run from ``ends[j]`` to ``ends[j + 1]``. For each entry,
    ``places`` has its flat index in x, and ``rows`` has the flat index at which its image's row
    starts in a padded array.
    """
    images = len(x)
    masks = np.zeros((_divide_up(images, _BITS), inputs), np.uint64)
    for image in range(images):
        word, bit = divmod(image, _BITS)
        for unit in range(inputs):
            is_active = x[uint64(image), uint64(unit)] != 0
            masks[uint64(word), uint64(unit)] |= uint64(is_active) << uint64(bit)

    units = np.empty(inputs, np.intp)
    ends = np.zeros(inputs + 1, np.intp)
    places = np.empty(images * inputs, np.uint32)
    rows = np.empty(images * inputs, np.uint32)
    live = 0
    count = 0
    for unit in range(inputs):
        for word in range(len(masks)):
            mask = masks[word, unit]
            while mask:
                image = word * _BITS + blocks.lowest_bit(mask)
                mask &= mask - uint64(1)
                places[uint64(count)] = image * x.shape[1] + unit
                rows[uint64(count)] = image * stride
                count += 1
        if count > ends[live]:
            units[live] = unit
            live += 1
            ends[live] = count
    return units[:live], ends, places, rows


@compiled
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
    layer has no use for the product: without ``passes_back`` the result is empty.
    """
    inputs, stride = weight.shape
    units, ends, places, rows = _active_entries(x, inputs, stride)
    live = len(units)
    row_by_row = len(x) < _FEW_IMAGES and ends[live] < _FEW_USES * live
    group = 1 if row_by_row else _GROUP
    lead = min(group, _LEAD)
    result = aligned_zeros(len(x) if passes_back else 0, x.shape[1], x)
    factors = np.empty(group * len(x), x.dtype)
    sums = np.zeros(group * len(x) * LANES, x.dtype)
    for start in range(0, live, group):
        stop = min(start + group, live)
        base = ends[start]
        for k in range(base, ends[stop]):
            factors[uint64(k - base)] = -rate * x.flat[places[uint64(k)]]
        for column in range(0, outputs, BLOCK):
            for j in range(start, stop):
                blocks.prefetch(weight, units[uint64(min(j + lead, live - 1))] * stride + column)
                place = units[uint64(j)] * stride + column
                block = blocks.load(weight, place)
                entries = range(ends[uint64(j)], ends[uint64(j + 1)])
                if passes_back:  # in a loop of its own, or the registers would run out
                    for k in entries:
                        errors = blocks.load(error, rows[uint64(k)] + column)
                        blocks.add_dot(sums, (k - base) * LANES, block, errors)
                for k in entries:
                    errors = blocks.load(error, rows[uint64(k)] + column)
                    block = blocks.add_scaled(block, factors[uint64(k - base)], errors)
                blocks.store(weight, place, block)
        if passes_back:
            for k in range(base, ends[stop]):
                result.flat[places[uint64(k)]] = blocks.take_sum(sums, (k - base) * LANES)
    return result


# The work between the products


@compiled
def split_background(pixels: np.ndarray) -> np.ndarray:
    """Subtract from each pixel its least value in the batch, and add those values as a last row."""
    images, inputs = pixels.shape
    result = np.empty((images + 1, inputs), pixels.dtype)
    background = result[images]
    for unit in range(inputs):
        background[unit] = pixels[0, unit]
    for image in range(images):
        for unit in range(inputs):
            value = pixels[image, unit]
            background[unit] = value if value < background[unit] else background[unit]
    for image in range(images):
        for unit in range(inputs):
            result[image, unit] = pixels[image, unit] - background[unit]
    return result


@compiled
def rectify(response: np.ndarray, has_background: bool) -> np.ndarray:
    """Apply the ReLU in place. If the last row is the background, first add it to the others."""
    images = len(response) - has_background
    zero = response.dtype.type(0)
    for image in range(images):
        row = response[image]
        if has_background:
            for unit in range(len(row)):
                row[unit] += response[images, unit]
        for unit in range(len(row)):
            row[unit] = zero if row[unit] < 0 else row[unit]  # so that NaN stays NaN
    return response[:images]


@compiled
def with_total(error: np.ndarray) -> np.ndarray:
    """Append the sum of the rows, which is the error of the background."""
    images, units = error.shape
    result = aligned_zeros(images + 1, units, error)
    row_of_totals = result[images]
    for image in range(images):
        for unit in range(units):
            result[image, unit] = error[image, unit]
        for unit in range(units):
            row_of_totals[unit] += error[image, unit]
    return result


@compiled
def exp(x: float) -> float:
    """Return eˣ for x ≤ 0, to 11 digits: Taylor's series at x/1024, squared ten times."""
    if x < _UNDERFLOW:
        return 0.0
    small = x / 2**_HALVINGS
    power = 0.0
    for coefficient in _TAYLOR:
        power = power * small + coefficient
    for _ in range(_HALVINGS):
        power *= power
    return power


@compiled
def class_error(
    logits: np.ndarray, classes: int, labels: np.ndarray, skip_below: float
) -> np.ndarray:
    """Return what ``models.class_error`` does, for logits that are padded to the right."""
    error = np.zeros(logits.shape, logits.dtype)
    powers = np.empty(classes, np.float64)
    for image in range(len(logits)):
        top = logits[image, 0]
        for k in range(classes):
            top = max(top, logits[image, k])
        total = 0.0
        for k in range(classes):
            powers[k] = exp(np.float64(logits[image, k]) - top)
            total += powers[k]
        # The label's error is the largest, because its size is the sum of the other errors.
        if 1 - powers[labels[image]] / total < skip_below:
            continue
        for k in range(classes):
            error[image, k] = powers[k] / total - (k == labels[image])
    return error


@compiled
def move_towards(mean: np.ndarray, latest: np.ndarray, share: float) -> None:
    """Add share·(latest − mean) to a running mean. Columns of padding in ``latest`` are ignored."""
    for row in range(mean.shape[0]):
        for column in range(mean.shape[1]):
            mean[row, column] += share * (latest[row, column] - mean[row, column])
