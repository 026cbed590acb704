"""The built book, opened from disk in each browser. Run ``make`` first."""

import re
import zipfile
from urllib.parse import unquote, urlparse

import pytest
import yaml
from playwright.sync_api import expect
from project import CHAPTERS, NOTEBOOKS, ROOT

pytestmark = pytest.mark.extended

HTML = ROOT / "_build" / "html"
TOC = yaml.safe_load((ROOT / "_toc.yml").read_text())
PAGES = [TOC["root"], *(entry["file"] for part in TOC["parts"] for entry in part["chapters"])]
SLIDERS = [name for name in CHAPTERS if "hs-slider" in (NOTEBOOKS / f"{name}.ipynb").read_text()]
CHROMIUM_ONLY = pytest.mark.parametrize("browser", ["chromium"], indirect=True, scope="module")
PHONE = {"width": 375, "height": 700}
# Firefox takes several times as long over a page, so it gets those with the most of each kind.
IN_FIREFOX = ["notebooks/02_fourier_stability", "notebooks/errata", "book/running"]
VISITS = [("chromium", name) for name in PAGES] + [("firefox", name) for name in IN_FIREFOX]

# The text of each thing that its box cuts off, unless the box scrolls and says that it does.
CLIPPED = """() => [...document.querySelectorAll("article :is(mjx-math, table, img, [role=img])")]
    .filter(thing => {
        let box = thing.parentElement;
        while (box.parentElement && getComputedStyle(box).overflowX == "visible")
            box = box.parentElement;
        const cut = thing.getBoundingClientRect().width > box.getBoundingClientRect().width + 2;
        const sign = getComputedStyle(box, "::before").content.includes("Scroll");
        const scrolls = getComputedStyle(box).overflowX == "auto";
        return thing.checkVisibility() && cut && !(sign && scrolls);
    }).map(thing => thing.alt ?? thing.parentElement.textContent)"""
# Each number such as 1e-05 that lies on two lines.
BROKEN_NUMBERS = r"""() => {
    const article = document.querySelector("article");
    const texts = document.createTreeWalker(article, NodeFilter.SHOW_TEXT);
    const broken = [], range = new Range();
    while (texts.nextNode())
        for (const match of texts.currentNode.data.matchAll(/\de-\d/g)) {
            range.setStart(texts.currentNode, match.index);
            range.setEnd(texts.currentNode, match.index + 4);
            if (new Set([...range.getClientRects()].map(line => line.top)).size > 1)
                broken.push(texts.currentNode.data);
        }
    return broken;
}"""
# Each paragraph in which a stop or a comma has fallen to the line below its formula.
STRANDED = """() => [...document.querySelectorAll("article span.math:not(.scrolls)")]
    .filter(formula => {
        if (!/^[.,]/.test(formula.nextSibling?.nodeValue)) return false;
        const stop = new Range();
        stop.setStart(formula.nextSibling, 0);
        stop.setEnd(formula.nextSibling, 1);
        return stop.getBoundingClientRect().left < formula.getBoundingClientRect().right - 2;
    }).map(formula => formula.parentElement.textContent)"""


def fitted(page):
    """Wait until the formulas are set, and the page has been fitted to its width."""
    page.wait_for_function("document.documentElement.dataset.fitted == innerWidth")
    return page


@pytest.mark.parametrize(("browser", "name"), VISITS, indirect=["browser"], scope="module")
def test_formulas_render_links_resolve_and_nothing_overflows_a_phone(visit, name):
    page = fitted(visit(name, viewport=PHONE))
    page.evaluate("document.querySelectorAll('details.solution').forEach(box => box.open = true)")
    page.evaluate("new Promise(done => setTimeout(() => requestAnimationFrame(done)))")
    assert not page.evaluate(CLIPPED)
    room = "all => all.map(box => box.scrollWidth - box.clientWidth)"
    assert all(page.locator(".scrolls").evaluate_all(room))  # no sign where there is no more
    assert not page.evaluate(BROKEN_NUMBERS)
    assert not page.evaluate(STRANDED)
    expect(page.locator("article .math:not(:has(mjx-container))")).to_have_count(0)
    assert not page.locator('mjx-merror, mjx-container [style*="color: red"]').all_inner_texts()
    prose = page.locator("article p:not(:has(code))").all_inner_texts()
    assert not [text for text in prose if "$" in text or "**" in text]
    assert page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"]
    assert page.evaluate("[...document.images].every(image => image.naturalWidth && image.alt)")
    for link in map(urlparse, set(page.evaluate("[...document.links].map(link => link.href)"))):
        if link.scheme == "file":
            target = ROOT / unquote(link.path)
            assert target.is_file(), link.geturl()
            if link.fragment:
                assert f'id="{unquote(link.fragment)}"' in target.read_text(), link.geturl()


