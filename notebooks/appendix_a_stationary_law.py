# %% [markdown]
# # A. The stationary law
#
# *Where does the SDE settle, and how do we know?* This chapter covers Appendix A of the paper:
# Lemmas 3 and 7, and Remark 8. The lemmas hold as printed, as far as we use them. The
# [notation](../book/notation.md) page lists our symbols. The prose describes the default
# parameters.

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
# ## Lemma 7
#
# Let $Z_t$ be any Lévy process: its increments are independent and stationary. Then its
# characteristic function (cf) at time $t$ is $e^{-t\,g(u)}$ for some function $g$, its *exponent*.
# We call its increments *kicks*. For a square matrix $A$, consider
#
# $$
# d\theta_t = -A\theta_t\,dt + dZ_t .
# $$
#
# <div class="alert alert-info" style="color: #222">
#
# **Lemma 7 (due to Sato and Yamazato; proof sketched)**
#
# Suppose that the eigenvalues of $A$ have positive real parts, and that $\log\|J\|$ has a finite
# mean over the jumps $J$ of $Z$ that are longer than 1. Then there is exactly one stationary law,
# and its characteristic function is
#
# $$
# \psi(u) = \exp\Big({-\int_0^\infty} g(e^{-sA^\top} u)\,ds\Big).
# $$
#
# </div>
#
# **Sketch of the proof.** The equation is linear, so its solution is the decayed start plus the
# decayed kicks:
#
# $$
# \theta_t = e^{-tA}\theta_0 + \int_0^t e^{-(t-r)A}\,dZ_r .
# $$
#
# The kick $dZ_r$ has the age $s = t - r$. It adds $v^\top dZ_r$ to $u^\top\theta_t$, where
# $v = e^{-sA^\top}u$, and so its exponent is $g(v)\,ds$. Kicks are independent, so their exponents
# add up to an integral over $s$ from 0 to $t$. As $t$ grows, $e^{-tA}\theta_0$ tends to zero, and
# the integral extends to infinity. So every start has the same limit law, and there is no other
# stationary one.
#
# The condition on the jumps makes the integral converge. An old jump still matters only if its size
# is exponentially large in its age. If the logarithm of the size has a finite mean, only finitely
# many jumps are that large.
#
# We have not checked the paper's equations 27 and 29, for the law's drift and jumps, which nothing
# later uses.
#
# ## Lemma 3
#
# Lemma 3 is the special case that the paper needs. The stable noise $Z_t = \Sigma L_t$ has
# $g(u) = \|\Sigma^\top u\|^\alpha$. The sizes of its jumps have a power-law tail, so their
# logarithm has a finite mean, and Lemma 7 applies. And $A = X^\top X/n$ is symmetric, so
# $A^\top = A$.
#
# <div class="alert alert-info" style="color: #222">
#
# **Lemma 3 (proved from Lemma 7)**
#
# If $A$ is symmetric with positive eigenvalues, then $d\theta_t = -A\theta_t\,dt + \Sigma\,dL_t$
# has exactly one stationary law, with $\psi(u) = e^{-G(u)}$ and
#
# $$
# G(u) = \int_0^\infty \left\|\Sigma^\top e^{-sA} u\right\|^\alpha ds .
# $$
#
# </div>
#
# We compare this integral with the library's, for an $A$ and a $\Sigma$ that do not commute.


# %%
def G(u: np.ndarray, A: np.ndarray, Sigma: np.ndarray, alpha: float) -> float:
    """Lemma 3's integral, which is −log ψ(u)."""

    def kick(s: float) -> float:
        return linalg.norm(Sigma.T @ linalg.expm(-s * A) @ u) ** alpha

    return integrate.quad(kick, 0, np.inf)[0]


u = np.array([0.7, -0.4])
Sigma = np.array([[1.0, 0.6], [-0.2, 0.5]])
X = np.array([[1.8, 0.3], [-0.4, 1.0], [1.2, 1.1]])
A = X.T @ X / len(X)
sgd = hs.HeavyTailedSGD(alpha, Sigma)
print(f"G(u): ours {G(u, A, Sigma, alpha):.6f}, the library's {sgd.law(X).exponent(u):.6f}")

# %% [markdown]
# Next we simulate the SDE in small steps, many times. Each independent run is called a *chain*. In
# every direction $u$ of length 1, the mean of $\cos(u^\top\theta)$ over the chains should equal
# $\psi(u)$.

# %%
angles = np.linspace(0, np.pi, 37)
units = np.column_stack([np.cos(angles), np.sin(angles)])
estimate = nb.simulated_cf(sgd, X, units, size=samples, seed=seed, step=0.04)
fig, ax = nb.figure()
nb.simulation(ax, np.degrees(angles), estimate, nb.colour(alpha))
ax.set(xlabel="angle of u, in degrees", ylabel="ψ(u)")
ax.legend()
nb.show(fig, "The simulated characteristic function lies on the exact curve in every direction.")
print(estimate.summary())

