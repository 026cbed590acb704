"""Turn the notebooks' plain HTML boxes into Sphinx's own, for the site and for the PDF.

JupyterLab shows ``<div class="alert alert-info">`` and ``<details>`` as they are meant, where it
would show a MyST directive as raw text. So the chapters use those, and this extension translates.
"""

import re
from typing import Any

from docutils import nodes
from sphinx.application import Sphinx
from sphinx.util import logging

KINDS = {"info": "result", "warning": "printed", "success": "corrected"}


def _enclosed(opening: nodes.raw, closing: str) -> list[nodes.Node]:
    """Take the nodes after an opening tag out of the tree, with the closing tag."""
    siblings = opening.parent
    inside = []
    place = siblings.index(opening) + 1
    while place < len(siblings):
        node = siblings.pop(place)
        if isinstance(node, nodes.raw) and node.astext().strip() == closing:
            return inside
        inside.append(node)
    logging.getLogger(__name__).warning("A box lacks %s", closing, location=opening)
    return inside


def translate(app: Sphinx, doctree: nodes.document, docname: str) -> None:
    """Rewrite the boxes of one document."""
    for raw in list(doctree.findall(nodes.raw)):
        text = raw.astext().strip()
        alert = re.fullmatch(r'<div class="alert alert-(\w+)"[^>]*>', text)
        if alert:
            heading, *body = _enclosed(raw, "</div>")
            title = nodes.title("", "", *heading.next_node(nodes.strong).children)
            raw.replace_self(nodes.admonition("", title, *body, classes=[KINDS[alert[1]]]))
        elif text == "<details><summary>Solution</summary>":
            body = _enclosed(raw, "</details>")
            if app.builder.format == "html":
                opening = '<details class="solution"><summary>Solution</summary>'
                start = nodes.raw("", opening, format="html")
                end = nodes.raw("", "</details>", format="html")
                raw.replace_self([start, *body, end])
            else:
                heading = nodes.paragraph("", "", nodes.emphasis("", "Solution."))
                raw.replace_self([heading, *body])


def setup(app: Sphinx) -> dict[str, Any]:
    """Register the extension."""
    app.connect("doctree-resolved", translate)
    return {"parallel_read_safe": True, "parallel_write_safe": True}
