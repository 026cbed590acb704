"""What the chapters say of the networks that they train holds for other seeds too."""

import numpy as np
import pandas as pd
import pytest
from chapters import functions_of
from project import DATA, stored_results
from toys import here

import heavystab as hs
from heavystab.studies.causes import run as cause_run
from heavystab.studies.causes import study as causes
from heavystab.studies.networks import presets, trends
from heavystab.studies.networks.run import saved_weights
from heavystab.studies.networks.study import NetworkStudy
from heavystab.tails.controls import scale_controls
from heavystab.tails.samples import layer_samples

pytestmark = pytest.mark.extended
seeds = pytest.mark.parametrize("seed", [1, 2, 3])


@pytest.mark.parametrize("first_seed", [100, 200, 300, 400, 500])
def test_each_stored_set_of_seeds_is_the_default_run_and_resolves_the_trend(first_seed):
    results, made = stored_results(f"nets_quick_seed{first_seed}", DATA)
    for name, value in presets.settings("quick", "mnist", "fcn4").items():
        assert made["settings"][name] == (list(value) if isinstance(value, tuple) else value)
    assert len(results) == 48 and results["seed"].min() == first_seed
    found = trends.trends(results, made["test_images"])
    assert (found.alpha_falls.answer, found.accuracy_rises.answer) == ("yes", "yes")
    assert found.accuracy_then_falls.answer == "not resolved"


def test_appendix_i_finds_the_last_layer_lowest_and_too_short_for_a_stable_law(mnist, tmp_path):
    small = {"paired": False, "max_steps": 20_000, "device": "cpu", "save_weights": True}
    study = NetworkStudy(lrs=(0.35,), seed=10, repeats=4, **small)
    runs = study.results(here(tmp_path)).query("status == 'converged'")
    rng = np.random.default_rng(0)
    parts = pd.DataFrame(
        {"layer": k} | scale_controls(rows, rng)
        for name in runs["weights"]
        for k, rows in enumerate(layer_samples(saved_weights(tmp_path / name)))
    )
    means = parts.groupby("layer").mean()
    assert means["as_trained"].idxmin() == 4 and means["as_trained"][4] < 1.85
    assert means["unit_lengths"][:4].min() > 1.9
    last = parts.query("layer == 4")
    assert (last["largest"] < last["stable_largest"]).all()


@pytest.fixture(scope="module")
def causes_chapter(mnist):
    study = causes.CauseStudy(**stored_results("10_causes/results")[1]["settings"])
    data, neighbour, test = cause_run.split(study.digits, study.n, study.seed)
    library = study.runs()[0]
    sets = {"data": data, "neighbour": neighbour, "test": test}
    return functions_of("10", study=study, library=library, **sets)


@seeds
def test_twenty_twins_give_a_wide_interval(causes_chapter, seed):
    c = causes_chapter
    twins = hs.twin_stability(c.fit, c.data, c.neighbour, c.test, c.wrong, repeats=20, rng=seed)
    assert twins.low < twins.high / 3
