"""The study of causes: its trainer against PyTorch, its estimates against planted truths."""

import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import torch
from project import stored_results
from scipy import integrate, special, stats
from torch import nn
from torch.nn.utils import parameters_to_vector, vector_to_parameters

from heavystab.nets.sources import small_mnist
from heavystab.pytorch import add_stable_noise
from heavystab.runs.study import run_study
from heavystab.runs.sweep import Workplace
from heavystab.studies.causes import run as cause_run
from heavystab.studies.causes import study as causes
from heavystab.studies.causes.run import CauseRun

RUN = CauseRun(
    "", width=0, alpha=1.5, scale=0.25, seed=0, repeats=2, n=40, steps=30, lr=0.5, ridge=0.1
)
TINY = {"alphas": 1.5, "splits": 2, "repeats": 32, "width": 2, "steps": 10, "scale": 1}


@pytest.fixture(scope="module")
def images():
    return small_mnist()


@pytest.fixture
def study(images, monkeypatch):
    monkeypatch.setattr(causes, "small_mnist", lambda: images)  # read once
    return lambda **given: causes.CauseStudy(**TINY | given)


@pytest.fixture
def digits(study, tmp_path):
    return study(out=tmp_path / "unused").digits


def test_the_features_are_pooled_pixels_and_the_labels_are_parities(images, digits):
    pixels = torch.from_numpy(images.standardised(images.x_train))
    squares = nn.functional.avg_pool2d(pixels, 4).flatten(1).numpy()
    assert np.allclose(
        digits[0][1:4000, :49] - digits[0][0, :49], squares[1:] - squares[0], atol=1e-5
    )
    assert np.allclose(digits[0].mean(axis=0), np.eye(50)[49], atol=1e-4)
    assert np.array_equal(digits[1][:4000] > 0, np.isin(images.y_train, [1, 3, 5, 7, 9]))


def test_neighbours_differ_in_one_label_and_share_no_image_with_the_test_set(digits):
    train, neighbour, test = cause_run.split(digits, 4000, seed=3)
    assert np.array_equal(train[0], neighbour[0]) and np.sum(train[1] != neighbour[1]) == 1
    assert len(np.unique(np.vstack([train[0], test[0]]), axis=0)) == 5000


def ordinary(width):
    if not width:
        return nn.Linear(50, 1, bias=False)
    return nn.Sequential(nn.Linear(50, width, bias=False), nn.Tanh(), nn.Linear(width, 1, False))


@pytest.mark.parametrize("width", [0, 1, 5])
def test_given_the_same_kicks_each_model_ends_where_pytorch_does(digits, width):
    train, _, test = cause_run.split(digits, RUN.n, seed=0)
    starts, _ = replace(RUN, width=width).draws(2, "measure", 50)
    (X, y), seen, losses = map(torch.from_numpy, train), [], []
    for seed, start in enumerate(starts):
        model = ordinary(width)
        vector_to_parameters(torch.tensor(start), model.parameters())

        def watch(*_, model=model):
            seen.append(parameters_to_vector(model.parameters()).detach().numpy())

        optimizer = torch.optim.SGD(model.parameters(), lr=RUN.lr, weight_decay=RUN.ridge)
        optimizer.register_step_post_hook(watch)
        add_stable_noise(optimizer, RUN.alpha, 0.1, seed=seed)
        optimizer.register_step_post_hook(watch)
        for _ in range(RUN.steps):
            optimizer.zero_grad()
            nn.functional.softplus(-y * model(X)[:, 0]).mean().backward()
            optimizer.step()
        losses.append(special.expit(-test[1] * model(torch.tensor(test[0])).detach().numpy()[:, 0]))
    kicks = np.diff(np.reshape(seen, (2, RUN.steps, 2, -1)), axis=2)[:, :, 0].swapaxes(0, 1)
    assert np.allclose(cause_run.wrong(RUN.fit(train, starts, kicks, 1), test), losses, atol=1e-4)


def test_the_kicks_and_the_starts_have_the_law_of_pytorchs():
    torch.manual_seed(0)
    run, model = replace(RUN, width=5, steps=1, repeats=1000, lr=0.1), ordinary(5)
    starts, (ours,) = run.draws(run.alpha, "measure", 50)
    assert np.allclose(np.abs(starts).max(axis=0), np.repeat([50, 5], [250, 5]) ** -0.5, rtol=0.02)
    optimizer = torch.optim.SGD(model.parameters(), lr=run.lr)
    add_stable_noise(optimizer, run.alpha, seed=0)
    sizes = []
    for _ in ours:
        for weight in model.parameters():
            weight.data, weight.grad = torch.zeros_like(weight), torch.zeros_like(weight)
        optimizer.step()
        sizes.append(float(parameters_to_vector(model.parameters()).detach().norm()))
    assert stats.ks_2samp(sizes, np.linalg.norm(ours, axis=1)).pvalue > 1e-4


