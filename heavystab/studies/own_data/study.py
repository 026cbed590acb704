"""The study of ``05_your_data``: exact stability and generalisation on a user's table."""

import hashlib
import math
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np
import pandas as pd
from pydantic import Field, WrapValidator

from heavystab import _checks
from heavystab.readers.tables import Table, load_table
from heavystab.runs.settings import (
    Choice,
    ExistingPath,
    Number,
    Positive,
    Several,
    TailIndex,
    Whole,
    setting,
)
from heavystab.runs.study import Report, Study
from heavystab.runs.sweep import Sweep
from heavystab.studies.own_data.comparison import comparison, in_words, standard_error
from heavystab.studies.own_data.effects import measure, measure_ridges, with_bounds
from heavystab.studies.own_data.plots import comparison_figure, stability_figure
from heavystab.studies.own_data.split import MOST_FEATURES, Split, require_splittable
from heavystab.theory.sgd import HeavyTailedSGD
from heavystab.theory.stable import alphas_above

_RIDGES = (0.01, 0.03, 0.1, 0.3, 1, 3)  # by default, times the size of A's mean eigenvalue
_IN_SPLITS_CSV = np.array([0, 0.1, 1, 10])  # multiples of the noise


def _frame_or_path(value: Any, as_path: Any) -> Any:
    return value if isinstance(value, pd.DataFrame) else as_path(value)


Data = Annotated[ExistingPath, WrapValidator(_frame_or_path)]


