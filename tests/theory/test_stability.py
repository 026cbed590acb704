import math
from itertools import combinations

import mpmath as mp
import numpy as np
import oracle
import pandas as pd
import pytest
from project import first_of

import heavystab as hs
from heavystab.paper.examples import random_pair
from heavystab.theory.difference import Difference
from heavystab.theory.spectrum import Neighbours
from heavystab.theory.worst_direction import extreme_points

SKEWED = np.array([[1.0, 0.8], [-0.3, 0.5]])
MILLION = 10**6
SCHEMES = [{}, {"horizon": 0.8}, {"eta": 0.4, "horizon": 9}, {"eta": 0.9}]
ROWS = np.array([[1.5, 0.25], [-0.5, 1.0], [1.25, 1.0], [0.75, -1.5]])  # ηL > 1 at η = 0.9
LABELS = np.array([1.0, -2.0, 0.5, 0.25])


def random_problem(seed, d):
    rng = np.random.default_rng(seed)
    pair = random_pair(rng, d, d + int(rng.integers(0, 12)))
    L = max(np.linalg.norm(X, 2) ** 2 / len(X) for X in pair)
    scheme = [{}, {"horizon": 2 / L}, {"eta": 1.9 / L}, {"eta": 1.2 / L, "horizon": 7}][seed % 4]
    noise = rng.normal(size=(d, d)) if seed % 3 == 0 else 0.7
    alpha = rng.uniform(0.6, 2)
    return hs.HeavyTailedSGD(alpha, noise, **scheme), pair, rng.uniform(0.3, 0.95) * alpha


def subtracted(sgd, pair, points, p):
    return np.abs(sgd.law(pair[1]).loss(points, p=p) - sgd.law(pair[0]).loss(points, p=p))


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(36))
def test_in_the_plane_the_search_matches_a_scan_of_the_circle(seed):
    sgd, pair, p = random_problem(seed, 2)
    angles, step = np.linspace(0, np.pi, 400, retstep=True)
    for vectors in (np.linalg.eigh(X.T @ X)[1] for X in pair):  # a peak there can be very narrow
        angles = np.append(angles, np.arctan2(vectors[1], vectors[0]))
    for _ in range(4):  # zoom in on the best angle
        changes = subtracted(sgd, pair, np.column_stack([np.cos(angles), np.sin(angles)]), p)
        angles, step = angles[changes.argmax()] + np.linspace(-step, step, 41), step / 20
    assert hs.stability(sgd, *pair, p, radius=3) == pytest.approx(3**p * changes.max(), rel=1e-5)


@pytest.mark.slow
@pytest.mark.parametrize("seed", first_of(range(16), 4))
def test_in_more_dimensions_no_random_point_beats_the_search(seed):
    sgd, pair, p = random_problem(seed, 3 + seed % 4)
    points = np.random.default_rng(seed).normal(size=(500, pair[0].shape[1]))
    points /= np.linalg.norm(points, axis=1, keepdims=True)
    assert hs.stability(sgd, *pair, p) >= subtracted(sgd, pair, points, p).max()


def corners(sgd, X, column):
    """Return the unit vectors that d - 1 of the Euler scheme's rank-one kicks do not reach."""
    d = X.shape[1]
    step = np.eye(d) - sgd.eta * X.T @ X / len(X)
    kicks = [np.linalg.matrix_power(step, age) @ column for age in range(sgd.horizon)]
    return np.linalg.svd(np.array(list(combinations(kicks, d - 1)))).Vh[:, -1]


@pytest.mark.slow
@pytest.mark.parametrize("alpha", [0.7, 1, 1.5])
@pytest.mark.parametrize("seed", first_of(range(9), 3))
def test_with_a_rank_one_noise_no_corner_between_cusps_beats_the_search(seed, alpha):
    rng = np.random.default_rng(seed)
    d = 3 + seed % 3
    pair = random_pair(rng, d, d + 4)
    L = max(np.linalg.norm(X, 2) ** 2 / len(X) for X in pair)
    column, row = rng.normal(size=(2, d))
    sgd = hs.HeavyTailedSGD(alpha, np.outer(column, row), eta=1.2 / L, horizon=7)
    points = np.vstack([corners(sgd, X, column) for X in pair])
    best_corner = subtracted(sgd, pair, points, 0.5).max()
    assert hs.stability(sgd, *pair, p=0.5) >= best_corner * (1 - 1e-4)


@pytest.mark.parametrize("d", [1, 3, 40])
def test_the_gaussian_squared_loss_gives_an_eigenvalue(d):
    X, X_hat = random_pair(np.random.default_rng(d), d, 3 * d)
    change = np.linalg.inv(X.T @ X) - np.linalg.inv(X_hat.T @ X_hat)
    expected = 4 * len(X) * np.linalg.norm(change, 2)
    assert hs.stability(hs.HeavyTailedSGD(2), X, X_hat, 2, 2) == pytest.approx(expected, rel=1e-8)


