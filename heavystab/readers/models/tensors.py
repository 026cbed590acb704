"""The tensors in a dict or in a file, by name. None is read until its values are asked for."""

import json
import math
import zipfile
import zlib
from collections import OrderedDict
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import safetensors

from heavystab import _checks
from heavystab.readers.files import array_header, read_array
from heavystab.readers.models.pickled import Pickled, StandIn

Shape = tuple[int, ...]

MOST_ENTRIES = 4 * 10**9  # in one tensor, which is then 16 GB
MOST_TENSORS = 200_000
_WRAPPERS = ("state_dict", "model_state_dict", "model_state", "model", "net", "module", "weights")
_FLOATS = {"F16", "BF16", "F32", "F64", "float16", "bfloat16", "float32", "float64"}


@dataclass(frozen=True)
class Tensor:
    """A tensor that has not been read yet. Something else in a checkpoint has no ``dtype``."""

    shape: Shape = ()
    dtype: str = ""  # as NumPy, torch or safetensors spells it
    fetch: Callable[[], Any] = list
    writer: str = ""  # "pt" for PyTorch and "mlx" for MLX, if the source says so
    is_in_order: bool = False  # whether it comes from an OrderedDict, as torch's state dicts are

    @property
    def is_float(self) -> bool:
        """Whether it holds floats of 16 bits or more."""
        return self.dtype in _FLOATS

    @property
    def is_matrix(self) -> bool:
        """Whether it extends along two axes or more."""
        return sum(size > 1 for size in self.shape) > 1

    @property
    def has_eight_bits(self) -> bool:
        """Whether it holds one 8-bit code for each weight. Unsigned bytes are often packed."""
        return self.dtype.startswith(("int8", "I8", "float8", "F8"))

    def values(self) -> np.ndarray:
        """Read it. Narrow types are widened to float32, which is exact."""
        return widened(self.fetch())


Named = Iterator[tuple[str, Tensor]]


def widened(tensor: Any) -> np.ndarray:
    """Return a tensor or an array of any numeric type as an array of float32 or float64."""
    if not isinstance(tensor, np.ndarray):
        tensor = tensor.detach().cpu()
        tensor = tensor.dequantize() if tensor.is_quantized else tensor.to_dense()
        tensor = tensor.double() if tensor.element_size() > 4 else tensor.float()
        tensor = tensor.numpy()
    return tensor.astype(np.float64 if tensor.itemsize > 4 else np.float32, copy=False)


def collected(named: Named) -> dict[str, Tensor]:
    """Return tensors by name, if they are within the limits."""
    tensors: dict[str, Tensor] = {}
    for name, tensor in named:
        if name in tensors and len(tensor.shape) > 1:
            raise ValueError(
                f"The model has two tensors called {name}, as when shards of two saves are mixed: "
                "save it again, with a name for each tensor"
            )
        if math.prod(tensor.shape) > MOST_ENTRIES or len(tensors) == MOST_TENSORS:
            raise ValueError(
                f"At {name}, the model is above the limit of {MOST_TENSORS:,} tensors or "
                f"{MOST_ENTRIES:,} entries in one: pass a part of its state dict"
            )
        tensors[name] = tensor
    return tensors


def in_dict(content: Any, file: Pickled | None = None) -> Named:
    """Yield the tensors in nested dicts. Beside a wrapper, such as ``state_dict``, none count."""
    keys: tuple[str, ...] = ()
    while isinstance(content, Mapping):
        wrappers = [key for key in _WRAPPERS if isinstance(content.get(key), Mapping)]
        wrapper = next((key for key in wrappers if _has_tensors(content[key])), None)
        if not wrapper:
            break
        for key in content:
            matrices = [each for _, each in _walk(content[key], None, (), "") if each.is_matrix]
            if key != wrapper and matrices:
                yield f"{key} (outside {wrapper})", Tensor(matrices[0].shape)
        content = content[wrapper]
        keys += (wrapper,)
    for name, tensor in _walk(content, file, keys, ""):
        yield name, replace(tensor, is_in_order=isinstance(content, OrderedDict))


def _has_tensors(node: Any) -> bool:
    return any(tensor.dtype for _, tensor in _walk(node, None, (), ""))


