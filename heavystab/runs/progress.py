"""Progress that reaches the terminal under papermill, and the page in JupyterLab."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TextIO

from tqdm import tqdm

from heavystab.runs.sweep import Progress


def watched() -> TextIO:
    """Return the stream that whoever runs the study is watching.

    Under a Jupyter server, which sets this variable, that is the page. Otherwise it is the standard
    error of whatever started the kernel, and not its standard output: ``papermill … > run.ipynb``
    writes the notebook there. Where the kernel copies descriptor 2 into the cell, ``fileno`` names
    the original, which it does not copy.
    """
    if "JPY_SESSION_NAME" in os.environ:
        return sys.stderr
    try:
        return open(sys.stderr.fileno(), "w", buffering=1, errors="replace", closefd=False)
    except OSError:
        return sys.__stderr__ or sys.stderr


def tell(text: str) -> None:
    """Print for whoever runs the study, and not for the book's readers."""
    print(f"\n{text}", file=watched(), flush=True)


def announce(text: str) -> None:
    """Print in the notebook, and also in the terminal."""
    print(text)
    if "JPY_SESSION_NAME" not in os.environ:
        tell(text)


@contextmanager
def progress(label: str) -> Iterator[Progress]:
    """Yield a callback that draws a bar for each sweep that has work to do."""
    stream = watched()
    bars: list[tqdm] = []

    def report(done: int, total: int) -> None:
        if not bars and done < total:
            pause = 0.1 if stream.isatty() else 2
            options = {"unit": "run", "ncols": 80, "miniters": 1, "mininterval": pause}
            bars.append(tqdm(desc=label, total=total, initial=done, file=stream, **options))
        if bars:
            bars[0].update(done - bars[0].n)
            if done == total:
                bars.pop().close()

    try:
        yield report
    finally:
        for bar in bars:
            bar.close()
