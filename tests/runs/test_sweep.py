import os
import signal
import subprocess
import sys
from pathlib import Path

import psutil
import pytest
from project import has_ended, wait_until
from toys import Failing, Leaking, Meeting, Square

from heavystab.runs.processes import Processes
from heavystab.runs.store import Store
from heavystab.runs.sweep import Sweep

pytestmark = pytest.mark.slow  # each test starts worker processes

SCRIPT = """
import signal, sys
from pathlib import Path
from toys import Gated
from heavystab.runs.processes import Processes
from heavystab.runs.store import Store
from heavystab.runs.sweep import Sweep
signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job inherits "ignore"
runs = [Gated(k, pause=0.02) for k in range(60)]
results = Sweep(Store(Path(sys.argv[1])), Processes(2)).results(runs, shared=sys.argv[1])
assert [result["square"] for result in results] == [k * k for k in range(60)]
"""


def start_sweep(folder):
    return subprocess.Popen(
        [sys.executable, "-W", "error::UserWarning", "-c", SCRIPT, folder],
        env=os.environ | {"PYTHONPATH": os.pathsep.join(map(str, Path(__file__).parents[1:3]))},
        stdin=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    )


def test_results_come_in_order_from_several_processes(tmp_path):
    runs = [Meeting(k, folder=str(tmp_path)) for k in (5, 1, 4, 1, 2, 3, 6, 7)]
    seen = []
    sweep = Sweep(Store(tmp_path), Processes(2), progress=lambda *both: seen.append(both))
    results = sweep.results(runs, shared="data")
    assert [(r["square"], r["shared"]) for r in results] == [(r.number**2, "data") for r in runs]
    assert len({r["process"] for r in results} - {os.getpid()}) == 2
    assert seen == [(done, 7) for done in range(8)]


@pytest.mark.filterwarnings("ignore:A worker (stopped|was restarted)")
def test_a_worker_that_is_replaced_hands_on_its_number_and_so_its_card(tmp_path):
    results = Sweep(Store(tmp_path), Processes(1)).results([Leaking(k) for k in range(5)])
    assert len({result["process"] for result in results}) > 1
    assert {result["worker"] for result in results} == {0}


def test_a_second_sweep_does_only_what_is_missing_or_damaged(tmp_path):
    store = Store(tmp_path)
    sweep = Sweep(store, Processes())
    sweep.results([Square(1)], shared="first")
    (damaged,) = store.folder.glob("*.json")
    sweep.results([Square(2)], shared="first")
    damaged.write_text("{")
    with pytest.warns(UserWarning, match=damaged.name):
        results = sweep.results([Square(1), Square(2), Square(3)], shared="second")
    assert [result["shared"] for result in results] == ["second", "first", "second"]


@pytest.mark.parametrize(("fate", "error"), [("raise", ArithmeticError), ("die", RuntimeError)])
def test_a_failing_run_stops_the_sweep_and_earlier_runs_are_kept(tmp_path, fate, error):
    store = Store(tmp_path)
    runs = [Square(1), Failing(2, fate=fate), Square(3, pause=9000)]
    with pytest.raises(error, match=r"as planned|worker died"):
        Sweep(store, Processes(1)).results(runs, shared=str(tmp_path))
    assert store.load(Square(1))["square"] == 1


@pytest.mark.parametrize("stop", ["kill", "ctrl-c"])
def test_a_stopped_sweep_keeps_its_finished_runs_and_leaves_no_worker(tmp_path, stop):
    (tmp_path / "closed").touch()
    process = start_sweep(tmp_path)
    wait_until(lambda: len(list(tmp_path.glob("records/*.json"))) >= 5)
    workers = psutil.Process(process.pid).children(recursive=True)
    if stop == "kill":
        process.kill()
    else:
        os.killpg(process.pid, signal.SIGINT)
    assert process.wait(900) != 0
    wait_until(lambda: all(map(has_ended, workers)))

    kept = {path: path.read_bytes() for path in tmp_path.glob("records/*.json")}
    assert 5 <= len(kept) <= 10
    (tmp_path / "closed").unlink()
    assert start_sweep(tmp_path).wait(900) == 0
    assert all(path.read_bytes() == content for path, content in kept.items())


def test_two_sweeps_can_share_a_folder(tmp_path):
    processes = [start_sweep(tmp_path), start_sweep(tmp_path)]
    assert [process.wait(900) for process in processes] == [0, 0]
    assert len(list(Store(tmp_path).records("square"))) == 60
    assert not list(tmp_path.glob("records/.*"))
