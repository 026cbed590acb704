"""A student who changes a parameter, or runs a cell again, gets numbers. Run `make curious`."""

import copy
import re

import nbformat
import pytest
from nbclient import NotebookClient
from papermill.parameterize import parameterize_notebook
from project import CHAPTERS, NOTEBOOKS, environment

pytestmark = pytest.mark.curious

FEW = {"samples": 100, "seed": 1}
ANY_TAIL = [FEW | {"alpha": 0.2}, FEW | {"alpha": 1}, FEW | {"alpha": 2}]
FINITE_LOSS = [FEW | {"alpha": 1.001}, FEW | {"alpha": 2}]
FEW_SETS = {"population": 50, "n": 5, "repeats": 1, "exact_sets": 2, "test_points": 1}
FEW_STEPS = {"repeats": 1, "train_images": 10, "max_steps": 1, "average_steps": 1, "batch_sizes": 1}
FEW_TWINS = {"splits": 2, "repeats": 8}
# The ends of each chapter's ranges, at small sizes.
ENDS = {
    "00": [],
    "01": [{"alpha": 0.2}, {"alpha": 1}, {"alpha": 2, "seed": 1}],
    "02": FINITE_LOSS,
    "03": [
        FEW_SETS | {"dims": 1, "alphas": "0.1,2", "ranges": "1e-6,1e6", "steps": 1, "p": 0.01},
        FEW_SETS | {"dims": 8, "alphas": "0.1,2", "eta": 1e-12, "loss": "squared", "seed": 1},
    ],
    "04": [FEW_STEPS | {"width": 4, "lrs": "1e-9"}, FEW_STEPS | {"width": 64, "lrs": "1e9"}],
    "05": [
        {"noise": 0, "splits": 1},
        {"noise": 1e30, "p": 0.01, "alphas": "0.1,2", "splits": 2},
        {"p": 100, "eta": 0.1, "horizon": 1, "momentum": 0.99, "standardise": True},
    ],
    "06": [{"axis": "columns", "seed": 1}],
    "07": [FEW | {"repeats": 2}],
    "08": ANY_TAIL,
    "09": [{"alpha": 1.001}, {"alpha": 2}],
    "10": [FEW_TWINS | {"alphas": 2, "n": 2, "width": 1, "steps": 1}],
    "11": FINITE_LOSS,
    "appendix_a": ANY_TAIL,
    "appendix_b": ANY_TAIL,
    "appendix_c": ANY_TAIL,
    "appendix_d": FINITE_LOSS,
    "appendix_e": FINITE_LOSS,
    "appendix_f": FINITE_LOSS,
    "appendix_g": FINITE_LOSS,
    "appendix_h": [{"alpha": 1.001}, {"alpha": 2}],
    "appendix_i": [FEW | {"repeats": 2}],
    "errata": [],
}
CASES = [
    pytest.param(name, values, id=f"{start}-{number}")
    for start, ends in ENDS.items()
    for name in CHAPTERS
    if name.startswith(start)
    for number, values in enumerate(ends)
]


def chapter(name):
    notebook = nbformat.read(NOTEBOOKS / f"{name}.ipynb", as_version=4)
    notebook.metadata.papermill = {}
    for cell in notebook.cells:
        cell.metadata.setdefault("tags", [])
    return notebook


def faults(notebook, folder):
    """Run a notebook, and return each error, warning and NaN that its reader would see."""
    variables = environment(HEAVYSTAB_WORKDIR=folder, CUDA_VISIBLE_DEVICES="")
    NotebookClient(notebook, allow_errors=True).execute(cwd=NOTEBOOKS, env=variables)
    found = []
    for cell in notebook.cells:
        for output in cell.get("outputs", []):
            data = output.get("data", {})
            text = output.get("text") or data.get("text/markdown") or data.get("text/plain", "")
            if output.output_type == "error":
                found.append((cell.source[:60], f"{output.ename}: {output.evalue}"))
            elif output.get("name") == "stderr" or re.search(r"(?<![\w.])nan\b", text):
                found.append((cell.source[:60], text[:300]))
    return found


def test_every_chapter_has_its_ends():
    assert len(ENDS) == len(CHAPTERS)


@pytest.mark.parametrize(("name", "values"), CASES)
def test_a_chapter_gives_numbers_at_the_ends_of_its_ranges(name, values, tmp_path):
    notebook = parameterize_notebook(chapter(name), values, kernel_name="python3")
    assert faults(notebook, tmp_path) == []


@pytest.mark.parametrize("name", CHAPTERS)
def test_each_visible_cell_can_be_run_again_after_run_all(name, tmp_path):
    notebook = chapter(name)
    for cell in reversed(notebook.cells.copy()):
        is_in_view = not {"remove-input", "remove-cell", "parameters"} & set(cell.metadata.tags)
        if cell.cell_type == "code" and is_in_view:
            again = copy.deepcopy(cell)
            again.id += "-again"
            notebook.cells.append(again)
    assert faults(notebook, tmp_path) == []
