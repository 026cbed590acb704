import json
import os
import re
import shutil
import signal
import socket
import subprocess
import sys
from pathlib import Path
from urllib.request import ProxyHandler, build_opener
from uuid import uuid4

import psutil
import pytest
from playwright.sync_api import expect
from project import NOTEBOOKS, ROOT, environment, wait_until

from heavystab.notebook.exercises import answers

pytestmark = pytest.mark.extended


CHAPTERS = ["appendix_b_finite_time", "appendix_d_one_dimension", "errata", "10_causes"]
in_chromium = pytest.mark.parametrize("browser", ["chromium"], indirect=True, scope="module")


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("lab")


@pytest.fixture(scope="module")
def lab(folder):
    """The server that `make lab` starts as in the light install, its first page, and its token."""
    pairs = [f"notebooks/{name}.{kind}" for name in CHAPTERS for kind in ("py", "ipynb")]
    for name in ("Makefile", "install.mk", "book/lab.py", "notebooks/jupytext.toml", *pairs):
        (folder / name).parent.mkdir(exist_ok=True)
        shutil.copy(ROOT / name, folder / name)
    os.utime(folder / "notebooks/errata.py", (1e9, 1e9))
    (folder / ".venv").mkdir()
    (folder / ".venv/bin").symlink_to(f"{sys.prefix}/bin")
    (folder / ".venv/.installed").touch()
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    offline = "--LabApp.news_url=None --LabApp.extension_manager=readonly"
    offline += " --LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate"
    offline += " --expose-app-in-browser"
    options = f"LAB_OPTIONS=--no-browser --allow-root --ip=127.0.0.1 --port={port} {offline}"
    own_folders = {"JUPYTER_RUNTIME_DIR": folder / "runtime", "JUPYTER_CONFIG_DIR": folder / "user"}
    log = folder / "log"
    with log.open("w") as stream:
        make = subprocess.Popen(
            ["make", "--old-file=.venv/.installed", "lab", options],
            cwd=folder,
            env=environment(
                **own_folders, PYTHONPATH=Path(os.environ["HEAVYSTAB_WORKDIR"], "light")
            ),
            stdin=subprocess.DEVNULL,
            stderr=stream,
            start_new_session=True,
        )
    try:
        address = re.compile(r"(http://127.0.0.1:\d+)(/\S*)\?(token=\w+)\s")
        wait_until(lambda: address.search(log.read_text()) or make.poll() is not None)
        assert make.poll() is None, log.read_text()
        children = psutil.Process(make.pid).children(recursive=True)
        (jupyter, *_) = [child for child in children if "jupyter" in child.name()]
        wait_until(lambda: any(c.status == "LISTEN" for c in jupyter.net_connections()))
        yield address.search(log.read_text()).groups()
    finally:
        os.killpg(make.pid, signal.SIGTERM)
        make.wait()


def test_make_lab_serves_a_chapter_that_is_newer_than_its_source(lab):
    server, first_page, token = lab

    def contents(path):
        with build_opener(ProxyHandler({})).open(f"{server}/api/contents/{path}?{token}") as r:
            return json.load(r)["content"]

    assert first_page == "/lab/tree/notebooks"
    cells = json.loads((NOTEBOOKS / "errata.ipynb").read_text())["cells"]
    assert len(contents("notebooks/errata.ipynb")["cells"]) == len(cells)


@pytest.fixture
def opened(lab, browser):
    """Open a chapter, in a workspace of its own and in a window that has room for every cell."""
    server, _, token = lab
    with browser.new_context() as context:
        context.set_default_timeout(300_000)
        context.route(lambda url: not url.startswith(server), lambda route: route.abort())

        def open_chapter(name, height=6000):
            page = context.new_page()
            page.set_viewport_size({"width": 1200, "height": height})
            page.goto(f"{server}/lab/workspaces/{uuid4()}/tree/notebooks/{name}.ipynb?{token}")
            page.get_by_text(re.compile(r"\| Idle")).wait_for()
            return page

        yield open_chapter


def command(page, name):
    """Do what an item of JupyterLab's menus does, and wait until it is done."""
    page.evaluate("name => window.jupyterapp.commands.execute(name).then(() => null)", name)


@in_chromium
def test_a_link_lands_on_its_section_of_another_chapter(opened):
    page = opened("errata", height=720)
    page.get_by_role("link", name="in one dimension").first.click()
    heading = page.get_by_role("heading", name="Theorem 4(ii)").filter(visible=True)
    expect(heading).to_be_in_viewport()


@in_chromium
def test_edits_travel_both_ways_and_run_all_shows_no_answer(opened, folder):
    source = folder / "notebooks/appendix_b_finite_time.py"
    source.write_text(source.read_text().replace("# ## Exercises", "# ## My exercises"))
    edited = source.read_text()
    page = opened("appendix_b_finite_time")
    page.get_by_role("heading", name="My exercises").wait_for()

    command(page, "notebook:run-all-cells")
    page.get_by_text("Not answered yet").wait_for()
    expect(page.get_by_text("Answer:", exact=True)).to_be_hidden()

    ((name, number),) = re.findall(r'nb.check\((\w+), "(.*)"\)', edited)
    answer = f"{name} = {answers()[number]['key']}"
    cell = page.locator(".jp-CodeCell", has_text="Not answered yet")
    cell.get_by_text("...", exact=True).click()
    cell.locator(".cm-focused").wait_for()
    page.keyboard.press("End")
    page.keyboard.press("Shift+Home")
    page.keyboard.insert_text(answer)
    command(page, "notebook:run-cell")
    page.get_by_text("Right.", exact=True).wait_for()
    command(page, "docmanager:save")
    assert source.read_text() == edited.replace(f"{name} = ...", answer)
    saved = json.loads(source.with_suffix(".ipynb").read_text())
    assert "formats" not in saved["metadata"].get("jupytext", {})  # so a copy has no pair


@in_chromium
def test_a_chapter_that_the_light_install_cannot_run_keeps_its_figures(opened, folder):
    path = folder / "notebooks/10_causes.ipynb"
    figures = path.read_text().count('"image/png": "')
    page = opened("10_causes", height=2000)
    command(page, "notebook:run-all-cells")
    modified = path.stat().st_mtime_ns
    command(page, "docmanager:save")
    assert path.stat().st_mtime_ns > modified
    assert path.read_text().count('"image/png": "') == figures > 0
