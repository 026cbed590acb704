import json
import os
import re
import subprocess
import sys
from dataclasses import replace
from itertools import product
from unittest.mock import Mock

import numpy as np
import pandas as pd
import psutil
import pytest
import torch
from project import DATA, ROOT, environment, has_ended, stored_results, wait_until
from sklearn.datasets import load_digits
from toys import here

import heavystab as hs
from heavystab.nets import sources
from heavystab.nets.checkpoints import Checkpoint
from heavystab.runs.manifest import caption
from heavystab.runs.processes import Processes
from heavystab.runs.store import Store
from heavystab.runs.sweep import Sweep
from heavystab.studies.networks import presets
from heavystab.studies.networks.probe import Device, Probe, forecast
from heavystab.studies.networks.run import saved_weights
from heavystab.studies.networks.study import NetworkStudy
from heavystab.tails.network_index import mean_index

LOAD = sources.load
SMALL = {
    "width": 32,
    "lrs": (1e4, 0.1),
    "repeats": 1,
    "paired": False,
    "train_images": 4000,
    "max_steps": 200,
    "average_steps": 10,
    "device": "cpu",
}
HANGS_AFTER_A_CHECKPOINT = """
import time
from heavystab.nets.checkpoints import Checkpoint
def save(self, state, arrays, save=Checkpoint.save):
    if state["steps"] == 123:
        save(self, state, arrays)
        time.sleep(9000)
Checkpoint.save = save
"""


@pytest.fixture(autouse=True)
def no_download(mnist, monkeypatch):
    monkeypatch.setattr(sources, "small_mnist", lambda: mnist)
    monkeypatch.setattr(sources, "load", lambda *_: mnist)


def small(**changes):
    return NetworkStudy(**SMALL | changes)


@pytest.mark.slow
def test_results_depend_on_neither_the_workers_nor_the_grid(mnist, tmp_path):
    first = small().results(here(tmp_path / "a"))
    grown = small(lrs=(0.1, 0.05, 1e4)).results(Sweep(Store(tmp_path / "b"), Processes(2)))
    assert first["status"].tolist() == ["diverged", "stopped"]
    assert first.loc[1, "alpha_hat"] == pytest.approx(
        first.filter(like="alpha_layer").loc[1].mean()
    )
    pd.testing.assert_frame_equal(
        first.drop(columns="seconds"),
        grown.iloc[[2, 0]].drop(columns="seconds").reset_index(drop=True),
        check_exact=True,
    )


def test_paired_rates_start_alike_and_see_the_same_batches(mnist, tmp_path):
    study = small(lrs=(0.01, 0.0100001), repeats=2, max_steps=20, train_images=500)
    for paired in (True, False):
        results = study.replace(paired=paired).results(here(tmp_path))
        by_seed = results["train_nll"].to_numpy().reshape(2, 2)
        assert np.allclose(by_seed[:, 0], by_seed[:, 1], rtol=1e-6, atol=0) == paired
        assert not np.allclose(by_seed[0], by_seed[1], rtol=1e-6, atol=0)


def test_every_small_preset_has_enough_paired_seeds_and_rates_for_a_verdict():
    for case in product(["quick", "laptop"], presets.RATIOS, presets.MODELS, [False, True]):
        preset = presets.settings(*case)
        assert preset["paired"] and preset["repeats"] >= 3 and len(preset["lrs"]) >= 4, case


@pytest.mark.parametrize(
    ("family", "model"),
    [("mnist", "cnn"), *product(["cifar10", "cifar100"], presets.MODELS)],
)
def test_a_quick_preset_is_half_of_its_stored_panel_which_gives_a_verdict(family, model):
    results, made = stored_results(f"04_nets/{family}_{model}")
    preset = presets.settings("quick", family, model)
    for name, value in (preset | {"repeats": 6}).items():
        assert np.array_equal(made["settings"][name], value), name
    for seeds in ("seed < 3", "seed >= 3"):
        assert "too few runs" not in hs.rate_trends(results.query(seeds)).verdict


