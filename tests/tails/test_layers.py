import numpy as np
import pandas as pd
import pytest
import torch
from safetensors.torch import save_file
from torch import nn

import heavystab as hs
from heavystab.tails.controls import scale_controls
from heavystab.tails.network_index import network_tails
from heavystab.tails.samples import layer_samples

KERNELS = hs.sample_stable(1.2, (64, 64), 9, rng=5).reshape(64, 64, 3, 3)
HIDDEN = hs.sample_stable(1.4, 4096, 32, rng=6)
LAST = hs.sample_stable(1.6, 4096, 10, rng=7).T


@pytest.mark.slow
def test_each_kind_of_layer_is_read_along_its_own_axis():
    """Along a wrong axis, all rows share the same few large entries and the estimate is near 2."""
    found = hs.layer_tails({"l2": KERNELS, "l9": HIDDEN[..., None, None], "l10": LAST})
    assert found["axis"].tolist() == ["kernels", "rows", "columns"]
    columns = network_tails([KERNELS, HIDDEN, LAST], 0)
    by_layer = [columns[f"alpha_layer_{k}"] for k in (1, 2, 3)]
    for estimates in (found["alpha"].tolist(), found["mohammadi"].tolist(), by_layer):
        assert estimates == pytest.approx([1.2, 1.4, 1.6], abs=0.12)
    assert columns["alpha_cf"] == pytest.approx(found["alpha"].mean())
    assert columns["layers_not_stable"] == 0


def test_a_transposed_matrix_gets_a_hint_that_works():
    stored = {"w": hs.sample_stable(1.5, 2000, dim=300, rng=0).T}
    assert "try axis=columns" in hs.layer_tails(stored)["warnings"][0]
    (row,) = hs.layer_tails(stored, axis="columns").itertuples()
    assert row.low < 1.5 < row.high and not row.warnings


@pytest.mark.filterwarnings("ignore:No output layer")
def test_a_module_and_its_files_agree_and_everything_else_is_listed(tmp_path):
    torch.manual_seed(0)
    model = nn.Sequential(
        nn.Embedding(100, 30), nn.BatchNorm1d(30), nn.Linear(30, 100), nn.Linear(3, 4)
    )
    model[2].weight = model[0].weight
    model[0].weight.data[:7] = 0
    model.append(nn.Linear(30, 30))[-1].weight.data[0, 0] = torch.nan
    torch.save(model.state_dict(), tmp_path / "a")
    save_file({name: t.clone() for name, t in model.state_dict().items()}, tmp_path / "b")

    found = hs.layer_tails(model)
    assert found[["layer", "samples", "dead_rows"]].to_numpy().tolist() == [["0.weight", 93, 7]]
    skipped = found.attrs["skipped"]
    assert {*skipped, "0.weight"} == set(model.state_dict())
    assert skipped["2.weight"] == "tied to 0.weight" and "NaN" in skipped["4.weight"]
    for source in (model.state_dict(), tmp_path / "a", tmp_path / "b"):
        pd.testing.assert_frame_equal(hs.layer_tails(source), found)


@pytest.mark.parametrize(
    ("model", "message"),
    [({"bias": np.ones(50)}, "no layer to measure .bias: .*not a matrix"), (3, "a torch module")],
)
def test_a_model_with_nothing_to_measure_is_refused(model, message):
    with pytest.raises(ValueError, match=message):
        hs.layer_tails(model)


def test_the_controls_tell_a_stable_matrix_from_unequal_scales():
    rng = np.random.default_rng(0)
    stable = scale_controls(HIDDEN, rng)
    unequal = scale_controls(rng.normal(size=(4096, 32)) * np.resize([1, 0.1], (4096, 1)), rng)
    for found in (stable, unequal):
        assert found["lengths_only"] == pytest.approx(found["as_trained"], abs=0.1)
        assert found["as_trained"] < 1.5 < 1.9 < found["unit_lengths"]
    assert stable["passes_test"] and stable["largest"] > stable["stable_largest"] / 5
    assert not unequal["passes_test"] and unequal["largest"] < unequal["stable_largest"] / 20


