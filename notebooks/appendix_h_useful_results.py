# %% [markdown]
# # H. Three tools
#
# *Can the small lemmas behind the proofs be trusted?* Lemmas 19 and 20 of the paper can. Lemma 21
# is right for $p < 2$ once it is read properly, and wrong at $p = 2$. This chapter runs in a few
# seconds.

# %%
from collections.abc import Callable

import mpmath as mp
import numpy as np

import heavystab as hs
from heavystab import notebook as nb

parameters = nb.Parameters(names="alpha")

# %% tags=["parameters"]
alpha = 1.5  # the tail index of the stable law in the checks, from 1.001 to 2

# %% tags=["hide-input"]
(alpha,) = parameters.values(globals())
nb.require_finite_loss(alpha)

# %% [markdown]
# ## Lemma 19
#
# <div class="alert alert-info" style="color: #222">
#
# **Lemma 19 (proved)**
#
# For $a, b > 0$ and $0 < \alpha \le 2$,
#
# $$
# |a^\alpha - b^\alpha| \le |a - b|\,(a^{\alpha-1} + b^{\alpha-1}).
# $$
#
# </div>
#
# **Proof.** By symmetry, let $a > b$. The right side multiplies out to
# $a^\alpha - b^\alpha + ab\,(b^{\alpha-2} - a^{\alpha-2})$. The last term is not negative, because
# $b < a$ and $\alpha - 2 \le 0$. ∎
#
# We plot the left side divided by the right side. This ratio should never exceed 1, and should
# equal 1 at $\alpha = 2$.


# %%
def share(a: np.ndarray, b: float, alpha: float) -> np.ndarray:
    """The left side of Lemma 19 over its right side."""
    return abs(a**alpha - b**alpha) / (abs(a - b) * (a ** (alpha - 1) + b ** (alpha - 1)))


ratios = np.geomspace(1.001, 1e4, 80)
shares = {index: share(ratios, 1, index) for index in (2.0, 1.5, 1.1, 0.5)}
library = (ratios**alpha - 1) / hs.printed.lemma_19(ratios, 1, alpha)
print("Same as the library:", np.allclose(share(ratios, 1, alpha), library))

# %% tags=["hide-input"]
fig, ax = nb.figure()
for index, curve in shares.items():
    ax.semilogx(ratios, curve, color=nb.colour(index), label=f"α = {index}")
ax.set(xlabel="a / b", ylabel="left side / right side", ylim=(0, 1.05))
fig.legend(loc="outside lower center", ncols=len(shares))
nb.show(fig, "The ratio of the two sides starts at α/2 and never exceeds 1.")

# %% [markdown]
# The paper applies the lemma to two data sets that differ in one point, so that $a \approx b$.
# There the ratio is $\alpha/2$, and the bound of [Theorem
# 5](appendix_e_many_dimensions.ipynb#Theorem-5(iii)) is too large by the factor $2/\alpha$. Our
# proofs avoid that loss by using the mean value theorem instead.
#
# ## Lemma 20
#
# <div class="alert alert-info" style="color: #222">
#
# **Lemma 20 (proved)**
#
# For $a > 0$ with $a \ne 1$,
#
# $$
# \sum_{j=0}^{k-1} j\,a^j = \frac{(k-1)\,a^{k+1} - k\,a^k + a}{(a - 1)^2} .
# $$
#
# For $a < 1$ this tends to $a/(1 - a)^2$ as $k \to \infty$.
#
# </div>
#
# **Proof.** Call the sum $s$. In $s - as$, each power from $a$ to $a^{k-1}$ appears once, and
# $(k-1)\,a^k$ is subtracted. Sum that geometric series, and divide by $1 - a$. ∎
#
# The paper does not exclude $a = 1$, where the formula is $0/0$, but it never uses that case
# ([caveat C5](errata.ipynb#C5:-Lemma-20)).


# %%
def closed_form(a: float, k: int) -> float:
    """The right side of Lemma 20."""
    return ((k - 1) * a ** (k + 1) - k * a**k + a) / (a - 1) ** 2


print("Same as the library:", np.allclose(closed_form(0.9, 10), hs.printed.lemma_20(0.9, 10)))
print(f"The sum {sum(j * 0.9**j for j in range(10)):.6f}, the formula {closed_form(0.9, 10):.6f}")

