# %% [markdown]
# # 9. Past the paper's bounds
#
# *What happens where the paper's assumptions end?* Its bounds need a short step and $\alpha > 1$.
# We drop each assumption in turn. We also compute the uniform stability of Definition 1 exactly,
# for zero labels. The prose describes the default $\alpha$.
#
# **These results are ours, not the paper's, and have not been peer-reviewed.** Each is proved
# here, and tested on random data sets.
#
# As in [the Fourier argument](02_fourier_stability.ipynb#Bounding-the-integral,-or-doing-it), the
# labels and the start are zero, and $\Sigma = I$. The loss at a test point $x$ is $C\,G(x)^q$,
# where $q = p/\alpha$. We need $0 < p < \alpha$, though the Gaussian allows any $p$. The
# *stability* of a pair of data sets is the greatest change in that loss over $\|x\| \le R$, so
# lower is more stable. The matrix $A = X^\top X/n$ and its neighbour $\hat A$ have eigenvalues from
# $m$ to $L$, and $\delta = \|\hat A - A\|$. A ridge adds to both $m$ and $L$. The code takes
# $R = 1$.

# %%
import numpy as np
from scipy import special

import heavystab as hs
from heavystab import notebook as nb

parameters = nb.Parameters(names="alpha")

# %% tags=["parameters"]
alpha = 1.5  # the tail index, in (1, 2]

# %% tags=["hide-input"]
(alpha,) = parameters.values(globals())
nb.require_finite_loss(alpha)

# %% [markdown]
# ## Any step, any time
#
# [Theorem 6](appendix_f_euler_stability.ipynb#Theorem-6) stops at $\eta = 1/L$, but the Euler
# scheme converges up to $2/L$. A step multiplies old kicks by $M = I - \eta A$, so after $k$ steps
# $G(x) = \eta\sum_{j<k} \|M^j x\|^\alpha$. What matters is not the sign of $M$ but its norm. That
# is at most $\rho$, the greater of $|1 - \eta m|$ and $|1 - \eta L|$.
#
# <div class="alert alert-success" style="color: #222">
#
# **The stability after any number of steps (proved)**
#
# Let $p \ge 1$. Put $\rho' = \max(\rho - \eta\delta, 0)$ and
# $V(z) = \eta\sum_{j<k} z^{\alpha j}$. After $k$ steps of any size, the stability is at most
#
# $$
# C R^p\left[V(\rho)^q - V(\rho')^q\right].
# $$
#
# For the SDE at time $t$, replace $V(\rho)$ and $V(\rho')$ by the values of
# $\int_0^t e^{-\alpha\lambda s}ds$ at $\lambda = m$ and at $\lambda = m + \delta$. The stationary
# law is the limit of large $k$ or $t$.
#
# </div>
#
# Along an eigenvector with the eigenvalue $\lambda$, each step multiplies the size of the iterate
# by the *factor* $|1 - \eta\lambda|$. The bound is exactly the change in loss along an eigenvector
# whose factor moves from $\rho$ to $\rho'$. So it cannot be improved. The proof shows that turning
# the eigenvectors never does more harm.
#
# **Proof.** Take $\|x\| = 1$, and put $a_j = \|M^j x\|/\rho^j$ and $b_j = \|\hat M^j x\|/\rho^j$.
# Both sequences start at 1 and never rise. Give each age $j < k$ the weight
# $w_j = \eta\rho^{\alpha j}$, and write $\|a\|_w$ for $(\sum_j w_j a_j^\alpha)^{1/\alpha}$. The two
# losses are then $C\|a\|_w^p$ and $C\|b\|_w^p$. Finally, put $r = \rho'/\rho$ and $e_j = 1 - r^j$.
#
# *Step 1: $a_j - b_j \le e_j$.* Put $z = b_j^{1/j}$. If $z \ge r$, then $a_j - b_j \le 1 - z^j$,
# which is at most $e_j$. Suppose instead that $z < r$, so that $r > 0$ and
# $\rho' = \rho - \eta\delta$. Weight each eigenvalue of $\hat M/\rho$ by the squared component of
# $x$ along its eigenvector. Then $b_i^2$ is the moment of order $2i$ of that distribution, so by
# Lyapunov's inequality $b_i^{1/i}$ rises with $i$. Hence $b_i \le r^i$ for all $i \le j$. Now use
# the identity
#
# $$
# M^j - \hat M^j = \sum_{i<j} M^{j-1-i}\,(M - \hat M)\,\hat M^i ,
# $$
#
# in which $\|M - \hat M\| = (1 - r)\rho$. It gives $a_j - b_j \le (1 - r)\sum_{i<j} r^i = e_j$.
#
# *Step 2: $\|a\|_w - \|b\|_w \le \|1\|_w - \|1 - e\|_w$.* For $u$ from 0 to 1, let $N(u)$ be the
# norm of the sequence $\max(a - ue, 0)$. Then $N(0) = \|a\|_w$, and by step 1, $N(1) \le \|b\|_w$.
# We show that $N$ falls fastest when $a$ is the constant 1. Write $\max(a - ue, 0)$ as a product
# $gh$, with $g = 1 - ue$. Then $h_j$ is the positive part of $1 - (1 - a_j)/g_j$. As $j$ grows,
# $a_j$ and $g_j$ both fall, so $h_j$ falls and $e_j/g_j$ rises. Let $\mathbb{E}$ average over $j$,
# with weights in proportion to $w_j g_j^\alpha$. Differentiating gives
#
# $$
# -N'(u) = \|g\|_w\,\frac{\mathbb{E}\big[(e/g)\,h^{\alpha-1}\big]}
# {(\mathbb{E}h^\alpha)^{1 - 1/\alpha}} .
# $$
#
# A rising and a falling sequence are negatively correlated, which is Chebyshev's sum inequality. So
# the numerator is at most $\mathbb{E}[e/g]\,\mathbb{E}h^{\alpha-1}$. By Jensen's inequality,
# $\mathbb{E}h^{\alpha-1}$ is at most the denominator. That leaves
# $-N' \le \|g\|_w\,\mathbb{E}[e/g]$, which is the value for $h = 1$. Integrate over $u$.
#
# *Step 3.* The power $p \ge 1$ is convex, so a given fall in the norm costs most when it starts
# highest. The highest start is $\|1\|_w$. Therefore
# $\|a\|_w^p - \|b\|_w^p \le \|1\|_w^p - \|1 - e\|_w^p$, and the right side is
# $V(\rho)^q - V(\rho')^q$. Exchange the two sets to bound the change in the other direction. The
# SDE is the limit of small steps. ∎
#
# We try the bound on two pairs. The first is built to attain it, and the second is the Fourier
# argument's six points.


