"""The study of ``06_your_model``: the tails of each layer of a user's model."""

import math
import re
import warnings
from pathlib import Path
from typing import Literal

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullFormatter

from heavystab.readers.weight_folders import files_of, main_file
from heavystab.runs.settings import Choice, ExistingPath, Whole, setting
from heavystab.runs.study import Report, Study
from heavystab.runs.sweep import Sweep
from heavystab.studies.networks.study import NetworkStudy
from heavystab.style import figure
from heavystab.tails.controls import stable_twins
from heavystab.tails.layers import layer_tails
from heavystab.tails.network_index import network_tail_index

_MOST_LABELS = 80


class OwnModelStudy(Study):
    """Every layer of one checkpoint."""

    notebook = "06_your_model"
    table_names = ("results", "skipped")
    figure_names = ("layers", "tails")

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
        if self.weights is None:
            return []
        checkpoint = main_file(self.weights) if self.weights.is_dir() else self.weights
        return files_of(checkpoint)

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
        layers = layer_tails(checkpoint, axis=self.axis, rng=self.seed)
        with warnings.catch_warnings(action="ignore", category=UserWarning):  # see skipped.csv
            alpha_hat = network_tail_index(checkpoint, rng=self.seed)
        skipped = pd.DataFrame(layers.attrs["skipped"].items(), columns=["tensor", "reason"])
        rng = np.random.default_rng(self.seed)
        return Report(
            tables={"results": layers, "skipped": skipped},
            figures={"layers": layers_figure(layers), "tails": tails_figure(layers, rng)},
            verdict=f"The paper's α̂ for the whole network is {alpha_hat:.2f}.",
            details={"data": self.name, "alpha_hat": alpha_hat},
        )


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


def tails_figure(layers: pd.DataFrame, rng: np.random.Generator) -> Figure:
    """Draw the rows' lengths in up to four layers, starting with the lowest α of each verdict."""
    ranked = layers.sort_values("alpha")
    preference = np.argsort(ranked["verdict"].duplicated(), kind="stable")
    chosen = ranked.iloc[preference[:4]].sort_index()
    columns = min(len(chosen), 2)
    fig, axes = figure(columns, math.ceil(len(chosen) / 2), height=2.8, squeeze=False, sharex=True)
    for ax, layer in zip(axes.flat, chosen.itertuples(), strict=False):
        lengths, shares = np.transpose(layers.attrs["lengths"][layer.layer])
        entries = math.prod(int(side) for side in layer.shape.split("×"))
        row_length = entries // (layer.samples + layer.dead_rows)
        (twin,) = stable_twins(np.broadcast_to(0, (200_000, row_length)), layer.alpha, 1, rng)
        ax.loglog(np.quantile(twin, 1 - shares), shares, "k--", label="a stable law with that α")
        ax.loglog(lengths, shares, "o", color="C0", label="the layer")
        ax.set(xlabel="length / median length", ylabel="share at least as long")
        verdict = layer.verdict.replace("lighter", "single weights lighter than Gaussian")
        title = f"{layer.layer[-40:]}\nα = {layer.alpha:.2f}, {verdict}"
        ax.set_title(title, parse_math=False)
        ax.tick_params(labelbottom=True)
    for unused in axes.flat[len(chosen) :]:
        unused.remove()

    right = max(ax.get_xlim()[1], 2.1)
    ax.set_xlim(0.7, right)
    ticks = LogLocator(subs=(1, 2, 5) if right < 100 else (1,))
    ax.xaxis.set(major_locator=ticks, major_formatter="{x:g}", minor_formatter=NullFormatter())
    fig.legend(*ax.get_legend_handles_labels(), loc="outside upper left", ncols=2)
    return fig
