"""The SGD step, and a sweep of networks."""

import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import torch
import torch_baselines
from report import Row, faster, seconds

from heavystab.experiments.networks import NetworkStudy
from heavystab.nets import devices, models, stepping
from heavystab.nets.sources import small_mnist
from heavystab.runs.store import Store
from heavystab.runs.sweep import Workers


def _step_times(name: str, width: int, kind: str, steps: int) -> list[float]:
    """Time our step and the plain loop's, from the same weights and on the same batches of 50."""
    shape = (3, 32, 32) if name == "cnn" else (1, 28, 28)
    with devices.using(kind) as device:
        model = models.build(name, width, shape, 10, torch.Generator().manual_seed(0))
        model.to(device)
        images, labels = torch.randn(1000, *shape).to(device), torch.arange(1000).to(device) % 10
        plain = torch_baselines.module(model.weights, shape[-1])
        batches = torch.randint(1000, (steps, 50)).to(device)

        def run(step: Callable[[torch.Tensor], None]) -> None:
            for rows in batches:
                step(rows)
            if kind == "cuda":
                torch.cuda.synchronize()

        ours = partial(run, stepping.stepper(model, images, labels, 1e-3, 50))
        theirs = partial(run, torch_baselines.stepper(plain, images, labels, 1e-3))
        return [total / steps for total in seconds(ours, theirs, trials=15)]


def on_the_cpu() -> Iterator[Row]:
    """One step on one thread."""
    for name, width, steps, target in (
        ("fcn4", 256, 100, 1.3),
        ("fcn4", 2048, 3, 1.3),
        ("cnn", 256, 10, 1),
        ("cnn", 2048, 1, 1),
    ):
        times = _step_times(name, width, "cpu", steps)
        yield faster(f"{name.upper()} step, width {width}", *times, target)


def on_a_card() -> Iterator[Row]:
    """One step at full width, against eager PyTorch on the same card, if there is one."""
    for name, target in (("fcn4", 3), ("cnn", 1.5)) if torch.cuda.is_available() else ():
        times = _step_times(name, 2048, "cuda", 200)
        yield faster(f"{name.upper()} step on {torch.cuda.get_device_name()}", *times, target)


def two_cores() -> Iterator[Row]:
    """Eight networks from an empty folder, with the start of the workers."""
    study, data = (
        NetworkStudy(lrs=(0.1,), repeats=8, max_steps=1000, average_steps=6000),
        small_mnist(),
    )

    def sweep(workers: int) -> float:
        with tempfile.TemporaryDirectory() as folder:
            started = time.perf_counter()
            study.run(data, Store(Path(folder)), Workers(workers))
            return time.perf_counter() - started

    yield faster("A sweep on two cores, against one", sweep(2), sweep(1), 1.7)


ALL = (on_the_cpu, on_a_card, two_cores)
