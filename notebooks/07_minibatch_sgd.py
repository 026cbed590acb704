# %% [markdown]
# # 7. Real minibatch SGD
#
# *Is the stable SDE a fair stand-in for SGD?* The paper takes it as a *proxy*, and does not test
# that on least squares. We do, with real minibatches and no added noise. **This whole chapter goes
# beyond the paper.**
#
# The prose describes the default parameters. With fewer chains or data sets, the results are
# noisier and may not bear it out.

# %%
import numpy as np
from scipy import linalg, special, stats

import heavystab as hs
from heavystab import notebook as nb
from heavystab.studies.minibatch import Regression, against_proxy, emerging_tails, iterates, settled
from heavystab.theory.kesten import critical_step, predicted_index

parameters = nb.Parameters(names="samples repeats seed")

# %% tags=["parameters"]
samples = 20_000  # how many chains give each tail index
repeats = 12  # on how many data sets to compare SGD with the proxy
seed = 0  # the seed of every random draw

# %% tags=["hide-input"]
samples, repeats, seed = parameters.values(globals())

# %% [markdown]
# ## Where heavy tails come from
#
# Our rows are standard Gaussian in $d = 5$ dimensions, and a batch has $b = 4$ of them. The labels
# are standard Gaussian noise, so the true parameter is zero. Nothing here has a heavy tail. The
# library runs many *chains*, or independent runs, of this algorithm at once.


# %%
def minibatch_sgd(
    X: np.ndarray, y: np.ndarray, eta: float, b: int, steps: int, seed: int
) -> np.ndarray:
    """The last iterate of SGD on least squares, with batches drawn with replacement."""
    rng = np.random.default_rng(seed)
    theta = np.zeros(X.shape[1])
    for _ in range(steps):
        batch = rng.integers(len(X), size=b)
        theta = theta - eta * X[batch].T @ (X[batch] @ theta - y[batch]) / b
    return theta


b = 4
d = 5
limit = 2 * b / (d + b - 1)  # roughly the step at which SGD diverges, which is 1 here
data = Regression.draw(200, d, np.random.default_rng(seed))
step = limit * 0.5
chain = iterates(data, step, b, chains=1, seed=seed)
for _ in range(100):
    library = next(chain)
print("ours         ", minibatch_sgd(data.X, data.y, step, b, steps=100, seed=seed).round(4))
print("the library's", library[0].round(4))

# %% [markdown]
# Write $H$ for a batch's $X^\top X/b$, and $\xi$ for its $X^\top y/b$. One step is
#
# $$
# \theta_{k+1} = (I - \eta H_k)\,\theta_k + \eta\,\xi_k .
# $$
#
# Unlike the proxy's, this noise *multiplies* the iterate. Most steps shrink it, but a run of
# unlucky batches stretches it. Suppose that each batch is unlucky with the chance $c$, and then
# stretches the iterate by a factor $g$. A run of $j$ unlucky batches has the chance $c^j$, and
# stretches the iterate by $z = g^j$. That chance equals $z^{\log c/\log g}$, so the tail follows a
# power law.
#
# <div class="alert alert-info" style="color: #222">
#
# **The tail index of SGD (Gürbüzbalaban, Şimşekli and Zhu)**
#
# With fresh Gaussian batches, and a step small enough for a stationary law to exist,
# $\mathbb{P}(\|\theta\| > z)$ is of order $z^{-\alpha}$. For a unit vector $e_1$, this
# $\alpha > 0$ solves
#
# $$
# h(\alpha) = \mathbb{E}\,\|(I - \eta H)\,e_1\|^\alpha = 1 .
# $$
#
# The variance is infinite from $\eta = 2b/(d + b + 1)$ on.
#
# </div>
#
# **Why.** Far out, $\xi$ is negligible. By rotational symmetry, a step then multiplies
# $\|\theta\|$ by an independent copy of $\rho = \|(I - \eta H)e_1\|$. That turns a tail
# $z^{-\alpha}$ into $\mathbb{E}\,(z/\rho)^{-\alpha} = h(\alpha)\,z^{-\alpha}$, so a stationary
# tail needs $h(\alpha) = 1$. This $\alpha$ can exceed 2.
#
# The library solves that equation by quadrature. We check its roots on real batches.