# %%
def spectra(X: np.ndarray, X_hat: np.ndarray) -> tuple[float, float, float]:
    """The constants m, L and δ of a pair."""
    A = X.T @ X / len(X)
    A_hat = X_hat.T @ X_hat / len(X)
    values = np.linalg.eigvalsh([A, A_hat])
    return values.min(), values.max(), np.linalg.norm(A_hat - A, 2)


def any_step(alpha: float, eta: float, k: int, m: float, L: float, delta: float) -> float:
    """The bound after k steps, at p = 1."""
    rho = max(abs(1 - eta * m), abs(1 - eta * L))
    rho_prime = max(rho - eta * delta, 0)
    ages = np.arange(k)
    V = eta * np.sum(rho ** (alpha * ages))
    V_prime = eta * np.sum(rho_prime ** (alpha * ages))
    return hs.abs_moment(1, alpha) * (V ** (1 / alpha) - V_prime ** (1 / alpha))


X = np.array([[1.5, 0.2], [-1.2, 0.6], [0.9, 1.0], [0.3, -1.3], [-1.4, -0.5], [0.2, 1.6]])
X_hat = np.vstack([X[:-1], [1.6, 0.2]])
pairs = {"20 rows on the axes, one moved": nb.extremal(10, d=2), "six points": (X, X_hat)}
shares = np.linspace(0.05, 1.95, 20)  # ηL
horizons = (4, 1000)
curves = {}
for name, pair in pairs.items():
    m, L, delta = spectra(*pair)
    for k in horizons:
        schemes = [hs.HeavyTailedSGD(alpha, eta=share / L, horizon=k) for share in shares]
        stability = [hs.stability(scheme, *pair) for scheme in schemes]
        bounds = [any_step(alpha, scheme.eta, k, m, L, delta) for scheme in schemes]
        library = [hs.stability_bound(scheme, *pair) for scheme in schemes]
        curves[name, k] = (stability, bounds)
        ratio = max(np.divide(bounds, stability))
        print(f"{name}, {k:,} steps: the bound is at most {ratio:.2f} times the stability.")
        print("Same as the library:", np.allclose(bounds, library))