# %% [markdown]
# ## Lemma 21
#
# The lemma gives the Fourier transform of the loss $|\theta^\top x|^p$. That loss changes only when
# $\theta$ moves along $x$, so it is enough to treat one dimension.
#
# <div class="alert alert-info" style="color: #222">
#
# **Lemma 21, for p < 2 (proved from chapter 2)**
#
# For $1 \le p < 2$, the Fourier transform of $|\theta|^p$ is
#
# $$
# h(u) = \frac{2\,\Gamma(p+1)\cos\frac{(p+1)\pi}{2}}{|u|^{p+1}} ,
# $$
#
# in the sense of a *finite part*. That is, the integral of $h$ against a function $\psi$ is defined
# as $\int \left(\psi(u) - \psi(0)\right) h(u)\,du$. Here $\psi$ is bounded and even, and
# $\psi(u) - \psi(0)$ vanishes at zero like a higher power than $|u|^p$.
#
# </div>
#
# As an ordinary function, $h$ is negative and not integrable at zero, so $\int \psi\,h\,du$ cannot
# give a moment. A characteristic function has $\psi(0) = 1$ and $\psi \le 1$. Subtracting 1
# therefore makes the integrand both positive and integrable.
#
# **Proof.** Let $\psi$ be the characteristic function of a symmetric $\theta$. We must show that
# $\mathbb{E}|\theta|^p = \frac{1}{2\pi}\int(\psi - 1)\,h\,du$. The cosine in $h$ equals
# $-\sin\frac{p\pi}{2}$, and the integrand is even. So the right side is
#
# $$
# \frac{2}{\pi}\,\Gamma(p+1)\sin\frac{p\pi}{2} \int_0^\infty \frac{1 - \psi(u)}{u^{p+1}}\,du ,
# $$
#
# which is [chapter 2's
# integral](02_fourier_stability.ipynb#From-characteristic-functions-to-losses) for
# $\mathbb{E}|\theta|^p$. ∎
#
# The paper integrates $h$ only against the difference $\psi - \hat\psi$ of two characteristic
# functions. Their values at zero cancel, so the paper may ignore the finite part.
#
# We check the integral on a stable law, with $\log u$ as the variable.


# %%
def finite_part(p: float, G: Callable) -> float:
    """Lemma 21's integral for ψ = exp(−G), which is E|θ|^p if 1 ≤ p < 2."""
    constant = 2 * mp.gamma(p + 1) * mp.cos((p + 1) * mp.pi / 2)

    def integrand(log_u: float) -> float:
        u = mp.exp(log_u)
        return mp.expm1(-G(u)) * constant / u**p  # (ψ − 1)·h·u, since du = u·d(log u)

    cut = -3000  # below this the integrand is exponential, so we add that tail in closed form
    body = mp.quad(integrand, [cut, -300, -30, -5, 0, 2, 5, 60])
    tail = 0
    if integrand(cut) != 0:
        rate = mp.log(integrand(cut + 1) / integrand(cut))  # α − p for a stable law
        if rate < 1e-12:  # no decay, up to rounding, so the integral diverges
            return np.inf
        tail = integrand(cut) / rate
    half_line = body + tail
    return float(2 * half_line / (2 * mp.pi))


rows = [
    {
        "p": p,
        "finite-part integral": finite_part(p, lambda u: u**alpha),
        "hs.abs_moment": hs.abs_moment(p, alpha),
    }
    for p in (1.0, (2 + alpha) / 3, (1 + 2 * alpha) / 3)
]
nb.table(rows, digits=7)

