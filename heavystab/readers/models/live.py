"""The layers of a live torch module, whose classes show how each weight is applied."""

import copy
import math
import re
from typing import Any

from heavystab.readers.models.layouts import TORCH, TRANSPOSED, Layer
from heavystab.readers.models.tensors import Tensor


def state(model: Any) -> dict[str, Any]:
    """Return a module's tensors, with each parametrised weight as torch computes it.

    torch's older hooks, as for pruning, leave ``weight`` stale until the next forward pass. So
    their parts are returned as they are.
    """
    tensors = {}
    for name, value in model.state_dict().items():
        match = re.match(r"(.*)parametrizations\.(\w+)(?=\.)", name)
        if not match:
            tensors[name] = value
        elif match[1] + match[2] not in tensors:
            # On a copy, since computing can change its state.
            parametrisation = copy.deepcopy(model.get_submodule(match[0]))
            tensors[match[1] + match[2]] = parametrisation().detach()
    return tensors


def layers(weights: dict[str, Tensor], modules: dict[str, Any]) -> dict[str, Layer]:
    """Return those weights that belong to a known class of module."""
    from torch import nn

    linear = (nn.Linear, nn.MultiheadAttention, nn.RNNBase, nn.RNNCellBase)
    found = {}
    for name, weight in weights.items():
        module = modules.get(name.rpartition(".")[0])
        if isinstance(module, (*linear, nn.Conv1d, nn.Conv2d, nn.Conv3d)):
            found[name] = Layer(weight, TORCH)
        elif isinstance(module, nn.Embedding | nn.EmbeddingBag):
            found[name] = Layer(weight, TORCH, is_table=True)
        elif isinstance(module, nn.ConvTranspose1d | nn.ConvTranspose2d | nn.ConvTranspose3d):
            is_matrix = math.prod(weight.shape[2:]) == 1  # kernels are alike in either order
            found[name] = Layer(weight, TRANSPOSED if is_matrix else TORCH)
        elif type(module).__name__ == "Conv1D" and hasattr(module, "nf"):  # GPT-2's linear layer
            found[name] = Layer(weight, TRANSPOSED)
    return found
