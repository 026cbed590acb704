"""Writing a file so that it is either whole or absent, and recognising it later."""

import hashlib
import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path


@contextmanager
def writing(path: Path) -> Iterator[None]:
    """Give a remedy to any failure to write, such as a full disk."""
    try:
        yield
    except OSError as error:
        raise OSError(
            error.errno,
            f"Could not write {path}: {error.strerror}. Free some space or choose another `out`, "
            "then run again. Finished runs are kept",
        ) from None


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a scratch path that becomes ``path`` in one step, or not at all."""
    scratch = path.with_name(f".{path.name}.{uuid.uuid4().hex}.tmp")
    try:
        with writing(path):
            path.parent.mkdir(parents=True, exist_ok=True)
            yield scratch
            with scratch.open("rb+") as written:
                os.fsync(written.fileno())
            scratch.replace(path)
    finally:
        with suppress(OSError):
            scratch.unlink()


def remove(path: Path) -> None:
    """Delete a file that :func:`replacing` writes, with any scratch that a killed writer left."""
    for each in [path, *path.parent.glob(f".{path.name}.*.tmp")]:
        each.unlink(missing_ok=True)


def sha256(path: Path) -> str:
    """Return the hash of a file's content."""
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()