# %% [markdown]
# The integral agrees with the closed form for the moment.
#
# ### The transform of the square
#
# <div class="alert alert-warning" style="color: #222">
#
# **Lemma 21 at p = 2, as printed**
#
# In one dimension, the transform of $\theta^2$ is $4\,\delta(u)/u^2$, with $\delta$ for Dirac's
# delta.
#
# </div>
#
# <div class="alert alert-success" style="color: #222">
#
# **Lemma 21 at p = 2, corrected (proved)**
#
# The transform of $\theta^2$ is $-2\pi\,\delta''(u)$. In $d$ dimensions, with the first axis along
# $x$, that of $(\theta^\top x)^2$ is
#
# $$
# -(2\pi)^d\,\|x\|^2\,\delta''(u_1)\,\delta(u_2, \dots, u_d) .
# $$
#
# </div>
#
# **Proof.** The transform of the constant 1 is $2\pi\delta$. Multiplying a function by $\theta$
# applies $i\,d/du$ to its transform. Doing so twice gives $-2\pi\delta''$. In $d$ dimensions,
# $(\theta^\top x)^2 = \|x\|^2\theta_1^2$ is constant in the other $d - 1$ coordinates, and each of
# them contributes a factor $2\pi\delta$. ∎
#
# Integrating this transform against $\psi/(2\pi)$ gives the familiar
# $\mathbb{E}\,\theta^2 = -\psi''(0)$. To compare it with the printed one, note that $\psi''(0)$ is
# the limit of $2(\psi(u) - 1)/u^2$ at zero. So against $\psi - 1$, $\delta''(u)$ acts like
# $2\,\delta(u)/u^2$, and in the paper's notation the transform is $-4\pi\,\delta(u)/u^2$. In place
# of the factor $-4\pi$, the printed lemma has 4, and the proof of Theorem 4 has $-2$. We try all
# three factors on a standard Gaussian, whose second moment is 1.


# %%
def second_moment(factor: float) -> float:
    """Eθ² for a standard Gaussian, if the transform of θ² is factor·δ(u)/u²."""
    at_zero = mp.limit(lambda u: mp.expm1(-(u**2) / 2) * factor / u**2, 0)
    return float(at_zero / (2 * mp.pi))


factors = {"corrected": -4 * np.pi, "Lemma 21": 4.0, "the proof of Theorem 4": -2.0}
nb.table(
    {"transform": name, "factor": factor, "Eθ²": second_moment(factor)}
    for name, factor in factors.items()
)

# %% [markdown]
# Only the corrected factor gives 1 ([erratum E5](errata.ipynb#E5:-Lemma-21)). The lemma's wrong
# sign is harmless, since the paper takes absolute values. But its moment is also too small by a
# factor of $\pi$, and the bounds of Theorems 5(i) and 18(i) inherit that factor. Theorem 4(i) is
# off by the same factor for other reasons: its proof uses the table's last row, and makes [a second
# slip](errata.ipynb#E6:-Theorem-4(i),-Theorem-5(i)-and-Theorem-18(i)).
#
# ## What to remember
#
# - The Fourier transform of a growing function is a rule for integrating, and not a function.
# - A Gaussian is a quick test of any such rule.
#
# **What we have not shown** is the theory of generalised functions, for which the paper cites
# Gelfand and Shilov. The argument does not need it.

# %% [markdown]
# ## Exercises
#
# **1. Derive** (easy). Get the infinite sum in Lemma 20 from the geometric series.
#
# <details><summary>Solution</summary>
#
# Differentiate $\sum_j a^j = 1/(1 - a)$, and multiply by $a$.
#
# </details>

# %% [markdown]
# **2. Compute** (medium). Lemma 21 needs no stable law. Find $\mathbb{E}|\theta|^{1.5}$ when
# $\psi(u) = 1/(1 + |u|^a)$, for $a = 2$ and for $a = 1.8$. The first is the Laplace law, whose
# density gives you a check.
#
# <details><summary>Solution</summary>
#
# Put $G = \log(1 + u^a)$, with `log1p`: much of the integral lies at tiny $u$, where $1 + u^a$
# would round to 1. The Laplace density gives $\Gamma(2.5)$.
#
# ```python
# laplace = finite_part(1.5, lambda u: mp.log1p(u**2))
# heavier = finite_part(1.5, lambda u: mp.log1p(u**1.8))
# moments = [laplace, heavier]
# ```
#
# **Answer:** 1.3293, 2.0889
#
# </details>

# %% tags=["exercise"]
# Your answer: the two moments, as a list.
moments = ...

nb.check(moments, "H.2")

# %% [markdown]
# **3. Find the faulty step** (easy). "$\psi$ is positive and $h$ is negative. So
# $\mathbb{E}|\theta| = \frac{1}{2\pi}\int\psi\,h\,du$ is negative."
#
# <details><summary>Solution</summary>
#
# That integral diverges at zero. The true integrand is $(\psi - 1)\,h$, a product of two negative
# factors.
#
# </details>
