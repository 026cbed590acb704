# %% [markdown]
# # F. Stability of the Euler scheme
#
# *Does a finite step keep the stability of the SDE?* Yes, but the bounds in Lemma 15, Corollary 16
# and Theorem 6 of the paper are too small as printed. This chapter repairs them, and runs in a few
# seconds.
#
# The prose describes the default parameters.
#
# We keep the notation of [Appendix E](appendix_e_many_dimensions.ipynb), with zero labels and
# $\Sigma = I$. A [step of size $\eta$](appendix_c_euler_scheme.ipynb#Lemma-10) multiplies the
# iterate by $M = I - \eta A$. We assume $\eta \le 1/L$, so the eigenvalues of $M$ and $\hat M$ lie
# between $1 - \eta L \ge 0$ and $r = 1 - \eta m$. After $k$ steps from zero, the iterate has the
# characteristic function $\psi_k = e^{-G_k}$, where $G_k(u) = \eta\sum_{j<k}\|M^j u\|^\alpha$.

# %%
import numpy as np

import heavystab as hs
from heavystab import notebook as nb

parameters = nb.Parameters(names="alpha samples seed")

# %% tags=["parameters"]
alpha = 1.5  # the tail index, above 1 and at most 2
samples = 400_000  # how many chains to simulate, from 100 to 10,000,000
seed = 0  # the seed of every random draw, a whole number from 0 up

# %% tags=["hide-input"]
alpha, samples, seed = parameters.values(globals())
nb.require_finite_loss(alpha)

# %% [markdown]
# ## Lemma 15
#
# <div class="alert alert-warning" style="color: #222">
#
# **Lemma 15, as printed**
#
# The paper gives the two sums below in closed form. After $k$ steps,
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
# The paper's proof has the three faults of [Lemma 13](appendix_e_many_dimensions.ipynb#Lemma-13),
# and a fourth ([erratum E3](errata.ipynb#E3:-Lemma-15-and-Corollary-16)). [Lemma
# 19](appendix_h_useful_results.ipynb#Lemma-19) gives two equal terms, and the proof keeps only one
# of them. Because of that lost factor, this bound can fail at low frequencies as well as high ones.
#
# <div class="alert alert-success" style="color: #222">
#
# **Lemma 15, corrected (proved)**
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
# **Proof.** Repeat the proof of the corrected Lemma 13, with sums for integrals. In place of
# Duhamel's formula, turn $M^j$ into $\hat M^j$ one factor at a time:
#
# $$
# \begin{aligned}
# &M^j - \hat M^j \\
# &\quad= \sum_{i<j} M^{i}\,(M - \hat M)\,\hat M^{j-1-i} .
# \end{aligned}
# $$
#
# This has a norm of at most $j\,\eta\,\delta\,r^{j-1}$. Both $\|M^j u\|$ and $\|\hat M^j u\|$ lie
# between $(1 - \eta L)^j\|u\|$ and $r^j\|u\|$. The upper end gives the factor in front, and the
# lower end gives the exponential. ∎
#
# Here are both bounds, for two steps on a single row. If you give the data more columns, the
# frequency $u$ points along the first axis.

# %%
X = np.array([[1.0]])
X_hat = np.array([[1.1]])
eta = 0.5
k = 2
norms = np.linspace(0.1, 4, 30)


def spectra(X: np.ndarray, X_hat: np.ndarray) -> tuple[float, float, np.ndarray]:
    """m, L, and the sizes |σ₁|/n and |σ₂|/n of the eigenvalues of A − Â. The larger size is δ."""
    A = X.T @ X / len(X)
    A_hat = X_hat.T @ X_hat / len(X)
    both = np.linalg.eigvalsh([A, A_hat])
    return both.min(), both.max(), abs(np.linalg.eigvalsh(A - A_hat))


