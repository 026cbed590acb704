"""The sampler, the exact loss and the synthetic experiment."""

import resource
import tempfile
import time
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any

import baselines
import numpy as np
from report import Row, costs, faster, seconds
from scipy.stats import levy_stable

import heavystab as hs
from heavystab.runs.processes import Processes
from heavystab.runs.store import Store
from heavystab.runs.sweep import Sweep
from heavystab.studies.synthetic.study import SyntheticStudy
from heavystab.studies.synthetic.training_sets import SampledGaps
from heavystab.theory import skewed

ALPHA = 1.5
SGD = hs.HeavyTailedSGD(ALPHA, baselines.NOISE, baselines.ETA, baselines.STEPS)
rng = np.random.default_rng(0)


def uniform(rows: int, d: int, a: float = 1) -> np.ndarray:
    """Return the synthetic experiment's data."""
    return rng.uniform(-a / 2, a / 2, (rows, d))


def final_iterates() -> Iterator[Row]:
    """Drawing from the law, its construction included, against stepping."""
    for d, a in product((100, 250), (1, 8)):
        X = uniform(1000, d, a)
        works = [lambda X=X: SGD.law(X).sample(200, rng)]
        works += [partial(baselines.loop, X, ALPHA, chains, rng) for chains in (1, 200)]
        # Each round gives the quick ones several tries, so that they too run with warm caches.
        rounds = [
            [seconds(work, trials=tries)[0] for work, tries in zip(works, (60, 4, 1), strict=True)]
            for _ in range(4)
        ]
        ours, one, batched = np.min(rounds, axis=0)
        yield faster(f"200 iterates, d = {d}, a = {a}: one by one", ours, 200 * one)
        yield faster(f"200 iterates, d = {d}, a = {a}: batched", ours, batched)


def exact_loss() -> Iterator[Row]:
    """The expected loss of many points, against merely rotating them."""
    X = uniform(1000, 250)
    points = uniform(100_000, 250)
    matrix = uniform(250, 250)
    times = seconds(lambda: SGD.law(X).loss(points), lambda: points @ matrix, trials=7)
    yield costs("Exact loss of 100,000 points", *times)


def draws() -> Iterator[Row]:
    """Stable numbers against SciPy's, and stable vectors against Gaussian ones."""
    ours = partial(hs.sample_stable, ALPHA, 10**6, rng=rng)
    scipy = partial(levy_stable.rvs, ALPHA, 0, size=10**6, random_state=rng)
    yield faster("A million scalar draws", *seconds(ours, scipy, trials=15))
    ours = partial(hs.sample_stable, ALPHA, 10**5, dim=100, rng=rng)
    gaussian = partial(rng.standard_normal, (10**5, 100))
    yield costs("100,000 isotropic draws, d = 100", *seconds(ours, gaussian, trials=15))


def whole_study(study: SyntheticStudy) -> float:
    """Time a study on two cores from an empty folder, with its workers' start and its summaries."""
    with tempfile.TemporaryDirectory() as folder:
        started = time.perf_counter()
        study.results(Sweep(Store(Path(folder)), Processes(2)))
        return time.perf_counter() - started


def figures() -> Iterator[Row]:
    """Whole studies, against the loop's time for one repeat, times the number of repeats."""
    for name, study in (
        (
            "Figure 1 at p = 1, two cores",
            SyntheticStudy(preset="paper", mean_repeats=200, exact_sets=0),
        ),
        ("The `published` preset, two cores", SyntheticStudy(preset="published")),
    ):
        loops = (
            partial(baselines.gap, uniform(10**5, d), ALPHA, rng, study.loss) for d in study.dims
        )
        loop = sum(seconds(*loops, trials=10)) * len(study.cells) * study.mean_repeats
        yield faster(name, min(whole_study(study) for _ in range(2)), loop)


def expected_gap() -> Iterator[Row]:
    """The closed form, against the exact gaps of the 25 training sets that it agrees with to 1%."""
    sets = [(uniform(1000, 250), uniform(2000, 250)) for _ in range(25)]
    times = seconds(
        partial(hs.limit_gap, SGD, 250, 1000, 1 / 12),
        lambda: [hs.generalization_gap(SGD, train, test) for train, test in sets],
        trials=5,
    )
    yield faster("The expected gap in closed form, d = 250", *times)


def median_gaps() -> Iterator[Row]:
    """Figure 1's 120 medians in closed form, against sampling them from their exact laws."""

    def closed_form() -> None:
        skewed.log_upper_point.cache_clear()
        for row in hs.paper_figure(1).itertuples():
            hs.limit_gap_quantile(replace(SGD, alpha=row.alpha), row.d, 1000, row.a**2 / 12)

    sampled = whole_study(SyntheticStudy(preset="published", repeats=200))
    yield faster("Figure 1's medians in closed form", *seconds(closed_form, trials=5), sampled)


@dataclass(frozen=True, kw_only=True)
class Measured(SampledGaps):
    """A run that reports the peak memory of its worker, in MB."""

    def execute(self, place: Any) -> dict[str, Any]:
        """Run, and read the high-water mark."""
        super().execute(place)
        status = Path("/proc/self/status")
        if status.exists():  # Linux's getrusage would include the parent's peak
            return {"peak": int(status.read_text().split("VmHWM:")[1].split()[0]) / 1024}
        return {"peak": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20}


def peak_memory(study: SyntheticStudy, repeats: int = 3) -> float:
    """Return the peak memory of one worker that does some repeats in each dimension."""
    with tempfile.TemporaryDirectory() as folder:
        results = Sweep(Store(Path(folder)), Processes(1)).results(study.runs(Measured, repeats))
        return max(result["peak"] for result in results)


def growth() -> Iterator[Row]:
    """How time and memory grow with the population, the repeats and the steps."""
    paper = SyntheticStudy(preset="paper")
    yield "A worker's memory, `paper`", f"{peak_memory(paper):.0f} MB", "", ""
    base = paper.replace(dims=100, repeats=50, exact_sets=0)
    time_taken = whole_study(base)
    memory = peak_memory(base, 50)
    for name, grown in (
        ("population", base.replace(population=10**6)),
        ("repeats", base.replace(repeats=500)),
    ):
        yield costs(f"10× the {name}: time", whole_study(grown), time_taken)
        yield costs(f"10× the {name}: memory", peak_memory(grown, grown.repeats), memory, "MB")
    X = uniform(1000, 100, a=0.01)  # so slow a problem that every step still counts
    long = replace(SGD, horizon=3_000_000)
    times = seconds(
        lambda: long.law(X).sample(200, rng), lambda: SGD.law(X).sample(200, rng), trials=50
    )
    yield costs("1000× the steps: time", *times)


ALL = (final_iterates, exact_loss, figures, expected_gap, median_gaps, draws, growth)
