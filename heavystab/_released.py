"""The import paths of released chapters whose modules have since moved, all in one place.

A name whose module is still there stays importable from it, and needs no entry.
"""

import sys
from importlib import import_module
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

MOVED = {
    "claims.networks": "claims.empirical",
    "experiments.cluster": "runs.cluster",
    "experiments.manifest": "runs.manifest",
    "experiments.panels": "experiments.figure2",
    "experiments.processes": "runs.processes",
    "experiments.store": "runs.store",
    "experiments.sweep": "runs.sweep",
    "experiments.workplace": "runs.workplace",
    "notebook.tail_plots": "notebook.layer_plots notebook.network_plots",
    "tails.networks": "tails.network_index",
}


class _Moved(MetaPathFinder, Loader):
    """Answers an import of an old path with the contents of the modules that took its place."""

    def find_spec(self, name: str, *_: Any, **__: Any) -> ModuleSpec | None:
        package, _dot, path = name.partition(".")
        return ModuleSpec(name, self) if package == "heavystab" and path in MOVED else None

    def exec_module(self, module: ModuleType) -> None:
        path = module.__name__.removeprefix("heavystab.")
        for successor in MOVED[path].split():
            names = vars(import_module(f"heavystab.{successor}"))
            vars(module).update({name: names[name] for name in names if not name.startswith("__")})


def keep_old_paths() -> None:
    """Let the old paths be imported. None is loaded until it is asked for."""
    sys.meta_path.append(_Moved())
