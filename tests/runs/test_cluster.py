"""A real scheduler and two real workers, on loopback."""

import json
import os
import re
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import distributed
import pandas as pd
import pytest
from project import BIN, NOTEBOOKS, ROOT, environment, run, wait_until
from toys import Checkpointing, Counted, Here, Meeting, Square, Waiting

from heavystab.runs.cluster import Cluster
from heavystab.runs.processes import Processes
from heavystab.runs.store import Store
from heavystab.runs.sweep import Sweep
from heavystab.studies.networks.study import NetworkStudy
from heavystab.studies.synthetic.study import SyntheticStudy

pytestmark = pytest.mark.extended
PATHS = os.pathsep.join(map(str, [ROOT, ROOT / "tests"]))
LOCAL = ("--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0")


@pytest.fixture
def cluster(tmp_path, request):
    """An indirect parameter is the number of lost workers that Dask allows a run."""

    def start(*words):
        quiet = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.DEVNULL)
        env = environment(PYTHONPATH=PATHS, DASK_TEMPORARY_DIRECTORY=tmp_path)
        env["DASK_DISTRIBUTED__SCHEDULER__ALLOWED_FAILURES"] = str(getattr(request, "param", 3))
        processes.append(subprocess.Popen([BIN / "dask", *words, *LOCAL], env=env, **quiet))

    processes = []
    file = tmp_path / "scheduler.json"
    try:
        start("scheduler", "--port", "0", "--scheduler-file", file)
        wait_until(lambda: file.exists() and file.read_text().rstrip().endswith("}"))
        workers = Cluster(json.loads(file.read_text())["address"])
        for _ in range(2):
            start("worker", workers.scheduler, "--nthreads", "1", "--no-nanny")
        wait_until(lambda: workers.at_once() == 2)
        yield workers, processes[1:]
    finally:
        for process in processes:
            process.kill()
            process.wait()


def test_both_experiments_equal_a_local_run_though_a_worker_is_killed(cluster, tmp_path):
    workers, processes = cluster
    marks = tmp_path / "marks"
    marks.mkdir()
    squares = [Meeting(k, folder=str(tmp_path)) for k in range(10)]
    results = Sweep(Store(tmp_path / "toys"), workers).results(squares, shared=Counted(marks))
    for process in processes:  # the data travelled once to each
        assert process.pid in {result["process"] for result in results}
        assert (marks / str(process.pid)).read_text() == "."

    synthetic = SyntheticStudy(dims=30, ranges=1, population=2000, n=100, repeats=20, exact_sets=2)
    remote = synthetic.results(Sweep(Store(tmp_path / "a"), workers))
    local = synthetic.results(Sweep(Store(tmp_path / "b"), Processes(1)))
    pd.testing.assert_frame_equal(remote, local, check_exact=True)

    def kill_half_way(done, total):
        if done == 2:
            processes[0].kill()

    study = NetworkStudy(
        width=32,
        lrs=(0.02, 0.05, 0.1, 0.2, 0.3, 1e4),
        repeats=1,
        max_steps=400,
        average_steps=10,
        device="cpu",
    )
    remote = study.results(Sweep(Store(tmp_path / "a"), workers, kill_half_way))
    local = study.results(Sweep(Store(tmp_path / "b"), Here()))
    assert processes[0].poll() is not None
    pd.testing.assert_frame_equal(
        remote.drop(columns="seconds"), local.drop(columns="seconds"), check_exact=True
    )

    typed = f"-p scheduler {workers.scheduler} -p lrs 0.1 -p repeats 1 -p width 32"
    typed += " -p max_steps 200 -p out o"
    status, output = run(
        "papermill", NOTEBOOKS / "04_nets.ipynb", "run.ipynb", *typed.split(), cwd=tmp_path
    )
    assert status == 0 and "With 1 at once" in output, output


def working_on(folder, processes):
    wait_until(lambda: list(folder.glob("*.started")))
    (started,) = folder.glob("*.started")
    return next(process for process in processes if process.pid == int(started.stem))


def test_a_killed_client_leaves_neither_its_runs_nor_its_data_on_the_workers(cluster, tmp_path):
    workers, processes = cluster
    script = (
        "from pathlib import Path; from toys import Waiting; from heavystab.runs.sweep import *; "
        "from heavystab.runs.cluster import Cluster; "
        f"Sweep(Store(Path('out')), {workers!r}).results([Waiting({str(tmp_path)!r})])"
    )
    env = environment(PYTHONPATH=PATHS)
    with subprocess.Popen([sys.executable, "-c", script], cwd=tmp_path, env=env) as notebook:
        try:
            worker = working_on(tmp_path, processes)
        finally:
            notebook.kill()
    wait_until((tmp_path / f"{worker.pid}.ended").exists)
    with distributed.Client(workers.scheduler) as client:
        held = partial(client.run, lambda dask_worker: list(dask_worker.plugins))
        wait_until(lambda: "heavystab" not in str(held()))
        on_scheduler = client.run_on_scheduler(lambda dask_scheduler: str(dask_scheduler.plugins))
    assert "heavystab" not in on_scheduler


def retire(workers, process):
    """Close a worker in good order, as its nanny or its lifetime would."""

    def close(dask_worker, pid=process.pid):
        if os.getpid() == pid:
            dask_worker.loop.call_later(0.1, dask_worker.close)

    with distributed.Client(workers.scheduler, set_as_default=False) as client:
        client.run(close, on_error="ignore")


