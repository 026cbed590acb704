"""Make the download button save a chapter that works outside the book.

A browser shows a link to a file on disk, and will not save it or fetch it. It does load a script,
so each chapter is also written as one, which hands its text to ``download.js``.
"""

import json
import os
from pathlib import Path
from typing import Any

import nbformat
from sphinx.application import Sphinx
from standalone import add_install_cell, link_to_the_book

_FROM_THE_SOURCES = "../../"  # download.js puts the book's own address in its place


def write_chapters(app: Sphinx, failure: Exception | None) -> None:
    """Replace the copy that Sphinx made of each notebook, and write its script."""
    if failure or app.builder.format != "html":
        return
    address = os.environ.get("BOOK_URL")
    root = address.rstrip("/") + "/" if address else _FROM_THE_SOURCES
    for page in app.env.found_docs:
        source = Path(app.env.doc2path(page))
        if source.suffix != ".ipynb":
            continue
        notebook = nbformat.read(source, as_version=4)
        link_to_the_book(notebook, page, root)
        add_install_cell(notebook, os.environ.get("BOOK_REPOSITORY", ""))

        text = nbformat.writes(notebook)
        copy = Path(app.outdir, "_sources", f"{page}.ipynb")
        copy.write_text(text, encoding="utf-8")
        script = f"saveChapter({json.dumps(copy.name)}, {json.dumps(text)});"
        Path(f"{copy}.js").write_text(script)


def setup(app: Sphinx) -> dict[str, Any]:
    """Register the extension."""
    app.add_js_file("download.js")
    app.connect("build-finished", write_chapters)
    return {"parallel_read_safe": True, "parallel_write_safe": True}
