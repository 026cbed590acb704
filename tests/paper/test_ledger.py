import re
from dataclasses import replace
from itertools import product

import numpy as np
import pytest
from myst_parser.mdit_to_docutils.base import default_slugify
from project import NOTEBOOKS

import heavystab as hs
from heavystab.claims import claims, judge
from heavystab.paper.checks import (
    appendices_a_to_c,
    appendices_d_to_g,
    appendices_h_and_i,
    section_2,
)
from heavystab.studies.synthetic import claims as figures
from heavystab.studies.synthetic.training_sets import sample_here

# True and printed values, found independently with mpmath.
COUNTEREXAMPLES = [
    (appendices_a_to_c.remark_8_gaussian_part, [(1, 0)]),
    (appendices_a_to_c.lemma_9_unsymmetric, [(0.54965623, 0.59576247)]),
    (appendices_d_to_g.lemma_12_other_order, [(0.3330646059, 0.2567085595)]),
    (
        appendices_d_to_g.lemma_13,
        [(0.2587691881, 0.1029962665), (0.1392639573, 0.0029835649), (0.2098614489, 0)],
    ),
    (
        appendices_d_to_g.remark_14,
        [(0.088256599, 0.0211542148), (0.088256599, 0.080056484), (2.836e-12, 6.25e-14)],
    ),
    (appendices_d_to_g.lemma_15, [(0.0274764015, 0.0188679155)]),
    (appendices_d_to_g.corollary_16, [(0.0527986307, 0.0409892499)]),
    (appendices_d_to_g.lemma_17, [(0.0230233037, 0.0038828995), (0.0230233037, 1.6955e-5)]),
    (appendices_d_to_g.theorem_4_i, [(1, 0.6366197724)]),
    (appendices_d_to_g.theorem_4_probability, [(0.18, 0.1)]),
    (appendices_d_to_g.equation_61, [(0.7850075657, 1.033012003)]),
    (appendices_d_to_g.theorem_5_i, [(0.42, 0.1617650842)]),
    (appendices_d_to_g.theorem_6, [(0.1512931954, 0.0605174802)]),
    (appendices_d_to_g.theorem_18_i, [(0.42, 0.0808825421), (1.84933563, 0.3940047727)]),
    (appendices_h_and_i.lemma_21, [(1, -0.3183098862)]),
]


@pytest.mark.parametrize(("check", "values"), COUNTEREXAMPLES)
def test_each_counterexample(check, values):
    failures = [(found.exact, found.printed) for found in check() if not found.holds]
    for found, expected in zip(failures, values, strict=True):
        tolerance = 2e-6 if expected[1] > 1e-4 else 2e-4  # the tiny values have fewer digits
        assert found == pytest.approx(expected, rel=tolerance, abs=0)


@pytest.mark.slow
def test_the_counterexample_to_theorem_18s_threshold(ledger):
    row = ledger.loc["Theorem 18(ii), threshold"]
    assert (row["exact"], row["printed"]) == pytest.approx((252.3646873, 259.2490974))


@pytest.mark.slow
def test_every_numbered_claim_has_a_row(ledger):
    matches = [re.match(r"[LTRC]\w+ (\d+)", name) for name in ledger.index]
    numbers = {int(match[1]) for match in matches if match}
    assert numbers >= set(range(2, 23))
    assert {"Table 1", "Figure 1", "Figure 2", "Figure 3", "Theorem 5(ii)"} <= set(ledger.index)
    assert ledger.index.is_unique
    assert (ledger["checks"] > 0).all()  # or a claim would hold on no evidence


@pytest.mark.slow
def test_the_verdicts(ledger):
    named = {verdict: set(rows.index) for verdict, rows in ledger.groupby("verdict")}
    assert named["false as printed"] == {
        "Section 2(iii)",
        "Lemma 13",
        "Remark 14",
        "Lemma 15",
        "Corollary 16",
        "Lemma 17",
        "Lemma 21",
        "Theorem 4(i)",
        "Theorem 5(i)",
        "Theorem 6",
        "Theorem 18(i)",
        "Theorem 18(ii), threshold",
        "Table 1",
    }
    assert named["holds, with a caveat"] == {
        "Theorem 4(ii)",
        "Theorem 4(iii)",
        "Theorem 5(iii)",
        "Remark 8",
        "Lemma 9",
        "Lemma 20",
        "Lemma 12",
    }
    assert named["reproduced"] == {"Figure 1", "Figure 3"}
    assert {"Theorem 2", "Theorem 22"} <= named["holds"]
    assert ledger.loc["Figure 2", ["verdict", "checks"]].tolist() == ["reproduced in part", 19]


