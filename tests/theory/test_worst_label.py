"""The change at the worst test label, against a search over labels and against simulation."""

import numpy as np
import pytest
from oracle import hoeffding
from scipy import optimize

import heavystab as hs

RNG = np.random.default_rng(0)
X = RNG.normal(size=(8, 3))
Y = RNG.normal(size=8)
NEIGHBOUR = np.vstack([X[1:], [1, -1, 2]]), np.append(Y[1:], 3)
TEST = RNG.normal(size=(3, 3))


@pytest.mark.parametrize(("alpha", "value"), [(1.2, 0.82214097), (1.5, 0.45556933), (2, 0.3419329)])
def test_a_centre_that_moves_by_three_tenths_and_a_scale_that_moves_by_two(alpha, value):
    sde = hs.HeavyTailedSGD(alpha)
    old, new = (np.array([1, 1.2]) ** -alpha / alpha) ** 0.5  # the rows that give these scales
    pair = ([old], [0]), ([new], [0.3 * new])
    assert hs.stability_on(sde, *pair, [1], worst_label=True) == pytest.approx(value, abs=1e-7)
    assert hs.stability_on(sde, *pair, ([1], [-1.5])) == pytest.approx(value, abs=1e-7)


@pytest.mark.parametrize(
    "sgd",
    [
        hs.HeavyTailedSGD(1.3),
        hs.HeavyTailedSGD(2, 0.3, horizon=0.5, ridge=0.2),
        hs.HeavyTailedSGD(1.7, np.tri(3), eta=0.1, horizon=30, momentum=0.5, average=4),
    ],
)
def test_it_is_the_greatest_change_that_a_search_over_labels_finds(sgd):
    law = sgd.law(X, Y)
    law_hat = sgd.law(*NEIGHBOUR)

    def greatest(x):
        def less(t):
            return -abs(law_hat.loss(x, np.sinh(t)) - law.loss(x, np.sinh(t)))

        start = min(np.linspace(-6, 6, 49), key=less)
        return -optimize.minimize_scalar(less, bounds=(start - 0.25, start + 0.25)).fun

    found = hs.stability_on(sgd, (X, Y), NEIGHBOUR, TEST, worst_label=True)
    assert found == pytest.approx(max(map(greatest, TEST)), rel=1e-6)


def test_simulated_runs_change_by_that_much_at_the_label_where_the_lines_cross():
    sgd = hs.HeavyTailedSGD(1.5, eta=0.3, horizon=8)
    sets = [([1.0], [0.0]), ([2.0], [1.0])]
    size = 200_000
    # With the same kicks, a run less the run with zero labels is the centre.
    runs = [sgd.simulate(*each, size=size, rng=0)[:, 0] for each in sets]
    noises = [sgd.simulate(rows, size=size, rng=0)[:, 0] for rows, _ in sets]
    centres = np.mean(np.subtract(runs, noises), axis=1)
    sizes = np.array([sgd.law(rows).loss([1.0]) for rows, _ in sets])
    label = centres[0] - sizes[0] * np.diff(centres)[0] / np.diff(sizes)[0]
    losses = np.mean(np.abs(np.subtract(runs, label)) - np.abs(noises), axis=1) + sizes
    bound = np.abs(centres - label).sum()  # on each term of the difference of those means
    exact = hs.stability_on(sgd, *sets, [1.0], worst_label=True)
    assert abs(losses[1] - losses[0]) == pytest.approx(exact, abs=bound * hoeffding(size))


@pytest.mark.parametrize("alpha", [1.1, 2])
def test_zero_labels_give_the_papers_value_and_a_changed_label_gives_the_move(alpha):
    sde = hs.HeavyTailedSGD(alpha, noise=50)
    without = hs.stability_on(sde, X, NEIGHBOUR[0], TEST)
    assert hs.stability_on(sde, X, NEIGHBOUR[0], TEST, worst_label=True) == pytest.approx(without)
    flipped = np.append(-Y[0], Y[1:])
    move = np.abs(TEST @ np.linalg.lstsq(X, flipped - Y)[0]).max()
    assert hs.stability_on(sde, (X, Y), (X, flipped), TEST, worst_label=True) == pytest.approx(move)


@pytest.mark.parametrize(
    ("alpha", "options", "message"),
    [
        (2, {"p": 2, "worst_label": True}, "p must be 1 with worst_label"),
        (1, {"worst_label": True}, "infinite"),
        (2, {"worst_label": "no"}, "True or False"),
    ],
)
def test_what_has_no_worst_label_is_refused(alpha, options, message):
    with pytest.raises(ValueError, match=message):
        hs.stability_on(hs.HeavyTailedSGD(alpha), (X, Y), NEIGHBOUR, TEST, **options)
