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
# # A. The stationary law
#
# *Where does the SDE settle, and how do we know?* This chapter covers Appendix A of the paper:
# Lemmas 3 and 7, and Remark 8. The lemmas hold as printed. It runs in about five seconds. The
# [notation](../book/notation.md) page lists our symbols.

# %% tags=["hide-input"]
import numpy as np
from scipy import integrate, linalg

import heavystab as hs
from heavystab import notebook as nb

parameters = nb.Parameters("alpha samples seed")

# %% tags=["parameters"]
alpha = 1.5  # the tail index, in (0, 2]
samples = 20_000  # simulated chains
seed = 0

# %% tags=["hide-input"]
alpha, samples, seed = parameters.read(globals()).values()

# %% [markdown]
# ## Lemma 7
#
# The paper starts from a general theorem. Let $Z_t$ be any Lévy process, which is to say that its
# increments are independent and stationary. Then $\mathbb{E}\,e^{iu^\top Z_t} = e^{-t\,g(u)}$ for
# some function $g$, its *exponent*. Consider
#
# $$
# d\theta_t = -A\theta_t\,dt + dZ_t .
# $$
#
# <div class="alert alert-info">
#
# **Lemma 7 (due to Sato and Yamazato)**
#
# Suppose that the eigenvalues of $A$ have positive real parts, and that the logarithm of the size
# of the large jumps of $Z$ has a finite mean. Then there is exactly one stationary law, and its
# characteristic function is
#
# $$
# \psi(u) = \exp\Big({-\int_0^\infty} g(e^{-sA^\top} u)\,ds\Big).
# $$
#
# </div>
#
# **Why.** The equation is linear, so its solution is the decayed start plus the decayed kicks:
#
# $$
# \theta_t = e^{-tA}\theta_0 + \int_0^t e^{-sA}\,dZ_{t-s} .
# $$
#
# The kick from a time $s$ ago enters $u^\top\theta_t$ as $(e^{-sA^\top}u)^\top dZ$. Kicks are
# independent, so their exponents add, each contributing $g(e^{-sA^\top}u)\,ds$. As $t$ grows the
# start fades, and the integral runs over the whole past. That gives a limit law that does not
# depend on the start. A stationary law must equal its own limit, so there is no other.
#
# The condition on the jumps makes the integral converge. A jump from a time $s$ ago still matters
# if its size is exponential in $s$. The condition says that only finitely many such jumps ever
# occur.
#
# We write the formula out for the noise $Z_t = \Sigma L_t$, whose exponent is
# $g(u) = \|\Sigma^\top u\|^\alpha$. To check it we need a route that does not use it. So we cut
# time into steps of length $\eta$, and follow each kick through the recursion.


# %%
def G(u: np.ndarray, A: np.ndarray, Sigma: np.ndarray, alpha: float) -> float:
    """Lemma 7's integral, which is −log ψ(u)."""

    def kick(s: float) -> float:
        return linalg.norm(Sigma.T @ linalg.expm(-s * A.T) @ u) ** alpha

    return integrate.quad(kick, 0, np.inf)[0]


def G_by_steps(u: np.ndarray, A: np.ndarray, Sigma: np.ndarray, alpha: float, eta: float) -> float:
    """The same for θ ← (I − ηA)θ + η^(1/α) Σ S, run for a time of 25."""
    step, rows = np.eye(len(u)) - eta * A, [u]
    for _ in range(round(25 / eta)):
        rows.append(rows[-1] @ step)  # the kick of j steps ago enters u·θ through uᵀ(I − ηA)ʲ
    return eta * np.sum(linalg.norm(rows @ Sigma, axis=1) ** alpha)


# %% [markdown]
# We take a shear for $A$, so that the transpose matters. The error of the steps is proportional to
# $\eta$, so twice the value at $\eta/2$, minus that at $\eta$, all but removes it.

