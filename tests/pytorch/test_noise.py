import copy
import io
import math
import pickle

import mpmath as mp
import numpy as np
import pytest
import torch
from scipy.stats import levy_stable

from heavystab.pytorch import add_stable_noise
from heavystab.pytorch.kicks import LAYOUTS, device_log_mixing

on_a_card = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA card")
on_each_device = pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=on_a_card)])
in_each_layout = pytest.mark.parametrize("layout", LAYOUTS)
HALVES = [torch.float16, torch.bfloat16]


def hoeffding(n):
    """How far a mean of n cosines may be from its expectation, with false alarms below 1e-6."""
    return math.sqrt(2 * math.log(2 / 1e-6) / n)


def resting(*shape, value=0.0, **options):
    """A parameter that only the noise moves."""
    parameter = torch.nn.Parameter(torch.full(shape, value, **options))
    parameter.grad = torch.zeros_like(parameter)
    return parameter


def after(steps, parameter, alpha=1.5, scale=1.0, lr=1.0, seed=0, **options):
    optimizer = torch.optim.SGD([parameter], lr=lr)
    add_stable_noise(optimizer, alpha, scale, seed=seed, **options)
    for _ in range(steps):
        optimizer.step()
    return parameter.detach()


@on_each_device
@pytest.mark.parametrize("alpha", [0.3, 1.0, 1.5, 1.99, 2.0])
def test_a_kick_has_the_stable_cf(alpha, device):
    n, scale, lr = 100_000, 3.0, 0.2
    kicks = after(1, resting(n, device=device), alpha, scale, lr, layout="independent").double()
    for exponent in (0.2, 1.0):
        t = (exponent / lr) ** (1 / alpha) / scale
        assert abs((t * kicks).cos().mean() - math.exp(-exponent)) < hoeffding(n)


def test_the_tail_is_scipys():
    n, sizes = 10**6, np.array([3, 10, 30, 100])
    kicks = after(1, resting(n), layout="independent").abs().numpy()
    expected = 2 * n * levy_stable.sf(sizes, 1.5, 0)
    assert np.all(np.abs((kicks[:, None] > sizes).sum(axis=0) - expected) < 5 * np.sqrt(expected))