# %% tags=["hide-input"]
fig, axes = nb.figure(len(pairs), sharey=True, squeeze=False)
colours = ["C1", "C0", "C3", "C4"]
for ax, name in zip(axes.flat, pairs, strict=True):
    ax.axvspan(1, 2, color="0.94", label="beyond Theorem 6")
    for number, k in enumerate(horizons):
        color = "black" if k == max(horizons) else colours[number % len(colours)]
        stability, bounds = curves[name, k]
        ax.semilogy(shares, stability, color=color, label=f"after {k:,} steps")
        ax.semilogy(shares, bounds, "--", color="C2", linewidth=2, label="our bound")
    ax.set(xlabel="ηL", title=name)
    ax.margins(x=0)
axes[0, 0].set_ylabel("stability (lower is more stable)")
nb.legend_below(ax)
nb.show(fig, "The bound follows the stability, which in a long run soars as ηL approaches 2.")

# %% [markdown]
# Long steps are not unstable as such. The trouble starts past $\eta = 2/(m + L)$. There the
# direction of greatest curvature overshoots so far that it becomes the slowest to forget. A short
# run has less time to build up that effect.
#
# ## Definition 1 itself
#
# So far we have fixed a pair. *Uniform* stability asks for the worst of all pairs.
#
# <div class="alert alert-success" style="color: #222">
#
# **The uniform stability (proved)**
#
# Allow every set of $n > d$ rows of norm at most $R$ whose eigenvalues are at least $m$, where
# $0 \le m \le (n-1)R^2/(nd)$. For $p \ge 1$, the uniform stability equals the bound above, with
# $\delta = R^2/n$ and $L = R^2 - (d-1)m$.
#
# </div>
#
# **Proof.** Swapping a row gives $\delta \le R^2/n$. The $d$ eigenvalues add up to at most $R^2$,
# which limits $L$. The bound rises with $\delta$. It also rises with $\rho$, because $V(z)^q$ is
# convex in $z$. So no pair is worse than the bound says.
#
# It remains to build a pair that attains it. The two sets share $n - 1$ rows. Let $S$ be the sum of
# $x_ix_i^\top$ over those rows. By the Schur–Horn theorem, any positive semidefinite $S$ with a
# trace of at most $(n - 1)R^2$ can be made in this way. We take a diagonal $S$, let the last row be
# 0 in one set and $Re_1$ in the other, and test at $Re_1$. There are three cases.
#
# 1. If $\rho = |1 - \eta m|$, take $S = nmI$. The eigenvalue along $e_1$ moves from $m$ to
#    $m + R^2/n$, so its factor moves from $\rho$ to $\rho'$. This case also serves the SDE.
# 2. If $\rho = |1 - \eta L|$, raise $S_{11}$ to $nL - R^2$. The eigenvalue then moves between $L$
#    and $L - R^2/n$, with the same effect on its factor.
# 3. If $\rho < \eta\delta$, then $\rho' = 0$, and either move would overshoot the eigenvalue
#    $1/\eta$, where the factor is 0. This case takes precedence over the first two. Of the pair
#    that case 1 or 2 would build, keep the set whose factor is $\rho$. In the other, give the last
#    row the length that makes the eigenvalue exactly $1/\eta$. ∎
#
# In the plane, the shared rows of case 1 point to the corners of a regular polygon. We take
# $n = 10$ and $m = 0.3$.


