"""A seeded stream of stable kicks, added to tensors without loss to rounding."""

import math
from typing import Any

import numpy as np
import torch
from torch import Tensor

from heavystab.theory.stable import log_mixing

LAYOUTS = ("isotropic", "rows", "independent")
_STEPS_AT_ONCE = 256  # isotropic mixing variables are drawn ahead, for this many steps
_LOG_SAFE = math.log(1e29)  # a Gaussian of this scale cannot take a finite float32 to infinity
# Rounding changes the variance of a kick by 0.1% if its size is this many units in the last place.
_FEWEST_UNITS = 8


def device_log_mixing(alpha: float, shape: tuple[int, ...], generator: torch.Generator) -> Tensor:
    """Draw what :func:`log_mixing` does, in float32 on the generator's device.

    The tail comes from uniforms near 0. Those of ``torch.rand`` stop at 2⁻²⁴, which a large model
    reaches at every step, so these are made from 62 random bits. They come in two draws,
    because some versions of torch give only 32 bits at once on an Apple GPU.
    """
    index = alpha / 2
    device = generator.device
    if alpha == 2:
        return torch.full(shape, math.log(2), dtype=torch.float32, device=device)
    bits = torch.empty((2, *shape, 2), dtype=torch.int32, device=device)
    high, low = bits.random_(generator=generator).float().unbind(-1)
    joined = high.add(low, alpha=2.0**-31).mul_(2.0**-31)
    rest, uniform = joined.clamp_(2.0**-63, 1 - 2.0**-24)
    turns = 1 - rest

    def sine(share: float) -> Tensor:
        """Return sin(π·share·turns), folded so that it keeps its relative accuracy near π."""
        return torch.minimum(share * turns, (share * rest).add_(1 - share)).mul_(math.pi).sin_()

    # Kanter's formula, worked in place, because there may be a draw for every parameter.
    denominator = sine(1)
    log_exponential = uniform.neg_().log1p_().neg_().log_()
    first_term = sine(index).div_(denominator).mul_(2).log_()
    second_term = sine(1 - index).div_(denominator).log_().sub_(log_exponential)
    return first_term.add_(second_term, alpha=1 / index - 1)


