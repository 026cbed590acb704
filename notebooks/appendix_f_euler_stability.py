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
# # F. Stability of the Euler scheme
#
# *Does a finite step keep the stability of the SDE?* This chapter covers Appendix F of the paper:
# Lemma 15, Corollary 16 and Theorem 6. The answer is yes, but all three are too small as printed.
# It runs in about ten seconds.
#
# We keep the notation of [Appendix E](appendix_e_many_dimensions.ipynb), with $\Sigma = I$. Let
# $M = I - \eta A$, and assume $\eta \le 1/L$. Then the eigenvalues of $M$ and $\hat M$ lie between
# $1 - \eta L \ge 0$ and $r = 1 - \eta m$.

# %% tags=["hide-input"]
import numpy as np

import heavystab as hs
from heavystab import notebook as nb

parameters = nb.Parameters("alpha samples seed")

# %% tags=["parameters"]
alpha = 1.5  # the tail index, in (1, 2]
samples = 400_000  # simulated chains
seed = 0

# %% tags=["hide-input"]
alpha, samples, seed = parameters.read(globals()).values()
nb.require_finite_loss(alpha)

# %% [markdown]
# ## Lemma 15
#
# <div class="alert alert-warning">
#
# **Lemma 15, as printed**
#
# After $k$ steps, with its two sums left unevaluated,
#
# $$
# \begin{aligned}
# &|\psi_k - \hat\psi_k| \\
# &\quad\le \frac{\eta^2(\sigma_1 + \sigma_2)}{n}\,U\sum_{j<k} j\,r^{\alpha j - 1} \\
# &\qquad\times\exp\Big(-\eta U\sum_{j<k} r^{\alpha j}\Big).
# \end{aligned}
# $$
#
# </div>
#
# The proof follows that of [Lemma 13](appendix_e_many_dimensions.ipynb#lemma-13), with the same
# three faults: $m$ for $L$ in the exponential, commuting matrices, and a trace for a norm. There
# is a fourth. [Lemma 19](appendix_h_useful_results.ipynb#lemma-19) brings two equal terms, and the
# proof keeps only one. So this bound can fail at low frequencies too.
#
# <div class="alert alert-success">
#
# **Lemma 15, corrected**
#
# $$
# \begin{aligned}
# &|\psi_k - \hat\psi_k| \\
# &\quad\le \alpha\,\eta^2\delta\,U\sum_{j<k} j\,r^{\alpha j - 1} \\
# &\qquad\times\exp\Big(-\eta U\sum_{j<k} (1 - \eta L)^{\alpha j}\Big).
# \end{aligned}
# $$
#
# </div>
#
# **Proof.** Change one factor at a time, which needs no commuting:
#
# $$
# \begin{aligned}
# &M^j - \hat M^j \\
# &\quad= \sum_{i<j} M^{i}\,(M - \hat M)\,\hat M^{j-1-i} .
# \end{aligned}
# $$
#
# So $\|M^j - \hat M^j\| \le j\,\eta\,\delta\,r^{j-1}$. By the mean value theorem, the $j$th terms
# of $G_k$ and $\hat G_k$ then differ by at most
# $\eta\,\alpha\,r^{(\alpha-1)j}\cdot j\,\eta\,\delta\,r^{j-1}\,U$. Summing gives the factor in
# front. For the exponential, $\|M^j u\| \ge (1 - \eta L)^j\|u\|$ bounds both $G_k$ and $\hat G_k$
# from below. ∎
#
# Two steps on one row are enough to see the failure. Here are the two data sets and both bounds.
# Change any of them, and run the chapter again. With more columns, we look along the first axis.

# %%
X, X_hat = np.array([[1.0]]), np.array([[1.1]])
eta, k, norms = 0.5, 2, np.linspace(0.1, 4, 30)

