"""Give each figure its alternative text, and collect all the figures as PDF files in one archive.

``nb.show`` hands over a figure in several forms, of which the text starts with its description.
A file is named after its chapter and its section, so its name is as stable as a link to it.
"""

import os
import shutil
from collections import Counter
from pathlib import Path
from typing import Any

from docutils import nodes
from sphinx.application import Sphinx


def _folder(app: Sphinx) -> Path:
    return Path(app.doctreedir, "figures")


def forget(app: Sphinx, env: Any, docname: str) -> None:
    """Delete the figures of a chapter that is about to be read again."""
    for path in _folder(app).glob(f"{Path(docname).name}-*.pdf"):
        path.unlink()


def collect(app: Sphinx, doctree: nodes.document) -> None:
    """Describe and copy the figures of one chapter."""
    counts: Counter[str] = Counter()
    for output in doctree.findall(nodes.container):
        forms = {form.get("mime_type"): form for form in output.children if hasattr(form, "get")}
        if "application/pdf" not in forms:
            continue
        description = forms["text/plain"].astext().splitlines()[0]
        for image in output.findall(nodes.image):
            image["alt"] = description

        section = output
        while not isinstance(section, nodes.section):
            section = section.parent
        name = f"{Path(app.env.docname).name}-{nodes.make_id(section[0].astext())}"
        counts[name] += 1
        pdf = forms["application/pdf"]
        _, source = app.env.relfn2path(pdf.next_node(nodes.image)["uri"])
        _folder(app).mkdir(parents=True, exist_ok=True)
        shutil.copyfile(source, _folder(app) / f"{name}-{counts[name]}.pdf")
        output.remove(pdf)


def pack(app: Sphinx, failure: Exception | None) -> None:
    """Write ``figures.zip`` beside the pages."""
    if not failure and app.builder.format == "html" and _folder(app).exists():
        shutil.make_archive(str(Path(app.outdir, "figures")), "zip", app.doctreedir, "figures")


def setup(app: Sphinx) -> dict[str, Any]:
    """Register the extension."""
    os.environ["HEAVYSTAB_PDF_FIGURES"] = "1"  # for the kernels that run the chapters
    app.connect("env-purge-doc", forget)
    app.connect("doctree-read", collect, priority=100)  # before Sphinx notes the images
    app.connect("build-finished", pack)
    return {"parallel_read_safe": True, "parallel_write_safe": True}
