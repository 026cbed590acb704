"""From the tensors that a model stores to the weights that its layers apply."""

import math
import re
from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from heavystab.readers.weights import Weight

Combine = Callable[[np.ndarray, np.ndarray], np.ndarray]

_BLOCK = 128  # the usual side of a block of weights that share a scale
_HELPER = r"(?i)(^|_)(scale[sr]?|mask|q?zeros?|absmax|scb)(_|$)|^bias(es)?$"
_QUANTISED = "quantised or masked in a way that heavystab cannot undo"


def _normalised(direction: np.ndarray, length: np.ndarray) -> np.ndarray:
    axes = tuple(k for k in range(direction.ndim) if not length.ndim or length.shape[k] == 1)
    return length * direction / np.sqrt(np.sum(direction**2, axis=axes, keepdims=True))


# A stored tensor, the layer's own name, the tensor's partner, and how they combine. Spectral
# normalisation (None) divides by one number, which no tail index notices.
_PARAMETRISED = r"(.*)parametrizations\.(\w+)\.original"
_RECIPES: tuple[tuple[str, str, str, Combine | None], ...] = (
    (r"(.+)_orig", r"\1", r"\1_mask", np.multiply),
    (r"(.+)_orig", r"\1", r"\1_u", None),
    (r"(.+)_v", r"\1", r"\1_g", _normalised),
    (f"{_PARAMETRISED}1", r"\1\2", r"\1parametrizations.\2.original0", _normalised),
    (_PARAMETRISED, r"\1\2", r"\1parametrizations.\2.0._u", None),
    (r"(.+)", r"\1", r"\1_zero_point", np.subtract),
    *((r"(.+)", r"\1", rf"\1_{end}", np.multiply) for end in ("scale", "scale_inv", "mask")),
    (r"(.*)(weight|kernel)", r"\1\2", r"\1mask", np.multiply),
)


def applied(weights: list[Weight]) -> list[Weight]:
    """Fold scales, masks and reparametrisations into their layers, and mark each one's layout."""
    stored = {weight.name: weight for weight in weights}
    for pattern, layer, partner, combine in _RECIPES:
        keys = {weight.name: key for key, weight in stored.items()}
        for name, key in keys.items():
            match = len(stored[key].shape) > 1 and re.fullmatch(pattern, name)
            if match and (other := keys.get(match.expand(partner))):
                _join(stored, key, other, match.expand(layer), combine)
    modules = defaultdict[str, list[str]](list)
    for name in stored:
        modules[_split(name)[0]].append(name)
    adapted = {name.partition("lora_A")[0] for name in stored if "lora_A" in name}
    for name, weight in stored.items():
        module, leaf = _split(weight.name)
        if len(weight.shape) < 2:
            continue
        if re.search(_HELPER, leaf):
            stored[name] = weight.skipped("a scale, a mask or a bias")
        elif "parametrizations." in weight.name:
            stored[name] = weight.skipped("reparametrised by code: pass the module itself")
        elif module.removesuffix("base_layer.") in adapted:
            stored[name] = weight.skipped("has a LoRA adapter: merge that into it first")
        elif weight.dtype == "int8" or weight.dtype.startswith("float8"):
            own = r"(?i)(?!.*(in|out)put|.*act|[kv]_).*(scale|scb|zero)"
            others = [other for other in modules[module] if re.match(own, _split(other)[1])]
            if len(others) == 1 and "zero" not in _split(others[0])[1]:
                _join(stored, name, others[0], name, np.multiply)
            elif others:
                stored[name] = weight.skipped(_QUANTISED)
    return _with_layouts(stored)


def _split(name: str) -> tuple[str, str]:
    """Return the module, with its last separator, and the tensor's own name."""
    cut = max(name.rfind("."), name.rfind("/")) + 1
    return name[:cut], name[cut:].removesuffix(":0")


