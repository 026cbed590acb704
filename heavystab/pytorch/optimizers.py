"""Finding the optimisers that take the steps, and refusing what the noise cannot serve."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from torch.optim import Optimizer
from torch.utils.module_tracker import ModuleTracker

from heavystab import _checks

# The attributes that mark a sharded parameter in DTensor, in FSDP's two modes and in DeepSpeed.
_SHARD_MARKS = ("placements", "_fsdp_flattened", "_is_flat_param", "ds_id")


def parameters_of(optimizers: Sequence[Any]) -> list[Tensor]:
    """Return the parameters of every group, in order."""
    parameters = []
    for optimizer in optimizers:
        for group in optimizer.param_groups:
            parameters += group["params"]
    return parameters


def runs_hooks(optimizer: object) -> bool:
    """Say whether torch set this object up. Many wrappers skip ``Optimizer.__init__``."""
    hooks = {"_optimizer_step_post_hooks", "_optimizer_state_dict_post_hooks"}
    return isinstance(optimizer, Optimizer) and hooks <= vars(optimizer).keys()


def unwrap(given: Any) -> tuple[list[Optimizer], list[Any]]:
    """Return the innermost optimisers of what a user gave, and the wrappers around them."""
    is_list = isinstance(given, list | tuple)
    inside = list(given) if is_list else _held_by(given)
    if not inside:
        if not runs_hooks(given):
            allowed = "a torch.optim.Optimizer whose __init__ has run, a wrapper of one, or a list"
            _checks.refuse("optimizer", given, allowed)
        return [given], []

    innermost = []
    wrappers = [] if is_list else [given]
    for each in inside:
        more_optimizers, more_wrappers = unwrap(each)
        innermost += more_optimizers
        wrappers += more_wrappers
    stepped = [id(parameter) for parameter in parameters_of(innermost)]
    if len(innermost) > 1 and len(set(stepped)) < len(stepped):
        raise ValueError(
            "A parameter is in two of the optimisers, so it would be kicked twice: "
            "pass optimisers that share no parameter"
        )
    if hasattr(given, "param_groups"):
        own = {id(parameter) for parameter in parameters_of([given])}
        if own != set(stepped):
            raise ValueError(
                f"{type(given).__name__} wraps an optimiser of other parameters than its own, so "
                "the noise could miss some. Pass the plain torch optimiser that updates your model"
            )
    return innermost, wrappers


def _held_by(wrapper: object) -> list[Optimizer]:
    """Return the optimisers that an object holds as attributes, alone or in a list."""
    found = {}
    for value in getattr(wrapper, "__dict__", {}).values():
        candidates = value if isinstance(value, list | tuple) else [value]
        for each in candidates:
            if isinstance(each, Optimizer) and each is not wrapper:
                found[id(each)] = each
    return list(found.values())


def padding_rows(model: torch.nn.Module) -> dict[Tensor, int]:
    """Return each embedding's padding row, unless a module that shares the weight trains it."""
    if not isinstance(model, torch.nn.Module):
        _checks.refuse("model", model, "a torch.nn.Module")
    rows: dict[Tensor, Any] = {}
    for module in model.modules():
        is_embedding = isinstance(module, torch.nn.Embedding | torch.nn.EmbeddingBag)
        row = module.padding_idx if is_embedding else None
        weight = dict(module.named_parameters(recurse=False)).get("weight")
        if weight is not None:
            rows[weight] = row if rows.get(weight, row) == row else None
    return {weight: row for weight, row in rows.items() if row is not None}


def refuse_shards(parameters: list[Tensor]) -> None:
    """Refuse sharded parameters, because each process would draw the same kicks for its shard."""
    for parameter in parameters:
        if any(hasattr(parameter, mark) for mark in _SHARD_MARKS):
            raise ValueError(
                "The noise cannot be added to sharded parameters, as in FSDP or DTensor, because "
                "every shard would get the same kicks. Use DistributedDataParallel, with one seed"
            )


def refuse_replicas() -> None:
    """Refuse ``torch.distributed`` for noise without a seed: the replicas would drift apart."""
    if torch.distributed.is_available() and torch.distributed.is_initialized():
        raise ValueError(
            "seed=None gives each process other noise, so under torch.distributed the replicas "
            "would drift apart. Pass one seed to add_stable_noise, the same on every rank"
        )


def refuse_step_in_backward() -> None:
    """Refuse a step inside the backward pass, where nothing says which steps share a kick."""
    if ModuleTracker().is_bw:
        raise RuntimeError(
            "Optimisers that step inside the backward pass cannot share one isotropic kick. "
            'Step them after backward(), or use layout="rows" or "independent"'
        )


def refuse_graph_capture() -> None:
    """Refuse capture in a CUDA graph, which would replay one step's mixing variable for ever."""
    if torch.cuda.is_initialized() and torch.cuda.is_current_stream_capturing():
        raise RuntimeError(
            "An optimiser with stable noise cannot be captured in a CUDA graph, which would replay "
            "one kick. Capture the forward and backward passes, and call step() outside the graph"
        )
