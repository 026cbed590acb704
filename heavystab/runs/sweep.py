"""Run what a store lacks, in worker processes or on a cluster."""

from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import loky

from heavystab.runs.processes import in_processes
from heavystab.runs.store import Finished, Result, Run, Store

Progress = Callable[[int, int], None]  # called with the runs finished and the runs in all


@dataclass(frozen=True)
class Workers:
    """Who does the runs: a Dask ``scheduler``, or ``count`` processes, by default one a core."""

    count: int | None = None
    scheduler: str | None = None

    def at_once(self) -> int:
        """Return how many runs can be in flight."""
        if self.scheduler is None:
            return self.count or loky.cpu_count()
        from heavystab.runs.cluster import threads

        return threads(self.scheduler)

    def do(
        self, runs: Sequence[Run], shared: Any = None, checkpoints: Path | None = None
    ) -> Finished:
        """Yield each run with its result as it finishes. ``shared`` travels once to each worker."""
        if self.scheduler is None:
            return in_processes(runs, self.count, shared, checkpoints)
        from heavystab.runs.cluster import on_cluster

        return on_cluster(runs, self.scheduler, shared)


EVERY_CORE = Workers()


def sweep(
    runs: Sequence[Run],
    store: Store,
    *,
    workers: Workers = EVERY_CORE,
    shared: Any = None,
    progress: Progress | None = None,
) -> list[Result]:
    """Return the result of each run, in order, doing only those that are not stored.

    Each result is stored as soon as it arrives, so an interruption loses only the runs in flight.
    """
    results = {run: result for run in runs if (result := store.load(run)) is not None}
    missing = [run for run in dict.fromkeys(runs) if run not in results]
    total = len(results) + len(missing)
    report = progress or (lambda done, total: None)
    report(len(results), total)
    if missing:
        with closing(workers.do(missing, shared, store.checkpoints)) as finished:
            for run, result in finished:
                results[run] = store.save(run, result)
                report(len(results), total)
    return [results[run] for run in runs]
