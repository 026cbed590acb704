"""Each weight here is read as its layer applies it, or is named as skipped, or is a ValueError."""

import copy
import warnings

import numpy as np
import pytest
import torch
from safetensors.numpy import save_file
from safetensors.torch import save_file as save_tensors
from torch import nn
from torch.nn.utils import parametrizations, prune

import heavystab as hs
from heavystab.readers.models import read_model

RNG = np.random.default_rng(0)
W = hs.sample_stable(1.5, 256, 64, rng=0).astype(np.float32)
CODES = W.clip(-100, 100).astype(np.int8)
SCALE = RNG.lognormal(size=(256, 1)).astype(np.float32)
DOWN = RNG.normal(size=(4, 64))
UP = RNG.normal(size=(256, 4))
SQUARE = W[:64]


def filled(*shape):
    return RNG.normal(size=shape).astype(np.float32)


def keras(name, *shape, **others):
    kernel = filled(*shape)
    return {name: kernel, **others}, {name: np.moveaxis(kernel, (-1, -2), (0, 1))}


def alone(name, *shape):
    weight = filled(*shape)
    return {name: weight}, {name: weight}


# The stored tensors, and the weights that their layers apply, in PyTorch's layout.
ORDINARY = {
    "linear": ({"q.weight": W, "q.bias": W[:, 0]}, {"q.weight": W}),
    "bare matrices": ({"first": W, "α = 1.5": W.T}, {"first": W, "α = 1.5": W.T}),
    "GPT-2": (
        {"a.c_fc.weight": W.T, "a.c_fc.bias": W[:, 0], "a.out.weight": SQUARE, "a.out.bias": W[0]}
        | {"b.up.weight": W, "b.up.bias": W[:, 0], "b.out.weight": SQUARE, "b.out.bias": W[0]},
        {"a.c_fc.weight": W, "a.out.weight": SQUARE.T, "b.up.weight": W, "b.out.weight": SQUARE},
    ),
    "Keras": ({"dense/kernel:0": W.T, "dense/bias:0": W[:, 0]}, {"dense/kernel": W}),
    "Flax": ({"a": {"kernel": W.T}, "b": {"embedding": W}}, {"a.kernel": W, "b.embedding": W}),
    "Keras's convolution": keras("layer/kernel", 3, 3, 16, 64),
    "Keras's patches": keras("layer/kernel", 16, 16, 3, 64),
    "Keras's flat kernel": keras("layer/kernel", 1, 7, 32, 64),
    "Keras's short convolution": keras("conv1d/kernel", 3, 16, 64),
    "Keras's depthwise convolution": keras("layer/depthwise_kernel", 3, 3, 64, 1),
    "Keras's GRU": keras("gru/recurrent_kernel", 32, 96, **{"gru/bias": filled(2, 96)}),
    "flat kernel": alone("layer.weight", 64, 32, 1, 7),
    "codes in groups": (
        {"q.weight": CODES, "q.weight_scale": np.hstack([SCALE, 2 * SCALE])},
        {"q.weight": CODES * SCALE * np.repeat([1, 2], 32)},
    ),
    "codes in blocks": (
        {"q.weight": CODES, "q.weight_scale_inv": SCALE[:2]},
        {"q.weight": CODES * SCALE[:2].repeat(128, axis=0)},
    ),
    "bitsandbytes": (
        {"q.weight": CODES, "q.SCB": SCALE[:, 0], "q.weight_format": np.array(0)},
        {"q.weight": CODES * SCALE},
    ),
}
for role in ["weight_scale", "scale"]:
    for scale in (SCALE, SCALE[0, 0]):
        stored = {"q.weight": CODES, f"q.{role}": scale, "q.input_scale": np.ones(1)}
        ORDINARY[f"codes with {role} {scale.shape}"] = stored, {"q.weight": CODES * scale}
for role in ["norm.weight", "act.weight", "running_mean"]:
    ORDINARY[f"beside {role}"] = {"q.weight": W, f"q.{role}": W[:, 0]}, {"q.weight": W}

