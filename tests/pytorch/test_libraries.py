"""The noise under real training libraries. ``make test-all`` installs them."""

import os
from importlib import import_module

import pytest
import torch
from torch.utils.data import DataLoader

from heavystab.pytorch import add_stable_noise

pytestmark = pytest.mark.extended
ROWS = torch.zeros(8, 3)  # so that every gradient is zero, and only the noise moves the weights


def library(name):
    """Import a library. If it is missing, the test is skipped, except in ``make test-all``."""
    return import_module(name) if os.environ.get("REQUIRE_LIBRARIES") else pytest.importorskip(name)


def at_rest():
    model = torch.nn.Linear(3, 2, bias=False)
    torch.nn.init.zeros_(model.weight)
    return model, torch.optim.SGD(model.parameters(), lr=0.1)


def train(model, optimizer, steps):
    for _ in range(steps):
        optimizer.zero_grad()
        model(ROWS).sum().backward()
        optimizer.step()


def expected(steps):
    model, optimizer = at_rest()
    add_stable_noise(optimizer, 1.5, seed=0)
    train(model, optimizer, steps)
    return model.weight


def test_lightning_resumes_from_its_own_checkpoint(tmp_path):
    lightning = library("lightning")

    class Module(lightning.LightningModule):
        def __init__(self):
            super().__init__()
            self.model, _ = at_rest()

        def training_step(self, batch):
            return self.model(batch).sum()

        def configure_optimizers(self):
            optimizer = torch.optim.SGD(self.parameters(), lr=0.1)
            add_stable_noise(optimizer, 1.5, seed=0)
            return optimizer

    checkpoint = None
    for epochs in (1, 2, 3):
        quiet = {"logger": False, "enable_progress_bar": False, "default_root_dir": tmp_path}
        trainer = lightning.Trainer(
            max_epochs=epochs, accelerator="cpu", accumulate_grad_batches=2, **quiet
        )
        module = Module()
        trainer.fit(module, DataLoader(ROWS, 2), ckpt_path=checkpoint)
        checkpoint = tmp_path / f"{epochs}.ckpt"
        trainer.save_checkpoint(checkpoint)
    assert torch.equal(module.model.weight, expected(6))


def test_fabrics_optimiser_is_kicked_once():
    lightning = library("lightning")
    model, optimizer = lightning.Fabric(accelerator="cpu").setup(*at_rest())
    add_stable_noise(optimizer, 1.5, seed=0)
    train(model, optimizer, 3)
    assert torch.equal(model.weight, expected(3))


@pytest.mark.parametrize("prepared_first", [False, True])
def test_accelerate_accumulates_and_resumes(prepared_first, tmp_path):
    accelerate = library("accelerate")
    for part in range(2):
        accelerator = accelerate.Accelerator(cpu=True, gradient_accumulation_steps=2)
        model, optimizer = at_rest()
        if not prepared_first:
            add_stable_noise(optimizer, 1.5, seed=0)
        model, optimizer = accelerator.prepare(model, optimizer)
        if prepared_first:
            add_stable_noise(optimizer, 1.5, seed=0)
        if part:
            accelerator.load_state(tmp_path)
        for _ in range(4):
            with accelerator.accumulate(model):
                accelerator.backward(model(ROWS).sum())
                optimizer.step()
                optimizer.zero_grad()
        accelerator.save_state(tmp_path)
    assert torch.equal(model.weight, expected(4))


def test_timms_lookahead_is_kicked_once_and_resumes():
    lookahead = library("timm.optim").Lookahead
    model, state = at_rest()[0], None
    for _ in range(2):
        optimizer = lookahead(torch.optim.SGD(model.parameters(), lr=0.1), k=100)
        add_stable_noise(optimizer, 1.5, seed=0)
        if state:
            optimizer.load_state_dict(state)
        train(model, optimizer, 2)
        state = optimizer.state_dict()
    assert torch.equal(model.weight, expected(4))


def test_opacus_is_kicked_once():
    opacus = library("opacus")
    model, inner = at_rest()
    privacy = {"noise_multiplier": 0, "max_grad_norm": 1, "expected_batch_size": 8}
    optimizer = opacus.optimizers.DPOptimizer(inner, **privacy)
    add_stable_noise(optimizer, 1.5, seed=0)
    train(opacus.GradSampleModule(model), optimizer, 3)
    assert torch.equal(model.weight, expected(3))
