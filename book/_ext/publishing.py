"""Name the release, and link to the repository, Colab and Binder if ``BOOK_REPOSITORY`` is set."""

import os
from typing import Any

from sphinx.application import Sphinx
from sphinx.config import Config

import heavystab

BRANCH = "published-chapters"  # pages.yml puts the chapters there, as they are downloaded
_MENTION = "the book's repository"


def name_the_release(app: Sphinx, config: Config) -> None:
    """Put the release in the footer of every page, and on the cover of the PDF."""
    config.release = heavystab.__version__
    config.html_theme_options["extra_footer"] = f"<p>heavystab {heavystab.__version__}</p>"


def add_buttons(app: Sphinx, config: Config) -> None:
    """Switch on the theme's own buttons."""
    config.html_theme_options.update(
        repository_url=os.environ["BOOK_REPOSITORY"],
        repository_branch=BRANCH,
        use_repository_button=True,
        launch_buttons={
            "colab_url": "https://colab.research.google.com",
            "binderhub_url": "https://mybinder.org",
            "notebook_interface": "jupyterlab",
        },
    )


def link_mentions(app: Sphinx, docname: str, source: list[str]) -> None:
    """Turn the manual's mentions of the repository into links."""
    if docname.startswith("book/"):
        source[0] = source[0].replace(_MENTION, f"[{_MENTION}]({os.environ['BOOK_REPOSITORY']})")


def setup(app: Sphinx) -> dict[str, Any]:
    """Register the extension."""
    app.connect("config-inited", name_the_release)
    if os.environ.get("BOOK_REPOSITORY"):
        app.connect("config-inited", add_buttons)
        app.connect("source-read", link_mentions)
    return {"parallel_read_safe": True, "parallel_write_safe": True}
