"""A book of two pages, with the real configuration, in a folder with square brackets."""

import re
import shutil

import nbformat
import pytest
from project import ROOT, run
from search import sections

import heavystab as hs

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    root = tmp_path_factory.mktemp("book") / "[2026] seminar"
    for folder in ("book/_ext", "book/_static"):
        shutil.copytree(ROOT / folder, root / folder)
    config = (ROOT / "_config.yml").read_text()
    (root / "_config.yml").write_text(config.replace("notebooks: force", "notebooks: off"))
    (root / "_toc.yml").write_text("root: book/index\nentries:\n- file: book/errata\n")
    welcome = "# Hi\n\nSee [E7](errata.ipynb#E7:-Theorem-6).\n\n## Routes\n\n"
    box = '<div class="alert alert-warning">\n\n**Lemma 13**\n\nIt is false.\n\n</div>\n'
    (root / "book/index.md").write_text(welcome + box)
    (root / "book/stray.md").write_text("# Stray\n")
    text = "# Errata\n\n## E7: Theorem 6\n\nThe *estimate* $\\hat\\alpha$.\n\n## C1: Theorem 4(ii)"
    result = nbformat.v4.new_output("stream", text="itsoutput")
    cells = [
        nbformat.v4.new_markdown_cell(text),
        nbformat.v4.new_code_cell("showncode"),
        nbformat.v4.new_code_cell(
            "hiddencode", metadata={"tags": ["hide-input"]}, outputs=[result]
        ),
    ]
    errata = nbformat.v4.new_notebook(cells=cells, metadata={"language_info": {"name": "python"}})
    nbformat.write(errata, root / "book/errata.ipynb")
    return root


@pytest.fixture(scope="module")
def pages(root):
    status, output = run("jupyter-book", "build", ".", "--warningiserror", cwd=root)
    assert status == 0, output
    return {page.stem: page.read_text() for page in (root / "_build/html/book").iterdir()}


def test_only_the_listed_pages_are_built_and_each_names_the_release(pages):
    assert pages.keys() == {"index", "errata"}
    assert all(f"heavystab {hs.__version__}" in page for page in pages.values())


def test_an_erratum_is_reached_by_its_number_and_by_jupyterlabs_anchor(pages):
    assert 'href="errata.html#e7-theorem-6"' in pages["index"]
    assert all(f'id="{name}"' in pages["errata"] for name in ("e7", "c1", "e7-theorem-6"))


def test_the_search_index_keeps_a_hat_and_a_defined_term(pages):
    (entry,) = [each for each in sections(pages["errata"], "") if "E7" in each["heading"]]
    assert "α̂" in entry["text"] and entry["defined"] == ["estimate"]


@pytest.fixture(scope="module")
def latex(root):
    status, output = run("jupyter-book", "build", ".", "--builder", "latex", cwd=root)
    assert status == 0, output
    return (root / "_build/latex/heavystab.tex").read_text()


def test_the_pdf_leaves_out_the_code_that_the_site_folds_away(pages, latex):
    assert "showncode" in latex and "itsoutput" in latex
    assert "hiddencode" in pages["errata"] and "hiddencode" not in latex


def test_the_pdf_names_the_release_and_has_one_chapter_for_each_page(latex):
    assert rf"\release{{{hs.__version__}}}" in latex
    assert re.findall(r"\\chapter{(.*)}", latex) == ["Welcome", "Errata"]
    assert r"\section{Routes}" in latex


def test_a_false_statement_has_its_own_colour_in_the_pdf(latex):
    assert r"\newenvironment{sphinxclassprinted}" in latex
    assert re.search(r"begin{sphinxuseclass}{printed}\s*\\begin{sphinxadmonition}", latex)
