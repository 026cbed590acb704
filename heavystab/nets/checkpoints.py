"""The state of a run in progress, kept on disk so that a killed run can go on."""

import json
import time
import warnings
import zipfile
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from heavystab._files import replacing

FORMAT = 1


@dataclass
class Checkpoint:
    """An ``.npz`` file with a JSON state and some arrays, rewritten every ``seconds``.

    ``poll`` is called often, and may raise to abandon the run.
    """

    path: Path
    seconds: float
    poll: Callable[[], None] = lambda: None
    _saved_at: float = field(default_factory=time.monotonic)

    def due(self) -> bool:
        """Say whether it is time to save."""
        self.poll()
        return time.monotonic() - self._saved_at >= self.seconds

    def save(self, state: dict[str, Any], arrays: list[np.ndarray]) -> None:
        """Replace the checkpoint atomically."""
        # If another command has just finished the same run, it deletes this file as we write it.
        with (
            suppress(FileNotFoundError),
            replacing(self.path) as scratch,
            scratch.open("wb") as stream,
        ):
            np.savez(stream, *arrays, state=json.dumps({"format": FORMAT, **state}))
        self._saved_at = time.monotonic()

    def load(self) -> tuple[dict[str, Any], list[np.ndarray]] | None:
        """Return the state and the arrays. Return None if the file is missing or damaged."""
        try:
            with self.path.open("rb") as stream, np.lib.npyio.NpzFile(stream) as archive:
                state = json.loads(str(archive["state"]))
                version = state.pop("format")
                if version <= FORMAT:
                    count = len(archive.files) - 1  # the other entry is the state
                    arrays = [archive[f"arr_{k}"] for k in range(count)]
                    return state, arrays
        except FileNotFoundError:
            return None
        except (zipfile.BadZipFile, EOFError, KeyError, ValueError, NotImplementedError):
            warnings.warn(f"{self.path} is damaged, so its run starts afresh", stacklevel=2)
            return None
        raise ValueError(
            f"{self.path} has format {version}, and this heavystab reads up to {FORMAT}: "
            "upgrade heavystab, or choose another `out`"
        )
