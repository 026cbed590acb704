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


def printed(notebook, solutions=False):
    """Each cell's text as one string. The kernel cuts it into pieces wherever it had to wait."""

    def text(output):
        return output.get("text") or output.get("data", {}).get("text/markdown", "")

    left_out = {"injected-parameters"} if solutions else {"solution", "injected-parameters"}
    cells = [cell for cell in notebook.cells if not left_out & set(cell.metadata.get("tags", []))]
    return ["".join(map(text, cell.get("outputs", []))) for cell in cells]