@pytest.mark.parametrize(("alpha", "law"), [(1, stats.cauchy()), (2, stats.norm(0, 2**0.5))])
@pytest.mark.parametrize(("x", "noise"), [(1, 0.01), (-10, 0.1), (30, 0.02), (8, 3)])
def test_the_quadratic_loss_is_an_integral_over_the_density(alpha, law, x, noise):
    """With one row of feature 1 and label 1, the centre and the scale can be had by hand."""
    centre, one = 0, np.ones((1, 1))
    for _ in range(RUN.steps):
        centre -= RUN.lr * (RUN.ridge * centre - special.expit(-centre))
    kept = 1 - RUN.lr * (special.expit(centre) * special.expit(-centre) + RUN.ridge)
    scale = noise * (RUN.lr * np.sum(kept ** (alpha * np.arange(RUN.steps)))) ** (1 / alpha)

    def integrand(z):
        return special.expit(-x * (centre + scale * z)) * law.pdf(z)

    expected = integrate.quad(integrand, -np.inf, 0)[0] + integrate.quad(integrand, 0, np.inf)[0]
    ours = replace(RUN, alpha=alpha).quadratic((one, one[0]), (x * one, one[0]), noise)
    assert ours[0] == pytest.approx(expected, abs=1e-5)


def test_the_quadratic_law_is_right_where_the_weight_decay_outweighs_the_data(digits):
    """On small features the objective is nearly quadratic, however far a kick goes."""
    train, _, test = cause_run.split(digits, RUN.n, seed=0)
    train, test = (train[0] / 30, train[1]), (30 * test[0][:20], test[1][:20])
    run = replace(RUN, repeats=4000, steps=20, ridge=0.5)
    start, kicks = run.draws(run.alpha, "measure", 50)
    simulated = cause_run.wrong(run.fit(train, 0 * start, kicks, 0.005), test).mean(axis=0)
    hoeffding = np.sqrt(np.log(2 * 20 / 1e-4) / (2 * run.repeats))
    assert np.abs(simulated - run.quadratic(train, test, 0.005)).max() < hoeffding
    assert np.abs(simulated - run.quadratic(train, test, 0.01)).max() > hoeffding


def test_the_held_out_change_is_not_inflated_by_many_columns():
    noise = np.random.default_rng(0).standard_normal((200, 100, 300))
    nothing = np.mean([cause_run.held_out_change(changes) for changes in noise])
    planted = np.mean([cause_run.held_out_change(each - np.eye(300)[7]) for each in noise])
    assert abs(nothing) < 0.04 and abs(planted - 1) < 0.04  # a standard error is 0.01 at most
    assert np.abs(noise.mean(axis=1)).max(axis=1).mean() > 0.25


def test_the_scale_calibrated_on_some_seeds_equalises_the_loss_on_others(digits):
    run = replace(RUN, alpha=1.2, scale=0.5, repeats=2000)
    heavy, gaussian = (replace(run, alpha=a).execute(Workplace(digits)) for a in (1.2, 2))
    assert gaussian["loss"] == gaussian["scale"]
    unmatched, matched = (heavy[equal]["train_loss"] for equal in ("scale", "loss"))
    target = gaussian["loss"]["train_loss"]
    assert abs(matched - target) < 0.01 < (unmatched - target) / 2  # standard errors near 0.002
    assert not np.array_equal(*(run.draws(2, use, 1)[1] for use in ("calibrate", "measure")))


def test_the_median_is_matched_on_other_seeds_too(digits):
    run = replace(RUN, alpha=1.2, scale=0.5, repeats=2000, match="median")
    heavy = run.execute(Workplace(digits))["median"]
    gaussian = replace(run, alpha=2).execute(Workplace(digits))["median"]
    assert abs(heavy["train_median"] - gaussian["train_median"]) < 0.01
    assert heavy["train_loss"] > gaussian["train_loss"]


def test_an_overflow_and_a_loss_out_of_reach_are_errors(digits):
    with pytest.raises(ValueError, match=r"overflowed at α = 0\.05"):
        replace(RUN, alpha=0.05, repeats=20).execute(Workplace(digits))
    with pytest.raises(ValueError, match="no scale within a factor of 50"):
        replace(RUN, alpha=0.5, scale=0.05, ridge=0.001, steps=200).execute(Workplace(digits))
    control = replace(RUN, alpha=0.05, repeats=20, match="median")
    assert control.execute(Workplace(digits)) == {"median": {}}


