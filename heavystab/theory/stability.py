"""Exact stability and generalisation gaps, without sampling."""

import math
import warnings

import numpy as np
from numpy.typing import ArrayLike

from heavystab import _checks
from heavystab._checks import Array
from heavystab.theory.difference import Difference
from heavystab.theory.sgd import OPTIONS, HeavyTailedSGD, require_algorithm
from heavystab.theory.spectrum import Neighbours
from heavystab.theory.stable import abs_moment
from heavystab.theory.worst_direction import extreme_points, starting_points

DataSet = ArrayLike | tuple[ArrayLike, ArrayLike | None]

_LOSS_ERROR = 1e-8  # the relative accuracy of Law.loss
_NUDGE = 1e-14  # some tens of times the rounding of an eigenvector
_LEAST_ALPHA = 0.07  # below it, kicks still count after the square of D has underflowed


def stability(
    sgd: HeavyTailedSGD, X: ArrayLike, X_hat: ArrayLike, p: float = 1.0, radius: float = 1.0
) -> float:
    r"""Return the greatest change in :math:`E|\theta^\top x|^p` from X to X̂, over test points x.

    This is Definition 1 for one pair of data sets, with zero labels and a zero start. The change
    at x is :math:`C|G(x)^{p/\alpha} - \hat G(x)^{p/\alpha}|`, which can have several local maxima.

    **For d ≥ 2 this is a local search.** It starts from eigenvectors of A, Â and Â - A, and from
    fixed random points. The change has sharp ridges if α < 1, or if Σ is a matrix and either
    α < 1.2 or p < 1. Then a slower search also follows those. The result is certain in one
    dimension, and at α = p = 2, where every local maximum of one sign is global. Elsewhere it is a
    lower bound that a test point attains, and :func:`stability_interval` gives a proved interval.
    Far below α = 1 rounding can swamp a small change, and then there is a warning.

    Parameters
    ----------
    sgd : HeavyTailedSGD
        The algorithm.
    X, X_hat : array_like
        The two training sets, both of shape (n, d). Any number of rows may differ.
    p : float
        The power of the loss, above 0.
    radius : float
        The greatest norm of a test point.

    Returns
    -------
    float
        The greatest absolute change that the search finds. For p ≥ α and α < 2 it is infinite,
        unless the two laws coincide, when it is zero.

    Examples
    --------
    >>> sgd = HeavyTailedSGD(alpha=1.5)
    >>> round(stability(sgd, [[1.0]], [[2.0]]), 6), stability(sgd, [[1.0]], [[2.0]], p=2)
    (0.785008, inf)
    """
    p = _checks.positive("p", p)
    radius = _checks.non_negative("radius", radius)
    difference = Difference(sgd, Neighbours.of(X, X_hat))
    if radius == 0 or _laws_coincide(sgd, difference):
        return 0.0
    if math.isinf(abs_moment(p, sgd.alpha)):
        return math.inf
    _require_a_moderate_tail(sgd)
    points = radius * extreme_points(difference, p / sgd.alpha)
    return _greatest(difference, points, np.zeros(len(points)), p)


def _greatest(difference: Difference, rows: Array, labels: Array, p: float) -> float:
    """Return the greatest change at these rows, with a warning if rounding decides it.

    Below α = 1 the loss has a cusp at each eigenvector of A. Near one, the last digits of the test
    point can change the result, so this moves the best point slightly and compares.
    """
    changes = np.abs(difference.loss_change(rows, labels, p))
    best = [int(changes.argmax())]
    greatest = float(changes.max())
    d = rows.shape[1]
    if difference.alpha < 1 and d > 1:
        nudge = _NUDGE * np.abs(rows[best]).max() * np.sin(1 + np.arange(d))
        nudged = abs(difference.loss_change(rows[best] + nudge, labels[best], p)[0])
        if abs(nudged - greatest) > 0.01 * greatest:
            warnings.warn(
                f"At alpha = {difference.alpha:g}, rounding decides this change: it is "
                f"{greatest:.3g}, and {nudged:.3g} at a test point that differs in its last "
                "digits. Use a larger alpha, or stability_interval, which allows for rounding",
                stacklevel=3,
            )
    return greatest


def _laws_coincide(sgd: HeavyTailedSGD, difference: Difference) -> bool:
    """Return whether Ĝ - G is mere rounding, compared with the change in the data."""
    pair = difference.pair
    if not pair.change.any():
        return True
    probes = starting_points(pair)[-4:]  # the last starts are random, so none is special
    duration = sum(sgd.eta) if isinstance(sgd.eta, tuple) else sgd.horizon * (sgd.eta or 1)
    time = min(1 / pair.L, duration)  # the change in the data acts for at least this long
    allowed = 1e-13 * pair.delta * time * difference.law.exponent(probes)
    return bool(np.all(np.abs(difference.exponent_change(probes)) <= allowed))


