"""The main job, typed into a terminal, in the form that names only the chapter."""

import platform

import nbformat
import pandas as pd
import pytest
from chapters import printed
from project import NOTEBOOKS, in_terminal

pytestmark = pytest.mark.slow

OUT = "runs/04_nets/mnist-fcn4-quick"


@pytest.fixture(scope="module")
def job(tmp_path_factory):
    """The folder in which it ran, and what the screen showed."""
    folder = tmp_path_factory.mktemp("main")
    (folder / "notebooks").symlink_to(NOTEBOOKS)
    line = "papermill notebooks/04_nets.ipynb -p dataset mnist > run.ipynb"
    status, screen = in_terminal(line, folder)
    assert status == 0, screen
    return folder, screen


def test_it_shows_its_progress_and_names_its_files(job):
    folder, screen = job
    nbformat.validate(nbformat.read(folder / "run.ipynb", as_version=4))
    assert "Reduced setting" in screen and "48 runs on" in screen and "training takes" in screen
    assert "0/48" in screen and "48/48" in screen  # how often it is redrawn depends on speed
    for name, magic in [
        ("results.csv", b"dataset,"),
        ("summary.csv", b"lr,batch_size,"),
        ("figure2.png", b"\x89PNG"),
        ("figure2.pdf", b"%PDF"),
    ]:
        assert f"{OUT}/{name}" in screen
        assert (folder / OUT / name).read_bytes().startswith(magic)


def test_its_tables_have_every_run(job):
    folder, screen = job
    results = pd.read_csv(folder / OUT / "results.csv")
    promised = "dataset model lr batch_size seed status steps seconds train_nll test_accuracy"
    assert {*promised.split(), "alpha_hat", "alpha_low", "alpha_cf", "dead_share"} <= set(results)
    assert results.groupby("lr")["seed"].nunique().tolist() == [8] * 6
    assert "1,000 training and 4,000 test images" in screen

    converged = results[results["status"] == "converged"]
    assert len(converged) >= 24 and (converged["train_nll"] < 1e-3).all()
    assert converged["test_accuracy"].median() == pytest.approx(0.9, abs=0.02)
    summary = pd.read_csv(folder / OUT / "summary.csv").dropna(subset="alpha_hat")
    means = converged.groupby("lr")["alpha_hat"].mean()
    assert summary["alpha_hat"].tolist() == pytest.approx(means.tolist())


def test_it_ends_with_the_verdict_that_every_set_of_seeds_gives(job):
    folder, screen = job
    in_the_notebook = "".join(printed(nbformat.read(folder / "run.ipynb", 4)))
    for text in (screen.rpartition("Wrote ")[2], in_the_notebook):
        assert "Does α̂ fall with the rate? Yes." in text and "Does accuracy rise? Yes." in text
        assert "Does it then fall?" in text and "Diverged: " in text
        assert "hold up to η = " in text and "went with higher accuracy" in text


@pytest.mark.skipif(platform.machine() != "x86_64", reason="only x86 is promised")
def test_it_prints_what_the_committed_chapter_does(job):
    """`make test` has this in place of nbval on chapter 4, which would train the networks again."""
    folder, _ = job
    committed = nbformat.read(NOTEBOOKS / "04_nets.ipynb", 4)
    ours = nbformat.read(folder / "run.ipynb", 4)
    assert printed(ours) == printed(committed)


def test_a_misspelt_name_stops_it_before_any_work(tmp_path):
    line = f"papermill {NOTEBOOKS}/04_nets.ipynb -p batch-sizes 50 > run.ipynb"
    status, screen = in_terminal(line, tmp_path)
    assert status != 0
    assert "Did you mean batch_sizes? This notebook takes" in screen.strip().splitlines()[-1]
    assert "heavystab/" not in screen.rpartition("Exception encountered")[2]  # no frame of ours
    assert not (tmp_path / "runs").exists()
