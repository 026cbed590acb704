"""The noise and the estimates on a pretend card, against the same calls on the CPU."""

import copy

import pandas as pd
import pytest
import torch
from pretend_card import CARD

import heavystab as hs
from heavystab.pytorch import add_stable_noise, gradient_tails
from heavystab.pytorch.kicks import LAYOUTS


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_the_noise_resumes_and_waits_at_most_twice_in_a_step(card, layout, dtype):
    def run(device, parts):
        parameters = [torch.ones(4, 3, dtype=dtype, device=device) for _ in range(10)]
        for parameter in parameters:
            parameter.grad = torch.zeros_like(parameter)
        state = None
        for steps in parts:
            optimizer = torch.optim.SGD(parameters, lr=0.1)
            add_stable_noise(optimizer, 1.5, 0.01, layout=layout, seed=0)
            if state:
                optimizer.load_state_dict(state)
            for _ in range(steps):
                card.waits = 0
                optimizer.step()
                assert card.waits <= 2
            state = optimizer.state_dict()
        return torch.cat(parameters).cpu()

    with card:
        resumed = run(CARD, [2, 2])
    assert torch.equal(resumed, run("cpu", [4])) and (resumed != 1).any()


def test_gradients_and_weights_are_measured_where_they_are(card, monkeypatch):
    fork = torch.random.fork_rng
    monkeypatch.setattr(torch.random, "fork_rng", lambda devices: fork(devices=[]))
    batches = torch.tensor(hs.sample_stable(1.5, 40, dim=64, rng=0), dtype=torch.float32)
    model = torch.nn.Linear(64, 64, bias=False)

    def measure(device):
        placed = copy.deepcopy(model)
        placed.weight = torch.nn.Parameter(model.weight.detach().to(device))
        tails = gradient_tails(placed, lambda net, batch: net(batch).sum(), batches.to(device))
        return tails.assign(of_the_weight=hs.tail_index(placed.weight, rng=0).alpha)

    with card:
        on_the_card = measure(CARD)
    pd.testing.assert_frame_equal(on_the_card, measure("cpu"))
