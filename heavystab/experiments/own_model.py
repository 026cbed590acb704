"""The tails of a user's own model."""

from dataclasses import dataclass
from pathlib import Path

from heavystab.runs import typed
from heavystab.runs.settings import Settings, setting
from heavystab.tails.layers import AXES


@dataclass(frozen=True)
class ModelSettings(Settings):
    """The parameters of ``06_your_model``."""

    weights: Path | None = setting(
        None, typed.file, "a checkpoint or a folder; None trains a small network"
    )
    axis: str = setting(
        "auto", typed.one_of(*AXES), "what one sample of a matrix is: auto, rows or columns"
    )
    seed: int = setting(0, typed.whole(0), "decides every random draw")
    out: Path | None = setting(None, typed.folder, "the folder for results; None is under runs/")


PARAMETERS = (ModelSettings,)
