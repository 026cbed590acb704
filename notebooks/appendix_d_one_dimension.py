# %% [markdown]
# # D. One dimension
#
# *How stable is the algorithm with a single feature, and which $\alpha$ is best?* This chapter
# covers Lemma 12 and Theorem 4 of the paper, and runs in a few seconds. The theorem's main bound
# holds and is sharp. The lemma lacks a hypothesis, and the theorem's Gaussian case needs another
# constant.
#
# The prose describes the default parameters.
#
# Throughout, the labels are zero and $\Sigma = 1$. With one feature, the matrix $A$ is the number
# $\lambda = \|X\|^2/n$, which we call the *variance* of the data. A neighbouring data set $\hat X$
# replaces one row $x_i$ by $\tilde x_i$, and has the variance $\hat\lambda$. Write $m$ for the
# smaller of the two variances, $L$ for the larger, and $\delta = L - m$. By [Lemma
# 3](02_fourier_stability.ipynb#The-law-that-we-know), the stationary iterate $\theta$ has the
# characteristic function $\psi = e^{-G}$ on $X$, and $\hat\psi = e^{-\hat G}$ on $\hat X$, where
#
# $$
# G(u) = \frac{|u|^\alpha}{\alpha\lambda}, \qquad \hat G(u) = \frac{|u|^\alpha}{\alpha\hat\lambda} .
# $$

# %%
from functools import partial
from itertools import product

import numpy as np
from scipy.special import digamma

import heavystab as hs
from heavystab import notebook as nb
from heavystab.notebook.plots import PRINTED

parameters = nb.Parameters(names="alpha samples seed")

# %% tags=["parameters"]
alpha = 1.5  # the tail index, above 1 and at most 2
samples = 50_000  # how many chains to simulate, from 100 to 10,000,000
seed = 0  # the seed of every random draw, a whole number from 0 up

# %% tags=["hide-input"]
alpha, samples, seed = parameters.values(globals())
nb.require_finite_loss(alpha)

# %% [markdown]
# ## Lemma 12
#
# <div class="alert alert-info" style="color: #222">
#
# **Lemma 12, with its missing hypothesis (proved)**
#
# If $\|X\| \ge \|\hat X\|$, then
#
# $$
# \begin{aligned}
# &|\psi(u) - \hat\psi(u)| \\
# &\quad\le \frac{x_i^2 - \tilde x_i^2}{\|\hat X\|^2}\;G(u)\,e^{-G(u)} .
# \end{aligned}
# $$
#
# </div>
#
# The paper omits the hypothesis $\|X\| \ge \|\hat X\|$, without which the right side is negative
# ([caveat C4](errata.ipynb#C4:-Lemma-12)). The last line of its proof takes an absolute value, and
# so claims the bound whichever data set is larger. But the proof uses $|1 - e^{z}| \le |z|$ for
# $z = G - \hat G$, and that inequality needs $z \le 0$. The mean value theorem is safe in either
# order. Between $a$ and $b$, the function $e^{-z}$ is steepest at the smaller of the two, so
#
# $$
# |e^{-a} - e^{-b}| \le |a - b|\;e^{-\min(a, b)} .
# $$
#
# <div class="alert alert-success" style="color: #222">
#
# **Lemma 12, for either order (proved)**
#
# With $g = |u|^\alpha / (\alpha L)$, the smaller of $G(u)$ and $\hat G(u)$,
#
# $$
# |\psi(u) - \hat\psi(u)| \le \frac{\delta}{m}\;g\,e^{-g} .
# $$
#
# </div>
#
# **Proof.** The larger of $G$ and $\hat G$ is $g\,L/m$, so $|G - \hat G| = g\,\delta/m$. Now use
# the inequality above, with $a = G$ and $b = \hat G$. ∎
#
# Here are both bounds, for a single row that changes from 1 to 2. This pair breaks the hypothesis,
# so by the *printed bound* we mean the last line of the paper's proof, with its absolute value. You
# can change the data and run the chapter again.