# %%
shear, u = np.array([[1.0, 1.0], [0.0, 1.0]]), np.array([0.7, -0.4])
Sigma = np.array([[1.0, 0.6], [-0.2, 0.5]])
for index in (0.8, 1.5, 2.0):
    coarse, fine = (G_by_steps(u, shear, Sigma, index, eta) for eta in (0.01, 0.005))
    print(f"α = {index}: Lemma 7 {G(u, shear, Sigma, index):.4f}, by steps {2 * fine - coarse:.4f}")

covariance = linalg.solve_continuous_lyapunov(shear, 2 * Sigma @ Sigma.T)
print(f"α = 2.0: from the Gaussian's covariance {u @ covariance @ u / 2:.4f}")

# %% [markdown]
# They agree. The last line takes a third route, Lyapunov's equation for the covariance. So it also
# tests the *Gaussian part* of the law: the term of its exponent that is quadratic in $u$. The paper
# describes the law's drift and jumps too, in equations 27 and 29. Nothing later uses those, and we
# have not checked them.
#
# ## Lemma 3
#
# The jumps of $\Sigma L_t$ have a power-law tail, so their logarithm has a finite mean. And
# $A = X^\top X/n$ is symmetric, so the transpose drops out.
#
# <div class="alert alert-info">
#
# **Lemma 3**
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
# This is the $G$ that the library computes. We compare the two, with an $A$ and a $\Sigma$ that do
# not commute.

# %%
X = np.array([[1.8, 0.3], [-0.4, 1.0], [1.2, 1.1]])
sgd, A = hs.HeavyTailedSGD(alpha, Sigma), X.T @ X / len(X)
print(f"G(u): ours {G(u, A, Sigma, alpha):.6f}, the library's {sgd.law(X).exponent(u):.6f}")

# %% [markdown]
# Next we run the SDE step by step, and average $\cos(u^\top\theta)$ over the chains. That should
# follow the exact characteristic function along any direction.

# %%
norms = np.linspace(0, 4, 21)
fig, ax = nb.figure()
for color, direction in (("C0", [1, 0]), ("C1", [0.6, -0.8])):
    line = np.outer(norms, direction)
    estimate = nb.montecarlo.simulated_cf(sgd, X, line, size=samples, seed=seed, step=0.04)
    nb.plots.simulation(ax, norms, estimate, color, f"along {direction}")
    print(estimate.summary())
ax.set(xlabel="‖u‖", ylabel="ψ(u)")
ax.legend()
nb.show(fig, "Simulated characteristic functions lie on the exact curves in two directions.")

# %% [markdown]
# It does. Lines are exact, and points are simulated. Here and in all the appendices, a band holds
# the mean of the simulation at all of its points at once, with probability 99.9%. It comes from
# the empirical Bernstein inequality, which needs only that a cosine is bounded. The *step bias* is
# a separate matter: it is the distance from the SDE to the Euler scheme that we really ran, and
# [Appendix C](appendix_c_euler_scheme.ipynb) gives it exactly.
#
# ## Remark 8
#
# The integral for $G$ has a closed form only in special cases.
#
# <div class="alert alert-info">
#
# **Remark 8**
#
# (i) For $\alpha < 2$, the stationary law has no Gaussian part.
#
# (ii) If $A = I$, then $G(u) = \|\Sigma^\top u\|^\alpha / \alpha$, so $\theta$ has the law of
# $\alpha^{-1/\alpha}\,\Sigma L_1$.
#
# </div>
#
# For (ii), $e^{-sA}$ is the number $e^{-s}$, and $\int_0^\infty e^{-\alpha s} ds = 1/\alpha$. For
# (i), a Gaussian part would make $G$ grow like $\|u\|^2$, but it grows like $\|u\|^\alpha$. The
# paper omits the condition $\alpha < 2$, and at $\alpha = 2$ the law is of course wholly Gaussian.
#
# The table checks (ii) at our $u$ and $\Sigma$. Its last column tests (i), since the variance of
# the Gaussian part along $u$ is the limit of $2G(ru)/r^2$ as $r$ grows.

