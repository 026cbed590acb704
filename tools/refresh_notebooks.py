"""Run notebooks/NAME.py and write NAME.ipynb with its outputs. No names means every notebook."""

import os
import re
import sys
import tempfile
from importlib import import_module
from pathlib import Path

import jupytext
import nbformat
from nbclient import NotebookClient

NOTEBOOKS = Path(__file__).parents[1] / "notebooks"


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


def refresh(source: Path) -> None:
    """Write the pair of one source, such that an unchanged result gives unchanged bytes."""
    text = source.read_text()
    declaration = parameters_cell(text)
    if declaration:
        old = r'(?s)(?<=# %% tags=\["parameters"\]\n).*?(?=\n\n+# %%)'
        source.write_text(re.sub(old, lambda _: declaration, text))
    notebook = jupytext.read(source)
    for number, cell in enumerate(notebook.cells):
        cell.id = f"cell-{number}"
        cell.metadata.pop("lines_to_next_cell", None)
        tags = set(cell.metadata.get("tags", []))
        if tags & {"solution", "remove-input", "remove-cell"}:  # JupyterLab does not read tags
            cell.metadata.jupyter = {"source_hidden": True, "outputs_hidden": "solution" in tags}
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["HEAVYSTAB_WORKDIR"] = scratch
        os.environ["CUDA_VISIBLE_DEVICES"] = ""  # the committed outputs are a CPU's
        client = NotebookClient(notebook, record_timing=False, coalesce_streams=True)
        client.execute(cwd=source.parent)
    for cell in notebook.cells:
        for output in cell.get("outputs", []):
            # JupyterLab reads a figure's alternative text from its output, the book from its cell.
            image = output.get("metadata", {}).get("image/png")
            if image:
                cell.metadata.mystnb = {"image": {"alt": image["alt"]}}
    notebook.metadata.language_info = {"name": "python", "pygments_lexer": "ipython3"}
    notebook.metadata.jupytext = {
        "formats": "ipynb,py:percent",
        "cell_metadata_filter": "tags,-all",
    }
    nbformat.write(notebook, source.with_suffix(".ipynb"))
    source.touch()  # or a Jupyter that has jupytext refuses the notebook, as newer than its source


if __name__ == "__main__":
    sources = {path.stem: path for path in sorted(NOTEBOOKS.glob("*.py"))}
    names = [Path(name).stem for name in sys.argv[1:]] or list(sources)
    unknown = set(names) - set(sources)
    if unknown:
        sys.exit(f"No notebook {', '.join(sorted(unknown))}. Choose from {', '.join(sources)}.")
    for name in names:
        print(f"Running {name}", flush=True)
        refresh(sources[name])