def printed_bound(alpha: float, eta: float, k: int, pair: tuple, norm: np.ndarray) -> np.ndarray:
    """Lemma 15 as printed."""
    m, _, sigmas = spectra(*pair)
    r = 1 - eta * m
    j = np.arange(k)
    U = norm**alpha
    slope = eta**2 * sigmas.sum() * np.sum(j[1:] * r ** (alpha * j[1:] - 1))
    return slope * U * np.exp(-eta * U * np.sum(r ** (alpha * j)))


def corrected_bound(alpha: float, eta: float, k: int, pair: tuple, norm: np.ndarray) -> np.ndarray:
    """Lemma 15, corrected."""
    m, L, sigmas = spectra(*pair)
    r = 1 - eta * m
    j = np.arange(k)
    U = norm**alpha
    slope = alpha * eta**2 * sigmas.max() * np.sum(j[1:] * r ** (alpha * j[1:] - 1))
    return slope * U * np.exp(-eta * U * np.sum((1 - eta * L) ** (alpha * j)))


_, L, _ = spectra(X, X_hat)
if eta * L > 1:
    eta = 0.9 / L
    print(f"Lemma 15 needs η ≤ 1/L = {1 / L:.3g}, so we use η = {eta:.3g} instead.")

n, d = X.shape
u = np.outer(norms, np.eye(d)[0])
symbols = hs.printed.Symbols.of(X, X_hat)
euler = hs.HeavyTailedSGD(alpha, eta=eta, horizon=k)
as_printed = printed_bound(alpha, eta, k, (X, X_hat), norms)
corrected = corrected_bound(alpha, eta, k, (X, X_hat), norms)
library = [hs.printed.lemma_15(symbols, alpha, norms, eta, k), hs.cf_bound(euler, X, X_hat, u)]
print("Same as the library:", np.allclose([as_printed, corrected], library))

# %% [markdown]
# ### Lemma 15 by simulation
#
# The steps of this simulation add no bias, because the lemma is about the same Euler scheme.


# %%
def simulate(k: int, chains: int) -> tuple[np.ndarray, np.ndarray]:
    """The iterate of each chain after k steps as a row, on X and on X̂."""
    rng = np.random.default_rng(seed)
    theta = np.zeros((chains, d))
    theta_hat = np.zeros((chains, d))
    for _ in range(k):
        kick = eta ** (1 / alpha) * hs.sample_stable(alpha, chains, dim=d, rng=rng)
        theta = theta - eta * theta @ (X.T @ X / n) + kick
        theta_hat = theta_hat - eta * theta_hat @ (X_hat.T @ X_hat / n) + kick
    return theta, theta_hat


def exact_gap(k: float, u: np.ndarray) -> np.ndarray:
    """|ψ(u) − ψ̂(u)| after k steps, from the exact laws."""
    sgd = hs.HeavyTailedSGD(alpha, eta=eta, horizon=k)
    return abs(sgd.law(X).cf(u) - sgd.law(X_hat).cf(u))


def monte_carlo(k: int, stands_for: float) -> tuple:
    """ψ and ψ̂ after k steps, and their difference as an estimate for `stands_for` steps."""
    theta, theta_hat = simulate(k, samples)
    waves = np.cos(theta @ u.T)
    waves_hat = np.cos(theta_hat @ u.T)
    psi = waves.mean(axis=0)
    psi_hat = waves_hat.mean(axis=0)
    margin = nb.margin(waves - waves_hat, span=4)
    exact = exact_gap(stands_for, u)
    bias = exact_gap(k, u) - exact
    return psi, psi_hat, nb.Estimate(abs(psi - psi_hat), margin, bias, exact)


psi, psi_hat, estimate = monte_carlo(k, stands_for=k)
print("Same as the library:", np.allclose(simulate(k, 5)[0], euler.simulate(X, size=5, rng=seed)))

# %% tags=["hide-input"]
fig, (left, right) = nb.figure(2, height=4)
for data, simulated, color, name in ((X, psi, "C0", "ψ"), (X_hat, psi_hat, "C3", r"$\hat\psi$")):
    left.plot(norms, euler.law(data).cf(u).real, color=color, label=name)
    left.plot(norms, simulated, "o", color=color, markersize=3)