def stability_on(
    sgd: HeavyTailedSGD,
    train: DataSet,
    neighbour: DataSet,
    test: DataSet,
    p: float = 1.0,
    worst_label: bool = False,
) -> float:
    r"""Return the greatest change in :math:`E|\theta^\top x - y|^p` over given test rows.

    Parameters
    ----------
    sgd, p
        As for :func:`stability`. The start is zero.
    train, neighbour, test : array_like or tuple
        The two training sets and the test rows. Each is (X, y), or X alone for zero labels.
        If ``train`` has labels other than zero, the other sets must give theirs: (X, 0) is zeros.
    worst_label : bool
        Whether to score each test row at its worst label, as Definition 1 does when labels are
        unbounded. The change is then :math:`E|\Delta\mu + \Delta c\,S|`, where the centre of the
        prediction moves by Δμ and its scale by Δc, and S is a stable number of scale 1. It needs
        p = 1. ``test`` then needs no labels, and any that it has are ignored.

    Raises
    ------
    ValueError
        If both expected losses are infinite at some test row, so that no change is defined.

    Examples
    --------
    >>> sgd = HeavyTailedSGD(alpha=1.5)
    >>> round(stability_on(sgd, ([1.0], [0.0]), ([1.0], [1.0]), test=[1.0]), 6)
    0.342189
    >>> round(stability_on(sgd, ([1.0], [0.0]), ([1.0], [1.0]), [1.0], worst_label=True), 6)
    1.0
    """
    p = _checks.positive("p", p)
    if not isinstance(worst_label, bool | np.bool_):
        _checks.refuse("worst_label", worst_label, "True or False")
    if worst_label and p != 1:
        _checks.refuse("p", p, "1 with worst_label, which is known only for the absolute loss")
    X, y, names = _training_set(train)
    labelled = bool(y.any())
    X_hat, y_hat = _data_set("neighbour", neighbour, X.shape[1], names, labelled)
    rows, labels = _data_set("test", test, X.shape[1], names, labelled and not worst_label)
    pair = Neighbours.of(X, X_hat, y, y_hat)
    if not worst_label:
        return greatest_change(sgd, pair, rows, labels, p)
    difference = Difference(sgd, pair)
    _require_a_finite_loss(difference.law.loss(rows), difference.law_hat.loss(rows), sgd, p)
    return float(difference.worst_label_change(rows).max())


def greatest_change(
    sgd: HeavyTailedSGD, pair: Neighbours, rows: Array, labels: Array, p: float
) -> float:
    """Do the work of :func:`stability_on`, for a pair that is already decomposed."""
    difference = Difference(sgd, pair)
    before = difference.law.loss(rows, labels, p)
    after = difference.law_hat.loss(rows, labels, p)
    _require_a_finite_loss(before, after, sgd, p)
    rough = np.abs(after - before)
    error = _LOSS_ERROR * (after + before)
    if np.isinf(rough).any():
        return math.inf
    _require_a_moderate_tail(sgd)
    # Plain subtraction rules out most rows. The rest are computed again without cancellation.
    contenders = rough + error >= (rough - error).max()
    return _greatest(difference, rows[contenders], labels[contenders], p)


def generalization_gap(sgd: HeavyTailedSGD, train: DataSet, test: DataSet, p: float = 1.0) -> float:
    r"""Return the expected loss on the test rows minus that on the training rows.

    The loss is the mean of :math:`E|\theta^\top x - y|^p` over rows.

    Parameters
    ----------
    sgd, train, test, p
        As for :func:`stability_on`.

    Raises
    ------
    ValueError
        If both expected losses are infinite.

    Examples
    --------
    >>> round(generalization_gap(HeavyTailedSGD(alpha=2), train=[1.0], test=[2.0], p=2), 12)
    3.0
    """
    require_algorithm(sgd, serves=OPTIONS)
    X, y, names = _training_set(train)
    rows, labels = _data_set("test", test, X.shape[1], names, labelled=bool(y.any()))
    law = sgd.law(X, y)
    on_train = law.loss(X, y, p).mean()
    on_test = law.loss(rows, labels, p).mean()
    _require_a_finite_loss(on_train, on_test, sgd, p)
    return float(on_test - on_train)


def _require_a_moderate_tail(sgd: HeavyTailedSGD) -> None:
    if sgd.alpha < _LEAST_ALPHA:
        allowed = f"at least {_LEAST_ALPHA} here (below it, subtract two values of Law.loss)"
        _checks.refuse("alpha", sgd.alpha, allowed)


def _require_a_finite_loss(one: Array, other: Array, sgd: HeavyTailedSGD, p: float) -> None:
    if np.any(np.isinf(one) & np.isinf(other)):
        raise ValueError(
            f"Both expected losses are infinite at p = {p:g} and alpha = {sgd.alpha:g}, so they "
            "have no difference: choose p below alpha"
        )


def _rows_and_labels(data: DataSet) -> tuple[ArrayLike, ArrayLike | None]:
    return data if isinstance(data, tuple) and len(data) == 2 else (data, None)


def _training_set(data: DataSet) -> tuple[Array, Array, list[str]]:
    """Return the rows, the labels and the names of the columns."""
    rows, labels = _rows_and_labels(data)
    X = _checks.matrix("train", rows)
    return X, _checks.vector("the labels of train", labels, len(X)), _checks.column_names(rows)


def _data_set(
    name: str, data: DataSet, d: int, names: list[str], labelled: bool
) -> tuple[Array, Array]:
    """Return the rows and labels of a set, which needs labels if the training set has them."""
    rows, labels = _rows_and_labels(data)
    if labels is None and labelled:
        raise ValueError(
            f"train has labels, so {name} needs them too: pass {name} as (X, y), or as (X, 0) "
            "for labels of zero"
        )
    _checks.same_order(name, rows, names)
    points, _ = _checks.points(name, rows, d)
    X = _checks.matrix(name, points)  # which refuses an empty set
    return X, _checks.vector(f"the labels of {name}", labels, len(X))
