import argparse
import collections
import json
import sys
import warnings
from pathlib import Path

import numpy as np
import pytest
import torch
from project import run
from safetensors.torch import save_file
from torch import nn

import heavystab as hs
from heavystab.readers.models import read_model, tensors

STATE = {"fc.weight": torch.arange(6.0).reshape(2, 3), "features.0.weight": torch.ones(4, 2)}
OPTIMISER = {"state": {0: {"momentum": torch.zeros(9, 9)}}, "param_groups": [{"lr": 0.1}]}


def usable(source):
    return {name: layer.values().tolist() for name, layer in read_model(source).layers.items()}


def sharded(save, index):
    def write(path):
        path.mkdir()
        for name, tensor in STATE.items():
            save({name: tensor}, path / f"{name}.shard")
        shards = {"weight_map": {name: f"{name}.shard" for name in STATE}}
        (path / index).write_text(json.dumps(shards, indent=2))

    return write


def folder(path):
    path.mkdir()
    save_file(STATE, path / "model.safetensors")
    torch.save(argparse.Namespace(), path / "training_args.bin")


def lightning(path):
    extras = {"hyper_parameters": argparse.Namespace(root=Path("x")), "best": np.float64(0.9)}
    torch.save({"state_dict": STATE, "optimizer_states": [OPTIMISER], **extras}, path)


@pytest.mark.parametrize(
    "write",
    [
        lambda path: torch.save(STATE, path),
        lambda path: torch.save(STATE, path, _use_new_zipfile_serialization=False),
        lambda path: torch.save({"model": STATE, "ema": STATE, "opt": OPTIMISER, "epoch": 3}, path),
        lambda path: torch.save({k: nn.Parameter(v.half()) for k, v in STATE.items()}, path),
        lambda path: save_file(STATE, path),
        lightning,
        folder,
        sharded(save_file, "model.safetensors.index.json"),
        sharded(torch.save, "pytorch_model.bin.index.json"),
    ],
)
def test_each_format_is_recognised_by_its_content(tmp_path, write):
    write(tmp_path / "weights.dat")
    assert usable(str(tmp_path / "weights.dat")) == {k: v.tolist() for k, v in STATE.items()}


def test_wrappers_prefixes_are_dropped_unless_names_would_clash():
    names = ["_orig_mod.module.fc.weight", "features.module.0.weight"]
    assert list(usable(dict(zip(names, STATE.values(), strict=True)))) == list(STATE)
    assert list(usable(nn.DataParallel(nn.Linear(2, 2)))) == ["weight"]
    clash = ["module.weight", "weight"]
    assert list(usable(dict.fromkeys(clash, np.eye(2)))) == clash


@pytest.mark.parametrize("save", [torch.save, save_file])
def test_bfloat16_words_have_their_values(tmp_path, save):
    words = torch.from_numpy(np.array([16256, 49184, 15904], np.uint16).view(np.int16))
    save({"a.bias": torch.ones(3), "weight": words.view(torch.bfloat16)[None]}, tmp_path / "half")
    assert usable(tmp_path / "half") == {"weight": [[1, -2.5, 0.15625]]}


class Trap:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return open, (str(self.path), "w")


@pytest.mark.parametrize("zipped", [True, False])
def test_a_whole_module_is_refused(tmp_path, zipped):
    torch.save(nn.Linear(2, 2), tmp_path / "whole.pt", _use_new_zipfile_serialization=zipped)
    with pytest.raises(ValueError, match=r"never runs code.*state_dict"):
        read_model(tmp_path / "whole.pt")


class Config(dict):
    pass


@pytest.mark.parametrize(
    "extra",
    [
        collections.defaultdict(list, loss=[1.0]),
        [argparse.Namespace(lr=0.1), collections.deque([1.0]), np.float64(1), {1, 2}],
        [Config(lr=0.1), np.arange(3)],
    ],
)
def test_an_ordinary_training_checkpoint_opens_and_its_other_copy_is_named(tmp_path, extra):
    torch.save({"model": STATE, "ema": STATE, "extra": extra}, tmp_path / "model")
    model = read_model(tmp_path / "model")
    assert list(model.layers) == list(STATE) and model.unknown == ["ema (outside model)"]


def test_a_checkpoint_in_memory_may_hold_classes_and_modules_beside_its_state():
    settings = {"activation": nn.ReLU, "loss": nn.CrossEntropyLoss(torch.ones(3))}
    assert list(read_model({"state_dict": STATE, "settings": settings}).layers) == list(STATE)


def test_a_state_dict_keeps_its_order_even_if_that_is_alphabetical(tmp_path):
    model = nn.ModuleDict({name: nn.Linear(4, 4, bias=False) for name in ("fc", "out")})
    torch.save(model.state_dict(), tmp_path / "pickled")
    save_file(model.state_dict(), tmp_path / "safe")
    sources = [model.state_dict(), tmp_path / "pickled", tmp_path / "safe"]
    assert [read_model(source).keeps_order for source in sources] == [True, True, False]


