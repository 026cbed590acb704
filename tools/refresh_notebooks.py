"""Run the chapters that are named, and write both files of each. No names means every notebook."""

import hashlib
import os
import re
import sys
import tempfile
import time
from importlib import import_module
from pathlib import Path

import jupytext
import nbformat
from jupytext.config import load_jupytext_configuration_file
from nbclient import NotebookClient

NOTEBOOKS = Path(__file__).parents[1] / "notebooks"
CONFIG = load_jupytext_configuration_file(str(NOTEBOOKS / "jupytext.toml"))
KERNEL = {"display_name": "Python 3", "language": "python", "name": "python3"}


def parameters_cell(source: str) -> str | None:
    """Return the parameters cell that a chapter's study declares, if it names one."""
    named = re.search(r"nb\.Parameters\((\w+)\)", source)
    if not named:
        return None
    imported = re.search(rf"from (\S+) import .*\b{named[1]}\b", source)
    study = getattr(import_module(imported[1]), named[1])
    lines = []
    for name, default in study.defaults().items():
        code = f"{name} = {default!r}".replace("'", '"')
        comment = f"# {study.model_fields[name].description}"
        lines.append(f"{code}  {comment}" if len(code + comment) < 99 else f"{comment}\n{code}")
    return "\n".join(lines)


def newer_half(source: Path) -> nbformat.NotebookNode:
    """Return the cells of the file that was edited last, as jupytext does.

    If the other file has different cells, they are saved under runs/, so that no edit is lost.
    """
    pair = [path for path in (source.with_suffix(".ipynb"), source) if path.exists()]
    pair.sort(key=lambda path: path.stat().st_mtime)
    older, newer = (jupytext.read(path, config=CONFIG) for path in (pair[0], pair[-1]))
    if as_text(older) != as_text(newer):
        digest = hashlib.sha256(as_text(older).encode()).hexdigest()[:8]
        copy = NOTEBOOKS.parent / "runs" / "replaced" / f"{source.stem}-{digest}.py"
        copy.parent.mkdir(parents=True, exist_ok=True)
        copy.write_text(as_text(older))
        print(
            f"Using {pair[-1].name}, which is newer. The cells of {pair[0].name} are now in {copy}"
        )
    return newer


def as_text(notebook: nbformat.NotebookNode) -> str:
    """Return a chapter's ``.py``, as jupytext writes it."""
    return jupytext.writes(notebook, "py:percent", config=CONFIG)


def refresh(source: Path) -> None:
    """Run one chapter and write its pair, such that an unchanged result gives unchanged bytes."""
    started = time.time()
    text = as_text(newer_half(source))
    declaration = parameters_cell(text)
    if declaration:
        old = r'(?s)(?<=# %% tags=\["parameters"\]\n).*?(?=\n\n+# %%)'
        text = re.sub(old, lambda _: declaration, text)
    notebook = jupytext.reads(text, "py:percent", config=CONFIG)
    notebook.metadata = nbformat.from_dict({"kernelspec": KERNEL})
    for number, cell in enumerate(notebook.cells):
        cell.id = f"cell-{number}"
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["HEAVYSTAB_WORKDIR"] = scratch
        os.environ["CUDA_VISIBLE_DEVICES"] = ""  # the committed outputs are a CPU's
        client = NotebookClient(notebook, record_timing=False, coalesce_streams=True)
        client.execute(cwd=source.parent)
    notebook.metadata.language_info = {"name": "python", "pygments_lexer": "ipython3"}
    if any(path.stat().st_mtime > started for path in NOTEBOOKS.glob(f"{source.stem}.*")):
        sys.exit(f"{source.stem} was edited while it ran, so it was left as it is. Run this again.")
    nbformat.write(notebook, source.with_suffix(".ipynb"))
    source.write_text(text)


if __name__ == "__main__":
    sources = {path.stem: path for path in sorted(NOTEBOOKS.glob("*.py"))}
    names = [Path(name).stem for name in sys.argv[1:]] or list(sources)
    unknown = set(names) - set(sources)
    if unknown:
        sys.exit(f"No notebook {', '.join(sorted(unknown))}. Choose from {', '.join(sources)}.")
    for name in names:
        print(f"Running {name}", flush=True)
        refresh(sources[name])
