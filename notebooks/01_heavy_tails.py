# ---
# jupyter:
#   jupytext:
#     formats: ipynb,py:percent
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # Heavy tails
#
# *What is left of the central limit theorem when the noise has no variance, and what does SGD do
# then?* This chapter covers Sections 1 and 2 of the paper, and runs in a few seconds.
#
# The usual picture of SGD is gradient descent plus Gaussian noise. The argument for it is that a
# minibatch gradient is an average, and averages are nearly Gaussian. That needs a finite variance.
# Yet with a large step or a small batch, the iterates of SGD can have power-law tails, even on
# linear regression with Gaussian data (Gürbüzbalaban, Şimşekli and Zhu,
# [The Heavy-Tail Phenomenon in SGD](https://arxiv.org/abs/2006.04740)). The paper therefore
# replaces the Gaussian by its heavy-tailed relatives, the stable laws. We meet them as numbers, as
# vectors and as paths, and then let them drive gradient descent.
#
# In the code, `hs` is the [heavystab module](../book/api.md), and `nb` holds the book's helpers for
# figures and tables. We write each idea out in a few lines, see that `hs` agrees, and then use
# `hs`.

# %% tags=["hide-input"]
import numpy as np
from scipy.stats import levy_stable

import heavystab as hs
from heavystab import notebook as nb

parameters = nb.Parameters("alpha seed")

# %% tags=["parameters"]
alpha = 1.5  # the tail index of the running example, in (0, 2]
seed = 0

# %% tags=["hide-input"]
alpha, seed = parameters.read(globals()).values()
rng = np.random.default_rng(seed)

# %% [markdown]
# ## Stable laws
#
# The sum of $k$ independent centred Gaussians is the same Gaussian, stretched by $k^{1/2}$. Which
# other laws keep their shape when we add them? The *characteristic function*
# $\psi(u) = \mathbb{E}\,e^{iuZ}$, or *cf*, answers this best. It determines the law, it exists
# however heavy the tails are, and it turns a sum of independent variables into a product.
#
# <div class="alert alert-info">
#
# **Definition: symmetric stable law**
#
# $Z$ is symmetric $\alpha$-stable, with *tail index* $0 < \alpha \le 2$ and *scale* $s$, if
#
# $$
# \mathbb{E}\, e^{iuZ} = \exp\left(-|su|^\alpha\right).
# $$
#
# </div>
#
# The $k$th power of this function has the same form, with scale $k^{1/\alpha} s$. So a sum of $k$
# copies is one copy stretched by $k^{1/\alpha}$. More generally, *independent terms add their
# scales to the power $\alpha$*, just as Gaussians add their variances. Nearly every calculation in
# this book is that rule again.
#
# At $\alpha = 1$ we get the Cauchy law. At $\alpha = 2$ we get the Gaussian, with variance $2s^2$:
# mind the 2. Between them the density has no elementary formula, so we ask SciPy for it. Expect
# similar middles and very different tails.

# %%
z, far = np.linspace(0, 5, 41), np.geomspace(0.5, 100, 30)
fig, (middle, tail) = nb.figure(2)
for index, line in ((2.0, ":"), (1.9, "-"), (1.5, "-"), (1.1, "-")):
    half, style = levy_stable.pdf(z, index, 0), {"color": nb.colour(index), "linestyle": line}
    middle.plot(np.r_[-z[::-1], z], np.r_[half[::-1], half], label=f"α = {index}", **style)
    tail.loglog(far, 2 * levy_stable.sf(far, index, 0), **style)
middle.set(xlabel="z", ylabel="density")
tail.set(xlabel="z", ylabel="P(|Z| > z)", ylim=(1e-5, 1))
middle.legend()
nb.show(fig, "Four stable densities look alike, but only the Gaussian tail falls off a cliff.")

# %% [markdown]
# On logarithmic axes, each tail but the Gaussian's becomes a line of slope $-\alpha$:
# $\mathbb{P}(|Z| > z)$ is of order $z^{-\alpha}$. Even $\alpha = 1.9$, which hugs the Gaussian on
# the left, has such a tail. **Smaller $\alpha$ means heavier tails.**
#
# Though the density has no formula, a draw has one. It takes a uniform angle and an exponential
# number. A symmetric law has a real cf, so we test draws by the mean of $\cos(uZ)$.


