"""Finished runs on disk: one JSON record each, written atomically, with a format version."""

import dataclasses
import hashlib
import json
import tempfile
import warnings
from collections.abc import Generator, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, ClassVar, Protocol

from safetensors import SafetensorError, safe_open

from heavystab._files import remove, replacing, writing

FORMAT = 1
Result = dict[str, Any]


class Run(Protocol):
    """A frozen dataclass whose fields decide its result.

    A field at its default is left out of the key. So a later release can add a field without
    orphaning stored runs, provided that no default ever changes. The field ``revision``, which
    defaults to 1, is the one to raise when the same settings come to give another result.
    """

    __dataclass_fields__: ClassVar[dict[str, Any]]
    kind: ClassVar[str]

    def execute(self, place: Any) -> Result:
        """Do the work, in a worker process, given its ``Workplace``."""


Finished = Generator[tuple[Run, Result], None, None]  # runs and results, as they finish


def digest(value: object) -> str:
    """Return a hash of plain data that is the same in every process and on every machine."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:32]


def seed_for(*identity: object) -> int:
    """Return a seed that depends on the given values and on nothing else."""
    return int(digest(identity)[:15], 16)


def spec_of(run: Run) -> dict[str, Any]:
    """Return the fields that identify a run, coerced so that 1 and 1.0 name the same one."""
    spec = {}
    for field in dataclasses.fields(run):
        value = getattr(run, field.name)
        if value == field.default:
            continue
        if field.type in (int, float):
            value = field.type(value)
        spec[field.name] = value
    return spec


def key_of(run: Run) -> str:
    """Return the name of a run's files."""
    return f"{run.kind}-{digest(spec_of(run))}"


def checkpoint_of(run: Run, folder: Path) -> Path:
    """Return the file in which a run keeps its progress."""
    return folder / f"{key_of(run)}.npz"


class Store:
    """The records under ``out/records``. Any number of sweeps may share one."""

    def __init__(self, out: Path) -> None:
        """Open or create the store, and fail now, not after the first run, if it is read-only."""
        self.out = out
        self.folder = out / "records"
        self.checkpoints = out / "checkpoints"
        with writing(self.folder):
            self.folder.mkdir(parents=True, exist_ok=True)
            tempfile.TemporaryFile(dir=self.folder).close()

    def save(self, run: Run, result: Result) -> Result:
        """Keep a result, and return it as :meth:`load` would.

        Bytes under the name ``weights`` go into a file. The result then holds that file's path,
        relative to ``out``.
        """
        weights = result.get("weights")
        if weights:
            result = {**result, "weights": f"weights/{key_of(run)}.safetensors"}
            with replacing(self.out / result["weights"]) as scratch:
                scratch.write_bytes(weights)
        record = {"format": FORMAT, "kind": run.kind, "spec": spec_of(run), "result": result}
        with replacing(self._path(run)) as scratch:
            scratch.write_text(json.dumps({**record, "checksum": digest(record)}, allow_nan=False))
        remove(checkpoint_of(run, self.checkpoints))
        return result

    def load(self, run: Run) -> Result | None:
        """Return a run's result, or None if it has yet to be done or has lost its weights."""
        record = _read(self._path(run))
        if record is None:
            return None
        weights = record["result"].get("weights")
        if weights and not _is_whole(self.out / weights):
            return None
        return record["result"]

    def records(self, kind: str) -> Iterator[dict[str, Any]]:
        """Yield every undamaged record of one kind."""
        for path in sorted(self.folder.glob(f"{kind}-*.json")):
            record = _read(path)
            if record is not None:
                yield record

    def _path(self, run: Run) -> Path:
        return self.folder / f"{key_of(run)}.json"


def _read(path: Path) -> dict[str, Any] | None:
    """Return a record, or None if it is missing. A damaged one is set aside, with a warning."""
    try:
        record = json.loads(path.read_bytes())
        is_newer = record["format"] > FORMAT
        if not is_newer and record.pop("checksum") != digest(record):
            raise ValueError("wrong checksum")
    except FileNotFoundError:
        return None
    except (ValueError, KeyError, TypeError):
        _set_aside(path)
        return None
    if is_newer:
        raise ValueError(
            f"{path} has format {record['format']}, and this heavystab reads up to {FORMAT}: "
            "upgrade heavystab, or choose another `out`"
        )
    return record


def _is_whole(weights: Path) -> bool:
    """Say whether a file of weights opens. One that is cut short is set aside, with a warning."""
    try:
        with safe_open(weights, "numpy"):
            return True
    except FileNotFoundError:
        return False
    except SafetensorError:
        _set_aside(weights)
        return False


def _set_aside(path: Path) -> None:
    warnings.warn(f"{path} is damaged. It is renamed to .damaged and redone", stacklevel=3)
    with suppress(FileNotFoundError):  # another sweep was quicker
        path.replace(path.with_suffix(".damaged"))
