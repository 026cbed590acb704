"""The tail-index estimators on 10,000 stable numbers and on awkward samples, and a large table."""

import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pandas as pd
from report import Row, alone, faster, seconds
from scipy import optimize, signal
from scipy.stats import levy_stable

import heavystab as hs
from heavystab.runs.processes import Processes
from heavystab.runs.store import Store
from heavystab.runs.sweep import Sweep
from heavystab.studies.own_data.study import OwnDataStudy
from heavystab.tails.controls import calibration
from heavystab.tails.index import METHODS, estimates

N = 10_000
TRIALS = 1000
AWKWARD_TRIALS = 300
rng = np.random.default_rng(0)


def scipy_index(samples: np.ndarray) -> float:
    """McCulloch's quantile fit, with which ``levy_stable.fit`` starts."""
    return float(levy_stable._fitstart(samples)[0])


def likelihood_index(samples: np.ndarray) -> float:
    """Maximise the likelihood over α and the scale, with SciPy's density at 100 points."""
    grid = np.linspace(0, 7, 100)
    sizes = np.abs(samples - np.median(samples))

    def misfit(guess: np.ndarray) -> float:
        logs = levy_stable.logpdf(np.sinh(grid), guess[0], 0)
        return (
            len(sizes) * np.log(guess[1])
            - np.interp(np.arcsinh(sizes / guess[1]), grid, logs).sum()
        )

    start = [scipy_index(samples), np.median(sizes)]
    options = {"bounds": [(0.5, 2), (1e-3, None)], "options": {"xatol": 2e-3, "fatol": 0.05}}
    return float(optimize.minimize(misfit, start, method="Nelder-Mead", **options).x[0])


def accuracy() -> Iterator[Row]:
    """Error against SciPy's, the coverage of 95% intervals, and false alarms."""
    alarms = []
    for alpha in (1.1, 1.3, 1.5, 1.7, 1.9, 1.95, 2):
        cf, paper = calibration(alpha, N, ("cf", "mohammadi"), TRIALS, rng)
        theirs = [scipy_index(hs.sample_stable(alpha, N, rng=rng)) for _ in range(TRIALS)]
        ours = cf["rmse"]
        scipy = np.sqrt(np.mean(np.subtract(theirs, alpha) ** 2))
        yield f"RMSE at α = {alpha}", f"{ours:.4f}", f"{scipy:.4f}", f"{ours / scipy:.2f}×"
        shown = f"{cf['coverage']:.1%}, {paper['coverage']:.1%}"
        yield f"Coverage at α = {alpha}: cf, mohammadi", shown, "", ""
        alarms.append(cf["alarms"])
    yield "False alarms, at the worst α", f"{max(alarms):.1%}", "", ""


def stable(alpha: float, n: int, beta: float = 0) -> np.ndarray:
    """Draw a sample for each trial, by SciPy's sampler and not by ours."""
    return levy_stable.rvs(alpha, beta, size=(AWKWARD_TRIALS, n), random_state=rng)


def dependent(alpha: float, n: int, rho: float) -> np.ndarray:
    """Draw iterates of θ ← ρθ + kick, past their start."""
    return signal.lfilter([1], [1, -rho], stable(alpha, n + 100))[:, 100:]


def discrete(alpha: float, n: int, step: float) -> np.ndarray:
    """Draw stable numbers that are rounded to a multiple of the step."""
    return np.round(stable(alpha, n) / step)


# Each kind of sample: what draws it, and its cases, which start with the true α.
AWKWARD: dict[str, tuple[Callable[..., np.ndarray], list[tuple[float, ...]]]] = {
    "small samples": (stable, [(0.7, 20), (0.7, 50), (1.9, 50), (1.4, 150), (1.9, 150), (1, 300)]),
    "small α": (stable, [(0.3, 500), (0.75, 500), (0.5, 1000), (0.3, 3000)]),
    "skew": (stable, [(0.9, 1000, 1), (1.2, 300, 0.3), (1.5, 1000, 1), (1.9, 1000, 1)]),
    "dependence": (dependent, [(1.5, 1000, 0.9), (1.8, 300, 0.5), (1.5, 300, 0.2)]),
    "discrete values": (discrete, [(1.5, 1000, 2), (1.5, 1000, 0.01)]),
}