# %%
def stable_numbers(alpha: float, size: int, rng: np.random.Generator) -> np.ndarray:
    """Draws of scale 1, by the formula of Chambers, Mallows and Stuck."""
    angle = rng.uniform(-np.pi / 2, np.pi / 2, size)
    exponential = rng.standard_exponential(size)
    spread = (np.cos((1 - alpha) * angle) / exponential) ** ((1 - alpha) / alpha)
    return np.sin(alpha * angle) / np.cos(angle) ** (1 / alpha) * spread


ours, library = stable_numbers(alpha, 200_000, rng), hs.sample_stable(alpha, 200_000, rng=rng)
nb.table(
    {
        "u": u,
        "exp(−u^α)": np.exp(-(u**alpha)),
        "our draws": np.cos(u * ours).mean(),
        "hs.sample_stable": np.cos(u * library).mean(),
    }
    for u in (0.5, 1.0, 2.0)
)

# %% [markdown]
# Both samplers have the right cf, up to a sampling error of about 0.002.
#
# Stable laws also *attract*. For $\alpha < 2$, symmetric terms of any law with a $z^{-\alpha}$
# tail, added up and divided by $k^{1/\alpha}$, tend to an $\alpha$-stable law. This generalised
# central limit theorem makes them the natural model of heavy-tailed noise. Let us check the rule
# for sums: each row below should match $e^{-1} \approx 0.37$, the value of $\psi(1)$.

# %%
terms = hs.sample_stable(alpha, (100, 40_000), rng=rng)
nb.table(
    {"terms k": k, "mean of cos(sum / k^(1/α))": np.cos(terms[:k].sum(0) / k ** (1 / alpha)).mean()}
    for k in (1, 10, 100)
)

# %% [markdown]
# ## Which moments exist
#
# A tail of order $z^{-\alpha}$ can carry a power $|Z|^p$ only if $p < \alpha$.
#
# <div class="alert alert-info">
#
# **Moments of a stable law**
#
# For $0 < p < \alpha$, $\mathbb{E}|Z|^p = C s^p$, with
#
# $$
# C = \frac{2^p\,\Gamma\left(\frac{p+1}{2}\right)\Gamma\left(1 - \frac{p}{\alpha}\right)}
# {\sqrt{\pi}\;\Gamma\left(1 - \frac{p}{2}\right)}.
# $$
#
# If $\alpha < 2$, every moment of order $p \ge \alpha$ is infinite, the variance among them. At
# $\alpha = 2$ the two factors $\Gamma(1 - p/2)$ cancel, and all moments are finite.
#
# </div>
#
# The [next chapter](02_fourier_stability.ipynb) derives $C$. Here is what an infinite moment looks
# like. We follow the running mean of a low power and of the square, on three sequences of draws.

# %%
draws = np.abs(hs.sample_stable(alpha, (100_000, 3), rng=rng))
count = np.unique(np.geomspace(10, len(draws), 400).astype(int))
fig, axes = nb.figure(2)
for ax, p in zip(axes, (alpha / 3, 2), strict=True):
    ax.loglog(count, np.cumsum(draws**p, axis=0)[count - 1] / count[:, None], linewidth=1)
    ax.set(xlabel="draws", title=f"Running mean of |Z|^{p:.2g}")
axes[0].set_yscale("linear")
axes[0].axhline(hs.abs_moment(alpha / 3, alpha), color="black", label="exact")
axes[0].legend()
nb.show(fig, "Running means of a low power settle on the exact moment; those of the square jump.")
nb.table({"p": p, "exact moment": hs.abs_moment(p, alpha)} for p in (alpha / 3, 2.0))

