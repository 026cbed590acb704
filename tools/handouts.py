"""Write the student edition: the chapters without solutions, and what runs them."""

import re
import shutil
import sys
from pathlib import Path

import nbformat
from nbformat import NotebookNode
from plain_pages import plain
from standalone import add_install_cell

ROOT = Path(__file__).parents[1]
TO_RUN_THEM = (
    "LICENSE",
    "pyproject.toml",
    "constraints.txt",
    "requirements*.txt",
    "heavystab/**/*.*",
    "book/lab.py",
    "book/_static/*.png",
    "book/results/*/*",
)
README = """# heavystab: the student edition

Type `make lab` in this folder. It installs under 1 GB, and opens the chapters in JupyterLab. The
chapters that train a network need `make install` first, which takes over 6 GB.
[Getting started](book/start.md) says which Python you need.

The exercises are at the end of each chapter. Run the chapter first, and then fill in the cells.
"""
_SOLUTION = re.compile(r"<details><summary>Solution</summary>.*?</details>", re.DOTALL)


def handout(chapter: Path) -> NotebookNode:
    """Return a chapter without its solutions."""
    notebook = nbformat.read(chapter, as_version=4)
    for cell in notebook.cells:
        cell.source = _SOLUTION.sub("*Your answer:*", cell.source)
    add_install_cell(notebook)
    return notebook


def write(folder: Path) -> None:
    """Write the edition into a new folder, and a zip of it beside that."""
    for pattern in TO_RUN_THEM:
        for path in ROOT.glob(pattern):
            if path.suffix == ".pyc":
                continue
            copy = folder / path.relative_to(ROOT)
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(path, copy)
    for page in ROOT.glob("book/*.md"):
        (folder / "book" / page.name).write_text(plain(page.read_text()))
    shutil.copyfile(ROOT / "install.mk", folder / "Makefile")
    (folder / "README.md").write_text(README)
    (folder / "notebooks").mkdir()
    for chapter in ROOT.glob("notebooks/*.ipynb"):
        nbformat.write(handout(chapter), folder / "notebooks" / chapter.name)
    shutil.make_archive(str(folder), "zip", folder.parent, folder.name)


if __name__ == "__main__":
    write(Path(sys.argv[1]))
