"""A model's tensors, from memory or from a checkpoint, one at a time and without running code."""

import copy
import json
import math
import re
import sys
import zipfile
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from enum import Enum
from functools import partial
from itertools import islice
from operator import attrgetter
from pathlib import Path
from typing import Any, Self

import numpy as np
import safetensors

from heavystab import _checks
from heavystab.readers import weight_folders
from heavystab.readers.files import array_header, existing, read_array
from heavystab.readers.pickled import Pickled, StandIn

Shape = tuple[int, ...]
Keys = tuple[Any, ...]  # the way to a tensor through nested dicts and lists

MOST_ENTRIES = 4 * 10**9  # in one tensor, which is then 16 GB
MOST_TENSORS = 200_000
_WRAPPERS = ("state_dict", "model_state_dict", "model_state", "model", "net", "module", "weights")
_PREFIXES = ("_orig_mod", "module")  # added by torch.compile and by DataParallel
UNREAD = "a file that was not read: name it, if it is a checkpoint to measure"
# The kind of layer that each class in torch.nn is.
_KINDS = {
    "linear": ("Linear",),
    "convolution": ("Conv1d", "Conv2d", "Conv3d"),
    "transposed convolution": ("ConvTranspose1d", "ConvTranspose2d", "ConvTranspose3d"),
    "embedding": ("Embedding", "EmbeddingBag"),
    "normalisation": ("LayerNorm", "RMSNorm"),
    "bilinear": ("Bilinear",),
}


class Layout(Enum):
    """The axes of a weight that count its outputs and its inputs. The rest are its kernel."""

    TORCH = (0, 1)
    TRANSPOSED = (1, 0)
    KERAS = (-1, -2)  # also Flax's, and that of GPT-2's matrices
    MLX = (0, -1)

    def __init__(self, outputs: int, inputs: int) -> None:
        self.outputs = outputs
        self.inputs = inputs

    def as_torch(self, shape: Shape) -> Shape:
        """Return a shape in PyTorch's order: outputs, inputs, kernel."""
        channels = [axis % len(shape) for axis in self.value]
        kernel = [size for axis, size in enumerate(shape) if axis not in channels]
        return shape[self.outputs], shape[self.inputs], *kernel


@dataclass(frozen=True)
class Weight:
    """A named tensor that has not been read yet. ``unusable`` is a reason not to measure it."""

    name: str
    shape: Shape
    fetch: Callable[[], Any]
    unusable: str = ""
    dtype: str = "float32"
    layout: Layout = Layout.TORCH
    framework: Layout | None = None  # that of the library that wrote it, if the source says so
    kind: str = ""  # a key of _KINDS, if the layer's class, name or bias tells
    is_part: bool = False  # of another weight, into which it has been folded
    has_adapter: bool = False
    is_file: bool = False  # a file that was not read, and no tensor

    @classmethod
    def of(cls, name: str, shape: Any, fetch: Callable[[], Any], dtype: object) -> Self:
        """Describe a stored tensor, whose type is spelt as in NumPy or torch."""
        type_name = str(getattr(dtype, "name", dtype)).removeprefix("torch.")
        reason = ""
        if "float" not in type_name:
            reason = "not floating point: quantised, or not a weight"
        elif re.match("float[46](?!4)", type_name):
            reason = "quantised to fewer than 8 bits"
        return cls(name or "tensor", tuple(shape), fetch, reason, type_name)

    @classmethod
    def unread(cls, name: str, reason: str) -> Self:
        """Name something that gives no tensor, such as an optimiser's state or another file."""
        return cls(name, (), list, reason)

    @property
    def module(self) -> str:
        """The module that holds it: ``a.fc.`` in ``a.fc.weight``."""
        return split_name(self.name)[0]

    @property
    def leaf(self) -> str:
        """Its name within its module: ``weight`` in ``a.fc.weight``."""
        return split_name(self.name)[1]

    @property
    def is_main(self) -> bool:
        """Whether it has the name that a framework gives to the one weight of a layer."""
        return self.leaf in {"weight", "kernel"}

    @property
    def owner(self) -> str:
        """The part of its name that says what it is: ``fc`` in ``a.fc.weight`` and in ``a.fc``."""
        if self.module and self.is_main:
            return split_name(self.module[:-1])[1]
        return self.leaf

    @property
    def size(self) -> int:
        """How many numbers it holds."""
        return math.prod(self.shape)

    @property
    def has_eight_bits(self) -> bool:
        """Whether it holds one 8-bit code for each weight. Unsigned bytes are often packed."""
        return self.dtype == "int8" or self.dtype.startswith("float8")

    @property
    def inputs_first(self) -> bool:
        """Whether it has its inputs before its outputs, unlike most of PyTorch's layers."""
        return self.layout in {Layout.KERAS, Layout.TRANSPOSED}

    def skipped(self, reason: str) -> Self:
        """Return it with a reason not to measure it, unless it has one."""
        return replace(self, unusable=self.unusable or reason)

    def as_part_of(self, name: str) -> Self:
        """Return it marked as folded into the weight of that name."""
        return replace(self, unusable=f"part of {name}", is_part=True)

    def values(self) -> np.ndarray:
        """Read it. Narrow types are widened to float32, which is exact."""
        return widened(self.fetch())


