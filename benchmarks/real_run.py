"""Weights from along one real run: FCN4 at full size on MNIST, until the paper's rule stops it.

The run takes some minutes, so its weights are kept in the user's cache folder.
"""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import platformdirs
import torch
from torch import Tensor

from heavystab.nets import models, sources, stepping, training
from heavystab.nets.checkpoints import Checkpoint
from heavystab.studies.networks.presets import stated

LR = 0.4
_INTERVAL = 3600  # steps: three epochs, each of which is represented by its middle


class _Snapshots(Checkpoint):
    """Keeps a checkpoint in the middle of each interval, and never resumes."""

    steps = 0

    def due(self) -> bool:
        self.steps += 1
        return self.steps % _INTERVAL == _INTERVAL // 2

    def save(self, state: dict[str, Any], arrays: list[np.ndarray]) -> None:
        np.savez(self.path.with_name(f"{self.steps:07}.npz"), *arrays)


def snapshots() -> tuple[Tensor, Tensor, Iterator[list[Tensor]]]:
    """Return the training images, their labels, and the weights at each interval in turn."""
    data = sources.load("mnist")
    cpu = torch.device("cpu")
    folder: Path = platformdirs.user_cache_path("heavystab") / "benchmark-run"
    finished = folder / "finished"
    if not finished.exists():
        print(f"Training one full-size network, once, into {folder}", flush=True)
        folder.mkdir(parents=True, exist_ok=True)
        model = models.build("fcn4", 2048, (1, 28, 28), 10, torch.Generator().manual_seed(0))
        rule = {name: stated("mnist")[name] for name in ("target_nll", "target_accuracy")}
        rule |= {"lr": LR, "batch_size": 50, "max_steps": 10**5, "average_steps": 1}
        keeper = _Snapshots(folder / "unused", 0)
        outcome = training.train(
            stepping.placed(model, cpu), data, 0, keeper, skip_below=1e-5, **rule
        )
        assert outcome.status == "converged", outcome
        finished.write_text(f"{outcome}\n")
    kept = (np.load(path).values() for path in sorted(folder.glob("*.npz")))
    images, labels, *_ = training.on_device(data, cpu)
    return images, labels, (list(map(torch.from_numpy, arrays)) for arrays in kept)