@pytest.mark.slow
def test_neither_resuming_nor_the_workers_change_a_result(study, tmp_path):
    report = run_study(study(out=tmp_path / "whole", splits=3, workers=2))
    whole = report.results
    run_study(study(out=tmp_path / "parts", seed=1, workers=1))
    records = tmp_path / "parts" / "records"
    before = {path: path.stat().st_ino for path in records.glob("cause-*")}
    resumed = run_study(study(out=tmp_path / "parts", splits=3, workers=1)).results
    assert len(before) == 20 and len(list(records.glob("cause-*"))) == 30
    assert before == {path: path.stat().st_ino for path in before}
    pd.testing.assert_frame_equal(whole, resumed, check_exact=True)
    pd.testing.assert_frame_equal(whole, pd.read_csv(tmp_path / "parts" / "results.csv"))
    manifest = json.loads((tmp_path / "parts" / "manifest.json").read_text())
    unmatched = report.tables["controls"]["gap"].isna().sum()
    assert (f"In {unmatched} runs no scale" in report.verdict) == bool(unmatched)
    assert manifest["runs"] == {"finished": 30} and "-p splits 3" in manifest["command"]


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"alphas": "1.5,2.5"}, "each of alphas"),
        ({"splits": 1}, "splits must be"),
        ({"splits": 10_000, "alphas": np.linspace(1, 2, 11)}, "alphas must be at most 100,000"),
        ({"n": 4001}, "at most 4,000"),
        ({"lr": 50}, "lr × ridge must be below 1"),
        ({"ridge": 1e-20, "n": 20}, "ridge must be at least 1e-12"),
        ({"repeats": 10_000, "steps": 1000}, "Lower repeats"),
    ],
)
def test_bad_settings_are_refused_before_any_folder_is_made(study, tmp_path, given, message):
    with pytest.raises(ValueError, match=message):
        study(out=tmp_path / "out", **given)
    assert not (tmp_path / "out").exists()


def test_the_stored_run_is_the_laptop_preset_and_is_what_the_code_computes(digits, tmp_path):
    results, manifest = stored_results("10_causes/results")
    laptop = causes.CauseStudy(preset="laptop")
    assert causes.CauseStudy(**manifest["settings"]).runs() == laptop.runs()
    assert len(results) == 2 * len(laptop.runs())
    again = pd.DataFrame(laptop.runs()[0].execute(Workplace(digits)).values())
    assert np.allclose(results[again.columns][:2], again, rtol=0.02)


def test_the_stored_run_bears_out_the_chapter():
    """By SciPy's paired t-test, where the chapter takes an interval for a ratio of means."""
    results = pd.concat(
        stored_results(name)[0] for name in ("10_causes/results", "10_causes/controls")
    )

    def signs(model, equal, column):
        runs = results[(results["model"] == model) & (results["equal"] == equal)]
        table = runs.pivot(index="seed", columns="alpha", values=column)
        test = stats.ttest_rel(table.drop(columns=2), table[[2]])
        return "".join(np.where(test.pvalue > 0.05, "0", np.where(test.statistic > 0, "+", "-")))

    for model in ("logistic", "network"):
        assert signs(model, "scale", "train_loss") == "++++"
        assert signs(model, "loss", "train_loss") == "0000"
        assert signs(model, "loss", "train_median") == "----"
    for column in ("stability", "stability_held_out"):
        assert signs("logistic", "scale", column) == "----"
        assert signs("network", "scale", column) == "--00"
        assert signs("logistic", "loss", column) == "++00"
        assert signs("network", "loss", column) == "++++"
    for column in ("gap", "law_gap", "law_stability"):
        assert signs("logistic", "scale", column) == "----"
        assert signs("logistic", "loss", column).startswith("+++")
    assert signs("network", "scale", "gap") == "0+++"
    for column in ("stability", "gap"):
        assert signs("logistic", "median", column) == "----"
        assert signs("network", "median", column) == "++++"
    for model, runs in results.groupby("model"):
        assert signs(model, "median", "train_median") == "0000"
        assert signs(model, "median", "test_loss") == "++++"
        control = runs[runs["equal"] == "no noise"].mean(numeric_only=True)
        noisy = runs.groupby(["equal", "alpha"]).mean(numeric_only=True)
        assert (noisy[["gap", "stability"]] < control[["gap", "stability"]]).all(axis=None)
        assert (noisy["test_loss"] > control["test_loss"]).all()
    assert signs("network", "loss", "gap") == "++++"
