"""The download button of the built book. Run ``make`` first."""

import re
from pathlib import Path
from urllib.parse import unquote, urlparse

import nbformat
import pytest
from project import CHAPTERS, NOTEBOOKS, ROOT, wait_until

pytestmark = pytest.mark.extended

HTML = ROOT / "_build" / "html"


def links(notebook):
    texts = [cell.source for cell in notebook.cells if cell.cell_type == "markdown"]
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    texts += [output.get("data", {}).get("text/markdown", "") for output in outputs]
    return set(re.findall(r"\]\(((?:[\w.]+[:/.]|#)[^()\s]*)\)", "\n".join(texts)))


def assert_in_the_book(path, anchor):
    assert not anchor or f'id="{anchor}"' in path.read_text(), (path, anchor)
    assert path.is_file() and path.suffix == ".html", path


def save(page, folder):
    """Press the download button, and return the name and the text of the file that it saves."""
    page.locator(".dropdown-download-buttons > button").hover()
    button = page.locator(".btn-download-source-button")
    if page.context.browser.browser_type.name == "chromium":
        with page.expect_download() as saved:
            button.click()
        return saved.value.suggested_filename, saved.value.path().read_text()

    # Playwright drops Firefox's event for a blob. The file is empty until its .part is renamed.
    def written():
        page.wait_for_timeout(100)  # Playwright lets requests through only during its own calls
        return [path for path in folder.glob("*.ipynb") if path.stat().st_size]

    button.click()
    wait_until(written)
    (path,) = written()
    text = path.read_text()
    path.unlink()  # or the next would be numbered
    return path.name, text


@pytest.mark.parametrize("http", [False, True])
def test_the_button_saves_a_chapter_whose_links_lead_back(visit, http, downloads):
    page = visit("notebooks/01_heavy_tails", http=http)
    name, text = save(page, downloads)
    assert name == "01_heavy_tails.ipynb"
    notebook = nbformat.reads(text, as_version=4)
    nbformat.validate(notebook)
    original = nbformat.read(NOTEBOOKS / "01_heavy_tails.ipynb", as_version=4)
    assert len(notebook.cells) == len(original.cells) + 1 and "make lab" in notebook.cells[1].source
    root = page.url.removesuffix("notebooks/01_heavy_tails.html")
    ours = [link for link in links(notebook) if not link.startswith("https:")]
    assert ours and all(link.startswith(root) for link in ours)
    for link in (urlparse(link.removeprefix(root)) for link in ours):
        assert_in_the_book(HTML / unquote(link.path), link.fragment)


@pytest.mark.parametrize("browser", ["chromium"], indirect=True, scope="module")
@pytest.mark.parametrize("name", CHAPTERS)
def test_every_link_of_a_download_is_to_a_section_of_the_book(browser, name):
    download = HTML / "_sources" / "notebooks" / f"{name}.ipynb"
    assert Path(f"{download}.js").is_file()
    for link in map(urlparse, links(nbformat.read(download, as_version=4))):
        if link.scheme != "https":
            assert_in_the_book(download.parent / link.path, link.fragment)


@pytest.mark.parametrize("browser", ["chromium"], indirect=True, scope="module")
def test_a_local_build_has_no_button_for_a_repository(browser):
    chapter = (HTML / "notebooks" / "01_heavy_tails.html").read_text()
    assert not re.findall("launch-buttons|source-repository-button|mybinder|colab", chapter)