def split_name(name: str) -> tuple[str, str]:
    """Split a name after its last separator, which is a point in torch and a slash in Keras."""
    cut = max(name.rfind("."), name.rfind("/")) + 1
    return name[:cut], name[cut:].removesuffix(":0")


def widened(tensor: Any) -> np.ndarray:
    """Return a tensor or an array of any numeric type as an array of float32 or float64."""
    if not isinstance(tensor, np.ndarray):
        tensor = tensor.detach().cpu()
        tensor = tensor.dequantize() if tensor.is_quantized else tensor.to_dense()
        tensor = tensor.double() if tensor.element_size() > 4 else tensor.float()
        tensor = tensor.numpy()
    return tensor.astype(np.float64 if tensor.itemsize > 4 else np.float32, copy=False)


def _is_module(value: Any) -> bool:
    torch = sys.modules.get("torch")
    return torch is not None and isinstance(value, torch.nn.Module)


def read_weights(source: Any) -> list[Weight]:
    """List the tensors of a module, a state dict, a checkpoint file or a Hugging Face folder."""
    if isinstance(source, str | Path) or hasattr(source, "__fspath__"):
        listed = iter(_from_path(existing(source)))
    elif isinstance(source, Mapping) or _is_module(source):
        listed = _walk(source)
    else:
        _checks.refuse("model", source, "a torch module, a state dict, or the path of a checkpoint")
    weights = list(islice(listed, MOST_TENSORS + 1))
    if len(weights) > MOST_TENSORS:
        raise ValueError(f"The model is above the limit of {MOST_TENSORS:,} tensors: pass a part")
    for weight in weights:
        if weight.size > MOST_ENTRIES:
            raise ValueError(
                f"{weight.name} has shape {weight.shape}, above the limit of {MOST_ENTRIES:.0e} "
                "entries: pass a state dict without it"
            )
    counts = Counter(weight.name for weight in weights if len(weight.shape) > 1)
    repeated = [name for name, count in counts.items() if count > 1]
    if repeated:
        raise ValueError(
            f"The model has two tensors called {repeated[0]}, as when shards of two saves are "
            "mixed: save it again, with a name for each tensor"
        )
    names = [_without_prefixes(weight) for weight in weights]
    if len(set(names)) < len(names):
        return weights
    return [replace(weight, name=name) for weight, name in zip(weights, names, strict=True)]


def _without_prefixes(weight: Weight) -> str:
    if weight.is_file:
        return weight.name
    parts = [part for part in weight.name.split(".") if part not in _PREFIXES]
    return ".".join(parts) or weight.name


def tensors(checkpoint: Any) -> dict[str, Any]:
    """Return only the tensors of a checkpoint that its owner has loaded, ready for torch.save."""
    import torch

    found = {}
    for weight in _walk(checkpoint):
        if weight.shape and re.search("float|int|bool", weight.dtype):
            found[weight.name] = torch.as_tensor(weight.fetch())
    return found


def _from_path(path: Path) -> list[Weight]:
    if not path.is_dir():
        return _from_shards(weight_folders.files_of(path))
    files = weight_folders.files_of(weight_folders.main_file(path))
    weights = _from_shards(files)
    adapter = weight_folders.adapter_file(path)
    if adapter and adapter not in files:
        weights = _without_adapted(weights, adapter)
    for file in weight_folders.weight_files(path):
        if file not in files:
            name = file.relative_to(path).as_posix()
            weights.append(Weight(name, (), list, UNREAD, is_file=True))
    return weights