n, d = X.shape
A, A_hat = X.T @ X / n, X_hat.T @ X_hat / n
m, L = np.linalg.eigvalsh([A, A_hat]).min(), np.linalg.eigvalsh([A, A_hat]).max()
sigmas = abs(np.linalg.eigvalsh(A - A_hat))  # |σ₁|/n and |σ₂|/n; the larger is δ


def printed_bound(k: int, norm: np.ndarray) -> np.ndarray:
    """Lemma 15 as printed."""
    j, r, U = np.arange(k), 1 - eta * m, norm**alpha
    slope = eta**2 * sigmas.sum() * np.sum(j * r ** (alpha * j - 1))
    return slope * U * np.exp(-eta * U * np.sum(r ** (alpha * j)))


def corrected_bound(k: int, norm: np.ndarray) -> np.ndarray:
    """Lemma 15, corrected."""
    j, r, U = np.arange(k), 1 - eta * m, norm**alpha
    slope = alpha * eta**2 * sigmas.max() * np.sum(j * r ** (alpha * j - 1))
    return slope * U * np.exp(-eta * U * np.sum((1 - eta * L) ** (alpha * j)))


u, symbols = np.outer(norms, np.eye(d)[0]), hs.printed.Symbols.of(X, X_hat)
euler = hs.HeavyTailedSGD(alpha, eta=eta, horizon=k)
bounds = printed_bound(k, norms), corrected_bound(k, norms)
library = hs.printed.lemma_15(symbols, alpha, norms, eta, k), hs.cf_bound(euler, X, X_hat, u)
print("Same as the library:", np.allclose(bounds, library))

# %% [markdown]
# ### Lemma 15 by simulation
#
# The two laws are close, so it matters here that both data sets get the same kicks. There is no
# step bias, since we simulate the very scheme that the lemma is about.


# %%
def simulate(A: np.ndarray, k: int, chains: int) -> np.ndarray:
    """The iterate after k steps of each chain, as a row. Every call uses the same kicks."""
    rng, theta = np.random.default_rng(seed), np.zeros((chains, d))
    for _ in range(k):
        kick = hs.sample_stable(alpha, chains, dim=d, rng=rng)
        theta = theta - eta * theta @ A + eta ** (1 / alpha) * kick
    return theta


def exact_gap(k: float, u: np.ndarray) -> np.ndarray:
    """|ψ(u) − ψ̂(u)| after k steps, from the exact laws."""
    sgd = hs.HeavyTailedSGD(alpha, eta=eta, horizon=k)
    return abs(sgd.law(X).cf(u) - sgd.law(X_hat).cf(u))


def monte_carlo(k: int, stands_for: float) -> tuple:
    """ψ and ψ̂ as means of cos(u·θ) over the chains, and their difference with its errors."""
    waves = np.cos(simulate(A, k, samples) @ u.T)
    waves_hat = np.cos(simulate(A_hat, k, samples) @ u.T)
    psi, psi_hat = waves.mean(axis=0), waves_hat.mean(axis=0)
    margin = nb.montecarlo.margin(waves - waves_hat, span=4)
    exact = exact_gap(stands_for, u)
    bias = exact_gap(k, u) - exact
    return psi, psi_hat, nb.montecarlo.Estimate(abs(psi - psi_hat), margin, bias, exact)


psi, psi_hat, estimate = monte_carlo(k, stands_for=k)
print("Same as the library:", np.allclose(simulate(A, k, 5), euler.simulate(X, size=5, rng=seed)))

# %% tags=["hide-input"]
fig, (left, right) = nb.figure(2, height=4)
for data, simulated, color, name in ((X, psi, "C0", "ψ"), (X_hat, psi_hat, "C3", r"$\hat\psi$")):
    left.plot(norms, euler.law(data).cf(u).real, color=color, label=name)
    left.plot(norms, simulated, "o", color=color, markersize=3)