class Kicks:
    """The law of the kicks, and how far their random streams have come."""

    def __init__(
        self,
        seed: int,
        alpha: float,
        scale: float,
        layout: str,
        padding_rows: dict[Tensor, int] | None = None,
    ) -> None:
        self.alpha = alpha
        self.scale = scale
        self.layout = layout
        self.padding_rows = padding_rows or {}  # the row of an embedding that is never kicked
        self.restart(seed)

    def restart(self, seed: int, steps: int = 0) -> None:
        """Start new streams. If ``steps`` is positive, they differ from this seed's first ones."""
        self.seed = seed
        self.steps = steps
        self.remainders: dict[int, Tensor] = {}  # what rounding has left out, by parameter
        self._start = (steps,) if steps else ()
        self._generators: dict[torch.device, list[torch.Generator]] = {}
        self._ahead: list[float] = []

    def generators(self, device: torch.device) -> list[torch.Generator]:
        """Return a generator for Gaussians and one for mixing, so every α has the same Gaussians.

        The seed is hashed, or ``torch.manual_seed(seed)`` would give the weights the same stream.
        """
        if device not in self._generators:
            key = (0, len(self._generators), *self._start)
            seeds = np.random.SeedSequence(self.seed, spawn_key=key).generate_state(2, np.uint64)
            pair = [torch.Generator(device).manual_seed(each) for each in seeds.tolist()]
            self._generators[device] = pair
        return self._generators[device]

    def begin_step(self) -> None:
        """Move on to the next step, whose isotropic kick has a mixing variable of its own."""
        block, within = divmod(self.steps, _STEPS_AT_ONCE)
        if within == 0 or not self._ahead:
            rng = np.random.default_rng(np.random.SeedSequence(self.seed, spawn_key=(1, block)))
            self._ahead = log_mixing(self.alpha, (_STEPS_AT_ONCE,), rng).tolist()
        self._shared_mixing = self._ahead[within]
        self.steps += 1

    def add(self, parameters: dict[int, Tensor], rates: dict[int, float]) -> None:
        """Kick these numbered parameters. However many they are, it waits at most twice for a card.

        At a rate of 0 a kick is drawn, and not added, so that twins which skip different parameters
        still share their noise.
        """
        sizes = _read({place: _largest(_real(each)) for place, each in parameters.items()})
        checks = {}
        for place, parameter in parameters.items():
            overflows = self._kick(place, parameter, rates[place], sizes[place])
            if overflows is not None:
                checks[place] = overflows
        for place, has_overflowed in _read(checks).items():
            if has_overflowed:
                raise OverflowError(
                    f"The noise of step {self.steps} would take parameter {place} beyond "
                    f"{parameters[place].dtype}, so it was not kicked. Nothing is clipped: "
                    f"raise alpha from {self.alpha:g}, lower the scale, or use a wider dtype"
                )

    def _kick(self, place: int, parameter: Tensor, rate: float, largest: float) -> Tensor | None:
        """Kick one parameter, unless that overflows. If it could have, return whether it did."""
        values = _real(parameter)
        dtype = torch.float64 if values.dtype == torch.float64 else torch.float32
        gaussians, mixing = self.generators(values.device)
        kick = torch.randn(values.shape, generator=gaussians, dtype=dtype, device=values.device)
        log_variance: Any = self._shared_mixing
        if self.layout != "isotropic":
            shape = self._mixing_shape(values)
            log_variance = device_log_mixing(self.alpha, shape, mixing).to(dtype)
        has_diverged = not math.isfinite(largest)
        if rate == 0 or self.scale == 0 or has_diverged:
            return None
        if parameter in self.padding_rows:
            kick[self.padding_rows[parameter]].zero_()

        log_size = math.log(self.scale) + math.log(rate) / self.alpha
        log_factor = log_variance / 2 + log_size
        too_small = _FEWEST_UNITS * torch.finfo(values.dtype).eps * largest
        rounds_away = too_small > 0 and log_size < math.log(too_small)
        keeps_remainder = values.dtype != dtype or place in self.remainders or rounds_away
        if not keeps_remainder and isinstance(log_factor, float) and log_factor < _LOG_SAFE:
            values.add_(kick, alpha=math.exp(log_factor))
            return None

        kick.mul_(torch.as_tensor(log_factor, dtype=dtype).exp_())
        if place in self.remainders:
            kick += self.remainders.pop(place).to(values.device)
        rounded = (kick + values).to(values.dtype)
        fits = _largest(rounded).isfinite()
        if keeps_remainder:
            received = rounded.to(dtype) - values
            self.remainders[place] = kick.sub_(received).mul_(fits).nan_to_num_(0, 0, 0)
        torch.where(fits, rounded, values, out=values)
        return ~fits

    def _mixing_shape(self, values: Tensor) -> tuple[int, ...]:
        """Return a shape with one entry for each row or each coordinate, as the layout asks."""
        if self.layout == "rows" and values.ndim > 1:
            return (len(values),) + (1,) * (values.ndim - 1)
        return tuple(values.shape)


def _real(parameter: Tensor) -> Tensor:
    """Return a view of a parameter's values, in which a complex number is two real ones."""
    values = parameter.detach()
    return torch.view_as_real(values) if values.is_complex() else values


def _largest(values: Tensor) -> Tensor:
    """Return the largest absolute value, or NaN if there is one, without a copy of the values."""
    least, greatest = values.aminmax()
    return torch.maximum(-least, greatest)


def _read(numbers: dict[int, Tensor]) -> dict[int, float]:
    """Read some tensors of one number each, in a single copy from the first one's device."""
    if not numbers:
        return {}
    device = next(iter(numbers.values())).device
    joined = torch.stack([number.to(device) for number in numbers.values()])
    return dict(zip(numbers, joined.cpu().tolist(), strict=True))
