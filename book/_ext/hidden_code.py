"""Leave out of the PDF the code that the site folds away, since paper cannot fold it."""

from typing import Any

from docutils import nodes
from sphinx.application import Sphinx


def drop(app: Sphinx, doctree: nodes.document, docname: str) -> None:
    """Remove the source of each cell that is tagged ``hide-input``, and keep its output."""
    if app.builder.format == "html":
        return
    for part in list(doctree.findall(nodes.container)):
        is_source = part.get("nb_element") == "cell_code_source"
        if is_source and part.parent.get("hide_mode") == "input":
            part.parent.remove(part)


def setup(app: Sphinx) -> dict[str, Any]:
    """Register the extension."""
    app.connect("doctree-resolved", drop)
    return {"parallel_read_safe": True, "parallel_write_safe": True}