# %%
X = np.array([1.0])
X_hat = np.array([2.0])
u = np.linspace(0.1, 7, 36)


def printed_bound(alpha: float, X: np.ndarray, X_hat: np.ndarray, u: np.ndarray) -> np.ndarray:
    """Lemma 12 as in the last line of its proof, with the absolute value."""
    G = abs(u) ** alpha / (alpha * np.mean(X**2))
    return abs(X @ X - X_hat @ X_hat) / (X_hat @ X_hat) * G * np.exp(-G)


def corrected_bound(alpha: float, X: np.ndarray, X_hat: np.ndarray, u: np.ndarray) -> np.ndarray:
    """Lemma 12 for either order."""
    m, L = sorted([np.mean(X**2), np.mean(X_hat**2)])
    g = abs(u) ** alpha / (alpha * L)
    return (L - m) / m * g * np.exp(-g)


sde = hs.HeavyTailedSGD(alpha)
symbols = hs.printed.Symbols.of(X, X_hat)
ours = [printed_bound(alpha, X, X_hat, u), corrected_bound(alpha, X, X_hat, u)]
library = [hs.printed.lemma_12(symbols, alpha, u), hs.cf_bound(sde, X, X_hat, u)]
print("Same as the library:", np.allclose(ours, library))

# %% [markdown]
# ### Lemma 12 by simulation
#
# We simulate the SDE with small Euler steps, until it has forgotten its start. A *chain* is one
# such run, and a *kick* is the noise of one step. Both data sets get the same kicks, so most of the
# sampling error cancels in $\psi - \hat\psi$. The law of $\theta$ is symmetric, so $\psi(u)$ is the
# mean of $\cos u\theta$.

# %%
eta = 0.01
steps = 600


def simulate(chains: int) -> tuple[np.ndarray, np.ndarray]:
    """The last iterate of each chain, on X and on X̂."""
    rng = np.random.default_rng(seed)
    theta = np.zeros(chains)
    theta_hat = np.zeros(chains)
    for _ in range(steps):
        kick = eta ** (1 / alpha) * hs.sample_stable(alpha, chains, rng=rng)
        theta = theta - eta * np.mean(X**2) * theta + kick
        theta_hat = theta_hat - eta * np.mean(X_hat**2) * theta_hat + kick
    return theta, theta_hat


theta, theta_hat = simulate(samples)
waves = np.cos(np.outer(theta, u))
waves_hat = np.cos(np.outer(theta_hat, u))
psi = waves.mean(axis=0)
psi_hat = waves_hat.mean(axis=0)

euler = hs.HeavyTailedSGD(alpha, eta=eta, horizon=steps)
library = [euler.simulate(data, size=5, rng=seed).ravel() for data in (X, X_hat)]
print("Same as the library:", np.allclose(simulate(5), library))

# %% [markdown]
# The simulation has the two errors of [Appendix A](appendix_a_stationary_law.ipynb#Lemma-3):
# sampling error, which the *margin* bounds, and the *bias* of the steps.


# %%
def exact_gap(
    sgd: hs.HeavyTailedSGD, X: np.ndarray, X_hat: np.ndarray, u: np.ndarray
) -> np.ndarray:
    """|ψ(u) − ψ̂(u)|, from the exact laws."""
    return abs(sgd.law(X).cf(u) - sgd.law(X_hat).cf(u))


estimate = nb.Estimate(
    value=abs(psi - psi_hat),
    margin=nb.margin(waves - waves_hat, span=4),
    bias=exact_gap(euler, X, X_hat, u) - exact_gap(sde, X, X_hat, u),
    exact=exact_gap(sde, X, X_hat, u),
)
as_printed = printed_bound(alpha, X, X_hat, u)
corrected = corrected_bound(alpha, X, X_hat, u)

# %% tags=["hide-input"]
fig, (left, right) = nb.figure(2, height=4)
for data, simulated, color, name in ((X, psi, "C0", "ψ"), (X_hat, psi_hat, "C3", r"$\hat\psi$")):
    left.plot(u, sde.law(data).cf(u).real, color=color, label=name)
    left.plot(u, simulated, "o", color=color, markersize=3)
