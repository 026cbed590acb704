"""Which of a model's tensors are its layers."""

import os
import re
import sys
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from itertools import chain
from typing import Any

from heavystab import _checks
from heavystab.readers.files import existing
from heavystab.readers.models import layouts, live, names
from heavystab.readers.models.applied import applied
from heavystab.readers.models.folders import checkpoints_in, files_of
from heavystab.readers.models.layouts import Layer
from heavystab.readers.models.tensors import Tensor, collected, in_dict, in_file

REMEDY = "pass the live module, or a dict of the matrices that it applies, with a unit in each row"
_NORMALISATION = re.compile(r"(?i)norm_?\d*([./]weight)?$")


@dataclass(frozen=True)
class Model:
    """A model's layers, and the reason for which each other tensor or file is skipped."""

    keeps_order: bool  # whether the layers are in the order in which the model defines them
    layers: dict[str, Layer] = field(default_factory=dict)
    skipped: dict[str, str] = field(default_factory=dict)
    unreadable: list[str] = field(default_factory=list)  # the skipped layers
    unknown: list[str] = field(default_factory=list)  # the skipped matrices that may be no layers


def read_model(source: Any) -> Model:
    """Find the layers of a module, a state dict, a checkpoint file or a model's folder."""
    torch = sys.modules.get("torch")
    if torch and isinstance(source, torch.nn.Module):
        modules = dict(source.named_modules(remove_duplicate=False))
        return _model(collected(in_dict(live.state(source))), keeps_order=True, modules=modules)
    if isinstance(source, Mapping):
        tensors = collected(in_dict(source))
        return _model(tensors, keeps_order=_keeps_order(tensors))
    if not isinstance(source, str | os.PathLike):
        _checks.refuse("model", source, "a torch module, a state dict, or the path of a checkpoint")

    path = existing(source)
    files = files_of(path)
    shards = [collected(in_file(file)) for file in files]
    tensors = collected(chain.from_iterable(shard.items() for shard in shards))
    model = _model(tensors, keeps_order=any(map(_keeps_order, shards)))
    for name in checkpoints_in(path):
        if path / name not in files and not name.endswith(".json"):
            model.skipped[name] = "a file that was not read: name it, to measure it"
    return model


def _keeps_order(tensors: dict[str, Tensor]) -> bool:
    """Tell a model's own order from that of safetensors, which sorts the names of each type."""
    if any(tensor.is_in_order for tensor in tensors.values()):
        return True
    by_type = defaultdict(list)
    for name, tensor in tensors.items():
        by_type[tensor.dtype].append(name)
    return any(each != sorted(each) for each in by_type.values())


def _model(
    tensors: dict[str, Tensor], keeps_order: bool, modules: dict[str, Any] | None = None
) -> Model:
    """Apply the rule. ``modules`` are those of a live model, by name."""
    names.require_no_adapter(tensors)
    if modules is None and names.are_bare_matrices(tensors):
        parts = {name: {"": name} for name in tensors}
    else:
        parts = names.parts_of_weights(tensors)
    parts = {name: own for name, own in parts.items() if _is_layer(name, own, tensors, modules)}
    weights = {
        name: applied({end: tensors[n] for end, n in own.items()}) for name, own in parts.items()
    }
    readable = {name: weight for name, weight in weights.items() if weight}
    if modules is None:
        layers = layouts.stored_layers(readable, {n: names.bias_of(n, tensors) for n in readable})
        doubt = f"has axes that could be read in more than one way: {REMEDY}"
    else:
        layers = live.layers(readable, modules)
        doubt = "belongs to a class of module that heavystab does not know: pass the state dict"
    names.require_one_copy({name: layer.shape for name, layer in layers.items()})

    model = Model(keeps_order)
    shown = names.without_prefixes(dict.fromkeys(parts, Tensor()) | tensors)
    owners = {part: name for name, own in parts.items() for part in own.values()}
    for name, tensor in tensors.items():
        if name in owners:
            if name != owners[name]:
                model.skipped[shown[name]] = f"part of {shown[owners[name]]}"
        elif tensor.is_matrix and not name.endswith("bias"):
            model.skipped[shown[name]] = "not the weight of a known kind of layer"
            model.unknown.append(shown[name])
        else:
            model.skipped[shown[name]] = "a bias, or not a matrix"
    for name, own in parts.items():
        if name in layers:
            model.layers[shown[name]] = layers[name]
            continue
        form = " and ".join(
            f"{part} ({tensors[part].dtype or 'no values'})" for part in own.values()
        )
        unknown_form = f"is stored in a form that cannot be read, as {form}: {REMEDY}"
        model.skipped[shown[name]] = doubt if name in readable else unknown_form
        model.unreadable.append(shown[name])
    return model


def _is_layer(
    name: str, own: dict[str, str], tensors: dict[str, Tensor], modules: dict[str, Any] | None
) -> bool:
    """Tell a layer's weight from the gains of a normalisation, which have the same name."""
    stored = [tensors[part] for part in own.values()]
    are_vectors = all(tensor.dtype and len(tensor.shape) < 2 for tensor in stored)
    bias = names.bias_of(name, tensors)
    has_a_bias_for_each_entry = len(own) == 1 and stored[0].is_matrix and bias == stored[0].shape
    kind = name if modules is None else type(modules.get(name.rpartition(".")[0])).__name__
    return not (are_vectors or has_a_bias_for_each_entry or _NORMALISATION.search(kind))
