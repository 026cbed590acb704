# %% [markdown]
# # 1. Heavy tails
#
# *What is left of the central limit theorem when the noise has no variance, and what does SGD do
# then?* This chapter covers Sections 1 and 2 of the paper.
#
# The usual picture of stochastic gradient descent (SGD) is gradient descent plus Gaussian noise,
# because a minibatch gradient is an average, and averages are nearly Gaussian. That needs a finite
# variance. Yet with a large step or a small batch, the iterates of SGD can have power-law tails,
# even on Gaussian data (Gürbüzbalaban, Şimşekli and Zhu, [The Heavy-Tail Phenomenon in
# SGD](https://arxiv.org/abs/2006.04740)). The paper therefore replaces the Gaussian by its
# heavy-tailed relatives, the stable laws.
#
# In the code, `hs` is the [heavystab module](../book/api.md), and `nb` holds the book's helpers for
# figures and tables. You can skip the code on a first reading, or [run it](../book/start.md). The
# prose describes the default parameters. An example that needs heavy tails states its own $\alpha$,
# and keeps it when you change the parameter `alpha`.

# %%
import numpy as np
from scipy.stats import levy_stable

import heavystab as hs
from heavystab import notebook as nb
from heavystab.notebook.plots import cloud, histogram

parameters = nb.Parameters(names="alpha seed")

# %% tags=["parameters"]
alpha = 1.5  # the tail index of the running example, from 0.2 to 2
seed = 0  # the seed of the random draws, a whole number from 0 up

# %% tags=["hide-input"]
alpha, seed = parameters.values(globals())
rng = np.random.default_rng(seed)

# %% [markdown]
# ## Stable laws
#
# A sum of $k$ independent copies of a centred Gaussian is the same Gaussian, stretched by
# $k^{1/2}$. Which other laws keep their shape under sums? To answer, we describe a random number
# $Z$ by its *characteristic function*, or *cf*: $\psi(u) = \mathbb{E}\,e^{iuZ}$, at each real
# *frequency* $u$. It determines the law, exists however heavy the tails are, and turns a sum of
# independent variables into a product.
#
# <div class="alert alert-info" style="color: #222">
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
# The sum of $k$ independent copies of $Z$ has the $k$th power of this cf. That power has the same
# form, with scale $k^{1/\alpha} s$. More generally, **independent terms add their scales to the
# power $\alpha$**, as Gaussians add their variances: terms of scales $s_1$ and $s_2$ have a sum of
# scale $s$, where $s^\alpha = s_1^\alpha + s_2^\alpha$. Nearly every calculation in this book uses
# this *rule for sums*.
#
# At $\alpha = 1$ we get the Cauchy law. At $\alpha = 2$ we get the Gaussian, whose variance is
# $2s^2$ and not $s^2$. Between them the density has no elementary formula. Here are four laws of
# scale 1.

# %% tags=["hide-input"]
z = np.linspace(0, 5, 41)
far = np.geomspace(0.5, 100, 30)
fig, (middle, tail) = nb.figure(2)
for index, line in ((2.0, ":"), (1.9, "-"), (1.5, "-"), (1.1, "-")):
    style = {"color": nb.colour(index), "linestyle": line}
    right_half = levy_stable.pdf(z, index, 0)
    density = np.append(right_half[::-1], right_half)
    middle.plot(np.append(-z[::-1], z), density, label=f"α = {index}", **style)
    tail.loglog(far, 2 * levy_stable.sf(far, index, 0), **style)
middle.set(xlabel="z", ylabel="density")
tail.set(xlabel="z", ylabel="P(|Z| > z)", ylim=(1e-5, 1))
middle.legend()
print("Density at 0:", ", ".join(f"{max(line.get_ydata()):.3f}" for line in middle.lines))
nb.show(fig, "Four stable densities look alike, but only the Gaussian tail falls off a cliff.")

