"""What counts as one sample of each layer (Appendix I.5), and which layer is the output layer."""

import hashlib
import math
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from heavystab.readers.models import REMEDY, Layer, Model
from heavystab.tails.index import FEWEST_SAMPLES

NO_OUTPUT_LAYER = "No output layer could be identified, so every layer is read as a hidden one"


def as_samples(weight: np.ndarray, transposed: bool = False) -> np.ndarray:
    """Return a weight's samples in rows: its kernels, or else its rows or its columns."""
    kernel = math.prod(weight.shape[2:])
    if kernel > 1:
        return weight.reshape(-1, kernel)
    matrix = weight.reshape(weight.shape[:2])
    return matrix.T if transposed else matrix


def layer_samples(weights: Sequence[np.ndarray]) -> list[np.ndarray]:
    """Return the samples in each weight of a network, given in PyTorch's layout, input first.

    One sample is a unit's incoming weights, or one kernel of a convolution. The last layer has
    too few units for that, so there a sample is one input's outgoing weights.
    """
    return [as_samples(w, transposed=w is weights[-1]) for w in weights]


def in_order(model: Model) -> list[str]:
    """Name the layers in the model's own order, or else by name, with layer.2 before layer.10."""
    return list(model.layers) if model.keeps_order else sorted(model.layers, key=_by_name)


def _by_name(name: str) -> list[Any]:
    return [int(part) if k % 2 else part for k, part in enumerate(re.split("([0-9]+)", name))]


def output_layers(model: Model) -> list[str]:
    """Name the layers that the paper would read by their inputs, on plain evidence alone.

    That is the last layer, if the model keeps an order or its names form one numbered series, and
    if the layer before feeds it. Failing that, it is a wide matrix with too few rows to measure.
    No table of embeddings is one. Nor is a layer that is one of several in a numbered block.
    """
    names = in_order(model)
    templates = {re.sub("[0-9]+", "#", name) for name in names}
    is_series = len(templates) == 1 and templates.pop().count("#") == 1
    block_sizes = Counter(filter(None, map(_block, names)))
    possible = {}
    for name, layer in model.layers.items():
        is_in_block = block_sizes[_block(name)] > 1
        if not (layer.is_table or is_in_block or math.prod(layer.shape[2:]) > 1):
            possible[name] = layer.shape

    is_ordered = (model.keeps_order or is_series) and not model.unreadable
    if is_ordered and len(names) > 1 and names[-1] in possible:
        before, last = (model.layers[name] for name in names[-2:])
        if _feeds(before, last):
            return names[-1:]
    return [name for name, shape in possible.items() if shape[0] < min(FEWEST_SAMPLES, shape[1])]


def _block(name: str) -> str:
    """Return the numbered block that holds a layer, such as ``blocks.3.``, or an empty string."""
    match = re.match(r"(.*?\d[./]).*[./]", name)
    return match[1] if match else ""


def _feeds(before: Layer, last: Layer) -> bool:
    """Say whether one layer's outputs fit the next one's inputs, once any image is flattened."""
    outputs = before.shape[1 if before.is_table else 0]
    inputs = last.shape[1]
    is_flattened = len(before.shape) > 2 and outputs > 0 and inputs % outputs == 0
    return outputs == inputs or is_flattened


def read_layers(
    model: Model, outputs: list[str], skipped: dict[str, str]
) -> Iterator[tuple[str, np.ndarray]]:
    """Yield one layer at a time, in PyTorch's layout. A tied copy is added to ``skipped``.

    They go by name, so that every copy of a model draws the same shuffles. Output layers come
    last, so that one which is tied to a table of embeddings counts as that table.
    """
    first_with: dict[object, str] = {}
    for name in sorted(model.layers, key=lambda name: (name in outputs, _by_name(name))):
        values = np.ascontiguousarray(model.layers[name].values())
        digest = hashlib.sha256(values.reshape(-1).view(np.uint8).data).digest()
        first = first_with.setdefault((values.shape, digest), name)
        if first == name:
            yield name, values
        else:
            skipped[name] = f"tied to {first}"
        del values


def is_finite(values: np.ndarray) -> bool:
    """Say whether a layer has no NaN and no infinity."""
    return bool(np.isfinite([values.min(initial=0), values.max(initial=0)]).all())


def nothing_to_measure(skipped: dict[str, str]) -> ValueError:
    """Return the error for a model whose tensors were all skipped."""
    telling = sorted(skipped.items(), key=lambda item: "not a matrix" in item[1])
    reasons = "; ".join(f"{name}: {why}" for name, why in telling[:3])
    return ValueError(
        f"The model has no layer to measure ({reasons or 'it holds no tensors'}). A layer needs at "
        f"least {FEWEST_SAMPLES} rows. If the model has one, {REMEDY}"
    )