@pytest.mark.parametrize(
    ("name", "formula", "factor", "verdict"),
    [
        ("Theorem 6", "theorem_6", 3, "holds"),
        ("Theorem 5(ii)", "theorem_5_ii", 0.9, "false as printed"),
        ("Theorem 18(ii)", "theorem_18_ii", 0.99, "false as printed"),
        ("Lemma 12", "lemma_12", 0.2, "false as printed"),
        ("Lemma 20", "lemma_20", 1.001, "false as printed"),
        ("Lemma 3", "lemma_3", 1.001, "false as printed"),
        ("Remark 8", "remark_8", 1.001, "false as printed"),
        ("Lemma 10", "lemma_10", 1.1, "false as printed"),
        ("Lemma 19", "lemma_19", 0.999, "false as printed"),
    ],
)
def test_a_verdict_follows_the_formula(monkeypatch, name, formula, factor, verdict):
    monkeypatch.setattr(appendices_d_to_g, "_TRIALS", 0)  # so the extremal pair alone must catch it
    original = getattr(hs.printed, formula)
    monkeypatch.setattr(hs.printed, formula, lambda *a, **k: factor * original(*a, **k))
    (claim,) = [claim for claim in claims() if claim.name == name]
    assert judge.__wrapped__(claim)["verdict"] == verdict


@pytest.mark.slow
def test_each_row_points_to_a_section_that_exists(ledger):
    for row in ledger.itertuples():
        titles = re.findall(r"^# #+ (.*)", (NOTEBOOKS / f"{row.chapter}.py").read_text(), re.M)
        assert row.section in map(default_slugify, titles), row.Index


@pytest.mark.parametrize("name", ["Lemma 10", "Corollary 11", "Section 2(iii)"])
def test_a_broken_sampler_is_blamed_on_the_library_and_not_on_the_paper(monkeypatch, name):
    simulate = hs.HeavyTailedSGD.simulate
    monkeypatch.setattr(hs.HeavyTailedSGD, "simulate", lambda *a, **k: 2 * simulate(*a, **k))
    (claim,) = [claim for claim in claims() if claim.name == name]
    with pytest.raises(RuntimeError, match="disagrees with its own exact law"):
        judge.__wrapped__(claim)


def test_theorem_18s_divergence_depends_on_the_noise():
    isotropic = next(appendices_d_to_g.theorem_5_i())
    skewed = next(appendices_d_to_g.theorem_18_i())
    assert skewed.holds
    assert skewed.exact > 2 * isotropic.exact > 0


def test_theorem_2_against_the_closed_form_in_one_dimension():
    def loss(squares):  # at x = 1
        return hs.abs_moment(1, 1.5) * (1.5 * np.mean(squares)) ** (-2 / 3)

    sets = np.array(list(product([1, 2], repeat=3)))
    gap = np.mean([(1.5 - X.mean()) * loss(X**2) for X in sets])
    (found,) = section_2.theorem_2()
    assert (found.exact, found.printed) == pytest.approx((gap, 2 * (loss([1]) - loss([2]))))


@pytest.mark.slow
def test_a_counterexample_names_its_quantity_and_its_data(ledger):
    case = "stability at X = [[1.0]], X̂ = [[1.1]], α = 1.5, p = 1, R = 1.1, eta = 0.5"
    assert ledger.loc["Theorem 6", ["counterexample", "page"]].tolist() == [case, 11]


@pytest.mark.slow
def test_figures_1_and_3_fail_with_the_loss_in_the_text(monkeypatch):
    monkeypatch.setattr(figures, "_CELLS", ((1.0, 1.5),))
    runs = [replace(run, loss="power", population=5000) for run in figures._runs()]
    sampled = sample_here(runs)
    monkeypatch.setattr(figures, "_gaps_and_losses", lambda: sampled)
    assert [evidence.holds for evidence in figures.figure_1()] == [False]
    assert [evidence.holds for evidence in figures.figure_3()] == [False]
