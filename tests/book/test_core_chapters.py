"""The functions that readers see in the chapters on the law, tried away from their examples."""

import dis
import html
import json
import re
from collections import Counter
from itertools import product
from types import CodeType

import jupytext
import nbformat
import numpy as np
import pytest
from chapters import functions_of
from oracle import hoeffding
from project import CHAPTERS, NOTEBOOKS
from scipy import integrate, stats

import heavystab as hs
from heavystab.studies.minibatch import Regression, iterates

X = np.random.default_rng(0).normal(size=(8, 3))
Y = np.random.default_rng(1).normal(size=8)
A = X.T @ X / len(X)
SIGMA = np.triu(np.ones((3, 3)))
U = np.array([0.3, -0.5, 0.2])

alphas = pytest.mark.parametrize("alpha", [0.7, 1, 1.6, 2])


@alphas
def test_the_plain_samplers_have_the_stable_cf(alpha):
    chapter = functions_of("01")
    rng = np.random.default_rng(0)
    size = 50_000
    numbers = 0.5 * chapter.stable_numbers(alpha, size, rng)
    vectors = chapter.stable_vectors(alpha, size, 2, rng) @ [0.3, 0.4]
    for draws in (numbers, vectors):
        assert abs(np.cos(draws).mean() - np.exp(-(0.5**alpha))) < hoeffding(size, span=2)


@alphas
def test_the_plain_recursions_take_the_librarys_steps(alpha):
    path = functions_of("01").euler_path(X, Y, alpha, SIGMA, 0.1, 20, seed=3)
    library = hs.HeavyTailedSGD(alpha, SIGMA, 0.1, 20).simulate(X, Y, size=1, rng=3)
    assert path[-1] == pytest.approx(library[0])
    chains = functions_of("appendix_b").simulate(A, alpha, 2, 20, size=4, seed=3)
    assert chains == pytest.approx(hs.HeavyTailedSGD(alpha, 1, 0.1, 20).simulate(X, size=4, rng=3))


@alphas
def test_each_plain_exponent_is_the_librarys(alpha):
    def library(noise, *args, **kwargs):
        return pytest.approx(hs.HeavyTailedSGD(alpha, noise, *args, **kwargs).law(X).exponent(U))

    stationary = functions_of("appendix_a")
    euler = functions_of("appendix_c")
    assert functions_of("02").G(U, X, alpha) == library(1)
    assert stationary.G(U, A, SIGMA, alpha) == library(SIGMA)
    assert euler.G(U, A, SIGMA, alpha, 0.3, 7) == library(SIGMA, 0.3, 7)
    overshooting = hs.HeavyTailedSGD(alpha, eta=0.4).law([2.0])
    assert euler.G_stationary(4, alpha, 0.4) == pytest.approx(overshooting.exponent(1))
    start = np.array([0.0, 1.0, 0.0])
    early = hs.HeavyTailedSGD(alpha, horizon=0.4).law(X, start=start)
    assert functions_of("appendix_b").cf(U, A, alpha, 0.4, start) == pytest.approx(early.cf(U))


def test_the_fourier_integral_and_the_formula_give_the_change_in_loss():
    chapter = functions_of("02")
    alpha = 1.9
    p = 1.2
    laws = [hs.HeavyTailedSGD(alpha).law(rows) for rows in (X, X[1:])]
    exponents = [law.exponent(U) for law in laws]
    losses = [law.loss(U, p=p) for law in laws]
    assert [chapter.expected_loss(G, alpha, p) for G in exponents] == pytest.approx(losses)
    area = integrate.quad(chapter.integrand, 0, 50, args=(p, alpha, *exponents))[0]
    assert area == pytest.approx(losses[1] - losses[0])


def test_the_search_of_the_circle_finds_the_librarys_stability():
    pair = X[:4, :2], np.vstack([X[:3, :2], X[7, :2]])
    library = hs.stability(hs.HeavyTailedSGD(1.3), *pair)
    assert functions_of("02").stability(1.3, *pair) == pytest.approx(library, rel=1e-3)


def slider_captions(number):
    """The captions that a reader of chapter 2 sees, at each stop of one slider."""
    cells = nbformat.read(NOTEBOOKS / "02_fourier_stability.ipynb", as_version=4).cells
    outputs = [output for cell in cells for output in cell.get("outputs", [])]
    page = "".join(output.get("data", {}).get("text/html", "") for output in outputs)
    frames = re.findall('data-frames="(.*?)"', page)[number]
    return [caption for caption, *_ in json.loads(html.unescape(frames))]


def numbers_in(caption):
    return [float(each) for each in re.findall(r"\d+(?:\.\d+)?", caption.replace(",", ""))]


SIX_ROWS = np.array([[1.5, 0.2], [-1.2, 0.6], [0.9, 1.0], [0.3, -1.3], [-1.4, -0.5], [0.2, 1.6]])
SIX_ROW_PAIR = np.array([SIX_ROWS, [*SIX_ROWS[:-1], [1.6, 0.2]]])


