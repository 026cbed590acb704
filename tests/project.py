"""Running the project's commands as a user would."""

import os
import pty
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import psutil
import pytest

from heavystab.runs import manifest

ROOT = Path(__file__).parents[1]
NOTEBOOKS = ROOT / "notebooks"
DATA = ROOT / "tests" / "data"
BIN = Path(sys.executable).parent
CHAPTERS = sorted({path.stem for path in NOTEBOOKS.glob("*.*") if path.suffix in {".py", ".ipynb"}})
SUMMARIES = ("00_the_paper", "errata")  # which have no parameters and no exercises

# Where JupyterLab has installed rfc3987_syntax, jsonschema spends two seconds on its grammar at the
# start of every papermill and every build. It checks web addresses, which no notebook's schema has.
_HIDDEN = tempfile.TemporaryDirectory(prefix="heavystab-")
Path(_HIDDEN.name, "rfc3987_syntax.py").write_text("raise ImportError\n")


def first_of(cases, count):
    """Give `make test` this many cases of a costly check, and leave the rest to `make test-all`."""
    rest = [pytest.param(case, marks=pytest.mark.extended) for case in cases[count:]]
    return [*cases[:count], *rest]


def stored_results(name, folder=ROOT / "book" / "results"):
    """Return a stored table and its manifest."""
    return manifest.stored_results(folder / f"{name}.csv")


def environment(**extra):
    """A user's environment. Kernels behave differently when they find pytest's variables."""
    ours = ("PYTEST_", "HEAVYSTAB_", "JPY_")
    path = os.pathsep.join([str(BIN), os.environ["PATH"]])
    kept = {name: value for name, value in os.environ.items() if not name.startswith(ours)}
    kept |= {"PATH": path} | {name: str(value) for name, value in extra.items()}
    modules = os.pathsep.join(filter(None, [kept.get("PYTHONPATH"), _HIDDEN.name]))
    return kept | {"PYTHONPATH": modules}


def run(*command, cwd, **extra):
    """Return the exit status and the output. With a pipe as input, papermill would read from it."""
    done = subprocess.run(
        command,
        cwd=cwd,
        env=environment(**extra),
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        timeout=1800,
    )
    return done.returncode, done.stdout


def in_terminal(line, cwd):
    """Type a shell line into a pseudo-terminal. Return its exit status and what the screen got."""
    screen, terminal = pty.openpty()
    streams = dict.fromkeys(["stdin", "stdout", "stderr"], terminal)
    process = subprocess.Popen(line, shell=True, cwd=cwd, env=environment(), **streams)
    os.close(terminal)
    shown = b""
    with suppress(OSError):  # how Linux says that the other end has closed
        while chunk := os.read(screen, 4096):
            shown += chunk
    os.close(screen)
    return process.wait(), shown.decode(errors="replace")


def wait_until(condition):
    deadline = time.monotonic() + 900  # ends a hang, and is far beyond any slow machine
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def copy_project(target):
    """Copy the working tree, less what builds and runs leave in it."""
    clutter = shutil.ignore_patterns(".*", "_build", "build", "*.egg-info", "__pycache__")

    def ignored(folder, names):
        return clutter(folder, names) | ({"runs"} if Path(folder) in (ROOT, NOTEBOOKS) else set())

    shutil.copytree(ROOT, target, ignore=ignored)
    return target
