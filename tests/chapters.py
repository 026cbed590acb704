"""Reading a chapter's code and its outputs."""

import ast
from types import SimpleNamespace

from project import NOTEBOOKS


def functions_of(chapter, **variables):
    """Define a chapter's functions without running it. They see no variables but those given."""
    (source,) = NOTEBOOKS.glob(f"{chapter}*.py")
    tree = ast.parse(source.read_text())
    kept = ast.Import, ast.ImportFrom, ast.FunctionDef
    tree.body = [node for node in tree.body if isinstance(node, kept)]
    exec(compile(tree, source, "exec"), variables)
    return SimpleNamespace(**variables)


def printed(notebook):
    """Each cell's text as one string. The kernel cuts it into pieces wherever it had to wait."""

    def text(output):
        return output.get("text") or output.get("data", {}).get("text/markdown", "")

    cells = [c for c in notebook.cells if "injected-parameters" not in c.metadata.get("tags", [])]
    return ["".join(map(text, cell.get("outputs", []))) for cell in cells]
