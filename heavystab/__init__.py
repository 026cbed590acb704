"""Exact laws and stability of heavy-tailed SGD on least squares, after Raj et al. (ALT 2023).

>>> import heavystab as hs
>>> sgd = hs.HeavyTailedSGD(alpha=1.5, noise=0.1, eta=0.1, horizon=3000)
>>> law = sgd.law([[1, 0], [1, 1], [0, 2]], y=[1, 3, 4])  # the exact law of the last iterate
>>> round(law.loss([1, 1], y=3), 4)  # the expected absolute error at one point
0.1765

The names in ``__all__`` are the public API, with ``add_stable_noise`` and ``gradient_tails`` in
``heavystab.pytorch``. The other subpackages serve the book's chapters. They may change.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from heavystab import _source
from heavystab.claims import ledger
from heavystab.paper import printed
from heavystab.paper.points import paper_figure
from heavystab.readers.tables import read_table
from heavystab.tails.cf_check import check_cf
from heavystab.tails.index import TailIndex, tail_index
from heavystab.tails.layers import layer_tails
from heavystab.tails.network_index import network_tail_index
from heavystab.theory.bounds import cf_bound, stability_bound
from heavystab.theory.certificate import stability_interval
from heavystab.theory.expected_gap import limit_gap, limit_gap_quantile
from heavystab.theory.law import Law
from heavystab.theory.sgd import HeavyTailedSGD
from heavystab.theory.stability import generalization_gap, stability, stability_on
from heavystab.theory.stable import abs_moment, sample_stable
from heavystab.theory.thresholds import best_alpha, variance_threshold
from heavystab.theory.uniform_stability import uniform_stability
from heavystab.twins import compare_twins, twin_stability

if TYPE_CHECKING:
    from heavystab.studies.api import rate_trends, run_networks, run_own_data, run_synthetic

__version__ = _source.VERSION

__all__ = [
    "HeavyTailedSGD",
    "Law",
    "TailIndex",
    "abs_moment",
    "best_alpha",
    "cf_bound",
    "check_cf",
    "compare_twins",
    "generalization_gap",
    "layer_tails",
    "ledger",
    "limit_gap",
    "limit_gap_quantile",
    "network_tail_index",
    "paper_figure",
    "printed",
    "rate_trends",
    "read_table",
    "run_networks",
    "run_own_data",
    "run_synthetic",
    "sample_stable",
    "stability",
    "stability_bound",
    "stability_interval",
    "stability_on",
    "tail_index",
    "twin_stability",
    "uniform_stability",
    "variance_threshold",
]


def __getattr__(name: str) -> Any:
    """Load a study on first use, so that a short script waits for neither pandas nor matplotlib."""
    if name in __all__:
        return getattr(import_module("heavystab.studies.api"), name)
    raise AttributeError(f"module 'heavystab' has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
