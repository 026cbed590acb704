"""The chapters on the bounds, and the errata: their own code is in view."""

import re

import nbformat
import numpy as np
import pytest
from chapters import functions_of
from project import NOTEBOOKS
from scipy.special import gamma

import heavystab as hs
from heavystab.paper.examples import extremal

PAGES = [*sorted(NOTEBOOKS.glob("appendix_[d-h]*.py")), NOTEBOOKS / "errata.py"]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_the_visible_functions_agree_with_the_library(page):
    cells = nbformat.read(page.with_suffix(".ipynb"), 4).cells
    code = [cell for cell in cells if cell.cell_type == "code"]
    visible = "\n".join(cell.source for cell in code if not cell.metadata.get("tags"))
    text = "".join(output.get("text", "") for cell in code for output in cell.outputs)
    comparisons = re.findall("Same as the library: (.*)", text)
    assert comparisons == ["True"] * visible.count("Same as the library")
    assert "DISAGREES" not in text
    assert not re.search("Corrected bound.* violated at [1-9]", text)


@pytest.mark.parametrize("alpha", [1.1, 1.5, 2])
def test_the_librarys_bound_is_no_worse_than_those_of_appendices_f_and_g(alpha):
    euler = functions_of("appendix_f")
    preconditioning = functions_of("appendix_g")
    pair = extremal(10, d=2)
    for eta, horizon in [(0.02, np.inf), (1.8, np.inf), (0.5, 2), (0.5, 200)]:
        sgd = hs.HeavyTailedSGD(alpha, eta=eta, horizon=horizon)
        *_, corrected = euler.three_ways(sgd, pair)
        assert hs.stability_bound(sgd, *pair) <= corrected * (1 + 1e-9)

    turn = np.array([[0.8, -0.6], [0.6, 0.8]])
    for kappa, radius in [(1, 1), (1000, 1), (10, 20)]:
        sgd = hs.HeavyTailedSGD(alpha, turn @ np.diag([1, 1 / kappa]) @ turn.T)
        *_, sharpened = preconditioning.three_ways(alpha, kappa, radius)
        free_of_kappa = sharpened / kappa ** (alpha - 1) * gamma(1 + alpha) ** (1 / alpha)
        bound = hs.stability_bound(sgd, *extremal(20, 2, radius))
        assert bound <= min(sharpened, free_of_kappa) * (1 + 1e-9)