def _join(stored: dict[str, Weight], key: str, other: str, name: str, how: Combine | None) -> None:
    """Replace a stored tensor by its combination with another one."""
    weight, part = stored[key], stored[other]
    shape, spread = part.shape, None
    if how is _normalised:
        if len(shape) not in {0, len(weight.shape)} or sum(size > 1 for size in shape) > 1:
            return  # two matrices that happen to be called v and g
    elif how and ("float" in part.dtype or re.search("mask|zero", other)):  # or else exponents
        spread = _spreading(weight, shape)
    stored[other] = replace(part, unusable=f"part of {name}")

    def fetch() -> np.ndarray:
        assert how
        return how(weight.values(), spread(part.values()) if spread else part.values())

    is_plain = re.fullmatch(r"b?float(?!4).*|int8", weight.dtype)  # other integers are packed
    if not how:
        stored[key] = replace(weight, name=name)
    elif not (is_plain and (spread or how is _normalised)):
        stored[key] = replace(weight, name=name, unusable=_QUANTISED)
    else:
        reason = "" if weight.dtype == "int8" else weight.unusable
        stored[key] = Weight(name, weight.shape, fetch, reason)


def _spreading(weight: Weight, shape: tuple[int, ...]) -> Callable[[np.ndarray], np.ndarray] | None:
    """Return what gives each weight the factor of its tensor, row, column, group or block."""
    full = weight.shape
    if len(shape) == 1 and shape == full[-1:] and ("kernel" in weight.name or shape != full[:1]):
        shape = (1,) * (len(full) - 1) + shape
    shape = (1,) * len(full) if math.prod(shape) == 1 else shape + (1,) * (len(full) - len(shape))
    if len(shape) != len(full) or 0 in shape:
        return None
    pairs = list(zip(full, shape, strict=True))
    blocks = [_BLOCK if math.ceil(n / _BLOCK) == k else 0 if n % k else n // k for n, k in pairs]
    if 0 in blocks:
        return None
    places = [np.arange(n if k > 1 else 1) // b for (n, k), b in zip(pairs, blocks, strict=True)]
    return lambda factors: factors.reshape(shape)[np.ix_(*places)]


def _with_layouts(stored: dict[str, Weight]) -> list[Weight]:
    """Mark the weights whose outputs come last, as in Keras, Flax and GPT-2.

    The evidence is the name ``kernel``, the shape of a convolution, or the length of a bias. A
    weight that leaves it open follows the others in its file.
    """

    def bias_shape(name: str) -> tuple[int, ...] | None:
        module, leaf = _split(name)
        numbered = re.fullmatch(r"arr_(\d+)", leaf)  # np.savez(path, *model.get_weights())
        bias = f"arr_{int(numbered[1]) + 1}" if numbered else re.sub("^[wW](?!eight)", "b", leaf)
        partner = stored.get(module + bias.replace("weight", "bias"))
        return partner.shape if partner and len(partner.shape) == 1 else None

    def inputs_first(weight: Weight) -> bool | None:
        shape, bias = weight.shape, bias_shape(weight.name)
        if _split(weight.name)[1].endswith("kernel"):
            return True
        # In PyTorch the outputs come first, or second in a transposed convolution.
        if bias and (is_last := bias[0] == shape[-1]) != (bias[0] in shape[:-1][:2]):
            return is_last
        if len(shape) > 3 and 1 < shape[0] == shape[1] <= 16 and max(shape[-2:]) > 11:
            return shape[0] < max(shape[-2:])
        return None if bias or re.fullmatch(r"arr_\d+|w", _split(weight.name)[1]) else False

    layouts = {k: inputs_first(w) for k, w in stored.items() if len(w.shape) > 1 and not w.unusable}
    votes = [first for k, first in layouts.items() if first or (bias_shape(k) and first is False)]
    for key, first in layouts.items():
        weight = stored[key]
        if first or (first is None and 2 * sum(votes) > len(votes)):
            stored[key] = replace(weight, inputs_first=True)
            heads = re.search(r"(?:(query|key|value)|out|output)[./]kernel", weight.name)
            if heads and len(weight.shape) == 3:  # attention, with an axis for its heads
                a, b, c = weight.shape
                shape = (a, b * c) if heads[1] else (a * b, c)
                fetch = partial(lambda w, s: w.values().reshape(s), weight, shape)
                stored[key] = replace(stored[key], shape=shape, fetch=fetch)
    return list(stored.values())
