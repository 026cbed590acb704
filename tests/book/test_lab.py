import json
import os
import re
import shutil
import signal
import socket
import subprocess
import sys
from urllib.request import ProxyHandler, build_opener

import psutil
import pytest
from playwright.sync_api import expect
from project import NOTEBOOKS, ROOT, environment, wait_until

pytestmark = pytest.mark.extended


CHAPTERS = ["appendix_d_one_dimension.ipynb", "errata.ipynb"]


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    """The server that `make lab` starts, its first page, and its token."""
    folder = tmp_path_factory.mktemp("lab")
    notebooks = [f"notebooks/{name}" for name in (*CHAPTERS, "errata.py")]
    for name in ("Makefile", "install.mk", "book/lab.json", *notebooks):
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
    options = f"LAB_OPTIONS=--no-browser --allow-root --ip=127.0.0.1 --port={port} {offline}"
    own_folders = {"JUPYTER_RUNTIME_DIR": folder / "runtime", "JUPYTER_CONFIG_DIR": folder / "user"}
    log = folder / "log"
    with log.open("w") as stream:
        make = subprocess.Popen(
            ["make", "--old-file=.venv/.installed", "lab", options],
            cwd=folder,
            env=environment(**own_folders),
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
    assert sorted(each["name"] for each in contents("notebooks")) == CHAPTERS
    cells = json.loads((NOTEBOOKS / "errata.ipynb").read_text())["cells"]
    assert len(contents("notebooks/errata.ipynb")["cells"]) == len(cells)


@pytest.mark.parametrize("browser", ["chromium"], indirect=True, scope="module")
def test_a_link_lands_on_its_section_of_another_chapter(lab, browser):
    server, _, token = lab
    with browser.new_context() as context:
        context.set_default_timeout(300_000)
        context.route(lambda url: not url.startswith(server), lambda route: route.abort())
        page = context.new_page()
        page.goto(f"{server}/lab/tree/notebooks/errata.ipynb?{token}")
        page.get_by_role("link", name="in one dimension").first.click()
        heading = page.get_by_role("heading", name="Theorem 4(ii)").filter(visible=True)
        expect(heading).to_be_in_viewport()
