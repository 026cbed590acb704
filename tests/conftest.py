import os

import filelock
import pandas as pd
import pytest
from hypothesis import settings
from pretend_card import Card
from toys import Here

import heavystab as hs
from heavystab.nets.sources import small_mnist

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def mnist():
    return small_mnist()


@pytest.fixture(scope="session")
def ledger(tmp_path_factory):
    """The ledger by claim. The first test process that needs it computes it for the others."""
    folder = tmp_path_factory.getbasetemp()
    path = (folder.parent if "PYTEST_XDIST_WORKER" in os.environ else folder) / "ledger.pickle"
    with filelock.FileLock(path.with_suffix(".lock")):
        if not path.exists():
            hs.ledger().set_index("claim").to_pickle(path)
    return pd.read_pickle(path)


@pytest.fixture
def card(monkeypatch):
    """A pretend card. Its tensors can be used inside ``with card``."""
    card = Card()
    card.plug_in(monkeypatch)
    return card


@pytest.fixture
def no_workers(monkeypatch):
    """Have a study do its runs in the test's own process, which spares the start of its workers."""
    monkeypatch.setattr("heavystab.runs.study.Processes", Here)
