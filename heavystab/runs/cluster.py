"""Workers under a Dask scheduler. They need heavystab, and no file system in common with us."""

import socket
import tempfile
import uuid
from collections.abc import Callable, Sequence
from concurrent.futures import CancelledError
from contextlib import suppress
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import Any

import filelock
from threadpoolctl import threadpool_limits

from heavystab import _source
from heavystab._files import remove
from heavystab.runs.store import Finished, Result, Run, checkpoint_of
from heavystab.runs.sweep import Workplace

try:
    import distributed
except ImportError:
    raise ImportError(
        "A scheduler needs Dask. In a clone of heavystab, run: pip install '.[cluster]'"
    ) from None

_CONNECT_SECONDS = 5
_RETIRED = "heavystab-retired"  # the topic under which a worker says that it leaves in good order


class _Delivery(distributed.WorkerPlugin):
    """Carries the data once to each worker, including those that join or restart later."""

    def __init__(self, shared: Any, name: str) -> None:
        self._shared = shared
        self._name = name

    def setup(self, worker: distributed.Worker) -> None:
        """Keep checkpoints beside the worker's own folder, which Dask deletes when it ends."""
        folder = Path(worker.local_directory).parent / "heavystab-checkpoints"
        self.place = Workplace(self._shared, folder, self._claim_a_number())

    def _claim_a_number(self) -> int:
        """Take the least number that no other worker on this machine holds, to choose a GPU by."""
        for number in count():
            self._lock_path = Path(tempfile.gettempdir(), f"{self._name}-{number}.lock")
            self._lock = filelock.FileLock(self._lock_path, timeout=0, thread_local=False)
            with suppress(filelock.Timeout):
                self._lock.acquire()
                break
        return number

    def teardown(self, worker: distributed.Worker) -> None:
        """Tell the runs in flight that nobody waits for them.

        This is called when the sweep ends, and when the worker retires. One that dies skips it.
        """
        if worker.status in (distributed.Status.closing, distributed.Status.closed):
            worker.log_event(_RETIRED, worker.address)
        self.place.closed.set()
        self._lock_path.unlink(missing_ok=True)
        self._lock.release()


def _janitor(owner: str, delivery: str) -> distributed.SchedulerPlugin:
    """Return a plugin that takes a delivery off the workers when its client leaves or is killed."""

    class Janitor(distributed.SchedulerPlugin):  # local, so the scheduler need not import heavystab
        def remove_client(self, scheduler: Any, client: str) -> None:
            if client == owner:
                scheduler.loop.add_callback(scheduler.unregister_worker_plugin, None, delivery)
                scheduler.remove_plugin(delivery)

    return Janitor()


def _execute(run: Run, delivery: str, check: Callable[[], None]) -> Result | None:
    """Return the result, or None if the worker is leaving."""
    check()  # the worker may have joined after the sweep began
    plugin: Any = distributed.get_worker().plugins[delivery]
    threadpool_limits(1)  # never lifted, because the worker's other threads may be in a run
    try:
        return run.execute(plugin.place)
    except CancelledError:
        return None


def _forget(run: Run, delivery: str, dask_worker: Any) -> None:
    """Delete the checkpoint of a run whose result is stored."""
    remove(checkpoint_of(run, dask_worker.plugins[delivery].place.checkpoints))


def _version_check() -> Callable[[], None]:
    """Return a function that refuses the worker that calls it, unless that runs our heavystab.

    The function is local, so Dask sends its code, and a worker of any version can call it.
    """
    ours = _source.IDENTITY

    def check() -> None:
        try:
            from heavystab._source import IDENTITY
        except ImportError:
            theirs = "an older heavystab, or none"
        else:
            theirs = f"heavystab {IDENTITY}"
        if theirs != f"heavystab {ours}":
            raise RuntimeError(
                f"A worker on {socket.gethostname()} runs {theirs}, and this machine runs "
                f"heavystab {ours}. Install the same one there, and restart the worker"
            )

    return check


@dataclass(frozen=True)
class Cluster:
    """The workers of the Dask scheduler at an address."""

    scheduler: str

    def at_once(self) -> int:
        """Return how many runs the cluster can do at once, just now."""
        with self._connect() as client:
            return sum(client.nthreads().values())

    def do(
        self, runs: Sequence[Run], shared: Any = None, checkpoints: Path | None = None
    ) -> Finished:
        """Yield each run with its result as it finishes. Workers keep their own checkpoints."""
        delivery = f"heavystab-{uuid.uuid4().hex}"
        check = _version_check()
        with self._connect() as client:
            client.run(check)
            client.register_plugin(_janitor(client.id, delivery), name=delivery)
            client.register_plugin(_Delivery(shared, delivery), name=delivery)
            pending = {}
            finished = distributed.as_completed(loop=client.loop)

            def submit(run: Run) -> None:
                future = client.submit(_execute, run, delivery, check, pure=False)
                pending[future] = run
                finished.add(future)

            for run in runs:
                submit(run)
            for future in finished:
                run = pending.pop(future)
                result = _result(future, client)
                if result is None:
                    submit(run)
                    continue
                yield run, result
                # Only now has the sweep stored the result.
                holders = list(client.who_has([future])[future.key])
                client.run(_forget, run, delivery, workers=holders, on_error="ignore")

    def _connect(self) -> distributed.Client:
        address = self.scheduler
        try:
            return distributed.Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
        except (OSError, ValueError) as error:
            raise ConnectionError(
                f"No Dask scheduler answers at {address} ({error}). Start one with `dask "
                "scheduler` and check its address and keys, or leave `scheduler` out to work on "
                "this machine"
            ) from None


def _result(future: distributed.Future, client: distributed.Client) -> Result | None:
    """Return a run's result, or None if the run should be submitted again.

    When a worker is lost, Dask gives its run to another, but it gives up once a run has lost four.
    We go on if the last worker retired in good order, as at a job's time limit.
    """
    try:
        return future.result()
    except distributed.KilledWorker as error:
        retired = [address for _, address in client.get_events(_RETIRED)]
        if error.last_worker.address in retired:
            return None
        raise RuntimeError(
            "One run killed several workers, most likely for lack of memory. Finished runs are "
            "kept: give the workers more, and run again"
        ) from error
