"""Notebook parameters, read as people type them and checked before any work.

papermill runs a misspelt parameter with the defaults and reports success, and it hands over
``0.1,0.2`` or ``false`` as text. A name means the same in every notebook, so one table serves all.
"""

import difflib
import os
import re
from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from IPython.core.getipython import get_ipython

from heavystab import _checks
from heavystab.experiments.network_presets import MODELS
from heavystab.nets.sources import NAMED
from heavystab.readers.files import existing
from heavystab.tails.layers import AXES

Reader = Callable[[str, Any], Any]


def _suggestion(word: str, choices: Collection[str]) -> str:
    close = difflib.get_close_matches(word.lower(), choices, n=1)
    return f" Did you mean {close[0]}?" if close else ""


def _number(check: Reader) -> Reader:
    def read(name: str, value: Any) -> Any:
        if isinstance(value, str):
            with suppress(ValueError):
                value = int(value) if value.strip().isdigit() else float(value)
        return check(name, value)

    return read


def _whole(least: int) -> Reader:
    return _number(partial(_checks.count, least=least))


def _several(read_one: Reader) -> Reader:
    def read(name: str, value: Any) -> tuple[Any, ...]:
        items = value if isinstance(value, list | tuple | range | np.ndarray) else [value]
        if isinstance(value, str):
            items = re.findall(r"[^\s,;\[\]()]+", value)
        if not len(items):
            _checks.refuse(name, value, "one number, or several with commas between them")
        return tuple(dict.fromkeys(read_one(f"each of {name}", item) for item in items))

    return read


def _one_of(*choices: str) -> Reader:
    def read(name: str, value: Any) -> str:
        word = re.sub(r"[\s_-]", "", str(value).lower())
        if word not in choices:
            raise ValueError(
                f"{name} must be one of {', '.join(choices)}, but got {value!r}."
                + _suggestion(word, choices)
            )
        return word

    return read


def _folder(name: str, value: Any) -> Path:
    if not isinstance(value, str | int | float | os.PathLike) or not str(value).strip():
        _checks.refuse(name, value, "the path of a folder")
    return Path(str(value)).expanduser()


def _file(name: str, value: Any) -> Path:
    if not isinstance(value, str | int | os.PathLike) or not str(value).strip():
        _checks.refuse(name, value, "the path of a file")
    return existing(str(value))


def _dataset(name: str, value: Any) -> str | Path:
    try:
        return _one_of(*NAMED)(name, value)
    except ValueError as error:
        path = Path(str(value)).expanduser()
        if path.suffix or len(path.parts) > 1 or path.is_file():
            return _file(name, value)
        raise ValueError(f"{error} It can also be the path of an .npz file.") from None


def _column(name: str, value: Any) -> str:
    if not isinstance(value, str | int | float):
        _checks.refuse(name, value, "the name or the position of one column")
    return str(value)


def _switch(name: str, value: Any) -> bool:
    word = str(value).strip().lower()
    if word not in {"true", "yes", "on", "1", "false", "no", "off", "0"}:
        _checks.refuse(name, value, "true or false")
    return word in {"true", "yes", "on", "1"}


def _share(name: str, value: Any) -> float:
    if not 0 <= (share := _checks.real(name, value)) <= 1:
        _checks.refuse(name, value, "a share from 0 to 1, such as 0.99")
    return share


def _address(name: str, value: Any) -> str:
    if not re.fullmatch(r"(\w+://)?\S+:\d+", address := str(value).strip()):
        _checks.refuse(name, value, "a Dask scheduler's address, such as tcp://127.0.0.1:8786")
    return address


_positive = _number(_checks.positive)
READERS: dict[str, Reader] = {
    "alpha": _number(_checks.tail_index),
    "alphas": _several(_number(_checks.tail_index)),
    "average_steps": _whole(1),
    "axis": _one_of(*AXES),
    "batch_sizes": _several(_whole(1)),
    "checkpoint_seconds": _positive,
    "data": _file,
    "data_dir": _folder,
    "dataset": _dataset,
    "device": _one_of("auto", "cpu", "cuda", "mps"),
    "dims": _several(_whole(1)),
    "eta": _positive,
    "exact_sets": _whole(0),
    "lrs": _several(_positive),
    "max_steps": _whole(1),
    "mean_repeats": _whole(1),
    "model": _one_of(*MODELS),
    "n": _whole(1),
    "noise": _positive,
    "out": _folder,
    "p": _positive,
    "population": _whole(1),
    "preset": _one_of("quick", "laptop", "paper"),
    "ranges": _several(_positive),
    "repeats": _whole(1),
    "samples": _whole(100),
    "save_weights": _switch,
    "scheduler": _address,
    "seed": _whole(0),
    "skip_below": _number(_share),
    "standardise": _switch,
    "steps": _whole(1),
    "target": _column,
    "target_accuracy": _number(_share),
    "target_nll": _positive,
    "test_points": _whole(1),
    "train_images": _whole(2),
    "weights": _file,
    "width": _whole(4),
    "workers": _whole(1),
}


def require_finite_loss(alpha: float) -> None:
    """Refuse a tail index at which a chapter's loss |θ·x| has no mean."""
    if alpha <= 1:
        _checks.refuse("alpha", alpha, "in (1, 2] here, for the loss |θ·x| to be finite")


class Parameters:
    """The parameters of one notebook. Create this before the parameters cell, and read it after.

    In between, it watches for the cell that papermill injects. It looks at that cell's text before
    Python does, so even a name that is no identifier, such as ``batch-sizes``, gets a clear error.
    """

    def __init__(self, names: str, optional: str = "") -> None:
        """Take the names, separated by spaces. Optional ones may be None."""
        self._optional = optional.split()
        self._names = names.split() + self._optional
        shell = get_ipython()
        self._hooks = [] if shell is None else shell.input_transformers_cleanup
        self._hooks.append(self._refuse_unknown)

    def _refuse_unknown(self, lines: list[str]) -> list[str]:
        if lines[:1] == ["# Parameters\n"]:
            for name in re.findall(r"^([^\s#].*?) = ", "".join(lines), flags=re.MULTILINE):
                if name not in self._names:
                    raise ValueError(
                        f"There is no parameter {name!r}.{_suggestion(name, self._names)} "
                        f"This notebook takes {', '.join(self._names)}."
                    )
        return lines

    def read(self, namespace: Mapping[str, Any]) -> dict[str, Any]:
        """Return the checked value of each parameter, in the order of their names."""
        with suppress(ValueError):  # the cell is being run again
            self._hooks.remove(self._refuse_unknown)
        values = {name: namespace[name] for name in self._names}
        return {
            name: None
            if name in self._optional and str(value).lower() in {"none", "null"}
            else READERS[name](name, value)
            for name, value in values.items()
        }