def million_rows(move):
    """Return two data sets whose last rows differ, each with its exact A and b."""
    X, y = np.tile(ROWS, (MILLION // 4, 1)), np.tile(LABELS, MILLION // 4)
    X_hat, y_hat = X.copy(), y.copy()
    X_hat[-1] += move * np.array([0.5, 1.25])
    y_hat[-1] += move
    A, b = oracle.moments_of(ROWS, LABELS)
    (old_A, old_b), (new_A, new_b) = (
        oracle.moments_of(rows[-1:], labels[-1:]) for rows, labels in ((X, y), (X_hat, y_hat))
    )
    return (X, y, A, b), (
        X_hat,
        y_hat,
        A + (new_A - old_A) / MILLION,
        b + (new_b - old_b) / MILLION,
    )


@pytest.mark.slow
@pytest.mark.parametrize("noise", [1.0, SKEWED], ids=["scalar", "matrix"])
@pytest.mark.parametrize("scheme", SCHEMES)
@pytest.mark.parametrize("move", [1, 1e-8])
def test_one_row_in_a_million_loses_nothing_to_cancellation(move, scheme, noise):
    """At the smaller move the two losses share 14 digits."""
    sgd, p = hs.HeavyTailedSGD(1.5, noise, **scheme), 1.2
    with mp.workdps(oracle.DIGITS):
        sets = million_rows(move)
        X, X_hat = sets[0][0], sets[1][0]
        points = extreme_points(Difference(sgd, Neighbours.of(X, X_hat)), p / 1.5)
        G = [[oracle.exponent(sgd, A, x) for _, _, A, _ in sets] for x in points]
        worst = max(abs(after ** (p / 1.5) - before ** (p / 1.5)) for before, after in G)
        shifts = [mp.fdot(oracle.centre(sgd, A, b, [0, 0]), points[0]) - 0.3 for _, _, A, b in sets]
        losses = [oracle.shifted_moment(p, 1.5, *both) for both in zip(shifts, G[0], strict=True)]
        labelled = float(abs(losses[1] - losses[0]))
    expected = hs.abs_moment(p, 1.5) * float(worst)
    assert hs.stability(sgd, X, X_hat, p) == pytest.approx(expected, rel=1e-8, abs=0)
    computed = hs.stability_on(sgd, sets[0][:2], sets[1][:2], (points[:1], [0.3]), p)
    assert computed == pytest.approx(labelled, rel=1e-7, abs=0)


@pytest.mark.slow
@pytest.mark.parametrize("gap", [0, 1e-9, 3e-6, 3e-5, 1e-3])
@pytest.mark.parametrize(
    "scheme",
    [
        {},
        {"horizon": 1e-4},
        {"eta": 0.9999},
        {"eta": 1.99, "horizon": 301},
        {"eta": 1, "horizon": 3},
    ],
)
def test_no_digit_is_lost_as_two_eigenvalues_meet(gap, scheme):
    """Near a gap of 1e-5, a mean of slopes takes over from a difference quotient."""
    sgd, x = hs.HeavyTailedSGD(1.2, **scheme), [0.6, -0.8, 0.5]
    X = oracle.design([0.3, 1 - gap, 1])
    X_hat = X.copy()
    X_hat[0] += max(gap, 1e-10) * np.array([1, -2, 0.5])
    with mp.workdps(oracle.DIGITS):
        G, G_hat = (oracle.exponent(sgd, oracle.moments_of(rows)[0], x) for rows in (X, X_hat))
        expected = float(G_hat - G)
    change = Difference(sgd, Neighbours.of(X, X_hat)).exponent_change(np.array([x]))
    assert change == pytest.approx([expected], rel=1e-9, abs=0)


def test_the_worst_point_of_a_tiny_change_is_that_of_a_small_one():
    sgd, (X, *_) = hs.HeavyTailedSGD(1.5), million_rows(0)[0]
    moves = [million_rows(move)[1][0] for move in (2.0**-20, 2.0**-40)]
    small, tiny = (hs.stability(sgd, X, X_hat) for X_hat in moves)
    assert tiny * 2**20 == pytest.approx(small, rel=1e-5, abs=0)


@pytest.mark.parametrize("p", [1.5, 2])
def test_from_alpha_on_stability_is_infinite_unless_the_laws_coincide(p):
    sgd = hs.HeavyTailedSGD(1.5)
    X = np.random.default_rng(0).normal(size=(9, 2))
    flipped, nudged = X.copy(), X.copy()
    flipped[0] *= -1
    nudged[0, 0] += 1e-12
    assert hs.stability(sgd, X, nudged, p) == math.inf
    for same in (X, flipped, X[::-1]):
        assert hs.stability(sgd, X, same, p) == 0
    for blind in ({"eta": 0.1, "horizon": 1}, {"horizon": 0}, {"noise": 0}):
        assert hs.stability(hs.HeavyTailedSGD(1.5, **blind), X, 2 * X, p) == 0
    mirrored = hs.HeavyTailedSGD(1.5, eta=0.4)  # 1 - ηλ is 0.6 and then -0.6
    assert hs.stability(mirrored, [1.0], [2.0], p) == 0


def test_a_singular_pair_has_a_stability_only_at_a_finite_horizon():
    X, X_hat = np.eye(2), np.array([[1.0, 0.0], [1.0, 0.0]])
    with pytest.raises(ValueError, match="column 1 of X_hat"):
        hs.stability(hs.HeavyTailedSGD(1.5), X, X_hat)
    sgd = hs.HeavyTailedSGD(1.5, horizon=3)
    assert hs.stability(sgd, X, X_hat) == pytest.approx(subtracted(sgd, (X, X_hat), [0, 1], 1))


@pytest.mark.parametrize("seed", range(12))
def test_stability_on_test_rows_is_the_largest_change_in_their_losses(seed):
    sgd, (X, X_hat), p = random_problem(seed, 3)
    if math.isfinite(sgd.horizon):  # there, too few rows are allowed
        X, X_hat = X[:2] / 3, X_hat[:2] / 3
    rng = np.random.default_rng(seed)
    y, y_hat, test = rng.normal(size=len(X)), rng.normal(size=len(X)), rng.normal(size=(30, 4))
    rows, labels = test[:, :3], test[:, 3]
    changes = sgd.law(X_hat, y_hat).loss(rows, labels, p) - sgd.law(X, y).loss(rows, labels, p)
    computed = hs.stability_on(sgd, (X, y), (X_hat, y_hat), (rows, labels), p)
    assert computed == pytest.approx(np.abs(changes).max(), rel=1e-7)


@pytest.mark.parametrize(
    ("alpha", "gap"), [(1.1, 0.2967387579), (1.5, 0.3421886776), (2, 0.3687463804)]
)
def test_a_changed_label_matters_more_under_lighter_tails(alpha, gap):
    computed = hs.stability_on(hs.HeavyTailedSGD(alpha), ([1], [0]), ([1], [1]), ([1], [0]))
    assert computed == pytest.approx(gap, abs=1e-10)


def test_the_generalisation_gap_matches_simulation():
    sgd, test = hs.HeavyTailedSGD(2, SKEWED, 0.3, 12), np.array([[2.0, 1.0], [0.0, -1.0]])
    theta = sgd.simulate(ROWS, LABELS, size=200_000, rng=0)
    gaps = np.abs(theta @ test.T - [1, 3]).mean(1) - np.abs(theta @ ROWS.T - LABELS).mean(1)
    exact = hs.generalization_gap(sgd, (pd.DataFrame(ROWS), pd.Series(LABELS)), (test, [1, 3]))
    assert abs(exact - gaps.mean()) < 5 * gaps.std() / np.sqrt(len(gaps))


def test_one_test_row_may_be_flat_and_a_zero_row_changes_nothing():
    sgd = hs.HeavyTailedSGD(1.5)
    flat = hs.stability_on(sgd, ROWS, 2 * ROWS, [1, 2])
    assert flat == pytest.approx(hs.stability_on(sgd, ROWS, 2 * ROWS, [[0, 0], [1, 2]]))
    assert hs.stability_on(sgd, ROWS, 2 * ROWS, ([0, 0], 5), p=2) == 0


def test_two_infinite_losses_raise_and_one_gives_infinity():
    sgd = hs.HeavyTailedSGD(1.5)
    with pytest.raises(ValueError, match=r"Both expected losses are infinite.*p below alpha"):
        hs.generalization_gap(sgd, ROWS, ROWS, p=1.5)
    with pytest.raises(ValueError, match="Both expected losses are infinite"):
        hs.stability_on(sgd, ROWS, 2 * ROWS, ROWS, p=2)
    assert hs.generalization_gap(sgd, ROWS, [[0, 0]], p=2) == -math.inf


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda sgd: hs.stability(sgd, ROWS, ROWS[1:]), r"X_hat must be \(4, 2\)"),
        (lambda sgd: hs.stability(sgd, ROWS, ROWS, radius=-1), "radius must be"),
        (lambda sgd: hs.stability(sgd, ROWS, ROWS, p=0), "p must be"),
        (lambda sgd: hs.stability(1.5, ROWS, ROWS), "sgd must be a HeavyTailedSGD"),
        (lambda sgd: hs.stability_on(sgd, ROWS, ROWS, np.ones((2, 3))), "shape of test"),
        (lambda sgd: hs.generalization_gap(sgd, (ROWS, [1, 2]), ROWS), "labels of train"),
        (lambda sgd: hs.generalization_gap(sgd, (ROWS, LABELS), ROWS), "test needs them"),
        (lambda sgd: hs.stability_on(sgd, (ROWS, 1), (ROWS, 2), ROWS), "test needs them"),
        (lambda sgd: hs.stability_on(sgd, (ROWS, 1), ROWS, (ROWS, 1)), "neighbour needs them"),
    ],
)
def test_bad_arguments_are_named(call, message):
    with pytest.raises(ValueError, match=message):
        call(hs.HeavyTailedSGD(1.5))
