"""Settings for the tests, the doctests and the notebooks alike."""

import os
import platform
import re
import tempfile
from collections.abc import Callable, Generator
from pathlib import Path

import pytest

NOT_IN_THE_LIGHT_INSTALL = ("torch", "torchvision", "numba", "llvmlite", "mlxtend")
TRAIN_A_NETWORK = ("04_nets", "06_your_model", "10_causes", "appendix_i_tail_index")


def pytest_configure(config: pytest.Config) -> None:
    """Give the notebooks an empty folder: one that found a stored run would test nothing."""
    scratch = tempfile.TemporaryDirectory(prefix="heavystab-")
    config.add_cleanup(scratch.cleanup)
    os.environ["HEAVYSTAB_WORKDIR"] = scratch.name
    # A user's own settings, or a home that cannot be written, would make the kernels warn.
    os.environ["MPLCONFIGDIR"] = os.environ["IPYTHONDIR"] = scratch.name
    import matplotlib.font_manager  # noqa: F401  (builds the cache of fonts now, and not in a cell)

    light = Path(scratch.name, "light")
    light.mkdir()
    for name in NOT_IN_THE_LIGHT_INSTALL:
        refusal = f"raise ModuleNotFoundError('No module named {name}', name='{name}')\n"
        (light / f"{name}.py").write_text(refusal)


def _light_path() -> str:
    folder = Path(os.environ["HEAVYSTAB_WORKDIR"], "light")
    return os.pathsep.join(filter(None, [str(folder), os.environ.get("PYTHONPATH")]))


@pytest.fixture
def light_path() -> str:
    """A ``PYTHONPATH`` under which the packages that the light install lacks fail to import."""
    return _light_path()


@pytest.hookimpl(wrapper=True)
def pytest_runtest_setup(item: pytest.Item) -> Generator[None, None, None]:
    """Start each chapter's kernel as in the light install, if it trains nothing."""
    with pytest.MonkeyPatch.context() as patch:
        if item.path.suffix == ".ipynb" and item.path.stem not in TRAIN_A_NETWORK:
            patch.setenv("PYTHONPATH", _light_path())
        yield


def _solved(question: str, cell: str) -> str:
    """Return an exercise's cell with its solution in the blank, and a check that can fail."""
    (solution,) = re.findall(r"```python\n(.*?)```", question, re.DOTALL)
    ((given, name, number),) = re.findall(
        r'(?s)(.*\n)(\w+) = \.\.\.\s+nb.check\(\2, (".*")\)', cell
    )
    verdict = f"nb.exercises.verdict({name}, **nb.exercises.answers()[{number}])"
    return f"{given}{solution}\nassert {verdict} == 'Right.', {name}"


@pytest.fixture
def solved() -> Callable[[str, str], str]:
    """What fills in an exercise for nbval."""
    return _solved


def pytest_collection_modifyitems(items: list[pytest.Item]) -> None:
    """Say what nbval runs and compares in each cell."""
    for item in items:
        if item.path.suffix != ".ipynb":
            continue
        item.parent.skip_compare += ("text/html",)  # a slider's picture. Its numbers are text.
        # Off x86 a network may train to other weights, so those chapters are only run.
        if platform.machine() != "x86_64" and item.path.stem in TRAIN_A_NETWORK:
            item.options["check"] = False
        if "exercise" in item.cell.metadata.get("tags", []):
            question = item.parent.nb.cells[item.parent.nb.cells.index(item.cell) - 1]
            item.cell.source = _solved(question.source, item.cell.source)
            item.options["check"] = False  # since the solved cell fails by itself if it is wrong


def pytest_ignore_collect(collection_path: Path) -> bool | None:
    """Keep doctest from importing, and so running, the source of each chapter."""
    return (collection_path.parent.name, collection_path.suffix) == ("notebooks", ".py") or None
