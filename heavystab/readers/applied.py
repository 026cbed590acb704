"""From the tensors that a model stores to the weights that its layers apply.

A weight's *companions* are the tensors stored with it, such as a scale, a mask or an adapter.
Those that we understand are folded in. Any other is a reason to skip the weight.
"""

import math
import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import replace

import numpy as np

from heavystab.readers.weight_layouts import NORMALISATION, with_layouts
from heavystab.readers.weights import Shape, Weight

Combine = Callable[[Weight, Weight], Weight | None]
Spread = Callable[[np.ndarray], np.ndarray]

_CANNOT_UNDO = "quantised or masked in a way that heavystab cannot undo"
_BLOCK = 128  # the usual side of a block of weights that share a scale

_HELPER = re.compile(r"(?i)(^|_)(scale[sr]?|mask|q?zeros?|absmax|scb)(_|$)|^bias(es)?$")
_ADAPTER = re.compile(r"(?i)(^|_)(lora|dora|lokr|loha|hada|vera|ia3|oft)[ab]?\d*(_|$)")
_ACTIVATION = re.compile(r"(?i)(act|activation|p?relu)_?\d*")
_OPTIMISER = re.compile(r"\b(optimizer|opt_state|exp_avg|exp_avg_sq|momentum_buffer)\b")
# These tell how a weight was, or is to be, quantised.
_QUANTISER = re.compile(
    r"""(\w*weight|\w*kernel|w\d*)?[._]*
    ((global_)?scale[sr]?(_inv|_\d|_weight)? | scb | zero_points? | g_idx
    | (fake_quant|quantizer|observer)\..*)""",
    re.VERBOSE | re.IGNORECASE,
)
# These act on a layer's inputs or outputs, or only describe it, so its weight stands as it is.
_HARMLESS = re.compile(
    r"""b | (.*[._])?bias([._].*)? | recurrent_kernel | running_(mean|var)
    | (input|output|act|activation|[qkv])_(scale|zero_point|quantizer|observer|post_process).*
    | weight_(shape|format) | _extra_state""",
    re.VERBOSE,
)


def applied(weights: list[Weight]) -> list[Weight]:
    """Fold scales, masks and reparametrisations into their layers, and mark each one's layout.

    A weight with any companion that this does not account for is skipped, with the reason.
    """
    weights = _with_scales(weights)
    for recipe in _RECIPES:
        weights = _joined(weights, *recipe)
    model = _Model(weight for weight in weights if not weight.is_part)
    return with_layouts([_judged(weight, model) for weight in weights])


class _Model:
    """All the tensors of a model, for finding what is stored with each."""

    def __init__(self, weights: Iterable[Weight]) -> None:
        self._by_name = {weight.name: weight for weight in weights}
        self._names = sorted(self._by_name)
        # For each module, what its adapters are named after: q for q_lora, and nothing for lora_A.
        self._targets = defaultdict[str, set[str]](set)
        for name in self._names:
            for host, step in _steps(name):
                match = _ADAPTER.search(step)
                if match:
                    owner = host.removesuffix("processor.")  # where diffusers keeps them
                    self._targets[owner].add(step[: match.start()])

    def companions(self, weight: Weight) -> dict[str, Weight]:
        """Return the tensors that could change a weight, by their *role*, or name in its module.

        A layer's main weight has its whole module for company. Any other has the tensors whose
        names extend its own, as ``w_scale`` does.
        """
        module = weight.module.removesuffix("base_layer.")  # where PEFT keeps a layer that it wraps
        names = self._starting(module) if module and weight.is_main else self._extending(weight)
        if not names and weight.has_eight_bits:
            names = [name for name in self._starting(module) if _is_bare_scale(name, module)]
        found = {}
        for name in names:
            role = name.removeprefix(module).removesuffix(":0")
            if name != weight.name and not _is_harmless(role, self._by_name[name]):
                found[role] = self._by_name[name]
        return found

    def main_weight_beside(self, weight: Weight) -> str:
        """Name the main weight that a tensor is only a companion of, if there is one."""
        for leaf in ("weight", "kernel"):
            main = self._by_name.get(weight.module + leaf)
            if main and len(main.shape) > 1 and weight.leaf in self.companions(main):
                return main.name
        return ""

    def has_adapter(self, weight: Weight) -> bool:
        """Say whether an adapter could change a weight.

        It could change anything in its module, unless it plainly belongs to one layer.
        """
        for host, step in reversed(_steps(weight.name)):
            if _ADAPTER.search(step):  # the weight is one of the adapter's own factors
                return False
            for target in self._targets.get(host, ()):
                layer = self._layer_of(host, target)
                if layer in {step, ""}:
                    return True
        return False

    def is_replaced(self, weight: Weight) -> bool:
        """Say whether PEFT applies a retrained copy of a layer in place of this original."""
        host, found, _ = weight.name.partition("original_module.")
        return bool(found and self._starting(f"{host}modules_to_save."))

    def _layer_of(self, host: str, target: str) -> str:
        """Name the member of a module that an adapter in it belongs to, if that is plain."""
        if target and (host + target in self._by_name or self._starting(f"{host}{target}.")):
            return target
        return "weight" if host + "weight" in self._by_name else ""

    def _extending(self, weight: Weight) -> list[str]:
        stem = weight.module + weight.leaf
        names = self._starting(f"{stem}_") + self._starting(f"{stem}.")
        if stem.endswith(("weight", "kernel")):
            return names
        # Not every longer name is a companion: weight_ih_l0_reverse is a layer of its own.
        return [name for name in names if _HELPER.match(name[len(stem) + 1 :])]

    def _starting(self, prefix: str) -> list[str]:
        first = bisect_left(self._names, prefix)
        end = bisect_left(self._names, prefix + "\U0010ffff")
        return self._names[first:end]