ODD = {
    "GPTQ": ({"q.qweight": W.astype(np.int32), "q.scales": W[:32]}, {}),
    "packed bytes": ({"q.weight": CODES.view(np.uint8), "q.weight_scale": W[:, :8]}, {}),
    "codes alone": ({"q.weight": CODES}, {}),
    "scales that do not fit": ({"q.weight": CODES, "q.weight_scale": W[:3, :5]}, {}),
    "exponents": ({"q.weight": CODES, "q.weight_scale": CODES[:, :2]}, {}),
    "two scales": ({"q.weight": CODES, "q.weight_scale": SCALE, "q.scale": SCALE}, {}),
    "a causal mask": ({"q.causal": np.tri(64)}, {}),
    "code": ({"q.parametrizations.weight.original": W}, {}),
    "no mask": ({"q.weight_orig": W}, {}),
    "a copy": ({"q.original_module.weight": W, "q.modules_to_save.default.weight": W + 1}, {}),
    "a moving average": ({"model.fc.weight": W, "ema_module.module.fc.weight": W + 1}, {}),
    "an optimiser": ({"params/fc/kernel": W, "opt_state/mu/fc/kernel": W + 1}, {}),
    "get_weights": ({"arr_0": W.T, "arr_1": W[:, 0]}, {"arr_0": W}),
    "get_weights, no biases": ({"arr_0": W.T}, {"arr_0": W}),
    "by hand": ({"W1": W.T, "b1": SCALE.T}, {"W1": W}),
    "attention heads": ({"query/kernel": filled(64, 4, 16), "out/kernel": filled(4, 16, 64)}, {}),
    "neighbours that disagree": (
        {"a.weight": W.T, "a.bias": W[:, 0], "b.weight": W, "b.bias": W[:, 0]}
        | {"c.weight": SQUARE, "c.bias": W[0]},
        {"a.weight": W, "b.weight": W},
    ),
    "a zero point": (
        {"q.weight": CODES, "q.weight_scale": SCALE, "q.weight_zero_point": CODES[:, :1]},
        {"q.weight": (CODES.astype(np.float32) - CODES[:, :1]) * SCALE},
    ),
    "codes as floats": (
        {"q.weight": CODES.astype(np.float16), "q.weight_scale": SCALE},
        {"q.weight": CODES * SCALE},
    ),
    "floats beside a scale": ({"q.weight": W, "q.weight_scale": SCALE}, {"q.weight": W}),
}
for name, scale in [("q.weight._data", "q.weight._scale"), ("q.w", "q.scale")]:
    ODD[name] = {name: CODES, scale: SCALE}, {name: CODES * SCALE}
for role, values in [
    ("weight_delta", W + 1),
    ("down.weight", DOWN),
    ("gain", SCALE),
    ("scale", SCALE),
    ("smooth_scale", DOWN[0]),
    ("mask_scores", W),
    ("weight_mask", W / 10),
    ("weight_exponent", np.ones(1)),
    ("weight.absmax", SCALE[:, 0]),
]:
    ODD[f"beside {role}"] = {"q.weight": W, f"q.{role}": values}, {"q.down.weight": DOWN}
for base, down, up in [
    ("q.weight", "q.lora_a.weight", "q.lora_b.weight"),
    ("q.weight", "q.LoRA_A", "q.LoRA_B"),
    ("q.weight", "q.lora_layer.down.weight", "q.lora_layer.up.weight"),
    ("q.weight", "q_lora.down.weight", "q_lora.up.weight"),
    ("q.linear.weight", "q.lora.A", "q.lora.B"),
    ("q.base_layer.weight", "q.hada_w1_b.default", "q.hada_w1_a.default"),
    ("a.q.weight", "a.processor.q_lora.down.weight", "a.processor.q_lora.up.weight"),
    ("q/kernel", "q/lora_kernel_a", "q/lora_kernel_b"),
    ("q.in_proj_weight", "q.in_proj_weight_lora_A", "q.in_proj_weight_lora_B"),
]:
    ODD[f"adapter {down}"] = {base: W, down: DOWN, up: UP}, {}
