"""The folder in which a study leaves its tables, figures and manifest, as one set.

heavystab replaces or deletes only a file that it wrote, and that nobody has changed since. It
knows those files by their hashes in the manifest.
"""

import json
import os
import re
import shutil
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import filelock
import pandas as pd

from heavystab._files import replacing, sha256, writing
from heavystab.progress import tell
from heavystab.runs import first_release
from heavystab.runs.manifest import FORMAT
from heavystab.runs.store import digest

if TYPE_CHECKING:
    from matplotlib.figure import Figure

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
        self._scratch = self.folder / ".heavystab-new"

    def check(self, inputs: Sequence[Path] = ()) -> None:
        """Refuse the folder if writing to it would lose an input, or a file that is not ours."""
        if self.folder.is_file():
            raise NotADirectoryError(
                f"out must be a folder, but {self.out} is a file: choose another"
            )
        if self.folder.exists():
            with self._locked():
                self._replaceable(inputs)

    def write(
        self,
        tables: Mapping[str, pd.DataFrame],
        figures: Mapping[str, "Figure"],
        manifest: Mapping[str, Any],
    ) -> None:
        """Replace the earlier results. None is touched until all the new ones are on the disk."""
        with self._locked():
            shutil.rmtree(self._scratch, ignore_errors=True)  # which a crash may have left
            try:
                new = self._stage(tables, figures)
                old = self._replaceable()
            except BaseException:
                shutil.rmtree(self._scratch, ignore_errors=True)
                raise
            # Until the end the manifest lists no set, but it has the hashes of both. So after a
            # crash, the next command knows each file for ours, whether it is old or new.
            self._save_manifest({**manifest, "files": [], "sha256": new, "replacing": old})
            for name in self.files:
                (self._scratch / name).replace(self.folder / name)
            for name in old.keys() - new.keys():
                (self.folder / name).unlink()
            self._save_manifest({**manifest, "files": self.files, "sha256": new})
            first_release.remove_note(self.folder)
            shutil.rmtree(self._scratch, ignore_errors=True)
        tell("\n".join(f"Wrote {(self.out / name).as_posix()}" for name in (*self.files, MANIFEST)))

    @contextmanager
    def _locked(self) -> Iterator[None]:
        """Wait for any other command in the folder. The system unlocks it if one is killed."""
        lock = filelock.FileLock(self.folder / ".heavystab.lock")
        with writing(self.out):
            lock.acquire()
        try:
            yield
        finally:
            lock.release()

    def _stage(
        self, tables: Mapping[str, pd.DataFrame], figures: Mapping[str, "Figure"]
    ) -> dict[str, str]:
        """Write the new set into the scratch folder, and return each file's hash."""
        for name, table in tables.items():
            with replacing(self._scratch / f"{name}.csv") as path:
                path.write_text(_as_csv(table), encoding="utf-8", newline="")
        for name, figure in figures.items():
            for kind in _FIGURE_KINDS:
                with replacing(self._scratch / f"{name}.{kind}") as path:
                    figure.savefig(path, format=kind, dpi=200)
        written = sorted(path.name for path in self._scratch.iterdir())
        if written != sorted(self.files):  # or `check` has guarded the wrong names
            raise ValueError(f"The study declares {self.files}, but it made {written}")
        return {name: sha256(self._scratch / name) for name in self.files}

    def _save_manifest(self, manifest: Mapping[str, Any]) -> None:
        plain = json.loads(json.dumps(manifest, default=str))
        with replacing(self._scratch / MANIFEST) as path:
            path.write_text(json.dumps({**plain, "checksum": digest(plain)}, indent=2) + "\n")
        (self._scratch / MANIFEST).replace(self.folder / MANIFEST)

    def _replaceable(self, inputs: Sequence[Path] = ()) -> dict[str, str]:
        """Return the hashes of the last set's unchanged files. Refuse any other file in the way."""
        ours = self._unchanged(self._manifest())
        for name in [*self.files, *ours]:
            path = self.folder / name
            if path.exists() and any(map(path.samefile, inputs)):
                raise ValueError(
                    f"{self.out / name} is an input, and the results would replace it. Choose "
                    "another `out`, or rename it"
                )
        taken = [name for name in self.files if os.path.lexists(self.folder / name)]
        foreign = [name for name in taken if name not in ours]
        if foreign:
            raise self._refusal(foreign)
        return ours

    def _manifest(self) -> dict[str, Any] | None:
        """Return the folder's manifest, if it has one. Refuse one that is not as we left it."""
        path = self.folder / MANIFEST
        if not os.path.lexists(path):
            return None
        try:
            manifest = json.loads(path.read_bytes())
            is_ours = "heavystab" in manifest["versions"]
            is_newer = is_ours and manifest["format"] > FORMAT
            if is_ours and not is_newer and "sha256" in manifest:
                is_ours = manifest.pop("checksum") == digest(manifest)
        except (IsADirectoryError, FileNotFoundError, ValueError, KeyError, TypeError):
            is_ours = False
        if not is_ours:
            raise self._refusal([MANIFEST])
        if is_newer:
            raise ValueError(f"{path} is from a later heavystab: upgrade, or choose another `out`")
        return manifest

    def _unchanged(self, manifest: dict[str, Any] | None) -> dict[str, str]:
        """Return the hash of each file that is as the manifest's command wrote it."""
        if manifest is None:
            return self._hashes(first_release.without_manifest(self.folder))
        if "files" not in manifest:
            return self._hashes(first_release.written_by(manifest.get("command", "")))
        if "sha256" not in manifest:  # as in release 0.2.0, whose list we must take on trust
            return self._hashes(manifest["files"])
        recorded = [*manifest["sha256"].items(), *manifest.get("replacing", {}).items()]
        present = self._hashes(name for name, _ in recorded)
        return dict(present.items() & recorded)

    def _hashes(self, names: Iterable[str]) -> dict[str, str]:
        """Hash those of the files that are there. A manifest cannot name one outside the folder."""
        results = [name for name in names if re.fullmatch(r"\w+\.(csv|png|pdf)", name)]
        paths = [self.folder / name for name in results]
        return {path.name: sha256(path) for path in paths if path.is_file()}

    def _refusal(self, names: Sequence[str]) -> ValueError:
        return ValueError(
            f"The results would replace {', '.join(names)} in {self.out}, which heavystab did not "
            "write, or which someone has changed since. Choose another `out`, or move what is in "
            "the way, and run again"
        )


def _as_csv(table: pd.DataFrame) -> str:
    """Write a table in which no text can start a row, or run as a spreadsheet's formula."""
    # The writer puts a carriage return in quotation marks only if lines end with one.
    text = table.map(_inert).to_csv(index=False, lineterminator="\r\n")
    return text.replace("\r\n", "\n")


def _inert(value: Any) -> Any:
    """Put a ' before text that a spreadsheet would run as a formula."""
    if isinstance(value, str) and re.match(r"\s*[=+@-]|[\t\r]", value):
        return f"'{value}"
    return value
