"""The SGD step, and a sweep of networks."""

import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from itertools import islice
from pathlib import Path

import numpy as np
import real_run
import torch
import torch_baselines
from report import Row, faster, seconds

from heavystab.nets import devices, models, stepping, training
from heavystab.nets.sources import small_mnist
from heavystab.nets.sparse import SparseFullyConnected
from heavystab.runs.processes import Processes
from heavystab.runs.store import Store
from heavystab.runs.sweep import Sweep
from heavystab.studies.networks.study import NetworkStudy


def _take(step: Callable[[torch.Tensor], None], batches: torch.Tensor) -> None:
    for rows in batches:
        step(rows)
    if batches.is_cuda:
        torch.cuda.synchronize()


def _step_times(name: str, width: int, kind: str, steps: int) -> list[float]:
    """Time our step and the plain loop's, from fresh weights and on the same random batches."""
    shape = (3, 32, 32) if name == "cnn" else (1, 28, 28)
    with devices.using(kind) as device:
        model = models.build(name, width, shape, 10, torch.Generator().manual_seed(0))
        model = stepping.placed(model, device)
        images = torch.randn(1000, *shape).to(device)
        labels = torch.arange(1000).to(device) % 10
        plain = torch_baselines.module(model.weights, shape[-1])
        batches = torch.randint(1000, (steps, 50)).to(device)
        ours = partial(_take, stepping.stepper(model, images, labels, 1e-3, 50), batches)
        theirs = partial(_take, torch_baselines.stepper(plain, images, labels, 1e-3), batches)
        return [total / steps for total in seconds(ours, theirs, trials=7)]


def along_a_real_run() -> Iterator[Row]:
    """FCN4 at full size, from weights that were kept at even intervals of one run on MNIST.

    Each step is timed on new batches, since a row that has just been fitted would be skipped.
    """
    steps = 16
    times = []
    with devices.using("cpu") as cpu:
        images, labels, snapshots = real_run.snapshots()
        stepper = partial(
            stepping.stepper, images=images, labels=labels, lr=real_run.LR, batch_size=50
        )
        for number, weights in enumerate(snapshots):
            plain = torch_baselines.module(weights, 28)
            contenders = {
                "skipping": stepper(SparseFullyConnected(weights), skip_below=1e-5),
                "every row": stepper(SparseFullyConnected(weights)),
                "torch": torch_baselines.stepper(plain, images, labels, real_run.LR),
            }
            order = stepping.batches(len(images), 50, number, cpu)
            spent = []
            for _ in range(6):
                batches = torch.stack(list(islice(order, steps)))
                works = [partial(_take, step, batches) for step in contenders.values()]
                spent.append(seconds(*works, trials=1))
            times.append(np.median(spent[1:], axis=0) / steps)  # the first trial warms up
    mean = dict(zip(contenders, np.mean(times, axis=0), strict=True))
    for name, kind in (("every row", "every row"), ("skip_below 1e-5", "skipping")):
        yield faster(f"FCN4 step, width 2048, {name}", mean[kind], mean["torch"])


def along_the_default_runs() -> Iterator[Row]:
    """FCN4 as the main job trains it: 600 steps from the start, at each rate that converges."""
    totals = np.zeros(2)
    rates = (0.1, 0.2, 0.3, 0.4)
    epochs = 30
    with devices.using("cpu") as cpu:
        images, labels, *_ = training.on_device(small_mnist().sample(1000), cpu)
        for lr in rates:
            start = models.build("fcn4", 256, (1, 28, 28), 10, torch.Generator().manual_seed(0))
            plain = torch_baselines.module(start.weights, 28)
            contenders = [
                stepping.stepper(stepping.placed(start, cpu), images, labels, lr, 50),
                torch_baselines.stepper(plain, images, labels, lr),
            ]
            order = stepping.batches(1000, 50, 0, cpu)
            for epoch in range(epochs + 1):
                batches = torch.stack(list(islice(order, 20)))
                spent = seconds(*(partial(_take, step, batches) for step in contenders), trials=1)
                if epoch:  # the first one compiles
                    totals += spent
    yield faster("FCN4 step, width 256", *totals / (len(rates) * epochs * 20))


def on_the_cpu() -> Iterator[Row]:
    """One step of the CNN on one thread."""
    for width, steps in ((256, 10), (2048, 1)):
        yield faster(f"CNN step, width {width}", *_step_times("cnn", width, "cpu", steps))


def with_fitted_images() -> Iterator[Row]:
    """The CNN at full width, with a ``skip_below`` that leaves 5 of a batch's 50 images."""
    with devices.using("cpu"):
        model = models.build("cnn", 2048, (3, 32, 32), 10, torch.Generator().manual_seed(0))
        images = torch.randn(50, 3, 32, 32)
        rows = torch.arange(50)
        labels = rows % 10
        errors = models.class_error(model.logits(images), labels, 0).abs().amax(dim=1)
        skip_below = float(errors.quantile(0.9))
        lr = 1e-12  # so that the same five images stay unfitted
        ours = stepping.stepper(model, images, labels, lr, 50, skip_below)
        plain = torch_baselines.module(model.weights, 32)
        theirs = torch_baselines.stepper(plain, images, labels, lr)
        times = seconds(partial(ours, rows), partial(theirs, rows), trials=7)
    yield faster("CNN step, width 2048, a tenth unfitted", *times)


def on_a_card() -> Iterator[Row]:
    """One step at full width, against eager PyTorch on the same card, if there is one."""
    for name in ("fcn4", "cnn") if torch.cuda.is_available() else ():
        times = _step_times(name, 2048, "cuda", 200)
        yield faster(f"{name.upper()} step on {torch.cuda.get_device_name()}", *times)


def two_cores() -> Iterator[Row]:
    """Eight networks from an empty folder, with the start of the workers."""
    study = NetworkStudy(
        lrs=0.1, paired=False, train_images=4000, max_steps=1000, average_steps=4000, device="cpu"
    )

    def sweep(workers: int) -> float:
        with tempfile.TemporaryDirectory() as folder:
            started = time.perf_counter()
            study.results(Sweep(Store(Path(folder)), Processes(workers)))
            return time.perf_counter() - started

    yield faster("A sweep on two cores, against one", sweep(2), sweep(1))


ALL = (
    along_the_default_runs,
    along_a_real_run,
    on_the_cpu,
    with_fitted_images,
    on_a_card,
    two_cores,
)