# %%
nb.table(
    {
        "α": a,
        "G(u) at A = I": G(u, np.eye(2), Sigma, a),
        "‖Σᵀu‖^α / α": linalg.norm(Sigma.T @ u) ** a / a,
        "2G(ru)/r² at r = 10⁸": 2 * G(1e8 * u, np.eye(2), Sigma, a) / 1e16,
    }
    for a in (0.8, 1.5, 2.0)
)

# %% [markdown]
# The closed form holds. The Gaussian part vanishes in the first two rows, and not in the third.
#
# Why is there no formula in general? For a Gaussian, $G$ is a quadratic form, and its level sets
# are ellipses. Otherwise $G$ mixes the $\alpha$th powers of many different norms. We draw the set
# $G(u) = G(e_1)$ for $A = \mathrm{diag}(1, 30)$, with the second axis rescaled so that all the
# curves also meet there.

# %%
angles = np.linspace(0, 2 * np.pi, 400)
circle = np.column_stack([np.cos(angles), np.sin(angles)])
fig, ax = nb.figure(height=3.8)
for index in (2.0, 1.5, 1.1):
    law = hs.HeavyTailedSGD(index).law(np.diag(np.sqrt([2.0, 60.0])))
    level = index * law.exponent(circle * [1, 30 ** (1 / index)])
    ax.plot(*(circle.T / level ** (1 / index)), color=nb.colour(index), label=f"α = {index}")
    print(f"α = {index}: least radius {np.min(level ** (-1 / index)):.3f}")
ax.set(aspect="equal", xlabel="$u_1$", ylabel="$u_2$, rescaled")
ax.legend(loc="center")
nb.show(fig, "The Gaussian level set is a circle; for smaller α it flattens towards a diamond.")

# %% [markdown]
# Only the Gaussian gives a circle. So for this $A$ and $\alpha < 2$, no linear map makes the
# stationary law rotationally symmetric, and no covariance matrix can describe it. We have to work
# with $G$ itself.
#
# ## What to remember
#
# - The stationary law is a sum of decayed kicks, so its exponent $G$ is an integral over the past.
# - It exists if $A$ has positive eigenvalues. That takes at least $d$ linearly independent
#   training points.
#
# **What we have not shown** is Lemma 7 in full rigour. For that, the paper cites Sato and Yamazato
# (1984).

# %% [markdown]
# ## Exercises
#
# **1. Derive.** Show that at $\alpha = 2$ and $\Sigma = I$ the stationary law is Gaussian with
# covariance $A^{-1}$.
#
# <details><summary>Solution</summary>
#
# The integral of $u^\top e^{-2sA}u$ is $G(u) = \frac12 u^\top A^{-1}u$, which is the exponent of
# that Gaussian.
#
# </details>

# %% [markdown]
# **2. Compute.** Let $A = \mathrm{diag}(1, 4)$. Are the two coordinates of the stationary iterate
# independent? Test $\alpha = 2$ and $\alpha = 1.5$.
#
# <details><summary>Solution</summary>
#
# They are independent exactly if, for all $u$, $G(u_1, u_2) = G(u_1, 0) + G(0, u_2)$. That holds
# for the Gaussian alone. Otherwise one large kick moves both coordinates at once.
#
# </details>

# %% tags=["solution"]
for index in (2, 1.5):
    both, first, second = (G(v, np.diag([1, 4]), np.eye(2), index) for v in ([1, 1], *np.eye(2)))
    print(f"α = {index}: together {both:.3f}, apart {first + second:.3f}")

# %% [markdown]
# **3. Find the faulty step.** "For Brownian noise the stationary density is proportional to
# $\exp(-\theta^\top A\theta/2)$. The noise only explores, so the same holds for any $\alpha$."
#
# <details><summary>Solution</summary>
#
# That form comes from a balance between the drift and Brownian noise in particular. Along an
# eigenvector, Lemma 3 gives a stable law of index $\alpha$, whose tail is a power. No drift that
# is linear can pull it back into a Gaussian shape.
#
# </details>
