"""Build only the pages in ``_toc.yml``.

Jupyter Book's ``only_build_toc_files`` overlooks dot-folders, and does nothing if the book's path
has square brackets.
"""

from typing import Any

from sphinx.application import Sphinx
from sphinx.config import Config


def include_pages(app: Sphinx, config: Config) -> None:
    """Give Sphinx the list of pages."""
    config.include_patterns = [f"{name}.*" for name in config.external_site_map]


def setup(app: Sphinx) -> dict[str, Any]:
    """Register the extension."""
    app.connect("config-inited", include_pages, priority=950)  # _toc.yml is read at 900
    return {"parallel_read_safe": True, "parallel_write_safe": True}