# %%
def worst_pair(n: int, m: float) -> tuple[np.ndarray, np.ndarray]:
    """The least stable neighbours in the plane."""
    angles = 2 * np.pi * np.arange(n - 1) / (n - 1)
    shared = np.sqrt(2 * n * m / (n - 1)) * np.column_stack([np.cos(angles), np.sin(angles)])
    return np.vstack([shared, [0, 0]]), np.vstack([shared, [1, 0]])


sde = hs.HeavyTailedSGD(alpha)
algorithms = {
    "five steps of η = 0.5": hs.HeavyTailedSGD(alpha, eta=0.5, horizon=5),
    "the SDE at t = 1": hs.HeavyTailedSGD(alpha, horizon=1),
    "the stationary SDE": sde,
}
nb.table(
    {
        "algorithm": name,
        "hs.uniform_stability": hs.uniform_stability(algorithm, d=2, n=10, m=0.3),
        "stability of the worst pair": hs.stability(algorithm, *worst_pair(10, 0.3)),
    }
    for name, algorithm in algorithms.items()
)

# %% [markdown]
# ## Below the Cauchy law
#
# Every bound so far is of order $\delta$, and so of order $1/n$. For $\alpha < 1$ the loss is still
# finite if $p < \alpha$, but that rate can fail. A new row turns the eigenvectors a little, so a
# test point that was forgotten quickly gains a small part that is forgotten slowly. A power
# $\alpha < 1$ magnifies small parts.
#
# <div class="alert alert-success" style="color: #222">
#
# **The rate for very heavy tails (proved)**
#
# Take the stationary SDE with $p < \alpha \le 1$, and put $\beta^* = \alpha L/(L - m)$. For each
# power $\beta$ from $\alpha$ to 1 that is below $\beta^*$, the stability is at most
#
# $$
# \begin{gathered}
# C\,q\,R^p\,(\alpha L)^{1-q}\,J, \\
# J = \frac{(\alpha/\beta)\,\Gamma(1 + \beta)\,\delta^\beta}{(\alpha L - \beta(L - m))^{1+\beta}} .
# \end{gathered}
# $$
#
# For $d \ge 2$, no power of $\delta$ above $\beta^*$ holds for all pairs. So the rate $1/n$ holds
# for $\alpha > 1 - m/L$, and can be lost below that.
#
# </div>
#
# **Proof of the bound.** Take $\|x\| = 1$, and fix an age $s$. Let $a$ be the larger of the norms
# of $e^{-sA}x$ and $e^{-s\hat A}x$, let $b$ be the smaller, and put $z = (a - b)/b$. Because
# $\beta \le 1$, we have $(1 + z)^\beta \le 1 + z^\beta$. The power $\alpha/\beta$ is concave, and
# so lies below its tangent at 1. Together these give
# $(1 + z)^\alpha \le 1 + (\alpha/\beta)z^\beta$. Multiplying by $b^\alpha$,
#
# $$
# a^\alpha - b^\alpha \le \frac{\alpha}{\beta}\,b^{\alpha-\beta}(a - b)^\beta .
# $$
#
# No direction decays faster than $L$, so $b \ge e^{-Ls}$. Duhamel's formula, which is the identity
# of step 1 in continuous time, gives $a - b \le s\delta e^{-ms}$. Put both in, and integrate over
# $s$. The integral converges because $\beta < \beta^*$, and it gives $|G - \hat G| \le J$. Both $G$
# and $\hat G$ are at least $1/(\alpha L)$. For values at least that large, the slope of $G^q$ is at
# most $q\,(\alpha L)^{1-q}$.
#
# **Proof that no higher power holds.** Turn $A = \mathrm{diag}(m, L)$ by an angle whose sine is
# $\varepsilon$, so that $\delta = \varepsilon(L - m)$, and test at $e_2$. Before the turn, the norm
# at age $s$ was $e^{-Ls}$. After it, the norm is no smaller, and it is also at least
# $\varepsilon e^{-ms}$. Let $s_0$ be the age at which $\varepsilon e^{-ms}$ reaches $2e^{-Ls}$. The
# later ages add at least $(1 - 2^{-\alpha})\,\varepsilon^\alpha e^{-\alpha ms_0}/(\alpha m)$ to
# $G$. Since $e^{-s_0} = (\varepsilon/2)^{1/(L - m)}$, that is a multiple of
# $\varepsilon^{\beta^*}$, and so is the change in $G^q$. The turn changes $A$ by a matrix with the
# eigenvalues $\pm\delta$, as swapping two rows of equal length can. ∎
#
# Take $n/2$ copies each of $(1, 2)$ and $(1, -2)$, so that $A = \mathrm{diag}(1, 4)$, and flip one
# row. The rate should be lost below $\alpha = 3/4$. We use $p = \alpha/2$, and take the greater
# of the changes at two test points: $e_2$, and the unit vector along $(1, 1)$.