left.set(xlabel="‖u‖", ylabel="characteristic function")
nb.claim_plots.legend_below(nb.claim_plots.lemma_panel(right, norms, estimate, *bounds))
nb.show(fig, "The simulated difference is above Lemma 15's printed bound at every frequency.")

# %% [markdown]
# The two curves on the left nearly coincide, and the right panel has their difference. The printed
# bound is too low throughout, by a factor of about $\alpha$. The corrected one lies just above the
# truth.
#
# ## Corollary 16
#
# Letting $k \to \infty$, and summing with [Lemma 20](appendix_h_useful_results.ipynb#lemma-20),
# gives the stationary case. The printed corollary has $(\sigma_1 + \sigma_2)/n$ for our
# $\alpha\delta$, and $r$ for our $1 - \eta L$.
#
# <div class="alert alert-success">
#
# **Corollary 16, corrected**
#
# $$
# \begin{aligned}
# &|\psi - \hat\psi| \le \frac{\alpha\,\eta^2\delta\,r^{\alpha-1}\,U}{(1 - r^\alpha)^2} \\
# &\quad\times\exp\left(-\frac{\eta U}{1 - (1 - \eta L)^\alpha}\right).
# \end{aligned}
# $$
#
# </div>
#
# We expect the same picture. Twelve steps stand in for the stationary law, and a thousand terms for
# the infinite sums.

# %%
*_, estimate = monte_carlo(12, stands_for=np.inf)
bounds = printed_bound(1000, norms), corrected_bound(1000, norms)
library = hs.printed.corollary_16(symbols, alpha, norms, eta)
print("Same as the library:", np.allclose(bounds[0], library))

# %% tags=["hide-input"]
fig, ax = nb.figure(height=4)
nb.claim_plots.legend_below(nb.claim_plots.lemma_panel(ax, norms, estimate, *bounds))
nb.show(fig, "At stationarity too, the simulation lies between the printed and corrected bounds.")

# %% [markdown]
# ### Counterexamples to Lemma 15 and Corollary 16
#
# The same data give exact counterexamples to both statements, at $\|u\| = 1$.

# %%
nb.table(
    {
        "steps": steps,
        "|ψ − ψ̂|": exact_gap(steps, np.eye(d)[0]),
        "printed bound": printed_bound(min(steps, 1000), 1),
        "corrected bound": corrected_bound(min(steps, 1000), 1),
    }
    for steps in (k, np.inf)
)

# %% [markdown]
# ## Theorem 6
#
# <div class="alert alert-warning">
#
# **Theorem 6, as printed**
#
# For $1 \le p < \alpha$, the stationary scheme has a stability of at most
#
# $$
# C\,q\,R^p\,\frac{\sigma}{n}\,\frac{\eta^{1+q}\,r^{\alpha-1}}{(1 - r^\alpha)^{1+q}} .
# $$
#
# </div>
#
# There is a quick way to see that this cannot be right. As $\eta \to 0$ it tends to a quarter of
# Theorem 5's bound, and so to $B/(2\alpha)$. But we [saw a
# pair](appendix_e_many_dimensions.ipynb#theorem-5iii) that comes as close to $B$ as we like. Lemma
# 15 loses a factor of 2, and equation 78 another, where $\sigma_1 + \sigma_2$ becomes $\sigma$.
# Lemma 19 has $2/\alpha$ to spare, which leaves a shortfall of $2\alpha$.
#
# The proof's $\sigma$ [can be twice the statement's](appendix_e_many_dimensions.ipynb#theorem-5i),
# and the shortfall is then $\alpha$. Our pair breaks the bound with either, at $p = R = 1$.


# %%
def theorem_6(sigma: float) -> float:
    """The printed bound, at p = R = 1."""
    C, q, r = hs.abs_moment(1, alpha), 1 / alpha, 1 - eta * m
    return C * q * sigma / n * eta ** (1 + q) * r ** (alpha - 1) / (1 - r**alpha) ** (1 + q)


