"""Before any training: which device the workers have, and how long the runs may take on it."""

import math
import time
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any, ClassVar

from heavystab.runs.processes import Processes
from heavystab.runs.store import Result
from heavystab.runs.sweep import Sweep, Workers, Workplace
from heavystab.studies.networks.run import NetworkRun


@dataclass(frozen=True)
class Device:
    """What a probe found."""

    kind: str  # cpu, cuda or mps
    name: str
    cards: tuple[int, ...]  # those of this machine that work
    note: str  # on any card that does not
    step_seconds: dict[int, float]  # for each batch size


@dataclass(frozen=True)
class Probe:
    """Finds a worker's device, and times a few steps there on random images. It is not stored."""

    kind: ClassVar[str] = "probe"
    device: str
    model: str
    width: int
    shape: tuple[int, ...]
    classes: int
    batch_sizes: tuple[int, ...]
    tries_every_card: bool = True

    def ask(self, workers: Workers) -> Device:
        """Run where the training will."""
        if not isinstance(workers, Processes):
            ((_, result),) = workers.do([replace(self, tries_every_card=False)])
            return replace(Device(**result), cards=())  # each machine may have other cards

        from heavystab.nets import devices

        _, card_count = devices.available(self.device)
        if card_count == 0:
            return Device(**self.execute(Workplace()))  # which spares the start of a worker
        ((_, result),) = workers.do([self])  # or this process would keep memory on the card
        return Device(**result)

    def execute(self, place: Workplace) -> Result:
        """Return the fields of a :class:`Device`."""
        import torch

        from heavystab.nets import devices, models, stepping

        worker = None if self.tries_every_card else place.number
        kind, cards, note = devices.usable(self.device, worker)
        with devices.using(kind, cards=cards) as device:
            generator = torch.Generator()
            model = models.build(self.model, self.width, self.shape, self.classes, generator)
            model = stepping.placed(model, device)
            seconds = {size: self._time_a_step(model, size) for size in self.batch_sizes}
            name = torch.cuda.get_device_name(device) if kind == "cuda" else kind
        return asdict(Device(kind, name, tuple(cards), note, seconds))

    def _time_a_step(self, model: Any, batch_size: int) -> float:
        """Return the least time for a step, over a third of a second of trials."""
        import torch

        from heavystab.nets import stepping

        device = model.weights[0].device
        rows = torch.arange(batch_size, device=device)
        images = torch.randn(batch_size, *self.shape, device=device)
        step = stepping.stepper(model, images, rows % self.classes, 1e-6, batch_size)
        step(rows)  # compiles
        best = math.inf
        deadline = time.perf_counter() + 0.3
        while best == math.inf or time.perf_counter() < deadline:
            started = time.perf_counter()
            for _ in range(3):
                step(rows)
            float(model.weights[0].flatten()[0])  # waits for the card
            best = min(best, (time.perf_counter() - started) / 3)
        return best


def forecast(runs: Sequence[NetworkRun], images: int, device: Device, sweep: Sweep) -> str:
    """Say how many runs there are, and how long those that are not stored may take."""
    left = [run for run in runs if sweep.store.load(run) is None]
    text = f"{len(runs)} runs on {device.name}, of which {len(left)} are still to do."
    text = f"{device.note} {text}".strip()
    if not left:
        return text
    at_once = min(sweep.workers.at_once(), len(left))
    if at_once == 0:
        return f"{text} They wait for a worker to join the cluster."

    lanes = at_once
    sharing = ""
    if 0 < len(device.cards) < at_once:
        lanes = len(device.cards)
        sharing = f" on {lanes} shared card(s)"

    def duration(steps: Sequence[float]) -> str:
        seconds = [
            device.step_seconds[run.batch_size] * (min(count, run.max_steps) + run.average_steps)
            for run, count in zip(left, steps, strict=True)
        ]
        return _in_words(max(sum(seconds) / lanes, max(seconds)))

    pace = sum(device.step_seconds[run.batch_size] for run in left) / len(left)
    likely = duration([_likely_steps(run, images) for run in left])
    longest = duration([run.max_steps for run in left])
    return (
        f"{text} A step takes {1000 * pace:.3g} ms at first. With {at_once} at once{sharing}, "
        f"training takes roughly {likely} at that pace, and {longest} if all go on to max_steps."
    )


def _likely_steps(run: NetworkRun, images: int) -> float:
    """Guess how long a run is, from the stored ones: 20 epochs, or more at a small rate.

    There SGD follows the gradient flow, which needs a fixed time η·steps to fit the data.
    """
    epochs = max(20, 0.03 * run.batch_size / run.lr)
    return epochs * images / run.batch_size


def _in_words(seconds: float) -> str:
    for unit, size in (("days", 86_400), ("hours", 3600), ("minutes", 60)):
        if seconds >= 2 * size:
            return f"{seconds / size:,.0f} {unit}"
    return f"{seconds:.0f} seconds"
