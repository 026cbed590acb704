"""Workers that are processes on this machine."""

import atexit
import os
import signal
import threading
import time
from collections.abc import Sequence
from concurrent.futures import as_completed
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import loky
from loky.backend import get_context

from heavystab.runs.store import Finished, Result, Run
from heavystab.runs.sweep import Workplace

# Sums depend on how threads split them, so every run gets exactly one.
ONE_THREAD = dict.fromkeys(
    ["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"], "1"
)

_place = Workplace()  # in a worker process, its own


def _start_worker(shared: Any, checkpoints: Path | None, numbers: Any, parent: int) -> None:
    """Receive the data, once, take a number, and arrange never to outlive the parent."""
    global _place
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent answers Ctrl-C for everyone

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.2)
        os._exit(1)

    if os.name == "posix":  # on Windows a launcher stands between the two, and ids never change
        threading.Thread(target=watch, daemon=True).start()
    number = numbers.get()
    atexit.register(numbers.put, number)  # for the worker that loky may start in this one's place
    _place = Workplace(shared, checkpoints, number)


def _execute(run: Run) -> Result:
    return run.execute(_place)


@dataclass(frozen=True)
class Processes:
    """``count`` processes, or by default one for each core."""

    count: int | None = None

    def at_once(self) -> int:
        """Return how many runs can be in flight."""
        return self.count or loky.cpu_count()

    def do(
        self, runs: Sequence[Run], shared: Any = None, checkpoints: Path | None = None
    ) -> Finished:
        """Yield each run with its result as it finishes. Closing the generator ends the workers."""
        count = min(self.at_once(), len(runs))
        numbers = get_context().SimpleQueue()
        for number in range(count):
            numbers.put(number)
        pool = loky.ProcessPoolExecutor(
            count,
            initializer=_start_worker,
            initargs=(shared, checkpoints, numbers, os.getpid()),
            env=ONE_THREAD,
        )
        try:
            futures = {pool.submit(_execute, run): run for run in runs}
            for future in as_completed(futures):
                yield futures.pop(future), future.result()
        except loky.BrokenProcessPool as error:
            raise RuntimeError(
                "A worker died, most likely for lack of memory. Finished runs are kept: "
                "run again, with fewer `workers`"
            ) from error
        finally:
            pool.shutdown(kill_workers=True)