left.set(xlabel="‖u‖", ylabel="characteristic function")
nb.lemma_panel(right, norms, estimate, as_printed, corrected)
nb.legend_below(right)
nb.show(fig, "The simulated difference is above Lemma 15's printed bound at every frequency.")

# %% [markdown]
# The right panel shows the difference of the two curves on the left. The printed bound is too low
# at every frequency, by a factor of about $\alpha$.
#
# ## Corollary 16
#
# The corollary is Lemma 15 for the stationary law. To prove it, let $k \to \infty$, and evaluate
# the sums with [Lemma 20](appendix_h_useful_results.ipynb#Lemma-20). The printed corollary inherits
# the faults of Lemma 15.
#
# <div class="alert alert-success" style="color: #222">
#
# **Corollary 16, corrected (proved)**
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
# We approximate the stationary law by simulating twelve steps, and the infinite sums by their first
# thousand terms.

# %%
_, _, stationary_estimate = monte_carlo(12, stands_for=np.inf)
stationary_printed = printed_bound(alpha, eta, 1000, (X, X_hat), norms)
stationary_corrected = corrected_bound(alpha, eta, 1000, (X, X_hat), norms)
library = hs.printed.corollary_16(symbols, alpha, norms, eta)
print("Same as the library:", np.allclose(stationary_printed, library))

# %% tags=["hide-input"]
fig, ax = nb.figure(height=4)
nb.lemma_panel(ax, norms, stationary_estimate, stationary_printed, stationary_corrected)
nb.legend_below(ax)
nb.show(fig, "At stationarity too, the simulation lies between the printed and corrected bounds.")

# %% [markdown]
# ### Counterexamples to Lemma 15 and Corollary 16
#
# Fix $\alpha = 1.5$, $\eta = 0.5$, $X = (1)$ and $\hat X = (1.1)$. At $u = 1$, the exact values
# refute the lemma after two steps, and the corollary after infinitely many.

# %%
fixed_alpha = 1.5
fixed_eta = 0.5
fixed_pair = (np.array([[1.0]]), np.array([[1.1]]))
rows = []
for horizon in (2, np.inf):
    scheme = hs.HeavyTailedSGD(fixed_alpha, eta=fixed_eta, horizon=horizon)
    terms = min(horizon, 1000)
    rows.append(
        {
            "steps": str(horizon).replace("inf", "∞"),
            "|ψ − ψ̂|": abs(scheme.law(fixed_pair[0]).cf(1) - scheme.law(fixed_pair[1]).cf(1)),
            "printed bound": printed_bound(fixed_alpha, fixed_eta, terms, fixed_pair, 1),
            "corrected bound": corrected_bound(fixed_alpha, fixed_eta, terms, fixed_pair, 1),
        }
    )
nb.table(rows)

# %% [markdown]
# ## Theorem 6
#
# <div class="alert alert-warning" style="color: #222">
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
# This cannot be right ([erratum E7](errata.ipynb#E7:-Theorem-6)). As $\eta \to 0$, the scheme
# becomes the SDE, and the printed bound tends to $B/(2\alpha)$, where $B$ is [the SDE's
# bound](appendix_e_many_dimensions.ipynb#Theorem-5(ii)). But the stability of [some
# pairs](appendix_e_many_dimensions.ipynb#Theorem-5(iii)) is as close to $B$ as we like.
#
# The missing $2\alpha$ has three sources. Lemma 15 loses a factor of 2, and equation 78 loses
# another. Against that, Lemma 19 is larger than it needs to be by a factor of $2/\alpha$.
#
# The counterexample above also breaks this bound, at $\alpha = 1.5$, $\eta = 0.5$ and $p = R = 1$.
# It does so even with [the larger $\sigma$ of the paper's
# proof](appendix_e_many_dimensions.ipynb#Theorem-5(i)).