@pytest.mark.parametrize(("width", "classes"), [(64, 100), (64, 64), (64, 10), (16, 30)])
def test_chapters_4_and_6_read_the_same_axes(width, classes):
    rng = np.random.default_rng(0)
    weights = [rng.normal(size=shape) for shape in [(width, 99), (width, width), (classes, width)]]
    state = {f"layer{k}.weight": weight for k, weight in enumerate(weights, start=1)}
    expected = [hs.tail_index(rows).low for rows in layer_samples(weights) if len(rows) >= 20]
    if expected:
        assert hs.layer_tails(state)["low"].tolist() == pytest.approx(expected)
    else:
        with pytest.raises(ValueError, match=r"only 16 rows.*only 16 columns"):
            hs.layer_tails(state)


@pytest.mark.filterwarnings("ignore:No output layer")
def test_layers_keep_the_files_order_or_else_follow_their_names():
    names = ["stem.weight", "blocks.10.a.weight", "blocks.2.b.weight"]
    state = {name: hs.sample_stable(1.5, 64, 8, rng=k) for k, name in enumerate(names)}
    assert hs.layer_tails(state)["layer"].tolist() == names
    assert hs.layer_tails(dict(sorted(state.items())))["layer"].tolist() == names[::-1]


@pytest.mark.parametrize(
    ("shapes", "outputs"),
    [
        ({"hidden": (256, 32), "fc": (100, 256)}, ["fc"]),
        ({"fc9": (256, 32), "fc10": (100, 256)}, ["fc10"]),
        ({"net.0.fc": (256, 32), "net.1.fc": (30, 256)}, ["net.1.fc"]),
        ({"a": (64, 64), "score": (1, 64), "z": (64, 64)}, ["score"]),
        ({"decoder": (32, 256), "encoder": (256, 32)}, []),
        ({"hidden": (256, 32), "fc": (100, 64)}, []),
        ({"blocks.0.up": (256, 32), "blocks.0.down": (8, 256)}, []),
        ({"a": (64, 64), "token_type_embeddings": (2, 64)}, []),
    ],
)
def test_an_output_layer_needs_plain_evidence_and_its_absence_is_reported(shapes, outputs, recwarn):
    rng = np.random.default_rng(0)
    layers = hs.layer_tails({f"{name}.weight": rng.normal(size=s) for name, s in shapes.items()})
    expected = [f"{name}.weight" for name in outputs]
    assert layers.attrs["output_layers"] == expected
    assert layers.query("axis == 'columns'")["layer"].tolist() == expected
    assert any("No output layer" in str(warning.message) for warning in recwarn) == (not outputs)


def test_an_output_layer_that_is_tied_counts_as_its_table():
    model = nn.ModuleDict({"words": nn.Embedding(100, 30), "head": nn.Linear(30, 100, bias=False)})
    model["head"].weight = model["words"].weight
    assert hs.layer_tails(model)[["layer", "axis"]].to_numpy().tolist() == [
        ["words.weight", "rows"]
    ]


@pytest.mark.slow
def test_a_verdict_claims_only_what_the_tests_show():
    rng = np.random.default_rng(0)
    state = {
        "stable": HIDDEN,
        "small": rng.normal(size=(128, 128)) * rng.uniform(0.6, 1.4, (128, 1)),
        "unequal": rng.normal(size=HIDDEN.shape) * rng.lognormal(0, 0.5, (4096, 1)),
        "lighter": rng.uniform(size=HIDDEN.shape),
        "Laplace": rng.laplace(size=HIDDEN.shape),
    }
    layers = hs.layer_tails(state, axis="rows").set_index("layer")
    assert layers["verdict"].tolist() == 2 * ["inconclusive"] + 3 * ["not stable"]
    is_rejected = layers["verdict"] == "not stable"
    assert (is_rejected == ~layers["stable"]).all()
    assert (is_rejected == layers["warnings"].str.contains("not stable")).all()
    assert abs(layers["departure"]["stable"]) < 0.1 < -layers["departure"]["unequal"]
    lengths = np.linalg.norm(state["Laplace"], axis=1)
    assert layers["longest"]["Laplace"] == pytest.approx(lengths.max() / np.median(lengths))
    normalised = hs.tail_index(state["Laplace"] / lengths[:, None]).alpha
    assert layers["alpha_normalised"]["Laplace"] == pytest.approx(normalised)