def test_a_formula_wider_than_a_phone_shrinks_or_scrolls_with_a_sign(visit):
    page = fitted(visit("book/notation"))
    page.evaluate(r"""() => {
        const sum = terms => "{" + "x+".repeat(terms) + "y}";
        document.querySelector("article").insertAdjacentHTML("afterbegin", `
            <p>Inline <span id="near" class="math">\\(${sum(10)}\\)</span>
            and <span id="inline" class="math">\\(${sum(18)}\\)</span></p>
            <div id="display" class="math">\\[${sum(18)}\\]</div>`);
        return MathJax.typesetPromise();
    }""")
    width = page.locator("#near mjx-math").bounding_box()["width"]
    page.set_viewport_size(PHONE | {"width": int(width)})  # so only the margins are in its way
    assert not fitted(page).evaluate(CLIPPED)
    scroll = "box => (box.scrollLeft = 1000, box.scrollLeft > 0)"
    moved = [page.locator(box).evaluate(scroll) for box in ("#near", "#inline", "#display")]
    assert moved == [False, True, True]


@CHROMIUM_ONLY
def test_a_phone_shows_legends_and_meanings(visit):
    page = fitted(visit("notebooks/01_heavy_tails", viewport=PHONE))
    scales = page.locator(".cell_output a img:visible").evaluate_all(
        "all => all.map(image => image.clientWidth / parseFloat(image.style.width))"
    )
    assert min(scales) * 9 * 88 / 72 > 7  # pixels, for 9 points at 88 pixels to the inch
    assert page.locator(".figure-frame.scrolls").count()
    assert not page.locator("a .figure-frame").count()  # or the hint to scroll would be a link
    page = fitted(visit("book/index", viewport=PHONE))
    assert page.locator(".figure-frame.scrolls img").bounding_box()["width"] > 600
    page = fitted(visit("book/running", viewport=PHONE))
    meanings = page.locator("table:has(th:has-text('Meaning')) td:last-child").evaluate_all(
        "all => all.map(cell => cell.getBoundingClientRect().toJSON())"
    )
    assert meanings and all(box["right"] <= PHONE["width"] for box in meanings)


@CHROMIUM_ONLY
def test_each_erratum_answers_to_its_number(visit):
    page = fitted(visit("notebooks/errata", "#e7"))
    assert 0 < page.locator("#e7 ~ h3").bounding_box()["y"] < 200
    entries = page.locator("article h3").filter(has_text=re.compile(r"^[EC]\d+:")).all_inner_texts()
    assert len(entries) >= 18
    for entry in entries:
        assert page.locator(f"#{entry.split(':')[0].lower()} ~ h3").inner_text() == entry


@CHROMIUM_ONLY
def test_the_api_page_shows_types_and_legible_defaults(visit):
    page = visit("book/api", "#heavystab.stability", color_scheme="dark")
    ink = "element => getComputedStyle(element).color"
    default, name = (page.locator(f"dt:target {part}").first for part in (".default_value", ".n"))
    assert default.evaluate(ink) == name.evaluate(ink)
    # Sphinx reads the attributes "low, high" as one named high, of the type "low,".
    assert not page.locator("dl.field-list li", has_text=re.compile(r"^\w+ \(\w+,\)")).count()


# A query, and where one of its first three results must lead.
SEARCHES = {
    "surrogate loss": "02_fourier_stability.html#the-surrogate-loss",
    "Figure 1": "03_synthetic.html",
    "Fig. 2": "04_nets.html#figure-2",
    "Levy": "01_heavy_tails.html#levy-paths",
    "generalization": "02_fourier_stability.html",
    "generalisation": "02_fourier_stability.html",
    "learning rate": "api.html#learning-rates-of-the-presets",
    "Lemma 13": "appendix_e_many_dimensions.html#lemma-13",
    "erratum E1": "errata.html#e1-lemma-13",
    "caveat C4": "errata.html#c4-lemma-12",
    "tail index": "01_heavy_tails.html#stable-laws",
    "α̂": "04_nets.html",
    "hs.read_table": "api.html#heavystab.read_table",
}


def test_a_search_ranks_the_right_section_high(visit):
    page = visit("search", "?q=%3Cimg+src%3Dnowhere%3E")
    expect(page.locator(".search-summary")).to_contain_text("No section")
    for query, place in SEARCHES.items():
        page.evaluate("query => Search.query(query)", query)
        links = page.locator("ul.search a").evaluate_all("all => all.map(a => a.pathname + a.hash)")
        assert any(place in link for link in links[:3]), (query, links)


