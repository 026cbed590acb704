"""A notebook's parameters, checked before any work.

papermill runs a misspelt parameter with the defaults and reports success, so we refuse it.
"""

import re
import traceback
import warnings
from collections.abc import Callable, Mapping
from importlib import import_module
from pathlib import Path
from typing import Any, Generic, TypeVar

from IPython.core.getipython import get_ipython

from heavystab import _checks
from heavystab.notebook.display import say
from heavystab.runs.settings import (
    ExistingPath,
    Settings,
    TailIndex,
    Whole,
    refuse_unknown,
    setting,
)
from heavystab.runs.study import Study

S = TypeVar("S", bound=Settings)


class Illustration(Settings):
    """What the chapters that run no study let a reader vary. Each has its own defaults."""

    alpha: TailIndex = setting(1.5, "the tail index")
    samples: Whole = setting(20_000, "how many chains to simulate", ge=100, le=10**7)
    repeats: Whole = setting(1, "how many data sets to simulate", ge=1, le=10**5)
    seed: Whole = setting(0, "the seed of every random draw", ge=0)
    weights: ExistingPath | None = setting(None, "a network that 04_nets saved")


class Parameters(Generic[S]):
    """The parameters of one notebook. Create this before the parameters cell, and read it after.

    In between, it watches for the cell that papermill injects. It looks at that cell's text before
    Python does, so even a name that is no identifier, such as ``batch-sizes``, gets a clear error.
    """

    def __init__(self, settings: type[S] = Illustration, names: str = "") -> None:  # type: ignore[assignment]
        """Take a study's class, or else the ``names`` of the chapter's parameters."""
        self._settings = settings
        self._names = names.split() or list(settings.declared())
        self._injected: list[str] = []
        self._is_own_run = False
        self._hooks = []
        shell = get_ipython()
        if shell is not None:
            self._hooks = shell.input_transformers_cleanup
            shell.set_custom_exc((ValueError, OSError), _show_error)
        self._hooks.append(self._watch)

    def read(self, namespace: Mapping[str, Any]) -> S:
        """Return the study that the notebook's variables describe."""
        refuse_unknown(self._injected, self._names, "This notebook")
        if self._watch in self._hooks:
            self._hooks.remove(self._watch)
        settings = self._settings(**{name: namespace[name] for name in self._names})
        if isinstance(settings, Study):  # now, and not when the chapter reaches its run
            settings.output().check(settings.inputs())
            self._is_own_run = bool(settings.chosen())
        return settings

    def values(self, namespace: Mapping[str, Any]) -> list[Any]:
        """Return the checked value of each parameter, in the order of their names."""
        settings = self.read(namespace)
        return [getattr(settings, name) for name in self._names]

    def show_if_default(self, show_result: Callable[[], None], remark: str = "") -> None:
        """Show the default run's result where the chapter discusses it, and then a remark on it.

        The remark is Markdown, and holds whatever is true of the default run alone.
        """
        if self._is_own_run:
            say("*The result for your parameters is at the end of this notebook.*")
            return
        show_result()
        if remark:
            say(remark)

    def show_if_own(self, show_result: Callable[[], None]) -> None:
        """Show the result of any other run, under a heading. This is the chapter's last cell."""
        if self._is_own_run:
            say("## Your result")
            show_result()

    def _watch(self, lines: list[str]) -> list[str]:
        """Note the injected names. A cell with an unknown one is not run: ``read`` refuses it."""
        if lines[:1] != ["# Parameters\n"]:
            return lines
        names = re.findall(r"^([^\s#].*?) = ", "".join(lines), flags=re.MULTILINE)
        self._injected = [name for name in names if not name.startswith("PAPERMILL_")]  # its own
        return lines if set(self._injected) <= set(self._names) else lines[:1]


def require_finite_loss(alpha: float) -> None:
    """Refuse a tail index at which a chapter's loss |θ·x| has no mean."""
    if alpha <= 1:
        _checks.refuse("alpha", alpha, "in (1, 2] here, for the loss |θ·x| to be finite")


def require_full_install() -> None:
    """Stop a chapter that trains a network, if it is run in the light install."""
    for package in ("torch", "mlxtend"):
        try:
            import_module(package)
        except ModuleNotFoundError as error:
            raise ModuleNotFoundError(
                f"This chapter needs the full install, because the light one lacks {error.name}. "
                "Run `make install`, and then start `make lab` again. To see the stored figures "
                "again, choose Reload Notebook from Disk in the File menu."
            ) from None
    # With an old NVIDIA driver torch warns once, at this call or else at the first backward pass.
    with warnings.catch_warnings(action="ignore"):
        import_module("torch").cuda.is_available()


def _show_error(shell: Any, kind: type, error: Exception, trace: Any, **_: Any) -> None:
    """Show one of our refusals as its message alone, and any other error with its traceback."""
    if "Remote" in type(error.__cause__).__name__:  # it was raised in a worker
        frames = str(error.__cause__)
    else:
        frames = "".join(traceback.format_tb(trace))
    last_frame = frames.rpartition('  File "')[2]
    package = str(Path(_checks.__file__).parent)
    is_refusal = last_frame.startswith(package) and "raise" in last_frame
    if is_refusal:
        error.__cause__ = None  # which also hides its context
    shell.showtraceback(exception_only=is_refusal)
