from itertools import islice

import numpy as np
import pytest
import torch
from chapters import functions_of

import heavystab as hs
from heavystab.studies import minibatch
from heavystab.theory import kesten


def test_each_chain_is_torchs_sgd_on_its_batches():
    data = minibatch.Regression.draw(50, 3, np.random.default_rng(0))
    X, y, rng = torch.from_numpy(data.X), torch.from_numpy(data.y), np.random.default_rng(1)
    theta = torch.zeros(3, dtype=torch.float64, requires_grad=True)
    optimiser = torch.optim.SGD([theta], lr=0.3)
    for chains in islice(minibatch.iterates(data, 0.3, 4, chains=6, seed=1), 20):
        batch = rng.integers(50, size=(6, 4))[2]
        optimiser.zero_grad()
        ((X[batch] @ theta - y[batch]) ** 2 / 2).mean().backward()
        optimiser.step()
        assert chains[2] == pytest.approx(theta.detach().numpy())


@pytest.mark.parametrize(("eta", "b", "d"), [(0.85, 4, 5), (0.092, 1, 20), (1.2, 2, 1)])
def test_the_predicted_index_solves_its_equation_on_real_batches(eta, b, d):
    rows = np.random.default_rng(0).standard_normal((200_000, b, d))
    images = np.eye(d)[0] - eta / b * np.einsum("kbd,kb->kd", rows, rows[:, :, 0])
    powers = np.linalg.norm(images, axis=1) ** (alpha := kesten.predicted_index(eta, b, d))
    assert alpha > 0.2 and abs(powers.mean() - 1) < 5 * powers.std() / np.sqrt(len(powers))


@pytest.mark.parametrize(("b", "d"), [(1, 1), (4, 5), (50, 100)])
def test_the_index_is_two_where_the_variance_is_lost(b, d):
    critical = kesten.critical_step(b, d)
    assert kesten.predicted_index(critical, b, d) == pytest.approx(2, abs=1e-4)
    assert kesten.predicted_index(10 * critical, b, d) == 0


def test_simulated_tails_follow_the_theory():
    table, _ = minibatch.emerging_tails(np.array([0.82]), 4, 5, 10_000, seed=0)
    assert table["hill"][0] == pytest.approx(table["predicted"][0], rel=4 / np.sqrt(100))


def test_at_a_small_step_sgd_has_the_proxys_stability():
    runs = minibatch.against_proxy(np.array([0.1]), 4, 5, n=200, sets=3, chains=500, seed=0)
    assert ((runs["stability"] - runs["proxy_stability"]).abs() < 5 * runs["floor"]).all()
    assert (runs["floor"] < runs["stability"] / 10).all()


def test_the_gap_that_each_proxy_adds_is_that_of_the_librarys_law():
    chapter = functions_of("07")
    train = minibatch.Regression.draw(20, 3, np.random.default_rng(0))
    X, y = train.pair
    gradients = (X @ np.linalg.pinv(X) @ y - y)[:, None] * X
    in_training = np.sum(X @ chapter.covariance(X, y, 0.2, 4) * X, axis=1).mean()
    expected = []
    for noise in (1, np.linalg.cholesky(np.cov(gradients.T))):
        law = hs.HeavyTailedSGD(2, noise).law(X)
        on_fresh_rows = law.loss(np.eye(3), p=2).sum()
        expected.append(in_training * (on_fresh_rows / law.loss(X, p=2).mean() - 1))
    assert chapter.added_gaps(train, 0.2, 4)[1:] == pytest.approx(expected)


def test_a_step_that_is_too_large_is_named_as_the_cause():
    with pytest.raises(ValueError, match="is too large for b = 4 and d = 10: SGD diverges"):
        minibatch.emerging_tails(np.array([0.9]), 4, 10, chains=100, seed=0)
    with pytest.raises(ValueError, match=r"is too large for b = 4 and d = 5: .* has no mean"):
        minibatch.against_proxy(np.array([0.9]), 4, 5, n=200, sets=1, chains=10, seed=0)
