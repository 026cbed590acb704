"""The noise in the loops that people use: resumed, wrapped, scaled, copied and replicated."""

import copy
import gc
import io
import math
import pickle
import sys
import weakref
from contextlib import nullcontext

import pytest
import torch
from project import ROOT, run
from torch.distributed import checkpoint
from torch.distributed.checkpoint.state_dict import (
    get_optimizer_state_dict,
    set_optimizer_state_dict,
)
from torch.optim import SGD

from heavystab.pytorch import add_stable_noise
from heavystab.pytorch.kicks import LAYOUTS, device_log_mixing


def resting(*shape, value=0.0, dtype=torch.float32):
    parameter = torch.nn.Parameter(torch.full(shape, value, dtype=dtype))
    parameter.grad = torch.zeros_like(parameter)
    return parameter


def stepped(optimizer, steps):
    for _ in range(steps):
        optimizer.step()


def expected(steps, *shapes, **options):
    """Where one plain optimiser's noise takes parameters that start at zero."""
    parameters = [resting(*shape) for shape in shapes or [(4, 3)]]
    optimizer = SGD(parameters, lr=1.0)
    add_stable_noise(optimizer, **{"alpha": 1.5, "seed": 0} | options)
    stepped(optimizer, steps)
    return torch.cat([each.detach().flatten() for each in parameters])


def through_a_file(state):
    file = io.BytesIO()
    torch.save(state, file)
    return torch.load(io.BytesIO(file.getvalue()), weights_only=True)


class Delegating(torch.optim.Optimizer):
    """Like timm's Lookahead, Accelerate's and Opacus's wrappers, it skips ``__init__``."""

    def __init__(self, inner):
        self.inner = inner
        self._optimizer_step_pre_hooks, self._optimizer_step_post_hooks = {}, {}  # as timm's has

    param_groups = property(lambda self: self.inner.param_groups)

    def step(self, closure=None):
        return self.inner.step(closure)

    def state_dict(self):
        return self.inner.state_dict()

    def load_state_dict(self, state):
        self.inner.load_state_dict(state)


class Sharpness(torch.optim.Optimizer):
    """Like SAM, it shares the inner optimiser's groups, and saves a state of its own."""

    def __init__(self, inner):
        super().__init__(inner.param_groups, {})
        self.base_optimizer = inner
        self.param_groups = inner.param_groups

    def step(self, closure=None):
        self.base_optimizer.step()

    def load_state_dict(self, state):
        super().load_state_dict(state)
        self.base_optimizer.param_groups = self.param_groups


WRAPPERS = {
    "none": lambda inner: inner,
    "delegating": Delegating,
    "sharpness": Sharpness,
    "both": lambda inner: Delegating(Sharpness(inner)),
}


@pytest.mark.parametrize("wrapper", WRAPPERS)
@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("loads_first", [False, True])
def test_a_run_in_parts_that_keep_only_the_optimisers_state_is_the_whole_run(
    wrapper, layout, loads_first
):
    theta, state = resting(4, 3), None
    for part in range(3):
        optimizer = WRAPPERS[wrapper](SGD([theta], lr=1.0))
        if state and loads_first:
            optimizer.load_state_dict(state)
        add_stable_noise(optimizer, 1.5, layout=layout, seed=None if part == 2 else 0)
        if state and not loads_first:
            optimizer.load_state_dict(state)
        stepped(optimizer, 2)
        state = through_a_file(optimizer.state_dict())
    assert torch.equal(theta.flatten(), expected(6, layout=layout))


def saved_after(steps):
    optimizer = SGD([resting(4, 3)], lr=1.0)
    add_stable_noise(optimizer, 1.5, seed=0)
    stepped(optimizer, steps)
    return optimizer.state_dict()


def test_a_plain_optimiser_loads_the_state_and_adds_no_noise():
    theta = resting(4, 3)
    optimizer = SGD([theta], lr=0.1)
    optimizer.load_state_dict(saved_after(2))
    optimizer.step()
    assert optimizer.param_groups[0]["lr"] == 1 and not theta.any()


