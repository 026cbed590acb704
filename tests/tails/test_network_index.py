import numpy as np
import pytest
import torch
from safetensors.torch import save_file
from torch import nn

import heavystab as hs
from heavystab.nets import models, training
from heavystab.tails import mohammadi
from heavystab.tails.network_index import mean_index, network_tails

pytestmark = pytest.mark.filterwarnings("error")


@pytest.fixture
def network():
    layers = [nn.Linear(16, 2000), nn.BatchNorm1d(2000), nn.ReLU(), nn.Linear(2000, 10)]
    layers[0].weight.data = torch.tensor(hs.sample_stable(1.3, 2000, 16, rng=0)).float()
    layers[3].weight.data = torch.tensor(hs.sample_stable(1.7, 2000, 10, rng=1).T).float()
    return nn.Sequential(*layers)


def test_it_averages_the_planted_indices_from_any_source(network, tmp_path):
    state = {name: value.contiguous() for name, value in network.state_dict().items()}
    save_file(state, tmp_path / "model.safetensors")
    sources = [network, state, tmp_path / "model.safetensors"]
    (index,) = {hs.network_tail_index(source) for source in sources}
    assert isinstance(index, float)
    assert index == pytest.approx(1.5, abs=0.05)


@pytest.mark.parametrize("kind", ["fcn4", "fcn6", "cnn"])
def test_it_is_the_estimate_of_the_papers_networks(kind):
    model = models.build(kind, 64, (3, 32, 32), 10, torch.Generator().manual_seed(0))
    rng = np.random.default_rng(0)
    weights = [w * rng.standard_t(2, w.shape) for w in training.as_arrays(model.weights)]
    named = {f"layer{k}.weight": weight for k, weight in enumerate(weights, start=1)}
    assert hs.network_tail_index(named, rng=3) == pytest.approx(mean_index(weights, 3))


def test_a_file_that_keeps_no_order_is_read_by_rows_and_says_so(tmp_path):
    weights = {
        "encoder.weight": hs.sample_stable(1.4, 1024, 256, rng=0),
        "decoder.weight": hs.sample_stable(1.4, 256, 1024, rng=1),
    }
    save_file({name: torch.tensor(w) for name, w in weights.items()}, tmp_path / "model")
    with pytest.warns(UserWarning, match="No output layer"):
        assert hs.network_tail_index(tmp_path / "model") == pytest.approx(1.4, abs=0.15)


def test_a_mean_over_only_some_layers_is_refused(network):
    state = network.state_dict()
    with pytest.raises(ValueError, match=r"needs every layer, but 3\.weight is stored in a form"):
        hs.network_tail_index(state | {"3.weight": state["3.weight"].to(torch.int8)})
    network[0].weight.data[5, 5] = np.nan
    with pytest.raises(ValueError, match=r"needs every layer, but 0\.weight holds NaN"):
        hs.network_tail_index(network)


def test_a_matrix_that_is_no_known_layer_is_named(network):
    network.register_parameter("positions", nn.Parameter(torch.randn(50, 16)))
    with pytest.warns(UserWarning, match="leaves out positions"):
        assert hs.network_tail_index(network) == pytest.approx(1.5, abs=0.05)


@pytest.mark.parametrize(("fill", "reason"), [(0, "0 live samples"), (1, "all alike")])
def test_a_layer_that_is_left_out_is_named(network, fill, reason):
    network[3].weight.data[:] = fill
    with pytest.warns(UserWarning, match=f"leaves out 3.weight: .*{reason}"):
        index = hs.network_tail_index(network, rng=0)
    first_layer = network[0].weight.detach().numpy()
    assert index == mohammadi.estimate(first_layer, np.random.default_rng(0))


def test_pruned_rows_do_not_pass_for_a_heavy_tail():
    weight = np.random.default_rng(0).normal(size=(2000, 16))
    weight[::4] = 0
    assert hs.network_tail_index({"weight": weight}, rng=0) > 1.97


def test_a_model_without_a_layer_is_refused():
    with pytest.raises(ValueError, match="no layer to measure"):
        hs.network_tail_index(nn.LayerNorm(8))


def test_our_own_networks_get_the_same_index_and_lose_their_dead_rows_too():
    weights = [hs.sample_stable(1.5, 400, dim=30, rng=0), hs.sample_stable(1.8, 10, dim=400, rng=1)]
    alive = [weights[0][100:], weights[1][:, 100:]]
    weights[0][:100] = 0
    weights[1][:, :100] = 0
    expected = hs.network_tail_index({"1.weight": alive[0], "2.weight": alive[1]}, rng=3)
    assert mean_index(weights, seed=3) == pytest.approx(expected)
    assert network_tails(weights, seed=3)["alpha_hat"] == pytest.approx(expected)
