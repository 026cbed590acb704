"""The student edition. nbval reruns each solution, and compares its verdict with the stored one."""

import ast
import re
import sys
import zipfile

import handouts
import nbformat
import pytest
from project import CHAPTERS, NOTEBOOKS, SUMMARIES, run

import heavystab as hs
from heavystab import notebook as nb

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


@pytest.mark.parametrize("name", WITH_EXERCISES)
def test_every_solution_passes_its_check(name):
    solutions = tagged(chapter(name), "solution")
    assert solutions
    for cell in solutions:
        assert cell.outputs[-1].text.splitlines()[-1] == "Right."
        assert "nbval-ignore-output" not in cell.metadata.tags


@pytest.mark.parametrize("name", WITH_EXERCISES)
def test_no_starter_passes_but_its_sealed_check_knows_the_key(edition, name, capsys):
    student = nbformat.read(edition / "notebooks" / f"{name}.ipynb", as_version=4)
    pairs = zip(tagged(student, "starter"), tagged(chapter(name), "solution"), strict=True)
    for starter, solution in pairs:
        *given, blank, check = map(ast.unparse, ast.parse(starter.source).body)
        assert not starter.outputs and "nb.check" not in "".join(given)
        key = ast.literal_eval(ast.parse(solution.source).body[-1].value.args[1])
        for answer in (
            "...",
            key,
            12345.6 if isinstance(key, int | float) else [12345.6] * len(key),
        ):
            exec(f"{blank.replace('...', str(answer))}\n{check}", {"nb": nb})
        unanswered, right, wrong = capsys.readouterr().out.splitlines()
        assert unanswered.startswith("Not answered") and right == "Right."
        assert re.fullmatch(r"Not yet.*Hint: .{20,}", wrong)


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
    assert not tagged(student, "solution") and not list(edition.glob("notebooks/*.py"))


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
    (first, *_) = tagged(nbformat.read(done, as_version=4), "starter")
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


def test_a_solution_without_a_check_is_refused():
    with pytest.raises(ValueError, match="Your part"):
        handouts.starter("x = 1\nnb.check(x, 1, hint='One.')")
    with pytest.raises(ValueError, match=r"nb\.check"):
        handouts.starter("# Your part: x.\nx = 1\nprint(x)")
