"""The chapters print enough for nbval to notice a change in the mathematics."""

import pytest
from project import copy_project, run

pytestmark = pytest.mark.extended


@pytest.fixture
def copy(tmp_path):
    return copy_project(tmp_path / "project")


@pytest.mark.parametrize(
    ("file", "old", "new", "chapter"),
    [
        ("heavystab/theory/quadrature.py", "_DECAY = 40.0", "_DECAY = 4.0", "02"),
        ("heavystab/theory/stable.py", "np.full(shape, np.log(2))", "np.zeros(shape)", "01"),
        ("notebooks/01_heavy_tails.ipynb", "(z**2) / 4)", "(z**2) / 2)", "01"),
        (
            "notebooks/02_fourier_stability.ipynb",
            "stretched / stretched[-1]",
            "stretched[-1] / stretched",
            "02",
        ),
    ],
    ids=["a constant", "the Gaussian's variance", "a slider's Gaussian", "the main slider"],
)
def test_a_change_in_the_mathematics_fails_nbval(copy, file, old, new, chapter):
    source = copy / file
    assert old in source.read_text()
    source.write_text(source.read_text().replace(old, new))
    (notebook,) = copy.glob(f"notebooks/{chapter}*.ipynb")
    status, output = run("pytest", "--nbval", "-x", notebook, cwd=copy, PYTHONPATH=copy)
    assert status == 1
    assert "Cell outputs differ" in output


def test_a_wrong_solution_fails_nbval(copy):
    notebook = copy / "notebooks/01_heavy_tails.ipynb"
    assert "2 * error.sf(1)" in notebook.read_text()
    notebook.write_text(notebook.read_text().replace("2 * error.sf(1)", "error.sf(1)"))
    status, output = run("pytest", "--nbval", "-x", notebook, cwd=copy, PYTHONPATH=copy)
    assert status == 1
    assert "AssertionError" in output
