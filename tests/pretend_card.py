"""A pretend card, on which the CUDA path runs on any machine.

Its tensors keep their numbers on the CPU, and claim another device. As on a real card, devices
and generators must match, and nothing may wait for the card while a graph is captured. It says
nothing of a real card's kernels, memory or speed.
"""

from contextlib import contextmanager, nullcontext
from unittest.mock import MagicMock

import torch
from torch.utils._python_dispatch import (
    TorchDispatchMode,
    _disable_current_modes,
    return_and_correct_aliasing,
)
from torch.utils._pytree import tree_leaves, tree_map_only

aten = torch.ops.aten
CARD = torch.device("meta")  # the one other device that every build of torch knows
COPIES = (aten._to_copy.default, aten.copy_.default)
READS = (aten._local_scalar_dense.default, aten.nonzero.default, aten.equal.default)


class CardTensor(torch.Tensor):
    __torch_function__ = torch._C._disabled_torch_function_impl
    is_cuda = True

    def __new__(cls, numbers):
        layout = {"strides": numbers.stride(), "storage_offset": numbers.storage_offset()}
        tensor = cls._make_wrapper_subclass(
            cls, numbers.shape, dtype=numbers.dtype, device=CARD, **layout
        )
        tensor.numbers = numbers
        return tensor

    @classmethod
    def __torch_dispatch__(cls, operation, *_, **__):
        raise RuntimeError(f"{operation} was called after the card was unplugged")


class Graph:
    """Stands in for ``torch.cuda.CUDAGraph``. A replay redoes each call on the same memory."""

    def __init__(self):
        self.calls = []
        self.replays = 0

    def replay(self):
        self.replays += 1
        with _disable_current_modes():
            for operation, args, kwargs, captured in self.calls:
                fresh = operation(*args, **kwargs)
                for old, new in zip(tree_leaves(captured), tree_leaves(fresh), strict=True):
                    if old is not new:
                        old.copy_(new)


class Card(TorchDispatchMode):
    """Runs every operation while it is entered, and counts the waits."""

    def __init__(self):
        super().__init__()
        self.waits = 0
        self.graphs = []
        self._capturing = None
        self._generators = {}

    def plug_in(self, monkeypatch):
        """Stand in for what heavystab asks of ``torch.cuda``, and for the card's generators."""
        generators = self._generators

        class Generator(torch.Generator):
            def __new__(cls, device="cpu"):
                return super().__new__(cls)

            def __init__(self, device="cpu"):
                if torch.device(device) == CARD:
                    generators[self._cdata] = self  # torch wraps it anew for each operation

            @property
            def device(self):
                return CARD if self._cdata in generators else torch.device("cpu")

        monkeypatch.setattr(torch, "Generator", Generator)
        monkeypatch.setattr(torch.cuda, "Stream", MagicMock)
        monkeypatch.setattr(torch.cuda, "current_stream", MagicMock)
        monkeypatch.setattr(torch.cuda, "stream", nullcontext)
        monkeypatch.setattr(torch.cuda, "CUDAGraph", Graph)
        monkeypatch.setattr(torch.cuda, "graph", self._capture)

    @contextmanager
    def _capture(self, graph, stream):
        self._capturing = graph
        try:
            yield
        finally:
            self._capturing = None
        self.graphs.append(graph)

    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        kwargs = kwargs or {}
        tensors = [each for each in tree_leaves((args, kwargs)) if torch.is_tensor(each)]
        reads_card = any(isinstance(each, CardTensor) for each in tensors)
        reads_host = any(not isinstance(each, CardTensor) and each.ndim for each in tensors)
        writes_card = kwargs["device"] == CARD if kwargs.get("device") else reads_card
        generator = kwargs.get("generator")
        if generator is not None and (generator._cdata in self._generators) != writes_card:
            raise RuntimeError(f"{operation} got a generator of another device")
        if not (reads_card or writes_card):
            return operation(*args, **kwargs)

        if operation in READS or (operation in COPIES and (reads_host or not writes_card)):
            if self._capturing:
                raise RuntimeError(f"{operation} waits for the card during a capture")
            self.waits += 1
        elif reads_host:
            raise RuntimeError(f"{operation} got tensors on two devices")

        result = self._on_the_cpu(operation, args, kwargs)
        if operation._schema.is_mutable:
            return None if result is None else kwargs.get("out", args[0])
        if not writes_card:
            return result
        result = tree_map_only(torch.Tensor, CardTensor, result)
        if operation.is_view:
            return return_and_correct_aliasing(operation, args, kwargs, result)
        return result

    def _on_the_cpu(self, operation, args, kwargs):
        args, kwargs = tree_map_only(CardTensor, lambda tensor: tensor.numbers, (args, kwargs))
        if kwargs.get("device"):
            kwargs["device"] = torch.device("cpu")
        result = operation(*args, **kwargs)
        if self._capturing and not operation.is_view:
            self._capturing.calls.append((operation, args, kwargs, result))
        return result
