"""Training to convergence, then averaging the iterates, as in Section 4 and Appendix I.4."""

import math
import time
from collections.abc import Iterator
from dataclasses import asdict, dataclass

import numpy as np
import torch
from torch import Tensor

from heavystab.nets.checkpoints import Checkpoint
from heavystab.nets.data import Images
from heavystab.nets.models import Network
from heavystab.nets.stepping import batches, stepper

_FEWEST_STEPS_BETWEEN_CHECKS = 200
_SCORING_BATCH = 250
_IMAGES_IN_A_COPY = 10_000  # of their scores, from a card


@dataclass
class Outcome:
    """How far a run has come. The scores are taken when training ends, before the averaging."""

    status: str = "training"  # then "converged", "diverged" or "stopped"
    steps: int = 0
    averaged: int = 0
    seconds: float = 0.0
    train_nll: float | None = None
    train_accuracy: float | None = None
    test_accuracy: float | None = None
    dead_share: float | None = None


def on_device(data: Images, device: torch.device) -> list[Tensor]:
    """Return the training images and labels, then the test images and labels."""
    arrays = [
        data.standardised(data.x_train),
        data.y_train.copy(),
        data.standardised(data.x_test),
        data.y_test.copy(),
    ]
    return [torch.from_numpy(array).to(device) for array in arrays]


def train(
    model: Network,
    data: Images,
    seed: int,
    checkpoint: Checkpoint | None = None,
    *,
    lr: float,
    batch_size: int,
    target_nll: float,
    target_accuracy: float,
    max_steps: int,
    average_steps: int,
    skip_below: float = 0.0,
) -> Outcome:
    """Train until the NLL is below its target, and the accuracy is above its target or is 1.

    The rule is checked after each epoch, or every 200 steps if an epoch is shorter. Training then
    goes on for ``average_steps`` steps, and the model is left with the mean of their iterates.
    """
    device = model.weights[0].device
    images, labels, test_images, test_labels = on_device(data, device)
    means = [torch.zeros_like(weight) for weight in model.weights]
    run = Outcome()
    if checkpoint:
        run = _resume(checkpoint, model.weights + means)
    started = time.perf_counter() - run.seconds
    step = stepper(model, images, labels, lr, batch_size, skip_below)
    between_checks = max(len(images) // batch_size, _FEWEST_STEPS_BETWEEN_CHECKS)

    def check() -> None:
        is_last = run.steps == max_steps
        give_up_above = math.inf if is_last else target_nll
        nll, accuracy = evaluate(model, images, labels, give_up_above)
        converged = nll < target_nll and (accuracy > target_accuracy or accuracy == 1)
        if math.isnan(nll):
            run.status = "diverged"
        elif converged or is_last:
            run.status = "converged" if converged else "stopped"
            run.train_nll = nll
            run.train_accuracy = accuracy
            _, run.test_accuracy = evaluate(model, test_images, test_labels)

    for rows in batches(len(images), batch_size, seed, device, run.steps + run.averaged):
        step(rows)
        if run.status == "training":
            run.steps += 1
            if run.steps % between_checks == 0 or run.steps == max_steps:
                check()
        else:
            run.averaged += 1
            model.average_into(means, 1 / run.averaged)
        if run.status == "diverged" or run.averaged == average_steps:
            break
        if checkpoint and checkpoint.due():
            run.seconds = time.perf_counter() - started
            tensors = model.weights + means if run.averaged else model.weights
            checkpoint.save(asdict(run), as_arrays(tensors))

    # A run can also diverge during the averaging, or overflow only on the test images.
    final_nll, _ = evaluate(model, images, labels, give_up_above=0)
    if math.isnan(final_nll) or math.isnan(run.test_accuracy or 0):
        run = Outcome("diverged", run.steps + run.averaged)
    else:
        torch._foreach_copy_(model.weights, means)
        is_live = torch.cat(live_units(model, images))
        run.dead_share = 1 - float(is_live.float().mean())
    run.seconds = round(time.perf_counter() - started, 2)
    return run


def _resume(checkpoint: Checkpoint, tensors: list[Tensor]) -> Outcome:
    """Copy any saved arrays into the tensors, and return how far the run had come."""
    saved = checkpoint.load()
    if saved is None:
        return Outcome()
    state, arrays = saved
    for tensor, array in zip(tensors, arrays, strict=False):  # the means may not be saved yet
        tensor.copy_(torch.from_numpy(array))
    return Outcome(**state)


def evaluate(
    model: Network, images: Tensor, labels: Tensor, give_up_above: float = math.inf
) -> tuple[float, float]:
    """Return the mean negative log-likelihood and the accuracy.

    Both are NaN for a network that is beyond recovery: its scores overflow, or its units have all
    died, so that every score and every gradient is zero. Once the loss is certain to exceed
    ``give_up_above``, the other images are skipped and the result is (∞, 0).
    """
    total_nll = 0.0
    correct = 0
    is_alive = False
    label_batches = labels.cpu().split(_SCORING_BATCH)
    for logits, truth in zip(_scores(model, images), label_batches, strict=True):
        if not logits.isfinite().all():
            return math.nan, math.nan
        is_alive = is_alive or bool(logits.any())
        total_nll += float(torch.nn.functional.cross_entropy(logits, truth, reduction="sum"))
        correct += int((logits.argmax(dim=1) == truth).sum())
        if is_alive and total_nll > give_up_above * len(labels):
            return math.inf, 0.0
    if not is_alive:
        return math.nan, math.nan
    return total_nll / len(labels), correct / len(labels)


def _scores(model: Network, images: Tensor) -> Iterator[Tensor]:
    """Yield each batch's class scores on the CPU. A copy waits for a card, so it takes many."""
    for piece in images.split(_SCORING_BATCH if images.is_cpu else _IMAGES_IN_A_COPY):
        scores = torch.cat([model.logits(batch) for batch in piece.split(_SCORING_BATCH)])
        yield from scores.cpu().double().split(_SCORING_BATCH)


def live_units(model: Network, images: Tensor) -> list[Tensor]:
    """Mark, in each hidden layer, the units or channels that some image activates."""
    live = [weight.new_zeros(len(weight), dtype=torch.bool) for weight in model.weights[:-1]]
    for batch in images.split(_SCORING_BATCH):
        for is_live, output in zip(live, model.hidden(batch), strict=True):
            other_axes = [axis for axis in range(output.ndim) if axis != 1]
            is_live |= output.amax(dim=other_axes) > 0
    return live


def as_arrays(tensors: list[Tensor]) -> list[np.ndarray]:
    """Return tensors as NumPy arrays in row-major order."""
    return [tensor.cpu().contiguous().numpy() for tensor in tensors]