def _walk(node: Any, file: Pickled | None, keys: tuple[Any, ...], name: str) -> Named:
    if len(keys) > 20:
        raise ValueError("The checkpoint is nested without end: save model.state_dict() alone")
    if isinstance(node, StandIn) or hasattr(node, "state_dict"):
        yield name, Tensor()
    elif _checks.is_tensor(node):
        # torch's quantised Linear keeps its weight and its bias as a pair.
        name = name.replace("_packed_params._packed_params.0", "weight")
        name = name.replace("_packed_params._packed_params.1", "bias")
        yield name, _of_torch(node, partial(file.fetch, keys) if file else lambda: node)
    elif hasattr(type(node), "__array__") and hasattr(node, "dtype"):
        yield name, Tensor(tuple(node.shape), node.dtype.name, partial(np.asarray, node))
    elif isinstance(node, Mapping) and "param_groups" in node:  # an optimiser's state
        yield name, Tensor()
    elif isinstance(node, Mapping | list | tuple):
        for key, value in node.items() if isinstance(node, Mapping) else enumerate(node):
            if not isinstance(value, float | int | str):
                yield from _walk(value, file, (*keys, key), f"{name}.{key}".lstrip("."))


def _of_torch(tensor: Any, fetch: Callable[[], Any]) -> Tensor:
    import torch

    if tensor.is_meta or torch.nn.parameter.is_lazy(tensor):
        return Tensor()
    dtype = "float32" if tensor.is_quantized else str(tensor.dtype).removeprefix("torch.")
    return Tensor(tuple(tensor.shape), dtype, fetch, "pt")


def in_file(path: Path) -> Named:
    """Yield the tensors in a file, whose content shows its format."""
    with path.open("rb") as stream:
        start = stream.read(300)
    first_member = start[30 : 30 + int.from_bytes(start[26:28], "little")]  # of a zip archive
    if start[8:9] == b"{":
        yield from _in_safetensors(path)
    elif start.startswith(b"PK") and first_member.endswith(b".npy"):
        yield from _in_npz(path)
    elif start.startswith((b"PK", b"\x80")):
        file = Pickled(path)
        if not _has_tensors(file.content):
            raise file.refusal("holds pickled objects, and no state dict")
        yield from in_dict(file.content, file)
    elif start.startswith(b"version https://git-lfs"):
        raise ValueError(f"{path.name} is only a Git LFS pointer: run `git lfs pull`")
    else:
        raise ValueError(
            f"{path.name} is neither a safetensors file nor a PyTorch checkpoint nor an .npz. Save "
            "the model with torch.save(model.state_dict(), path), or its weights by name in an .npz"
        )


def _in_npz(path: Path) -> Named:
    def fetch(member: str) -> np.ndarray:
        with _archive(path) as archive, archive.open(member) as stream:
            return read_array(stream, member, 8 * MOST_ENTRIES)

    with _archive(path) as archive:
        for member in archive.namelist():
            shape, dtype = array_header(archive.open(member), member)
            yield member.removesuffix(".npy"), Tensor(shape, dtype.name, partial(fetch, member))


@contextmanager
def _archive(path: Path) -> Iterator[zipfile.ZipFile]:
    try:
        with zipfile.ZipFile(path) as archive:
            yield archive
    except (zipfile.BadZipFile, zlib.error):
        raise ValueError(f"{path.name} is damaged or cut short: copy it again") from None


def _in_safetensors(path: Path) -> Named:
    try:
        with safetensors.safe_open(path, "np") as file:
            writer = (file.metadata() or {}).get("format", "")
            parts = {name: file.get_slice(name) for name in sorted(file.keys())}
            forms = {name: (tuple(p.get_shape()), p.get_dtype()) for name, p in parts.items()}
    except safetensors.SafetensorError as error:
        raise ValueError(f"{path.name} is damaged or cut short ({error}): copy it again") from None

    def fetch(name: str) -> Any:  # opened anew each time, so that its pages are given back
        shape, dtype = forms[name]
        if dtype == "BF16":
            return _bfloat16(path, name, shape)
        with safetensors.safe_open(path, "pt" if dtype.startswith("F8") else "np") as file:
            return file.get_tensor(name)

    for name, (shape, dtype) in forms.items():
        yield name, Tensor(shape, dtype, partial(fetch, name), writer)


def _bfloat16(path: Path, name: str, shape: Shape) -> np.ndarray:
    """Read the upper halves of float32 numbers, for which NumPy has no type."""
    with path.open("rb") as stream:
        header = json.loads(stream.read(int.from_bytes(stream.read(8), "little")))
        start, _ = header[name]["data_offsets"]
        halves = np.fromfile(stream, "<u2", math.prod(shape), offset=start)
    return np.left_shift(halves, 16, dtype=np.uint32).view(np.float32).reshape(shape)
