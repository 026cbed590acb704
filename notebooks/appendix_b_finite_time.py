# %% [markdown]
# # B. The law at a finite time
#
# *What if we stop before the SDE has settled?* This chapter covers Appendix B of the paper, which
# is Lemma 9. The lemma holds for the symmetric matrices to which the paper applies it. The prose
# describes the default parameters.

# %%
import numpy as np
from scipy import integrate, linalg

import heavystab as hs
from heavystab import notebook as nb

parameters = nb.Parameters(names="alpha samples seed")

# %% tags=["parameters"]
alpha = 1.5  # the tail index of the noise, from 0.2 to 2
samples = 20_000  # how many independent runs to simulate, from 100 to 10,000,000
seed = 0  # the seed of the random draws, a whole number from 0 up

# %% tags=["hide-input"]
alpha, samples, seed = parameters.values(globals())

# %% [markdown]
# ## Lemma 9
#
# <div class="alert alert-info" style="color: #222">
#
# **Lemma 9, for a symmetric matrix (proved)**
#
# Let $A$ be symmetric, and start $d\theta_t = -A\theta_t\,dt + \Sigma\,dL_t$ at $\theta_0$. At time
# $t$ the characteristic function (cf) of $\theta_t$ is
#
# $$
# \begin{aligned}
# \psi(u) &= e^{i u^\top c - G_t(u)}, \\
# c &= e^{-tA}\theta_0, \\
# G_t(u) &= \int_0^t \left\|\Sigma^\top e^{-sA} u\right\|^\alpha ds .
# \end{aligned}
# $$
#
# </div>
#
# **Proof.** Repeat [the argument for Lemma 7](appendix_a_stationary_law.ipynb#Lemma-7), and stop
# before $t$ tends to infinity. The decayed start is the centre $c$, which is not random, and gives
# the factor $e^{iu^\top c}$. The kicks have ages from 0 to $t$, and their exponents add up to
# $G_t(u)$. ∎
#
# $A$ need not be invertible. So the lemma also covers data with fewer points than features
# ($n < d$), which have no stationary law. From here on $\Sigma = I$.


# %%
def cf(u: np.ndarray, A: np.ndarray, alpha: float, t: float, start: np.ndarray) -> complex:
    """Lemma 9 as printed: a phase from the start, and a modulus from the kicks."""
    phase = u @ linalg.expm(-t * A) @ start
    G_t = integrate.quad(lambda s: linalg.norm(linalg.expm(-s * A) @ u) ** alpha, 0, t)[0]
    return np.exp(1j * phase - G_t)


X = np.array([[1.8, 0.3], [-0.4, 1.0], [1.2, 1.1]])
A = X.T @ X / len(X)
start = np.array([6.0, 0.0])
e1 = np.array([1.0, 0.0])
print(f"ours          {cf(e1, A, alpha, 0.7, start):.6f}")
print(f"the library's {hs.HeavyTailedSGD(alpha, horizon=0.7).law(X, start=start).cf(e1):.6f}")

# %% [markdown]
# We simulate from $\theta_0 = (6, 0)$, and take $u$ along $e_1 = (1, 0)$. The points should follow
# the exact curve at each of three times.

# %%
norms = np.linspace(0, 3, 46)
u = np.outer(norms, e1)
times = [0.2, 0.7, 3]
fig, axes = nb.figure(len(times), height=2.9, sharey=True, squeeze=False)
for ax, t in zip(axes.flat, times, strict=True):
    sgd = hs.HeavyTailedSGD(alpha, horizon=t)
    estimate = nb.simulated_cf(sgd, X, u, size=samples, seed=seed, start=start, step=t / 100)
    nb.simulation(ax, norms, estimate, nb.colour(alpha))
    ax.set(title=f"t = {t}", xlabel="‖u‖")
    print(f"t = {t}. {estimate.summary()}")
axes[0, 0].set_ylabel("real part of ψ(u)")
nb.legend_below(ax)
nb.show(fig, "At each time, the simulated characteristic function follows the exact one.")