left.set(xlabel="‖u‖", ylabel="characteristic function")
nb.lemma_panel(right, u, estimate, as_printed, corrected)
nb.legend_below(right)
nb.show(fig, "The two simulated laws, and their difference, which is above the printed bound.")

# %% [markdown]
# The left panel shows $\psi$ and $\hat\psi$, and the right panel shows their difference. The
# simulated points lie on the exact curves. The difference is above the printed bound and below the
# corrected one. Where a bound is within the simulation's two errors of a point, the count above
# calls it *inconclusive*. A simulation can refute a bound, but never prove one.
#
# Theorem 4 is free to choose the order of the two data sets, so the missing hypothesis does it no
# harm.

# %% [markdown]
# ## Theorem 4(ii)
#
# The *stability* of two neighbours is the greatest change in the expected loss
# $\mathbb{E}|\theta x|^p$ over test points with $|x| \le R$, so lower is more stable. Put
# $q = p/\alpha$. The paper's gamma functions gather into $C = \mathbb{E}|Z|^p$, for a stable number
# $Z$ of scale 1.
#
# <div class="alert alert-info" style="color: #222">
#
# **Theorem 4(ii), with its printed bound (proved)**
#
# Let $1 \le p < \alpha$. If both swapped rows are at most $R$ in size, and both variances are at
# least $\sigma^2$, the stability is at most
#
# $$
# c(\alpha) = C\,q\,\frac{R^{p+2}}{\sigma^2 n}\,(\alpha\sigma^2)^{-q} .
# $$
#
# </div>
#
# The paper proves this by integrating Lemma 12. We do not need the lemma, because the change in
# loss [is exactly](02_fourier_stability.ipynb#Bounding-the-integral,-or-doing-it)
# $C\,|G(x)^q - \hat G(x)^q|$.
#
# <div class="alert alert-success" style="color: #222">
#
# **Theorem 4(ii), in its exact form (proved)**
#
# The stability equals
#
# $$
# \begin{aligned}
# &C R^p \left[(\alpha m)^{-q} - (\alpha(m + \delta))^{-q}\right] \\
# &\quad\le B = C\,q\,R^p\,\frac{\delta}{m}\,(\alpha m)^{-q} \le c(\alpha) .
# \end{aligned}
# $$
#
# </div>
#
# **Proof.** The change grows with $|x|$, and the first expression is its value at $|x| = R$. The
# function $\lambda^{-q}$ is convex, so between $m$ and $m + \delta$ it is steepest at $m$. It
# therefore drops by at most $\delta\,q\,m^{-1-q}$, which gives $B$. For $c(\alpha)$, use
# $m \ge \sigma^2$ and $\delta = |x_i^2 - \tilde x_i^2|/n \le R^2/n$. ∎
#
# Appendices E to G compare their bounds with this $B$.


# %%
def change(m: float, L: float, alpha: float, p: float = 1, R: float = 1) -> float:
    """The exact change in loss at |x| = R, when λ moves between m and L."""
    q = p / alpha
    return hs.abs_moment(p, alpha) * R**p * ((alpha * m) ** -q - (alpha * L) ** -q)


def c(alpha: float, variance: float, n: int, p: float = 1, R: float = 1) -> float:
    """Theorem 4(ii)'s bound, with σ² as the variance."""
    q = p / alpha
    return hs.abs_moment(p, alpha) * q * R ** (p + 2) / (variance * n) * (alpha * variance) ** -q


ours = [change(1, 4, alpha, R=2), c(alpha, variance=1, n=1, R=2)]
symbols = hs.printed.Symbols.of([1], [2])
library = [hs.stability(sde, [1], [2], radius=2), hs.printed.theorem_4_ii(symbols, alpha, p=1)]
print("Same as the library:", np.allclose(ours, library))

