import sys
import tomllib
from itertools import chain
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from project import ROOT, copy_project, run

PIP = (sys.executable, "-m", "pip")
OFFLINE = ("--no-index", "--no-deps", "--no-build-isolation", "--disable-pip-version-check")
USE = """
import sys
from pathlib import Path
import heavystab as hs

assert Path(hs.__file__).is_relative_to(sys.argv[1]), hs.__file__
for name in ("py.typed", "notebook/slider.js"):
    assert (Path(hs.__file__).parent / name).exists()
assert len(hs.paper_figure(2)) == 273
assert hs.ledger().set_index("claim").loc["Figure 2", "checks"] == 19  # with no book in reach
assert hs.HeavyTailedSGD(1.5).law([[1, 0], [0, 2]]).sample(5, rng=0).shape == (5, 2)
results = hs.run_networks(width=64, lrs=0.2, repeats=1, max_steps=600, average_steps=10)
assert results["test_accuracy"][0] > 0.8
"""


def succeed(*command, **options):
    status, output = run(*command, **options)
    assert status == 0, output


@pytest.mark.extended
def test_a_wheel_and_git_install_the_same_copy_which_works_outside_the_checkout(tmp_path):
    source = copy_project(tmp_path / "source")
    identity = ("-c", "user.name=test", "-c", "user.email=test@example.org")
    for command in (["init"], ["add", "."], ["commit", "--no-gpg-sign", "-m", "Copy"]):
        succeed("git", *identity, *command, cwd=source)
    succeed(*PIP, "wheel", *OFFLINE, "--wheel-dir", tmp_path, source, cwd=tmp_path)
    (wheel,) = tmp_path.glob("heavystab-*.whl")

    copies = []
    for site, package in ((tmp_path / "a", wheel), (tmp_path / "b", f"git+{source.as_uri()}")):
        succeed(*PIP, "install", *OFFLINE, "--no-compile", "--target", site, package, cwd=tmp_path)
        files = filter(Path.is_file, site.glob("heavystab/**/*"))
        copies.append({file.relative_to(site): file.read_bytes() for file in files})
    assert copies[0] == copies[1]
    (elsewhere := tmp_path / "work").mkdir()
    succeed(sys.executable, "-c", USE, site, cwd=elsewhere, PYTHONPATH=site)


def test_importing_the_package_loads_no_heavy_library(tmp_path):
    heavy = "{'torch', 'dask', 'distributed', 'matplotlib', 'pydantic'}"
    check = f"import sys, heavystab; assert not {heavy} & set(sys.modules)"
    succeed(sys.executable, "-c", check, cwd=tmp_path)


def test_the_light_list_is_the_dependencies_less_those_for_networks():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    heavy = ("torch", "numba", "mlxtend")
    runners = ("ipykernel", "jupyterlab", "jupytext", "papermill")
    expected = [each for each in project["dependencies"] if not each.startswith(heavy)]
    expected += [
        each for each in project["optional-dependencies"]["book"] if each.startswith(runners)
    ]
    lines = (ROOT / "requirements-light.txt").read_text().splitlines()
    assert sorted(line for line in lines if not line.startswith(("#", "-c "))) == sorted(expected)


@pytest.mark.extended
def test_the_ledger_and_layer_tails_need_none_of_them(tmp_path, light_path):
    status, output = run(sys.executable, "-c", "import torch", cwd=tmp_path, PYTHONPATH=light_path)
    assert status and "No module named torch" in output
    succeed(sys.executable, ROOT / "tests" / "light_use.py", cwd=tmp_path, PYTHONPATH=light_path)


@pytest.mark.parametrize("python", ["3.11", "3.12", "3.13", "3.14"])
@pytest.mark.parametrize("system", ["linux", "darwin"])
def test_every_dependency_has_one_pin_within_its_range(python, system):
    machine = {"python_version": python, "python_full_version": f"{python}.7"}
    machine["sys_platform"] = system
    lines = (ROOT / "constraints.txt").read_text().splitlines()
    pins = [Requirement(line) for line in lines if not line.startswith("#")]
    pins = [pin for pin in pins if pin.marker is None or pin.marker.evaluate(machine)]
    versions = {pin.name: str(pin.specifier).removeprefix("==") for pin in pins}
    assert len(versions) == len(pins)

    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    for text in chain(project["dependencies"], *project["optional-dependencies"].values()):
        wanted = Requirement(text)
        assert versions[wanted.name] in wanted.specifier, "run: make constraints RENEW="
