"""Workers under a Dask scheduler. They need heavystab, and no file system in common with us."""

import uuid
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from threadpoolctl import threadpool_limits

from heavystab.runs.store import Finished, Result, Run, key_of
from heavystab.runs.workplace import Workplace

try:
    import distributed
except ImportError:
    raise ImportError(
        "A scheduler needs Dask. In a clone of heavystab, run: pip install '.[cluster]'"
    ) from None

_CONNECT_SECONDS = 5


class _Delivery(distributed.WorkerPlugin):
    """Carries the data once to each worker, including those that join or restart later."""

    def __init__(self, shared: Any) -> None:
        self._shared = shared

    def setup(self, worker: distributed.Worker) -> None:
        """Keep checkpoints beside the worker's own folder, which Dask deletes when it ends."""
        folder = Path(worker.local_directory).parent / "heavystab-checkpoints"
        self.place = Workplace(self._shared, folder)

    def teardown(self, worker: distributed.Worker) -> None:
        """Tell the runs in flight that nobody waits for them."""
        self.place.closed.set()


def _execute(run: Run, delivery: str) -> Result:
    plugin: Any = distributed.get_worker().plugins[delivery]
    threadpool_limits(1)  # never lifted, because the worker's other threads may be in a run
    result = run.execute(plugin.place)
    for leftover in plugin.place.checkpoints.glob(f"*{key_of(run)}.*"):
        leftover.unlink(missing_ok=True)
    return result


@contextmanager
def _connected(scheduler: str) -> Iterator[distributed.Client]:
    try:
        client = distributed.Client(scheduler, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise ConnectionError(
            f"No Dask scheduler answers at {scheduler} ({error}). Start one with `dask scheduler` "
            "and check its address, or leave `scheduler` out to work on this machine"
        ) from None
    with client:
        yield client


def threads(scheduler: str) -> int:
    """Return how many runs the cluster can do at once, just now."""
    with _connected(scheduler) as client:
        return sum(client.nthreads().values())


def on_cluster(runs: Sequence[Run], scheduler: str, shared: Any) -> Finished:
    """Yield each run with its result as it finishes. Dask redoes the runs of a worker that dies."""
    delivery = f"heavystab-{uuid.uuid4().hex}"
    with _connected(scheduler) as client:
        try:
            client.register_plugin(_Delivery(shared), name=delivery)
            pending = {client.submit(_execute, run, delivery, pure=False): run for run in runs}
            for future in distributed.as_completed(pending, loop=client.loop):
                yield pending.pop(future), future.result()
        except distributed.KilledWorker as error:
            raise RuntimeError(
                "One run killed several workers, most likely for lack of memory. Finished runs are "
                "kept: give the workers more, and run again"
            ) from error
        finally:
            with suppress(Exception):  # the scheduler itself may be what failed
                client.unregister_worker_plugin(delivery)