# %% [markdown]
# On logarithmic axes, each tail but the Gaussian's becomes a line of slope $-\alpha$:
# $\mathbb{P}(|Z| > z)$ is of order $z^{-\alpha}$. Even $\alpha = 1.9$, which hugs the Gaussian on
# the left, has such a tail. **Smaller $\alpha$ means heavier tails.**
#
# Stable laws have a central limit theorem of their own. For $\alpha < 2$, the sum of $k$
# independent copies of any symmetric variable with such a tail, divided by $k^{1/\alpha}$, tends to
# an $\alpha$-stable law. That makes them the natural model of heavy-tailed noise.
#
# Although the density has no simple formula, there is one for drawing samples. To test it, we
# compare the samples' cf with the definition. A symmetric law has a real cf, which the mean of
# $\cos(uZ)$ estimates. The test uses the parameter `alpha` above.


# %%
def stable_numbers(alpha: float, size: int, rng: np.random.Generator) -> np.ndarray:
    """Draws of scale 1, by the formula of Chambers, Mallows and Stuck."""
    angle = rng.uniform(-np.pi / 2, np.pi / 2, size)
    exponential = rng.standard_exponential(size)
    spread = (np.cos((1 - alpha) * angle) / exponential) ** ((1 - alpha) / alpha)
    return np.sin(alpha * angle) / np.cos(angle) ** (1 / alpha) * spread


ours = stable_numbers(alpha, 200_000, rng)
library = hs.sample_stable(alpha, 200_000, rng=rng)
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
# Both samplers have the right cf, up to a sampling error of about 0.002. At $\alpha = 2$, the scale
# 1 should give the variance 2.

# %%
print(f"ours {stable_numbers(2, 200_000, np.random.default_rng(seed)).var():.1f}")
print(f"the library's {hs.sample_stable(2, 200_000, rng=seed).var():.1f}")
print(f"exact {hs.abs_moment(2, alpha=2):.1f}")

# %% [markdown]
# ## Which moments exist
#
# If $\mathbb{P}(|Z| > z)$ is of order $z^{-\alpha}$, then $|Z|^p$ has a finite mean only for
# $p < \alpha$.
#
# <div class="alert alert-info" style="color: #222">
#
# **Moments of a stable law (proved in the next chapter)**
#
# If $Z$ has scale $s$ and $0 < p < \alpha$, then $\mathbb{E}|Z|^p = C s^p$. With $\Gamma$ for the
# gamma function,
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
# To see what an infinite moment looks like, we fix $\alpha = 1.5$ and draw three sequences of
# stable numbers. We follow the running mean of $|Z|^p$ for $p = 0.5$, which is below $\alpha$, and
# for $p = 2$, which is above it.

# %% tags=["hide-input"]
draws = np.abs(hs.sample_stable(1.5, (100_000, 3), rng=rng))
count = np.unique(np.geomspace(10, len(draws), 400).astype(int))
fig, axes = nb.figure(2, sharey=True)
for ax, p in zip(axes, (0.5, 2), strict=True):
    running_means = np.cumsum(draws**p, axis=0)[count - 1] / count[:, None]
    ax.loglog(count, running_means, linewidth=1)
    ax.set(xlabel="draws", title=f"α = 1.5, p = {p:g}")
axes[0].set_ylabel("running mean of $|Z|^p$")
axes[0].axhline(hs.abs_moment(0.5, 1.5), color="black", linewidth=1, label="C")
axes[0].legend()
nb.show(fig, "Running means of a low power settle on the exact moment; those of the square jump.")
print(f"C = {hs.abs_moment(0.5, 1.5):.3g} at α = 1.5 and p = 0.5")

