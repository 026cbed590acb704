"""However a layer is stored, what is measured is the weight that it applies."""

import argparse
import collections
import json
import sys
import warnings

import numpy as np
import pytest
import torch
from project import run
from safetensors.torch import save_file
from torch import nn
from torch.nn.utils import parametrizations, prune

import heavystab as hs
from heavystab.readers import weights
from heavystab.readers.applied import applied
from heavystab.readers.weights import read_weights

W = torch.tensor(hs.sample_stable(1.5, 256, 64, rng=0), dtype=torch.float32)
ALPHA = hs.tail_index(W).alpha


def matrices(source):
    layers = applied(read_weights(source))
    return {w.name: w.values() for w in layers if len(w.shape) > 1 and not w.unusable}


@pytest.mark.parametrize("kind", [torch.float8_e4m3fn, torch.int8])
@pytest.mark.parametrize(
    ("name", "shape", "block"),
    [
        ("weight_scale", (256, 1), (1, 64)),
        ("weight_scale", (256, 4), (1, 16)),
        ("weight_scale_inv", (2, 1), (128, 64)),
        ("SCB", (256,), (1, 64)),
        ("scale", (), (256, 64)),
    ],
)
def test_scales_are_applied_and_are_no_layers(tmp_path, kind, name, shape, block):
    scale = 1 + torch.rand(shape, generator=torch.manual_seed(0))
    stored = W.clamp(-100, 100).to(kind)
    tensors = {"fc.weight": stored, f"fc.{name}": scale, "fc.input_scale": torch.ones(1)}
    save_file(tensors, tmp_path / "model")
    expected = stored.float() * torch.kron(scale.reshape(256 // block[0], -1), torch.ones(block))
    for source in (tensors, tmp_path / "model"):
        layers = matrices(source)
        assert list(layers) == ["fc.weight"] and np.array_equal(layers["fc.weight"], expected)


@pytest.mark.parametrize(
    ("tensors", "reason"),
    [
        ({"q.qweight": W.int(), "q.scales": W[:32]}, "quantised"),
        ({"q.weight": W.byte(), "q.weight_scale": W[:, :8]}, "quantised"),
        ({"q.weight": W.to(torch.float8_e5m2), "q.weight_scale": W[:3, :5]}, "quantised"),
        ({"q.weight": W.to(torch.float8_e5m2), "q.weight_scale": W[:, :2].byte()}, "quantised"),
        ({"q.causal": torch.ones(64, 64).tril()}, "mask"),
        ({"q.parametrizations.weight.original": W + 1}, "pass the module"),
        ({"q.base_layer.weight": W + 1, "q.lora_A.weight": W[:1, :8]}, "LoRA"),
    ],
)
def test_what_cannot_be_undone_is_skipped_with_the_reason(tensors, reason):
    layers = hs.layer_tails({"fc.weight": W} | tensors)
    assert layers["layer"].tolist() == ["fc.weight"]
    assert reason in layers.attrs["skipped"][next(iter(tensors))]


@pytest.mark.parametrize(("dtype", "size"), [("F4", 32), ("F6_E2M3", 48)])
def test_a_float_of_under_eight_bits_does_not_stop_the_rest(tmp_path, dtype, size):
    header = {
        "q": {"dtype": dtype, "shape": [8, 8], "data_offsets": [65536, 65536 + size]},
        "fc.weight": {"dtype": "F32", "shape": [256, 64], "data_offsets": [0, 65536]},
    }
    text = json.dumps(header).encode()
    content = len(text).to_bytes(8, "little") + text + W.numpy().tobytes() + bytes(size)
    (tmp_path / "model").write_bytes(content)
    assert "quantised" in hs.layer_tails(tmp_path / "model").attrs["skipped"]["q"]


@pytest.mark.parametrize(
    "change",
    [
        nn.utils.weight_norm,
        lambda layer: nn.utils.weight_norm(layer, dim=1),
        parametrizations.weight_norm,
        nn.utils.spectral_norm,
        parametrizations.spectral_norm,
        lambda layer: prune.l1_unstructured(layer, "weight", 0.3),
        lambda layer: prune.ln_structured(nn.utils.weight_norm(layer), "weight_g", 0.3, 2, 0),
    ],
)
def test_a_reparametrised_layer_is_what_its_forward_pass_applies(tmp_path, change):
    torch.manual_seed(0)
    with warnings.catch_warnings(action="ignore"):
        model = nn.ModuleDict({"fc": change(nn.Linear(64, 256, bias=False))}).eval()
    for parameter in model.parameters():
        parameter.data *= 1 + torch.rand_like(parameter)
    for _ in range(2):  # stacked hooks take a pass each
        expected = model["fc"](torch.eye(64)).detach().T.numpy()
    torch.save(model.state_dict(), tmp_path / "model")
    for source in (model, tmp_path / "model"):
        ((name, values),) = matrices(source).items()
        assert name == "fc.weight"
        assert values / values.std() == pytest.approx(expected / expected.std(), abs=1e-4)


def test_a_layer_that_torch_has_quantised_is_what_it_applies(tmp_path):
    torch.manual_seed(0)
    with warnings.catch_warnings(action="ignore"):
        model = torch.ao.quantization.quantize_dynamic(nn.Sequential(nn.Linear(32, 64)))
        torch.save(model.state_dict(), tmp_path / "model")
        expected = model[0].weight().dequantize()
        for source in (model, tmp_path / "model"):
            assert np.array_equal(matrices(source)["0.weight"], expected)


def test_a_live_module_computes_its_own_parametrisation():
    layer = parametrizations.orthogonal(nn.Linear(30, 30))
    assert np.allclose(matrices(layer)["weight"], layer.weight.detach())


@pytest.mark.parametrize(
    "names",
    [
        ["Conv_0/kernel", "Conv_0/bias", "Dense_0/kernel", "Dense_0/bias", "Dense_1/kernel"],
        ["arr_0", "arr_1", "arr_2", "arr_3", "arr_4"],
    ],
)
def test_the_layout_of_keras_and_flax_gives_the_numbers_of_torchs(tmp_path, names):
    conv = hs.sample_stable(1.5, (64, 4), 9, rng=1).reshape(64, 4, 3, 3)
    last = hs.sample_stable(1.5, 256, 10, rng=2).T
    arrays = [conv.transpose(2, 3, 1, 0), np.ones(64), W.numpy().T, np.ones(256), last.T]
    np.savez(tmp_path / "model.npz", **dict(zip(names, arrays, strict=True)))
    theirs = hs.layer_tails(tmp_path / "model.npz")
    ours = hs.layer_tails({"a": conv, "b": W, "c": last})
    assert theirs["axis"].tolist() == ["kernels", "columns", "rows"]
    assert theirs["alpha"].tolist() == pytest.approx(ours["alpha"].tolist())


def test_a_bias_shows_that_gpt2_stores_transposes():
    layers = hs.layer_tails({"c_fc.weight": W.T, "c_fc.bias": torch.ones(256)})
    assert layers["alpha"][0] == pytest.approx(ALPHA)


@pytest.mark.parametrize("layer", [nn.ConvTranspose2d(64, 3, 3), nn.Conv2d(16, 16, (1, 25))])
def test_torchs_own_odd_shapes_are_not_taken_for_kerass(layer):
    assert not any(weight.inputs_first for weight in applied(read_weights(layer)))


class Config(dict):
    pass


@pytest.mark.parametrize("zipped", [True, False])
@pytest.mark.parametrize(
    "extra",
    [
        collections.defaultdict(list, loss=[1.0]),
        [argparse.Namespace(lr=0.1), collections.deque([1.0]), np.float64(1), {1, 2}],
        [Config(lr=0.1), np.arange(3)],
    ],
)
def test_an_ordinary_training_checkpoint_opens(tmp_path, extra, zipped):
    content = {"model": {"fc.weight": W}, "extra": extra}
    torch.save(content, tmp_path / "model", _use_new_zipfile_serialization=zipped)
    assert np.array_equal(matrices(tmp_path / "model")["fc.weight"], W)


def test_the_line_that_converts_a_file_works_from_any_folder(tmp_path, monkeypatch):
    torch.save({"model": {"fc.weight": W}, "epoch": 3}, tmp_path / "it's.pt", pickle_protocol=4)
    (tmp_path / "elsewhere").mkdir()
    monkeypatch.chdir(tmp_path / "elsewhere")
    with pytest.raises(ValueError, match="never runs code") as error:
        read_weights(tmp_path / "it's.pt")
    exec(str(error.value).rpartition(": ")[2], {})
    assert np.array_equal(matrices("weights.pt")["fc.weight"], W)


def test_numpy_matrices_in_a_checkpoint_are_read_and_a_module_is_listed(tmp_path):
    content = {"a": W.numpy(), "b": W.numpy().T.astype(">f8"), "teacher": nn.Linear(2, 2)}
    torch.save(content, tmp_path / "model")
    layers = matrices(tmp_path / "model")
    assert np.array_equal(layers["a"], W) and np.array_equal(layers["b"], W.T)
    assert "pickled module" in read_weights(tmp_path / "model")[2].unusable


def test_a_folder_may_hold_only_the_index_of_a_variant(tmp_path):
    shards = {name: f"model.fp16-{name}.safetensors" for name in "ba"}
    for name, shard in shards.items():
        save_file({name: W.half()}, tmp_path / shard)
    (tmp_path / "model.safetensors.index.fp16.json").write_text(json.dumps({"weight_map": shards}))
    assert list(matrices(tmp_path)) == ["a", "b"]


def test_limits_are_met_before_any_layer_is_read(monkeypatch):
    with pytest.raises(ValueError, match="above the limit of 4e"):
        read_weights({"w": np.broadcast_to(np.float32(0), (10**5, 10**5))})
    monkeypatch.setattr(weights, "MOST_TENSORS", 5)
    with pytest.raises(ValueError, match="above the limit of 5 tensors"):
        read_weights({"w": [W] * 6})


LIGHT = """
import numpy as np
import heavystab as hs
for source in ("model.npz", "model.safetensors", dict(np.load("model.npz"))):
    print(round(hs.layer_tails(source)["alpha"][0], 1))
"""


@pytest.mark.slow
def test_arrays_and_their_files_need_no_torch(tmp_path, light_path):
    np.savez(tmp_path / "model.npz", w=W.numpy())
    save_file({"w": W.bfloat16()}, tmp_path / "model.safetensors")
    status, output = run(sys.executable, "-c", LIGHT, cwd=tmp_path, PYTHONPATH=light_path)
    assert (status, output.split()) == (0, [f"{ALPHA:.1f}"] * 3), output
