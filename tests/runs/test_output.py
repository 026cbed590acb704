"""A folder holds the results of one run, and no run overwrites a file that is not its own."""

import json
import re

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from project import NOTEBOOKS, ROOT, run

import heavystab as hs
from heavystab.runs.output import Output
from heavystab.runs.study import run_study
from heavystab.studies.own_data.study import OwnDataStudy
from heavystab.studies.own_model import OwnModelStudy

MANIFEST = {"format": 1, "command": ""}
TABLE = pd.DataFrame({"a": [1]})


def files(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir() if path.is_file()}


@pytest.mark.parametrize(
    ("study", "parameter"), [(OwnDataStudy, "data"), (OwnModelStudy, "weights")]
)
def test_an_input_with_the_name_of_any_result_is_refused_before_any_work(
    tmp_path, study, parameter
):
    for name in study().output().files:
        (tmp_path / name).write_text("mine")
        with pytest.raises(ValueError, match=r"is an input.* Choose another `out`"):
            study(out=tmp_path, **{parameter: tmp_path / name})
    assert {path.read_text() for path in tmp_path.iterdir()} == {"mine"}


def test_another_path_to_the_same_file_is_refused_too(tmp_path):
    out = tmp_path / "out"
    out.mkdir()
    (out / "results.csv").write_text("mine")
    (tmp_path / "link.csv").symlink_to(out / "results.csv")
    (tmp_path / "alias").symlink_to(out)
    for folder, path in [(out, "link.csv"), (tmp_path / "alias", "out/../out/results.csv")]:
        with pytest.raises(ValueError, match="is an input"):
            OwnDataStudy(out=folder, data=tmp_path / path)


def test_a_result_of_another_study_is_safe_as_an_input(tmp_path):
    Output(tmp_path, ["summary"]).write({"summary": TABLE}, {}, MANIFEST)
    with pytest.raises(ValueError, match="is an input"):
        OwnDataStudy(out=tmp_path, data=tmp_path / "summary.csv")


@pytest.mark.parametrize("text", ['{"name": "my web app"}', "[1]", "no JSON"])
def test_a_manifest_that_is_not_ours_is_kept(tmp_path, text):
    (tmp_path / "manifest.json").write_text(text)
    with pytest.raises(ValueError, match="is not from heavystab"):
        OwnDataStudy(out=tmp_path)
    assert files(tmp_path) == {"manifest.json": text.encode()}


def test_a_new_set_replaces_the_whole_of_the_last_and_nothing_else(tmp_path):
    out = tmp_path / "out"
    first = Output(out, ["results", "rows"], ["old"])
    first.write({"results": TABLE, "rows": TABLE}, {"old": Figure()}, MANIFEST)
    (out / "summary.csv").write_text("mine")
    (tmp_path / "far.csv").write_text("mine")
    listed = MANIFEST | {"files": [*first.files, "../far.csv"]}
    (out / "manifest.json").write_text(json.dumps(listed))

    Output(out, ["results"]).write({"results": 2 * TABLE}, {}, MANIFEST)
    assert {path.name for path in out.iterdir()} == {"results.csv", "manifest.json", "summary.csv"}
    assert pd.read_csv(out / "results.csv")["a"][0] == 2 and (tmp_path / "far.csv").exists()


def test_an_interrupted_write_leaves_the_last_set_whole(tmp_path):
    class Interrupted(Figure):
        def savefig(self, *_, **__):
            raise KeyboardInterrupt

    output = Output(tmp_path, ["results"], ["plot"])
    output.write({"results": TABLE}, {"plot": Figure()}, MANIFEST)
    before = files(tmp_path)
    with pytest.raises(KeyboardInterrupt):
        output.write({"results": 2 * TABLE}, {"plot": Interrupted()}, MANIFEST)
    assert files(tmp_path) == before and len(list(tmp_path.iterdir())) == len(before)


def test_a_study_cannot_write_a_file_that_it_did_not_declare(tmp_path):
    with pytest.raises(ValueError, match="The study declares"):
        Output(tmp_path, ["results"]).write({"houses": TABLE}, {}, MANIFEST)
    assert not list(tmp_path.iterdir())


@pytest.mark.slow
def test_other_settings_get_another_default_folder_with_its_manifest(tmp_path, monkeypatch):
    monkeypatch.setenv("HEAVYSTAB_WORKDIR", str(tmp_path))
    for ridge in (0.1, 0.2, "0.2"):
        run_study(OwnDataStudy(ridge=ridge, alphas=2, splits=1))
    manifests = tmp_path.glob("runs/05_your_data/diabetes-*/manifest.json")
    ridges = [json.loads(path.read_text())["settings"]["ridge"] for path in manifests]
    assert sorted(ridges) == [0.1, 0.2]


def test_files_of_one_name_in_two_folders_get_two_default_folders(tmp_path):
    paths = [tmp_path / name / "model.safetensors" for name in ("a", "b")]
    for path in paths:
        path.parent.mkdir()
        path.touch()
    assert len({OwnModelStudy(weights=path).output().out for path in paths}) == 2


@pytest.mark.slow
def test_other_rates_from_python_renew_the_figure_too(tmp_path):
    tiny = {"width": 8, "repeats": 1, "max_steps": 20, "average_steps": 2, "out": tmp_path}
    hs.run_networks(lrs=0.1, **tiny)
    before = files(tmp_path)
    hs.run_networks(lrs=0.2, **tiny)
    after = files(tmp_path)
    assert set(after) == set(before) >= {"figure2.png", "summary.csv", "manifest.json"}
    assert all(after[name] != before[name] for name in after)


def test_the_networks_keep_their_images(tmp_path):
    x, y = np.random.default_rng(0).random((60, 8, 8)), np.arange(60) % 2
    with (tmp_path / "summary.csv").open("wb") as file:
        np.savez(file, x_train=x, y_train=y, x_test=x, y_test=y)
    with pytest.raises(ValueError, match="is an input"):
        hs.run_networks(dataset=tmp_path / "summary.csv", out=tmp_path)


@pytest.mark.slow
def test_the_chapter_keeps_its_input(tmp_path):
    (tmp_path / "results.csv").write_text("mine")
    command = "papermill", NOTEBOOKS / "05_your_data.ipynb", "r.ipynb"
    status, screen = run(*command, "-p", "data", "results.csv", "-p", "out", ".", cwd=tmp_path)
    assert status and "is an input" in screen
    assert (tmp_path / "results.csv").read_text() == "mine"


@pytest.mark.slow
def test_the_contributors_example_is_a_whole_study(tmp_path):
    page = (ROOT / "book" / "contributing.md").read_text()
    example = re.search(r"(?s)## Adding a study.*?```python\n(.*?)```", page)[1]
    (tmp_path / "example.py").write_text(example)
    for _ in range(2):  # the second time, its runs are stored
        status, screen = run("python", "example.py", cwd=tmp_path)
        assert status == 0, screen
    assert "Runs:" not in screen
    (out,) = tmp_path.glob("runs/11_tails/*")
    assert set(files(out)) == {"results.csv", "estimates.png", "estimates.pdf", "manifest.json"}
    results = pd.read_csv(out / "results.csv")
    assert results["estimate"].tolist() == pytest.approx([1.2, 1.5, 1.8], abs=0.1)