sigma = n * sigmas.max() / 2  # the least that the statement allows
library = hs.printed.theorem_6(hs.printed.Symbols.of(X, X_hat, R=1), alpha, 1, eta)
print("Same as the library:", np.allclose(theorem_6(sigma), library))
print(f"Stability {hs.stability(hs.HeavyTailedSGD(alpha, eta=eta), X, X_hat):.4f}")
print(f"Printed bound {theorem_6(sigma):.4f}, or {theorem_6(2 * sigma):.4f} with the proof's σ")
print(f"2α times the printed bound: {2 * alpha * theorem_6(sigma):.4f}")

# %% [markdown]
# <div class="alert alert-success">
#
# **Theorem 6, corrected**
#
# For $1 \le p < \alpha$ and any number of steps, the stability is at most
#
# $$
# C\,p\,R^p\,\delta\;\frac{\eta^{1+q}\,r^{\alpha-1}}{(1 - r^\alpha)^{1+q}} .
# $$
#
# With $\delta = 2\sigma/n$, that is $2\alpha$ times the printed bound. It tends to $B$ as
# $\eta \to 0$.
#
# </div>
#
# **Proof.** We need the [comparison lemma](appendix_e_many_dimensions.ipynb#a-comparison-lemma)
# for sums. Follow $y_j = \hat M^j x$, and use $G_{l+1}(y) = \eta\|y\|^\alpha + G_l(My)$. The sum
# telescopes:
#
# $$
# \begin{aligned}
# G_k(x) - \hat G_k(x) = \sum_{j<k}\big[&G_{k-1-j}(My_j) \\
# -{}&G_{k-1-j}(\hat My_j)\big].
# \end{aligned}
# $$
#
# The two arguments are at most $\eta\delta\|y_j\|$ apart, and between them the norm is at most
# $r\|y_j\|$. Also $\|\nabla G_l(z)\| \le \alpha\|z\|^{\alpha-1}V_l$, where
# $V_l = \eta\sum_{j<l} r^{\alpha j}$. So each bracket is at most
# $\varepsilon\,\eta\|y_j\|^\alpha$, with
#
# $$
# \varepsilon = \alpha\,\delta\,r^{\alpha-1}V_{k-1} .
# $$
#
# Summing, and exchanging the data sets, gives
# $|G_k - \hat G_k| \le \varepsilon\min(G_k, \hat G_k)$. As for Theorem 5, the stability is then at
# most $C R^p V_k^q\,(1 - (1 + \varepsilon)^{-q})$. This is what `stability_bound` uses. For the
# simpler form, bound the last factor by $q\varepsilon$, and each $V$ by $\eta/(1 - r^\alpha)$. ∎
#
# The result is never above $B$, because $1 - r^\alpha \ge \alpha\,(1 - r)\,r^{(\alpha-1)/2}$.
#
# We plot the stability of an [extremal pair](appendix_e_many_dimensions.ipynb#theorem-5iii) in the
# plane against the step, against the number of steps, and against $\alpha$ for a large variance.
# In the plane `hs.stability` is a local search, so the truth lies between it and the corrected
# bound. The printed theorem speaks only of the stationary law.


# %%
def three_ways(sgd: hs.HeavyTailedSGD, pair: tuple) -> tuple[float, float, float]:
    """The stability, the printed bound and the corrected bound, at p = R = 1."""
    as_printed = hs.printed.theorem_6(hs.printed.Symbols.of(*pair, R=1), sgd.alpha, 1, sgd.eta)
    return hs.stability(sgd, *pair), as_printed, hs.stability_bound(sgd, *pair)