# %%
def h(alpha: float, eta: float, batches: np.ndarray) -> float:
    """The mean of ‖(I − ηH)e₁‖^α, over batches of shape (count, b, d)."""
    _, b, d = batches.shape
    H_e1 = (batches * batches[:, :, :1]).sum(axis=1) / b
    return np.mean(np.linalg.norm(np.eye(d)[0] - eta * H_e1, axis=1) ** alpha)


batches = np.random.default_rng(seed).standard_normal((100_000, b, d))
for eta in limit * np.array([0.7, 0.8, 0.9]):
    root = predicted_index(eta, b, d)
    print(f"η = {eta:.3g}: the predicted α is {root:.2f}, where h = {h(root, eta, batches):.2f}")

# %% [markdown]
# We run chains on 200,000 rows, so that batches are nearly fresh. [Hill's
# estimator](appendix_i_tail_index.ipynb#Bias-and-coverage) reads the index off the largest values,
# and a test of fit asks whether the law is a stable one.

# %%
etas = limit * np.array([0.5, 0.6, 0.7, 0.75, 0.8, 0.85, 0.9])
tails, distances = emerging_tails(etas, b, d, samples, seed)
curve_etas = np.linspace(min(etas), max(etas), 15)
predicted = [predicted_index(eta, b, d) for eta in curve_etas]

# %% tags=["hide-input"]
fig, (left, right) = nb.figure(2)
for k in range(0, len(etas), 2):
    left.ecdf(distances[k], complementary=True, compress=True, label=f"η = {etas[k]:.3g}")
left.set(xscale="log", yscale="log", xlim=(0.3, 1e3), xlabel="z", ylabel="P(‖θ‖ > z)")
right.plot(curve_etas, predicted, "k", label="predicted")
right.plot(etas, tails["hill"], "o", label="Hill, with 95% interval")
right.vlines(etas, tails["low"], tails["high"])
right.axhline(2, color="0.7", linewidth=1, label="no variance below this")
right.set(xlabel="step size η", ylabel="tail index")
left.legend()
right.legend()
nb.show(fig, "Tails straighten into power laws as η grows, with the predicted index.")
print("Hill's estimates:", tails["hill"].round(1).tolist())
print(f"A stable law passes the test of fit at {tails['stable'].sum()} of {len(etas)} steps.")

# %% [markdown]
# Heavy tails emerge from Gaussian data, at about the predicted index, but at none of these steps is
# the law a stable one. Where the tail is light, Hill's estimate strays from the prediction, because
# the power law only sets in beyond the largest values in our sample.
#
# ## The covariance, exactly
#
# On a fixed training set we can do without simulation, for as long as the variance is finite. Let
# $\theta^*$ be the least-squares solution, and $r_i$ its residual at the row $x_i$.
#
# <div class="alert alert-info" style="color: #222">
#
# **The stationary covariance of SGD (standard; proved)**
#
# Draw batches of $b$ rows with replacement. If the stationary law has a covariance $Q$, then its
# mean is $\theta^*$, and $Q$ solves the linear equation
#
# $$
# \begin{aligned}
# &AQ + QA - \eta\,(1 - 1/b)\,AQA \\
# &\quad = \frac{\eta}{bn}\sum_i \big(r_i^2 + x_i^\top Qx_i\big)\,x_ix_i^\top .
# \end{aligned}
# $$
#
# **Proof.** Put $e = \theta - \theta^*$. The gradient at row $i$ is $(x_i^\top e + r_i)\,x_i$, and
# its mean over the rows is $Ae$, because the residuals of least squares satisfy
# $\sum_i r_ix_i = 0$. So a step multiplies the mean of $e$ by $I - \eta A$, and in the stationary
# law that mean is 0.
#
# A batch's gradient $g$ is a mean of $b$ independent gradients. Hence $\mathbb{E}\,gg^\top$ is
# $(1 - 1/b)\,AQA$, plus $1/b$ times the second moment of one row's gradient. That moment is the
# mean of $(r_i^2 + x_i^\top Qx_i)\,x_ix_i^\top$, since the cross term vanishes when $e$ has the
# mean 0. Now ask that $e - \eta g$ has the covariance $Q$ again, and divide by $\eta$. ∎
#
# </div>
#
# The code writes $Q$ as a vector of $d^2$ numbers, so that the equation becomes one matrix. We
# check its solution against chains.


