"""Which axes of a weight count its outputs and its inputs. The others are its kernel."""

import math
import re
from collections import defaultdict
from dataclasses import dataclass

import numpy as np

from heavystab.readers.models.tensors import Shape, Tensor

Layout = tuple[int, int]

TORCH = (0, 1)
TRANSPOSED = (1, 0)
KERAS = (-1, -2)  # also Flax's
MLX = (0, -1)
_LONGEST_SIDE = 11  # of a kernel that is not square, since a longer axis could be one of channels
_TABLE = re.compile(r"(?i)emb|token|w[tp]e\.")


@dataclass(frozen=True)
class Layer:
    """A weight that has not been read yet."""

    weight: Tensor
    layout: Layout
    is_table: bool = False  # of embeddings

    @property
    def inputs_first(self) -> bool:
        """Whether it is stored with its inputs before its outputs, unlike PyTorch's ``Linear``."""
        return self.layout in (TRANSPOSED, KERAS)

    @property
    def shape(self) -> Shape:
        """Its outputs, its inputs and its kernel."""
        return np.moveaxis(np.broadcast_to(0, self.weight.shape), self.layout, (0, 1)).shape

    def values(self) -> np.ndarray:
        """Read it, in that shape."""
        return np.moveaxis(self.weight.values(), self.layout, (0, 1))


def stored_layers(weights: dict[str, Tensor], biases: dict[str, Shape | None]) -> dict[str, Layer]:
    """Return those weights whose names, shapes and biases show their layouts."""
    layouts = {name: _own(name, weight, biases[name]) for name, weight in weights.items()}
    # A square matrix fits its bias both ways, so it follows the nearest matrices that do not.
    squares = []
    shown = defaultdict[str, set[Layout | None]](set)
    for name, weight in weights.items():
        if len(weight.shape) != 2 or not biases[name] or layouts[name] in (KERAS, None):
            continue
        if weight.shape[0] == weight.shape[1]:
            squares.append(name)
        else:
            for module in _modules_around(name):
                shown[module].add(layouts[name])
    for name in squares:
        nearest = next((shown[each] for each in _modules_around(name) if shown[each]), {TORCH})
        layouts[name] = next(iter(nearest)) if len(nearest) == 1 else None
    return {
        name: Layer(weights[name], layout, is_table=bool(_TABLE.search(name)) and not biases[name])
        for name, layout in layouts.items()
        if layout
    }


def _modules_around(name: str) -> list[str]:
    """List the modules that hold a tensor, from the nearest to the whole model."""
    steps = name.split(".")
    return [".".join(steps[:depth]) for depth in reversed(range(len(steps)))]


def _own(name: str, weight: Tensor, bias: Shape | None) -> Layout | None:
    shape = weight.shape
    is_keras = name.endswith("kernel")
    if len(shape) == 2:
        if is_keras:
            return KERAS
        if bias in (None, shape[:1]):
            return TORCH
        return TRANSPOSED if bias == shape[1:] else None

    # More axes may be a convolution's, or those of stacked layers or of attention heads.
    if len(shape) > 5 or (bias and len(bias) > 1):
        return None
    is_named = "conv" in name.lower()
    sides = shape[:-2] if is_keras else shape[2:]
    is_square = len(sides) > 1 and len(set(sides)) == 1
    is_small = max(sides) <= _LONGEST_SIDE
    if is_keras:
        is_plain = is_square or (is_small and len(sides) == 2) or (is_named and len(sides) < 3)
        return KERAS if is_plain else None
    is_convolution = len(sides) > 1 or is_named or bias
    if weight.writer == "mlx":
        return MLX if is_convolution else None
    has_outputs_second = bias == shape[1:2] and shape[0] != shape[1]
    if math.prod(sides) == 1 and has_outputs_second:
        return TRANSPOSED
    if weight.writer == "pt" and is_convolution:
        return TORCH
    could_be_mlxs = len(sides) > 1 and shape[1] == shape[2]
    return TORCH if is_square or (is_small and not could_be_mlxs) else None