# %%
def flipped(n: int) -> tuple[np.ndarray, np.ndarray]:
    """The pair of n rows. Its δ is 4/n."""
    rows = np.tile([[1.0, 2.0], [1.0, -2.0]], (n // 2, 1))
    return rows, np.vstack([rows[1], rows[1:]])


def very_heavy(alpha: float, m: float, L: float, delta: float) -> float:
    """The bound at its best β, for q = 1/2."""
    beta = np.linspace(alpha, min(1, alpha * L / (L - m) - 1e-9), 500)
    J = alpha / beta * special.gamma(1 + beta) * delta**beta
    J /= (alpha * L - beta * (L - m)) ** (1 + beta)
    return hs.abs_moment(alpha / 2, alpha) * np.sqrt(alpha * L) / 2 * J.min()


pair = flipped(10_000)
library = hs.stability_bound(hs.HeavyTailedSGD(0.5), *pair, p=0.25)
print(f"At α = 0.5 and n = 10,000: ours {very_heavy(0.5, *spectra(*pair)):.3g}, hs {library:.3g}")

sizes = 10 ** np.arange(2, 6)
indices = np.linspace(0.2, 1, 17).round(2)
test = [[0, 1], [0.5**0.5, 0.5**0.5]]
changes = {}
rates = {}
for a in indices:
    sgd = hs.HeavyTailedSGD(a)
    changes[a] = [hs.stability_on(sgd, *flipped(n), test, p=a / 2) for n in sizes]
    rates[a] = np.log(changes[a][-2] / changes[a][-1]) / np.log(sizes[-1] / sizes[-2])
print("Measured powers of 1/n:", ", ".join(f"{rates[a]:.3f} at α = {a}" for a in indices[::4]))

# %% tags=["hide-input"]
fig, (left, right) = nb.figure(2)
constants = [spectra(*flipped(n)) for n in sizes]
bounds_by_alpha = {a: [very_heavy(a, *each) for each in constants] for a in indices}
heights = np.array([*changes.values(), *bounds_by_alpha.values()])
least, greatest, _ = constants[-1]
beta_star = np.multiply(indices, greatest / (greatest - least))
(exact,) = left.loglog(sizes, heights[0], color="black", label="the change")
(bound,) = left.loglog(sizes, heights[0], "--", color="C2", label="our bound")
(usual,) = left.loglog(sizes, heights[0], ":", color="C0", label="the rate 1/n")
left.set(xlabel="n", ylabel="change in loss", ylim=(heights.min() / 2, 2 * heights.max()))
right.plot(indices, np.minimum(1, beta_star), color="black", label="min(1, β*)")
measured = f"n from {sizes[-2]:,} to {sizes[-1]:,}"
right.plot(indices, list(rates.values()), "o", color="C0", label=measured)
(chosen,) = right.plot([], [], "o", color="C1", markersize=9, label="the chosen α")
right.set(xlabel="α", ylabel="power of 1/n")
left.legend(loc="lower left")
right.legend(loc="lower right")


def update(a: float) -> str:
    exact.set_ydata(changes[a])
    bound.set_ydata(bounds_by_alpha[a])
    usual.set_ydata(np.divide(changes[a][0] * sizes[0], sizes))
    chosen.set_data([a], [rates[a]])
    return f"α = {a:.2f}. Ten times the data divide the change by {10 ** rates[a]:.1f}."


alt = "The change falls like 1/n for α above 3/4, and ever more slowly as α falls below that."
nb.slider(fig, update, "tail index α", indices, 0.5, alt)

# %% [markdown]
# The measured power follows $\beta^*$ until that reaches 1. The point at $\alpha = 0.8$ lies above
# 1, because at these values of $n$ the change at $e_2$ is still the greater of the two. For
# ill-conditioned data $1 - m/L$ is close to 1, so the rate $1/n$ can be lost almost as soon as
# $\alpha$ falls below 1.
#
# ## What to remember
#
# - Stability depends on the step through $\rho$, the factor of the slowest direction.
# - With zero labels and $p \ge 1$, the uniform stability at any time is that of a one-dimensional
#   problem.
# - The rate $1/n$ survives below $\alpha = 1$, but in general only down to $\alpha = 1 - m/L$.
#
# **What we have not shown** is the uniform stability for $\alpha < 1$, with momentum, or for
# $p < 1$ at a finite time. For those, `hs.stability_bound` gives only a bound. [The last
# chapter](11_when_heavy_tails_help.ipynb#The-uniform-stability-with-labels) adds labels.

# %% [markdown]
# ## Exercises

# %% [markdown]
# **1. Compute** (easy). Take the stationary SDE at $\alpha = 1.5$, with $p = R = 1$, $d = 5$ and
# $m = 0.1$. How many rows bring its uniform stability down to 0.01?
#
# <details><summary>Solution</summary>
#
# The uniform stability falls as $n$ grows, so we take the first $n$ that is enough.
#
# ```python
# rows = 6
# while hs.uniform_stability(sgd, d=5, n=rows, m=0.1) > 0.01:
#     rows += 1
# ```
#
# **Answer:** 4020
#
# </details>

# %% tags=["exercise"]
sgd = hs.HeavyTailedSGD(1.5)
# Your answer: the least n.
rows = ...

nb.check(rows, "9.1")

# %% [markdown]
# **2. Derive** (medium). For $m = 1$, $L = 4$ and $\alpha = 1/2$, how large a ridge restores the
# rate $1/n$? Can a ridge do so at every $\alpha$?
#
# <details><summary>Solution</summary>
#
# A ridge $r$ raises $L$ and keeps $L - m$, so $\beta^* = \alpha(L + r)/(L - m)$. That exceeds 1
# once $r > (L - m)/\alpha - L$, which is 2 here. It works at every $\alpha$, but the ridge, and
# with it the bias, must grow like $1/\alpha$.
#
# </details>

# %% [markdown]
# **3. Derive** (hard). Step 3 of the first proof needs $p \ge 1$. Show that the stationary bound
# holds for $p < 1$ too, if $\alpha \ge 1$. Start from $G(y) = \eta\|y\|^\alpha + G(My)$, and show
# that $G/\hat G \le V(\rho)/V(\rho')$, where now $V(z) = \eta/(1 - z^\alpha)$.
#
# <details><summary>Solution</summary>
#
# Put $y_j = \hat M^j x$. Then $G(y_j) - G(y_{j+1})$ is $\eta\|y_j\|^\alpha$ plus
# $G(My_j) - G(\hat My_j)$. Summing over $j$ gives
#
# $$
# G(x) - \hat G(x) = \sum_j \big[G(My_j) - G(\hat My_j)\big].
# $$
#
# Now $(G/V(\rho))^{1/\alpha}$ is a norm, and is no larger than the usual one. At $My_j$ it is at
# most $\rho\|y_j\|$, and on the way to $\hat My_j$ it falls by at most $\eta\delta\|y_j\|$. The
# power $\alpha$ is convex, so each bracket is at most
# $V(\rho)(\rho^\alpha - \rho'^\alpha)\|y_j\|^\alpha$. The $\|y_j\|^\alpha$ add up to
# $\hat G(x)/\eta$, which gives the ratio. Raise it to the power $q$, and use
# $G \le R^\alpha V(\rho)$. The same worst pair attains the result.
#
# After finitely many steps this argument still bounds the ratio, with each sum running only over
# the steps that were taken. That bound is not attained, and `hs.stability_bound` uses it for
# $p < 1$.
#
# </details>