# %% [markdown]
# ### The chance that it holds
#
# Like ours, the paper's proof assumes that both swapped rows, $x_i$ and $\tilde x_i$, are at most
# $R$ in size. The theorem's statement assumes less. It lets a random point exceed $R$ with
# probability $\delta_1$, and lets $\lambda \le \sigma^2$ with probability $\delta_2$. (These two
# are unrelated to our $\delta$.) It then claims the bound with probability
# $1 - \delta_1 - 2\delta_2$. But three points must be small: the test point and both swapped rows.
# So the union bound needs $3\delta_1$ in place of $\delta_1$ ([caveat
# C1](errata.ipynb#C1:-Theorem-4(ii))).
#
# For a counterexample, fix $\alpha = 1.5$ and $n = p = R = 1$. Let the row be 10 with probability
# $\delta_1 = 0.1$, and otherwise 1. With $\sigma^2 = 0.99$ we have $\delta_2 = 0$. The bound fails
# whenever the swapped rows differ, which happens more often than the theorem allows.

# %%
fixed_alpha = 1.5
chance = {1: 0.9, 10: 0.1}  # of each value of the row
bound = c(fixed_alpha, variance=0.99, n=1)
chance_of_failure = 0.0
for row, new_row in product(chance, repeat=2):
    if abs(change(row**2, new_row**2, fixed_alpha)) > bound:
        chance_of_failure += chance[row] * chance[new_row]
greatest = change(min(chance) ** 2, max(chance) ** 2, fixed_alpha)
allowed = sum(chance[row] for row in chance if row > 1)  # δ₁
print(f"c(α) = {bound:.3f}, and rows that differ give a change of {greatest:.3f}")
print(f"The bound fails with chance {chance_of_failure:.2f}, where the theorem allows {allowed:g}")

# %% [markdown]
# ## Theorem 4(iii)
#
# This part of the theorem says that the bound is tight. We prove it with a pair that nearly attains
# the bound.
#
# <div class="alert alert-success" style="color: #222">
#
# **Theorem 4(iii), with an explicit pair (proved)**
#
# Let $X$ hold $n \ge 2$ copies of $R$, and let $\hat X$ replace one of them by 0. Then the change
# in loss at $x = R$ lies between $(1 - 1/n)^{1+q}\,c(\alpha)$ and $c(\alpha)$, with
# $\sigma^2 = m$.
#
# </div>
#
# **Proof.** Here $\delta = R^2/n$, so $B = c(\alpha)$. By convexity, $\lambda^{-q}$ drops by at
# least $\delta$ times the size of its slope at $L$. That slope is $(m/L)^{1+q}$ times the slope at
# $m$, which gave $B$. Finally, $m/L = 1 - 1/n$. ∎
#
# We call these two data sets the *extremal pair*. The paper's own lower bound, equation 61,
# contains a cosine that makes it negative, so it says nothing ([caveat
# C6](errata.ipynb#C6:-Theorem-4(iii)-and-Theorem-5(iii))).
#
# On the extremal pair, we plot the exact stability and the printed $c(\alpha)$ against $n$ at
# $p = 1$, and then as $p$ approaches $\alpha$.


# %%
sizes = 2 ** np.arange(1, 11)
exact_by_n = change(1 - 1 / sizes, 1, alpha)
printed_by_n = c(alpha, 1 - 1 / sizes, sizes)

fixed_n = 4
distances = (alpha - 1) * np.geomspace(1, 1e-3, 20)
powers = np.maximum(alpha - distances, 1)
exact_by_p = [change(1 - 1 / fixed_n, 1, alpha, p) for p in powers]
printed_by_p = [c(alpha, 1 - 1 / fixed_n, fixed_n, p) for p in powers]

rate = np.log(exact_by_n[-1] / exact_by_n[-2]) / np.log(sizes[-1] / sizes[-2])
ratio = exact_by_n[-1] / printed_by_n[-1]
print(f"At n = {sizes[-1]} the rate is n^{rate:.2f}, and exact / printed is {ratio:.3f}")

