"""heavystab replaces or deletes only a file that it wrote, and that nobody has changed since."""

import csv
import hashlib
import json
import os
import re
import shutil
import threading
from concurrent.futures import ThreadPoolExecutor
from itertools import count
from unittest.mock import Mock

import filelock
import numpy as np
import pandas as pd
import pytest
from project import ROOT, run, wait_until

import heavystab as hs
from heavystab.notebook import Parameters
from heavystab.runs.output import Output
from heavystab.runs.study import run_study
from heavystab.studies.causes.study import CauseStudy
from heavystab.studies.networks.study import NetworkStudy
from heavystab.studies.own_data.study import OwnDataStudy
from heavystab.studies.own_model import OwnModelStudy
from heavystab.studies.synthetic.study import SyntheticStudy

STUDIES = [SyntheticStudy, NetworkStudy, OwnDataStudy, OwnModelStudy, CauseStudy]
MANIFEST = {"format": 1, "command": "", "versions": {"heavystab": "0.2.0"}}
IN_THE_WAY = "did not write, or which someone has changed since. Choose another `out`"


class Picture:
    """A figure that is never saved to the same bytes twice, as a PDF with its date is not."""

    def savefig(self, path, **_):
        path.write_bytes(os.urandom(8))


def write(folder, tables, figures=(), number=1):
    """Do what a study does with its folder. Every table holds the number."""
    output = Output(folder, tables, figures)
    output.check()
    made = dict.fromkeys(tables, pd.DataFrame({"a": [number]}))
    output.write(made, dict.fromkeys(figures, Picture()), MANIFEST | {"number": number})


def files(folder):
    return {path.name: path.read_bytes() for path in folder.glob("[!.]*") if path.is_file()}


def manifest_of(folder):
    return json.loads((folder / "manifest.json").read_text())


def assert_one_whole_set(folder):
    """The manifest lists just the files that are there, and every table is from its command."""
    manifest = manifest_of(folder)
    hashes = {name: hashlib.sha256(each).hexdigest() for name, each in files(folder).items()}
    del hashes["manifest.json"]
    assert hashes == manifest["sha256"] and sorted(hashes) == sorted(manifest["files"])
    assert {pd.read_csv(path)["a"][0] for path in folder.glob("*.csv")} == {manifest["number"]}


@pytest.mark.parametrize("study", STUDIES)
def test_a_users_file_under_any_results_name_is_refused_before_any_work(
    tmp_path, monkeypatch, study
):
    monkeypatch.setattr(study, "run", Mock(side_effect=AssertionError))
    for name in study().output().files:
        (tmp_path / name).write_text("mine")
        with pytest.raises(ValueError, match=f"would replace {name} in .*{IN_THE_WAY}"):
            run_study(study(out=tmp_path))
        assert files(tmp_path) == {name: b"mine"}
        (tmp_path / name).unlink()


def test_a_dataframes_source_is_safe(tmp_path, monkeypatch):
    monkeypatch.delenv("HEAVYSTAB_WORKDIR")
    monkeypatch.chdir(tmp_path)
    pd.DataFrame(np.random.default_rng(0).normal(size=(30, 2))).to_csv("results.csv", index=False)
    before = files(tmp_path)
    with pytest.raises(ValueError, match=IN_THE_WAY):
        hs.run_own_data(data=pd.read_csv("results.csv"), out=".")
    assert files(tmp_path) == before


@pytest.mark.parametrize("name", ["results.csv", "out"])
def test_a_chapter_refuses_its_folder_as_soon_as_it_reads_its_parameters(tmp_path, name):
    (tmp_path / name).write_text("mine")
    out = tmp_path / "out" if name == "out" else tmp_path
    with pytest.raises((ValueError, OSError), match=f"{IN_THE_WAY}|out must be a folder"):
        Parameters(OwnDataStudy, "data out").read({"data": __file__, "out": out})
    assert files(tmp_path) == {name: b"mine"}


@pytest.mark.parametrize("name", ["stability.pdf", "manifest.json"])
@pytest.mark.parametrize("kind", ["folder", "broken link"])
def test_a_folder_or_a_link_under_a_results_name_is_refused_too(tmp_path, name, kind):
    write(tmp_path, ["results"])
    (tmp_path / name).unlink(missing_ok=True)
    (tmp_path / name).mkdir() if kind == "folder" else (tmp_path / name).symlink_to("nowhere")
    before = files(tmp_path)
    with pytest.raises(ValueError, match=f"would replace {name} in"):
        write(tmp_path, ["results"], ["stability"], number=2)
    assert files(tmp_path) == before


