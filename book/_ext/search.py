"""Write the text of every section into a script, which ``_static/search.js`` searches.

It is a script because a browser fetches nothing else for a book that is opened from disk.
"""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from bs4 import BeautifulSoup, SoupStrainer, Tag
from docutils.utils.math import tex2unichar
from sphinx.application import Sphinx

UNSEEN = "script, style, details, .headerlink, .hs-slider"
SIGNS = {
    **tex2unichar.mathalpha,
    **tex2unichar.mathbin,
    **tex2unichar.mathrel,
    **tex2unichar.mathord,
}


def _plain(tex: str) -> str:
    """Return a simple formula as text, and an ellipsis for any other."""
    text = re.sub(r"\\([A-Za-z]+)", lambda name: SIGNS.get(name[1], name[0]), tex[2:-2])
    text = re.sub(r"\\hat ?(?:\{(\w)\}|(\w))", "\\1\\2\N{COMBINING CIRCUMFLEX ACCENT}", text)
    return "…" if re.search(r"[\\{]", text) else text


def _text(element: Tag) -> str:
    return " ".join(element.get_text().split())


def sections(html: str, url: str) -> Iterator[dict[str, Any]]:
    """Yield each section and API entry of a page, without the text of those nested in it."""
    article = BeautifulSoup(html, "html.parser", parse_only=SoupStrainer("article"))
    for element in article.select(UNSEEN):
        element.extract()
    for formula in article.select(".math"):
        formula.string = _plain(formula.get_text()) if formula.name == "span" else " … "
    title = _text(article.h1)
    # Going backwards takes each nested section out of the tree before its parent is read.
    for section in reversed(article.select("section[id], dl.py:has(> dt[id])")):
        heading = section.extract().select_one("h1, h2, h3, h4, dt")
        anchor = section.get("id") or heading["id"]
        name = "".join(map(_text, heading.select(".sig-name"))) or _text(heading)
        heading.string = f"{name} "
        yield {
            "url": url,
            "anchor": anchor,
            "title": title,
            "heading": name,
            "boxes": [_text(box) for box in section.select(".admonition-title")],
            "defined": [_text(term) for term in section.select("p > em:not(dl em)")],
            "text": _text(section),
        }


def write_sections(app: Sphinx, error: Exception | None) -> None:
    """Index the pages as they were written, so with the notebooks' outputs."""
    if error or app.builder.name != "html":
        return
    index = []
    for page in sorted(app.env.found_docs):
        url = app.builder.get_target_uri(page)
        index += sections(Path(app.outdir, url).read_text("utf-8"), url)
    script = f"const SECTIONS = {json.dumps(index)};\n"
    Path(app.outdir, "_static", "sections.js").write_text(script, "utf-8")


def add_scripts(app: Sphinx, page: str, *_: Any) -> None:
    """Load the index on the search page alone."""
    if page == "search":
        for script in ("sections.js", "search.js"):
            app.add_js_file(script, loading_method="defer")


def setup(app: Sphinx) -> dict[str, Any]:
    """Register the extension."""
    app.connect("html-page-context", add_scripts)
    app.connect("build-finished", write_sections)
    return {"parallel_read_safe": True, "parallel_write_safe": True}
