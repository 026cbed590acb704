"""Draw the book's main result, for the welcome page and the README. Chapter 11 explains it."""

from pathlib import Path

import numpy as np

import heavystab as hs
from heavystab import notebook as nb

ALPHAS = np.linspace(1.03, 2, 98)
SIGNS = np.tile([1, -1], 50)


def against_the_gaussian(variance: float, label: float) -> np.ndarray:
    """Return the stability at each α over that at 2, when one of 100 equal rows is blanked."""
    rows = np.full((100, 1), variance**0.5)
    train = (rows, label * SIGNS)
    blanked = (np.vstack([[0], rows[1:]]), label * SIGNS)
    algorithms = map(hs.HeavyTailedSGD, ALPHAS)
    exact = [hs.stability_on(sgd, train, blanked, rows[:1], worst_label=True) for sgd in algorithms]
    return np.divide(exact, exact[-1])


fig, (left, right) = nb.figure(2, height=3.6, sharey=True)
for variance, colour in ((1, "C0"), (1000, "C1")):
    left.plot(ALPHAS, against_the_gaussian(variance, 0), colour, label=f"variance {variance:,}")
for label, colour in ((1, "black"), (0.3, "C3"), (0.1, "C2"), (0, "C1")):
    name = f"labels ±{label}" if label else "zero labels"
    right.plot(ALPHAS, against_the_gaussian(1000, label), colour, label=name)
for ax in (left, right):
    ax.axhline(1, color="0.8", linewidth=1, zorder=0)
    ax.set(xlabel="tail index α (heavier to the left, Gaussian at 2)", ylim=(0.5, 2))
left.legend(loc="upper left", bbox_to_anchor=(0.12, 0.6))
right.legend(loc="upper right")
right.tick_params(labelleft=True)  # a phone shows one panel at a time
left.set_ylabel("effect of one training point ÷ the\nGaussian's (lower is more stable)")
left.set_title("The paper's case: zero labels")
right.set_title("Ours: with labels, at variance 1,000")
fig.savefig(Path(__file__).parents[1] / "book" / "_static" / "main_result.png", dpi=130)