def test_other_settings_are_refused_on_loading_or_get_new_kicks_if_added_afterwards():
    theta = resting(4, 3)
    optimizer = SGD([theta], lr=0.1)
    noise = add_stable_noise(optimizer, 1.5, scale=2, seed=0)
    with pytest.raises(ValueError, match=r"scale = 1.0.*load the optimiser's state first"):
        optimizer.load_state_dict(saved_after(2))
    assert optimizer.param_groups[0]["lr"] == 0.1
    noise.remove()
    optimizer.load_state_dict(saved_after(2))
    add_stable_noise(optimizer, 1.5, scale=2, seed=0)
    optimizer.step()
    for old_kick in (expected(1), expected(2) - expected(1)):
        assert not torch.equal(theta.flatten().sign(), old_kick.sign())


def test_a_new_seed_after_loading_starts_its_own_noise():
    theta = resting(4, 3)
    optimizer = SGD([theta], lr=1.0)
    optimizer.load_state_dict(saved_after(2))
    add_stable_noise(optimizer, 1.5, seed=7)
    optimizer.step()
    assert torch.equal(theta.flatten(), expected(1, seed=7))


def test_noise_on_a_wrapper_is_noise_on_what_it_wraps():
    inner = SGD([resting(3)], lr=1.0)
    add_stable_noise(Delegating(inner), 1.5)
    for again in (inner, Sharpness(inner), [inner]):
        with pytest.raises(ValueError, match="has noise already"):
            add_stable_noise(again, 1.5)


def test_what_cannot_be_kicked_once_is_refused_with_what_to_pass():
    theta = resting(3)
    of_a_copy = Sharpness(SGD([theta], lr=1.0))
    of_a_copy.base_optimizer = SGD([resting(3)], lr=1.0)
    for optimizer, message in [
        (of_a_copy, "Pass the plain torch optimiser"),
        (Delegating(None), "whose __init__ has run"),
        ([], "optimizer must be"),
        ([SGD([theta], lr=1.0), SGD([theta], lr=1.0)], "kicked twice"),
    ]:
        with pytest.raises(ValueError, match=message):
            add_stable_noise(optimizer, 1.5)


def test_a_list_of_optimisers_is_kicked_as_one_and_resumes():
    weight, bias = resting(4, 3), resting(2)
    states = []
    for _ in range(2):
        pair = [SGD([weight], lr=1.0), torch.optim.AdamW([bias], lr=1.0, weight_decay=0)]
        add_stable_noise(pair, 1.5, seed=0)
        for optimizer, state in zip(pair, states, strict=False):
            optimizer.load_state_dict(state)
        for optimizer in 3 * pair:
            optimizer.step()
        states = [optimizer.state_dict() for optimizer in pair]
    assert torch.equal(torch.cat([weight.flatten(), bias]), expected(6, (4, 3), (2,)))


def test_a_list_shares_its_mixing_in_any_order_and_after_one_sits_a_step_out():
    def kicks(alpha):
        parameters = [resting(2), resting(2)]
        pair = [SGD([each], lr=1.0) for each in parameters]
        add_stable_noise(pair, alpha, seed=0)
        for order in ([1], [0, 1], [0], [1, 0]):
            for each in parameters:
                each.detach().zero_()
            (0 * sum(parameters).sum()).backward()
            for k in order:
                pair[k].step()
            if len(order) == 2:
                yield torch.cat(parameters).detach()

    for heavy, gaussian in zip(kicks(1.2), kicks(2), strict=True):
        mixing = heavy / gaussian
        assert mixing.isclose(mixing[0]).all()


@pytest.mark.parametrize("fused", [False, True])
def test_a_step_that_the_scaler_skips_is_not_kicked(fused):
    theta = resting(4, 3)
    optimizer, scaler = SGD([theta], lr=1.0, fused=fused), torch.amp.GradScaler("cpu")
    add_stable_noise(optimizer, 1.5, seed=0)
    for slope in (0, math.inf, 0):
        optimizer.zero_grad()
        scaler.scale((slope * theta).sum()).backward()
        scaler.step(optimizer)
        scaler.update()
    assert torch.equal(theta.flatten(), expected(2))


