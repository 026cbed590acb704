"""One network of Figure 2. It imports torch only when it runs."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import ClassVar

import numpy as np
from safetensors import SafetensorError
from safetensors.numpy import load_file, save

from heavystab.nets.checkpoints import Checkpoint
from heavystab.nets.data import Images
from heavystab.runs.store import Result, checkpoint_of, seed_for, spec_of
from heavystab.runs.sweep import Workplace
from heavystab.tails.network_index import mean_index, network_tails


@dataclass(frozen=True)
class Shared:
    """What the runs of a sweep share. Unlike a run's fields, the last two change no result."""

    data: Images
    checkpoint_seconds: float = 60
    cards: tuple[int, ...] = ()  # those known to work; with none, each worker finds its own


@dataclass(frozen=True)
class NetworkRun:
    """One network, trained on the data with the digest ``data``."""

    kind: ClassVar[str] = "network"
    data: str
    model: str
    width: int
    lr: float
    batch_size: int
    seed: int
    target_nll: float
    target_accuracy: float
    max_steps: int
    average_steps: int
    device: str = "cpu"
    save_weights: bool = False
    skip_below: float = 0.0
    revision: int = 1
    paired: bool = False

    @property
    def own_seed(self) -> int:
        """The seed of the first weights, the order of the images, and the estimator's shuffles.

        It ignores the stopping rule and ``skip_below``, so runs that differ in them start alike.
        For a paired run it also ignores the rate and the batch size.
        """
        spec = spec_of(self)
        unshared = () if self.paired else ("lr", "batch_size")
        names = ("data", "model", "width", *unshared, "seed")
        return seed_for(*(spec[name] for name in names))

    def execute(self, place: Workplace) -> Result:
        """Train, average and estimate."""
        import torch

        from heavystab.nets import devices, models, stepping, training

        shared: Shared = place.shared
        checkpoint = None
        if place.checkpoints:
            path = checkpoint_of(self, place.checkpoints)
            checkpoint = Checkpoint(path, shared.checkpoint_seconds, place.poll)
        with devices.using(self.device, place.number, shared.cards) as device:
            generator = torch.Generator().manual_seed(self.own_seed)
            shape = shared.data.x_train.shape[1:]
            model = models.build(self.model, self.width, shape, shared.data.classes, generator)
            initial = mean_index(training.as_arrays(model.weights), self.own_seed)
            model = stepping.placed(model, device)
            outcome = training.train(
                model,
                shared.data,
                self.own_seed,
                checkpoint,
                lr=self.lr,
                batch_size=self.batch_size,
                target_nll=self.target_nll,
                target_accuracy=self.target_accuracy,
                max_steps=self.max_steps,
                average_steps=self.average_steps,
                skip_below=self.skip_below,
            )
            weights = training.as_arrays(model.weights)
        result = asdict(outcome) | {"alpha_initial": initial}
        if outcome.status == "diverged":
            return result
        if self.save_weights:
            named = {f"layer{k}.weight": weight for k, weight in enumerate(weights, start=1)}
            result["weights"] = save(named, {name: str(v) for name, v in asdict(self).items()})
        return result | network_tails(weights, self.own_seed)


def saved_weights(path: Path) -> list[np.ndarray]:
    """Return the weights that a run has saved, input layer first."""
    try:
        named = load_file(path)
        return [named[f"layer{k + 1}.weight"] for k in range(len(named))]
    except (KeyError, SafetensorError):
        raise ValueError(
            f"{path.name} is not a file from save_weights. For other models, use 06_your_model"
        ) from None
