"""The public names that need pandas and matplotlib, such as a chapter's study from Python."""

import inspect
from collections.abc import Callable
from typing import Any

import pandas as pd

from heavystab import _checks
from heavystab.progress import tell
from heavystab.runs.study import Study, run_study
from heavystab.studies.networks.run_table import rate_trends
from heavystab.studies.networks.study import NetworkStudy
from heavystab.studies.own_data.study import OwnDataStudy
from heavystab.studies.synthetic.study import SyntheticStudy

__all__ = ["rate_trends", "run_networks", "run_own_data", "run_synthetic"]

Runner = Callable[..., pd.DataFrame]


def _takes_parameters_of(study: type[Study]) -> Callable[[Runner], Runner]:
    """List a study's parameters in a function's signature and docstring, for ``help``."""

    def document(function: Any) -> Runner:
        lines = [inspect.getdoc(function) or "", "", "Parameters", "----------"]
        parameters = []
        for name, default in study.defaults().items():
            lines += [name, f"    {study.model_fields[name].description}"]
            keyword = inspect.Parameter.KEYWORD_ONLY
            parameters.append(inspect.Parameter(name, keyword, default=default))
        function.__doc__ = "\n".join(lines)
        function.__signature__ = inspect.Signature(parameters)
        return function

    return document


def _run(study: Study) -> pd.DataFrame:
    report = run_study(study)
    tell(report.verdict)
    report.results.attrs["verdict"] = report.verdict
    return report.results


@_takes_parameters_of(SyntheticStudy)
def run_synthetic(**parameters: Any) -> pd.DataFrame:
    """Run the experiment of Figures 1 and 3 without Jupyter, and return a row for each d, a and α.

    It writes the same tables, figures and manifest as ``03_synthetic``. The two share their
    finished runs, so either can resume the other. Progress goes to the standard error. The preset
    decides each size and setting that you leave at None.
    """
    return _run(SyntheticStudy(**parameters))


@_takes_parameters_of(NetworkStudy)
def run_networks(**parameters: Any) -> pd.DataFrame:
    """Run the experiment of Figure 2 without Jupyter, and return a row for each network.

    It writes the same tables, figure and manifest as ``04_nets``. The two share their finished
    runs, so either can resume the other. Progress and the verdict go to the standard error, and
    the verdict is also in ``attrs["verdict"]``. The preset decides each size and setting that you
    leave at None.
    """
    with _checks.full_install("run_networks"):
        return _run(NetworkStudy(**parameters))


@_takes_parameters_of(OwnDataStudy)
def run_own_data(**parameters: Any) -> pd.DataFrame:
    """Study a table of your own without Jupyter, and return a row for each α, as ``results.csv``.

    It writes the same tables, figures and manifest as ``05_your_data``. ``comparison.csv`` sets
    each noise beside a ridge. What was read, what was left out and a few sentences on what each
    method does go to the standard error. Those sentences are also in ``attrs["verdict"]``.
    """
    study = OwnDataStudy(**parameters)
    tell("\n".join([study.what_was_read(), *study.table.notes]))
    return _run(study)
