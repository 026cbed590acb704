"""The sampler for SGD with momentum, on one step size and on a schedule, and its study."""

import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
from baselines import ETA, NOISE, STEPS
from report import Row, costs, faster, seconds
from scipy.stats import levy_stable

import heavystab as hs
from heavystab.runs.processes import Processes
from heavystab.runs.store import Store
from heavystab.runs.sweep import Sweep
from heavystab.studies.own_data.study import OwnDataStudy

ALPHA = 1.5
MOMENTUM = 0.9
DRAWS = 200
rng = np.random.default_rng(0)


def loop(X: np.ndarray, steps: np.ndarray) -> np.ndarray:
    """Take every step for all chains at once, with one SciPy call for the tails."""
    A = X.T @ X / len(X)
    scale = 2 * np.cos(np.pi * ALPHA / 4) ** (2 / ALPHA)
    mixing = levy_stable.rvs(ALPHA / 2, 1, scale=scale, size=(STEPS, DRAWS, 1), random_state=rng)
    theta, velocity = np.zeros((2, DRAWS, len(A)))
    for eta, size in zip(steps, np.sqrt(mixing), strict=True):
        velocity *= MOMENTUM
        velocity -= theta @ (eta * A)
        velocity += NOISE * eta ** (1 / ALPHA) * size * rng.standard_normal(theta.shape)
        theta += velocity
    return theta


def sample(X: np.ndarray, eta: float | np.ndarray) -> np.ndarray:
    """Build the law, and draw from it."""
    return hs.HeavyTailedSGD(ALPHA, NOISE, eta, STEPS, momentum=MOMENTUM).law(X).sample(DRAWS, rng)


def momentum() -> Iterator[Row]:
    """Drawing from the law, its construction included, against the batched loop."""
    X = rng.uniform(-0.5, 0.5, (1000, 100))
    for name, eta in {"momentum": ETA, "with a schedule": np.linspace(ETA, 0, STEPS)}.items():
        works = partial(sample, X, eta), partial(loop, X, np.broadcast_to(eta, STEPS))
        yield faster(f"200 iterates, d = 100, {name}: batched", *seconds(*works, trials=5))


def own_data() -> Iterator[Row]:
    """One split of chapter 5's example, with strong momentum and without."""
    with tempfile.TemporaryDirectory() as folder:
        sweep = Sweep(Store(Path(folder)), Processes())
        studies = [OwnDataStudy(eta=ETA, momentum=beta, splits=1) for beta in (0.99, 0)]
        works = [partial(study.run, sweep) for study in studies]
        yield costs(
            "Chapter 5 with momentum 0.99, the first split alone", *seconds(*works, trials=3)
        )


ALL = (momentum, own_data)
