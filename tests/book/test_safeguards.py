"""The chapters print enough for nbval to notice a change in the mathematics."""

import pytest
from project import copy_project, run

pytestmark = pytest.mark.extended


@pytest.fixture
def copy(tmp_path):
    return copy_project(tmp_path / "project")


def test_changing_a_constant_in_the_core_fails_nbval(copy):
    source = copy / "heavystab" / "theory" / "quadrature.py"
    assert "_DECAY = 40.0" in source.read_text()
    source.write_text(source.read_text().replace("_DECAY = 40.0", "_DECAY = 4.0"))
    notebook = "notebooks/02_fourier_stability.ipynb"
    status, output = run("pytest", "--nbval", "-x", notebook, cwd=copy, PYTHONPATH=copy)
    assert status == 1
    assert "Cell outputs differ" in output