# %% [markdown]
# For $p = 0.5$ the running means settle on $C$. For $p = 2$ they never settle: sooner or later one
# draw outweighs all that came before. An error bar would mean nothing here, which is why we check
# formulas on bounded statistics such as $\cos(uZ)$.
#
# ## Stable vectors
#
# The paper's noise is a vector $S$ in $\mathbb{R}^d$ that is *rotationally symmetric*: its cf at a
# vector $u$ is $\exp(-\|u\|^\alpha)$, where $\|u\|$ is the Euclidean length. Only for the Gaussian
# is that the same as having independent coordinates.
#
# To draw such a vector, let $S = \sqrt{W} N$. Here $N$ is a standard Gaussian vector, and $W$ is an
# independent positive random number with $\mathbb{E}\,e^{-tW/2} = \exp(-t^{\alpha/2})$ for all
# $t \ge 0$. Given $W$, the number $u^\top S$ is Gaussian with variance $W\|u\|^2$. Averaging its cf
# over $W$, with $t = \|u\|^2$, gives
#
# $$
# \begin{aligned}
# \mathbb{E}\,e^{i u^\top S} &= \mathbb{E}\,e^{-W\|u\|^2/2} \\
# &= \exp(-\|u\|^\alpha).
# \end{aligned}
# $$
#
# So $S$ is Gaussian noise with a random size, which for $\alpha < 2$ is now and then enormous. At a
# unit vector $u$, its cf should be $e^{-1} \approx 0.37$. We check that at $\alpha = 1.5$, and also
# try a vector of independent stable coordinates.


# %%
def stable_vectors(alpha: float, size: int, d: int, rng: np.random.Generator) -> np.ndarray:
    """Rows √W·N, with W from Kanter's formula."""
    a = alpha / 2
    angle = rng.uniform(0, np.pi, (size, 1))
    exponential = rng.standard_exponential((size, 1))
    spread = (np.sin((1 - a) * angle) / exponential) ** ((1 - a) / a)
    W = 2 * np.sin(a * angle) / np.sin(angle) ** (1 / a) * spread
    return np.sqrt(W) * rng.standard_normal((size, d))


fixed_alpha = 1.5
symmetric = stable_vectors(fixed_alpha, 100_000, 2, rng)
independent = hs.sample_stable(fixed_alpha, symmetric.shape, rng=rng)
vectors = {
    "ours": symmetric,
    "hs.sample_stable with dim=2": hs.sample_stable(fixed_alpha, len(symmetric), dim=2, rng=rng),
    "independent coordinates": independent,
}
unit = (0.6, 0.8)
nb.table(
    {f"draws at α = {fixed_alpha}": name, f"cf at u = {unit}": np.cos(draws @ unit).mean()}
    for name, draws in vectors.items()
)

# %% [markdown]
# Independent coordinates miss that value. They are rarely large together, so their outliers lie
# along the axes. In the symmetric law, the one factor $\sqrt{W}$ makes all coordinates large at
# once.

# %% tags=["hide-input"]
fig, axes = nb.figure(2, height=3.9)
clouds = {"Rotationally symmetric": symmetric, "Independent coordinates": independent}
for ax, (title, draws) in zip(axes, clouds.items(), strict=True):
    cloud(ax, draws[:20_000], 40, color=nb.colour(fixed_alpha))
    ax.set(title=title, xlabel="first coordinate", ylabel="second coordinate")
nb.show(fig, "The symmetric cloud is round; the cloud with independent coordinates is a cross.")

# %% [markdown]
# ## Lévy paths
#
# Brownian motion adds up small Gaussian steps. The *$\alpha$-stable Lévy process* $L_t$ adds up
# small stable ones. It starts at zero, and its increments over disjoint intervals are independent.
# An increment over a time $h$ has the law of $h^{1/\alpha} S$, whose cf is
# $\exp(-h\,\|u\|^\alpha)$. At $\alpha = 2$, $L_t$ is $\sqrt{2}$ times Brownian motion.
#
# <div class="alert alert-warning" style="color: #222">
#
# **Section 2, property (iii), as printed**
#
# The paper has $h^\alpha$ in place of $h$ in that cf. But two independent increments over a time 1
# add up to one over a time 2, so their cfs multiply, and the exponent must be proportional to $h$.
# The rest of the paper uses the right form. We test both forms at $\alpha = 1.5$.
#
# </div>