for shapes in [
    {"cls_token": (1, 1, 384)},
    {"prompts": (4, 384)},
    {"pos_embed": (1, 64, 7, 7)},
    {"mlp/w": (4, 16, 256), "mlp/b": (4, 256)},
    {"grn.weight": (1, 1, 1, 384), "grn.bias": (1, 1, 1, 384)},
    {"mlp.kernel": (4, 16, 256)},
    {"mlp.weight": (4, 256, 16), "mlp.bias": (4, 256)},
    {"mlp.weight": (4, 16, 256)},
    {"experts.gate_up_proj": (8, 64, 8)},
    {"query/kernel": (4, 64, 4, 16)},
    {"conv/kernel": (4, 3, 3, 16, 32)},
    {"norm.weight": (24, 64)},
    {"affine.weight": (24, 64), "affine.bias": (24, 64)},
    {"odd.weight": (24, 64), "odd.bias": (50,)},
    {"conv.weight": (64, 3, 3, 32), "conv.bias": (64,)},
    {"conv.weight": (64, 7, 7, 3)},
    {"conv.weight": (64, 3, 32), "conv.bias": (64,)},
]:
    stored = {name: filled(*shape) for name, shape in shapes.items()}
    ODD[str(shapes)] = stored | {"dense.weight": W}, {"dense.weight": W}


@pytest.mark.parametrize("name", [*ORDINARY, *ODD])
def test_a_stored_weight_is_read_exactly_or_is_named_or_is_refused(name):
    stored, applied = (ORDINARY | ODD)[name]
    try:
        model = read_model(stored)
    except ValueError:
        assert name not in ORDINARY
        return
    for layer, weight in model.layers.items():
        assert np.array_equal(weight.values(), applied[layer]), layer
    if name in ORDINARY:
        assert model.layers.keys() == applied.keys()
    else:
        assert stored.keys() <= model.layers.keys() | model.skipped.keys()


def sources_of(model, folder):
    state = {name: tensor.contiguous() for name, tensor in model.state_dict().items()}
    torch.save(state, folder / "pickled")
    save_tensors(state, folder / "safe", {"format": "pt"})
    return model, state, folder / "pickled", folder / "safe"


class Homemade(nn.Module):
    """Its layers have names that say nothing, or that mislead."""

    def __init__(self):
        super().__init__()
        self.lookup = nn.Embedding(100, 32)
        self.c1 = nn.Conv1d(32, 48, 5, bias=False)
        self.eeg = nn.Sequential(nn.Conv2d(1, 24, (1, 64), bias=False), nn.BatchNorm2d(24))
        self.mixer = nn.TransformerEncoderLayer(48, 4, 96)
        self.ln1 = nn.Linear(48, 64)
        self.scale = nn.Linear(64, 32)
        self.mask = nn.Linear(32, 32)
        self.kernel = nn.Linear(32, 32)
        self.weight_net = nn.Sequential(nn.Linear(32, 10))


@pytest.mark.parametrize(
    ("build", "arguments"),
    [
        (nn.Linear, (64, 1)),
        (nn.Conv1d, (1, 64, 10)),
        (nn.Conv1d, (64, 64, 31, 1, 0, 1, 64)),
        (nn.Conv1d, (48, 64, 128)),
        (nn.Conv2d, (3, 64, 3)),
        (nn.Conv2d, (3, 64, (3, 32))),
        (nn.Conv2d, (64, 1, 1)),
        (nn.Conv3d, (3, 64, (3, 7, 7))),
        (nn.ConvTranspose1d, (64, 32, 16)),
        (nn.ConvTranspose2d, (64, 32, 4, 1, 0, 0, 4)),
        (nn.MultiheadAttention, (32, 4, 0, True, True, False, 16, 8)),
        (nn.LSTM, (32, 32, 2, True, False, 0, True, 8)),
        (nn.GRUCell, (96, 32)),
        (nn.Embedding, (100, 32)),
        (Homemade, ()),
    ],
)
def test_torchs_layers_are_read_alike_from_every_source(tmp_path, build, arguments):
    model = nn.ModuleDict({"layer": build(*arguments)})
    expected = {
        n: p.detach() for n, p in model.named_parameters() if p.ndim > 1 and "bias" not in n
    }
    for source in sources_of(model, tmp_path):
        found = read_model(source)
        assert found.layers.keys() == expected.keys() and not found.unknown + found.unreadable
        assert all(np.array_equal(found.layers[n].values(), w) for n, w in expected.items())


