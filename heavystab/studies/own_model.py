"""The study of ``06_your_model``: the tails of each layer of a user's model."""

import re
import warnings
from pathlib import Path
from typing import Literal

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from heavystab.readers.models import files_of
from heavystab.runs.settings import Choice, ExistingPath, Whole, setting
from heavystab.runs.study import Report, Study
from heavystab.runs.sweep import Sweep
from heavystab.studies.networks.study import NetworkStudy
from heavystab.style import figure
from heavystab.tails.layers import layer_tails
from heavystab.tails.network_index import network_tail_index
from heavystab.tails.samples import NO_OUTPUT_LAYER

_MOST_LABELS = 80


class OwnModelStudy(Study):
    """Every layer of one checkpoint."""

    notebook = "06_your_model"
    table_names = ("results", "skipped")
    figure_names = ("layers",)

    weights: ExistingPath | None = setting(
        None, "a checkpoint or a model's folder; by default, we train a small network"
    )
    axis: Choice[Literal["auto", "rows", "columns"]] = setting(
        "auto", "what counts as one sample of a matrix: auto, rows or columns"
    )
    seed: Whole = setting(0, "the seed of every random draw", ge=0)

    def folder_name(self) -> str:
        return self.distinct_name(self.weights.resolve().stem if self.weights else "fcn4")

    def inputs(self) -> list[Path]:
        return files_of(self.weights) if self.weights else []

    @property
    def name(self) -> str:
        """The model's name, for which a file called ``model`` needs its folder's."""
        if self.weights is None:
            return "FCN4 on MNIST"
        path = self.weights.absolute()
        cached = re.search(r"models--([^/\\]+)", str(path))  # as Hugging Face stores it
        if cached:
            return cached[1].replace("--", "/")
        is_generic = re.match(r"(\w+_)?(model|weights|checkpoint)\.", path.name)
        return f"{path.parent.name}/{path.name}" if is_generic else path.resolve().name

    def run(self, sweep: Sweep) -> Report:
        checkpoint = self.weights
        if checkpoint is None:
            example = NetworkStudy(
                lrs=(0.2,),
                repeats=1,
                paired=False,
                train_images=4000,
                max_steps=20_000,
                average_steps=1000,
                device="cpu",
                save_weights=True,
            )
            checkpoint = sweep.store.out / example.results(sweep)["weights"][0]
        with warnings.catch_warnings(action="ignore", category=UserWarning):  # the report has them
            layers = layer_tails(checkpoint, axis=self.axis, rng=self.seed)
            try:
                alpha_hat = network_tail_index(checkpoint, rng=self.seed)
                overall = f"The paper's α̂ for the whole network is {alpha_hat:.2f}."
            except ValueError as reason:
                alpha_hat = None
                overall = f"{reason}."
        skipped = pd.DataFrame(layers.attrs["skipped"].items(), columns=["tensor", "reason"])
        return Report(
            tables={"results": layers, "skipped": skipped},
            figures={"layers": layers_figure(layers)},
            verdict="\n".join([*self._findings(layers), overall]),
            details={"data": self.name, "alpha_hat": alpha_hat},
        )

    def _findings(self, layers: pd.DataFrame) -> list[str]:
        """Say in a few lines what was measured, and what the tests show."""
        count = len(layers)
        skipped = len(layers.attrs["skipped"])
        lines = [f"{self.name}. Layers measured: {count}. Tensors or files skipped: {skipped}."]
        if self.axis != "auto":
            lines.append(f"Each matrix is read by its {self.axis}, except for the paper's α̂.")
        elif layers.attrs["output_layers"]:
            lines.append(f"The output layer is {', '.join(layers.attrs['output_layers'])}.")
        else:
            lines.append(f"{NO_OUTPUT_LAYER}.")
        span = f"α runs from {layers['alpha'].min():.2f} to {layers['alpha'].max():.2f}."
        least = layers["alpha_normalised"].min()
        lines.append(f"{span} Once the rows are normalised, its least value is {least:.2f}.")
        rejected = count - layers["stable"].sum()
        lines.append(f"The tests reject a stable law in {rejected} of {count} layers.")
        warned = np.sum(layers["warnings"] != "")
        if warned:
            lines.append(
                f"In {warned} of {count}, results.csv warns that the interval may not hold."
            )
        return lines


def layers_figure(layers: pd.DataFrame) -> Figure:
    """Draw both estimates for each layer. A hollow point has a warning."""
    rows = np.arange(len(layers))
    fig, ax = figure(height=1.5 + 0.24 * min(len(layers), _MOST_LABELS))
    warned = (layers["warnings"] != "").to_numpy()
    for shift, color, label, columns in (
        (-0.15, "C0", "by the cf", ["alpha", "low", "high"]),
        (0.15, "C1", "the paper's method", ["mohammadi", "mohammadi_low", "mohammadi_high"]),
    ):
        alpha, low, high = layers[columns].to_numpy().T
        ax.hlines(rows + shift, low, high, color=color, linewidth=1, label=label)
        faces = np.where(warned, "white", color)
        ax.scatter(alpha, rows + shift, s=20, c=faces, edgecolors=color, zorder=2)
    normalised = layers["alpha_normalised"]
    ax.plot(normalised, rows, "k|", markersize=9, label="by the cf, rows normalised")
    if len(layers) <= _MOST_LABELS:
        names = [name if len(name) <= 40 else f"…{name[-39:]}" for name in layers["layer"]]
        ax.set_yticks(rows, names, size=8, parse_math=False)
    else:
        ax.set_ylabel("layer, as a row of results.csv from 0")
    ax.set(ylim=(len(layers) - 0.5, -0.5), xlabel="α, with 95% interval; hollow if warned")
    fig.legend(loc="outside upper center", ncols=3)
    return fig