@pytest.mark.parametrize("cluster", [0], indirect=True)
@pytest.mark.parametrize("leaving", ["retires", "dies"])
def test_only_a_worker_that_dies_counts_against_its_run(cluster, tmp_path, leaving):
    workers, processes = cluster
    with ThreadPoolExecutor(1) as thread:
        done = thread.submit(Sweep(Store(tmp_path), workers).results, [Waiting(str(tmp_path))])
        try:
            first = working_on(tmp_path, processes)
            if leaving == "retires":
                retire(workers, first)
            else:
                first.kill()
            wait_until(lambda: done.done() or len(list(tmp_path.glob("*.started"))) == 2)
        finally:
            (tmp_path / "go").touch()
        if leaving == "retires":
            assert done.result()[0]["process"] != first.pid
        else:
            with pytest.raises(RuntimeError, match="lack of memory"):
                done.result()


def test_an_unreachable_scheduler_is_an_error_that_names_it(tmp_path, monkeypatch):
    monkeypatch.setattr("heavystab.runs.cluster._CONNECT_SECONDS", 0.2)
    with socket.socket() as reserved:  # ours, and not listening
        reserved.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{reserved.getsockname()[1]}"
        with pytest.raises(ConnectionError, match=f"No Dask scheduler answers at {address}"):
            Sweep(Store(tmp_path), Cluster(address)).results([Square(1)])


def test_workers_have_their_own_numbers_and_keep_a_checkpoint_until_its_result_is_stored(
    cluster, tmp_path
):
    workers, _ = cluster
    runs = [Checkpointing(k, folder=str(tmp_path)) for k in range(6)]

    def checkpoints():
        return list(tmp_path.glob("*/heavystab-checkpoints/*.npz"))

    class Full(Store):
        def save(self, run, result):
            raise OSError("No space left")

    with pytest.raises(OSError, match="No space"):
        Sweep(Full(tmp_path / "out"), workers).results(runs[:2])
    assert len(checkpoints()) == 2
    results = Sweep(Store(tmp_path / "out"), workers).results(runs)
    assert not checkpoints()
    numbers = {result["process"]: result["worker"] for result in results}
    assert sorted(numbers.values()) == [0, 1]

    with distributed.Client(workers.scheduler, set_as_default=False) as client:
        held = partial(client.run, lambda dask_worker: list(dask_worker.plugins))
        wait_until(lambda: "heavystab" not in str(held()))
        client.run(lambda dask_worker: dask_worker.log_event("after", "the sweep"))
        wait_until(lambda: len(client.get_events("after")) == 2)
        assert not client.get_events("heavystab-retired")


@pytest.mark.parametrize(
    ("change", "theirs"),
    [
        # It imported an earlier version, and was not restarted when its files became ours.
        ("from heavystab import _source; _source.IDENTITY = '0.0.9'", "0.0.9"),
        ("import sys; sys.modules['heavystab._source'] = None", "or none"),
    ],
)
def test_a_worker_with_another_heavystab_is_refused_and_nothing_is_stored(
    cluster, tmp_path, change, theirs
):
    workers, _ = cluster
    with distributed.Client(workers.scheduler, set_as_default=False) as client:
        client.run(lambda: exec(change))
    with pytest.raises(RuntimeError, match=f"{theirs}, and this .* Install the same one"):
        Sweep(Store(tmp_path / "out"), workers).results([Square(1)])
    assert not list(tmp_path.glob("out/records/*.json"))


def test_the_manuals_local_commands_listen_only_on_loopback():
    commands = re.findall(r"^dask .*", (ROOT / "book/hardware.md").read_text(), re.MULTILINE)
    assert len(commands) == 2
    for command in commands:
        assert "--host 127.0.0.1" in command and "--dashboard-address 127.0.0.1:" in command


# Stands in for Slurm with one local worker, and tries to connect without the recipe's key.
JOBQUEUE = """
import distributed, pytest
from distributed.security import Security

class SLURMCluster(distributed.LocalCluster):
    def __init__(self, security, protocol, scheduler_options, **slurm):
        options = dict(scheduler_options)
        super().__init__(
            n_workers=1, threads_per_worker=1, processes=False, host="127.0.0.1",
            security=security, protocol=protocol, local_directory=".",
            dashboard_address=options.pop("dashboard_address"), scheduler_kwargs=options,
        )

    def adapt(self, **limits):
        stranger = Security.temporary()
        stranger.tls_ca_file = self.security.tls_ca_file
        plain = self.scheduler_address.replace("tls:", "tcp:")
        for address, security in ((plain, Security()), (self.scheduler_address, stranger)):
            with pytest.raises(OSError):
                distributed.Client(address, security=security, timeout=2)
"""


def test_the_slurm_recipe_runs_over_tls_and_refuses_a_stranger(tmp_path):
    blocks = re.findall(r"```python\n(.*?)```", (ROOT / "book/hardware.md").read_text(), re.S)
    (recipe,) = [block for block in blocks if "SLURMCluster" in block]
    small = '"lrs": 0.1, "repeats": 1, "width": 32, "max_steps": 200, "device": "cpu"'
    (tmp_path / "recipe.py").write_text(
        recipe.replace('"preset": "paper", "device": "cuda"', small)
    )
    (tmp_path / "dask_jobqueue.py").write_text(JOBQUEUE)
    (tmp_path / "notebooks").symlink_to(NOTEBOOKS)
    status, output = run(sys.executable, "recipe.py", cwd=tmp_path)
    assert status == 0, output
    assert len(pd.read_csv(tmp_path / "runs/04_nets/mnist-fcn4-quick/results.csv")) == 1
    executed = (tmp_path / "run.ipynb").read_text()
    assert "tls://127.0.0.1" in executed and "PRIVATE KEY" not in executed + output
