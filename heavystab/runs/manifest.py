"""The manifest, which says how a set of results was made."""

import json
import os
import platform
import re
import shlex
from collections.abc import Iterable, Mapping
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path
from typing import Any

import pandas as pd

from heavystab._files import sha256

FORMAT = 1


def hardware() -> str:
    """Describe the processor."""
    name = platform.processor() or platform.machine()
    with suppress(OSError, IndexError):
        name = re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())[0]
    return f"{name}, {os.cpu_count()} cores, {platform.system()}"


def command(notebook: str, values: Mapping[str, Any]) -> str:
    """Return the papermill command that gives a notebook these parameters."""
    words = ["papermill", f"notebooks/{notebook}.ipynb", "run.ipynb"]
    for name, value in values.items():
        if isinstance(value, tuple | list):
            words += ["-p", name, ",".join(map(str, value))]
        elif value is not None:
            words += ["-p", name, str(value)]
    return shlex.join(words)


def input_hashes(inputs: Iterable[Path]) -> dict[str, str]:
    """Return the hash of each file that a study reads."""
    return {str(path): sha256(path) for path in inputs if path.is_file()}


def manifest(command: str, *packages: str, **details: Any) -> dict[str, Any]:
    """Return a manifest with the versions of the core packages and of those named."""
    versions = {name: version(name) for name in ("heavystab", "numpy", "scipy", *packages)}
    versions["python"] = platform.python_version()
    origin = {"command": command, "versions": versions, "hardware": hardware()}
    return {"format": FORMAT, **origin, **details}


def caption(manifest: Mapping[str, Any]) -> str:
    """Say what a table of an experiment's results rests on."""
    changes = ", ".join(f"{name} = {value}" for name, value in manifest["departures"].items())
    setting = f"Not the paper's settings: {changes}" if changes else "The paper's stated settings"
    runs = ", ".join(f"{count:,} {status}" for status, count in manifest["runs"].items())
    return f"{setting}. Data: {manifest['data']}. Runs: {runs}."


def stored_results(path: Path) -> tuple[pd.DataFrame, dict[str, Any]] | None:
    """Return a table and the manifest that has the same name, or None if there is no such table."""
    if not path.exists():
        return None
    return pd.read_csv(path), json.loads(path.with_suffix(".json").read_text())
