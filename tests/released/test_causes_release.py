"""``causes`` is an ``out`` folder that f24ae49 wrote. Never regenerate it with later code."""

import json
import shutil
from pathlib import Path

import pandas as pd
import pytest

from heavystab.runs.study import run_study
from heavystab.studies.causes.study import CauseStudy

RELEASED = Path(__file__).parent / "causes"


def records(out):
    """Return each record's bytes and time of writing, since a redone run may give equal bytes."""
    paths = out.glob("records/*.json")
    return {path.name: (path.read_bytes(), path.stat().st_mtime_ns) for path in paths}


@pytest.mark.slow
def test_its_records_are_reused_untouched_and_give_its_table(no_workers, tmp_path):
    out = Path(shutil.copytree(RELEASED, tmp_path / "out"))
    before = records(out)
    settings = json.loads((RELEASED / "manifest.json").read_text())["settings"]

    report = run_study(CauseStudy(**settings, out=out))

    assert len(before) == 8
    assert records(out).items() >= before.items()
    stored = pd.read_csv(RELEASED / "results.csv")
    written = pd.read_csv(out / "results.csv")
    pd.testing.assert_frame_equal(report.results[stored.columns], stored, rtol=1e-12, atol=0)
    pd.testing.assert_frame_equal(written[stored.columns], stored, check_exact=True)