@pytest.mark.slow
def test_a_users_own_images_get_a_verdict_by_default(no_workers, tmp_path, monkeypatch):
    monkeypatch.setattr(sources, "load", LOAD)
    x, y = load_digits(return_X_y=True)
    np.savez(tmp_path / "own.npz", x_train=x[:200], y_train=y[:200], x_test=x[200:], y_test=y[200:])
    results = hs.run_networks(dataset=tmp_path / "own.npz", width=64, out=tmp_path / "out")
    assert "too few runs" not in results.attrs["verdict"]
    again = hs.rate_trends(pd.read_csv(tmp_path / "out/results.csv"), test_images=len(y) - 200)
    assert again.verdict == results.attrs["verdict"]
    pd.testing.assert_frame_equal(again.summary, pd.read_csv(tmp_path / "out/summary.csv"))


@pytest.mark.parametrize(
    ("given", "wanted"),
    [
        ({}, "cpu"),
        ({"model": "fcn6", "dataset": "cifar10"}, "cpu"),
        ({"model": "cnn"}, "auto"),
        ({"preset": "laptop"}, "auto"),
    ],
)
def test_auto_means_the_cpu_for_a_quick_fully_connected_study(tmp_path, monkeypatch, given, wanted):
    monkeypatch.setattr(Probe, "ask", Mock(side_effect=InterruptedError))
    monkeypatch.setattr("heavystab.studies.networks.study.Probe", built := Mock(wraps=Probe))
    with pytest.raises(InterruptedError):
        NetworkStudy(**given).run(here(tmp_path))
    assert built.call_args.kwargs["device"] == wanted


def test_building_a_study_reads_no_image_and_makes_no_folder(tmp_path, monkeypatch):
    monkeypatch.setattr(sources, "load", Mock(side_effect=AssertionError))
    (tmp_path / "own.npz").touch()
    for dataset in ("cifar10", tmp_path / "own.npz"):
        study = NetworkStudy(dataset=dataset, out=tmp_path / "out")
        assert study.width is None and not study.output().folder.exists()


@pytest.mark.parametrize(
    ("given", "message"),
    [
        (
            {"repeats": 1000, "lrs": np.linspace(0.1, 1, 1000), "batch_sizes": range(1, 301)},
            "repeats × rates × batch sizes must be at most 100,000, but got 300000000",
        ),
        ({"repeats": 1000, "batch_sizes": range(1, 8), "preset": "paper"}, "but got 105000"),
        ({"device": "mps" if torch.cuda.is_available() else "cuda"}, "finds no such device"),
    ],
)
def test_a_sweep_that_cannot_run_is_refused_before_any_download(
    tmp_path, monkeypatch, given, message
):
    monkeypatch.setattr(sources, "load", Mock(side_effect=AssertionError))
    with pytest.raises(ValueError, match=message):
        hs.run_networks(dataset="cifar10", out=tmp_path, **given)


def test_a_batch_larger_than_the_data_is_refused(mnist, tmp_path):
    with pytest.raises(ValueError, match=r"batch_sizes must be at most .* 4000"):
        small(batch_sizes=(50, 4001)).runs()


@pytest.mark.parametrize(
    ("classes", "channels", "model", "low", "high", "rule"),
    [
        (10, 1, "fcn4", 5e-5, 1.14e-2, (5e-5, 1)),
        (10, 3, "fcn6", 2.5e-5, 4e-3, (5e-5, 1)),
        (100, 3, "cnn", 1e-5, 7e-4, (1e-2, 0.99)),
    ],
)
def test_the_paper_preset_has_the_papers_protocol(
    mnist, monkeypatch, tmp_path, classes, channels, model, low, high, rule
):
    data = replace(mnist, y_train=np.arange(4000) % classes, mean=(0,) * channels)
    monkeypatch.setattr(sources, "load", lambda *_: data)
    (tmp_path / "own.npz").touch()
    runs = NetworkStudy(dataset=tmp_path / "own.npz", preset="paper", model=model).runs()
    named = "cifar100" if classes == 100 else {1: "mnist", 3: "cifar10"}[channels]
    assert runs == NetworkStudy(dataset=named, preset="paper", model=model).runs()
    for size in (50, 100):
        ratios = [run.lr / size for run in runs if run.batch_size == size]
        assert (len(ratios), min(ratios), max(ratios)) == pytest.approx((15, low, high))
    settings = {(r.width, r.target_nll, r.target_accuracy, r.average_steps) for r in runs}
    assert settings == {(2048, *rule, 1000)}