def test_the_slider_of_the_power_shows_the_power_that_gave_its_area():
    *finite, last = slider_captions(0)
    assert last == "p = 1.5. The whole area is infinite."
    law, law_hat = map(hs.HeavyTailedSGD(1.5).law, SIX_ROW_PAIR)
    for p, area in map(numbers_in, finite):
        change = law_hat.loss([0, 1], p=p) - law.loss([0, 1], p=p)
        assert area == pytest.approx(change, rel=0.005)  # it has three digits


def test_the_slider_of_the_main_result_agrees_with_data_that_are_really_stretched():
    stops = [numbers_in(caption) for caption in slider_captions(1)]
    best = [stop[1] for stop in stops]
    assert best == sorted(best, reverse=True)
    assert best[0] == 2
    assert 1.1 < best[-1] < 1.2

    def stability(alpha, variance):
        pair = SIX_ROW_PAIR * np.sqrt(variance / np.mean(SIX_ROWS**2))
        return hs.stability(hs.HeavyTailedSGD(alpha), *pair)

    for variance, alpha, percent in stops[-1:8:-4]:
        least = stability(alpha, variance)
        assert least < stability(alpha - 0.01, variance)
        assert least < stability(alpha + 0.01, variance)
        assert percent == pytest.approx(100 * least / stability(2, variance), abs=0.06)


def test_plain_minibatch_sgd_takes_the_librarys_steps():
    chain = iterates(Regression(X, Y), 0.2, 3, chains=1, seed=5)
    for _ in range(30):
        library = next(chain)
    assert functions_of("07").minibatch_sgd(X, Y, 0.2, 3, 30, seed=5) == pytest.approx(library[0])


def test_a_gaussians_loss_is_the_mean_of_a_folded_normal():
    spreads = np.linalg.norm(X @ SIGMA, axis=1)
    expected = stats.foldnorm.mean(np.abs(X @ U - Y) / spreads, scale=spreads).mean()
    assert functions_of("07").gaussian_loss(U, SIGMA @ SIGMA.T, X, Y) == pytest.approx(expected)


@pytest.mark.parametrize("b", [1, 2])
def test_the_exact_covariance_is_where_the_moments_of_every_batch_settle(b):
    rows = np.array([[1.0, 0], [1, 1], [0, 2]])
    labels = np.array([1.0, 3, 5])
    steps = []  # each acts on (θ, 1)
    for batch in map(list, product(range(3), repeat=b)):
        step = np.eye(3)
        step[:2] -= 0.2 / b * rows[batch].T @ np.column_stack([rows[batch], -labels[batch]])
        steps.append(step)
    moments = np.diag([0.0, 0, 1])
    for _ in range(500):
        moments = np.mean([step @ moments @ step.T for step in steps], axis=0)
    mean = moments[:2, 2]
    covariance = functions_of("07").covariance
    assert covariance(rows, labels, 0.2, b) == pytest.approx(moments[:2, :2] - np.outer(mean, mean))
    assert np.isinf(covariance(rows, labels, 1, b)).all()


def test_on_a_finite_set_the_variance_is_lost_where_the_mean_square_factor_is_one():
    rows = np.array([[0.8], [1.1], [1.8]])
    critical = 2 * np.sum(rows**2) / np.sum(rows**4)
    covariance = functions_of("07").covariance
    assert np.isfinite(covariance(rows, Y[:3], 0.999 * critical, 1))
    assert np.isinf(covariance(rows, Y[:3], 1.001 * critical, 1))


def globals_read_by(code):
    """The global names that the functions defined in some compiled code read."""
    names = set()
    for inner in code.co_consts:
        if isinstance(inner, CodeType):
            steps = dis.get_instructions(inner)
            names.update(step.argval for step in steps if step.opname == "LOAD_GLOBAL")
            names.update(globals_read_by(inner))
    return names


def bound_and_borrowed(source):
    """The names that a cell binds, and those that it takes from other cells."""
    code = compile(source, "cell", "exec")
    bound = set()
    borrowed = set()
    for step in dis.get_instructions(code):
        if step.opname == "STORE_NAME":
            bound.add(step.argval)
        elif step.opname == "LOAD_NAME" and step.argval not in bound:
            borrowed.add(step.argval)
    borrowed.update(globals_read_by(code) - bound)
    return bound, borrowed


@pytest.mark.parametrize("chapter", CHAPTERS)
def test_a_name_that_cells_share_is_bound_once_so_that_any_cell_can_be_run_again(chapter):
    source = NOTEBOOKS / f"{chapter}.py"
    bindings = Counter()
    shared = set()
    for cell in jupytext.read(source).cells:
        if cell.cell_type == "code" and "parameters" not in cell.metadata.get("tags", []):
            bound, borrowed = bound_and_borrowed(cell.source)
            bindings.update(bound)
            shared.update(borrowed)
    assert "nb" in shared
    assert [name for name in shared if bindings[name] > 1] == []


def test_the_leverages_that_chapter_2s_solution_quotes():
    leverages = np.diag(SIX_ROWS @ np.linalg.pinv(SIX_ROWS))
    quoted = f"{leverages[-1]:.3f}, against at most {leverages[:-1].max():.3f}"
    assert quoted in (NOTEBOOKS / "02_fourier_stability.py").read_text().replace("\n# ", " ")