# %%
def covariance(X: np.ndarray, y: np.ndarray, eta: float, b: int) -> np.ndarray:
    """SGD's stationary covariance Q, which is infinite if the step is too large."""
    n, d = X.shape
    A = X.T @ X / n
    residuals = X @ np.linalg.lstsq(X, y)[0] - y
    outer = np.array([np.outer(x, x).ravel() for x in X])
    pull = np.kron(A, np.eye(d)) + np.kron(np.eye(d), A) - eta * (1 - 1 / b) * np.kron(A, A)
    operator = pull - eta / (b * n) * outer.T @ outer
    if np.linalg.eigvalsh(operator).min() <= 0:
        return np.full((d, d), np.inf)
    source = eta / (b * n) * residuals**2 @ outer
    return np.linalg.solve(operator, source).reshape(d, d)


rows = []
for eta in limit * np.array([0.1, 0.3, 0.6]):
    thetas = settled(data, eta, b, chains=samples, seed=seed)[:, 0]
    exact = covariance(data.X, data.y, eta, b)
    simulated = np.cov(thetas.T)
    with np.errstate(invalid="ignore"):  # an infinite Q has no relative error
        error = np.linalg.norm(simulated - exact) / np.linalg.norm(exact)
    rows.append([eta, np.trace(exact), np.trace(simulated), error])
headings = ["η", "trace of Q", "that of the chains", "relative error, over all entries"]
nb.table((dict(zip(headings, row, strict=True)) for row in rows), digits=2)

# %% [markdown]
# The squared loss at a row $x$ is that of $\theta^*$, plus $x^\top Qx$. So $Q$ gives SGD's gap and
# stability for that loss exactly. For the paper's loss $|\theta^\top x - y|$ we need more than the
# covariance, and we approximate the law by the Gaussian with the mean $\theta^*$ and the
# covariance $Q$.
#
# We check our formula for a Gaussian's loss on the SDE at $\alpha = 2$ and $\Sigma = I$, whose
# covariance is $A^{-1}$.


# %%
def gaussian_loss(centre: np.ndarray, cov: np.ndarray, X: np.ndarray, y: np.ndarray) -> float:
    """The mean over the rows of E|θ·x − y|, for a Gaussian θ."""
    mean = X @ centre - y
    sd = np.sqrt(np.sum(X @ cov * X, axis=1))
    z = mean / (np.sqrt(2) * sd)
    return np.mean(np.sqrt(2 / np.pi) * sd * np.exp(-(z**2)) + mean * special.erf(z))


def predictions(train: Regression, test: Regression, eta: float, b: int) -> dict[str, float]:
    """The gap of the Gaussian with SGD's covariance."""
    centre = np.linalg.lstsq(train.X, train.y)[0]
    Q = covariance(train.X, train.y, eta, b)
    if np.isinf(Q).any():
        return {"predicted_gap": np.nan}
    test_loss = gaussian_loss(centre, Q, test.X, test.y)
    train_loss = gaussian_loss(centre, Q, train.X, train.y)
    return {"predicted_gap": test_loss - train_loss}


law = hs.HeavyTailedSGD(2).law(data.X, data.y)
A = data.X.T @ data.X / len(data.X)
print(f"ours          {gaussian_loss(law.centre, np.linalg.inv(A), data.X, data.y):.6f}")
print(f"the library's {law.loss(data.X, data.y).mean():.6f}")

# %% [markdown]
# ## SGD beside its proxy
#
# We compare SGD with the paper's proxy on training sets of 200 rows. The proxy is the stationary
# SDE with SGD's predicted $\alpha$, capped at 2. For now we make its noise *isotropic*: $\Sigma$ is
# the multiple of $I$ that gives it SGD's median distance from $\theta^*$.
#
# We replace one row of each training set, and take the greatest change in
# $\mathbb{E}|\theta^\top x - y|$ over 500 test rows as the stability. The same rows give the gap.
# The proxy's values are exact. SGD's are averages over 20,000 iterates, with the same batches on
# both neighbours. Comparing two halves of those iterates gives a *floor*: the change that sampling
# error alone would show.
#
# The gap varies far more between training sets than between methods. So we plot *paired*
# differences: on each training set, we subtract the proxy's gap.

