"""The CUDA path, on a pretend card. It must give the bits of the same code on the CPU."""

from contextlib import nullcontext

import numpy as np
import pandas as pd
import pytest
import torch
from pretend_card import CARD
from toys import here

from heavystab.nets import devices, models, stepping, training
from heavystab.nets.checkpoints import Checkpoint
from heavystab.studies.networks.study import NetworkStudy

pytestmark = pytest.mark.filterwarnings("error:Training without a CUDA graph")
RULE = {"lr": 0.1, "batch_size": 20, "target_nll": 1e-9, "target_accuracy": 1.0}
RULE |= {"max_steps": 12, "average_steps": 6, "skip_below": 1e-5}


def network(name, shape=(1, 28, 28)):
    return models.build(name, 64, shape, 10, torch.Generator().manual_seed(0))


@pytest.mark.parametrize(
    "fault",
    [
        lambda: torch.ones(3, device=CARD) + torch.ones(3),
        lambda: torch.ones(3, device=CARD).numpy(),
        lambda: torch.randn(3, device=CARD, generator=torch.Generator()),
        lambda: torch.randn(3, generator=torch.Generator(CARD)),
    ],
)
def test_the_pretend_card_refuses_what_a_real_one_does(card, fault):
    with card, pytest.raises((RuntimeError, TypeError)):
        fault()


def test_a_step_that_waits_for_the_card_cannot_be_captured(card, mnist, monkeypatch):
    error = models.class_error
    monkeypatch.setattr(models, "class_error", lambda x, *rest: error(x, *rest) * bool(x.any()))
    with card, pytest.warns(UserWarning, match="during a capture"):
        training.train(stepping.placed(network("fcn4"), CARD), mnist.sample(100), 1, **RULE)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["fcn4", "fcn6", "cnn"])
def test_each_network_trains_resumes_and_averages(card, mnist, tmp_path, name):
    few = mnist.sample(100)
    reference = network(name)
    expected = training.train(reference, few, 1, **RULE)

    def run(poll):
        model = stepping.placed(network(name), CARD)
        checkpoint = Checkpoint(tmp_path / "run.npz", 0, poll)
        return training.train(model, few, 1, checkpoint, **RULE), training.as_arrays(model.weights)

    with card:
        for steps in (7, 8):  # which ends once before the averaging, and once during it
            with pytest.raises(StopIteration):
                run(iter(range(steps)).__next__)
        outcome, weights = run(lambda: None)
    assert [graph.replays for graph in card.graphs] == [1 + 8, 1 + 9, 1 + 3]  # one is a trial
    assert vars(outcome) | {"seconds": 0} == vars(expected) | {"seconds": 0}
    assert all(map(np.array_equal, weights, training.as_arrays(reference.weights)))


def test_a_check_of_60000_images_waits_seven_times(card):
    images = torch.randn(60_000, 1, 2, 2, generator=torch.Generator().manual_seed(0))
    labels = torch.arange(60_000) % 10
    model = network("fcn4", (1, 2, 2))
    expected = training.evaluate(model, images, labels)
    with card:
        on_the_card = stepping.placed(model, CARD), images.to(CARD), labels.to(CARD)
        card.waits = 0
        assert training.evaluate(*on_the_card) == expected
    assert card.waits == 7


@pytest.mark.slow
def test_a_study_probes_the_card_and_trains_on_it(card, tmp_path, monkeypatch):
    monkeypatch.setattr(devices, "available", lambda wanted: ("cuda", 1))
    monkeypatch.setattr(devices, "usable", lambda *_: ("cuda", [0], ""))
    monkeypatch.setattr(devices, "using", lambda *_, **__: nullcontext(CARD))
    monkeypatch.setattr(torch.cuda, "get_device_name", lambda device: "a pretend card")
    small = {"width": 32, "lrs": 0.1, "repeats": 1, "max_steps": 10, "average_steps": 2}
    with card:
        report = NetworkStudy(device="cuda", workers=1, **small).run(here(tmp_path))
    assert report.details["device"] == "a pretend card" and card.graphs[-1].replays == 1 + 12
    (row,) = report.results.itertuples()
    assert (row.device, row.status) == ("cuda", "stopped") and pd.notna(row.alpha_hat)