@pytest.mark.parametrize(
    "text",
    [
        '{"format": "csv", "command": "export", "files": ["patients.csv"]}',
        '{"format": 1, "command": "x", "versions": {"other": "1"}, "files": ["patients.csv"]}',
        '{"name": "my web app"}',
        "[1]",
        "no JSON",
    ],
)
def test_another_programs_manifest_and_the_files_that_it_lists_are_kept(tmp_path, text):
    (tmp_path / "manifest.json").write_text(text)
    (tmp_path / "patients.csv").write_text("mine")
    with pytest.raises(ValueError, match=f"manifest.json in .*{IN_THE_WAY}"):
        write(tmp_path, ["results"])
    assert files(tmp_path) == {"manifest.json": text.encode(), "patients.csv": b"mine"}


def test_a_manifest_from_a_later_release_asks_for_an_upgrade(tmp_path):
    (tmp_path / "manifest.json").write_text(json.dumps(MANIFEST | {"format": 2}))
    with pytest.raises(ValueError, match="later heavystab: upgrade"):
        write(tmp_path, ["results"])


def test_a_note_in_our_manifest_is_kept(tmp_path):
    write(tmp_path, ["results"])
    (tmp_path / "manifest.json").write_text(json.dumps(manifest_of(tmp_path) | {"note": "mine"}))
    with pytest.raises(ValueError, match=IN_THE_WAY):
        write(tmp_path, ["results"])
    assert manifest_of(tmp_path)["note"] == "mine"


def test_an_edited_result_outlives_another_study_and_stops_its_own_until_it_is_moved(tmp_path):
    write(tmp_path, ["results", "rows", "splits"], ["stability"])
    (tmp_path / "rows.csv").write_text("my notes")
    write(tmp_path, ["results", "summary"], number=2)
    assert set(files(tmp_path)) == {"results.csv", "summary.csv", "manifest.json", "rows.csv"}
    with pytest.raises(ValueError, match=r"would replace rows\.csv in"):
        write(tmp_path, ["results", "rows"], number=3)
    assert (tmp_path / "rows.csv").rename(tmp_path / ".notes").read_text() == "my notes"
    write(tmp_path, ["results", "rows"], number=3)
    assert_one_whole_set(tmp_path)


def test_a_file_that_appears_during_the_work_is_kept(tmp_path):
    output = Output(tmp_path, ["results"])
    output.check()
    (tmp_path / "results.csv").write_text("mine")
    with pytest.raises(ValueError, match=IN_THE_WAY):
        output.write({"results": pd.DataFrame()}, {}, MANIFEST)
    assert files(tmp_path) == {"results.csv": b"mine"}


def test_our_own_result_is_safe_as_an_input_by_any_path(tmp_path):
    out = tmp_path / "out"
    write(out, ["results", "summary"])
    (tmp_path / "link.csv").symlink_to(out / "results.csv")
    (tmp_path / "alias").symlink_to(out)
    for folder, path in [("out", "link.csv"), ("alias", "out/../out/summary.csv")]:
        for study, parameter in [
            (OwnDataStudy, "data"),
            (OwnModelStudy, "weights"),
            (NetworkStudy, "dataset"),
        ]:
            with pytest.raises(ValueError, match=r"is an input.* Choose another `out`"):
                run_study(study(out=tmp_path / folder, **{parameter: tmp_path / path}))
    assert_one_whole_set(out)


def test_a_list_from_0_2_0_is_trusted_but_only_inside_the_folder(tmp_path):
    out = tmp_path / "out"
    out.mkdir()
    listed = ["results.csv", "old.png", "../far.csv"]
    for name in [*listed, "summary.csv"]:
        (out / name).write_text("text")
    (out / "manifest.json").write_text(json.dumps(MANIFEST | {"files": listed}))
    write(out, ["results"])
    assert set(files(out)) == {"results.csv", "manifest.json", "summary.csv"}
    assert (tmp_path / "far.csv").exists()


def test_a_folder_of_0_1_0_gives_up_only_the_names_that_it_had(tmp_path):
    out = shutil.copytree(ROOT / "tests/released/format1", tmp_path / "out")
    for study, name in [(NetworkStudy, "summary.csv"), (OwnDataStudy, "splits.csv")]:
        (out / name).write_text("mine")
        with pytest.raises(ValueError, match=f"would replace {name} in"):
            study(out=out).output().check()
        (out / name).unlink()
        study(out=out).output().check()