# %%
proxy_etas = limit * np.array([0.1, 0.3, 0.5, 0.6, 0.7, 0.82])
runs = against_proxy(
    proxy_etas, b, d, n=200, sets=repeats, chains=500, seed=seed, more_columns=predictions
)
runs["difference"] = runs["gap"] - runs["proxy_gap"]
runs["predicted_difference"] = runs["predicted_gap"] - runs["proxy_gap"]
by_eta = runs.groupby("eta")
middle = by_eta.median()

# %% tags=["hide-input"]
fig, (left, right) = nb.figure(2)
left.semilogy(middle.index, middle["proxy_stability"], color="black", label="the isotropic proxy")
left.plot(middle.index, middle["stability"], "o", color="C0", label="SGD")
left.vlines(middle.index, *(by_eta["stability"].quantile(q) for q in (0.25, 0.75)))
left.plot(middle.index, middle["floor"], ":", color="0.5", label="floor")
left.set(xlabel="step size η", ylabel="stability (lower is more stable)")

has_covariance = middle[middle.index < critical_step(b, d)]
right.axhline(0, color="black")
right.plot(has_covariance["predicted_difference"], color="C1", label="predicted from Q")
right.plot(middle["difference"], "o", color="C0")
right.vlines(middle.index, *(by_eta["difference"].quantile(q) for q in (0.25, 0.75)))
right.set(xlabel="step size η", ylabel="gap − the proxy's gap")
fig.suptitle(f"Medians of {repeats} training sets, with SGD's quartiles", size=10)
nb.legend_below(right)
nb.show(fig, "At large steps SGD's gap falls below the proxy's, as the exact covariance predicts.")
headings = {
    "eta": "η",
    "alpha": "proxy's α",
    "stability": "SGD's stability",
    "floor": "floor",
    "proxy_stability": "proxy's stability",
    "gap": "SGD's gap",
    "proxy_gap": "proxy's gap",
}
nb.table(middle.reset_index()[list(headings)].rename(columns=headings), digits=2)

# %% [markdown]
# **For small steps the isotropic proxy holds.** It gives SGD's stability and gap closely. **For
# large steps it does not.** SGD's gap falls below the proxy's, well before the variance is lost.
# The Gaussian with the covariance $Q$ predicts that fall, so heavy tails are not needed to explain
# it. The prediction overshoots near the step at which the variance turns infinite, where the law is
# far from Gaussian. At the last step there is no covariance, and SGD's stability is too near its
# floor to be measured.
#
# ## The shape of the noise
#
# With isotropic noise, the SDE spreads least where the training rows are largest, since the
# gradient pulls hardest there. But SGD's noise comes from those same rows, and is strongest there.
# The paper allows any matrix $\Sigma$. So we also try one for which $\Sigma\Sigma^\top$ is in
# proportion to the covariance of the rows' gradients at $\theta^*$.
#
# We take $d = 16$, $n = 64$ and the squared loss, which needs no simulation. At $\alpha = 2$ the
# SDE's covariance $V$ solves $AV + VA = 2\Sigma\Sigma^\top$. A fresh row has the covariance $I$, so
# the noise adds $\operatorname{tr}(V(I - A))$ to the gap. We scale both proxies to have SGD's
# training loss.


# %%
def added_gaps(train: Regression, eta: float, b: int) -> list[float]:
    """What the noise adds to the squared loss's gap: SGD's, isotropic noise, and a matrix Σ."""
    X, y = train.pair
    n, d = X.shape
    A = X.T @ X / n
    Q = covariance(X, y, eta, b)
    residuals = X @ np.linalg.lstsq(X, y)[0] - y
    gradients = residuals[:, None] * X
    covariances = [Q]
    for shape in (np.eye(d), gradients.T @ gradients / n):  # Σ @ Σ.T, up to a factor
        V = linalg.solve_continuous_lyapunov(A, 2 * shape)
        covariances.append(V * np.trace(Q @ A) / np.trace(V @ A))
    return [np.trace(each - each @ A) for each in covariances]


def summary(eta: float, sets: list[Regression]) -> dict:
    """The mean of each added gap, and the share of the isotropic error that Σ removes."""
    added = np.array([added_gaps(train, eta, b) for train in sets])
    means = added.mean(axis=0)
    margins = stats.t.ppf(0.975, len(added) - 1) * stats.sem(added)
    row = {"η": eta}
    for k, name in enumerate(["SGD", "isotropic noise", "a matrix Σ"]):
        row[f"{name} adds"] = f"{means[k]:+.3f} ± {margins[k]:.3f}"
    isotropic_error, matrix_error = np.abs(means[1:] - means[0])
    return row | {"error removed": f"{1 - matrix_error / isotropic_error:.0%}"}


