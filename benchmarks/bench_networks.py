"""The SGD step, a sweep of networks, and the main job."""

import io
import os
import subprocess
import sys
import tarfile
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

from heavystab.experiments.networks import NetworkStudy
from heavystab.nets import devices, models, stepping
from heavystab.nets.sources import small_mnist
from heavystab.runs.store import Store
from heavystab.runs.sweep import Workers

ROOT, RELEASE = Path(__file__).parents[1], "84e34b9"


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
        images, labels = torch.randn(1000, *shape).to(device), torch.arange(1000).to(device) % 10
        plain = torch_baselines.module(model.weights, shape[-1])
        batches = torch.randint(1000, (steps, 50)).to(device)
        ours = partial(_take, stepping.stepper(model, images, labels, 1e-3, 50), batches)
        theirs = partial(_take, torch_baselines.stepper(plain, images, labels, 1e-3), batches)
        return [total / steps for total in seconds(ours, theirs, trials=7)]


def along_a_real_run() -> Iterator[Row]:
    """FCN4 at full size, from weights that were kept at even intervals of one run on MNIST.

    Each step is timed on new batches, since a row that has just been fitted would be skipped.
    """
    lr, steps, times = real_run.LR, 16, []
    with devices.using("cpu") as cpu:
        images, labels, snapshots = real_run.snapshots()
        for number, weights in enumerate(snapshots):
            dense = models.FullyConnected(weights)  # the release's step, which a GPU still takes
            contenders = [
                stepping.stepper(stepping.placed(dense, cpu), images, labels, lr, 50, 1e-5),
                stepping.stepper(stepping.placed(dense, cpu), images, labels, lr, 50),
                torch_baselines.stepper(torch_baselines.module(weights, 28), images, labels, lr),
                stepping.stepper(dense, images, labels, lr, 50),
            ]
            order = stepping.batches(len(images), 50, number, cpu)
            trials = [torch.stack(list(islice(order, steps))) for _ in range(4)]
            spent = [seconds(*(partial(_take, c, b) for c in contenders), trials=1) for b in trials]
            times.append(np.median(spent[1:], axis=0) / steps)  # the first trial warms up
    parts = dict(zip(("early", "middle", "late"), np.array_split(times, 3), strict=True))
    for name, part in (parts | {"whole run": np.array(times)}).items():
        skipping, _, _, released = part.mean(axis=0)
        yield faster(f"FCN4 step, skip_below 1e-5: {name}", skipping, released)
    _, every_row, plain, _ = np.mean(times, axis=0)
    yield faster("FCN4 step, every row: whole run", every_row, plain)


def on_the_cpu() -> Iterator[Row]:
    """One step of the CNN on one thread."""
    for width, steps in ((256, 10), (2048, 1)):
        yield faster(f"CNN step, width {width}", *_step_times("cnn", width, "cpu", steps))


def on_a_card() -> Iterator[Row]:
    """One step at full width, against eager PyTorch on the same card, if there is one."""
    for name in ("fcn4", "cnn") if torch.cuda.is_available() else ():
        times = _step_times(name, 2048, "cuda", 200)
        yield faster(f"{name.upper()} step on {torch.cuda.get_device_name()}", *times)


def two_cores() -> Iterator[Row]:
    """Eight networks from an empty folder, with the start of the workers."""
    study = NetworkStudy(lrs=(0.1,), repeats=8, max_steps=1000, average_steps=4000)
    data = small_mnist()

    def sweep(workers: int) -> float:
        with tempfile.TemporaryDirectory() as folder:
            started = time.perf_counter()
            study.run(data, Store(Path(folder)), Workers(workers))
            return time.perf_counter() - started

    yield faster("A sweep on two cores, against one", sweep(2), sweep(1))


def _main_job(source: Path) -> None:
    """Run the README's command on a tree, with no stored run and no compiled kernel."""
    with tempfile.TemporaryDirectory() as scratch:
        fresh = {"PYTHONPATH": str(source), "NUMBA_CACHE_DIR": scratch}
        command = [sys.executable, "-m", "papermill", source / "notebooks" / "04_nets.ipynb"]
        command += ["run.ipynb", "-p", "dataset", "mnist"]
        quiet = {"stdin": subprocess.DEVNULL, "capture_output": True}
        subprocess.run(command, cwd=scratch, env=os.environ | fresh, check=True, **quiet)


def main_job() -> Iterator[Row]:
    """Against the first release, if this clone has it in its history."""
    archive = subprocess.run(["git", "archive", RELEASE], cwd=ROOT, capture_output=True)
    if archive.returncode == 0:
        with tempfile.TemporaryDirectory() as release:
            with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as files:
                files.extractall(release, filter="data")
            times = seconds(partial(_main_job, ROOT), partial(_main_job, Path(release)), trials=1)
        yield faster("The main job on two cores", *times)


ALL = (along_a_real_run, on_the_cpu, on_a_card, two_cores, main_job)
