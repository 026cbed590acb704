"""The book as the workflow builds it, with a repository and an address."""

import shutil
import sys
from types import ModuleType

import nbformat
import pytest
import yaml
from IPython.core.inputtransformer2 import TransformerManager
from project import ROOT, run
from publishing import BRANCH
from standalone import add_install_cell, link_to_the_book

pytestmark = pytest.mark.extended

REPOSITORY, ADDRESS = "https://github.com/example/heavystab", "https://example.org/heavystab"
WORKFLOW = yaml.safe_load((ROOT / ".github/workflows/pages.yml").read_text())["jobs"]


def notebook_of(*texts):
    cells = [nbformat.v4.new_markdown_cell(text) for text in texts]
    kernel = {"name": "python3", "display_name": "Python 3", "language": "python"}
    return nbformat.v4.new_notebook(cells=cells, metadata={"kernelspec": kernel})


@pytest.fixture(scope="module")
def published(tmp_path_factory):
    """A book of two pages, with the real configuration."""
    root = tmp_path_factory.mktemp("published")
    for folder in ("book/_ext", "book/_static"):
        shutil.copytree(ROOT / folder, root / folder)
    config = yaml.safe_load((ROOT / "_config.yml").read_text())
    config["execute"]["execute_notebooks"] = "off"
    (root / "_config.yml").write_text(yaml.safe_dump(config))
    (root / "_toc.yml").write_text("root: book/index\nentries:\n- file: notebooks/one\n")
    (root / "book/index.md").write_text("# Hi\n\n## Euler's step\n\nGet the book's repository.\n")
    (root / "notebooks").mkdir()
    chapter = notebook_of("# One\n\nSee [the step](../book/index.md#eulers-step).")
    nbformat.write(chapter, root / "notebooks/one.ipynb")
    (build,) = [step for step in WORKFLOW["build"]["steps"] if step.get("run") == "make"]
    settings = dict(zip(build["env"], (REPOSITORY, ADDRESS), strict=True))
    status, output = run("jupyter-book", "build", ".", "--warningiserror", cwd=root, **settings)
    assert status == 0, output
    return root / "_build/html"


def test_the_pages_link_to_the_repository_colab_and_binder(published):
    welcome = (published / "book/index.html").read_text()
    chapter = (published / "notebooks/one.html").read_text()
    assert f'href="{REPOSITORY}">the book' in welcome and "mybinder" not in welcome
    assert f'href="{REPOSITORY}" target' in chapter
    assert f"google.com/github/example/heavystab/blob/{BRANCH}/notebooks/one.ipynb" in chapter
    assert f"gh/example/heavystab/{BRANCH}?urlpath=lab/tree/notebooks/one.ipynb" in chapter
    assert f"refs/heads/{BRANCH}" in WORKFLOW["chapters"]["steps"][-1]["run"]


def test_a_downloaded_chapter_links_to_a_section_that_exists(published):
    text, install = nbformat.read(published / "_sources/notebooks/one.ipynb", as_version=4).cells
    assert f"]({ADDRESS}/book/index.html#eulers-step)" in text.source
    assert 'id="eulers-step"' in (published / "book/index.html").read_text()
    assert f"git clone {REPOSITORY}" in install.source


def test_only_links_within_the_book_are_rewritten():
    outside = "[a](https://example.org/a.md) rows[0]() steps[1](x)"
    notebook = notebook_of(outside, "[b](two.ipynb) [c](#here)")
    link_to_the_book(notebook, "notebooks/one", "R/")
    assert notebook.cells[0].source == outside
    assert notebook.cells[1].source == "[b](R/notebooks/two.html) [c](R/notebooks/one.html#here)"


@pytest.mark.parametrize("repository", ["", REPOSITORY])
def test_the_first_cell_is_silent_with_heavystab_and_gives_advice_without(repository, tmp_path):
    notebook = notebook_of("# One")
    add_install_cell(notebook, repository)
    code = TransformerManager().transform_cell(notebook.cells[1].source)
    exec(code, {})
    status, output = run(sys.executable, "-I", "-S", "-c", code, cwd=tmp_path)
    assert status and "make lab" in output and repository in output


@pytest.mark.parametrize("restarted", [False, True])
def test_on_colab_the_first_cell_installs_once_and_always_enters_the_folder(monkeypatch, restarted):
    notebook, calls = notebook_of("# One"), []

    class Shell:
        system = calls.append

        def run_line_magic(self, *words):
            calls.append(" ".join(words))

    add_install_cell(notebook, REPOSITORY)
    code = TransformerManager().transform_cell(notebook.cells[1].source)
    with monkeypatch.context() as patch:
        patch.setitem(sys.modules, "google.colab", ModuleType("colab"))
        patch.setattr("importlib.util.find_spec", lambda name: restarted or len(calls) > 1)
        patch.setattr("pathlib.Path.exists", lambda path: restarted)
        exec(code, {"get_ipython": Shell})
    assert [call.split()[0] for call in calls] == (["cd"] if restarted else ["git", "pip", "cd"])
    assert restarted or REPOSITORY in calls[0]