def test_less_data_can_never_pass_for_the_papers_setting(mnist):
    assert NetworkStudy(preset="paper").departures() == {"images": 4000}


@pytest.mark.parametrize(
    ("count", "width", "label"),
    [(50_000, 2048, "Full size"), (49_999, 2048, "Reduced setting"), (50_000, 64, "Reduced")],
)
def test_a_users_images_are_reduced_only_if_smaller_than_the_papers(
    tmp_path, monkeypatch, count, width, label
):
    monkeypatch.undo()  # so the file is really read
    x = np.random.default_rng(0).integers(256, size=(count, 8, 8, 3), dtype=np.uint8)
    y = np.arange(count) % 10
    np.savez(tmp_path / "own.npz", x_train=x, y_train=y, x_test=x[:100], y_test=y[:100])
    study = NetworkStudy(dataset=tmp_path / "own.npz", preset="paper", width=width)
    assert study.heading().startswith(label)


def test_the_forecast_counts_what_is_left_and_saved_weights_give_the_estimate(tmp_path, capfd):
    study = small(device="auto", save_weights=True)
    row = study.run(here(tmp_path)).results.iloc[1]
    text = capfd.readouterr().err
    assert "2 runs on" in text and "A step takes" in text
    study.run(here(tmp_path))
    assert "0 are still to do" in capfd.readouterr().err
    weights = saved_weights(tmp_path / row["weights"])
    seed = study.runs()[1].own_seed
    assert mean_index(weights, seed) == pytest.approx(row["alpha_hat"])
    named = {f"layer{k}.weight": weight for k, weight in enumerate(weights, start=1)}
    assert hs.network_tail_index(named, rng=seed) == pytest.approx(row["alpha_hat"])
    assert row["alpha_low"] < row["alpha_hat"] <= row["alpha_high"]


@pytest.mark.slow
def test_a_killed_sweep_goes_on_from_its_checkpoint_to_the_same_result(mnist, tmp_path):
    long = small(lrs=(0.01,), max_steps=400, checkpoint_seconds=1e-9)
    script = f"import heavystab as hs; hs.run_networks(out='killed', **{long.given()!r})"
    (tmp_path / "sitecustomize.py").write_text(HANGS_AFTER_A_CHECKPOINT)
    env = environment(PYTHONPATH=os.pathsep.join(map(str, [tmp_path, ROOT])))
    process = subprocess.Popen(
        [sys.executable, "-c", script], cwd=tmp_path, env=env, stderr=subprocess.DEVNULL
    )
    wait_until(lambda: list(tmp_path.glob("killed/checkpoints/*.npz")))
    workers = psutil.Process(process.pid).children(recursive=True)
    process.kill()
    process.wait()
    wait_until(lambda: all(map(has_ended, workers)))

    (path,) = tmp_path.glob("killed/checkpoints/*.npz")
    state, arrays = (checkpoint := Checkpoint(path, 0)).load()
    checkpoint.save(state | {"seconds": 1e6}, arrays)  # a mark that only a resumed run can show
    long = long.replace(checkpoint_seconds=1e9)
    resumed, whole = (long.results(here(tmp_path / out)) for out in ("killed", "whole"))
    assert resumed.pop("seconds")[0] > 1e6 > whole.pop("seconds")[0] and not path.exists()
    pd.testing.assert_frame_equal(resumed, whole, check_exact=True)


