"""What every study has, and the one way to run it, from a notebook or from Python."""

import re
from abc import abstractmethod
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar

import pandas as pd
from matplotlib.figure import Figure

from heavystab import _checks
from heavystab.progress import progress
from heavystab.runs.manifest import command, input_hashes, manifest
from heavystab.runs.output import Output
from heavystab.runs.processes import Processes
from heavystab.runs.settings import Folder, Settings, Whole, setting
from heavystab.runs.store import Store, digest
from heavystab.runs.sweep import Sweep, Workers

# These say where a study runs, and change no result.
_PLACES = ("out", "data_dir", "workers", "scheduler")


@dataclass(frozen=True, eq=False)
class Report:
    """What a study found. The verdict is a few lines of text. The details go into the manifest."""

    tables: dict[str, pd.DataFrame]
    figures: dict[str, Figure] = field(default_factory=dict)
    verdict: str = ""
    details: dict[str, Any] = field(default_factory=dict)

    @property
    def results(self) -> pd.DataFrame:
        """The main table, which is ``results.csv``."""
        return self.tables["results"]


class Study(Settings):
    """A study's fields are its notebook's parameters. Building one reads no data."""

    notebook: ClassVar[str]
    table_names: ClassVar[tuple[str, ...]] = ("results",)
    figure_names: ClassVar[tuple[str, ...]] = ()
    packages: ClassVar[tuple[str, ...]] = ()  # whose versions the manifest adds to the core's

    out: Folder | None = setting(None, "the folder for the results; by default, one under runs/")

    @abstractmethod
    def run(self, sweep: Sweep) -> Report:
        """Do the work, and report each of ``table_names`` and ``figure_names``."""

    @property
    def values(self) -> dict[str, Any]:
        """The value of every parameter."""
        return {name: getattr(self, name) for name in self.declared()}

    def chosen(self) -> dict[str, Any]:
        """Return the parameters that the user set, and that can change a result."""
        return {name: value for name, value in self.given().items() if name not in _PLACES}

    def inputs(self) -> list[Path]:
        """Return the user's files that the study reads."""
        return [value for value in self.chosen().values() if isinstance(value, Path)]

    def folder_name(self) -> str:
        """Name the default folder."""
        return self.distinct_name("run")

    def distinct_name(self, stem: str) -> str:
        """Add a hash of the chosen settings to a name, so that other settings get another."""
        chosen = {
            name: str(value.resolve() if isinstance(value, Path) else value)
            for name, value in self.chosen().items()
        }
        return f"{stem}-{digest(chosen)[:8]}" if chosen else stem

    def output(self) -> Output:
        """Return the folder, which this does not make."""
        out = self.out or Path("runs", self.notebook, self.folder_name())
        return Output(out, self.table_names, self.figure_names)

    def team(self) -> Workers:
        """Return who does the runs."""
        return Processes()


class ParallelStudy(Study):
    """A study with so many runs that the user may choose who does them."""

    workers: Whole | None = setting(
        None, "how many processes; by default, one for each core or GPU", ge=1, le=1024
    )
    scheduler: str | None = setting(
        None, "a Dask scheduler to run on, such as tcp://127.0.0.1:8786"
    )

    def check(self) -> None:
        if self.scheduler is not None and not re.fullmatch(r"(\w+://)?\S+:\d+", self.scheduler):
            allowed = "a Dask scheduler's address, such as tcp://127.0.0.1:8786"
            _checks.refuse("scheduler", self.scheduler, allowed)

    def team(self) -> Workers:
        if self.scheduler is None:
            return Processes(self.workers)
        from heavystab.runs.cluster import Cluster  # which needs Dask

        return Cluster(self.scheduler)


def run_study(study: Study) -> Report:
    """Do the runs that are not stored yet, and write the tables, figures and manifest."""
    output = study.output()
    inputs = study.inputs()
    output.check(inputs)
    hashes = input_hashes(inputs)  # now, since a file may change during a long sweep
    settings = {name: value for name, value in study.values.items() if name not in _PLACES}
    with progress("Runs") as report_progress:
        report = study.run(Sweep(Store(output.folder), study.team(), report_progress))
    made = manifest(
        command(study.notebook, study.chosen()),
        *study.packages,
        settings=settings | study.chosen(),
        inputs=hashes,
        verdict=report.verdict,
        **report.details,
    )
    output.write(report.tables, report.figures, made)
    return report
