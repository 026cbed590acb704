import errno
import json
import os
import shutil
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest
from safetensors.numpy import save
from toys import Square

from heavystab.nets.checkpoints import Checkpoint
from heavystab.runs.store import Store, checkpoint_of, seed_for


@pytest.fixture
def store(tmp_path):
    store = Store(tmp_path)
    store.save(Square(3), {"square": 9, "third": 1 / 3})
    return store


def record_of(store):
    (path,) = store.folder.glob("*.json")
    return path


def test_a_result_comes_back_exactly_and_only_for_its_own_run(store):
    assert store.load(Square(3)) == {"square": 9, "third": 1 / 3}
    assert store.load(Square(4)) is None


def test_a_record_of_format_1_still_opens(tmp_path):
    """The literal pins the file name, the layout and the checksum: none may change silently."""
    store = Store(tmp_path)
    (store.folder / "square-339e14c131e503ba931d9d24febebbe7.json").write_text(
        '{"format": 1, "kind": "square", "spec": {"number": 3}, "result": {"square": 9}, '
        '"checksum": "0307f74d1666577eefc7732afa5c9bec"}'
    )
    assert store.load(Square(3)) == {"square": 9}
    assert seed_for("noise", 0, 100, 7) == 552537463867678044


def test_a_field_added_with_a_default_keeps_old_records(store):
    @dataclass(frozen=True)
    class Later(Square):
        option: bool = False

    assert store.load(Later(3))["square"] == 9
    assert store.load(Later(3, option=True)) is None


@pytest.mark.parametrize(
    "damage",
    [
        lambda text: b"",
        lambda text: text[:40],
        lambda text: b"\xff\x00" * 50,
        lambda text: b"[1, 2]",
        lambda text: text.replace(b'"square": 9', b'"square": 8'),
    ],
    ids=["empty", "cut short", "binary", "other JSON", "one digit"],
)
def test_a_damaged_record_is_named_kept_aside_and_missing(store, damage):
    path = record_of(store)
    damaged = damage(path.read_bytes())
    path.write_bytes(damaged)
    with pytest.warns(UserWarning, match=path.name):
        assert store.load(Square(3)) is None
    assert path.with_suffix(".damaged").read_bytes() == damaged


def test_a_record_from_a_later_release_is_refused_and_left_alone(store):
    path = record_of(store)
    text = json.dumps({"format": 2})
    path.write_text(text)
    with pytest.raises(ValueError, match=r"format 2.*upgrade"):
        store.load(Square(3))
    assert path.read_text() == text


def test_a_full_disk_gives_a_clear_error_and_loses_nothing(store, monkeypatch):
    def full(descriptor):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    before = sorted(store.folder.iterdir())
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(OSError, match=r"No space left.*Free some space"):
        store.save(Square(3), {"square": 0})
    assert sorted(store.folder.iterdir()) == before
    assert store.load(Square(3))["square"] == 9


def test_a_file_in_place_of_the_folder_is_refused_at_once(tmp_path):
    (tmp_path / "out").write_text("precious")
    with pytest.raises(OSError, match="choose another `out`"):
        Store(tmp_path / "out")
    assert (tmp_path / "out").read_text() == "precious"


def test_a_store_writes_nothing_until_a_run_finishes(tmp_path):
    (tmp_path / "records").mkdir()
    (tmp_path / "records" / "README.txt").write_text("mine")
    Store(tmp_path)
    assert [path.read_text() for path in tmp_path.glob("records/*")] == ["mine"]


@pytest.mark.parametrize("fate", ["deleted", "cut short"])
def test_a_run_that_has_lost_its_weights_is_done_again(store, fate):
    content = save({"layer1.weight": np.ones((4, 4))})
    result = store.save(Square(4), {"weights": content})
    assert store.load(Square(4)) == result
    path = store.out / result["weights"]
    if fate == "deleted":
        path.unlink()
        assert store.load(Square(4)) is None
    else:
        path.write_bytes(content[:-1])
        with pytest.warns(UserWarning, match=path.name):
            assert store.load(Square(4)) is None
        assert path.with_suffix(".damaged").read_bytes() == content[:-1]


def test_a_command_survives_another_that_finishes_its_run_during_a_checkpoint(store, monkeypatch):
    path = checkpoint_of(Square(4), store.checkpoints)
    checkpoint = Checkpoint(path, 0)
    checkpoint.save({"steps": 1}, [])
    copy = Path(shutil.copy(path, path.with_name(f"copy of {path.name}")))
    monkeypatch.setattr(np, "savez", lambda *_, **__: store.save(Square(4), {"square": 16}))
    checkpoint.save({"steps": 2}, [])
    assert list(store.checkpoints.iterdir()) == [copy]
    assert store.load(Square(4)) == {"square": 16}
