"""Turn a page of the manual into plain Markdown, which JupyterLab can show without Sphinx."""

import ast
import csv
import re
from collections.abc import Iterator
from pathlib import Path
from pkgutil import resolve_name

from manual_tables import DIRECTIVES, markdown

ROOT = Path(__file__).parents[1]
_DIRECTIVE = re.compile(r"^```\{([\w-]+)\} ?(.*?)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
_ROLE = re.compile(r"\{(?:func|class)\}`~?(?:\w+\.)*(\w+)`")
Definition = ast.FunctionDef | ast.ClassDef


def plain(page: str) -> str:
    """Return a page with each directive replaced by what it would have written."""
    return _ROLE.sub(r"`\1`", _DIRECTIVE.sub(_expanded, page))


def _expanded(directive: re.Match[str]) -> str:
    name, arguments, body = directive.groups()
    if name == "eval-rst":
        names = re.findall(r"auto\w+:: ([\w.]+)", body)
        return "\n\n".join(entry for name in names for entry in _entries(name, _definition(name)))
    if name == "image":
        (description,) = re.findall(":alt: (.*)", body)
        return f"![{description}]({arguments})"
    if name == "csv-table":
        (file,) = re.findall(":file: (.*)", body)
        return markdown(list(csv.reader((ROOT / "book" / file).read_text().splitlines())))
    return DIRECTIVES[name](*arguments.split())


def _definition(name: str) -> Definition | ast.Module:
    """Find the source of a public name, without importing torch, which the light install lacks."""
    if name == "heavystab.printed":
        return ast.parse((ROOT / "heavystab/paper/printed.py").read_text())
    if name.startswith("heavystab.pytorch."):
        files = list(ROOT.glob("heavystab/pytorch/*.py"))
    else:
        files = [ROOT / f"{resolve_name(name).__module__.replace('.', '/')}.py"]
    nodes = [node for file in files for node in ast.parse(file.read_text()).body]
    (found,) = [n for n in nodes if isinstance(n, Definition) and name.endswith(f".{n.name}")]
    return found


def _entries(name: str, node: Definition | ast.Module) -> Iterator[str]:
    """Yield the heading and the docstring of a definition, and then those of its public members."""
    call = name
    if isinstance(node, ast.FunctionDef):
        for argument in ast.walk(node.args):
            if isinstance(argument, ast.arg):
                argument.annotation = None
        call += f"({ast.unparse(node.args)})"
    text = re.sub(r":\w+:(?=`)", "", ast.get_docstring(node) or "")
    yield f"#### `{call}`\n\n```text\n{text}\n```"
    if not isinstance(node, ast.FunctionDef):
        for member in node.body:
            is_public = isinstance(member, Definition) and not member.name.startswith("_")
            if is_public and ":meta private:" not in (ast.get_docstring(member) or ""):
                yield from _entries(f"{name}.{member.name}", member)