# %% tags=["hide-input"]
fig, (left, right) = nb.figure(2)
nb.bound_panel(left, sizes, exact_by_n, printed_by_n, corrected=None)
nb.bound_panel(right, distances, exact_by_p, printed_by_p, corrected=None)
left.set(xlabel="n")
right.set(xlabel="α − p", title=f"n = {fixed_n}")
for ax in (left, right):
    ax.set(xscale="log", ylabel="stability (lower is more stable)")
nb.legend_below(left)
nb.show(fig, "Stability falls like 1/n, and grows like 1/(α − p) as p approaches α.")

# %% [markdown]
# On the left, the bound approaches the exact stability as $n$ grows, and both fall like $1/n$. On
# the right, both grow like $1/(\alpha - p)$ as $p$ approaches $\alpha$. That happens for every
# $\alpha < 2$, because $C$ contains $\Gamma(1 - q)$, which has a pole at $q = 1$.
#
# ## Theorem 4(i)
#
# For $p \ge \alpha$, the paper calls the algorithm unstable because an upper bound on the change in
# loss diverges. But a divergent upper bound proves nothing. Also, both expected losses are
# infinite, so their difference needs a definition. We cap the loss at a level $T$, and then let $T$
# grow.
#
# <div class="alert alert-success" style="color: #222">
#
# **Theorem 4(i), heavy tails, made precise (proved)**
#
# Let $\alpha < 2$, and put $K = \frac{2}{\pi}\Gamma(\alpha)\sin\frac{\pi\alpha}{2}$. As
# $T \to \infty$, the change in $\mathbb{E}\min(|\theta x|^p, T)$ grows like
#
# $$
# K\,(G - \hat G)\cdot
# \begin{cases}
# \log T & \text{if } p = \alpha, \\
# \frac{T^{1 - \alpha/p}}{1 - \alpha/p} & \text{if } p > \alpha ,
# \end{cases}
# $$
#
# with $G$ and $\hat G$ taken at $x$. So it diverges, unless $G = \hat G$.
#
# </div>
#
# **Proof.** A stable law has the tail $\mathbb{P}(|\theta x| > z) \sim K\,G\,z^{-\alpha}$. The mean
# of the truncated loss is the integral of its tail,
# $\int_0^T \mathbb{P}(|\theta x| > v^{1/p})\,dv$. For large $v$, the integrand is therefore
# $K\,G\,v^{-\alpha/p}$ to leading order. Integrate this up to $T$ for each data set, and
# subtract. ∎
#
# ### The Gaussian case
#
# At $\alpha = 2$ the squared loss has a finite mean, and the paper bounds its change.
#
# <div class="alert alert-warning" style="color: #222">
#
# **Theorem 4(i) at α = p = 2, as printed**
#
# The stability is at most $R^4 / (\pi\sigma^4 n)$.
#
# </div>
#
# <div class="alert alert-success" style="color: #222">
#
# **Theorem 4(i) at α = p = 2, corrected (proved)**
#
# The stability is at most $R^2\delta/m^2$, and so at most $R^4/(\sigma^4 n)$.
#
# </div>
#
# **Proof.** The iterate $\theta$ is Gaussian with variance $1/\lambda$, so the expected loss is
# $x^2/\lambda$. It changes by $x^2\,(1/m - 1/L) = x^2\delta/(mL)$. Now use $|x| \le R$ and
# $L \ge m$. ∎
#
# The stray $\pi$ ([erratum E6](errata.ipynb#E6:-Theorem-4(i),-Theorem-5(i)-and-Theorem-18(i)))
# comes from [a wrong Fourier
# transform](appendix_h_useful_results.ipynb#The-transform-of-the-square). For a counterexample,
# take $X = (1, 0)$ and $\hat X = (1, 1)$, at $\alpha = p = 2$ and $R = 1$.

# %%
n = 2
m = 0.5
L = 1.0
print(f"The change is {change(m, L, alpha=2, p=2):.3f}.")
print(f"Printed bound {1 / (np.pi * m**2 * n):.3f}, corrected bound {(L - m) / m**2:.3f}")