# %% [markdown]
# The low power settles. The mean square never does: sooner or later one draw outweighs all that
# came before. Keep this picture in mind, because the squared loss will behave in the same way. It
# is also why we check formulas on bounded statistics such as $\cos(uZ)$. An error bar built from a
# sample variance means nothing when the true variance is infinite.
#
# ## Stable vectors
#
# The paper's noise in $\mathbb{R}^d$ is *rotationally symmetric*:
# $\mathbb{E}\,e^{i u^\top S} = \exp(-\|u\|^\alpha)$. For a Gaussian, that is the same as having
# independent coordinates. For $\alpha < 2$ it is not.
#
# To draw such a vector, let $S = \sqrt{W} N$. Here $N$ is a standard Gaussian vector, and $W$ is an
# independent positive number with $\mathbb{E}\,e^{-tW/2} = \exp(-t^{\alpha/2})$. Conditioning on
# $W$ gives the right cf:
#
# $$
# \begin{aligned}
# \mathbb{E}\,e^{i u^\top S} &= \mathbb{E}\,e^{-W\|u\|^2/2} \\
# &= \exp(-\|u\|^\alpha).
# \end{aligned}
# $$
#
# Read it as a model of SGD: Gaussian noise, whose size is once in a while enormous. At a unit
# vector $u$, the cf should be $e^{-1} \approx 0.37$.


# %%
def stable_vectors(alpha: float, size: int, d: int, rng: np.random.Generator) -> np.ndarray:
    """Rows √W·N, with W from Kanter's formula."""
    a, angle = alpha / 2, rng.uniform(0, np.pi, (size, 1))
    spread = (np.sin((1 - a) * angle) / rng.standard_exponential((size, 1))) ** ((1 - a) / a)
    W = 2 * np.sin(a * angle) / np.sin(angle) ** (1 / a) * spread
    return np.sqrt(W) * rng.standard_normal((size, d))


symmetric = stable_vectors(alpha, 100_000, 2, rng)
independent = hs.sample_stable(alpha, (100_000, 2), rng=rng)
nb.table(
    {"draws": name, "cf at u = (0.6, 0.8)": np.cos(draws @ [0.6, 0.8]).mean()}
    for name, draws in (
        ("ours", symmetric),
        ("hs.sample_stable with dim=2", hs.sample_stable(alpha, 100_000, dim=2, rng=rng)),
        ("independent coordinates", independent),
    )
)

# %% [markdown]
# For $\alpha < 2$, independent coordinates miss that value. A picture shows how the laws differ.

# %% tags=["hide-input"]
fig, (left, right) = nb.figure(2, height=3.9)
nb.plots.cloud(left, symmetric[:20_000], 40, color=nb.colour(alpha))
nb.plots.cloud(right, independent[:20_000], 40, color=nb.colour(alpha))
left.set_title("Rotationally symmetric")
right.set_title("Independent coordinates")
nb.show(fig, "The symmetric cloud is round; the cloud with independent coordinates is a cross.")

# %% [markdown]
# Independent coordinates are rarely large together, so their outliers lie along the axes. In the
# symmetric law, the one factor $\sqrt{W}$ makes all coordinates large at once.
#
# ## Lévy paths
#
# Brownian motion adds up small Gaussian steps. The *$\alpha$-stable Lévy process* $L_t$ (often
# typed Levy) adds up small stable ones. It starts at zero, its increments over disjoint intervals
# are independent, and for $t > s$,
#
# $$
# \mathbb{E}\,e^{i u^\top (L_t - L_s)} = e^{-(t - s)\,\|u\|^\alpha}.
# $$
#
# An increment over a time $h$ is therefore $h^{1/\alpha} S$. At $\alpha = 2$, $L_t$ is $\sqrt{2}$
# times Brownian motion.
#
# <div class="alert alert-warning">
#
# **Section 2, property (iii), as printed**
#
# The paper has $(t - s)^\alpha$ in place of $t - s$. That cannot be meant: two independent
# increments of length 1 make one of length 2, so the exponent must be additive in time. The rest
# of the paper uses the right form.
#
# </div>
#
# We add two unit increments to confirm it, and then draw some paths.

# %%
two_steps = hs.sample_stable(alpha, (2, 200_000), rng=rng).sum(axis=0)
print(f"cf at u = 1 after time 2: simulated {np.cos(two_steps).mean():.3f}", end=", ")
print(f"corrected {np.exp(-2):.3f}, as printed {np.exp(-(2**alpha)):.3f}")

