"""Stable noise after each step of a torch optimiser."""

from collections.abc import Sequence
from typing import Any

from torch.nn import Module
from torch.optim import Optimizer

from heavystab import _checks
from heavystab.pytorch import optimizers
from heavystab.pytorch.hooks import ATTACHED, Hooks, restore
from heavystab.pytorch.kicks import LAYOUTS, Kicks


class StableNoise:
    """A handle on the noise of some optimisers. Get one from :func:`add_stable_noise`."""

    def __init__(self, stepping: list[Optimizer], hooks: Hooks) -> None:
        self._optimizers = stepping
        self._hooks = hooks

    def remove(self) -> None:
        """Stop adding noise."""
        self._hooks.remove()

    def state_dict(self) -> dict[str, Any]:
        """Return a copy of the state. The optimiser's own ``state_dict()`` holds it too."""
        return self._hooks.state()

    def load_state_dict(self, state: dict[str, Any]) -> None:
        """Resume from a state. One with other settings or parameters is refused."""
        self._hooks.load(state)

    def __reduce__(self) -> tuple:
        """Copy the optimiser, which brings its noise, and return a handle on that."""
        if ATTACHED.get(self._optimizers[0]) is self._hooks:
            return _copied_handle, (self._optimizers, ())
        # The noise was removed, so the optimiser's copy will not bring it.
        return _copied_handle, (self._optimizers, self._hooks.description())


def _copied_handle(stepping: list[Optimizer], removed_noise: tuple) -> StableNoise:
    if removed_noise:
        return StableNoise(stepping, restore(stepping, *removed_noise))
    return StableNoise(stepping, ATTACHED[stepping[0]])


def add_stable_noise(
    optimizer: Optimizer | Sequence[Optimizer],
    alpha: float,
    scale: float = 1.0,
    *,
    layout: str = "isotropic",
    seed: int | None = None,
    model: Module | None = None,
) -> StableNoise:
    r"""Add :math:`\text{scale} \cdot \eta^{1/\alpha} S` to the parameters after each step.

    Here η is the ``lr`` that each group had for that step, and S has the law of
    :func:`~heavystab.sample_stable`. So torch's plain SGD becomes equation 20. With momentum it is
    not :class:`~heavystab.HeavyTailedSGD`, because the optimiser's buffer never sees the kick.

    A parameter that is frozen or has no gradient is not kicked. If kicks are small enough to be
    rounded away, what rounding leaves out of one is added to the next. Nothing is clipped: if a
    kick does not fit the parameter's dtype, the step raises ``OverflowError``.

    The optimiser's ``state_dict()`` holds the noise's state, so a resumed run repeats no kick.

    Parameters
    ----------
    optimizer : torch.optim.Optimizer, or a list of them
        Any optimiser whose groups have an ``lr``, or a wrapper around one. Groups may be added
        later, and a scheduler may change their rates. The optimisers in a list share one isotropic
        kick. An optimiser can have only one noise at a time.
    alpha : float
        The tail index, in (0, 2]. At 2 each coordinate of S is Gaussian with variance 2.
    scale : float
        The ``noise`` of :class:`~heavystab.HeavyTailedSGD`.
    layout : {"isotropic", "rows", "independent"}
        Which coordinates of S form one rotationally symmetric vector: all those of all groups, as
        in the paper; those that share a first index in one tensor; or each one alone.
    seed : int, optional
        Seeds generators of the noise's own, on the parameters' devices. None takes a fresh seed,
        and is refused under ``torch.distributed``, where every rank needs the same one.
    model : torch.nn.Module, optional
        Pass it if it has an embedding with a ``padding_idx``, which an optimiser cannot see. That
        row is then not kicked, unless a layer with tied weights trains it.

    Returns
    -------
    StableNoise
        A handle, with ``remove()``, ``state_dict()`` and ``load_state_dict(state)``. The noise
        goes on if you discard the handle.

    Examples
    --------
    >>> import torch
    >>> theta = torch.zeros(3, requires_grad=True)
    >>> optimizer = torch.optim.SGD([theta], lr=0.1)
    >>> noise = add_stable_noise(optimizer, alpha=1.5, scale=0.01, seed=0)
    >>> theta.square().sum().backward()  # zero, so only the noise moves θ
    >>> optimizer.step()
    >>> int(theta.count_nonzero())
    3
    """
    stepping, wrappers = optimizers.unwrap(optimizer)
    if any(each in ATTACHED for each in stepping):
        raise ValueError("This optimiser has noise already: call remove() on that noise first")
    if layout not in LAYOUTS:
        _checks.refuse("layout", layout, f"one of {', '.join(LAYOUTS)}")
    alpha = _checks.tail_index("alpha", alpha)
    scale = _checks.non_negative("scale", scale)
    has_seed = seed is not None
    if seed is None:
        optimizers.refuse_replicas()
        seed = _checks.generator(None).integers(2**63).item()

    padding_rows = {} if model is None else optimizers.padding_rows(model)
    kicks = Kicks(_checks.count("seed", seed), alpha, scale, str(layout), padding_rows)
    hooks = Hooks(stepping, kicks, has_seed)
    hooks.resume_if_loaded()
    hooks.attach(wrappers)
    return StableNoise(stepping, hooks)