# %% [markdown]
# In all the appendices, lines are exact and points are simulated. The band shows the sampling
# error: with probability 99.9%, it contains the simulation's expected value at all the points at
# once. It comes from the empirical Bernstein inequality, which needs only that a cosine is bounded.
# The simulation takes finite steps, so its expected value differs a little from the SDE's cf. That
# difference is the *step bias*, which [Appendix C](appendix_c_euler_scheme.ipynb) gives exactly.
#
# ## Check a lemma of your own
#
# `hs.check_cf` makes the same test for any independent draws and any formula. Here is a process
# that the library cannot express, because its drift is not symmetric. It starts at zero, and takes
# the steps $\theta_{k+1} = M\theta_k + S_k$, with stable kicks $S_k$. By the argument for Lemma 7,
# the kick of age $j$ adds $\|(M^\top)^j u\|^\alpha$ to the exponent. A likely slip is to lose the
# transpose, so we test that formula too.

# %%
M = np.array([[0.5, 0.8], [0.0, 0.5]])
steps = 10
rng = np.random.default_rng(seed)
theta = np.zeros((samples, len(M)))
for _ in range(steps):
    theta = theta @ M.T + hs.sample_stable(alpha, samples, dim=len(M), rng=rng)


def claim(rows: np.ndarray, B: np.ndarray) -> np.ndarray:
    """exp(−Σ ‖Bʲu‖^α), for each row u."""
    aged = [rows @ np.linalg.matrix_power(B, age).T for age in range(steps)]
    return np.exp(-np.sum(linalg.norm(aged, axis=2) ** alpha, axis=0))


frequencies = 0.3 * np.eye(len(M))
right = hs.check_cf(theta, lambda rows: claim(rows, M.T), frequencies)
wrong = hs.check_cf(theta, lambda rows: claim(rows, M), frequencies)
print(f"With the transpose, the formula agrees: {right.agrees}. Without it: {wrong.agrees}.")
nb.table(wrong.table[["u", "real", "real_margin", "real_claimed"]])

# %% [markdown]
# The table is for the wrong formula, whose claims lie many margins from the draws' means. A check
# like this can refute a lemma, but cannot prove one.
#
# ## Remark 8
#
# <div class="alert alert-info" style="color: #222">
#
# **Remark 8, with its missing hypothesis (proved)**
#
# (i) For $\alpha < 2$, the stationary law has no Gaussian part.
#
# (ii) If $A = I$, then $G(u) = \|\Sigma^\top u\|^\alpha / \alpha$, so $\theta$ has the law of
# $\alpha^{-1/\alpha}\,\Sigma L_1$.
#
# </div>
#
# **Proof.** (i) A *Gaussian part* is a term of $G$ that is quadratic in $u$. It would make $G(ru)$
# grow like $r^2$ as the number $r$ grows. But Lemma 3 gives $G(ru) = r^\alpha G(u)$, which grows
# more slowly if $\alpha < 2$. The paper omits this condition ([caveat
# C2](errata.ipynb#C2:-Remark-8)). (ii) If $A = I$, then $e^{-sA}u = e^{-s}u$, and
# $\int_0^\infty e^{-\alpha s} ds = 1/\alpha$. ∎
#
# ## What to remember
#
# - The stationary law is a sum of decayed kicks, so its exponent $G$ is an integral over the past.
# - It exists if $A$ has positive eigenvalues. That takes $d$ linearly independent
#   training points.
#
# **What we have not shown** is Lemma 7 in full rigour. The paper cites Sato and Yamazato (1984).

# %% [markdown]
# ## Exercises
#
# **1. Derive** (easy). Show that at $\alpha = 2$ and $\Sigma = I$ the stationary law is Gaussian
# with covariance $A^{-1}$.
#
# <details><summary>Solution</summary>
#
# The integral of $u^\top e^{-2sA}u$ is $G(u) = \frac12 u^\top A^{-1}u$, which is the exponent of
# that Gaussian.
#
# </details>

# %% [markdown]
# **2. Compute** (medium). Let $A = \mathrm{diag}(1, 4)$ and $\Sigma = I$. Divide $G(1, 1)$ by
# $G(1, 0) + G(0, 1)$, at $\alpha = 2$, 1.5 and 1. Are the iterate's coordinates independent?
#
# <details><summary>Solution</summary>
#
# Independent coordinates would add their exponents, and give a ratio of 1. That holds for the
# Gaussian alone. Otherwise one large kick moves both at once.
#
# ```python
# ratios = []
# for index in (2, 1.5, 1):
#     both = G([1, 1], diagonal, identity, index)
#     first = G([1, 0], diagonal, identity, index)
#     second = G([0, 1], diagonal, identity, index)
#     ratios.append(both / (first + second))
# ```
#
# **Answer:** 1, 0.9134, 0.8513
#
# </details>

# %% tags=["exercise"]
diagonal = np.diag([1, 4])
identity = np.eye(2)
# Your answer: the ratio at α = 2, 1.5 and 1, as a list of three.
ratios = ...

nb.check(ratios, "A.2")

# %% [markdown]
# **3. Find the faulty step** (easy). "For Brownian noise the stationary density is proportional to
# $\exp(-\theta^\top A\theta/2)$. The noise only explores, so the same holds for any $\alpha$."
#
# <details><summary>Solution</summary>
#
# That density comes from a balance between the drift and Brownian noise, and holds for no other
# $\alpha$. Along an eigenvector of $A$, Lemma 3 gives a stable law, which has a power-law tail for
# $\alpha < 2$. A linear drift is too weak to remove that tail.
#
# </details>