@pytest.mark.parametrize("by_name", [False, True])
def test_with_a_closure_only_this_steps_gradients_count(by_name):
    used, stale = resting(3), resting(3)
    optimizer = SGD([used, stale], lr=1.0)
    add_stable_noise(optimizer, 1.5, seed=0)

    def closure():
        optimizer.zero_grad()
        (0 * used.sum()).backward()
        return 7

    assert (optimizer.step(closure=closure) if by_name else optimizer.step(closure)) == 7
    assert used.all() and not stale.any()


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize(
    ("dtype", "value", "scale"),
    [(torch.float32, 1.0, 1e-7), (torch.float32, 2.0**13, 1e-3), (torch.float64, 1.0, 2e-16)],
)
def test_kicks_below_the_rounding_error_are_carried_over(layout, dtype, value, scale):
    moves = []
    for start in (value, 0.0):
        theta = resting(20, 20, value=start, dtype=dtype)
        optimizer = SGD([theta], lr=1e-2)
        add_stable_noise(optimizer, 2, scale, layout=layout, seed=0)
        stepped(optimizer, 300)
        moves.append(theta.detach() - start)
    gap = value * torch.finfo(dtype).eps
    assert moves[1].abs().max() > 2 * gap
    assert (moves[0] - moves[1]).abs().max() <= 0.51 * gap


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda run: pickle.loads(pickle.dumps(run))])
def test_a_copy_of_the_optimiser_alone_has_the_noise_or_fails_with_the_remedy(clone):
    original = SGD([resting(4, 3)], lr=1.0)
    add_stable_noise(original, 1.5, seed=0)
    original.step()
    twin = clone(original)
    (theta,) = twin.param_groups[0]["params"]
    theta.grad = torch.zeros_like(theta)
    twin.step()
    assert torch.equal(theta.flatten(), expected(2))
    assert torch.equal(original.param_groups[0]["params"][0].flatten(), expected(1))

    pair = [SGD([resting(3)], lr=1.0) for _ in range(2)]
    add_stable_noise(pair, 1.5)
    with pytest.raises(TypeError, match=r"Save its state_dict\(\)"):
        clone(pair[0])


@pytest.mark.parametrize("count", [1, 2])
def test_a_finished_optimiser_is_freed_without_the_garbage_collector(count):
    SGD([resting(3)], lr=1.0).step()  # torch's first optimiser is caught in its lazy imports
    gc.disable()
    try:
        optimizers = [SGD([resting(3)], lr=1.0) for _ in range(count)]
        add_stable_noise(optimizers, 1.5, seed=0)
        optimizers[0].step()
        references = (
            weakref.ref(optimizers[0]),
            weakref.ref(optimizers[0].param_groups[0]["params"][0]),
        )
        del optimizers
        assert [reference() for reference in references] == [None, None]
    finally:
        gc.enable()


def test_capture_in_a_cuda_graph_is_an_error(monkeypatch):
    optimizer = SGD([resting(3)], lr=1.0)
    add_stable_noise(optimizer, 1.5)
    monkeypatch.setattr(torch.cuda, "is_initialized", lambda: True)
    monkeypatch.setattr(torch.cuda, "is_current_stream_capturing", lambda: True)
    with pytest.raises(RuntimeError, match=r"call step\(\) outside the graph"):
        optimizer.step()


def test_a_device_that_draws_only_32_bits_at_once_gets_the_same_law(monkeypatch):
    def draw():
        return device_log_mixing(1.5, (1000,), torch.Generator().manual_seed(0))

    whole, random_ = draw(), torch.Tensor.random_

    def short(self, generator):
        return self.copy_(random_(self, generator=generator).long() % 2**32)

    monkeypatch.setattr(torch.Tensor, "random_", short)
    assert torch.equal(draw(), whole)


