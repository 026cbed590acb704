"""The settings of Figure 2's experiment at three sizes, and where they depart from the paper."""

from typing import Any

import numpy as np

from heavystab.nets.architectures import FULL_WIDTH, MODELS
from heavystab.studies.networks.trends import FEWEST_SEEDS

NAMES = ("quick", "laptop", "paper")
# Table 2: the least and the greatest η/b, for each of the MODELS in turn.
RATIOS = {
    "mnist": ((5e-5, 1.14e-2), (5e-5, 8.8e-3), (1e-5, 6.35e-3)),
    "cifar10": ((5e-5, 2.7e-3), (2.5e-5, 4e-3), (1e-5, 1.5e-3)),
    "cifar100": ((1e-5, 1.6e-3), (1e-5, 2.25e-3), (1e-5, 7e-4)),
}
TRAINING_IMAGES = {"mnist": 60_000, "cifar10": 50_000, "cifar100": 50_000}

# Found by raising the rate until a run failed, whatever the accuracy or the tails were.
_LAPTOP_RATES: dict[str, tuple[tuple[float, ...], ...]] = {
    "mnist": (
        (0.032, 0.063, 0.1, 0.16, 0.2, 0.25, 0.32, 0.358, 0.4, 0.5, 0.63),
        (0.025, 0.05, 0.08, 0.1, 0.125, 0.16, 0.2, 0.25, 0.283, 0.32, 0.4),
        (0.063, 0.08, 0.1, 0.125, 0.16, 0.2, 0.25, 0.32, 0.358, 0.4),
    ),
    "cifar10": (
        (0.016, 0.032, 0.05, 0.08, 0.1, 0.125, 0.16, 0.179, 0.2),
        (0.02, 0.04, 0.063, 0.08, 0.1, 0.125, 0.16, 0.2, 0.224, 0.25),
        (0.016, 0.02, 0.025, 0.032, 0.04, 0.05, 0.063, 0.08, 0.0894, 0.1),
    ),
    "cifar100": (
        (0.005, 0.01, 0.016, 0.02, 0.025, 0.032, 0.04, 0.05, 0.0561, 0.063, 0.08),
        (0.0063, 0.0125, 0.016, 0.02, 0.025, 0.032, 0.04, 0.05, 0.063, 0.071, 0.08, 0.1, 0.125),
        (0.01, 0.016, 0.02, 0.025, 0.032, 0.04, 0.05, 0.0561, 0.063),
    ),
}
# Evenly spaced, up to a rate at which runs begin to diverge.
_QUICK_RATES: dict[str, tuple[tuple[float, ...], ...]] = {
    "mnist": (
        (0.1, 0.2, 0.3, 0.4, 0.5, 0.6),
        (0.05, 0.1, 0.15, 0.2, 0.25, 0.3),
        (0.05, 0.1, 0.15, 0.2, 0.25),
    ),
    "cifar10": (
        (0.05, 0.1, 0.15, 0.2, 0.25),
        (0.03, 0.06, 0.09, 0.12, 0.15),
        (0.05, 0.1, 0.15, 0.2, 0.25),
    ),
    "cifar100": (
        (0.05, 0.1, 0.15, 0.2, 0.25),
        (0.06, 0.12, 0.18, 0.24, 0.3),
        (0.02, 0.04, 0.06, 0.08, 0.1),
    ),
}
# Other grey images, such as Fashion-MNIST's, diverge at MNIST's larger rates.
_OTHER_GREY_RATES = {"fcn4": (0.05, 0.1, 0.2, 0.3), "fcn6": (0.03, 0.06, 0.12, 0.18)}


def stated(family: str) -> dict[str, Any]:
    """Return the settings that the paper gives for a data set."""
    return {
        "width": FULL_WIDTH,
        "batch_sizes": (50, 100),
        "target_nll": 1e-2 if family == "cifar100" else 5e-5,
        "target_accuracy": 0.99 if family == "cifar100" else 1.0,
        "average_steps": 1000,
    }


def paper_ratios(family: str, model: str) -> tuple[float, ...]:
    """Return 15 values of η/b that span Table 2. Ten are evenly spaced, to crowd at the top."""
    low, high = RATIOS[family][list(MODELS).index(model)]
    both = [*np.geomspace(low, high / 10, 6)[:-1], *np.linspace(high / 10, high, 10)]
    return tuple(float(f"{ratio:.4g}") for ratio in both)


def settings(preset: str, family: str, model: str, other_images: bool = False) -> dict[str, Any]:
    """Return a preset for the paper's data set ``family``, or for other images like it."""
    values = stated(family)
    if preset == "paper":
        values.update(repeats=1, paired=False, train_images=None)
        values.update(lrs=(), max_steps=10**7)  # its rates come from paper_ratios
        return values

    values.update(repeats=FEWEST_SEEDS, paired=True, train_images=None)
    values.update(batch_sizes=(50,), target_nll=max(values["target_nll"], 1e-3))
    sizes = _quick if preset == "quick" else _laptop
    return values | sizes(family, model, other_images)


def _quick(family: str, model: str, other_images: bool) -> dict[str, Any]:
    rates = _QUICK_RATES[family][list(MODELS).index(model)]
    values = dict(width=256, lrs=rates, train_images=1000, max_steps=12_000, average_steps=100)
    if model == "cnn":
        values.update(train_images=1000 if family == "cifar100" else 500, max_steps=4000)
    elif family == "mnist" and other_images:
        values.update(lrs=_OTHER_GREY_RATES[model], average_steps=200)
    elif family == "mnist":
        values.update(repeats=8, max_steps=5000)
    return values


def _laptop(family: str, model: str, other_images: bool) -> dict[str, Any]:
    rates = _LAPTOP_RATES[family][list(MODELS).index(model)]
    if model == "cnn":
        return dict(width=256, lrs=rates, train_images=2500, max_steps=12_000)
    if family == "mnist" and not other_images:
        return dict(width=128, lrs=rates, max_steps=120_000)
    return dict(width=128, lrs=rates, train_images=5000, max_steps=30_000)