@pytest.mark.parametrize(
    ("study", "names"),
    [
        (OwnDataStudy, "results.csv rows.csv splits.csv stability.png stability.pdf"),
        (OwnModelStudy, "results.csv skipped.csv layers.png layers.pdf tails.png tails.pdf"),
    ],
)
def test_a_folder_of_0_1_0_with_no_manifest_is_known_by_its_whole_set(tmp_path, study, names):
    (tmp_path / "records").mkdir()
    marks = {tmp_path / name: "" for name in names.split()}
    note = "One record for each finished run. Delete one to redo its run.\n"
    marks[tmp_path / "records/README.txt"] = note
    for path, text in marks.items():
        path.write_text(text)
    output = study(out=tmp_path).output()
    for path, text in marks.items():
        path.unlink()
        with pytest.raises(ValueError, match=IN_THE_WAY):
            output.check()
        path.write_text(text)

    write(tmp_path, study.table_names, study.figure_names)
    assert_one_whole_set(tmp_path)
    (tmp_path / "manifest.json").unlink()
    with pytest.raises(ValueError, match=IN_THE_WAY):  # it no longer passes for an old folder
        output.check()


def stopped_at(step, fate, work):
    """Do the work, but stop before it changes the disk for that time. Say whether it got there.

    A kill is imitated by refusing every later change, so that nothing is tidied up.
    """
    changes = count()
    was_stopped = False

    def guarded(change):
        def call(*arguments, **options):
            nonlocal was_stopped
            if next(changes) == step or (was_stopped and fate == "kill"):
                was_stopped = True
                raise KeyboardInterrupt
            return change(*arguments, **options)

        return call

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(filelock, "FileLock", Mock())  # the system unlocks what a dead process held
        for name in ("replace", "unlink", "rmdir", "fsync"):
            patch.setattr(os, name, guarded(getattr(os, name)))
        try:
            work()
        except KeyboardInterrupt:
            assert was_stopped
    return was_stopped


@pytest.mark.parametrize("fate", ["kill", "ctrl-c"])
@pytest.mark.parametrize("before", ["nothing", "a set", "a set of 0.2.0"])
def test_after_a_stop_at_any_point_no_set_is_lost_and_the_same_command_succeeds(
    tmp_path, fate, before
):
    for step in count():
        out = tmp_path / str(step)
        out.mkdir()
        if before != "nothing":
            write(out, ["results", "rows"], ["plot"])
        if before == "a set of 0.2.0":
            listed = {"files": manifest_of(out)["files"]}
            (out / "manifest.json").write_text(json.dumps(MANIFEST | listed))
        old = files(out)

        def command(out=out):
            write(out, ["results", "summary"], ["plot"], number=2)

        if not stopped_at(step, fate, command):
            break
        if files(out) != old:
            manifest = manifest_of(out)
            assert set(manifest["files"]) <= set(files(out))
            kept = [*files(out).values(), *files(out / ".heavystab-new").values()]
            hashes = {hashlib.sha256(content).hexdigest() for content in kept}
            assert set(manifest["sha256"].values()) <= hashes
        stopped_at(step, fate, command)  # and the second try is stopped too
        command()
        assert_one_whole_set(out)
        assert {path.name for path in out.glob(".*")} <= {".heavystab.lock"}
    assert step > 15


def test_a_figure_that_fails_leaves_the_last_set_and_nothing_else(tmp_path):
    write(tmp_path, ["results"], ["plot"])
    before = set(tmp_path.rglob("*"))
    broken = Mock(savefig=Mock(side_effect=KeyboardInterrupt))
    with pytest.raises(KeyboardInterrupt):
        Output(tmp_path, ["results"], ["plot"]).write(
            {"results": pd.DataFrame()}, {"plot": broken}, MANIFEST
        )
    assert_one_whole_set(tmp_path)
    assert set(tmp_path.rglob("*")) == before


