"""The folder in which a study leaves its tables, figures and manifest, as one set."""

import json
import os
import platform
import re
import shlex
import tempfile
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from heavystab._files import replacing
from heavystab.progress import tell

if TYPE_CHECKING:
    from matplotlib.figure import Figure

FORMAT = 1  # of the manifest
MANIFEST = "manifest.json"
_FIGURE_KINDS = ("png", "pdf")


class Output:
    """The folder ``out``, and the names of the tables and figures that a run writes there.

    A relative path starts from the current folder, or from ``$HEAVYSTAB_WORKDIR`` if that is set.
    The tests and the book set it to an empty folder, so that they never reuse a stored run.
    """

    def __init__(self, out: Path, tables: Sequence[str], figures: Sequence[str] = ()) -> None:
        self.out = out
        self.folder = Path(os.environ.get("HEAVYSTAB_WORKDIR", ""), out)
        self.files = [f"{name}.csv" for name in tables]
        self.files += [f"{name}.{kind}" for name in figures for kind in _FIGURE_KINDS]

    def check(self, inputs: Iterable[object]) -> None:
        """Refuse the folder if writing to it could lose one of the paths among ``inputs``."""
        if self.folder.is_file():
            raise NotADirectoryError(
                f"out must be a folder, but {self.out} is a file: choose another"
            )
        paths = [path for path in inputs if isinstance(path, Path) and path.exists()]
        for name in (*self.files, *self._earlier_files(), MANIFEST):
            ours = self.folder / name
            for path in paths:
                if ours.exists() and ours.samefile(path):
                    raise ValueError(
                        f"{path} is an input, but the results in {self.out} could overwrite it, "
                        f"because {name} is a name that they use. Choose another `out`, or "
                        "rename it"
                    )

    def write(
        self,
        tables: Mapping[str, pd.DataFrame],
        figures: Mapping[str, "Figure"],
        manifest: Mapping[str, Any],
    ) -> None:
        """Replace the earlier results. None is touched until all the new ones are on the disk."""
        self.folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".new-", dir=self.folder) as scratch:
            new = Path(scratch)
            for name, table in tables.items():
                with replacing(new / f"{name}.csv") as path:
                    table.map(_inert).to_csv(path, index=False)
            for name, figure in figures.items():
                for kind in _FIGURE_KINDS:
                    with replacing(new / f"{name}.{kind}") as path:
                        figure.savefig(path, format=kind, dpi=200)
            written = sorted(path.name for path in new.iterdir())
            if written != sorted(self.files):  # or `check` has guarded the wrong names
                raise ValueError(f"The study declares {self.files}, but it made {written}")
            with replacing(new / MANIFEST) as path:
                text = json.dumps({**manifest, "files": self.files}, indent=2, default=str)
                path.write_text(text + "\n")

            for name in (*self._earlier_files(), *self.files, MANIFEST):
                (self.folder / name).unlink(missing_ok=True)
            for name in (*self.files, MANIFEST):  # the manifest comes last, and marks a whole set
                (new / name).replace(self.folder / name)
        tell("\n".join(f"Wrote {(self.out / name).as_posix()}" for name in (*self.files, MANIFEST)))

    def _earlier_files(self) -> list[str]:
        """Return the results that the folder's manifest lists, if it has one."""
        try:
            manifest = json.loads((self.folder / MANIFEST).read_bytes())
        except FileNotFoundError:
            return []
        except ValueError:
            manifest = None
        if not isinstance(manifest, dict) or not {"format", "command"} <= set(manifest):
            raise ValueError(
                f"{self.out / MANIFEST} is not from heavystab, and the results would overwrite it. "
                "Choose another `out`, or rename it"
            )
        listed = manifest.get("files", [])
        return [name for name in listed if re.fullmatch(r"\w+\.(csv|png|pdf)", str(name))]


def _inert(value: Any) -> Any:
    """Put a ' before text that a spreadsheet would run as a formula."""
    if isinstance(value, str) and re.match(r"\s*[=+@-]|[\t\r]", value):
        return f"'{value}"
    return value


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