class OwnDataStudy(Study):
    """Several splits of a table, each with several tail indices and amounts of noise."""

    notebook = "05_your_data"
    table_names = ("results", "comparison", "rows", "splits")
    figure_names = ("comparison", "stability")

    data: Data | None = setting(
        None, "a CSV, .xlsx or .npy file, or in Python a DataFrame; by default, an example"
    )
    # These three stay as they were typed, so that the reader can tell what papermill made of 01.
    target: Any = setting(None, "the labels' column, by name or position; by default, zero labels")
    drop: Any = setting(None, 'the columns to leave out, such as "id,date"')
    missing_values: Any = setting(
        None, 'the cells that mean missing, such as "-999,NA", in place of the usual ones'
    )
    missing: Choice[Literal["error", "drop"]] = setting(
        "error", "what to do with a row that has a missing value: error or drop"
    )
    text: Choice[Literal["error", "drop", "onehot"]] = setting(
        "error", "what to do with a column of text: error, drop or onehot"
    )
    header_row: Whole | None = setting(
        None, "the line that names the columns, or 0 if none does", ge=0, le=10**7
    )
    encoding: Any = setting(None, 'the encoding, such as "cp1250", unless it is UTF or cp1252')
    standardise: bool = setting(True, "whether to centre and scale each column")
    p: Positive = setting(1, "the power p in the loss", le=100)
    noise: Number = setting(
        0.1, "the number that multiplies I in the noise's Σ; 0 for none", ge=0, le=1e30
    )
    eta: Positive | None = setting(None, "the step size; by default, the continuous-time SDE")
    horizon: Annotated[float, Field(gt=0, allow_inf_nan=True)] | None = setting(
        None, "how long to train, in time or with eta in steps; by default, for ever"
    )
    ridge: Number = setting(0, "the weight decay, which is added to the diagonal of A", ge=0)
    ridges: Several[Positive] | None = setting(
        None, "extra ridges to try in place of noise; by default, six to suit the data"
    )
    momentum: Number = setting(0, "the momentum, from 0 to below 1; it needs eta")
    average: Whole = setting(1, "how many of the last iterates to average; it needs eta", ge=1)
    alphas: Several[TailIndex] | None = setting(
        None, "the tail indices; by default, ten values between p and 2"
    )
    splits: Whole = setting(
        5, "how many times a random fifth of the rows is held out", ge=1, le=100
    )
    seed: Whole = setting(0, "the seed that chooses the held-out rows", ge=0)

    def check(self) -> None:
        if self.data is None:
            for name in ("target", "drop"):
                if getattr(self, name) is not None:
                    _checks.refuse(name, getattr(self, name), "left out, unless data names a file")
        if len(self.tail_indices) > 100:
            _checks.refuse("the number of alphas", len(self.tail_indices), "at most 100")
        least = self.tail_indices[0]
        if least < 2 and least <= self.p:
            _checks.refuse(
                "alphas", least, f"above p = {self.p:g}, or 2, for the loss to be finite"
            )
        self.algorithm(2)  # which refuses a bad combination before the table is read

    def folder_name(self) -> str:
        if isinstance(self.data, pd.DataFrame):
            return self.distinct_name("frame")
        return self.distinct_name(self.data.stem if self.data else "diabetes")

    def chosen(self) -> dict[str, Any]:
        """A DataFrame is named by a hash, so that its rows stay out of the manifest."""
        if not isinstance(self.data, pd.DataFrame):
            return super().chosen()
        numbers = hashlib.sha256(self.table.X.tobytes())
        if self.table.y is not None:
            numbers.update(self.table.y.tobytes())
        return super().chosen() | {"data": f"DataFrame-{numbers.hexdigest()[:16]}"}

    @property
    def tail_indices(self) -> list[float]:
        """The values of α to try, in order."""
        return sorted(self.alphas or alphas_above(self.p))

    @cached_property
    def table(self) -> Table:
        """The data."""
        if self.data is None:
            return diabetes()
        return load_table(
            self.data,
            self.target,
            drop=self.drop,
            missing=self.missing,
            missing_values=self.missing_values,
            text=self.text,
            header_row=self.header_row,
            encoding=self.encoding,
            most_columns=MOST_FEATURES + 1,
        )

    def algorithm(self, alpha: float) -> HeavyTailedSGD:
        """Return the algorithm at one tail index."""
        return HeavyTailedSGD(
            alpha,
            self.noise,
            self.eta,
            self.horizon or math.inf,
            ridge=self.ridge,
            momentum=self.momentum,
            average=self.average,
        )

    @property
    def _damping(self) -> float:
        time = (self.horizon or math.inf) * (self.eta or 1) / (1 - self.momentum)
        return self.ridge + 1 / time

    def split(self, number: int) -> Split:
        """Return one of the splits, which are numbered from 1."""
        seed = self.seed if number == 1 else [self.seed, number - 1]
        return Split.of(self.table, seed, self.standardise, self._damping)

    def added_ridges(self, first: Split) -> list[float]:
        """Return the ridges to compare with noise, in order."""
        if self.ridges:
            return sorted(self.ridges)
        mean_eigenvalue = first.spectrum.values.mean() or 1
        power_of_ten = 10.0 ** round(math.log10(mean_eigenvalue))
        return [float(f"{ridge * power_of_ten:.1g}") for ridge in _RIDGES]

    def run(self, sweep: Sweep) -> Report:
        require_splittable(self.table, self.standardise, self._damping)
        algorithms = [self.algorithm(alpha) for alpha in self.tail_indices]
        first = self.split(1)
        ridges = self.added_ridges(first)
        measured = []
        with_ridges = []
        notes = []
        for number in range(1, self.splits + 1):
            sweep.progress(number - 1, self.splits)
            split = first if number == 1 else self.split(number)
            curves, influential = measure(split, algorithms, self.p)
            measured.append(curves.assign(split=number))
            ridged = measure_ridges(split, algorithms[0], ridges, self.p)
            with_ridges.append(ridged.assign(split=number))
            if number == 1:
                rows = influential
            far_rows = ", ".join(map(str, sorted(split.far_rows())[:10]))
            if far_rows:
                notes.append(
                    f"Held-out row {far_rows} lies far outside the training rows of split "
                    f"{number}, and can decide its stability and its gap: check it for a mistake"
                )
        sweep.progress(self.splits, self.splits)

        splits = pd.concat(measured, ignore_index=True)
        compared = comparison(splits, pd.concat(with_ridges), first.overlap)
        too_large = ", ".join(f"{r:g}" for r in ridges if r not in compared["ridge"].array)
        if too_large:
            notes.append(f"Left out each added ridge at which eta diverges: {too_large}")
        if self.table.y is None:
            notes.append("The labels are zero, so a ridge changes nothing: name a target")
        cautions = [f"{note}." for note in notes]
        listed = splits["noise"].isin(self.noise * _IN_SPLITS_CSV)
        return Report(
            tables={
                "results": self._results(splits, first, algorithms),
                "comparison": compared,
                "rows": rows,
                "splits": splits[listed].reset_index(drop=True),
            },
            figures={
                "comparison": comparison_figure(compared, self.noise),
                "stability": stability_figure(splits, self.noise, first.overlap),
            },
            verdict="\n".join([*cautions, in_words(compared, self.noise, self.splits)]),
            details={"data": self.what_was_read(), "notes": [*self.table.notes, *notes]},
        )

    def _results(
        self, splits: pd.DataFrame, first: Split, algorithms: list[HeavyTailedSGD]
    ) -> pd.DataFrame:
        """Return a row for each α at the user's noise: the first split, and means over them all."""
        at_this_noise = splits[splits["noise"] == self.noise]
        results = at_this_noise[at_this_noise["split"] == 1].drop(columns=["split", "noise"])
        results = with_bounds(results, first, algorithms, self.p)
        for column in ("stability", "gap"):
            by_alpha = at_this_noise.groupby("alpha")[column]
            results[f"{column}_mean"] = by_alpha.mean().to_numpy()
            results[f"{column}_se"] = standard_error(by_alpha, first.overlap).to_numpy()
        return results

    def what_was_read(self) -> str:
        """Give the table's size and its target."""
        table = self.table
        source = f"{self.data.name}: " if isinstance(self.data, Path) else ""
        labels = "zero labels" if table.y is None else f"the target {table.target!r}"
        return f"{source}{len(table.X):,} rows, with {len(table.names)} features and {labels}"


def diabetes() -> Table:
    """Return scikit-learn's diabetes data (Efron, Hastie, Johnstone and Tibshirani, 2004)."""
    from sklearn.datasets import load_diabetes

    data = load_diabetes(scaled=False)
    source = (
        "The diabetes data of Efron, Hastie, Johnstone and Tibshirani (2004), from scikit-learn"
    )
    rows = np.arange(1, len(data.data) + 1)
    return Table(data.data, data.target, data.feature_names, "progression", rows, [source])
