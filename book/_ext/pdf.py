"""Fit the book to paper, which can neither fold code away nor read a style sheet."""

from typing import Any

from docutils import nodes
from sphinx.application import Sphinx


def drop_folded_code(doctree: nodes.document) -> None:
    """Remove the source of each cell that is tagged ``hide-input``, and keep its output."""
    for part in list(doctree.findall(nodes.container)):
        is_source = part.get("nb_element") == "cell_code_source"
        if is_source and part.parent.get("hide_mode") == "input":
            part.parent.remove(part)


def colour_boxes(doctree: nodes.document) -> None:
    """Put each box in a container of its class, which the preamble in _config.yml colours."""
    for box in list(doctree.findall(nodes.admonition)):
        container = nodes.container(classes=box["classes"])
        box.parent.replace(box, container)
        container += box


def gather_welcome(doctree: nodes.document) -> None:
    """Make the first page one chapter. Otherwise each of its sections would be a chapter."""
    page = doctree.next_node(nodes.section)
    title, *body = page.children
    contents = [part for part in body if isinstance(part, nodes.compound)]
    text = [part for part in body if part not in contents]
    page[:] = [title, nodes.section("", nodes.title("", "Welcome"), *text), *contents]


def adapt(app: Sphinx, doctree: nodes.document, docname: str) -> None:
    """Change the whole book, which LaTeX's builder has joined into one tree."""
    if app.builder.format == "latex":
        drop_folded_code(doctree)
        colour_boxes(doctree)
        gather_welcome(doctree)


def setup(app: Sphinx) -> dict[str, Any]:
    """Register the extension. It runs late, so that the boxes have been made."""
    app.connect("doctree-resolved", adapt, priority=900)
    return {"parallel_read_safe": True, "parallel_write_safe": True}
