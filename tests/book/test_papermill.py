"""The chapters with other parameters, typed into a terminal."""

import nbformat
import numpy as np
import pandas as pd
import pytest
from chapters import printed
from project import NOTEBOOKS, in_terminal

pytestmark = pytest.mark.extended


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "notebooks").symlink_to(NOTEBOOKS)
    return tmp_path


def test_the_synthetic_experiment_with_a_range_that_diverges(folder):
    typed = "-p dims 5 -p ranges 1,50 -p alphas 1.5,2 -y 'eta: 1e-1' -p repeats 20 -p out here"
    typed += " -p preset published"
    status, screen = in_terminal(
        f"papermill notebooks/03_synthetic.ipynb {typed} > run.ipynb", folder
    )
    assert status == 0, screen
    results = pd.read_csv(folder / "here" / "results.csv")
    promised = "d a alpha repeats median q25 q75 trimmed_mean exact_mean"
    promised += " loss_trimmed_mean limit_mean"
    assert set(promised.split()) <= set(results) and "RMS log error" in screen
    assert results["status"].tolist() == ["converged"] * 2 + ["diverged"] * 2
    assert {"figure1.png", "figure3.pdf"} <= {path.name for path in (folder / "here").iterdir()}


def test_a_cnn_on_a_users_images_with_a_run_that_diverges_and_then_its_saved_weights(folder):
    rng = np.random.default_rng(0)
    x, y = rng.random((80, 12, 10, 3)), np.resize(["cat", "dog"], 80)
    np.savez(folder / "=$pets^$.npz", x_train=x[:60], y_train=y[:60], x_test=x[60:], y_test=y[60:])
    typed = "-p dataset '=$pets^$.npz' -p model CNN -p lrs '[1e4, 0.01]' -p out 'my runs'"
    typed += " -p width 128 -p max_steps 200 -p average_steps 10 -p save_weights true -p workers 1"
    typed += " -p repeats 1"
    line = f"papermill notebooks/04_nets.ipynb run.ipynb {typed}"
    status, screen = in_terminal(line, folder)
    assert status == 0, screen
    assert "2/2" in screen and "my runs/results.csv" in screen
    diverged, row = pd.read_csv(folder / "my runs" / "results.csv").itertuples()
    assert (row.dataset, row.model) == ("'=$pets^$", "cnn")
    assert diverged.status == "diverged" and np.isnan(diverged.alpha_hat)
    assert row.status == "stopped" and row.alpha_hat > 0

    typed = f"-p weights 'my runs/{row.weights}' -p out m"
    line = f"papermill notebooks/06_your_model.ipynb run.ipynb {typed}"
    status, screen = in_terminal(line, folder)
    assert status == 0, screen
    layers = pd.read_csv(folder / "m" / "results.csv")
    assert {"layer", "alpha", "low", "high"} <= set(layers) and "layer8.weight" in set(layers.layer)
    assert {"layers.png", "layers.pdf", "skipped.csv"} <= {p.name for p in (folder / "m").iterdir()}


def test_a_users_table_as_a_german_spreadsheet_saves_it(folder):
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(50, 3)), columns=["a", "b", "Größe"])
    table.to_csv(folder / "my table.csv", sep=";", decimal=",", encoding="cp1252")
    typed = "-p data 'my table.csv' -p target größe -p eta 1.2 -p p 0.8"
    status, screen = in_terminal(
        f"papermill notebooks/05_your_data.ipynb run.ipynb {typed}", folder
    )
    assert status == 0, screen
    assert "as an index" in screen and "No proved bound applies" in screen
    results = pd.read_csv(next(folder.glob("runs/05_your_data/my table-*/results.csv")))
    assert results["alpha"].min() == 0.92 and results["bound"].isna().all()
    assert results[["stability", "gap"]].notna().all(axis=None)


@pytest.mark.parametrize("name", ["d_one_dimension", "e_many_dimensions", "f_euler_stability"])
def test_the_monte_carlo_chapters_take_alpha_the_sample_size_and_the_seed(folder, name):
    typed = "-p alpha 1.8 -p samples 2000 -p seed 3"
    path = f"notebooks/appendix_{name}.ipynb"
    status, screen = in_terminal(f"papermill {path} run.ipynb {typed}", folder)
    assert status == 0, screen
    before, after = (
        [text for text in printed(nbformat.read(folder / each, 4)) if text and "margin" in text]
        for each in (path, "run.ipynb")
    )
    assert after and not set(before) & set(after)
    assert all("simulation agrees" in text for text in after)


def test_everything_derived_from_alpha_follows_it(folder):
    name = "notebooks/02_fourier_stability.ipynb"
    status, screen = in_terminal(f"papermill {name} run.ipynb -p alpha 1.3", folder)
    assert status == 0, screen
    before, after = (printed(nbformat.read(folder / path, 4)) for path in (name, "run.ipynb"))
    same = [old for old, new in zip(before, after, strict=True) if old and old == new]
    counterexample, exercise = same
    assert counterexample.startswith("At α = 1.5 and u = 4")
    assert exercise.startswith("Not answered yet")