wide_d = 16
wide_etas = critical_step(b, wide_d) / critical_step(4, 16) * np.array([0.1, 0.2, 0.25])
generator = np.random.default_rng(seed)
drawn = [Regression.draw(4 * wide_d, wide_d, generator) for _ in range(50)]
largest = max(wide_etas)
wide_sets = [each for each in drawn if np.isfinite(covariance(*each.pair, largest, b)).all()]
print(f"At η = {largest:.3g}, SGD has a covariance on {len(wide_sets)} of {len(drawn)} sets.")
if len(wide_sets) > 1:
    nb.table(summary(eta, wide_sets) for eta in wide_etas)

# %% [markdown]
# These are means over those training sets, with 95% intervals. **Isotropic noise widens the gap,
# and SGD does not. A matrix $\Sigma$ removes about nine tenths of that error.** So most of the
# fault lies in the choice of $\Sigma$, and not in the paper's model.
#
# ## What to remember
#
# - SGD makes its own heavy tails, through multiplicative noise. At the steps that we tried, its law
#   was not a stable one.
# - Its step moves $\alpha$ and the scale together. To [find the cause](10_causes.ipynb) of an
#   effect, we must move $\alpha$ alone.
# - With five features, the isotropic proxy was accurate at small steps. With sixteen, it needed a
#   matrix $\Sigma$ to come close to SGD's gap.
#
# **What we have not shown** is that the paper's bounds cover that proxy. Its $\Sigma$ depends on
# the data, and the paper gives both neighbours the same one. We tried it at one size, and only at
# $\alpha = 2$. Our tail index is that of fresh batches. [Pavasovic, Durmus and
# Şimşekli](https://arxiv.org/abs/2310.18455) show that the tails on a finite training set approach
# those of fresh batches as the set grows.

# %% [markdown]
# ## Exercises
#
# **1. Derive** (medium). Show that $h(2) = 1 - 2\eta + \eta^2(d + b + 1)/b$.
#
# <details><summary>Solution</summary>
#
# Expand the square, and use $\mathbb{E}H = I$. Now $He_1$ is the mean of $b$ independent vectors
# $x\,(x^\top e_1)$, one for each row $x$. Each has the mean $e_1$ and the mean square $d + 2$. So
# that of $He_1$ is $1 + (d + 1)/b$. Solving $h(2) = 1$ gives the step at which the variance turns
# infinite.
#
# </details>

# %% [markdown]
# **2. Compute** (medium). Is the index a function of $\eta/b$ alone? Hold $\eta/b = 0.2$ and
# $d = 5$, and find the positive root of $h(\alpha) = 1$ on random batches of 2 rows and of 3.
#
# <details><summary>Solution</summary>
#
# No. At a fixed ratio, a larger batch means a larger step, and the tails get heavier until SGD
# diverges. The ratio is a good guide only while $b$ is much smaller than $d$.
#
# ```python
# from scipy import optimize
#
#
# def positive_root(eta: float, batches: np.ndarray) -> float:
#     return optimize.brentq(lambda alpha: h(alpha, eta, batches) - 1, 1, 9, xtol=1e-3)
#
#
# roots = [positive_root(0.4, twos), positive_root(0.6, threes)]
# ```
#
# **Answer:** 4.33, 3.08
#
# </details>

# %% tags=["exercise"]
rng = np.random.default_rng(0)
twos = rng.standard_normal((100_000, 2, 5))
threes = rng.standard_normal((100_000, 3, 5))
# Your answer: the index for b = 2 and for b = 3, as a list of two.
roots = ...

nb.check(roots, "7.2")

# %% [markdown]
# **3. Find the faulty step** (medium). "The mean $\mathbb{E}(I - \eta H) = (1 - \eta)I$ is a
# contraction for every $\eta < 2$. So SGD does not diverge at those steps."
#
# <details><summary>Solution</summary>
#
# That controls the mean of the iterate only. Its size is multiplied by a random factor at each
# step, and stays bounded in law only if the *logarithm* of that factor has a negative mean. Here
# that fails just below $\eta = 1$.
#
# </details>