def test_a_command_that_pauses_in_its_last_step_holds_back_another(tmp_path, monkeypatch):
    is_paused, is_blocked, may_go_on = (threading.Event() for _ in range(3))
    replace = os.replace

    def pausing(source, target):
        replace(source, target)
        if target == tmp_path / "results.csv" and not is_paused.is_set():
            is_paused.set()
            may_go_on.wait()

    class Watched(filelock.FileLock):
        def acquire(self):
            try:
                return super().acquire(blocking=False)
            except filelock.Timeout:
                is_blocked.set()
                return super().acquire()

    monkeypatch.setattr(os, "replace", pausing)
    monkeypatch.setattr(filelock, "FileLock", Watched)
    with ThreadPoolExecutor(2) as threads:
        first = threads.submit(write, tmp_path, ["results", "summary"], number=1)
        is_paused.wait()
        second = threads.submit(write, tmp_path, ["results", "summary"], number=2)
        try:
            wait_until(lambda: is_blocked.is_set() or second.done())
            assert not second.done()
        finally:
            may_go_on.set()
        first.result()
        second.result()
    assert_one_whole_set(tmp_path)
    assert manifest_of(tmp_path)["number"] == 2


def test_a_study_cannot_write_a_file_that_it_did_not_declare(tmp_path):
    with pytest.raises(ValueError, match="The study declares"):
        Output(tmp_path, ["results"]).write({"houses": pd.DataFrame()}, {}, MANIFEST)
    assert not files(tmp_path)


def test_a_name_can_neither_start_a_row_nor_become_a_formula(tmp_path):
    names = ["=1+1", "@a", "-b", "fc,1", "a\r=2+2.weight", "a\n=2", "α"]
    table = pd.DataFrame({"layer": names, "gap": -1.5})
    Output(tmp_path, ["results"]).write({"results": table}, {}, MANIFEST)
    with (tmp_path / "results.csv").open(newline="", encoding="utf-8") as file:
        _, *rows = csv.reader(file)
    assert rows == [[name, "-1.5"] for name in ["'=1+1", "'@a", "'-b", *names[3:]]]


def test_the_manifest_has_the_verdict_and_the_hash_of_each_file_that_was_read(tmp_path):
    path = tmp_path / "model" / "weights.npz"
    path.parent.mkdir()
    np.savez(path, weight=hs.sample_stable(1.5, 100, dim=4, rng=0))
    report = run_study(OwnModelStudy(weights=path.parent, out=tmp_path / "out"))
    manifest = manifest_of(tmp_path / "out")
    assert manifest["inputs"] == {str(path): hashlib.sha256(path.read_bytes()).hexdigest()}
    assert manifest["verdict"] == report.verdict != ""


@pytest.mark.slow
def test_other_settings_get_another_default_folder_with_its_manifest(tmp_path, monkeypatch):
    monkeypatch.setenv("HEAVYSTAB_WORKDIR", str(tmp_path))
    for ridge in (0.1, 0.2, "0.2"):
        run_study(OwnDataStudy(ridge=ridge, alphas=2, ridges=1, splits=1))
    manifests = tmp_path.glob("runs/05_your_data/diabetes-*/manifest.json")
    ridges = [json.loads(path.read_text())["settings"]["ridge"] for path in manifests]
    assert sorted(ridges) == [0.1, 0.2]


def test_files_of_one_name_in_two_folders_get_two_default_folders(tmp_path):
    paths = [tmp_path / name / "model.safetensors" for name in ("a", "b")]
    for path in paths:
        path.parent.mkdir()
        path.touch()
    assert len({OwnModelStudy(weights=path).output().out for path in paths}) == 2


@pytest.mark.slow
def test_other_rates_from_python_renew_the_figure_too(no_workers, tmp_path):
    tiny = {"width": 8, "repeats": 1, "max_steps": 20, "average_steps": 2, "out": tmp_path}
    hs.run_networks(lrs=0.1, **tiny)
    before = files(tmp_path)
    hs.run_networks(lrs=0.2, **tiny)
    after = files(tmp_path)
    assert set(after) == set(before) >= {"figure2.png", "summary.csv", "manifest.json"}
    assert all(after[name] != before[name] for name in after)


@pytest.mark.extended
def test_the_contributors_example_is_a_whole_study(tmp_path):
    page = (ROOT / "book" / "contributing.md").read_text()
    example = re.search(r"(?s)## Adding a study.*?```python\n(.*?)```", page)[1]
    (tmp_path / "example.py").write_text(example)
    for _ in range(2):  # the second time, its runs are stored
        status, screen = run("python", "example.py", cwd=tmp_path)
        assert status == 0, screen
    assert "Runs:" not in screen
    (out,) = tmp_path.glob("runs/12_tails/*")
    assert set(files(out)) == {"results.csv", "estimates.png", "estimates.pdf", "manifest.json"}
    results = pd.read_csv(out / "results.csv")
    assert results["estimate"].tolist() == pytest.approx([1.2, 1.5, 1.8], abs=0.1)