# %% [markdown]
# ## The threshold
#
# Do heavier tails make the algorithm more stable? The paper answers from its bound $c(\alpha)$.
# Write $\varphi = \Gamma'/\Gamma$ for the digamma function.
#
# <div class="alert alert-info" style="color: #222">
#
# **Equation 19, as printed (proved)**
#
# For $\alpha_0 > p$, the bound $c(\alpha)$ rises on $[\alpha_0, 2)$ if
#
# $$
# \begin{aligned}
# \log\sigma^2 \ge{}& 1 + \frac{2}{p} - \log\alpha_0 \\[1ex]
# &- \varphi\left(1 - \frac{p}{\alpha_0}\right).
# \end{aligned}
# $$
#
# </div>
#
# The slider shows $c(\alpha)$ at $p = 1$, with the exact change when one of twenty equal rows is
# replaced by zero. The dot marks $\alpha_0$, the index at which the bound is least. Lower the
# variance until the dot reaches $\alpha = 2$.


# %% tags=["hide-input"]
def variance_slider() -> None:
    """The variance of the data moves Theorem 4's bound, and the α at which it is least."""
    alphas = np.linspace(1.04, 2, 33)
    fig, ax = nb.figure(height=3.5)
    (exact,) = ax.plot(alphas, alphas, color="black", label="exact")
    (bound,) = ax.plot(alphas, alphas, **PRINTED)
    (least,) = ax.plot(2, 1, "o", color="C0", markersize=9, label="α₀")
    ax.set(xlabel="α", yscale="log", ylim=(0.08, 15))
    ax.set_ylabel("stability / bound at α = 2\n(lower is more stable)")
    nb.legend_below(ax)

    def update(variance: float) -> str:
        R = np.sqrt(variance * 20 / 19)  # so that 19 such rows and a zero have this variance
        X, X_hat = nb.extremal(20, d=1, radius=R)
        c = partial(hs.printed.theorem_4_ii, hs.printed.Symbols.of(X, X_hat), p=1)
        best = hs.best_alpha(c)
        truth = [hs.stability(hs.HeavyTailedSGD(a), X, X_hat, radius=R) for a in alphas]
        exact.set_ydata(np.divide(truth, c(2)))
        bound.set_ydata([c(a) / c(2) for a in alphas])
        least.set_data([best], [c(best) / c(2)])
        return f"σ² = {variance:,g}. The bound is least at α₀ = {best:.2f}."

    turning_point = round(hs.variance_threshold(2), 1)
    stops = [1, 2, 5, 10, 20, 50, 60, turning_point, 80, 100, 200, 500]
    stops += [1e3, 2e3, 5e3, 1e4, 2e4, 5e4, 1e5]
    alt = "With growing variance, the minimum of the bound leaves α = 2 and moves left."
    nb.slider(fig, update, "variance σ²", stops, 1000, alt)


variance_slider()

# %% [markdown]
# The dot reaches $\alpha = 2$ at a variance just above 70. To see why, we differentiate $\log c$:
#
# $$
# \begin{aligned}
# \frac{d \log c}{d\alpha} = \frac{p}{\alpha^2}\Big[&\log\sigma^2 + \log\alpha - 1 \\[1ex]
# &- \frac{\alpha}{p} + \varphi(1 - q)\Big].
# \end{aligned}
# $$
#
# The bracket rises with $\alpha$: its derivative is $\left(q - 1 + q^2\varphi'(1 - q)\right)/p$,
# and this is positive. Indeed $q \ge 1/2$, so $\varphi'(1 - q) \ge \varphi'(1/2) = \pi^2/2$, and
# the last term alone exceeds 1. Hence $c$ turns at most once, from falling to rising, at the
# $\alpha$ where the bracket is zero. Solving for $\sigma^2$ gives the threshold.
#
# <div class="alert alert-success" style="color: #222">
#
# **The exact threshold (proved)**
#
# Let $p < \alpha_0 < 2$. The bound $c(\alpha)$ rises on $[\alpha_0, 2)$ if and only if equation 19
# holds with $\alpha_0/p$ in place of $2/p$. So the paper's condition is sufficient, but not
# necessary.
#
# </div>
#
# To check the formula, we set the variance to the threshold for a given $\alpha_0$. A numerical
# search for the least $c$ should then return that $\alpha_0$.