# %%
def theorem_6(alpha: float, eta: float, pair: tuple) -> float:
    """The printed bound at p = R = 1, with the least σ that its statement allows."""
    m, _, sigmas = spectra(*pair)
    sigma_over_n = sigmas.max() / 2
    r = 1 - eta * m
    C = hs.abs_moment(1, alpha)
    q = 1 / alpha
    return C * q * sigma_over_n * eta ** (1 + q) * r ** (alpha - 1) / (1 - r**alpha) ** (1 + q)


bound = theorem_6(fixed_alpha, fixed_eta, fixed_pair)
library = hs.printed.theorem_6(hs.printed.Symbols.of(*fixed_pair, R=1), fixed_alpha, 1, fixed_eta)
print("Same as the library:", np.allclose(bound, library))
print(f"Stability {hs.stability(hs.HeavyTailedSGD(fixed_alpha, eta=fixed_eta), *fixed_pair):.4f}")
print(f"Printed bound {bound:.4f}, or {2 * bound:.4f} with the proof's σ")
print(f"2α times the printed bound: {2 * fixed_alpha * bound:.4f}")

# %% [markdown]
# <div class="alert alert-success" style="color: #222">
#
# **Theorem 6, corrected (proved)**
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
# **Proof.** Put $V(z) = \eta\sum_{j<k} z^{\alpha j}$. By [chapter 9's
# bound](09_past_the_bounds.ipynb#Any-step,-any-time), the stability is at most $CR^p$ times the
# drop in $V^q$ as $z$ falls from $r$ by at most $\eta\delta$. The function $V^q$ is convex, so that
# drop is at most $\eta\delta\,q\,V^q\,V'/V$, taken at $r$. Both $V$ and $V'/V$ rise with $k$, and
# their limits give the bound. ∎
#
# The corrected bound is never above $B$, because
# $1 - r^\alpha \ge \alpha\,(1 - r)\,r^{(\alpha-1)/2}$.
#
# We plot the proof's bound for $k$ steps, on an [extremal
# pair](appendix_e_many_dimensions.ipynb#Theorem-5(iii)) in the plane. The middle panel has no
# printed bound, because the printed theorem covers only the stationary law.


# %%
def three_ways(sgd: hs.HeavyTailedSGD, pair: tuple) -> tuple[float, float, float]:
    """The stability, the printed bound and the corrected bound, at p = R = 1."""
    symbols = hs.printed.Symbols.of(*pair, R=1)
    alpha = sgd.alpha
    eta = sgd.eta
    q = 1 / alpha
    r = 1 - eta * symbols.sigma_min
    delta = 2 * symbols.sigma / symbols.n

    j = np.arange(min(sgd.horizon, 10_000))
    V = eta * np.sum(r ** (alpha * j))
    slope = eta * np.sum(alpha * j * r ** (alpha * j - 1))
    corrected = hs.abs_moment(1, alpha) * eta * delta * q * V ** (q - 1) * slope
    return hs.stability(sgd, *pair), hs.printed.theorem_6(symbols, alpha, 1, eta), corrected


pair = nb.extremal(10, d=2)
longest = 1 / spectra(*pair)[1]  # 1/L
shares = np.geomspace(0.01, 1, 20)
by_eta = [three_ways(hs.HeavyTailedSGD(alpha, eta=share * longest), pair) for share in shares]

fixed_share = 0.1
short = fixed_share * longest
steps = np.unique(np.geomspace(2, 200, 20).astype(int))
by_steps = [three_ways(hs.HeavyTailedSGD(alpha, eta=short, horizon=j), pair) for j in steps]

stretch = 40
large = [stretch * data for data in pair]
indices = np.linspace(1.1, 2, 19)
by_alpha = [three_ways(hs.HeavyTailedSGD(a, eta=short / stretch**2), large) for a in indices]

line = "At ηL = {:g}: stability {:.4f}, printed {:.4f}, corrected {:.4f}"
print(line.format(shares[0], *by_eta[0]))
print(f"The SDE's stability is {hs.stability(hs.HeavyTailedSGD(alpha), *pair):.4f}")

