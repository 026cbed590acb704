"""An edit of the code is noticed by Numba's cache, the light install and the source's hash."""

import os
import runpy
import shutil

import pytest
from project import ROOT, run

from heavystab._source import source_hash
from heavystab.nets import blocks, kernels


def test_an_edit_of_the_blocks_gives_the_kernels_another_cache(tmp_path, monkeypatch):
    def cache_name():
        fresh = runpy.run_path(kernels.__file__)
        kernel = fresh["compiled"](lambda: 1)
        return kernel._cache._impl.filename_base

    before = cache_name()
    copy = shutil.copy(blocks.__file__, tmp_path)
    monkeypatch.setattr(blocks, "__file__", copy)
    assert cache_name() == before
    with (tmp_path / "blocks.py").open("a") as file:
        file.write("LANES = 4\n")
    assert cache_name() != before


@pytest.mark.parametrize("name", ["heavystab/a/b/c.py", "heavystab/a/b/c/table.csv"])
def test_an_edit_at_any_depth_renews_the_light_install(tmp_path, name):
    needed = ["pyproject.toml", "constraints.txt", "requirements-light.txt"]
    for path in (tmp_path / each for each in [*needed, name, ".venv-light/.installed"]):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch()
        os.utime(path, (1e9, 1e9))
    plan = "make", "--dry-run", "-f", ROOT / "install.mk", "light"
    assert "pip install" not in run(*plan, cwd=tmp_path)[1]
    (tmp_path / name).touch()
    assert "pip install" in run(*plan, cwd=tmp_path)[1]


def test_the_sources_hash_follows_an_edit_and_ignores_an_editors_lock(tmp_path):
    (tmp_path / "runs").mkdir()
    (tmp_path / "runs" / "a.py").write_text("x = 1")
    before = source_hash(tmp_path)
    (tmp_path / "runs" / ".#a.py").symlink_to("nowhere")  # as Emacs leaves it
    assert source_hash(tmp_path) == before
    (tmp_path / "runs" / "a.py").write_text("x = 2")
    assert source_hash(tmp_path) != before
