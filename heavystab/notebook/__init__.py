"""Internal: what several chapters share. They import this package as ``nb``."""

from heavystab.notebook.display import literal, say, show, source, table
from heavystab.notebook.exercises import check
from heavystab.notebook.parameters import Parameters, require_finite_loss, require_full_install
from heavystab.notebook.plots import bound_panel, density, legend_below, lemma_panel, simulation
from heavystab.notebook.slider import slider
from heavystab.paper.examples import extremal
from heavystab.paper.montecarlo import Estimate, simulated_cf
from heavystab.progress import announce
from heavystab.runs.manifest import stored_results
from heavystab.style import colour, figure
from heavystab.tails.cf_check import margin

__all__ = [
    "Estimate",
    "Parameters",
    "announce",
    "bound_panel",
    "check",
    "colour",
    "density",
    "extremal",
    "figure",
    "legend_below",
    "lemma_panel",
    "literal",
    "margin",
    "require_finite_loss",
    "require_full_install",
    "say",
    "show",
    "simulated_cf",
    "simulation",
    "slider",
    "source",
    "stored_results",
    "table",
]