# %% tags=["hide-input"]
fig, (left, middle, right) = nb.figure(3, height=3.7)
middle.sharey(left)
exact_curve, printed_curve, corrected_curve = np.transpose(by_eta)
nb.bound_panel(left, shares, exact_curve, printed_curve, corrected_curve, "stability")
exact_curve, _, corrected_curve = np.transpose(by_steps)
nb.bound_panel(middle, steps, exact_curve, None, corrected_curve, "stability")
exact_curve, printed_curve, corrected_curve = np.transpose(by_alpha)
nb.bound_panel(right, indices, exact_curve, printed_curve, corrected_curve, "stability")
best = indices[corrected_curve.argmin()]
least = corrected_curve.min()
right.plot(best, least, "v", color="C2", markersize=8, label="least corrected bound")
left.set(xscale="log", xlabel="ηL", title="stationary")
middle.set(xscale="log", xlabel="steps k", title=f"ηL = {fixed_share}")
right.set(xlabel="α", title=f"rows {stretch} times as long")
for ax in fig.axes:
    ax.set_ylabel("stability (lower is more stable)")
nb.legend_below(left)
nb.show(fig, "The corrected bound tracks the stability. The printed one lies below it.")

# %% [markdown]
# On the left, the stability for small steps is that of the SDE. In the middle, the stability grows
# with the number of steps, and then levels off. On the right, the data have a large variance, and
# the stability has a V shape in $\alpha$. These are the paper's conclusions, and with its zero
# labels they stand.
#
# ## What to remember
#
# - For any step up to $1/L$, the Euler scheme obeys the SDE's bound $B$.
# - Theorem 6 needs a factor $2\alpha$. To catch a wrong constant, take a limit in which the answer
#   is known.
#
# **What we have not shown** here is a bound for steps longer than $1/L$. [Chapter
# 9](09_past_the_bounds.ipynb#Any-step,-any-time) has one.

# %% [markdown]
# ## Exercises
#
# **1. Derive** (easy). With zero labels and a zero start, what is the stability after one step?
# Does the bound in our proof of Theorem 6 give that value?
#
# <details><summary>Solution</summary>
#
# It is zero, because the first iterate is just a kick, which does not depend on the data. The
# proof's bound is zero too, because $V = \eta$ is then a constant.
#
# </details>

# %% [markdown]
# **2. Compute** (medium). Take $X = (1)$, $\hat X = (1.1)$ and the stationary scheme at
# $\alpha = 1.5$. There is a step size between $1/L$ and $2/L$ that makes this pair perfectly
# stable. Find it, and find the stability at $\eta L = 1.9$, for $p = R = 1$.
#
# <details><summary>Solution</summary>
#
# The law depends on the data only through $|1 - \eta\lambda|$, so the two laws agree at
# $\eta = 2/(m + L)$. As $\eta$ approaches $2/L$, the scheme comes close to diverging on $\hat X$,
# but not on $X$. So the change in loss grows without limit.
#
# ```python
# blind = 2 / (1 + 1.1**2)
# near_edge = hs.stability(hs.HeavyTailedSGD(1.5, eta=1.9 / 1.1**2), [1], [1.1])
# answers = [blind, near_edge]
# ```
#
# **Answer:** 0.905, 4.949
#
# </details>

# %% tags=["exercise"]
# Your answer: that step size η, and the stability at ηL = 1.9, as a list of two.
answers = ...

nb.check(answers, "F.2")

# %% [markdown]
# **3. Find the faulty step** (medium). "As for numbers, $M^j - \hat M^j$ is $M - \hat M$ times
# $\sum_{i<j} M^i \hat M^{j-1-i}$."
#
# <details><summary>Solution</summary>
#
# At $j = 2$, that product differs from $M^2 - \hat M^2$ by $M\hat M - \hat M M$, which need not be
# zero. The right identity keeps $M - \hat M$ *between* the two powers. It gives the same bound on
# the norm.
#
# </details>
