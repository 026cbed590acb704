"""What release 0.2.0 wrote. Never regenerate these files with later code.

``networks`` and ``causes`` are ``out`` folders, whole except for one large picture.
"""

import json
import shutil
from pathlib import Path

import pandas as pd
import pytest

import heavystab as hs
from heavystab.runs.study import run_study
from heavystab.studies.causes.study import CauseStudy
from heavystab.studies.networks.study import NetworkStudy

HERE = Path(__file__).parent
RELEASED = HERE / "0.2.0"


def stored_runs(out):
    """Return each file's bytes and time of writing, since a redone run may give equal bytes."""
    paths = [*out.glob("records/*.json"), *out.glob("weights/*")]
    return {path.name: (path.read_bytes(), path.stat().st_mtime_ns) for path in paths}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "study", "inputs", "tables"),
    [
        ("networks", NetworkStudy, {"dataset": HERE / "format1/stripes.npz"}, ["results.csv"]),
        ("causes", CauseStudy, {}, ["results.csv", "controls.csv"]),
    ],
)
def test_its_runs_are_reused_untouched_and_give_its_tables(
    no_workers, tmp_path, name, study, inputs, tables
):
    out = Path(shutil.copytree(RELEASED / name, tmp_path / "out"))
    before = stored_runs(out)
    settings = json.loads((out / "manifest.json").read_text())["settings"]

    run_study(study(**settings | inputs, out=out))

    assert before and stored_runs(out) == before
    assert (
        json.loads((out / "manifest.json").read_text())["versions"]["heavystab"] == hs.__version__
    )
    for table in tables:
        stored = pd.read_csv(RELEASED / name / table)
        pd.testing.assert_frame_equal(pd.read_csv(out / table)[stored.columns], stored, rtol=1e-9)


def test_its_saved_weights_give_the_estimate_in_its_table():
    run = pd.read_csv(RELEASED / "networks/results.csv").iloc[0]
    with pytest.warns(UserWarning, match="leaves out layer1.weight"):  # which has two kernels
        measured = hs.network_tail_index(RELEASED / "networks" / run["weights"])
    assert measured == pytest.approx(run["alpha_hat"], abs=0.02)
