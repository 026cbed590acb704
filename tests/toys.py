"""Runs that worker processes can import, for the tests of the sweep and the store."""

import os
import time
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

from threadpoolctl import threadpool_limits

from heavystab.runs.processes import Processes
from heavystab.runs.store import Store, key_of
from heavystab.runs.sweep import Sweep, Workplace


class Here(Processes):
    """Does the runs in the test's own process, which spares a worker's start."""

    def do(self, runs, shared=None, checkpoints=None):
        with threadpool_limits(1):
            for run in runs:
                yield run, run.execute(Workplace(shared, checkpoints))


@dataclass(frozen=True)
class Square:
    kind: ClassVar[str] = "square"
    number: int
    pause: float = 0.0
    fate: str = "finish"

    def execute(self, place):
        time.sleep(self.pause)
        if self.fate == "raise":
            raise ArithmeticError("as planned")
        if self.fate == "die":
            os._exit(1)
        return {"square": self.number**2, "shared": place.shared, "process": os.getpid()}


@dataclass(frozen=True)
class Meeting(Square):
    """Finishes only once two processes have come to the folder."""

    folder: str = ""

    def execute(self, place):
        Path(self.folder, f"{os.getpid()}.here").touch()
        while len(list(Path(self.folder).glob("*.here"))) < 2:
            time.sleep(0.02)
        return super().execute(place)


@dataclass(frozen=True)
class Failing(Square):
    """Meets its fate only once the shared folder has a record."""

    def execute(self, place):
        while not list(Path(place.shared).glob("records/*.json")):
            time.sleep(0.02)
        return super().execute(place)


@dataclass(frozen=True)
class Gated(Square):
    """From the number 10 on, waits while the file ``closed`` is in the shared folder."""

    def execute(self, place):
        while self.number >= 10 and Path(place.shared, "closed").exists():
            time.sleep(0.02)
        return super().execute(place)


@dataclass(frozen=True)
class Waiting:
    """Leaves its process's id in a folder, and waits until the file ``go`` is there too."""

    kind: ClassVar[str] = "waiting"
    folder: str

    def execute(self, place):
        Path(self.folder, f"{os.getpid()}.started").touch()
        try:
            while not Path(self.folder, "go").exists():
                time.sleep(0.02)
                place.poll()
        finally:
            Path(self.folder, f"{os.getpid()}.ended").touch()
        return {"process": os.getpid()}


@dataclass(frozen=True)
class Leaking:
    """Makes loky replace its worker, as it does when a worker's memory has grown."""

    kind: ClassVar[str] = "leaking"
    number: int

    def execute(self, place):
        from loky import process_executor

        process_executor._MAX_MEMORY_LEAK_SIZE = -(10**12)
        process_executor._MEMORY_LEAK_CHECK_DELAY = -1
        return {"worker": place.number, "process": os.getpid()}


def _leave_mark(folder):
    with Path(folder, str(os.getpid())).open("a") as file:
        file.write(".")


@dataclass
class Counted:
    """Shared data that leaves a mark for each process in which it is unpacked."""

    folder: Path

    def __reduce__(self):
        return _leave_mark, (str(self.folder),)


@dataclass(frozen=True)
class Checkpointing(Meeting):
    """Leaves a checkpoint, and reports its worker's number."""

    def execute(self, place):
        place.checkpoints.mkdir(exist_ok=True)
        (place.checkpoints / f"{key_of(self)}.npz").touch()
        return super().execute(place) | {"worker": place.number}


def here(folder):
    """A sweep into a folder, in the test's own process."""
    return Sweep(Store(Path(folder)), Here())
