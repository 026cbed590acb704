"""The directive ``{parameters} MODULE``: a table of a study's parameters, as it declares them."""

from importlib import import_module
from typing import Any

from docutils import nodes
from sphinx.application import Sphinx
from sphinx.util.docutils import SphinxDirective

from heavystab.runs.settings import declared


class ParameterTable(SphinxDirective):
    """Lists ``PARAMETERS`` of a module in ``heavystab.experiments``."""

    required_arguments = 1

    def run(self) -> list[nodes.Node]:
        """Return the table."""
        study = import_module(f"heavystab.experiments.{self.arguments[0]}")
        lines = ["| Name and default | Meaning |", "|---|---|"]
        for name, each in declared(*study.PARAMETERS).items():
            meaning, default = each.metadata["help"], each.metadata["left_out"]
            shown = "by preset" if default is None and each.default is not None else default
            lines.append(f"| `{name}`: {shown} | {meaning} |")
        return self.parse_text_to_nodes("\n".join(lines))


def setup(app: Sphinx) -> dict[str, Any]:
    """Register the extension."""
    app.add_directive("parameters", ParameterTable)
    return {"parallel_read_safe": True, "parallel_write_safe": True}