@pytest.mark.extended
def test_two_ranks_stay_equal_and_what_would_part_them_is_refused(tmp_path):
    script = ROOT / "tests" / "pytorch" / "two_ranks.py"
    loopback = "lo0" if sys.platform == "darwin" else "lo"
    status, output = run(sys.executable, script, cwd=tmp_path, GLOO_SOCKET_IFNAME=loopback)
    assert status == 0, output


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
@pytest.mark.parametrize("clone", [copy.deepcopy, lambda run: pickle.loads(pickle.dumps(run))])
def test_a_padding_row_stays_zero_and_the_others_get_their_kicks(layout, dtype, clone):
    def kicked(knows_the_model):
        table = torch.nn.Embedding(4, 3, padding_idx=-2, dtype=dtype)
        table.weight = resting(4, 3, dtype=dtype)
        optimizer = SGD(table.parameters(), lr=1.0)
        model = torch.nn.Sequential(table) if knows_the_model else None
        add_stable_noise(optimizer, 1.5, layout=layout, seed=0, model=model)
        optimizer.step()
        table, optimizer = clone((table, optimizer))
        table.weight.grad = torch.zeros_like(table.weight)
        optimizer.step()
        return table.weight

    padded, plain = kicked(True), kicked(False)
    assert not padded[2].any() and plain[2].all()
    assert torch.equal(padded[[0, 1, 3]], plain[[0, 1, 3]])


@pytest.mark.parametrize("order", [1, -1])
def test_a_padding_row_that_a_tied_layer_trains_is_kicked(order):
    layers = [torch.nn.Embedding(4, 3, padding_idx=0), torch.nn.Linear(3, 4)]
    layers[0].weight = layers[1].weight = weight = resting(4, 3)
    optimizer = SGD([weight], lr=1.0)
    add_stable_noise(optimizer, 1.5, seed=0, model=torch.nn.Sequential(*layers[::order]))
    optimizer.step()
    assert torch.equal(weight.flatten(), expected(1))


@pytest.mark.slow
def test_a_compiled_step_gets_the_same_kicks_and_is_not_compiled_again():
    theta = resting(4, 3)
    optimizer = SGD([theta], lr=1.0)
    add_stable_noise(optimizer, 1.5, seed=0)
    step = torch.compile(lambda: optimizer.step(), backend="eager")
    step()
    with torch.compiler.set_stance("fail_on_recompile"):
        for _ in range(19):
            step()
    assert torch.equal(theta.flatten(), expected(20))


@pytest.mark.parametrize("layout", ["isotropic", "rows"])
def test_a_list_that_steps_inside_the_backward_pass_cannot_be_isotropic(layout):
    parameters = [resting(2), resting(2)]
    own = {parameter: SGD([parameter], lr=1.0) for parameter in parameters}
    for parameter in parameters:
        parameter.register_post_accumulate_grad_hook(lambda each: own[each].step())
    add_stable_noise(list(own.values()), 1.5, layout=layout, seed=0)
    is_refused = layout == "isotropic"
    with pytest.raises(RuntimeError, match="after backward") if is_refused else nullcontext():
        (0 * sum(parameters).sum()).backward()
    assert (torch.cat(parameters) == 0).tolist() == [is_refused] * 4


@pytest.mark.filterwarnings("ignore:torch.distributed is")
@pytest.mark.parametrize("through_helpers", [False, True])
def test_torchs_distributed_checkpoint_keeps_the_remainders(tmp_path, through_helpers):
    def start():
        model = torch.nn.ParameterList([resting(20, 20, value=1.0, dtype=torch.bfloat16)])
        optimizer = SGD(model.parameters(), lr=1.0)
        add_stable_noise(optimizer, 2, 1e-3, seed=0)
        return model, optimizer

    def state(model, optimizer):
        own = (
            get_optimizer_state_dict(model, optimizer)
            if through_helpers
            else optimizer.state_dict()
        )
        return {"model": model.state_dict(), "optimizer": own}

    model, optimizer = start()
    stepped(optimizer, 5)
    checkpoint.save(state(model, optimizer), checkpoint_id=tmp_path)
    stepped(optimizer, 5)

    resumed, optimizer = start()
    loaded = state(resumed, optimizer)
    checkpoint.load(loaded, checkpoint_id=tmp_path)
    if through_helpers:
        set_optimizer_state_dict(resumed, optimizer, loaded["optimizer"])
    else:
        optimizer.load_state_dict(loaded["optimizer"])
    stepped(optimizer, 5)
    assert torch.equal(resumed[0], model[0]) and (model[0] != 1).any()