# %%
two_steps = hs.sample_stable(1.5, (2, 200_000), rng=rng).sum(axis=0)
print(f"cf at α = 1.5, u = 1 and h = 2: simulated {np.cos(two_steps).mean():.3f}")
print(f"corrected {np.exp(-2):.3f}, as printed {np.exp(-(2**1.5)):.3f}")

# %% [markdown]
# The simulation matches the corrected form ([erratum E9](errata.ipynb#E9:-Section-2(iii))).
#
# The slider shows the density of $L_1$, and four paths that use the same random numbers at every
# $\alpha$. At $\alpha = 2$ the paths move by many small steps. As you lower $\alpha$, they stay
# nearly still for a while, and then jump.


# %% tags=["hide-input"]
def tails_slider(start: float) -> None:
    """α moves a stable density, and Lévy paths that are made from the same random numbers."""
    z = np.linspace(-6, 6, 81)
    times = np.linspace(0, 1, 400)
    fig, (left, right) = nb.figure(2, height=3)
    left.plot(z, np.exp(-(z**2) / 4) / np.sqrt(4 * np.pi), "k:", label="Gaussian")
    (curve,) = left.plot(z, z, color="C1", label="the chosen α")
    paths = right.plot(times, np.zeros((400, 4)), linewidth=1)
    left.set(xlabel="z", ylabel="density", ylim=(0, 0.38))
    right.set(xlabel="t", ylabel="$L_t$", ylim=(-4, 4))
    left.legend(loc="upper right")

    def update(alpha: float) -> str:
        one_kick = hs.HeavyTailedSGD(alpha, eta=1, horizon=1).law([[1.0]])
        curve.set_ydata(nb.density(one_kick, z))
        steps = hs.sample_stable(alpha, (4, 399), scale=399 ** (-1 / alpha), rng=0)
        for path, its_steps in zip(paths, steps, strict=True):
            path.set_ydata(np.append(0, its_steps.cumsum()))
        lengths = np.sort(np.abs(steps), axis=None)
        longest = lengths[-len(lengths) // 100 :]
        share = longest.sum() / lengths.sum()
        return f"α = {alpha:.2f}. The longest 1% of the steps cover {share:.0%} of the distance."

    alt = "As α falls, the density grows a peak and long tails, and the paths grow jumps."
    nb.slider(fig, update, "tail index α", np.linspace(0.8, 2, 25), start, alt)


tails_slider(alpha)

# %% [markdown]
# ## A model of SGD
#
# Put $n$ training points in the rows of $X$, with labels $y$. At the parameter $\theta$, the
# least-squares loss $\frac{1}{2n}\|X\theta - y\|^2$ has the gradient $A\theta - b$, where
# $A = X^\top X / n$ and $b = X^\top y / n$. The paper's stand-in for SGD takes a gradient step of
# size $\eta$, and adds a *kick*: a fresh stable vector, shaped by a fixed matrix $\Sigma$.
#
# $$
# \begin{aligned}
# \theta_{k+1} = \theta_k &- \eta\,(A\theta_k - b) \\
# &+ \eta^{1/\alpha}\,\Sigma\,S_{k+1} .
# \end{aligned}
# $$
#
# Count the time as $t = k\eta$, and let $\eta$ shrink. The limit is a stochastic differential
# equation (SDE), the *Ornstein–Uhlenbeck process*
#
# $$
# d\theta_t = -(A\theta_t - b)\,dt + \Sigma\,dL_t .
# $$
#
# The recursion is called the SDE's *Euler scheme*. `hs.HeavyTailedSGD` describes the scheme if we
# give it the step size `eta`, and the SDE otherwise. Its argument `noise` is $\Sigma$. Its
# `horizon` is the scheme's number of steps or the SDE's running time, and is infinite by default.
# We try one feature, with $A = 1$, $\Sigma = 0.3$ and the least-squares solution at 2.


# %%
def euler_path(
    X: np.ndarray, y: np.ndarray, alpha: float, Sigma: np.ndarray, eta: float, steps: int, seed: int
) -> np.ndarray:
    """The iterates of the Euler scheme from zero, one in each row."""
    rng = np.random.default_rng(seed)
    n, d = X.shape
    A = X.T @ X / n
    b = X.T @ y / n
    path = np.zeros((steps + 1, d))
    for k in range(steps):
        S = hs.sample_stable(alpha, 1, dim=d, rng=rng)[0]
        path[k + 1] = path[k] - eta * (A @ path[k] - b) + eta ** (1 / alpha) * Sigma @ S
    return path


y = np.array([2.0])
X = np.ones((len(y), 1))
Sigma = np.array([[0.3]])
euler = hs.HeavyTailedSGD(alpha, Sigma, eta=0.05, horizon=100)
ours = euler_path(X, y, alpha, Sigma, euler.eta, euler.horizon, seed)[-1, 0]
library = euler.simulate(X, y, size=1, rng=seed)
print(f"θ after {euler.horizon} steps: ours {ours:.4f}, the library's {library[0, 0]:.4f}")

# %% [markdown]
# Here is a longer run. If `alpha` is below 2, the figure adds a run with Gaussian noise.

# %% tags=["hide-input"]
fig, ax = nb.figure()
for index in sorted({2.0, alpha}, reverse=True):
    path = euler_path(X, y, index, Sigma, euler.eta, steps=3000, seed=seed)
    ax.plot(path, color=nb.colour(index), linewidth=0.7, label=f"α = {index:g}")
ax.set(xlabel="step", ylabel="θ")
ax.legend()
nb.show(fig, "Both iterates hover near the solution; the heavy-tailed one is at times thrown off.")

# %% [markdown]
# The gradient pulls the iterate back towards 2 after each kick. The iterate never converges, but
# its *law* does, and the paper's algorithm returns one draw from this *stationary law*.
#
# The rule for sums gives the SDE's stationary law. In one dimension $\Sigma$ is a number, and so is
# $A$, which we call $\lambda$. The kick during a short time $dt$ has the scale
# $\Sigma\,(dt)^{1/\alpha}$. A time $t$ later, the gradient has shrunk its effect by the factor
# $e^{-\lambda t}$. Raise the scale of each past kick to the power $\alpha$, and add them up:
#
# $$
# \int_0^\infty (\Sigma e^{-\lambda t})^\alpha dt = \frac{\Sigma^\alpha}{\alpha\lambda} .
# $$
#
# The iterate is stable, centred on the least-squares solution, with scale
# $\Sigma\,(\alpha\lambda)^{-1/\alpha}$. We compare that with the ends of 20,000 simulated runs.

# %%
sde = hs.HeavyTailedSGD(alpha, Sigma)
finals = sde.simulate(X, y, size=20_000, rng=rng, step=0.02)[:, 0]
centre = np.linalg.lstsq(X, y)[0][0]
scale = abs(Sigma[0, 0]) * (alpha * np.mean(X**2)) ** (-1 / alpha)
cf_at_one = np.cos((finals - centre) / scale).mean()
print(f"cf of (θ − {centre:g})/scale at 1: {cf_at_one:.3f}, against 1/e = 0.368")

# %% tags=["hide-input"]
fig, ax = nb.figure()
histogram(ax, finals, color=nb.colour(alpha), label="simulated")
theta = np.linspace(*ax.get_xlim(), 81)
ax.plot(theta, levy_stable.pdf(theta, alpha, 0, centre, scale), color="black", label="exact")
ax.set(xlabel="θ", ylabel="density")
ax.legend()
nb.show(fig, f"The histogram of simulated iterates lies on the stable density around {centre:g}.")

# %% [markdown]
# The simulation agrees with the stable law, up to a sampling error of 0.005 in the cf and a small
# bias from the finite step.
#
# ## What to remember
#
# - Independent stable terms add their scales to the power $\alpha$.
# - For $\alpha < 2$, only the moments of order $p < \alpha$ are finite.
# - Gradient descent on least squares with stable noise has an iterate whose law is stable, with the
#   same $\alpha$.
#
# **What we have not shown** is that [real SGD](07_minibatch_sgd.ipynb) behaves like this model. In
# real SGD the noise depends on the iterate, and the tail index depends on the step and the batch
# size. The point of the model is that we can change the tails and nothing else.

# %% [markdown]
# ## Exercises
#
# **1. Derive** (easy). What is the scale of the mean of $k$ independent stable numbers of scale 1?
# For which $\alpha$ does averaging help?
#
# <details><summary>Solution</summary>
#
# The sum has scale $k^{1/\alpha}$, so the mean has $k^{1/\alpha - 1}$. That shrinks only for
# $\alpha > 1$. The mean of Cauchy numbers is as wild as one of them, and below $\alpha = 1$
# averaging makes things worse.
#
# </details>

# %% [markdown]
# **2. Compute** (easy). Take $\alpha = 1.5$, $d = 10$, and the unit vector $u$ whose coordinates
# are all equal. Find $-\log\psi(u)$ for the rotationally symmetric law, and for independent
# coordinates of scale 1. Do it both by hand and by sampling.
#
# <details><summary>Solution</summary>
#
# The first is $\|u\|^\alpha = 1$. For the second, each coordinate adds $d^{-\alpha/2}$, which
# gives $d^{1 - \alpha/2} \approx 1.78$.
#
# ```python
# vector_draws = hs.sample_stable(1.5, 10**5, dim=10, rng=1)
# coordinate_draws = hs.sample_stable(1.5, (10**5, 10), rng=1)
# exponents = []
# for draws in (vector_draws, coordinate_draws):
#     psi = np.cos(draws @ diagonal).mean()
#     exponents.append(-np.log(psi))
# ```
#
# **Answer:** 1, 1.778
#
# </details>

# %% tags=["exercise"]
diagonal = np.full(10, 10**-0.5)
# Your answer: −log ψ(u) for the symmetric law and for independent coordinates, as a list of two.
exponents = ...

nb.check(exponents, "1.2")

# %% [markdown]
# **3. Find the faulty step** (easy). "Gaussian noise enters an Euler step as $\sqrt{\eta}\,S$. So
# we use $\sqrt{\eta}\,S$ for stable noise too, and get the SDE as $\eta \to 0$."
#
# <details><summary>Solution</summary>
#
# One unit of time has $1/\eta$ steps, each with a kick of scale $\sqrt{\eta}$. By the rule for
# sums, their total has a scale $s$ with $s^\alpha = \eta^{\alpha/2 - 1}$. For $\alpha < 2$ this
# tends to infinity as $\eta \to 0$. Only kicks of scale $\eta^{1/\alpha}$ keep the total fixed.
#
# </details>

# %% [markdown]
# **4. Compute** (medium). A single training row has $x = 2$ and $y = 6$. Under the SDE's stationary
# law with $\alpha = 1.5$ and $\Sigma = 0.5$, what is the median distance of $\theta$ from the
# least-squares solution? What is the probability that this distance exceeds 1?
#
# <details><summary>Solution</summary>
#
# Here $\lambda = 4$, so $\theta - 3$ is stable with scale $0.5 \cdot 6^{-2/3}$. A distance of 1 is
# nearly seven times the median. One draw in forty lies further out, against four in a million for a
# Gaussian with that median.
#
# ```python
# error = levy_stable(1.5, 0, scale=0.5 * 6 ** (-2 / 3))
# answers = [error.ppf(0.75), 2 * error.sf(1)]
# ```
#
# **Answer:** 0.1467, 0.0259
#
# </details>

# %% tags=["exercise"]
# Your answer: the median distance and the probability, as a list of two.
answers = ...

nb.check(answers, "1.4")
