import re

import pytest

import heavystab as hs
from heavystab.notebook import explorers


@pytest.fixture
def slider(monkeypatch):
    """Keeps a slider's stops, and the function that gives its caption, in place of drawing it."""
    kept = {}

    def keep(fig, update, label, values, start, alt):
        kept.update(caption=update, stops=list(values))

    monkeypatch.setattr(explorers, "slider", keep)
    return kept


def test_the_heavier_the_tail_the_more_of_the_distance_the_jumps_cover(slider):
    explorers.tails(1.5)
    shares = [int(re.search(r"cover (\d+)%", slider["caption"](a))[1]) for a in slider["stops"]]
    assert shares == sorted(shares, reverse=True) and shares[0] > 10 * shares[-1]


def test_the_variance_stops_at_the_threshold_and_the_best_tail_then_leaves_two(slider):
    explorers.variance()
    at = slider["stops"].index(pytest.approx(hs.variance_threshold(2), abs=0.05))
    here, beyond = map(slider["caption"], slider["stops"][at : at + 2])
    assert here == "σ² = 71.5. The bound is least at α₀ = 2.00."
    best = float(beyond[-5:-1])
    low, high = (hs.variance_threshold(best + rounding) for rounding in (0.005, -0.005))
    assert low < slider["stops"][at + 1] < high
