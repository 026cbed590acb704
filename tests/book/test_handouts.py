"""The student edition. nbval runs each solution in its exercise's blank."""

import ast
import re
import sys
import zipfile
from itertools import pairwise

import handouts
import nbformat
import pytest
from chapters import functions_of
from project import CHAPTERS, NOTEBOOKS, SUMMARIES, run

import heavystab as hs
from heavystab.notebook.exercises import answers, verdict

WITH_EXERCISES = [name for name in CHAPTERS if name not in SUMMARIES]


def tagged(notebook, tag):
    return [cell for cell in notebook.cells if tag in cell.metadata.get("tags", [])]


def chapter(name):
    return nbformat.read(NOTEBOOKS / f"{name}.ipynb", as_version=4)


@pytest.fixture(scope="module")
def edition(tmp_path_factory):
    folder = tmp_path_factory.mktemp("edition")
    handouts.write(folder / "handouts")
    zipfile.ZipFile(folder / "handouts.zip").extractall(folder / "student")
    return folder / "student" / "handouts"


@pytest.mark.parametrize("name", WITH_EXERCISES)
def test_every_exercise_has_a_difficulty_and_one_that_computes_has_a_check(name):
    ending = (NOTEBOOKS / f"{name}.py").read_text().partition("# ## Exercises\n")[2]
    for exercise in re.split(r"^# \*\*\d\. ", ending, flags=re.MULTILINE)[1:]:
        assert re.match(r"[^*]+\*\* \((easy|medium|hard)\)\. ", exercise)
        assert not exercise.startswith("Compute") or "nb.check(" in exercise


def exercises(name):
    """Each computing exercise, as its question with the solution, and the reader's cell."""
    cells = chapter(name).cells
    return [pair for pair in pairwise(cells) if "exercise" in pair[1].metadata.get("tags", [])]


def test_each_exercise_has_its_own_key_which_its_solution_states_and_no_cell_shows():
    numbers = []
    for name in WITH_EXERCISES:
        for question, cell in exercises(name):
            (number,) = re.findall(r'nb.check\(\w+, "(.*)"\)', cell.source)
            assert question.source.startswith(f"**{number.partition('.')[2]}. ")
            (stated,) = re.findall(r"\*\*Answer:\*\* (.*)", question.source)
            assert verdict(ast.literal_eval(stated), **answers()[number]) == "Right."
            assert cell.outputs[-1].text.splitlines()[-1].startswith("Not answered yet")
            numbers.append(number)
    assert sorted(numbers) == sorted(answers())


def test_chapter_4s_solutions_are_right_although_make_test_gives_it_to_no_nbval(solved):
    ((question, cell),) = exercises("04_nets")
    namespace = vars(functions_of("04"))
    exec(solved(question.source, cell.source), namespace)
    assert namespace["estimates"] == pytest.approx([2, 1.6], rel=0.04)


@pytest.mark.parametrize("name", WITH_EXERCISES)
def test_a_handout_keeps_the_questions_and_no_solution(edition, name):
    student = nbformat.read(edition / "notebooks" / f"{name}.ipynb", as_version=4)
    nbformat.validate(student)
    text, whole = (
        "\n".join(cell.source for cell in each.cells) for each in (student, chapter(name))
    )
    answers = re.findall(r"Solution</summary>(.*?)</details>", whole, re.DOTALL)
    assert text.count("*Your answer:*") == len(answers) >= 3
    assert not [answer for answer in answers if answer.strip() in text]
    assert "**Answer:**" not in text and not list(edition.glob("notebooks/*.py"))


def test_the_links_of_the_edition_stay_within_it(edition):
    for page in [*edition.glob("notebooks/*.ipynb"), edition / "book/start.md"]:
        for target in re.findall(r"\]\(([\w./]+\.(?:ipynb|md))", page.read_text()):
            assert (page.parent / target).exists(), (page.name, target)


@pytest.mark.extended
def test_a_handout_runs_from_top_to_bottom_on_the_editions_own_module(edition, light_path):
    command = (sys.executable, "-m", "papermill", "appendix_b_finite_time.ipynb", "run.out.ipynb")
    status, output = run(*command, cwd=edition / "notebooks", PYTHONPATH=f"{edition}:{light_path}")
    assert status == 0, output
    done = edition / "notebooks" / "run.out.ipynb"
    (first, *_) = tagged(nbformat.read(done, as_version=4), "exercise")
    done.unlink()
    assert first.outputs[-1].text.startswith("Not answered yet")


def test_no_cell_of_a_handout_needs_a_name_that_only_a_solution_defines(edition):
    status, output = run("ruff", "check", "--isolated", "--select=F821", "notebooks", cwd=edition)
    assert status == 0, output


def test_the_manual_of_the_edition_is_plain_markdown_with_the_whole_api(edition):
    for page in edition.glob("book/*.md"):
        assert not re.findall(r"^```\{|^\.\. auto|\{func\}", page.read_text(), re.MULTILINE), page
    api = (edition / "book/api.md").read_text()
    for name in [*hs.__all__, "pytorch.add_stable_noise", "Law.sample", "printed.lemma_3"]:
        assert f"#### `heavystab.{name}" in api
    assert "`heavystab.abs_moment(p, alpha, scale=1.0)`" in api


def test_a_plain_make_in_the_edition_opens_the_light_install(edition):
    status, output = run("make", "--dry-run", cwd=edition)
    assert status == 0, output
    assert "requirements-light.txt" in output and "jupyter-lab" in output
    assert "requirements.txt" not in output


@pytest.mark.extended
@pytest.mark.parametrize("name", ["04_nets", "06_your_model", "10_causes", "appendix_i_tail_index"])
def test_a_chapter_that_needs_the_full_install_says_so_first(edition, light_path, name):
    assert "needs the full install" in chapter(name).cells[0].source
    command = (sys.executable, "-m", "papermill", f"{name}.ipynb", "-")
    status, output = run(*command, cwd=edition / "notebooks", PYTHONPATH=light_path)
    assert status != 0 and "Run `make install`" in output