def test_the_estimate_grows_at_small_rates_and_gains_nothing_from_sharing_a_card(mnist, tmp_path):
    def minutes(lr, workers, cards):
        runs = small(lrs=lr, repeats=8, max_steps=10**8, average_steps=1).runs()
        device = Device("cuda", "a card", tuple(range(cards)), "A note.", {50: 0.01})
        text = forecast(runs, 4000, device, Sweep(Store(tmp_path), Processes(workers)))
        assert text.startswith("A note. 8 runs on a card")
        return int(re.search(r"roughly (\d+) minutes", text)[1])

    assert minutes(0.005, 1, 1) == pytest.approx(2 * minutes(0.01, 1, 1), abs=2)
    assert minutes(0.01, 4, 1) == minutes(0.01, 1, 1)
    assert minutes(0.01, 4, 2) == pytest.approx(minutes(0.01, 1, 1) / 2, abs=1)
    assert minutes(0.01, 4, 0) == pytest.approx(minutes(0.01, 1, 1) / 4, abs=1)


@pytest.mark.slow
def test_run_networks_takes_the_notebooks_parameters_and_writes_its_files(
    no_workers, mnist, tmp_path
):
    tiny = {"width": "32", "max_steps": 200, "average_steps": 10, "out": tmp_path}
    results = hs.run_networks(dataset="MNIST", lrs="0.1", repeats=1, skip_below="0.9", **tiny)
    pd.testing.assert_frame_equal(results, pd.read_csv(tmp_path / "results.csv"))
    written = json.loads((tmp_path / "manifest.json").read_text())
    assert written["settings"]["skip_below"] == written["departures"]["skip_below"] == 0.9
    assert "-p skip_below 0.9" in written["command"]
    every_row = NetworkStudy(**written["settings"]).replace(skip_below=0, device="cpu")
    again = every_row.results(here(tmp_path))
    assert again["train_nll"][0] != results["train_nll"][0]
    assert pd.read_csv(tmp_path / "summary.csv")["runs"].tolist() == [1]
    with pytest.raises(ValueError, match="Did you mean lrs"):
        hs.run_networks(lr=0.1)


@pytest.mark.parametrize("family", presets.RATIOS)
@pytest.mark.parametrize("model", presets.MODELS)
def test_each_stored_panel_has_six_paired_seeds_at_five_even_rates(family, model):
    results, made = stored_results(f"04_nets/{family}_{model}")
    settings = made["settings"]
    assert (settings["paired"], settings["repeats"], settings["width"]) == (True, 6, 256)
    assert settings["train_images"] == (500 if model == "cnn" and family != "cifar100" else 1000)
    assert made["test_images"] == 10_000
    assert settings["lrs"] == pytest.approx(max(settings["lrs"]) * np.arange(1, 6) / 5)
    converged = results.query("status == 'converged'")
    assert (converged["train_nll"] < settings["target_nll"]).all()
    assert made["runs"]["missing"] == 0 and sum(made["runs"].values()) == len(results) == 30
    assert caption(made).startswith("Not the paper's settings")


@pytest.mark.parametrize("measure", ["test_accuracy", "alpha_hat"])
def test_skipping_fitted_images_changes_a_run_by_less_than_a_new_seed_does(measure):
    without, _ = stored_results("nets_skip_off", DATA)
    skipping, _ = stored_results("nets_skip_on", DATA)
    between_seeds = 2 * without.groupby("lr")[measure].var().mean()
    assert np.mean((skipping[measure] - without[measure]) ** 2) < between_seeds


@pytest.mark.parametrize("paired", [True, False])
def test_quick_takes_all_of_mnist_if_the_small_copy_is_too_small(mnist, monkeypatch, paired):
    twice = {name: getattr(mnist, name).repeat(2, axis=0) for name in ("x_train", "y_train")}
    monkeypatch.setattr("heavystab.nets.sources.load", lambda *_: replace(mnist, **twice))
    for count in (4000, 4001, 8000):
        assert len(NetworkStudy(train_images=count, paired=paired).images.x_train) == count
