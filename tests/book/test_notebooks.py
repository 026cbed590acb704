"""What nbval cannot see: it passes on a stale pair, and on a cell that was never run."""

import ast
import re

import nbformat
import papermill
import pytest
import yaml
from chapters import printed
from project import CHAPTERS, NOTEBOOKS, ROOT, SUMMARIES
from refresh_notebooks import as_text, parameters_cell

pytestmark = pytest.mark.parametrize("name", CHAPTERS)


def committed(name):
    return nbformat.read(NOTEBOOKS / f"{name}.ipynb", as_version=4)


def code_cells(name):
    return [cell for cell in committed(name).cells if cell.cell_type == "code"]


def test_the_py_is_what_jupytext_writes_for_the_notebook_which_names_no_pair(name):
    source = (NOTEBOOKS / f"{name}.py").read_text()
    assert as_text(committed(name)) == source, f"run: make notebooks ONLY={name}"
    assert "formats" not in committed(name).metadata.get("jupytext", {})


def test_papermill_knows_every_parameter(name):
    cells = [cell for cell in code_cells(name) if "parameters" in cell.metadata.get("tags", [])]
    assigned = [each.targets[0].id for cell in cells for each in ast.parse(cell.source).body]
    assert list(papermill.inspect_notebook(str(NOTEBOOKS / f"{name}.ipynb"))) == assigned


def test_every_cell_was_executed_in_order_and_without_complaint(name):
    cells = code_cells(name)
    assert [cell.execution_count for cell in cells] == list(range(1, len(cells) + 1))
    for output in (output for cell in cells for output in cell.outputs):
        assert output.output_type != "error"
        assert output.get("name") != "stderr"


def test_every_figure_has_alternative_text(name):
    for cell in code_cells(name):
        for output in cell.outputs:
            if "image/png" in output.get("data", {}):
                assert (
                    output.metadata["image/png"]["alt"] == output.data["text/plain"].splitlines()[0]
                )


def test_the_parameters_cell_is_declared_before_it_and_read_after_it(name):
    cells = code_cells(name)
    if name in SUMMARIES:  # it has nothing to vary
        assert not any("parameters" in cell.metadata.get("tags", []) for cell in cells)
        return
    (index,) = [i for i, cell in enumerate(cells) if "parameters" in cell.metadata.get("tags", [])]
    assigned = [statement.targets[0].id for statement in ast.parse(cells[index].source).body]
    if from_the_study := parameters_cell(cells[index - 1].source):
        assert cells[index].source == from_the_study, f"run: make notebooks ONLY={name}"
    else:
        declared = re.findall(r'"(.*?)"', cells[index - 1].source.split("nb.Parameters(")[1])
        assert sorted(" ".join(declared).split()) == sorted(assigned)
    assert re.search(r"parameters\.(read|values)\(globals\(\)\)", cells[index + 1].source)


def test_the_prose_needs_no_markup_that_jupyterlab_would_show_raw(name):
    prose = "\n".join(cell.source for cell in committed(name).cells if cell.cell_type == "markdown")
    assert not re.findall(r"^:::|^```\{|\{[a-z:]+\}`", prose, re.MULTILINE)


def test_the_chapter_ends_with_solved_exercises(name):
    ending = (NOTEBOOKS / f"{name}.py").read_text().partition("# ## Exercises\n")[2]
    questions = re.findall(r"^# \*\*\d\. ", ending, re.MULTILINE)
    assert len(questions) == ending.count("<summary>Solution") == ending.count("</details>")
    assert len(questions) in ({0} if name in SUMMARIES else {3, 4})


def test_the_chapter_is_in_the_book(name):
    parts = yaml.safe_load((ROOT / "_toc.yml").read_text())["parts"]
    assert {"file": f"notebooks/{name}"} in [entry for part in parts for entry in part["chapters"]]


def test_the_imports_are_in_view(name):
    for cell in code_cells(name):
        if "import heavystab as hs" in cell.source:
            assert not cell.metadata.get("tags")


def test_no_check_of_ours_can_stop_a_reader(name):
    tree = ast.parse((NOTEBOOKS / f"{name}.py").read_text())
    for node in ast.walk(tree):
        assert not isinstance(node, ast.Assert), f"line {node.lineno}: print the number instead"
        if isinstance(node, ast.Call):
            assert "assert" not in ast.unparse(node.func), f"line {node.lineno}"


def test_every_printed_comparison_with_the_library_agrees(name):
    text = "".join(printed(committed(name)))
    assert not re.findall(r"library.*: False", text)
