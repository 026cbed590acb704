"""What a run finds on the worker that executes it."""

import threading
from concurrent.futures import CancelledError
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any


@dataclass(frozen=True)
class Workplace:
    """The sweep's shared data, a folder for checkpoints, and the worker's number on its machine."""

    shared: Any = None
    checkpoints: Path | None = None
    number: int = 0
    closed: threading.Event = field(default_factory=threading.Event)

    def poll(self) -> None:
        """Raise if the sweep has been given up. A Dask worker outlives it, and cannot be killed."""
        if self.closed.is_set():
            raise CancelledError