@pytest.mark.parametrize(
    "change",
    [
        nn.utils.weight_norm,
        lambda layer: nn.utils.weight_norm(layer, dim=1),
        lambda layer: nn.utils.weight_norm(layer, dim=None),
        parametrizations.weight_norm,
        nn.utils.spectral_norm,
        parametrizations.spectral_norm,
        lambda layer: prune.l1_unstructured(layer, "weight", 0.3),
    ],
)
def test_a_reparametrised_layer_is_what_its_next_forward_pass_applies(tmp_path, change):
    torch.manual_seed(0)
    with warnings.catch_warnings(action="ignore"):
        model = nn.ModuleDict({"fc": change(nn.Linear(64, 256, bias=False))})
    for parameter in model.parameters():  # as a step of training does
        parameter.data *= 1 + torch.rand_like(parameter)
    before = copy.deepcopy(model.state_dict())
    found = [read_model(each).layers["fc.weight"].values() for each in sources_of(model, tmp_path)]
    assert all(torch.equal(before[name], now) for name, now in model.state_dict().items())
    expected = model["fc"](torch.eye(64)).detach().T.numpy()
    for values in found:
        assert values / values.std() == pytest.approx(expected / expected.std(), abs=1e-4)


class Conv1D(nn.Module):
    """A linear layer as GPT-2 has it."""

    def __init__(self, nf):
        super().__init__()
        self.nf = nf
        self.weight = nn.Parameter(torch.randn(nf, nf))


class OwnKind(Conv1D):
    pass


def test_a_live_layers_class_decides():
    for layer in (Conv1D(8), nn.ConvTranspose2d(8, 8, 1, bias=False)):
        values = read_model(layer).layers["weight"].values()
        assert np.array_equal(values, layer.weight.detach().transpose(0, 1))
    layer = parametrizations.orthogonal(nn.Linear(30, 30))
    assert np.allclose(read_model(layer).layers["weight"].values(), layer.weight.detach())
    for layer in (nn.Bilinear(32, 8, 64), OwnKind(8), nn.Linear(8, 8, device="meta")):
        assert "weight" in read_model(layer).unreadable
    norm = read_model(nn.LayerNorm((32, 3, 3), bias=False))
    assert not norm.layers and not norm.unreadable


def test_eight_bit_layers_of_torch_are_what_they_apply(tmp_path):
    torch.manual_seed(0)
    with warnings.catch_warnings(action="ignore"):
        model = torch.ao.quantization.quantize_dynamic(nn.Sequential(nn.Linear(32, 64)))
        torch.save(model.state_dict(), tmp_path / "model")
        for source in (model.state_dict(), tmp_path / "model"):
            values = read_model(source).layers["0.weight"].values()
            assert np.array_equal(values, model[0].weight().dequantize())
    codes = torch.tensor(W).clamp(-100, 100).to(torch.float8_e4m3fn)
    save_tensors({"q.weight": codes, "q.weight_scale": torch.tensor(SCALE)}, tmp_path / "fp8")
    values = read_model(tmp_path / "fp8").layers["q.weight"].values()
    assert np.array_equal(values, codes.float().numpy() * SCALE)


@pytest.mark.parametrize("sides", [(3,), (3, 3), (1, 7), (3, 3, 3)])
@pytest.mark.parametrize("inputs", [3, 12])
def test_a_convolution_is_mlxs_if_its_file_says_so(tmp_path, sides, inputs):
    kernels = filled(24, inputs, *sides)
    stored = {"conv.weight": np.moveaxis(kernels, 1, -1).copy(), "conv.bias": np.ones(24)}
    save_file(stored, tmp_path / "model", {"format": "mlx"})
    assert np.array_equal(read_model(tmp_path / "model").layers["conv.weight"].values(), kernels)