def test_an_npz_with_damaged_numbers_is_refused(tmp_path):
    path = tmp_path / "model.npz"
    np.savez(path, w=np.ones((100, 100)))
    content = path.read_bytes()
    path.write_bytes(content[:50_000] + bytes(100) + content[50_100:])
    with pytest.raises(ValueError, match="damaged"):
        hs.layer_tails(path)


def test_a_numpy_array_in_a_pickle_is_a_layer_that_cannot_be_read(tmp_path):
    torch.save(STATE | {"last.weight": np.eye(3)}, tmp_path / "model")
    assert read_model(tmp_path / "model").unreadable == ["last.weight"]


def test_a_float_of_under_eight_bits_does_not_stop_the_rest(tmp_path):
    header = {
        "q.weight": {"dtype": "F4", "shape": [8, 8], "data_offsets": [16, 48]},
        "fc.weight": {"dtype": "F32", "shape": [2, 2], "data_offsets": [0, 16]},
    }
    text = json.dumps(header).encode()
    (tmp_path / "model").write_bytes(len(text).to_bytes(8, "little") + text + bytes(48))
    model = read_model(tmp_path / "model")
    assert list(model.layers) == ["fc.weight"] and model.unreadable == ["q.weight"]


def test_limits_are_met_before_any_layer_is_read(monkeypatch):
    with pytest.raises(ValueError, match="above the limit"):
        read_model({"w": np.broadcast_to(np.float32(0), (10**5, 10**5))})
    monkeypatch.setattr(tensors, "MOST_TENSORS", 5)
    with pytest.raises(ValueError, match="above the limit of 5 tensors"):
        read_model({"w": [np.eye(2)] * 6})


def test_code_in_a_checkpoint_is_not_run(tmp_path):
    torch.save({"state_dict": STATE, "extra": Trap(tmp_path / "ran")}, tmp_path / "trap.pt")
    assert list(usable(tmp_path / "trap.pt")) == list(STATE)
    assert not (tmp_path / "ran").exists()


def cut(save):
    def write(path):
        save(STATE, path)
        path.write_bytes(path.read_bytes()[:-20])

    return write


def index_of(shard):
    def write(path):
        path.mkdir()
        (path / "model.safetensors.index.json").write_text(json.dumps({"weight_map": {"w": shard}}))

    return write


def scripted(path):
    with warnings.catch_warnings(action="ignore"):
        torch.jit.save(torch.jit.trace(nn.Linear(2, 2), torch.ones(2)), path)


@pytest.mark.parametrize(
    ("write", "message"),
    [
        (cut(save_file), "cut short"),
        (cut(torch.save), "cut short"),
        (scripted, "never runs code"),
        (
            lambda path: path.write_text("version https://git-lfs.github.com/spec/v1"),
            "git lfs pull",
        ),
        (index_of("../other"), "index of shards"),
        (index_of("part-2"), "lacks part-2"),
        (lambda path: path.write_text(""), "neither a safetensors file nor"),
        (Path.mkdir, "found none"),
        (lambda path: None, "no file"),
    ],
)
def test_a_faulty_file_is_refused_with_the_cause(tmp_path, write, message):
    write(tmp_path / "weights")
    with pytest.raises((ValueError, FileNotFoundError), match=message):
        read_model(tmp_path / "weights")


PEAK = """
import re, sys, torch
from heavystab.readers.models import read_model
peak = lambda: int(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1]) / 1024
before = peak()
for path in sys.argv[1:]:
    assert sum(layer.values().max() for layer in read_model(path).layers.values()) == 20
    assert peak() - before < 5 * 16, (path, peak() - before)
"""


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="reads Linux's high-water mark")
def test_twenty_layers_of_16_mb_are_read_within_the_memory_of_five(tmp_path):
    layers = {f"w{k}": torch.ones(2048, 2048) for k in range(20)}
    pickled = tmp_path / "pickled"
    safe = tmp_path / "safe"
    torch.save(layers, pickled)
    save_file(layers, safe)
    status, output = run(sys.executable, "-c", PEAK, safe, pickled, cwd=tmp_path)
    pickled.unlink()
    safe.unlink()
    assert status == 0, output


LIGHT = """
import numpy as np
import heavystab as hs
for source in ("model.npz", "model.safetensors", dict(np.load("model.npz"))):
    print(round(hs.layer_tails(source)["alpha"][0], 1))
"""


@pytest.mark.slow
def test_arrays_and_their_files_need_no_torch(tmp_path, light_path):
    weight = hs.sample_stable(1.5, 256, 64, rng=0)
    np.savez(tmp_path / "model.npz", w=weight)
    save_file({"w": torch.tensor(weight).bfloat16()}, tmp_path / "model.safetensors")
    status, output = run(sys.executable, "-c", LIGHT, cwd=tmp_path, PYTHONPATH=light_path)
    assert (status, output.split()) == (0, [f"{hs.tail_index(weight).alpha:.1f}"] * 3), output