fig, axes = nb.figure(3, height=3)
for ax, index in zip(axes, (2.0, 1.6, 1.2), strict=True):
    increments = hs.sample_stable(index, 3000, dim=2, scale=3000 ** (-1 / index), rng=rng)
    ax.plot(*increments.cumsum(axis=0).T, color=nb.colour(index), linewidth=0.6)
    ax.set_title(f"α = {index}")
    ax.set_aspect("equal", "datalim")
nb.show(fig, "Three paths in the plane: a Brownian tangle, then clusters joined by long jumps.")

# %% [markdown]
# The Brownian path wanders evenly. The others linger and then jump; the long straight segments are
# single increments. The smaller $\alpha$ is, the more of the distance a few jumps cover.
#
# Move the slider to watch this happen. The paths use the same random numbers at every $\alpha$.

# %% tags=["hide-input", "nbval-ignore-output"]
nb.explorers.tails(alpha)

# %% [markdown]
# ## A model of SGD
#
# Put $n$ training points in the rows of $X$, with labels $y$. The least-squares loss
# $\frac{1}{2n}\|X\theta - y\|^2$ has the gradient $A\theta - b$, where $A = X^\top X / n$ and
# $b = X^\top y / n$. The paper's stand-in for SGD follows this gradient and adds stable noise,
# shaped by a fixed matrix $\Sigma$:
#
# $$
# d\theta_t = -(A\theta_t - b)\,dt + \Sigma\,dL_t .
# $$
#
# This stochastic differential equation (SDE) is an *Ornstein–Uhlenbeck process*. You can read it
# as the limit, for a small step $\eta$, of its *Euler scheme*
#
# $$
# \begin{aligned}
# \theta_{k+1} = \theta_k &- \eta\,(A\theta_k - b) \\
# &+ \eta^{1/\alpha}\,\Sigma\,S_{k+1},
# \end{aligned}
# $$
#
# with independent stable vectors $S_k$. We write it out for one feature, where the least-squares
# solution is 2. From the same seed, the library should end at the same point.


# %%
def euler_path(
    X: np.ndarray, y: np.ndarray, alpha: float, Sigma: np.ndarray, eta: float, steps: int, seed: int
) -> np.ndarray:
    """The iterates of the Euler scheme from zero, one in each row."""
    (n, d), rng = X.shape, np.random.default_rng(seed)
    A, b = X.T @ X / n, X.T @ y / n
    path = np.zeros((steps + 1, d))
    for k in range(steps):
        S = hs.sample_stable(alpha, 1, dim=d, rng=rng)[0]
        path[k + 1] = path[k] - eta * (A @ path[k] - b) + eta ** (1 / alpha) * Sigma @ S
    return path


X, y, Sigma = np.ones((1, 1)), np.array([2.0]), np.array([[0.3]])
ours = euler_path(X, y, alpha, Sigma, eta=0.05, steps=100, seed=seed)[-1, 0]
library = hs.HeavyTailedSGD(alpha, Sigma, eta=0.05, horizon=100).simulate(X, y, size=1, rng=seed)
print(f"θ after 100 steps: ours {ours:.4f}, the library's {library[0, 0]:.4f}")

# %% [markdown]
# Here is a longer run, beside one with Gaussian noise. The drift pulls towards 2, and the noise
# kicks away from it.

# %%
fig, ax = nb.figure()
for index in (alpha, 2.0):
    path = euler_path(X, y, index, Sigma, eta=0.05, steps=3000, seed=seed)
    ax.plot(path, color=nb.colour(index), linewidth=0.7, label=f"α = {index:g}")
ax.set(xlabel="step", ylabel="θ")
ax.legend()
nb.show(fig, "Both iterates hover near 2; the heavy-tailed one is sometimes thrown far off.")