# %% [markdown]
# At early times the centre $c$ is far from zero, so the factor $e^{iu^\top c}$ makes $\psi$
# oscillate. The oscillation fades as $c$ tends to zero.
#
# ### The missing transpose
#
# Lemma 7 has $e^{-sA^\top}$, and we dropped the transpose because $A$ is symmetric. The
# printed lemma drops the transpose without assuming symmetry, and is false in that generality
# ([caveat C3](errata.ipynb#C3:-Lemma-9)). As a counterexample we simulate a matrix that is not
# symmetric, with $\theta_0 = 0$, $\alpha = 1.5$ and $t = 1$.


# %%
def simulate(A: np.ndarray, alpha: float, t: float, steps: int, size: int, seed: int) -> np.ndarray:
    """Chains of dθ = −Aθ dt + dL at time t, one in each row, for any square matrix A."""
    rng = np.random.default_rng(seed)
    h = t / steps
    theta = np.zeros((size, len(A)))
    for _ in range(steps):
        kicks = hs.sample_stable(alpha, size, dim=len(A), rng=rng)
        theta = theta - h * theta @ A.T + h ** (1 / alpha) * kicks
    return theta


shear = np.array([[1.0, 1.0], [0.0, 1.0]])
size = 80_000
thetas = simulate(shear, 1.5, t=1, steps=50, size=size, seed=seed)
simulated = np.cos(thetas @ e1).mean()
margin = np.sqrt(2 * np.log(2 / 0.001) / size)  # Hoeffding's inequality, at 99.9%
print(f"ψ(e₁) simulated     {simulated:.3f} ± {margin:.3f}")
print(f"as printed          {cf(e1, shear, 1.5, 1, np.zeros(2)).real:.3f}")
print(f"with the transpose  {cf(e1, shear.T, 1.5, 1, np.zeros(2)).real:.3f}")

# %% [markdown]
# The simulation matches the formula with the transpose, and not the printed one. Since $X^\top X/n$
# is symmetric, nothing in the paper depends on this.
#
# ## What to remember
#
# - Stopping at time $t$ cuts the integral for $G$ at $t$. The starting point only shifts the law.
# - A run that stops early has a [short memory](11_when_heavy_tails_help.ipynb#A-short-memory).
#   [Remark 14](appendix_e_many_dimensions.ipynb#Remark-14) bounds its stability.
#
# **What we have not shown** is the law of a whole path. Stability needs only the law at one time.

# %% [markdown]
# ## Exercises
#
# **1. Derive** (easy). Let $Au = 0$. Find $G_t(u)$, and explain why there is no stationary law.
#
# <details><summary>Solution</summary>
#
# Then $e^{-sA}u = u$, so $G_t(u) = t\,\|u\|^\alpha$. In that direction the iterate is a free Lévy
# process, whose scale grows like $t^{1/\alpha}$ for ever.
#
# </details>

# %% [markdown]
# **2. Compute** (medium). For our $X$ and $\alpha = 1.5$, when does $G_t(e_1)$ reach 99% of its
# limit? Let $m$ be the least eigenvalue of $A$. From which time on does
# $\|e^{-sA}e_1\| \le e^{-ms}$ guarantee that?
#
# <details><summary>Solution</summary>
#
# The missing part of the integral is at most $e^{-\alpha mt}/(\alpha m)$. That gives a later time
# than the true one, because it treats all of $e_1$ as if it lay along the direction that settles
# most slowly.
#
# ```python
# from scipy import optimize
#
#
# def exponent(t: float) -> float:
#     return hs.HeavyTailedSGD(1.5, horizon=t).law(X).exponent(e1)
#
#
# missing = 0.01 * exponent(np.inf)
# rate = 1.5 * np.linalg.eigvalsh(A)[0]
# true_wait = optimize.brentq(lambda t: exponent(np.inf) - exponent(t) - missing, 0.1, 50)
# guaranteed_wait = -np.log(rate * missing) / rate
# waits = [true_wait, guaranteed_wait]
# ```
#
# **Answer:** 4.967, 6.583
#
# </details>

# %% tags=["exercise"]
# Your answer: the true time and the guaranteed one, as a list of two.
waits = ...

nb.check(waits, "B.2")

# %% [markdown]
# **3. Find the faulty step** (easy). "Two runs start at different points. Their laws have the same
# $G_t$, so they have the same expected loss."
#
# <details><summary>Solution</summary>
#
# $G_t$ gives only the modulus of $\psi$. The start enters through the phase, and shifts the centre
# to $e^{-tA}\theta_0$. In general the losses agree only in the limit.
#
# </details>
