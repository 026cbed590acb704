"""Chapters 5 and 6 on a user's files, without the packages that train networks."""

import json

import nbformat
import numpy as np
import pandas as pd
import pytest
from chapters import printed
from project import NOTEBOOKS, run

import heavystab as hs

pytestmark = pytest.mark.extended


@pytest.fixture
def chapter(tmp_path, light_path):
    def execute(name, typed):
        command = "papermill", NOTEBOOKS / f"{name}.ipynb", "run.ipynb", *typed.split()
        status, screen = run(*command, cwd=tmp_path, PYTHONPATH=light_path)
        cells = nbformat.read(tmp_path / "run.ipynb", 4).cells
        shown = [
            out.get("data", {}).get("text/markdown", "")
            for c in cells
            for out in c.get("outputs", [])
        ]
        assert status == 0, screen
        outputs = [out for cell in cells for out in cell.get("outputs", [])]
        assert "stderr" not in [out.get("name") for out in outputs]  # which JupyterLab shows in red
        (manifest,) = tmp_path.glob("o/manifest.json")
        verdict = json.loads(manifest.read_text())["verdict"]
        texts = printed(nbformat.read(tmp_path / "run.ipynb", 4))
        assert texts[-1].startswith("## Your result") and texts[-1].endswith(f"{verdict}\n")
        assert "".join(texts).count(verdict) == screen.count(verdict) == 1
        return screen, " ".join([*(cell.source for cell in cells), *shown, screen])

    return execute


def test_chapter_5_reports_on_the_users_table(tmp_path, chapter):
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(60, 3)), columns=["a", "b", "01"])
    table.loc[4, "a"] = np.nan
    table.assign(id=range(60), town=np.resize(["Ulm", "Graz"], 60)).to_csv(tmp_path / "t.csv")
    typed = "-p data t.csv -p drop id -p missing drop -p text onehot -p alphas 1.99,2 -p splits 3"
    screen, page = chapter("05_your_data", f"{typed} -r target 01 -p out o")
    assert "59 rows, with 3 features and the target '01'" in screen and "diabetes" not in page
    assert "Noise of scale 0.1 at α = 2 changes" in screen and "and the loss by +" in screen
    results, splits = (
        pd.read_csv(tmp_path / "o" / f"{name}.csv") for name in ("results", "splits")
    )
    gaps = splits.query("noise == 0.1 and alpha == 2")["gap"]
    assert results.loc[1, ["gap", "gap_mean", "gap_se"]].tolist() == pytest.approx(
        [gaps.iloc[0], gaps.mean(), gaps.std() * (1 / 3 + 12 / 47) ** 0.5]
    )


def test_chapter_6_gives_a_verdict_on_the_users_model(tmp_path, chapter):
    gaussian = np.random.default_rng(0).normal(size=(2, 4000, 16))
    unequal = gaussian[1] * np.resize([1, 0.2], (4000, 1))
    layers = {"z": gaussian[0], "$y^": hs.sample_stable(1.6, 4000, 16, rng=0), "x": unequal}
    np.savez(tmp_path / "mine.npz", **layers)
    screen, page = chapter("06_your_model", "-p weights mine.npz -p out o")
    assert "mine.npz. Layers measured: 3" in screen and "MNIST" not in page
    assert "reject a stable law in 1 of 3" in screen and "No output layer" in screen
    assert pd.read_csv(tmp_path / "o" / "results.csv")["layer"].tolist() == list(layers)
    assert (tmp_path / "o" / "layers.png").exists()
