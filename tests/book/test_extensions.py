"""A book of two pages, with the real configuration, in a folder with square brackets."""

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
    (root / "book/index.md").write_text("# Hi\n\nSee [E7](errata.ipynb#E7:-Theorem-6).\n")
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


def test_the_pdf_leaves_out_the_code_that_the_site_folds_away(root, pages):
    status, output = run("jupyter-book", "build", ".", "--builder", "latex", cwd=root)
    assert status == 0, output
    source = (root / "_build/latex/heavystab.tex").read_text()
    assert "showncode" in source and "itsoutput" in source
    assert "hiddencode" in pages["errata"] and "hiddencode" not in source
