"""The chapters that run a study, with other parameters and with their visible cells edited."""

import re

import jupytext
import numpy as np
import pytest
from project import NOTEBOOKS

from heavystab import notebook as nb
from heavystab.studies.causes.study import CauseStudy

pytestmark = pytest.mark.extended

PARAMETERS = {
    "03_synthetic": {"dims": 5, "ranges": 1, "alphas": 1.5, "population": 200, "n": 50}
    | {"repeats": 3, "exact_sets": 0},
    "04_nets": {"width": 16, "lrs": 0.1, "repeats": 1, "train_images": 100, "max_steps": 5},
    "05_your_data": {"splits": 2, "alphas": "1.5,2", "ridges": 1},
    "06_your_model": {"weights": "mine.npz"},
    "10_causes": {"alphas": 2, "splits": 2, "repeats": 4, "steps": 5, "width": 2},
}
# Each edit is the old text and the new. Then comes some text that the edited chapter must print.
EDITS = {
    "03_synthetic": (
        {
            "SGD(1.2, noise=0.1, eta=0.1, horizon=3000)": "SGD(1.25, 0.2, 0.05, horizon=300)",
            "dimension = 100": "dimension = 10",
            "training_rows = 1000": "training_rows = 800",
            "in range(100)": "in range(4)",
            "points = 400": "points = 300",
            '"q75": 0.75}': '"q90": 0.9}',
        },
        "| gap | q25 | median | q90 |",
    ),
    "04_nets": (
        {
            "lr = 0.1": "lr = 0.3",
            "alpha = 1.3": "alpha = 1.7",
            "= 2048, 64": "= 512, 32",
        },
        "α = 1.7, one draw for each row",
    ),
    "05_your_data": ({"study.algorithm(2)": "study.algorithm(1.5)"}, "| noise at α = 1.5 |"),
    "06_your_model": ({"count = 20": "count = 3", "(128, 8192)": "(50, 60, 70)"}, "of 3 are"),
    "10_causes": (
        {'"alpha": 1.8': '"alpha": 1.3', "(0, study.width)": "(0, 3)", "pairs = 20": "pairs = 2"},
        "Width 3: all 153 weights agree to 0.01: True",
    ),
}


@pytest.fixture
def as_in_jupyterlab(monkeypatch, tmp_path, no_workers):
    """Print what a cell would display. A figure is its alternative text."""
    monkeypatch.chdir(tmp_path)
    (tmp_path / "notebooks").symlink_to(NOTEBOOKS)
    monkeypatch.setenv("HEAVYSTAB_WORKDIR", str(tmp_path))
    monkeypatch.setenv("JPY_SESSION_NAME", "chapter.ipynb")
    monkeypatch.setattr("heavystab.notebook.display.display", lambda shown: print(shown.data))
    monkeypatch.setattr(nb, "show", lambda fig, alt: print(alt))
    monkeypatch.setattr(nb, "slider", lambda fig, update, label, values, start, alt: update(start))
    monkeypatch.setattr("heavystab.runs.output.Output.write", lambda *files: None)
    np.savez("mine.npz", layer=np.random.default_rng(0).normal(size=(200, 16)))


@pytest.mark.parametrize("name", PARAMETERS)
def test_an_edited_chapter_agrees_with_itself_and_ends_with_the_users_result(
    name, as_in_jupyterlab, capsys
):
    cells = [c for c in jupytext.read(NOTEBOOKS / f"{name}.py").cells if c.cell_type == "code"]
    edits, expected = EDITS[name]
    for old, new in edits.items():
        (cell,) = [cell for cell in cells if old in cell.source]
        assert not cell.metadata.get("tags") or cell.metadata.tags == ["nbval-ignore-output"]
        cell.source = cell.source.replace(old, new)

    variables = {}
    for cell in cells:
        exec(cell.source, variables)
        if "parameters" in cell.metadata.get("tags", []):
            variables |= PARAMETERS[name]

    page, in_red = capsys.readouterr()
    assert not in_red
    assert expected in page and not re.findall(r".*(?:: False|\bnan\b).*", page)
    chapter, result = page.split("## Your result\n")
    verdict = variables["report"].verdict
    assert result.count(verdict) == 1 and verdict not in chapter
    assert "Not answered yet" in chapter and "Not answered yet" not in result
    assert not re.findall("Five fresh sets|At a = 8|too small to resolve", page)


def test_the_default_result_and_its_remark_stay_in_place_wherever_the_run_is_made(
    as_in_jupyterlab, capsys
):
    parameters = nb.Parameters(CauseStudy)
    parameters.read(CauseStudy.defaults() | {"workers": 1, "out": "elsewhere"})
    parameters.show_if_default(lambda: print("result"), "remark")
    parameters.show_if_own(lambda: print("again"))
    assert capsys.readouterr().out == "result\nremark\n"
