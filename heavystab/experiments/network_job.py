"""Figure 2's experiment from its parameters to its folder of results, with or without Jupyter."""

from pathlib import Path
from typing import Any

import pandas as pd

from heavystab.experiments.networks import PARAMETERS, NetworkInputs, NetworkStudy, images_for
from heavystab.runs.manifest import manifest
from heavystab.runs.output import Output, command
from heavystab.runs.progress import progress, tell
from heavystab.runs.settings import Launch, read
from heavystab.runs.sweep import Workers

DEFAULTS = read({}, *PARAMETERS)


class NetworkJob:
    """A study with its images, its device and its folder. Building one does no training."""

    def __init__(self, values: dict[str, Any]) -> None:
        """Take the checked value of each of ``PARAMETERS``."""
        inputs, launch = NetworkInputs.of(values), Launch.of(values)
        data = images_for(inputs.preset, inputs.dataset, inputs.data_dir)
        settings = NetworkStudy.given(values)
        self.study = NetworkStudy.from_preset(inputs.preset, data, **settings)
        self.data = self.study.images(data)
        self._plan = self.study.plan(self.data, Workers(launch.workers, launch.scheduler))
        name = f"{data.name}-{self.study.model}-{inputs.preset}"
        self.output = Output(launch.out or Path("runs", "04_nets", name))
        chosen = {"dataset": inputs.dataset, "preset": inputs.preset}
        self._command = command("04_nets", chosen | settings)

    def run(self) -> pd.DataFrame:
        """Train what is not stored yet, and write ``results.csv`` and ``manifest.json``."""
        plan, output = self._plan, self.output
        tell(plan.estimate(self.data, output.store))
        with progress("Networks") as report:
            results = plan.study.run(self.data, output.store, plan.workers, report)
        described = plan.study.describe(self.data, results)
        made = manifest(self._command, "torch", "numba", device=plan.found["name"], **described)
        output.save_table(results)
        output.save_manifest(made)
        return results


def run_networks(**parameters: Any) -> pd.DataFrame:
    """Run the experiment of Figure 2 without Jupyter, and return a row for each network.

    It takes the parameters of ``04_nets``, with the same defaults, and writes the same
    ``results.csv`` and ``manifest.json``. The two share their finished runs, so either can resume
    the other. Progress goes to the standard error.
    """
    job = NetworkJob(read(parameters, *PARAMETERS))
    results = job.run()
    job.output.report()
    return results
