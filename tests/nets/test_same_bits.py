"""A fully connected network trains to the same weights on every x86 processor."""

import json
import platform
import sys

import numpy as np
import pytest
import torch
from project import ROOT, run

from heavystab.nets import kernels, models

pytestmark = pytest.mark.slow

# Each run prints a hash of its averaged weights. The third has its first layer changed in the
# last bit, which shows that the rate is chaotic.
TRAIN = """
import hashlib, json
import numpy as np, torch
from heavystab.nets import devices, models, sources, stepping, training

data = sources.small_mnist().sample(500)

def trained(model, width, lr, batch_size, skip_below=0.0, nudged=False):
    with devices.using("cpu") as cpu:
        network = models.build(model, width, (1, 28, 28), 10, torch.Generator().manual_seed(0))
        if nudged:
            first = network.weights[0]
            first.copy_(first.nextafter(torch.ones(())))
        network = stepping.placed(network, cpu)
        rule = dict(target_nll=1e-3, target_accuracy=1, max_steps=600, average_steps=50)
        outcome = training.train(
            network, data, 0, lr=lr, batch_size=batch_size, skip_below=skip_below, **rule
        )
    assert outcome.status != "diverged"
    return np.concatenate([weight.ravel() for weight in training.as_arrays(network.weights)])

fcn4 = trained("fcn4", 256, 0.4, 50)
fcn6 = trained("fcn6", 100, 0.2, 100, skip_below=1e-3)
nudged = trained("fcn4", 256, 0.4, 50, nudged=True)
hashes = [hashlib.sha256(weights.tobytes()).hexdigest()[:16] for weights in (fcn4, fcn6)]
print(json.dumps([hashes, float(np.linalg.norm(nudged - fcn4) / np.linalg.norm(fcn4))]))
"""
# Renew these only with a deliberate change to the step's rounding, and then the notebooks too.
HASHES = ["ee85ab76dbe9c17e", "de428ae6c4311586"]

HAS_AVX2 = torch.backends.cpu.get_cpu_capability() in ("AVX2", "AVX512")
NEEDS_AVX2 = pytest.mark.skipif(not HAS_AVX2, reason="needs AVX2")
PROCESSORS = [
    pytest.param(None, id="this one"),
    pytest.param("generic", marks=pytest.mark.extended),
    pytest.param("haswell", marks=[pytest.mark.extended, NEEDS_AVX2]),
]


@pytest.mark.skipif(platform.machine() != "x86_64", reason="only x86 is promised")
@pytest.mark.parametrize("processor", PROCESSORS)
def test_a_chaotic_run_ends_with_the_committed_weights(processor, tmp_path):
    imitating = [ROOT / "tools" / "imitate", processor] if processor else []
    status, output = run(*imitating, sys.executable, "-c", TRAIN, cwd=tmp_path)
    assert status == 0, output
    hashes, moved_by_a_nudge = json.loads(output.splitlines()[-1])
    assert hashes == HASHES
    assert moved_by_a_nudge > 0.01


def test_our_exponential_has_eleven_digits():
    points = np.append(-np.geomspace(1e-9, 699, 2000), 0)
    ours = [kernels.exp(x) for x in points]
    assert ours == pytest.approx(np.exp(points), rel=1e-11, abs=0)
    assert kernels.exp(-1e30) == kernels.exp(-np.inf) == 0
    assert np.isnan(kernels.exp(np.nan))


@pytest.mark.parametrize("skip_below", [0.0, 0.05])
def test_the_compiled_error_is_torchs_and_ignores_the_padding(skip_below):
    logits = 10 * np.random.default_rng(0).normal(size=(200, 16))
    labels = logits[:, :10].argmax(axis=1)
    labels[::2] = 3
    expected = models.class_error(torch.tensor(logits[:, :10]), torch.tensor(labels), skip_below)
    error = kernels.class_error(logits, 10, labels, skip_below)
    assert error[:, :10] == pytest.approx(expected.numpy(), abs=1e-12)
    assert not error[:, 10:].any()
    assert error.any(axis=1).all() == (skip_below == 0)