# %% [markdown]
# After each large kick the iterate decays back. It never converges, but its *law* does, and the
# paper's learning algorithm returns one draw from this *stationary law*.
#
# We can find that law with the rule for sums. In one dimension $A$ is a number $\lambda$, and
# $\Sigma$ a number too. The kick during a short time $dt$ has the scale $\Sigma\,dt^{1/\alpha}$,
# and a time $t$ later it has shrunk by $e^{-\lambda t}$. So the scales of all past kicks, to the
# power $\alpha$, add up to
#
# $$
# \int_0^\infty (\Sigma e^{-\lambda t})^\alpha dt = \frac{\Sigma^\alpha}{\alpha\lambda} .
# $$
#
# The iterate is stable, centred on the least-squares solution, with scale
# $\Sigma\,(\alpha\lambda)^{-1/\alpha}$. A step-by-step simulation should match that density.

# %%
sgd = hs.HeavyTailedSGD(alpha, noise=0.3)
finals = sgd.simulate(X, y, size=20_000, rng=rng, step=0.02)[:, 0]
scale = 0.3 * alpha ** (-1 / alpha)
fig, ax = nb.figure()
nb.plots.histogram(ax, finals, color=nb.colour(alpha), label="simulated")
theta = np.linspace(*ax.get_xlim(), 81)
ax.plot(theta, levy_stable.pdf(theta, alpha, 0, loc=2, scale=scale), color="black", label="exact")
ax.set(xlabel="θ", ylabel="density")
ax.legend()
nb.show(fig, "The histogram of simulated iterates lies on the stable density centred at 2.")
print(f"cf of θ - 2 at u = 1/scale: simulated {np.cos((finals - 2) / scale).mean():.3f}", end=", ")
print(f"from the exact law {abs(sgd.law(X, y).cf(1 / scale)):.3f}")

# %% [markdown]
# It does, and the count in the corner shows how many iterates fell beyond the plot. The simulated
# cf has a sampling error of about 0.005, and a smaller bias from its finite step.
#
# ## What to remember
#
# - A symmetric stable law has the characteristic function $\exp(-|su|^\alpha)$. Independent terms
#   add their scales to the power $\alpha$.
# - For $\alpha < 2$, only the moments of order $p < \alpha$ are finite.
# - Gradient descent on least squares with stable noise has a stable iterate, with the same
#   $\alpha$.
#
# **What we have not shown** is that real SGD behaves like this model. Its noise depends on the
# iterate, and its tail index is a result of the step and the batch size, where the model lets us
# choose $\alpha$ freely. That freedom is the point of the model: it lets us change the tails and
# nothing else.

# %% [markdown]
# ## Exercises
#
# **1. Derive.** What is the scale of the mean of $k$ independent stable numbers of scale 1? For
# which $\alpha$ does averaging help?
#
# <details><summary>Solution</summary>
#
# The sum has scale $k^{1/\alpha}$, so the mean has $k^{1/\alpha - 1}$. That shrinks only for
# $\alpha > 1$. The mean of Cauchy numbers is as wild as one of them, and below $\alpha = 1$
# averaging makes things worse.
#
# </details>

# %% [markdown]
# **2. Compute.** Take $\alpha = 1.5$, $d = 10$, and the unit vector $u$ along the diagonal. Find
# $-\log\psi(u)$ for the rotationally symmetric law, and for independent coordinates. Check both by
# sampling.
#
# <details><summary>Solution</summary>
#
# The first is $\|u\|^\alpha = 1$. For the second, each coordinate adds $d^{-\alpha/2}$, which
# gives $d^{1 - \alpha/2} \approx 1.78$.
#
# </details>

# %% tags=["solution"]
diagonal = np.full(10, 10**-0.5)
for draws in (
    hs.sample_stable(1.5, 10**5, dim=10, rng=1),
    hs.sample_stable(1.5, (10**5, 10), rng=1),
):
    print(f"{-np.log(np.cos(draws @ diagonal).mean()):.2f}")

# %% [markdown]
# **3. Find the faulty step.** "Gaussian noise enters an Euler step as $\sqrt{\eta}\,S$. So we use
# $\sqrt{\eta}\,S$ for stable noise too, and get the SDE as $\eta \to 0$."
#
# <details><summary>Solution</summary>
#
# One unit of time has $1/\eta$ steps, whose scales add to the power $\alpha$. That gives
# $\eta^{\alpha/2 - 1}$, which tends to infinity for $\alpha < 2$. Only the factor
# $\eta^{1/\alpha}$ keeps the total fixed.
#
# </details>