# %%
def threshold(alpha0: float, p: float = 1) -> float:
    """The variance at which c(α) turns at α₀."""
    return np.exp(1 + alpha0 / p - np.log(alpha0) - digamma(1 - p / alpha0))


print("Same as the library:", np.allclose(threshold(1.5), hs.variance_threshold(1.5)))
nb.table(
    {
        "α₀": alpha0,
        "exact threshold": round(threshold(alpha0)),
        "c is then least at": hs.best_alpha(partial(c, variance=threshold(alpha0), n=1)),
        "equation 19": round(hs.printed.equation_19(alpha0, p=1)),
    }
    for alpha0 in (1.3, 1.5, 1.8, 2.0)
)

# %% [markdown]
# So at $p = 1$, heavy tails lower *the bound* only when the variance exceeds the threshold in the
# last row, which is far above 1.
#
# ## What to remember
#
# - In one dimension the stability is known exactly, and Theorem 4(ii) is sharp as $n$ grows.
# - For the stationary law with zero labels, the bound's best $\alpha$ is below 2 only for a large
#   variance. It moves towards $p$ as the variance grows.
#
# **What we have not shown** is that the generalisation gap is as large as the stability, which is a
# worst case. [Chapter 3](03_synthetic.ipynb) computes the gap itself.

# %% [markdown]
# ## Exercises
#
# **1. Derive** (easy). Multiply all training rows and the test point by $a$. How does the stability
# change, for $p = 1$? What is special about the Gaussian?
#
# <details><summary>Solution</summary>
#
# The variance $\lambda$ is multiplied by $a^2$, and the stability by $a^{1 - 2/\alpha}$. For the
# Gaussian that factor is 1. For $\alpha < 2$ it falls as $a$ grows. This is why, with zero labels,
# heavy tails can help at a large variance.
#
# </details>

# %% [markdown]
# **2. Compute** (easy). Take $p = 1.5$. Above what variance does some $\alpha < 2$ have a lower
# $c(\alpha)$ than the Gaussian? Which $\alpha$ is best at $\sigma^2 = 2000$?
#
# <details><summary>Solution</summary>
#
# The bound is infinite at $\alpha = p$, which is now nearer to 2. So heavy tails need a larger
# variance than at $p = 1$, and they gain less.
#
# ```python
# least_variance = threshold(2, p=1.5)
# best = hs.best_alpha(lambda a: c(a, 2000, n=1, p=1.5), p=1.5)
# answers = [least_variance, best]
# ```
#
# **Answer:** 353.4, 1.821
#
# </details>

# %% tags=["exercise"]
# Your answer: the variance and the best α, as a list of two.
answers = ...

nb.check(answers, "D.2")

# %% [markdown]
# **3. Compute** (medium). At $\alpha = 1.5$ and $p = 1$, how many rows does the extremal pair need
# to reach 99% of $c(\alpha)$? From how many rows on does our Theorem 4(iii) guarantee that?
#
# <details><summary>Solution</summary>
#
# The slope of $\lambda^{-q}$ midway between $m$ and $L$ would give almost the exact change. The
# proof uses the slope at $L$, which is twice as far from $m$, and so it asks for twice as many
# rows.
#
# ```python
# counts = np.arange(2, 1000)
# reached = change(1 - 1 / counts, 1, 1.5) / c(1.5, 1 - 1 / counts, counts)
# promised = (1 - 1 / counts) ** (1 + 1 / 1.5)
# least = [counts[reached >= 0.99].min(), counts[promised >= 0.99].min()]
# ```
#
# **Answer:** 84, 167
#
# </details>

# %% tags=["exercise"]
# Your answer: the least n in truth, and the least by the theorem, as a list of two.
least = ...

nb.check(least, "D.3")
