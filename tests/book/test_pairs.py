"""No command loses an edit to either file of a chapter."""

import os
import shutil

import nbformat
import pytest
import refresh_notebooks
from project import NOTEBOOKS, run


@pytest.mark.slow
def test_sync_changes_nothing_whichever_file_is_newer(tmp_path):
    for newer in ("py", "ipynb"):
        copy = tmp_path / newer
        shutil.copytree(NOTEBOOKS, copy, ignore=shutil.ignore_patterns("runs", ".*"))
        before = {path: path.read_bytes() for path in copy.glob("*.*")}
        for path in before:
            os.utime(path, (2e9, 2e9) if path.suffix == f".{newer}" else (1e9, 1e9))
        status, output = run("jupytext", "--quiet", "--sync", *copy.glob("*.py"), cwd=copy)
        assert status == 0, output
        assert {path: path.read_bytes() for path in copy.glob("*.*")} == before


@pytest.mark.parametrize("newer", ["py", "ipynb"])
def test_make_notebooks_takes_the_newer_file_and_keeps_the_others_cells(
    tmp_path, monkeypatch, newer
):
    folder = tmp_path / "notebooks"
    folder.mkdir()
    monkeypatch.setattr(refresh_notebooks, "NOTEBOOKS", folder)
    (folder / "one.py").write_text("# %% [markdown]\n# in the py\n")
    notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_markdown_cell("in the ipynb")])
    nbformat.write(notebook, folder / "one.ipynb")
    older = "py" if newer == "ipynb" else "ipynb"
    os.utime(folder / f"one.{older}", (1e9, 1e9))

    assert refresh_notebooks.newer_half(folder / "one.py").cells[0].source == f"in the {newer}"
    (kept,) = tmp_path.glob("runs/replaced/*.py")
    assert f"in the {older}" in kept.read_text()