@pytest.mark.parametrize("alpha", [0.001, 0.5, 1.5, 1.9999])
def test_the_mixing_is_accurate_at_the_ends_of_its_uniforms(alpha, monkeypatch):
    ends = [0, 1, 2**13, 2**33, 2**53, 2**61, 2**62 - 1]
    bits = torch.cartesian_prod(torch.tensor(ends), torch.tensor(ends)).T
    halves = torch.stack([bits // 2**31, bits % 2**31], dim=-1)
    monkeypatch.setattr(torch.Tensor, "random_", lambda self, generator: self.copy_(halves))
    logs = device_log_mixing(alpha, (bits.shape[1],), torch.Generator())
    assert logs.isfinite().all()
    with mp.workdps(50):
        a = mp.mpf(alpha) / 2
        for (first, second), ours in zip(bits.T.tolist(), logs.tolist(), strict=True):
            if min(first, second) > 0 and max(first, second) <= 2**61:
                turns, e = 1 - mp.mpf(first) / 2**62, -mp.log1p(-mp.mpf(second) / 2**62)
                kanter = mp.sinpi(a * turns) / mp.sinpi(turns) ** (1 / a)
                kanter *= (mp.sinpi((1 - a) * turns) / e) ** (1 / a - 1)
                assert ours == pytest.approx(float(mp.log(2 * kanter)), rel=1e-5, abs=1e-5 / alpha)


@on_each_device
@pytest.mark.parametrize(
    ("layout", "within_a_row", "across_rows", "across_groups"),
    [("isotropic", 1, 1, 1), ("rows", 1, 0, 0), ("independent", 0, 0, 0)],
)
def test_the_layout_says_which_coordinates_share_a_mixing_variable(
    layout, within_a_row, across_rows, across_groups, device
):
    """One seed has the same Gaussians at each α, so dividing by α = 2 leaves the mixing."""

    def kicks(alpha):
        weight, bias = resting(2, 2, 2, device=device), resting(2, device=device)
        optimizer = torch.optim.SGD([{"params": [weight]}, {"params": [bias], "lr": 0.01}], lr=0.5)
        add_stable_noise(optimizer, alpha, layout=layout, seed=0)
        optimizer.step()
        unscaled = weight.flatten() / 0.5 ** (1 / alpha), bias / 0.01 ** (1 / alpha)
        return torch.cat(unscaled).detach()

    mixing = kicks(1.2) / kicks(2)
    shared = mixing[[3, 4, 8]].isclose(mixing[0], rtol=1e-5)
    assert shared.tolist() == [within_a_row, across_rows, across_groups]


@pytest.mark.slow
def test_isotropic_kicks_are_rotationally_symmetric_and_fresh_at_each_step():
    n, theta = 4000, resting(2, dtype=torch.float64)
    optimizer = torch.optim.SGD([theta], lr=1.0)
    add_stable_noise(optimizer, 0.8, seed=0)
    path = [theta.detach().numpy().copy() for _ in range(n) if not optimizer.step()]
    kicks = np.diff(path, axis=0)
    # Independent coordinates would give exp(-1.5), which is 1.7 tolerances away.
    assert abs(np.cos(kicks @ [0.6, 0.8]).mean() - math.exp(-1)) < hoeffding(n)
    sizes = np.log(np.linalg.norm(kicks, axis=1))
    for lag in (1, 256):
        assert abs(np.corrcoef(sizes[lag:], sizes[:-lag])[0, 1]) < 5 / math.sqrt(n)


@on_each_device
@in_each_layout
def test_the_path_is_continuous_at_alpha_2(layout, device):
    near, at = (after(3, resting(9, 9, device=device), a, layout=layout) for a in (2 - 1e-9, 2))
    torch.testing.assert_close(near, at, rtol=0, atol=1e-4)


@pytest.mark.parametrize("kind", [float, torch.tensor])
@pytest.mark.parametrize("name", ["SGD", "Adam", "RMSprop", "LBFGS"])
def test_each_step_is_kicked_once_at_its_own_rate(name, kind):
    theta = resting(5)
    optimizer = getattr(torch.optim, name)([theta], lr=kind(0.5))
    schedule = torch.optim.lr_scheduler.StepLR(optimizer, 1, 0.1)
    add_stable_noise(optimizer, 1.5, seed=0)
    for _ in range(2):
        assert optimizer.step(lambda: 7.0) == 7
        schedule.step()
    first, both = after(1, resting(5)), after(2, resting(5))
    expected = 0.5 ** (2 / 3) * first + 0.05 ** (2 / 3) * (both - first)
    torch.testing.assert_close(theta.detach(), expected)


def test_a_subclass_that_calls_its_parents_step_is_kicked_once():
    class Logged(torch.optim.SGD):
        def step(self):
            return super().step()

    expected = after(1, resting(5))  # torch hooks a class's step when it makes an instance
    optimizer = Logged([theta := resting(5)], lr=1.0)
    add_stable_noise(optimizer, 1.5, seed=0)
    optimizer.step()
    assert torch.equal(theta, expected)


@in_each_layout
def test_only_what_the_optimiser_trains_is_kicked(layout):
    def last_of(frozen, unused, idle):
        optimizer = torch.optim.SGD([frozen, unused, resting(0, 3)], lr=1.0)
        add_stable_noise(optimizer, 1.5, layout=layout, seed=0)
        optimizer.add_param_group({"params": [idle], "lr": 0.0})
        optimizer.step()
        optimizer.add_param_group({"params": [late := resting(3), scalar := resting()]})
        optimizer.step()
        assert late.all() and scalar and not frozen.any() and not idle.any()
        return late

    unused, used = resting(3), resting(3)
    unused.grad = None
    twins = [last_of(resting(3).requires_grad_(False), p, resting(3)) for p in (unused, used)]
    assert used.all() and not unused.any()
    assert torch.equal(*twins)


def test_a_plain_tensor_with_a_gradient_set_by_hand_is_kicked():
    theta = torch.zeros(3)
    theta.grad = torch.zeros(3)
    assert after(1, theta).all()


def test_a_complex_number_is_two_real_ones():
    complex_kicks = after(1, resting(4, dtype=torch.complex64), layout="rows")
    assert torch.equal(torch.view_as_real(complex_kicks), after(1, resting(4, 2), layout="rows"))


def test_no_scale_is_no_noise():
    assert not after(2, resting(3), scale=0).any()


@on_each_device
@in_each_layout
def test_the_seed_alone_decides_and_global_generators_are_left_alone(layout, device):
    module = torch.cuda if device == "cuda" else torch
    before, numpys = module.get_rng_state(), np.random.get_state()[1].copy()  # noqa: NPY002
    one, same, other, fresh, fresher = (
        after(2, resting(3, 3, device=device), layout=layout, seed=seed)
        for seed in (1, np.int64(1), 2, None, None)
    )
    assert torch.equal(one, same) and (one != other).all() and (fresh != fresher).all()
    assert torch.equal(before, module.get_rng_state())
    assert np.array_equal(numpys, np.random.get_state()[1])  # noqa: NPY002


def test_the_noise_is_unrelated_to_weights_drawn_with_the_same_seed():
    weights = torch.randn(10_000, generator=torch.Generator().manual_seed(5))
    assert abs(np.corrcoef(weights, after(1, resting(10_000), 2, seed=5))[0, 1]) < 0.05


@on_a_card
def test_several_devices_share_the_mixing_and_not_the_gaussians():
    def kicks(alpha):
        parameters = [resting(4), resting(4, device="cuda")]
        optimizer = torch.optim.SGD(parameters, lr=1.0)
        add_stable_noise(optimizer, alpha, seed=0)
        optimizer.step()
        return torch.cat([each.detach().cpu() for each in parameters])

    mixing = kicks(1.2) / kicks(2)
    assert mixing.isclose(mixing[0]).all() and len(kicks(2).unique()) == 8


def test_noise_is_added_once_until_it_is_removed():
    optimizer = torch.optim.SGD([theta := resting(3)], lr=1.0)
    first = add_stable_noise(optimizer, 1.5)
    with pytest.raises(ValueError, match=r"has noise already: call remove"):
        add_stable_noise(optimizer, 1.8)
    first.remove()
    optimizer.step()
    assert not theta.any()
    add_stable_noise(optimizer, 1.5, seed=0)
    first.remove()
    with pytest.raises(ValueError, match="has noise already"):
        add_stable_noise(optimizer, 1.8)
    optimizer.step()
    assert torch.equal(theta, after(1, resting(3)))


@on_each_device
@in_each_layout
@pytest.mark.parametrize("dtype", HALVES)
def test_half_precision_keeps_kicks_that_are_too_small_to_round_to(dtype, layout, device):
    gap = torch.finfo(dtype).eps  # between the numbers from 1 to 2
    half, single = (
        after(200, resting(20, 20, value=1.5, dtype=d, device=device), 2, gap / 20, layout=layout)
        for d in (dtype, torch.float32)
    )
    assert half.dtype == dtype and (single - 1.5).abs().max() > 2 * gap
    assert (half.float() - single).abs().max() <= 0.51 * gap


@on_each_device
@in_each_layout
@pytest.mark.parametrize(
    ("dtype", "alpha", "scale"),
    [
        (torch.float16, 1.5, 1e4),
        (torch.bfloat16, 0.02, 1),
        (torch.float32, 0.02, 1),
        (torch.float64, 0.001, 1),
    ],
)
def test_a_kick_that_overflows_is_an_error_and_is_not_applied(dtype, alpha, scale, layout, device):
    theta = resting(10, 10, dtype=dtype, device=device)
    with pytest.raises(OverflowError, match=rf"beyond {dtype}.* raise alpha from {alpha}"):
        after(1000, theta, alpha, scale, layout=layout)
    assert theta.isfinite().all()


def test_a_tiny_alpha_is_right_although_its_factors_leave_floating_point():
    n, alpha, lr = 100_000, 0.01, 1e-9  # the rate's factor is 1e-900, and 0 × ∞ would be NaN
    assert not after(1, resting(1000), alpha, lr=lr, layout="independent").any()
    alpha, lr = 0.05, 1e-3
    kicks = after(1, resting(n, dtype=torch.float64), alpha, lr=lr, layout="independent")
    assert abs((1e60 * kicks).cos().mean() - math.exp(-1)) < hoeffding(n)


def test_a_parameter_that_has_diverged_is_not_blamed_on_the_noise():
    assert after(2, resting(3, value=math.nan), layout="rows").isnan().all()


def training(layout, dtype, device, seed):
    theta = resting(4, 3, value=1.0, dtype=dtype, device=device)
    optimizer = torch.optim.SGD([theta], lr=0.1, momentum=0.5, weight_decay=0.1)
    return theta, optimizer, add_stable_noise(optimizer, 1.7, 0.01, layout=layout, seed=seed)


@on_each_device
@in_each_layout
@pytest.mark.parametrize(("dtype", "stop"), [(torch.float32, 0), (torch.bfloat16, 254)])
def test_a_run_resumes_bit_for_bit_from_a_file(dtype, stop, layout, device):
    theta, optimizer, noise = training(layout, dtype, device, None)
    for _ in range(stop):
        optimizer.step()
    saved = theta.detach().clone(), copy.deepcopy(optimizer.state_dict()), noise.state_dict()
    for _ in range(5):
        optimizer.step()
    torch.save(saved, file := io.BytesIO())  # later steps must not have changed the noise's state
    states = torch.load(io.BytesIO(file.getvalue()), weights_only=True, map_location=device)

    resumed, optimizer, noise = training(layout, dtype, device, 1)
    for _ in range(2):  # the second time, it rewinds a noise that has run
        resumed.detach().copy_(states[0])
        optimizer.load_state_dict(copy.deepcopy(states[1]))
        noise.load_state_dict(states[2])
        for _ in range(5):
            optimizer.step()
        assert torch.equal(resumed, theta)


@pytest.mark.parametrize(
    ("shapes", "options", "message"),
    [
        ([3], {"alpha": 1.6}, r"has alpha = 1.6, .* noise has alpha = 1.5"),
        ([3], {"scale": 2}, "scale = 2.0"),
        ([3], {"layout": "rows"}, "layout = rows"),
        ([4], {}, r"shape \[4\], where .* shape \[3\]"),
        ([3, 2], {}, r"shape \[2\], where this noise has no more"),
    ],
)
def test_a_state_that_does_not_match_is_refused_and_changes_nothing(shapes, options, message):
    theirs = torch.optim.SGD([resting(n) for n in shapes], lr=1.0)
    state = add_stable_noise(theirs, **{"alpha": 1.5} | options).state_dict()
    optimizer = torch.optim.SGD([theta := resting(3)], lr=1.0)
    noise = add_stable_noise(optimizer, 1.5, seed=0)
    with pytest.raises(ValueError, match=message):
        noise.load_state_dict(state)
    with pytest.raises(ValueError, match="own state_dict"):
        noise.load_state_dict(optimizer.state_dict())
    with pytest.raises(ValueError, match="format 2: upgrade"):
        noise.load_state_dict(noise.state_dict() | {"format": 2})
    optimizer.step()
    assert torch.equal(theta, after(1, resting(3)))


@pytest.mark.parametrize(
    ("name", "value"),
    [
        *[("alpha", value) for value in (0, 2.1, math.nan, "1.5")],
        *[("scale", -1), ("scale", math.inf), ("layout", "row"), ("seed", -1), ("seed", 0.5)],
        ("optimizer", torch.nn.Identity()),
        ("model", {}),
    ],
)
def test_a_bad_argument_is_named_and_attaches_nothing(name, value):
    optimizer = torch.optim.SGD([resting(3)], lr=1.0)
    with pytest.raises(ValueError, match=f"^{name} must be"):
        add_stable_noise(**{"optimizer": optimizer, "alpha": 1.5, name: value})
    add_stable_noise(optimizer, 1.5)


@pytest.mark.parametrize("lr", [None, -0.1, math.nan])
def test_a_bad_rate_is_refused_before_the_step(lr):
    optimizer = torch.optim.SGD([theta := resting(3, value=1.0)], lr=1.0, weight_decay=1)
    add_stable_noise(optimizer, 1.5)
    optimizer.param_groups[0]["lr"] = lr
    with pytest.raises(ValueError, match="lr must be"):
        optimizer.step()
    assert (theta == 1).all()


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda run: pickle.loads(pickle.dumps(run))])
@pytest.mark.parametrize("is_removed", [False, True])
def test_a_copy_of_a_run_goes_on_as_the_run_does(clone, is_removed):
    _, optimizer, noise = run = training("rows", torch.float32, "cpu", 0)
    optimizer.step()
    if is_removed:
        noise.remove()
    twin = clone(run)
    copy.copy(noise)  # which shares the optimiser, and must not double its noise
    for theta, optimizer, _ in (run, twin):
        theta.grad = torch.zeros_like(theta)
        optimizer.step()
    assert torch.equal(run[0], twin[0])


def test_a_step_that_clears_the_gradients_still_kicks():
    optimizer = torch.optim.SGD([theta := resting(3)], lr=1.0)
    optimizer.register_step_post_hook(lambda optimizer, *_: optimizer.zero_grad())
    add_stable_noise(optimizer, 1.5, seed=0)
    optimizer.step()
    assert torch.equal(theta, after(1, resting(3)))
