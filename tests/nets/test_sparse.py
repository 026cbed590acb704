"""The compiled step against autograd and ``torch.optim.SGD``."""

import numpy as np
import pytest
import torch
import torch_baselines
from torch.utils.flop_counter import FlopCounterMode

from heavystab.nets import kernels, models, stepping
from heavystab.nets.training import evaluate, live_units, on_device, train

pytestmark = pytest.mark.slow  # whichever test comes first compiles the kernels
CPU = torch.device("cpu")


def dense(name, width, shape=(1, 28, 28), classes=10, dtype=torch.float64):
    """Weights are tripled, so that signals and gradients reach every layer."""
    model = models.build(name, width, shape, classes, torch.Generator().manual_seed(0))
    model.weights = [(3 if name != "cnn" else 1) * weight.to(dtype) for weight in model.weights]
    return model


@pytest.fixture(scope="module")
def digits(mnist):
    images, labels, *_ = on_device(mnist.sample(200), CPU)
    return images.double(), labels


@pytest.mark.parametrize(
    ("images", "inputs", "outputs"), [(1, 1, 1), (3, 47, 63), (50, 49, 65), (130, 200, 128)]
)
def test_the_kernels_are_the_three_matrix_products(images, inputs, outputs):
    rng = np.random.default_rng(0)
    weight, error = rng.normal(size=(outputs, inputs)), rng.normal(size=(images, outputs))
    x = rng.normal(size=(images, inputs)) * (rng.random((images, inputs)) < 0.7)
    rows = kernels.padded(weight)
    assert kernels.forward(rows, outputs, x)[:, :outputs] == pytest.approx(x @ weight.T, abs=1e-12)
    back = kernels.backward(rows, outputs, x, kernels.padded(error.T), 0.5, True)
    assert back == pytest.approx(error @ weight * (x != 0), abs=1e-12)
    assert rows[:, :outputs] == pytest.approx(weight.T - 0.5 * x.T @ error, abs=1e-12)
    assert not rows[:, outputs:].any()


@pytest.mark.parametrize(
    ("name", "width", "batch_size"),
    [("fcn4", 4, 10), ("fcn4", 63, 1), ("fcn4", 64, 50), ("fcn6", 65, 7), ("fcn4", 200, 100)],
)
def test_the_compiled_step_gives_the_weights_of_torchs_sgd(digits, name, width, batch_size):
    start = dense(name, width)
    model, reference = stepping.placed(start, CPU), torch_baselines.module(start.weights, 28)
    ours = stepping.stepper(model, *digits, 0.002, batch_size)
    theirs = torch_baselines.stepper(reference, *digits, 0.002)
    for rows, _ in zip(stepping.batches(200, batch_size, 0, CPU), range(25), strict=False):
        ours(rows)
        theirs(rows)
    for ours, theirs, old in zip(model.weights, reference.parameters(), start.weights, strict=True):
        assert (ours - old).abs().max() > 1e-5
        assert torch.allclose(ours, theirs, rtol=0, atol=1e-12)


def test_so_it_does_in_float32_on_dense_colour_images_of_many_classes():
    start = dense("fcn4", 100, (3, 8, 8), 70, torch.float32)
    images = torch.randn(50, 3, 8, 8, generator=torch.Generator().manual_seed(1))
    labels, rows = torch.arange(20, 70), torch.arange(50)
    model, reference = stepping.placed(start, CPU), torch_baselines.module(start.weights, 8)
    model.step(images, labels, 0.1)
    torch_baselines.stepper(reference, images, labels, 0.1)(rows)
    for ours, theirs, old in zip(model.weights, reference.parameters(), start.weights, strict=True):
        assert (ours - theirs).abs().max() < 1e-4 * (ours - old).abs().max()


@pytest.mark.parametrize(("name", "compiled"), [("fcn4", True), ("fcn4", False), ("cnn", False)])
def test_skip_below_drops_the_loss_of_exactly_the_rows_that_err_by_less(digits, name, compiled):
    (images, labels), model = digits, dense(name, 100)
    reference = torch_baselines.module(model.weights, 28)
    losses = torch.nn.functional.cross_entropy(reference(images), labels, reduction="none")
    errors = 1 - (-losses.detach()).exp()
    threshold = float(errors.sort().values[99:101].mean())
    (losses * (errors >= threshold)).mean().backward()
    model = stepping.placed(model, CPU) if compiled else model
    model.step(images, labels, 0.1, threshold)
    for weight, parameter in zip(model.weights, reference.parameters(), strict=True):
        assert torch.allclose(weight, parameter - 0.1 * parameter.grad, rtol=0, atol=1e-12)


def test_a_layer_beyond_the_kernels_indices_is_refused():
    with pytest.raises(ValueError, match="lower the width"):
        kernels.padded(np.broadcast_to(np.float32(0), (2**14, 2**18)))


@pytest.mark.parametrize("name", ["fcn4", "cnn"])
def test_a_batch_with_every_row_skipped_changes_nothing(digits, name):
    model = stepping.placed(dense(name, 16), CPU)
    model.step(*digits, 0.1, skip_below=1.1)
    assert all(map(torch.equal, model.weights, dense(name, 16).weights))


def test_the_cnn_does_no_backward_work_for_the_images_that_it_skips(digits):
    images, labels = digits
    model = dense("cnn", 64)
    errors = models.class_error(model.logits(images), labels, 0).abs().amax(dim=1)

    def backward_work(skip_below):
        with FlopCounterMode(display=False) as counter:
            dense("cnn", 64).step(images, labels, 0.1, skip_below)
        return counter.get_flop_counts()["Global"][torch.ops.aten.convolution_backward]

    assert 10 * backward_work(float(errors.quantile(0.9))) == backward_work(0)


def test_scores_and_live_units_are_those_of_the_dense_network(digits):
    start = dense("fcn4", 70)
    start.weights[1][:9] = -start.weights[1][:9].abs()
    model = stepping.placed(start, CPU)
    assert evaluate(model, *digits) == pytest.approx(evaluate(start, *digits), rel=1e-12)
    assert all(map(torch.equal, live_units(model, digits[0]), live_units(start, digits[0])))


@pytest.mark.parametrize("skip_below", [0, 1e-5])
def test_an_overflow_is_not_mistaken_for_inactive_units(mnist, skip_below):
    model = stepping.placed(dense("fcn4", 16, dtype=torch.float32), CPU)
    rule = {"target_nll": 1e-2, "target_accuracy": 1, "max_steps": 400, "average_steps": 5}
    run = train(model, mnist.sample(200), 0, lr=1e6, batch_size=50, skip_below=skip_below, **rule)
    assert run.status == "diverged"


def test_the_compiled_running_mean_is_the_mean_of_the_iterates(digits):
    model = stepping.placed(dense("fcn4", 70), CPU)
    means = [torch.zeros_like(weight) for weight in model.weights]
    iterates = []
    for count in range(1, 6):
        model.step(*digits, 0.01)
        model.average_into(means, 1 / count)
        iterates.append([weight.clone() for weight in model.weights])
    for mean, *weights in zip(means, *iterates, strict=True):
        assert torch.allclose(mean, torch.stack(weights).mean(dim=0), rtol=0, atol=1e-14)