def _steps(name: str) -> list[tuple[str, str]]:
    """List the parts of a name, from the outermost inwards, each after the module that holds it."""
    return [(name[: step.start()], step[0]) for step in re.finditer("[^./]+", name)]


def _is_bare_scale(name: str, module: str) -> bool:
    role = name.removeprefix(module)
    return bool(re.fullmatch(r"(?i)(weight)?_?(scales?|scb|q?zero\w*|shift)", role))


def _is_harmless(role: str, companion: Weight) -> bool:
    if _HARMLESS.fullmatch(role):
        return True
    first, *inner = re.split("[./]", role)
    if inner and (NORMALISATION.fullmatch(first) or _ACTIVATION.fullmatch(first)):
        return True
    # One number, such as a count or a gain, moves no tail index.
    is_of_the_weight = first.startswith(("weight", "kernel", "parametrizations"))
    return companion.size == 1 and not is_of_the_weight and not _QUANTISER.fullmatch(role)


def _judged(weight: Weight, model: _Model) -> Weight:
    """Give a tensor a reason to be skipped, if it may not be the weight that a layer applies."""
    if len(weight.shape) < 2 or weight.unusable:
        return weight
    role = _other_role(weight)
    if role:
        return weight.skipped(role)
    if model.has_adapter(weight):
        reason = "has a LoRA or other adapter: merge that into it first"
        return replace(weight, unusable=reason, has_adapter=True)
    return weight.skipped(_objection(weight, model))


def _other_role(weight: Weight) -> str:
    """Say what a tensor is, if its name shows that it is no layer's weight."""
    if _HELPER.search(weight.leaf):
        return "a scale, a mask or a bias"
    if _OPTIMISER.search(weight.name):
        return "an optimiser's state"
    if "parametrizations." in weight.name or weight.leaf.endswith("weight_orig"):
        return "reparametrised by code: pass the module itself"
    if _ADAPTER.search(weight.leaf):
        return "an adapter's factor, which each library lays out in its own way"
    return ""


def _objection(weight: Weight, model: _Model) -> str:
    """Say why the tensors beside a weight keep it from being measured, if they do."""
    if model.is_replaced(weight):
        return "replaced by its copy in modules_to_save"
    unknown = list(model.companions(weight))
    if unknown:
        return (
            f"stored with {unknown[0]}, which may change it in a way that heavystab does not "
            "know: pass a dict of the weights that the layers apply"
        )
    main = model.main_weight_beside(weight)
    return f"stored with {main}, in a role that heavystab does not know" if main else ""


def _with_scales(weights: list[Weight]) -> list[Weight]:
    """Multiply 8-bit codes by their scales.

    A wider float already holds the weights themselves, and its scale says how to quantise them.
    """
    model = _Model(weights)
    changed = {}
    for weight in weights:
        if len(weight.shape) < 2 or _HELPER.search(weight.leaf):
            continue
        companions = model.companions(weight)
        parts = {role: part for role, part in companions.items() if _QUANTISER.fullmatch(role)}
        if parts and _holds_codes(weight):
            changed[weight.name] = _dequantised(weight, parts)
        elif not weight.unusable:
            parts = {role: part for role, part in parts.items() if not _may_be_a_gain(role, part)}
        for part in parts.values():
            changed[part.name] = part.as_part_of(weight.name)
    return [changed.get(weight.name, weight) for weight in weights]


def _may_be_a_gain(role: str, part: Weight) -> bool:
    """Say whether a scale beside a float may be one that the layer multiplies by."""
    return part.size > 1 and not re.match(r"(?i)\w*(weight|kernel)[._]|scb|g_idx", role)


def _holds_codes(weight: Weight) -> bool:
    """Say whether a weight has 8 bits, or is 8-bit integers that were cast to a wider float."""
    if weight.has_eight_bits:
        return True
    if weight.unusable or not weight.size:
        return False
    return all(np.array_equal(row, row.round()) and abs(row).max() < 256 for row in weight.values())


