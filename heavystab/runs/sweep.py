"""Doing the runs that a store lacks, whoever the workers are."""

import threading
from collections.abc import Sequence
from concurrent.futures import CancelledError
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Protocol

from heavystab.progress import Progress
from heavystab.runs.store import Finished, Result, Run, Store


@dataclass(frozen=True)
class Workplace:
    """What a run finds on its worker: shared data, a folder for checkpoints, and a number."""

    shared: Any = None
    checkpoints: Path | None = None
    number: int = 0  # of the worker on its machine
    closed: threading.Event = field(default_factory=threading.Event)

    def poll(self) -> None:
        """Raise if the sweep has been given up. A Dask worker outlives it, and cannot be killed."""
        if self.closed.is_set():
            raise CancelledError


class Workers(Protocol):
    """Who does the runs: ``Processes`` on this machine, or a Dask ``Cluster``."""

    def at_once(self) -> int:
        """Return how many runs can be in flight."""

    def do(
        self, runs: Sequence[Run], shared: Any = None, checkpoints: Path | None = None
    ) -> Finished:
        """Yield each run with its result as it finishes. ``shared`` travels once to each worker."""


@dataclass(frozen=True)
class Sweep:
    """A store of finished runs, and the workers who do the others."""

    store: Store
    workers: Workers
    progress: Progress = lambda done, total: None

    def results(self, runs: Sequence[Run], shared: Any = None) -> list[Result]:
        """Return the result of each run, in order, doing only those that are not stored.

        Each result is stored as it arrives, so an interruption loses only the runs in flight.
        """
        found: dict[Run, Any] = {run: self.store.load(run) for run in runs}
        missing = [run for run, result in found.items() if result is None]
        done = len(found) - len(missing)
        self.progress(done, len(found))
        if missing:
            with closing(self.workers.do(missing, shared, self.store.checkpoints)) as finished:
                for run, result in finished:
                    found[run] = self.store.save(run, result)
                    done += 1
                    self.progress(done, len(found))
        return [found[run] for run in runs]
