"""The hooks through which optimisers kick their parameters, and save and copy their noise."""

import weakref
from collections.abc import Callable
from functools import partial
from itertools import zip_longest
from typing import Any

import torch
from torch import Tensor
from torch.optim import Optimizer

from heavystab import _checks
from heavystab.pytorch import optimizers
from heavystab.pytorch.kicks import Kicks

FORMAT = 1  # the version of a saved state
_FIELDS = {"format", "settings", "seed", "steps", "generators", "remainders"}
# The state travels in the first parameter group, which even a plain optimiser keeps when it loads.
_KEY = "stable_noise"
_CANNOT_COPY = (
    "This optimiser cannot be copied or pickled with its stable noise. Save its state_dict(), "
    "which holds the noise's state, and load that into a new optimiser with the same noise"
)
ATTACHED: weakref.WeakKeyDictionary[Optimizer, "Hooks"] = weakref.WeakKeyDictionary()


class Hooks:
    """The noise of one or more optimisers.

    The optimisers keep this object alive. It refers to them weakly, so that an optimiser which is
    no longer used is freed at once.
    """

    def __init__(self, stepping: list[Optimizer], kicks: Kicks, has_seed: bool) -> None:
        self._references = [weakref.ref(optimizer) for optimizer in stepping]
        self._kicks = kicks
        self._has_seed = has_seed
        self._handles: list[Any] = []
        self._known_parameters = 0  # how many parameters have been checked
        self._rates: list[float] = []  # each group's rate in the step in progress
        self._has_gradient: list[bool] = []
        self._yet_to_step: set[int] = set()  # the optimisers that may still share the latest kick

    def attach(self, wrappers: list[Any]) -> None:
        """Start adding noise. Wrappers get hooks too, since some save their state themselves."""
        self._check_parameters()
        for optimizer in self._optimizers():
            self._handles.append(optimizer.register_step_pre_hook(self._before_step))
            self._handles.append(optimizer.register_step_post_hook(self._after_step))
            # torch copies an optimiser without its hooks.
            vars(optimizer)["__reduce_ex__"] = partial(self._reduce, weakref.ref(optimizer))
            ATTACHED[optimizer] = self
        for each in [*self._optimizers(), *wrappers]:
            if not optimizers.runs_hooks(each):
                continue
            self._handles.append(each.register_state_dict_post_hook(self._after_saving))
            self._handles.append(each.register_load_state_dict_pre_hook(self._before_loading))
            self._handles.append(each.register_load_state_dict_post_hook(self._after_loading))

    def remove(self) -> None:
        """Stop adding noise."""
        while self._handles:
            self._handles.pop().remove()
        for optimizer in self._optimizers():
            if ATTACHED.get(optimizer) is self:
                del ATTACHED[optimizer]
                del vars(optimizer)["__reduce_ex__"]

    def _optimizers(self) -> list[Optimizer]:
        alive = [reference() for reference in self._references]
        return [optimizer for optimizer in alive if optimizer is not None]

    def _parameters(self) -> list[Tensor]:
        return optimizers.parameters_of(self._optimizers())

    # A step

    def _check_parameters(self) -> None:
        """Check the parameters, at first and whenever a group has been added."""
        parameters = self._parameters()
        if len(parameters) == self._known_parameters:
            return
        optimizers.refuse_shards(parameters)
        self._known_parameters = len(parameters)
        if len(self._references) > 1:
            # A backward pass ends the sharing of a kick, because an optimiser may skip a step.
            waiting = self._yet_to_step
            trainable = [parameter for parameter in parameters if parameter.requires_grad]
            for parameter in trainable:
                handle = parameter.register_post_accumulate_grad_hook(lambda _: waiting.clear())
                self._handles.append(handle)

    @torch.compiler.disable
    def _before_step(self, optimizer: Optimizer, args: tuple, kwargs: dict) -> tuple[tuple, dict]:
        """Note the rates and which parameters have a gradient, since the step may change both."""
        optimizers.refuse_graph_capture()
        if not self._has_seed:
            optimizers.refuse_replicas()
        if len(self._references) > 1 and self._kicks.layout == "isotropic":
            optimizers.refuse_step_in_backward()
        self._check_parameters()
        self._rates = []
        if getattr(optimizer, "found_inf", None):  # GradScaler tells a fused step to do nothing
            return args, kwargs
        self._rates = [_rate(group) for group in optimizer.param_groups]
        parameters = optimizers.parameters_of([optimizer])
        self._has_gradient = [parameter.grad is not None for parameter in parameters]
        if len(args) > 1 and callable(args[1]):
            args = (args[0], self._watched(args[1], parameters), *args[2:])
        elif callable(kwargs.get("closure")):
            kwargs = {**kwargs, "closure": self._watched(kwargs["closure"], parameters)}
        return args, kwargs

    def _watched(self, closure: Callable, parameters: list[Tensor]) -> Callable:
        """Wrap a closure, to note which parameters get a gradient during the step itself."""
        seen = [False] * len(parameters)

        def watched(*args: Any, **kwargs: Any) -> Any:
            loss = closure(*args, **kwargs)
            for k, parameter in enumerate(parameters):
                seen[k] = seen[k] or parameter.grad is not None
            self._has_gradient = seen
            return loss

        return watched

    @torch.compiler.disable
    def _after_step(self, optimizer: Optimizer, *_: object) -> None:
        # A subclass that calls super().step() runs the hooks twice, and must be kicked once.
        rates = self._rates
        self._rates = []
        if not rates:
            return
        everyone = self._optimizers()
        number = everyone.index(optimizer)
        if number not in self._yet_to_step:
            self._kicks.begin_step()
            self._yet_to_step.update(range(len(everyone)))
        self._yet_to_step.remove(number)

        first_place = len(optimizers.parameters_of(everyone[:number]))
        pairs = []
        for group, rate in zip(optimizer.param_groups, rates, strict=True):
            pairs += [(parameter, rate) for parameter in group["params"]]
        kicked = {}
        kick_rates = {}
        for k, (parameter, rate) in enumerate(pairs):
            is_frozen = not parameter.requires_grad and isinstance(parameter, torch.nn.Parameter)
            if parameter.numel() and not is_frozen:
                is_trained = self._has_gradient[k] or parameter.grad is not None
                kicked[first_place + k] = parameter
                kick_rates[first_place + k] = rate if is_trained else 0.0
        self._kicks.add(kicked, kick_rates)

    # Saving and loading

    def state(self) -> dict[str, Any]:
        """Return a copy of the state, in plain types and tensors."""
        kicks = self._kicks
        remainders = {place: value.clone() for place, value in kicks.remainders.items()}
        # torch.distributed.checkpoint loads only the keys that a fresh state has.
        for place, parameter in enumerate(self._parameters()):
            if parameter.requires_grad and parameter.itemsize == 2 and place not in remainders:
                remainders[place] = torch.zeros_like(parameter, dtype=torch.float32)
        return {
            "format": FORMAT,
            "settings": self._settings(),
            "seed": kicks.seed,
            "steps": kicks.steps,
            "generators": [generator.get_state() for generator in self._generators()],
            "remainders": remainders,
        }

    def load(self, state: dict[str, Any]) -> None:
        """Resume from a state with the same settings."""
        difference = self._difference(state)
        if difference:
            raise ValueError(
                f"{difference}: build the optimiser and the noise as the saved run did"
            )
        kicks = self._kicks
        kicks.restart(state["seed"], state["steps"])
        for generator, saved in zip(self._generators(), state["generators"], strict=True):
            generator.set_state(saved.cpu())
        kicks.remainders = {place: value.clone() for place, value in state["remainders"].items()}
        self._yet_to_step.clear()

    def resume_if_loaded(self) -> None:
        """Go on from a state that the optimisers loaded before they had noise."""
        for optimizer in self._optimizers():
            state = optimizer.param_groups[0].pop(_KEY, None)
            if state is not None and (state["seed"] == self._kicks.seed or not self._has_seed):
                self.go_on_from(state)

    def go_on_from(self, state: dict[str, Any]) -> None:
        """Resume exactly if the settings are the same, and otherwise with new random streams."""
        if self._difference(state):
            self._kicks.restart(state["seed"], state["steps"])
        else:
            self.load(state)

    def _difference(self, state: dict[str, Any]) -> str:
        """Name the first setting in which a state differs from this noise, if there is one."""
        if isinstance(state, dict) and state.get("format", FORMAT) != FORMAT:
            raise ValueError(
                f"The state has format {state['format']}: upgrade heavystab to read it"
            )
        if not isinstance(state, dict) or state.keys() != _FIELDS:
            _checks.refuse("state", state, "what the noise's own state_dict() returned")
        for theirs, ours in zip_longest(state["settings"], self._settings(), fillvalue="no more"):
            if theirs != ours:
                return f"The state has {theirs}, where this noise has {ours}"
        return ""

    def _devices(self) -> list[torch.device]:
        return list(dict.fromkeys(parameter.device for parameter in self._parameters()))

    def _settings(self) -> list[str]:
        kicks = self._kicks
        law = f"alpha = {kicks.alpha}, scale = {kicks.scale}, layout = {kicks.layout}"
        shapes = [f"a {p.dtype} parameter of shape {list(p.shape)}" for p in self._parameters()]
        return [law, f"the devices {[device.type for device in self._devices()]}", *shapes]

    def _generators(self) -> list[torch.Generator]:
        generators = []
        for device in self._devices():
            generators += self._kicks.generators(device)
        return generators

    def _after_saving(self, _: Optimizer, saved: dict[str, Any]) -> None:
        saved["param_groups"][0][_KEY] = self.state()

    def _before_loading(self, _: Optimizer, saved: dict[str, Any]) -> None:
        state = saved["param_groups"][0].get(_KEY)
        if state is None:
            return
        difference = self._difference(state)
        if difference:
            raise ValueError(
                f"{difference}. To resume with other settings, load the optimiser's state first, "
                "and call add_stable_noise after that"
            )

    def _after_loading(self, optimizer: Optimizer) -> None:
        if _KEY in optimizer.param_groups[0]:
            self.load(optimizer.param_groups[0].pop(_KEY))

    # Copying

    def _reduce(self, reference: weakref.ref, protocol: int) -> tuple:
        """Tell ``copy`` and ``pickle`` to rebuild the optimiser, and then to give it this noise."""
        if len(self._references) > 1:
            raise TypeError(_CANNOT_COPY)
        optimizer: Any = reference()
        contents = optimizer.__getstate__()
        return _rebuild, (type(optimizer), contents, *self.description())

    def description(self) -> tuple:
        """Return the arguments after ``stepping`` with which :func:`restore` makes a copy."""
        kicks = self._kicks
        law = (kicks.alpha, kicks.scale, kicks.layout, kicks.padding_rows)
        return law, self._has_seed, self.state()

    def __reduce__(self) -> tuple:
        """Refuse an optimiser that copies its own hooks: they would kick the original."""
        raise TypeError(_CANNOT_COPY)


def restore(stepping: list[Optimizer], law: tuple, has_seed: bool, state: dict[str, Any]) -> Hooks:
    """Return hooks for copies of optimisers. They are not attached yet."""
    hooks = Hooks(stepping, Kicks(state["seed"], *law), has_seed)
    hooks.go_on_from(state)
    return hooks


def _rebuild(kind: type[Optimizer], contents: dict[str, Any], *description: Any) -> Optimizer:
    optimizer = kind.__new__(kind)
    optimizer.__setstate__(contents)
    restore([optimizer], *description).attach([])
    return optimizer


def _rate(group: dict[str, Any]) -> float:
    lr = group.get("lr")
    return _checks.non_negative("each group's lr", lr.item() if torch.is_tensor(lr) else lr)