def _from_shards(files: list[Path]) -> list[Weight]:
    shards = [_from_file(file) for file in files]
    weights = [weight for shard in shards for weight in shard]
    # Shards that are each in alphabetical order say nothing of the model's.
    by_name = attrgetter("name")
    is_sorted = all(shard == sorted(shard, key=by_name) for shard in shards)
    return sorted(weights, key=by_name) if is_sorted else weights


def _without_adapted(weights: list[Weight], adapter: Path) -> list[Weight]:
    """Skip the layers that the adapter in another file changes."""
    changed: set[str] = set()
    for part in _from_file(adapter):
        steps = part.name.removeprefix("base_model.model.").split(".")
        changed.update(".".join(steps[:depth]) for depth in range(1, len(steps)))
    reason = f"changed by {adapter.name}: merge that into it first, or name the model's own file"
    return [w.skipped(reason) if w.name.rpartition(".")[0] in changed else w for w in weights]


def _from_file(path: Path) -> list[Weight]:
    with path.open("rb") as stream:
        start = stream.read(300)
    if start[8:9] == b"{":
        return _from_safetensors(path)
    first_member = start[30 : 30 + int.from_bytes(start[26:28], "little")]  # of a zip archive
    if start.startswith(b"PK") and first_member.endswith(b".npy"):
        return _from_npz(path)
    if start.startswith((b"PK", b"\x80")):
        pickled = Pickled(path)
        weights = list(islice(_walk(pickled.load(), pickled), MOST_TENSORS + 1))
        if pickled.foreign and all(len(weight.shape) < 2 for weight in weights):
            raise pickled.refusal(f"holds pickled objects ({pickled.foreign[0]}), not a state dict")
        return [replace(weight, framework=Layout.TORCH) for weight in weights]
    if start.startswith(b"version https://git-lfs"):
        raise ValueError(f"{path.name} is only a Git LFS pointer: run `git lfs pull`")
    raise ValueError(
        f"{path.name} is neither a safetensors file nor a PyTorch checkpoint nor an .npz. Save the "
        "model with torch.save(model.state_dict(), path), or np.savez(path, *model.get_weights())"
    )


def _from_npz(path: Path) -> list[Weight]:
    def fetch(member: str) -> np.ndarray:
        with zipfile.ZipFile(path) as archive, archive.open(member) as stream:
            return read_array(stream, member, 8 * MOST_ENTRIES)

    weights = []
    try:
        with zipfile.ZipFile(path) as archive:
            for member in archive.namelist()[: MOST_TENSORS + 1]:
                shape, dtype = array_header(archive.open(member), member)
                name = member.removesuffix(".npy")
                weights.append(Weight.of(name, shape, partial(fetch, member), dtype))
    except zipfile.BadZipFile:
        raise ValueError(f"{path.name} is damaged or cut short: copy it again") from None
    return weights


def _from_safetensors(path: Path) -> list[Weight]:
    try:
        with safetensors.safe_open(path, "np") as file:
            library = (file.metadata() or {}).get("format", "")
            names = sorted(file.keys())
    except safetensors.SafetensorError as error:
        raise ValueError(f"{path.name} is damaged or cut short ({error}): copy it again") from None
    with path.open("rb") as stream:
        header_length = int.from_bytes(stream.read(8), "little")
        header = json.loads(stream.read(header_length))

    def fetch(name: str) -> Any:  # opened anew each time, so that its pages are given back
        entry = header[name]
        if entry["dtype"] == "BF16":  # the upper half of a float32, for which NumPy has no type
            offset = 8 + header_length + entry["data_offsets"][0]
            halves = np.fromfile(path, "<u2", math.prod(entry["shape"]), offset=offset)
            words = np.left_shift(halves, 16, dtype=np.uint32)
            return words.view(np.float32).reshape(entry["shape"])
        needs_torch = entry["dtype"].startswith("F8")
        with safetensors.safe_open(path, "pt" if needs_torch else "np") as file:
            return file.get_tensor(name)

    framework = {"pt": Layout.TORCH, "mlx": Layout.MLX}.get(library)
    weights = []
    for name in names:
        dtype = _spelt_out(header[name]["dtype"])
        weight = Weight.of(name, header[name]["shape"], partial(fetch, name), dtype)
        weights.append(replace(weight, framework=framework))
    return weights


def _spelt_out(dtype: str) -> str:
    """Turn the name of a type in safetensors, such as ``F32``, into ``float32``."""
    for letters, word in (("^B?F", "float"), ("^U", "uint"), ("^I", "int")):
        dtype = re.sub(letters, word, dtype)
    return dtype.lower()


