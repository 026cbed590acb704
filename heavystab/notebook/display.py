"""Showing a figure with its alternative text, a table, or computed prose."""

import base64
import inspect
import io
import os
import re
from collections.abc import Callable
from typing import Any

import pandas as pd
from IPython.display import Markdown, display
from matplotlib.figure import Figure
from PIL import Image


def png(fig: Figure) -> str:
    """Return a figure in base 64. A palette keeps the committed PNG small."""
    full = io.BytesIO()
    fig.savefig(full, format="png", dpi=130)
    with_palette = Image.open(full).convert("RGB").quantize(255, Image.Quantize.MAXCOVERAGE)
    small = io.BytesIO()
    with_palette.save(small, "png")
    return base64.b64encode(small.getvalue()).decode()


def show(fig: Figure, alt: str, html: str = "", numbers: str = "") -> None:
    """Display a figure with its alternative text. Where HTML can be shown, it takes precedence.

    No reader sees ``numbers``. They are for nbval, which compares text and ignores pictures.
    """
    bundle = {"image/png": png(fig), "text/plain": f"{alt}\n{numbers}".strip()}
    if "HEAVYSTAB_PDF_FIGURES" in os.environ:  # the book collects them
        pdf = io.BytesIO()
        fig.savefig(pdf, format="pdf")
        bundle["application/pdf"] = base64.b64encode(pdf.getvalue()).decode()
    if html:
        bundle["text/html"] = html
    metadata = {"image/png": {"alt": alt, "width": round(88 * fig.get_figwidth())}}
    display(bundle, metadata=metadata, raw=True)


def table(rows: Any, digits: int = 3) -> None:
    """Display a DataFrame, or what would make one, to so few digits that any machine agrees.

    Text is Markdown, so a user's text must go through :func:`literal` first.
    """

    def text(value: Any) -> str:
        if not isinstance(value, float):
            return str(value).replace("|", r"\|")
        if pd.isna(value):
            return "–"
        return f"{value + 0.0:.{digits}g}".replace("inf", "∞")  # adding 0.0 turns -0 into 0

    frame = pd.DataFrame(rows)
    rule = ["---"] * len(frame.columns)
    lines = []
    for row in [frame.columns, rule, *frame.itertuples(index=False)]:
        cells = " | ".join(text(value) for value in row)
        lines.append(f"| {cells} |")
    say("\n".join(lines))


def say(markdown: str) -> None:
    """Display prose that quotes computed numbers."""
    display(Markdown(markdown))


def literal(text: object) -> str:
    """Return Markdown that shows a user's text as it is, whatever markup or TeX it holds."""
    line = " ".join(str(text).split())
    if not line:
        return ""
    longest_backticks = max(re.findall("`+", line), key=len, default="")
    fence = longest_backticks + "`"
    return f"{fence} {line} {fence}"


def source(function: Callable[..., Any]) -> None:
    """Display a function's code, so that a chapter needs no second copy of it."""
    say(f"```python\n{inspect.getsource(function)}```")
