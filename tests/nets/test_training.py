from contextlib import nullcontext
from functools import cache, partial
from itertools import islice, pairwise

import numpy as np
import pytest
import torch
import torch_baselines
from torch import nn

from heavystab.nets import devices, models, stepping
from heavystab.nets.checkpoints import Checkpoint
from heavystab.nets.training import evaluate, live_units, on_device, train

RULE = {"lr": 0.1, "batch_size": 50, "target_nll": 1e-2, "target_accuracy": 1.0}
RULE |= {"max_steps": 5000, "average_steps": 20}
CPU = torch.device("cpu")
on_a_card = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA card")
DEVICES = ["cpu", pytest.param("cuda", marks=on_a_card)]


@pytest.fixture
def few(mnist):
    return mnist.sample(500)


def network(*sizes):
    generator, shapes = torch.Generator().manual_seed(0), pairwise(sizes or (784, 64, 64, 10))
    return models.FullyConnected(
        [models._initial_weight(shape[::-1], generator) for shape in shapes]
    )


def trained(model, data, checkpoint=None, **changes):
    return train(model, data, 1, checkpoint, **RULE | changes)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("shape", "classes", "counts"),
    [
        ((1, 28, 28), 10, [14_209_024, 22_597_632, 9_221_696]),
        ((3, 32, 32), 10, [18_894_848, 27_283_456, 9_222_848]),
        ((3, 32, 32), 100, [19_079_168, 27_467_776, 9_268_928]),  # corrected
    ],
)
def test_full_width_networks_have_table_ones_sizes(shape, classes, counts):
    built = (
        models.build(m, 2048, shape, classes, torch.Generator()) for m in ("fcn4", "fcn6", "cnn")
    )
    assert [sum(w.numel() for w in model.weights) for model in built] == counts


def test_weights_start_as_pytorchs_do():
    torch.manual_seed(0)
    assert torch.allclose(network(784, 10).weights[0], nn.Linear(784, 10, bias=False).weight)


@pytest.mark.slow
@pytest.mark.parametrize("kind", DEVICES)
@pytest.mark.parametrize(
    ("name", "shape"), [("fcn6", (1, 28, 28)), ("cnn", (1, 28, 28)), ("cnn", (3, 32, 32))]
)
def test_the_step_gives_the_weights_of_the_plain_torch_loop(kind, name, shape):
    generator = torch.Generator().manual_seed(0)
    model = models.build(name, 128, shape, 10, generator)
    with devices.using(kind) as device:
        model.weights = [weight.to(device, torch.float64) for weight in model.weights]
        start = model.weights[0].clone()
        images = torch.randn(100, *shape, generator=generator).to(device, torch.float64)
        labels = torch.arange(100, device=device) % 10
        reference = torch_baselines.module(model.weights, shape[-1])
        ours = stepping.stepper(model, images, labels, 0.1, 10)
        theirs = torch_baselines.stepper(reference, images, labels, 0.1)
        for rows, _ in zip(stepping.batches(100, 10, 0, device), range(25), strict=False):
            ours(rows)
            theirs(rows)
    assert (model.weights[0] - start).abs().max() > 1e-4
    for weight, parameter in zip(model.weights, reference.parameters(), strict=True):
        assert torch.allclose(weight, parameter, rtol=0, atol=1e-9)


@pytest.mark.parametrize("kind", DEVICES)
def test_training_meets_its_rule_and_generalises(few, kind):
    with devices.using(kind) as device:
        (model := network()).to(device)
        outcome = trained(model, few)
    assert (outcome.status, outcome.train_accuracy) == ("converged", 1)
    assert outcome.train_nll < 1e-2
    assert 0.8 < outcome.test_accuracy < 0.95


def test_the_average_is_over_the_iterates_after_the_stop(few):
    model, iterates = network(), []
    step = model.step

    def recording_step(*arguments):
        step(*arguments)
        iterates.append(model.weights[1].numpy().copy())

    model.step = recording_step
    outcome = trained(model, few, max_steps=30)
    assert (outcome.status, outcome.steps, len(iterates)) == ("stopped", 30, 50)
    assert model.weights[1].numpy() == pytest.approx(np.mean(iterates[30:], axis=0), abs=1e-6)


@pytest.mark.slow
@pytest.mark.parametrize("kind", DEVICES)
@pytest.mark.parametrize("name", ["fcn4", "cnn"])
@pytest.mark.parametrize("last_step", [17, 38])  # before and during the averaging
def test_a_run_resumed_from_its_checkpoint_ends_with_the_same_bits(
    few, tmp_path, kind, name, last_step
):
    def run(checkpoint):
        model = models.build(name, 64, (1, 28, 28), 10, torch.Generator().manual_seed(0))
        with devices.using(kind) as device:
            model.to(device)
            return trained(model, few, checkpoint, max_steps=30), model.weights

    countdown, taken = iter(range(last_step)), []
    with pytest.raises(StopIteration):
        run(Checkpoint(tmp_path / "run.npz", 0, lambda: next(countdown)))
    resumed, weights = run(Checkpoint(tmp_path / "run.npz", 1e9, lambda: taken.append(1)))
    whole, expected = run(None)
    assert len(taken) == 49 - last_step
    assert vars(resumed) | {"seconds": 0} == vars(whole) | {"seconds": 0}
    assert all(map(torch.equal, weights, expected))