def _state(module: Any) -> dict[str, Any]:
    """Return a module's state dict, with each parametrised weight as the module computes it."""
    state = {}
    for name, value in module.state_dict().items():
        match = re.match(r"(.*)parametrizations\.(\w+)(?=\.)", name)
        if not match:
            state[name] = value
        elif match[1] + match[2] not in state:
            # On a copy, since computing can change its state.
            parametrisation = copy.deepcopy(module.get_submodule(match[0]))
            state[match[1] + match[2]] = parametrisation()
    return state


def _from_module(module: Any, keys: Keys, name: str) -> Iterator[Weight]:
    """List a live module's tensors, each main weight with the kind of its layer."""
    layers = dict(module.named_modules(prefix=name, remove_duplicate=False))
    for weight in _walk(_state(module), None, keys, name):
        path, _, leaf = weight.name.rpartition(".")
        is_main = leaf in {"weight", "weight_orig", "weight_v"}
        kind = _kind(layers.get(path)) if is_main else ""
        yield replace(weight, framework=Layout.TORCH, kind=kind)


def _kind(layer: Any) -> str:
    nn = sys.modules["torch"].nn
    for kind, class_names in _KINDS.items():
        if any(isinstance(layer, getattr(nn, name, ())) for name in class_names):
            return kind
    return ""


def _walk(
    node: Any, file: Pickled | None = None, keys: Keys = (), name: str = ""
) -> Iterator[Weight]:
    """Find the tensors in anything that a checkpoint may hold."""
    if len(keys) > 20:
        raise ValueError("The checkpoint is nested without end: save model.state_dict() alone")
    array = node.array() if isinstance(node, StandIn) else None
    if array is not None:
        node = array
    members = node.state if isinstance(node, StandIn) else getattr(node, "__dict__", None)
    attributes = members if isinstance(members, dict) else {}

    if _is_module(node):
        yield from _from_module(node, keys, name)
    elif _checks.is_tensor(node):
        yield _from_tensor(node, file, keys, name)
    elif hasattr(type(node), "__array__") and hasattr(node, "dtype") and node.shape:
        yield Weight.of(name, node.shape, partial(np.asarray, node), node.dtype)
    elif "_parameters" in attributes:
        yield Weight.unread(name, "a pickled module: save its state_dict()")
    elif isinstance(node, Mapping) and "param_groups" in node:
        yield Weight.unread(name, "an optimiser's state")
    elif isinstance(node, Mapping) and "_metadata" in attributes:  # left by Module.state_dict()
        for weight in _from_mapping(node, file, keys, name):
            yield replace(weight, framework=Layout.TORCH)
    elif isinstance(node, Mapping):
        yield from _from_mapping(node, file, keys, name)
    elif isinstance(node, list | tuple):
        yield from _from_mapping(dict(enumerate(node)), file, keys, name)


def _from_tensor(tensor: Any, file: Pickled | None, keys: Keys, name: str) -> Weight:
    if tensor.is_meta or sys.modules["torch"].nn.parameter.is_lazy(tensor):
        return Weight.unread(name, "holds no values")
    fetch = partial(file.fetch, keys) if file else lambda: tensor
    # torch's quantised Linear keeps its weight and its bias as a pair.
    name = name.replace("_packed_params._packed_params.0", "weight")
    name = name.replace("_packed_params._packed_params.1", "bias")
    return Weight.of(name, tensor.shape, fetch, "float32" if tensor.is_quantized else tensor.dtype)


def _from_mapping(
    node: Mapping[Any, Any], file: Pickled | None, keys: Keys, name: str
) -> Iterator[Weight]:
    """Find the tensors. Beside a wrapper such as ``state_dict``, the rest is named as unread."""

    def below(key: Any, name: str) -> Iterator[Weight]:
        return _walk(node[key], file, (*keys, key), name)

    def is_wrapper(key: str) -> bool:
        return key in node and not hasattr(node[key], "shape") and any(below(key, ""))

    wrapper = None if name else next(filter(is_wrapper, _WRAPPERS), None)
    if wrapper:
        yield from below(wrapper, "")
    for key, value in node.items():
        if isinstance(value, float | int | str):
            continue
        if not wrapper:
            yield from below(key, f"{name}.{key}".lstrip("."))
        elif key != wrapper and any(below(key, str(key))):
            yield Weight.unread(str(key), f"outside the checkpoint's {wrapper}")