pair, large = nb.examples.extremal(10, d=2), nb.examples.extremal(10, d=2, radius=40)
longest = 20 / 11  # 1/L for the first pair
shares, indices = np.geomspace(0.01, 1, 20), np.linspace(1.1, 2, 19)
steps = np.unique(np.geomspace(2, 200, 20).astype(int))
by_eta = [three_ways(hs.HeavyTailedSGD(alpha, eta=share * longest), pair) for share in shares]
by_steps = [three_ways(hs.HeavyTailedSGD(alpha, eta=longest / 10, horizon=j), pair) for j in steps]
by_alpha = [three_ways(hs.HeavyTailedSGD(a, eta=longest / 10 / 40**2), large) for a in indices]
print("At ηL = 0.01: stability {:.4f}, printed {:.4f}, corrected {:.4f}".format(*by_eta[0]))
print(f"The SDE's stability is {hs.stability(hs.HeavyTailedSGD(alpha), *pair):.4f}")

# %% tags=["hide-input"]
fig, (left, middle, right) = nb.figure(3, height=3.7)
middle.sharey(left)
(stability, _, corrected), v_shape = np.transpose(by_steps), np.transpose(by_alpha)
nb.claim_plots.bound_panel(left, shares, *np.transpose(by_eta), "stability")
nb.claim_plots.bound_panel(middle, steps, stability, None, corrected, "stability")
nb.claim_plots.bound_panel(right, indices, *v_shape, "stability")
least = indices[v_shape[2].argmin()], v_shape[2].min()
right.plot(*least, "v", color="C2", markersize=8, label="least corrected bound")
left.set(xscale="log", xlabel="ηL", ylabel="stability", title="stationary")
middle.set(xscale="log", xlabel="steps k", title="ηL = 0.1")
right.set(xlabel="α", ylabel="stability", title="rows 40 times as long")
nb.claim_plots.legend_below(left)
nb.show(fig, "The corrected bound tracks the stability. The printed one lies below it.")

# %% [markdown]
# For small steps the stability does not depend on $\eta$, and is that of the SDE. It grows with
# the number of steps and then levels off. For a large variance it has the V shape in $\alpha$, and
# the triangle marks the $\alpha$ at which the corrected bound is least. These are the paper's
# conclusions, and they stand.
#
# ## What to remember
#
# - For any step up to $1/L$, the Euler scheme obeys the SDE's bound $B$.
# - Theorem 6 needs a factor $2\alpha$. Comparing a bound with its own limit is a cheap way to
#   catch such things.
#
# **What we have not shown** is a bound for $1/L < \eta < 2/L$. The scheme still converges there,
# and `stability` still applies, but `stability_bound` refuses.

# %% [markdown]
# ## Exercises
#
# **1. Derive.** With zero labels and a zero start, what is the stability after one step?
#
# <details><summary>Solution</summary>
#
# Zero. The first iterate is $\eta^{1/\alpha}\Sigma S_1$, which has not met the data. The corrected
# bound knows this: its $\varepsilon$ has the factor $V_0 = 0$.
#
# </details>

# %% [markdown]
# **2. Compute.** No bound applies beyond $\eta L = 1$. Compute the exact stability of the pair
# $X = (1)$, $\hat X = (1.1)$ there, at $\alpha = 1.5$. What happens as $\eta L$ nears 2?
#
# <details><summary>Solution</summary>
#
# It grows without limit, since the stiffer data set is about to diverge and the other is not.
#
# </details>

# %% tags=["solution"]
for share in (0.5, 1.5, 1.9, 1.99):
    scheme = hs.HeavyTailedSGD(1.5, eta=share / 1.1**2)
    print(f"ηL = {share}: {hs.stability(scheme, [1.0], [1.1]):.3g}")

# %% [markdown]
# **3. Find the faulty step.** "As for numbers, $M^j - \hat M^j$ is equal to
# $(M - \hat M)\sum_{i<j} M^i \hat M^{j-1-i}$."
#
# <details><summary>Solution</summary>
#
# At $j = 2$ the right side is $M^2 - \hat M^2 + M\hat M - \hat M M$. So the identity needs
# commuting matrices. Keeping $M - \hat M$ *between* the two powers mends it, and gives the same
# bound on the norm.
#
# </details>
