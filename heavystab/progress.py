"""Progress that reaches the terminal under papermill, and the page in JupyterLab."""

import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TextIO

from tqdm import tqdm

Progress = Callable[[int, int], None]  # called with the runs finished and the runs in all


def watched() -> TextIO:
    """Return the stream that whoever runs the study is watching.

    Under a Jupyter server, which sets ``JPY_SESSION_NAME``, that is the page. Otherwise it is the
    standard error of whatever started the kernel. There standard output would not do, because
    ``papermill … > run.ipynb`` writes the notebook there. The kernel may copy descriptor 2 into
    the cell, but ``fileno`` names the original descriptor, which still reaches the terminal.
    """
    if "JPY_SESSION_NAME" in os.environ:
        return sys.stdout  # which, unlike the standard error, is not shown in red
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
    bar = None

    def report(done: int, total: int) -> None:
        nonlocal bar
        if bar is None:
            if done == total:
                return
            bar = tqdm(
                desc=label,
                total=total,
                initial=done,
                file=stream,
                unit="run",
                ncols=80,
                miniters=1,
                mininterval=0.1 if stream.isatty() else 2,
            )
        bar.update(done - bar.n)
        if done == total:
            bar.close()
            bar = None

    try:
        yield report
    finally:
        if bar is not None:
            bar.close()
