"""Make a link to a chapter's section work both in JupyterLab and in the book.

JupyterLab names a heading by its text, with hyphens for spaces, as in ``#Theorem-4(ii)``. So links
into the chapters are written that way. MyST calls the same heading ``theorem-4ii``.

An entry of the errata also answers to its number alone, as in ``errata.html#e7``.
"""

import re
from typing import Any
from urllib.parse import unquote

from docutils import nodes
from myst_parser.mdit_to_docutils.base import default_slugify
from sphinx import addnodes
from sphinx.application import Sphinx
from sphinx.transforms import SphinxTransform


class ToSlugs(SphinxTransform):
    """Rewrites each link's anchor as MyST's slug, before MyST resolves it."""

    default_priority = 700

    def apply(self, **_: Any) -> None:
        """Rewrite the links within this page, and those to other pages."""
        for link in self.document.findall(nodes.reference):
            if link.get("id_link"):
                link["refuri"] = "#" + default_slugify(unquote(link["refuri"]))
        for link in self.document.findall(addnodes.pending_xref):
            if link.get("reftargetid"):
                link["reftargetid"] = default_slugify(unquote(link["reftargetid"]))


def name_sections(app: Sphinx, doctree: nodes.document) -> None:
    """Give each section its slug as an anchor, for downloaded chapters. Sphinx's own can differ."""
    taken = set(doctree.ids)
    for section in doctree.findall(nodes.section):
        if entry := re.match(r"([EC]\d+):", section[0].astext()):
            section["ids"].append(entry[1].lower())
        slug = section.get("slug")
        if slug and slug not in taken:
            section["ids"].append(slug)


def setup(app: Sphinx) -> dict[str, Any]:
    """Register the extension."""
    app.add_transform(ToSlugs)
    app.connect("doctree-read", name_sections)
    return {"parallel_read_safe": True, "parallel_write_safe": True}
