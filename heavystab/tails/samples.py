"""Which of a model's tensors are layers, and what counts as one sample of each (Appendix I.5)."""

import hashlib
import math
import re
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Any

import numpy as np

from heavystab.readers.applied import applied
from heavystab.readers.weights import Shape, Weight, read_weights
from heavystab.tails.index import FEWEST_SAMPLES


def _as_matrix(shape: Shape) -> tuple[int, int] | None:
    """Return the shape of a weight that is a matrix, as a 1×1 convolution is, or else None."""
    if len(shape) == 3 and shape[0] == 1:  # a table of positions, with a batch axis
        return shape[1], shape[2]
    return (shape[0], shape[1]) if math.prod(shape[2:]) == 1 else None


def as_samples(weight: np.ndarray, transposed: bool = False) -> tuple[np.ndarray, str]:
    """Return a weight's samples in rows, and what they are: rows, columns or kernels."""
    shape = _as_matrix(weight.shape)
    if shape is None:
        return weight.reshape(-1, weight[0, 0].size), "kernels"
    if transposed:
        return weight.reshape(shape).T, "columns"
    return weight.reshape(shape), "rows"


def layer_samples(weights: Sequence[np.ndarray]) -> list[np.ndarray]:
    """Return the samples in each weight of a network, given in PyTorch's layout, input first.

    One sample is a unit's incoming weights, or one kernel of a convolution. The last layer has
    too few units for that, so there a sample is one input's outgoing weights.
    """
    return [as_samples(w, transposed=w is weights[-1])[0] for w in weights]


class Layers:
    """A model's tensors. ``skipped`` gives the reason for each that is not measured."""

    def __init__(self, model: Any) -> None:
        stored = read_weights(model)
        weights = applied(stored)
        self.skipped: dict[str, str] = {}
        for weight in weights:
            if weight.unusable or len(weight.shape) < 2:
                self.skipped[weight.name] = weight.unusable or "not a matrix"
        # A file whose names are in alphabetical order has lost the model's own.
        names = [weight.name for weight in stored if weight.shape]
        self.keeps_order = names != sorted(names)
        self._by_name = sorted(weights, key=_likely_depth)
        self.in_order = weights if self.keeps_order else self._by_name
        self.outputs = _output_layers([weight for weight in self.in_order if _is_link(weight)])

    def read(self) -> Iterator[tuple[Weight, np.ndarray]]:
        """Yield one layer at a time in PyTorch's layout, and add any unfit one to ``skipped``.

        They go by name, so that every copy of a model draws the same shuffles.
        """
        first_with = dict[object, str]()
        for weight in self._by_name:
            if weight.name in self.skipped:
                continue
            values = np.ascontiguousarray(weight.values())
            digest = hashlib.sha256(values.reshape(-1).view(np.uint8).data).digest()
            first = first_with.setdefault((weight.shape, digest), weight.name)
            values = np.moveaxis(values, weight.layout.value, (0, 1))
            fault = _fault(values) if first == weight.name else f"tied to {first}"
            if fault:
                self.skipped[weight.name] = fault
            else:
                yield weight, values
            del values

    def nothing_to_measure(self, fewest_samples: int) -> ValueError:
        """Return the error for a model whose tensors were all skipped."""
        vectors = {weight.name for weight in self.in_order if len(weight.shape) == 1}
        telling = sorted(self.skipped.items(), key=lambda item: item[0] in vectors)
        reasons = "; ".join(f"{name}: {why}" for name, why in telling[:5])
        return ValueError(
            f"The model has no layer to measure ({reasons or 'it holds no tensors'}). Pass one "
            f"with a floating-point matrix of at least {fewest_samples} rows or columns"
        )


def _fault(values: np.ndarray) -> str:
    """Say why a layer's values have no tail to measure, or return an empty string."""
    if not values.size:
        return "empty"
    least = values.min()
    most = values.max()
    if not np.isfinite([least, most]).all():
        return "holds NaN or infinite values"
    if least < most and all(np.all((each == least) | (each == most)) for each in values):
        return "holds only two values, as a mask does"
    return ""


def _likely_depth(weight: Weight) -> tuple[int, list[Any]]:
    """Sort embeddings first and heads last, and layer.2 before layer.10."""
    early = re.search(r"(?i)embed|(^|\.)(wte|wpe|stem|shared|input)\b", weight.name)
    late = re.match(r"(?i)(\w+\.)?(fc|(\w+_)?head|classifier|cls|out(put)?|logits)\b", weight.name)
    parts = re.split(r"([0-9]+)", weight.name)
    with_numbers = [int(part) if k % 2 else part for k, part in enumerate(parts)]
    return bool(late) - bool(early), with_numbers


def _is_link(weight: Weight) -> bool:
    """Say whether a tensor has a place in the chain of layers, as a skipped layer still does."""
    if not weight.unusable:
        return len(weight.shape) > 1
    is_layer = weight.name.endswith(".weight") and sum(size > 1 for size in weight.shape) > 1
    return is_layer and not weight.has_adapter  # whose factors take that place


def _output_layers(layers: list[Weight]) -> set[str]:
    """Name the layers that the paper would read by their inputs.

    That is the last, if the one before feeds it and it is no part of a numbered block. Where the
    layers form no single chain, so is a wide matrix of under 20 rows, and one outside the blocks
    with fewer rows than any other. A table of embeddings is never one.
    """
    shapes = {layer.name: layer.layout.as_torch(layer.shape) for layer in layers}
    feeds = [_feeds(first, second) for first, second in pairwise(shapes.values())]
    if feeds and all(feeds):
        return set() if _ends_a_residual_block(shapes) else {layers[-1].name}

    names = set()
    if feeds and feeds[-1] and not _block(layers[-1].name):
        names.add(layers[-1].name)
    matrices = {}
    for name, shape in shapes.items():
        matrix = _as_matrix(shape)
        if matrix:
            matrices[name] = matrix
    heights = sorted(height for height, _ in matrices.values())
    has_fewest = feeds and heights and heights.count(heights[0]) == 1
    for name, (height, breadth) in matrices.items():
        is_lowest = has_fewest and height == heights[0] and not _block(name)
        if height < breadth and (is_lowest or height < FEWEST_SAMPLES):
            names.add(name)
    return names - {layer.name for layer in layers if layer.kind == "embedding"}


def _feeds(first: Shape, second: Shape) -> bool:
    """Say whether one layer's outputs fit the next one's inputs, once any image is flattened."""
    outputs = first[0]
    inputs = second[1]
    is_flattened = len(first) > len(second) and outputs > 0 and inputs % outputs == 0
    return outputs == inputs or is_flattened


def _block(name: str) -> str:
    """Return the numbered block that holds a layer, such as ``blocks.3.``, or an empty string."""
    match = re.match(r"(.*?\d[./]).*[./]", name)
    return match[1] if match else ""


def _ends_a_residual_block(shapes: dict[str, Shape]) -> bool:
    """Say whether the last layer brings a numbered block back to the width of its input."""
    block = _block(list(shapes)[-1])
    inside = [shape for name, shape in shapes.items() if _block(name) == block]
    return bool(block) and inside[0][1] == inside[-1][0]
