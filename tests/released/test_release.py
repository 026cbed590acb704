"""What the releases wrote. Never regenerate these files with later code.

``format1`` is an ``out`` folder of 84e34b9. It has a record of each kind, a checkpoint from
the middle of a run's averaging, and a manifest. The CSV files and ``resumed.json`` are what the
release itself made of them. ``quick`` has the records of the default run of f24ae49.
Each ``noise.pt`` has states of added noise, and where f24ae49 or release 0.2.0 went from them.
"""

import json
import re
import shutil
from pathlib import Path

import pandas as pd
import pytest
import torch
from project import ROOT
from toys import here

import heavystab as hs
from heavystab.nets.checkpoints import Checkpoint
from heavystab.pytorch import add_stable_noise
from heavystab.runs.manifest import caption
from heavystab.runs.store import key_of
from heavystab.studies.networks.run import NetworkRun
from heavystab.studies.synthetic.study import SyntheticStudy

HERE = Path(__file__).parent
NETWORK = {"width": 24, "max_steps": 60, "average_steps": 10, "device": "cpu"}
NETWORK |= {"paired": False, "repeats": 1}  # which were the defaults


@pytest.fixture
def out(tmp_path):
    return Path(shutil.copytree(HERE / "format1", tmp_path / "out"))


def records(out):
    return {path.name: path.read_bytes() for path in out.glob("records/*.json")}


@pytest.mark.slow
def test_its_network_is_reused_and_its_checkpoint_resumed(no_workers, out):
    before, stored = records(out), pd.read_csv(out / "results.csv")
    (checkpoint,) = out.glob("checkpoints/*.npz")
    state, _ = Checkpoint(checkpoint, 0).load()
    assert (state["steps"], state["averaged"]) == (60, 4)

    results = hs.run_networks(dataset=out / "stripes.npz", lrs="0.1,0.05", out=out, **NETWORK)
    pd.testing.assert_frame_equal(results.loc[:0, stored.columns], stored)  # the seconds too
    assert before.items() < records(out).items() and not checkpoint.exists()
    # The scores were taken before the averaging, so these very bits can come only from the file.
    assert results.loc[1, "train_nll"] == state["train_nll"]
    for name, value in json.loads((out / "resumed.json").read_text()).items():
        if name.startswith("alpha"):
            assert results.loc[1, name] == pytest.approx(value, abs=1e-3)


def test_its_synthetic_records_are_reused_and_not_rewritten(out):
    before, stored = records(out), pd.read_csv(out / "synthetic.csv")
    assert {name.split("-")[0] for name in before} == {"network", "sampled", "exact"}
    sizes = {"population": 200, "n": 20, "repeats": 2, "mean_repeats": 2, "exact_sets": 2}
    study = SyntheticStudy(dims=(3,), ranges=(1,), alphas=(1.5, 2), test_points=50, **sizes)
    results = study.results(here(out))
    pd.testing.assert_frame_equal(results[stored.columns], stored, rtol=1e-14)
    assert records(out) == before


def test_its_manifest_still_gives_a_caption(out):
    text = caption(json.loads((out / "manifest.json").read_text()))
    assert "width = 24" in text and "100 training and 20 test images" in text


def test_a_key_ignores_how_a_number_is_spelt_and_follows_what_changes_the_result(out):
    (path,) = out.glob("records/network-*.json")
    spec = json.loads(path.read_text())["spec"]

    def key(**changes):
        return key_of(NetworkRun(**spec | changes))

    assert key() == key(target_accuracy=1, width=24.0, skip_below=0, revision=1) == path.stem
    assert len({key(), key(skip_below=1e-5), key(revision=2)}) == 3
    assert NetworkRun(**spec | {"lr": 1}).own_seed == NetworkRun(**spec | {"lr": 1.0}).own_seed


@pytest.mark.slow
def test_the_changelogs_parameters_bring_back_the_quick_run_and_reuse_its_records(
    no_workers, tmp_path
):
    out = Path(shutil.copytree(HERE / "quick", tmp_path / "out"))
    before = records(out)
    command = re.search(r"papermill notebooks/04_nets[^`]*", (ROOT / "CHANGELOG.md").read_text())
    parameters = dict(re.findall(r"-p (\S+) (\S+)", command[0]))
    results = hs.run_networks(**parameters, device="cpu", out=out)
    assert len(results) == len(before) == 8 and records(out) == before


@pytest.mark.parametrize("name", ["noise.pt", "0.2.0/noise.pt"])
@pytest.mark.parametrize("layout", ["isotropic", "rows", "independent"])
def test_its_noise_goes_on_as_it_did(layout, name):
    saved = torch.load(HERE / name, weights_only=True)[layout]
    theta = torch.nn.Parameter(saved["weights"])
    theta.grad = torch.zeros_like(theta)
    optimizer = torch.optim.SGD([theta], lr=0.1)
    noise = add_stable_noise(optimizer, 1.7, 0.1, layout=layout)
    optimizer.load_state_dict(saved["optimizer"])
    noise.load_state_dict(saved["noise"])
    for _ in range(3):
        optimizer.step()
    torch.testing.assert_close(theta.detach(), saved["three_steps_later"])