def outcome(sample: np.ndarray, method: str, alpha: float) -> tuple[bool, bool]:
    """Say whether the method warns or refuses, and whether it misses in silence."""
    try:
        (fit,) = estimates(sample[:, None], (method,), 0.95, rng)
    except ValueError:  # Hill's estimator refuses a sample whose largest values are tied
        return True, False
    if fit.warnings:
        return True, False
    return False, not fit.low <= alpha <= fit.high


def rates(samples: np.ndarray, alpha: float) -> np.ndarray:
    """Return, for each method, how often it warns, and how often it misses with no warning."""
    outcomes = [[outcome(sample, method, alpha) for method in METHODS] for sample in samples]
    return np.mean(outcomes, axis=0).T


def promise() -> Iterator[Row]:
    """For a stable law, with no warning, the interval covers. Sound samples seldom get one."""
    for kind, (draw, cases) in AWKWARD.items():
        misses = np.array([rates(draw(*case), case[0])[1] for case in cases])
        shown = ", ".join(f"{share:.1%}" for share in misses.mean(axis=0))
        name = f"Silent misses with {kind}: {', '.join(METHODS)}"
        yield name, f"{shown}; worst case {misses.max():.1%}", "", ""
    # Hill's estimate is biased above α = 1.5, where its warning is no false alarm.
    alarms = np.array([rates(stable(alpha, 1000), alpha)[0, :2] for alpha in (1, 1.3, 1.7, 2)])
    cf, paper = alarms.max(axis=0)
    name = "Warnings on 1,000 sound samples, at the worst α: cf, mohammadi"
    yield name, f"{cf:.1%}, {paper:.1%}", "", ""


def one_heavy_coordinate() -> np.ndarray:
    """Draw vectors with one 1.2-stable coordinate and nine Gaussian ones."""
    return np.column_stack([hs.sample_stable(1.2, 1000, rng=rng), rng.normal(size=(1000, 9))])


def look_alikes() -> Iterator[Row]:
    """Two kinds of sample that are not stable, and two that are."""
    draws = {
        "one 1.2-stable coordinate among nine Gaussian ones": one_heavy_coordinate,
        "absolute values of 1.8-stable numbers": lambda: abs(hs.sample_stable(1.8, 1000, rng=rng)),
        "isotropic 1.5-stable vectors": lambda: hs.sample_stable(1.5, 1000, dim=10, rng=rng),
        "independent 1.9-stable coordinates": lambda: hs.sample_stable(1.9, (1000, 10), rng=rng),
    }
    for kind, draw in draws.items():
        alarms = np.mean([not hs.tail_index(draw()).stable for _ in range(AWKWARD_TRIALS)])
        yield f"Called not stable: {kind}", f"{alarms:.1%}", "", ""


def speed() -> Iterator[Row]:
    """One fit, with its interval and its test."""
    samples = hs.sample_stable(1.5, N, rng=rng)
    (ours,) = seconds(partial(hs.tail_index, samples), trials=30)
    (likelihood,) = seconds(partial(likelihood_index, samples), trials=2)
    yield faster("One fit, against maximum likelihood", ours, likelihood)
    if find_spec("levy"):  # levy-stable is under the GPL, so it is no dependency of ours
        from levy.fitting import fit_levy

        (theirs,) = seconds(partial(fit_levy, samples, beta=0.0), trials=3)
        yield faster("One fit, against levy-stable's maximum likelihood", ours, theirs)


def large_table() -> Iterator[Row]:
    """What ``05_your_data`` computes, on one split of a CSV file of 100,000 × 100."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "table.csv")
        pd.DataFrame(rng.normal(size=(10**5, 101))).add_prefix("x").to_csv(path, index=False)

        def work() -> None:
            study = OwnDataStudy(data=path, target="x100", splits=1)
            study.run(Sweep(Store(Path(folder)), Processes()))

        yield alone("One split of a table of 100,000 × 100", *seconds(work, trials=1))


ALL = (accuracy, promise, look_alikes, speed, large_table)