def test_a_damaged_checkpoint_is_named_and_a_newer_one_refused(tmp_path):
    checkpoint = Checkpoint(tmp_path / "run.npz", 0)
    checkpoint.save({"format": 2}, [np.zeros(1000)])
    with pytest.raises(ValueError, match="upgrade heavystab"):
        checkpoint.load()
    checkpoint.path.write_bytes(checkpoint.path.read_bytes()[:500])
    with pytest.warns(UserWarning, match=r"run\.npz is damaged"):
        assert checkpoint.load() is None


def test_a_huge_rate_is_reported_as_diverged_with_no_scores(few):
    outcome = trained(network(), few, lr=1e4)
    assert (outcome.status, outcome.test_accuracy, outcome.dead_share) == ("diverged", None, None)


def test_dead_units_are_counted_and_a_network_with_no_others_has_diverged(few):
    model, (images, labels, *_) = network(), on_device(few, CPU)
    model.weights[1][:16] = -model.weights[1][:16].abs()
    assert not live_units(model, images)[1][:16].any() and live_units(model, images)[0].all()
    model.weights[1] = -model.weights[1].abs()
    assert np.isnan(evaluate(model, images, labels)[0])
    assert trained(model, few).status == "diverged"


def test_an_absent_device_is_an_error_and_auto_takes_the_best(monkeypatch):
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: False)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 0)
    assert devices.available("auto") == ("cpu", 0)
    with pytest.raises(ValueError, match=r"device is cuda, but .* Use cpu"):
        devices.available("cuda")
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 3)
    assert devices.available("auto") == ("cuda", 3)


def test_mps_is_taken_only_when_asked_for(monkeypatch):
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 0)
    assert (devices.available("auto"), devices.available("mps")) == (("cpu", 0), ("mps", 1))


def cards_that_fail(monkeypatch, count, failing, message):
    tried = []

    def try_a_kernel(device):
        tried.append(device.index)
        if device.index in failing:
            raise RuntimeError(f"{message}\nand more")

    monkeypatch.setattr(devices, "_try_a_kernel", try_a_kernel)
    monkeypatch.setattr(devices, "_own_card", cache(devices._own_card.__wrapped__))
    monkeypatch.setattr(torch.cuda, "device_count", lambda: count)
    return tried


@pytest.mark.parametrize(
    ("message", "remedy"),
    [("CUDA error: no kernel image", "update the driver"), ("CUDA out of memory", "free the card")],
)
def test_with_no_card_that_works_auto_takes_the_cpu_and_cuda_is_refused(
    monkeypatch, message, remedy
):
    cards_that_fail(monkeypatch, 1, {0}, message)
    kind, cards, note = devices.usable("auto")
    assert (kind, cards) == ("cpu", []) and f"cuda:0 ({message})" in note and remedy in note
    with pytest.raises(ValueError, match=f"device is cuda, but .*{message}.* Use cpu, or {remedy}"):
        devices.usable("cuda")


def test_the_workers_take_in_turn_the_cards_that_are_not_full(monkeypatch):
    cards_that_fail(monkeypatch, 4, {1}, "CUDA out of memory")
    kind, cards, note = devices.usable("auto")
    assert (kind, cards) == ("cuda", [0, 2, 3]) and "out of memory" in note and "driver" not in note
    taken = []
    monkeypatch.setattr(torch.cuda, "set_device", lambda device: taken.append(device.index))
    for worker in range(4):
        with devices.using("cuda", worker, cards):
            pass
    assert taken == [0, 2, 3, 0]


@pytest.mark.parametrize(("worker", "opened"), [(0, [0]), (1, [1, 2]), (7, [3])])
def test_a_clusters_worker_opens_its_own_card_once_or_else_the_next(monkeypatch, worker, opened):
    tried = cards_that_fail(monkeypatch, 4, {1}, "CUDA out of memory")
    monkeypatch.setattr(torch.cuda, "set_device", lambda device: None)
    for _ in range(3):
        with devices.using("cuda", worker) as device:
            assert device.index == opened[-1]
    assert tried == opened


@pytest.mark.parametrize("graph", ["right", "stale rows", "does nothing", "fails"])
def test_a_recorded_step_is_used_only_if_its_replay_equals_a_plain_step(few, graph):
    images, labels, *_ = on_device(few, CPU)
    model, reference = network(), network()
    replays = []

    def record(work):
        """Stands in for a CUDA graph, whose warm-up moves the weights."""
        work()
        if graph == "fails":
            raise RuntimeError("capture failed")
        stale = partial(model.step, images[:50], labels[:50], 0.1)
        replay = {"right": work, "stale rows": stale, "does nothing": lambda: None}[graph]
        return lambda: replays.append(replay())

    eager = stepping.stepper(model, images, labels, 0.1, 50)
    with nullcontext() if graph == "right" else pytest.warns(UserWarning, match="CUDA graph"):
        step = stepping.replayed(eager, model.weights, 50, len(images), record)
    replays.clear()
    for rows in islice(stepping.batches(500, 50, 0, CPU), 3):
        step(rows)
        reference.step(images[rows], labels[rows], 0.1)
    assert all(map(torch.equal, model.weights, reference.weights))
    assert len(replays) == (3 if graph == "right" else 0)


@pytest.mark.skipif(torch.cuda.is_available(), reason="needs a machine with no card")
def test_the_trial_kernel_really_fails_without_a_card(monkeypatch):
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    assert devices.usable("auto")[2].startswith("Using the CPU, because torch")
