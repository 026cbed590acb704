"""The settings of Figure 2's experiment at three sizes, and where they depart from the paper."""

from typing import Any

import numpy as np

from heavystab.nets.architectures import FULL_WIDTH, MODELS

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
_OWN_GREY_RATES = (0.03, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7)
# Evenly spaced, up to a rate at which half of the runs or more diverge.
_PAIRED_RATES = {
    "fcn4": (0.1, 0.2, 0.3, 0.4, 0.5, 0.6),
    "fcn6": (0.05, 0.1, 0.15, 0.2, 0.25, 0.3),
}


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


def settings(preset: str, family: str, model: str, own_images: bool = False) -> dict[str, Any]:
    """Return a preset for the named data set ``family``, or for a user's images like it."""
    values = stated(family)
    values.update(repeats=1, paired=False, train_images=None)
    if preset == "paper":
        values.update(lrs=(), max_steps=10**7)  # its rates come from paper_ratios
        return values

    values.update(batch_sizes=(50,), target_nll=max(values["target_nll"], 1e-3))
    rates = _LAPTOP_RATES[family][list(MODELS).index(model)]
    if preset == "laptop":
        if model == "cnn":
            values.update(width=256, lrs=rates, train_images=2500, max_steps=12_000)
        elif family == "mnist":
            values.update(width=128, lrs=rates, max_steps=120_000)
        else:
            values.update(width=128, lrs=rates, train_images=5000, max_steps=30_000)
    elif model == "cnn":
        values.update(width=256, lrs=rates[:8:2], train_images=500, max_steps=2000)
    elif family != "mnist":
        values.update(width=128, lrs=rates[:8], train_images=2000, max_steps=8000)
    elif own_images:
        values.update(width=256, lrs=_OWN_GREY_RATES, train_images=4000, max_steps=20_000)
    else:
        values.update(width=256, lrs=_PAIRED_RATES[model], train_images=1000, max_steps=5000)
        values.update(average_steps=100, repeats=8, paired=True)
    return values