def _dequantised(weight: Weight, parts: dict[str, Weight]) -> Weight:
    refused = replace(weight, unusable=_CANNOT_UNDO)
    scales = [part for role, part in parts.items() if re.search("(?i)scale|scb", role)]
    zeros = [part for role, part in parts.items() if "zero_point" in role]
    if not scales or len(zeros) > 1 or len(scales) + len(zeros) < len(parts):
        return refused
    # Of several scales, those of one number move no tail index.
    varying = [scale for scale in scales if scale.size > 1]
    scale = (varying or scales)[0]
    if len(varying) > 1 or "float" not in scale.dtype:  # integers are exponents
        return refused
    spread_scale = _spreading(weight, scale.shape)
    spread_zero = _spreading(weight, zeros[0].shape if zeros else ())
    if not spread_scale or not spread_zero:
        return refused

    def fetch() -> np.ndarray:
        codes = weight.values()
        if zeros:
            codes = codes - spread_zero(zeros[0].values())
        return codes * spread_scale(scale.values())

    return replace(weight, fetch=fetch, dtype="float32", unusable="")


def _spreading(weight: Weight, shape: Shape) -> Spread | None:
    """Return what gives each weight the factor of its tensor, row, column, group or block."""
    full = weight.shape
    is_for_last_axis = shape == full[-1:] and ("kernel" in weight.name or shape != full[:1])
    if math.prod(shape) == 1:
        shape = (1,) * len(full)
    elif is_for_last_axis:
        shape = (1,) * (len(full) - 1) + shape
    else:
        shape = shape + (1,) * (len(full) - len(shape))
    if len(shape) != len(full) or 0 in shape or 0 in full:
        return None

    places = []
    for entries, factors in zip(full, shape, strict=True):
        if factors == 1:
            places.append(np.arange(1))
        elif math.ceil(entries / _BLOCK) == factors:
            places.append(np.arange(entries) // _BLOCK)
        elif entries % factors == 0:
            places.append(np.arange(entries) // (entries // factors))
        else:
            return None
    return lambda factors: factors.reshape(shape)[np.ix_(*places)]


def _masked(weight: Weight, mask: Weight) -> Weight:
    spread = _spreading(weight, mask.shape)
    if not spread or not np.isin(mask.values(), (0, 1)).all():  # other values are scores
        return weight.skipped(_CANNOT_UNDO)
    return replace(weight, fetch=lambda: weight.values() * spread(mask.values()))


def _normalised(direction: Weight, length: Weight) -> Weight | None:
    rank = len(direction.shape)
    if len(length.shape) not in {0, rank} or sum(size > 1 for size in length.shape) > 1:
        return None  # two matrices that happen to be called v and g
    axes = tuple(k for k in range(rank) if not length.shape or length.shape[k] == 1)

    def fetch() -> np.ndarray:
        values = direction.values()
        return length.values() * values / np.sqrt(np.sum(values**2, axis=axes, keepdims=True))

    return replace(direction, fetch=fetch)


def _spectrally_normalised(weight: Weight, vector: Weight) -> Weight | None:
    """Return the weight as it is: it is divided by one number, which no tail index notices."""
    return weight if len(vector.shape) == 1 else None


# A stored tensor, the layer's own name, the tensor's partners, and how the first one combines.
_PARAMETRISED = r"(.*)parametrizations\.(\w+)\.original"
_BESIDE = r"\1parametrizations.\2."
_RECIPES: tuple[tuple[str, str, tuple[str, ...], Combine], ...] = (
    (r"(.+)_orig", r"\1", (r"\1_mask",), _masked),
    (r"(.+)_orig", r"\1", (r"\1_u", r"\1_v"), _spectrally_normalised),
    (r"(.+)_v", r"\1", (r"\1_g",), _normalised),
    (f"{_PARAMETRISED}1", r"\1\2", (f"{_BESIDE}original0",), _normalised),
    (_PARAMETRISED, r"\1\2", (f"{_BESIDE}0._u", f"{_BESIDE}0._v"), _spectrally_normalised),
    (r"(.+)", r"\1", (r"\1_mask",), _masked),
    (r"(.*)(weight|kernel)", r"\1\2", (r"\1mask",), _masked),
)


def _joined(
    weights: list[Weight], pattern: str, layer: str, partners: tuple[str, ...], combine: Combine
) -> list[Weight]:
    """Replace each tensor whose name fits a pattern by its combination with its partner."""
    free = {weight.name: weight for weight in weights if not weight.is_part}
    changed = {}
    for weight in free.values():
        match = re.fullmatch(pattern, weight.name)
        if not match or len(weight.shape) < 2:
            continue
        name = match.expand(layer)
        parts = [match.expand(partner) for partner in partners]
        is_taken = name != weight.name and name in free
        if is_taken or parts[0] not in free:
            continue
        combined = combine(weight, free[parts[0]])
        if combined:
            changed[weight.name] = replace(combined, name=name)
            for part in free.keys() & parts:
                changed[part] = free[part].as_part_of(name)
    return [changed.get(weight.name, weight) for weight in weights]