@pytest.mark.parametrize("http", [False, True])
def test_a_search_reaches_its_section_and_marks_the_words(visit, http):
    page = visit("search", "?q=levy+path", http=http)
    first = page.locator("ul.search li").first
    assert first.locator("mark").first.inner_text() == "Lévy paths"
    first.get_by_role("link").click()
    page.wait_for_url("**/01_heavy_tails.html*")
    heading = fitted(page).locator("#levy-paths > h2")
    assert heading.locator("mark").all_inner_texts() == ["Lévy paths"]
    assert 0 < heading.bounding_box()["y"] < 200


def shown(slider):
    """Return a slider's position, its caption and its curves."""
    curves = slider.locator("path").evaluate_all("all => all.map(p => p.getAttribute('d'))")
    assert all(curves)
    return slider.locator("input").input_value(), slider.locator("output").inner_text(), (*curves,)


@pytest.mark.parametrize(
    ("browser", "name"),
    [(browser, name) for browser, name in VISITS if name.split("/")[1] in SLIDERS],
    indirect=["browser"],
    scope="module",
)
def test_a_slider_follows_the_keyboard(visit, name):
    page = fitted(visit(name))
    sliders = page.locator(".hs-slider").all()
    assert sliders
    for slider in sliders:
        seen = set()
        for key in ("Home", "ArrowRight", "End"):
            slider.get_by_role("slider").press(key)
            seen |= set(shown(slider))
        assert len(seen) == 9 and name in page.url


def test_after_back_a_sliders_handle_agrees_with_its_picture(visit):
    page = fitted(visit("notebooks/01_heavy_tails"))
    slider = page.locator(".hs-slider").first
    at_first = shown(slider)
    slider.get_by_role("slider").press("End")
    moved = shown(slider)
    page.goto(page.url.replace("notebooks/01_heavy_tails", "book/bibliography"))
    page.go_back()
    fitted(page)
    assert shown(slider) in (at_first, moved)


@CHROMIUM_ONLY  # Playwright cannot switch off Firefox's scripts
@pytest.mark.parametrize("name", SLIDERS)
def test_a_slider_is_a_picture_without_scripts(visit, name):
    page = visit(f"notebooks/{name}", java_script_enabled=False)
    sliders = page.locator(".hs-slider").all()
    assert sliders
    for slider in sliders:
        expect(slider.locator("img")).to_be_visible()
        expect(slider.locator("input")).to_have_count(0)


@CHROMIUM_ONLY  # nor have it print
def test_the_dark_theme_prints_dark_text(visit):
    page = visit("book/notation", color_scheme="dark")
    ink = "Number(getComputedStyle(document.querySelector('article p')).color.match(/\\d+/))"
    page.evaluate(f"addEventListener('beforeprint', () => window.printed = {ink})")
    page.pdf(page_ranges="1")
    assert page.evaluate("printed") < 80 < 180 < page.evaluate(ink)


def test_a_solution_opens_with_its_code(visit):
    solution = visit("notebooks/01_heavy_tails").locator("details.solution").nth(1)
    expect(solution.locator(".highlight-python")).to_be_hidden()
    solution.locator("summary").click()
    expect(solution.locator(".highlight-python")).to_be_visible()


def test_the_menu_works_at_phone_width(visit):
    page = visit("book/index", viewport=PHONE)
    link = page.locator(".bd-docs-nav").get_by_role("link", name="Errata")
    expect(link).not_to_be_in_viewport()
    page.locator(".primary-toggle:visible").first.click()
    link.click()
    page.wait_for_url("**/errata.html")
    fitted(page).locator(".secondary-toggle:visible").first.click()
    page.locator("dialog[open] a[href^='#']").first.click()
    assert urlparse(page.url).fragment and not page.locator("dialog[open]").count()


@CHROMIUM_ONLY
@pytest.mark.parametrize("name", CHAPTERS)
def test_each_chapter_can_be_downloaded_as_a_notebook(browser, name):
    assert f"_sources/notebooks/{name}.ipynb" in (HTML / f"notebooks/{name}.html").read_text()
    assert (HTML / "_sources" / "notebooks" / f"{name}.ipynb").is_file()


@CHROMIUM_ONLY
def test_the_archive_has_a_pdf_of_every_figure(browser):
    with zipfile.ZipFile(HTML / "figures.zip") as archive:
        files = {name: archive.read(name) for name in archive.namelist() if name.endswith(".pdf")}
    assert all(content.startswith(b"%PDF") for content in files.values())
    assert "figures/00_the_paper-the-theorems-1.pdf" in files
    for name in CHAPTERS:
        figures = (NOTEBOOKS / f"{name}.ipynb").read_text().count('"image/png": "')
        assert sum(file.startswith(f"figures/{name}-") for file in files) == figures, name
