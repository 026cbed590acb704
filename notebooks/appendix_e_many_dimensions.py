# %% [markdown]
# # E. Many dimensions
#
# *Does the one-dimensional picture survive when the matrices do not commute?* This chapter covers
# Lemma 13, Theorem 5 and Remark 14 of the paper, and runs in about ten seconds. The lemma is false
# as printed, so the printed proof of Theorem 5(ii) fails. The theorem's bound is true all the same:
# we give it a new proof, and sharpen it. The prose describes the default parameters.
#
# We keep the notation of [Appendix D](appendix_d_one_dimension.ipynb), with $\Sigma = I$ and
# $\alpha \ge 1$. The labels are zero until the last section. The two data sets now have the
# matrices $A = X^\top X/n$ and $\hat A$. Let $m > 0$ be the least of all their eigenvalues, $L$ the
# greatest, and $\delta = \|A - \hat A\|$. The paper assumes $\delta \le 2\sigma/n$, for a constant
# $\sigma$ that is unrelated to the $\sigma^2$ of Appendix D.
#
# The stationary iterate has the characteristic function $\psi = e^{-G}$, where
# $G(u) = \int_0^\infty \|e^{-sA}u\|^\alpha\,ds$. Write $U = \|u\|^\alpha$. The norm $\|e^{-sA}u\|$
# decays at a rate between $m$ and $L$, so
#
# $$
# \frac{U}{\alpha L} \;\le\; G(u) \;\le\; \frac{U}{\alpha m} .
# $$

# %%
import numpy as np

import heavystab as hs
from heavystab import notebook as nb
from heavystab.paper.examples import random_pair

parameters = nb.Parameters(names="alpha samples seed")

# %% tags=["parameters"]
alpha = 1.5  # the tail index, above 1 and at most 2
samples = 30_000  # how many chains to simulate, from 100 to 10,000,000
seed = 0  # the seed of every random draw, a whole number from 0 up

# %% tags=["hide-input"]
alpha, samples, seed = parameters.values(globals())
nb.require_finite_loss(alpha)

# %% [markdown]
# ## Lemma 13
#
# <div class="alert alert-warning" style="color: #222">
#
# **Lemma 13, as printed**
#
# The matrix $x_i x_i^\top - \tilde x_i \tilde x_i^\top$ has at most two nonzero eigenvalues,
# $\sigma_1$ and $\sigma_2$. Then
#
# $$
# \begin{aligned}
# &|\psi(u) - \hat\psi(u)| \\
# &\quad\le \frac{2(\sigma_1 + \sigma_2)\,U}{n\,\alpha^2 m^2}\,e^{-U/(\alpha m)} .
# \end{aligned}
# $$
#
# </div>
#
# The paper's proof bounds $|G - \hat G|$, and multiplies by a bound on $e^{-G}$. Three steps go
# wrong ([erratum E1](errata.ipynb#E1:-Lemma-13)).
#
# 1. **An inequality points the wrong way.** An upper bound on $e^{-G}$ needs a *lower* bound on
#    $G$, which is $U/(\alpha L)$. Equation 66 uses $U/(\alpha m)$, so the printed bound decays too
#    fast.
# 2. **The matrices are treated as commuting.** The proof uses
#    $e^{sA}e^{-s\hat A} = e^{s(A - \hat A)}$, which needs $A\hat A = \hat A A$.
# 3. **$\sigma_1 + \sigma_2$ is a trace.** It equals $\|x_i\|^2 - \|\tilde x_i\|^2$, so it vanishes
#    if the new row is a rotation of the old one.
#
# To be generous, we read $\sigma_1 + \sigma_2$ as $|\sigma_1| + |\sigma_2|$. The lemma fails even
# so.
#
# <div class="alert alert-success" style="color: #222">
#
# **Lemma 13, corrected (proved)**
#
# $$
# |\psi(u) - \hat\psi(u)| \le \frac{\delta\,U}{\alpha m^2}\,e^{-U/(\alpha L)} .
# $$
#
# </div>
#
# **Proof.** Differentiate $e^{-(s-r)A}e^{-r\hat A}$ in $r$, and integrate from 0 to $s$. This gives
# Duhamel's formula, which holds whether or not the matrices commute:
#
# $$
# \begin{aligned}
# &e^{-s\hat A} - e^{-sA} \\
# &\quad= \int_0^s e^{-(s-r)A}\,(A - \hat A)\,e^{-r\hat A}\,dr .
# \end{aligned}
# $$
#
# The integrand has a norm of at most $\delta\,e^{-ms}$, so the left side has a norm of at most
# $s\,\delta\,e^{-ms}$. Now put $a = \|e^{-sA}u\|$ and $b = \|e^{-s\hat A}u\|$. Both are at most
# $e^{-ms}\|u\|$, and they differ by at most $s\,\delta\,e^{-ms}\|u\|$. By the mean value theorem,
# $|a^\alpha - b^\alpha|$ is at most $\alpha\,|a - b|\max(a, b)^{\alpha-1}$. Integrating over $s$,
#
# $$
# \begin{aligned}
# |G - \hat G| &\le \alpha\,\delta\,U \int_0^\infty s\,e^{-\alpha m s}\,ds \\
# &= \frac{\delta\,U}{\alpha m^2} .
# \end{aligned}
# $$
#
# [As in Lemma 12](appendix_d_one_dimension.ipynb#Lemma-12), $|\psi - \hat\psi|$ is at most
# $|G - \hat G|\,e^{-\min(G, \hat G)}$. Finally, $\min(G, \hat G) \ge U/(\alpha L)$. ∎
#
# Here are both bounds, for data with two rows. The neighbour rotates and stretches the second row,
# and the frequency $u$ points along the second axis. The matrix $A = 2I$ commutes with every
# matrix, so only the first of the three faults matters here.

# %%
X = np.array([[2.0, 0.0], [0.0, 2.0]])
X_hat = np.array([[2.0, 0.0], [0.5, 3.5]])
norms = np.linspace(0.1, 14, 36)
direction = np.array([0.0, 1.0])


def spectra(X: np.ndarray, X_hat: np.ndarray) -> tuple[float, float, np.ndarray]:
    """m, L, and the eigenvalues of A − Â, which are σ₁/n, σ₂/n and zeros."""
    A = X.T @ X / len(X)
    A_hat = X_hat.T @ X_hat / len(X)
    both = np.linalg.eigvalsh([A, A_hat])
    return both.min(), both.max(), np.linalg.eigvalsh(A - A_hat)


def printed_bound(alpha: float, X: np.ndarray, X_hat: np.ndarray, norm: np.ndarray) -> np.ndarray:
    """Lemma 13 as printed, with |σ₁| + |σ₂|."""
    m, _, sigmas = spectra(X, X_hat)
    U = norm**alpha
    return 2 * abs(sigmas).sum() * U / (alpha * m) ** 2 * np.exp(-U / (alpha * m))


def corrected_bound(alpha: float, X: np.ndarray, X_hat: np.ndarray, norm: np.ndarray) -> np.ndarray:
    """Lemma 13, corrected."""
    m, L, sigmas = spectra(X, X_hat)
    U = norm**alpha
    return abs(sigmas).max() * U / (alpha * m**2) * np.exp(-U / (alpha * L))


u = np.outer(norms, direction / np.linalg.norm(direction))
sde = hs.HeavyTailedSGD(alpha)
symbols = hs.printed.Symbols.of(X, X_hat)
as_printed = printed_bound(alpha, X, X_hat, norms)
corrected = corrected_bound(alpha, X, X_hat, norms)
library = [hs.printed.lemma_13(symbols, alpha, norms), hs.cf_bound(sde, X, X_hat, u)]
print("Same as the library:", np.allclose([as_printed, corrected], library, atol=0))

# %% [markdown]
# ### Lemma 13 by simulation
#
# As [in one dimension](appendix_d_one_dimension.ipynb#Lemma-12-by-simulation), we give both data
# sets the same kicks, and allow for the sampling error and the bias of the steps.


# %%
def simulate(eta: float, steps: int, chains: int) -> tuple[np.ndarray, np.ndarray]:
    """The last iterate of each chain as a row, on X and on X̂."""
    rng = np.random.default_rng(seed)
    n, d = X.shape
    theta = np.zeros((chains, d))
    theta_hat = np.zeros((chains, d))
    for _ in range(steps):
        kick = eta ** (1 / alpha) * hs.sample_stable(alpha, chains, dim=d, rng=rng)
        theta = theta - theta @ (eta * X.T @ X / n) + kick
        theta_hat = theta_hat - theta_hat @ (eta * X_hat.T @ X_hat / n) + kick
    return theta, theta_hat


def exact_gap(sgd: hs.HeavyTailedSGD, X: np.ndarray, X_hat: np.ndarray, u: np.ndarray) -> float:
    """|ψ(u) − ψ̂(u)|, from the exact laws."""
    return abs(sgd.law(X).cf(u) - sgd.law(X_hat).cf(u))


def monte_carlo(sgd: hs.HeavyTailedSGD, eta: float, steps: int) -> tuple:
    """ψ and ψ̂ as means of cos(u·θ) over the chains, and their difference with its errors."""
    theta, theta_hat = simulate(eta, steps, samples)
    waves = np.cos(theta @ u.T)
    waves_hat = np.cos(theta_hat @ u.T)
    psi = waves.mean(axis=0)
    psi_hat = waves_hat.mean(axis=0)
    margin = nb.margin(waves - waves_hat, span=4)
    exact = exact_gap(sgd, X, X_hat, u)
    bias = exact_gap(hs.HeavyTailedSGD(alpha, eta=eta, horizon=steps), X, X_hat, u) - exact
    return psi, psi_hat, nb.Estimate(abs(psi - psi_hat), margin, bias, exact)


psi, psi_hat, estimate = monte_carlo(sde, eta=0.008, steps=400)

library = hs.HeavyTailedSGD(alpha, eta=0.008, horizon=400).simulate(X_hat, size=5, rng=seed)
print("Same as the library:", np.allclose(simulate(0.008, 400, 5)[1], library))

# %% tags=["hide-input"]
fig, (left, right) = nb.figure(2, height=4)
for data, simulated, color, name in ((X, psi, "C0", "ψ"), (X_hat, psi_hat, "C3", r"$\hat\psi$")):
    left.plot(norms, sde.law(data).cf(u).real, color=color, label=name)
    left.plot(norms, simulated, "o", color=color, markersize=3)
left.set(xlabel="‖u‖", ylabel="characteristic function")
nb.lemma_panel(right, norms, estimate, as_printed, corrected)
nb.legend_below(right)
nb.show(fig, "Lemma 13's printed bound holds at low frequencies, then falls below the truth.")

# %% [markdown]
# The right panel shows the difference of the two curves on the left, on a logarithmic axis. The
# printed bound holds at low frequencies, so a check of those alone would miss the error. At higher
# frequencies it falls below both the exact curve and the simulation. The corrected bound holds
# everywhere, but is loose.
#
# ### Counterexamples to Lemma 13
#
# These three cases use exact values, at $\alpha = 1.5$. The first has a single row. In the second,
# one eigenvalue is much larger than the other. The printed bound fails in both. In the third case a
# row is only rotated. There the printed bound holds with $|\sigma_1| + |\sigma_2|$, as in the
# table. But the literal $\sigma_1 + \sigma_2$ is zero, and would make the bound zero.

# %%
fixed_alpha = 1.5
cases = [  # X, X̂ and u
    ([[1]], [[2]], [4]),
    ([[1, 0], [0, 4]], [[1, 0], [0, 5]], [0, 4]),
    ([[1, 0], [0, 1]], [[1, 0], [0.6, 0.8]], [0, 1]),
]
rows = []
for case in cases:
    first, second, at = map(np.array, case)
    _, _, sigmas = spectra(first, second)
    rows.append(
        {
            "X, X̂, u": ", ".join(map(str, case)),
            "|ψ − ψ̂|": exact_gap(hs.HeavyTailedSGD(fixed_alpha), first, second, at),
            "printed bound": printed_bound(fixed_alpha, first, second, np.linalg.norm(at)),
            "corrected bound": corrected_bound(fixed_alpha, first, second, np.linalg.norm(at)),
            "σ₁ + σ₂": round(len(first) * sigmas.sum(), 9),
        }
    )
nb.table(rows)

# %% [markdown]
# ## A comparison lemma
#
# We could bound the stability by integrating the corrected lemma, but the result would be too large
# by a power of $L/m$. The reason is that the lemma bounds $|G - \hat G|$ by its value in the
# slowest direction, and $e^{-G}$ by its value in the fastest. We avoid that loss by bounding the
# *relative* change in $G$.
#
# <div class="alert alert-success" style="color: #222">
#
# **The comparison lemma (proved)**
#
# At every $x$,
#
# $$
# |G - \hat G| \le \frac{\delta}{m}\,\min(G, \hat G) .
# $$
#
# </div>
#
# **Proof.** We need two facts about the gradient of $G$. First, $G(e^{-tA}y)$ is the integral that
# defines $G(y)$, taken from $t$ instead of from 0. Differentiating at $t = 0$ gives
# $\nabla G(y)^\top A y = \|y\|^\alpha$. Second, differentiating under the integral gives
#
# $$
# \begin{aligned}
# \|\nabla G(y)\| &\le \alpha\int_0^\infty \|e^{-sA}y\|^{\alpha-1}e^{-ms}ds \\
# &\le \|y\|^{\alpha-1}/m .
# \end{aligned}
# $$
#
# Now follow the path $y_s = e^{-s\hat A}x$, which belongs to the *other* data set. Along it,
# $G(y_s)$ goes from $G(x)$ to zero, with the derivative $-\nabla G(y_s)^\top\hat A\,y_s$. Integrate
# that, split $\hat A$ into $A + (\hat A - A)$, and use the first fact:
#
# $$
# \begin{aligned}
# &G(x) = \int_0^\infty \nabla G(y_s)^\top \hat A\,y_s\,ds \\
# &\quad= \int_0^\infty \|y_s\|^\alpha\,ds \\
# &\qquad+ \int_0^\infty \nabla G(y_s)^\top(\hat A - A)\,y_s\,ds .
# \end{aligned}
# $$
#
# The first of these two integrals is $\hat G(x)$. By the bound on the gradient, the second
# integrand is at most $\frac{\delta}{m}\|y_s\|^\alpha$ in size. So
# $|G - \hat G| \le \frac{\delta}{m}\hat G$. Exchanging the two data sets gives
# $|G - \hat G| \le \frac{\delta}{m}G$. ∎
#
# ## Theorem 5(ii)
#
# As in one dimension, the expected loss at a test point $x$ is $C\,G(x)^q$, where $q = p/\alpha$.
# The *stability* is the greatest change in that loss over $\|x\| \le R$, so lower is more stable.
#
# <div class="alert alert-info" style="color: #222">
#
# **Theorem 5(ii), as printed (proved)**
#
# For $1 \le p < \alpha$, the stability is at most
#
# $$
# c(\alpha) = C\,q\,R^p\,\frac{4\sigma}{n\,\alpha m}\,(\alpha m)^{-q} .
# $$
#
# For $\alpha_0 > p$, it rises on $[\alpha_0, 2)$ if $m$ meets [equation
# 19](appendix_d_one_dimension.ipynb#The-threshold), with $4/p$ in place of $2/p$.
#
# </div>
#
# <div class="alert alert-success" style="color: #222">
#
# **Theorem 5(ii), sharpened (proved)**
#
# The stability is at most
#
# $$
# \begin{aligned}
# &C R^p\left[(\alpha m)^{-q} - (\alpha(m + \delta))^{-q}\right] \\
# &\quad\le B = C\,q\,R^p\,\frac{\delta}{m}\,(\alpha m)^{-q} .
# \end{aligned}
# $$
#
# Since $\delta \le 2\sigma/n$, the paper's $c(\alpha)$ is at least $\frac{2}{\alpha}B$, and so at
# least $B$.
#
# </div>
#
# **Proof.** Say that $G \ge \hat G$ at $x$. By the comparison lemma $\hat G \ge G/(1 + \delta/m)$.
# So the change $C\,(G^q - \hat G^q)$ is at most $C\,G^q\,(1 - (1 + \delta/m)^{-q})$. Now use
# $G \le R^\alpha/(\alpha m)$, which gives the first expression. It is at most $B$ because
# $\lambda^{-q}$ is convex. ∎
#
# This is the same as the [one-dimensional bound](appendix_d_one_dimension.ipynb#Theorem-4(ii)), so
# $B$ has the same threshold, with $m$ as the variance. The paper's $c(\alpha)$ has an extra factor
# $1/\alpha$, which turns the $2/p$ of equation 19 into $4/p$.
#
# We test the sharpened and the printed bound on random rows in three dimensions, scaled to three
# values of $m$. The function `hs.stability` finds the worst test point by a numerical search.


# %%
def three_ways(alpha: float, X: np.ndarray, X_hat: np.ndarray) -> tuple[float, float, float]:
    """The stability, Theorem 5(ii) as printed and as sharpened, at p = R = 1."""
    m, _, sigmas = spectra(X, X_hat)
    delta = abs(sigmas).max()
    C = hs.abs_moment(1, alpha)
    q = 1 / alpha
    B = C * q * delta / m * (alpha * m) ** -q
    sharpened = C * ((alpha * m) ** -q - (alpha * (m + delta)) ** -q)
    return hs.stability(hs.HeavyTailedSGD(alpha), X, X_hat), 2 / alpha * B, sharpened


pair = random_pair(np.random.default_rng(seed), d=3, n=40)
symbols = hs.printed.Symbols.of(*pair, R=1)
library = [hs.printed.theorem_5_ii(symbols, alpha, p=1), hs.stability_bound(sde, *pair)]
print("Same as the library:", np.allclose(three_ways(alpha, *pair)[1:], library))

indices = np.linspace(1.1, 2, 19)
unscaled_m, _, _ = spectra(*pair)
by_alpha = {}
for m in (1, 300, 30_000):
    scaled = [data * np.sqrt(m / unscaled_m) for data in pair]
    by_alpha[m] = np.transpose([three_ways(index, *scaled) for index in indices])
    best = indices[by_alpha[m].argmin(axis=1)]
    print(
        f"Best α at m = {m:,}: stability {best[0]:.2f}, "
        f"printed {best[1]:.2f}, sharpened {best[2]:.2f}"
    )

# %% tags=["hide-input"]
fig, axes = nb.figure(len(by_alpha), height=3.5, sharey=True, squeeze=False)
for ax, (m, curves) in zip(axes.flat, by_alpha.items(), strict=True):
    relative = curves / curves[0, -1]
    nb.bound_panel(ax, indices, *relative, "stability")
    ax.lines[1].set_label("sharpened bound")
    best = indices[relative.argmin(axis=1)]
    ax.plot(best, relative.min(axis=1), "v", color="0.4", markersize=7, label="least value")
    ax.set(xlabel="α", title=f"m = {m:,}")
axes[0, 0].set_ylabel(f"stability / its value at α = {indices[-1]:g}\n(lower is more stable)")
nb.legend_below(ax)
nb.show(fig, "All three curves fall with α for small m, and form a V for the largest.")

# %% [markdown]
# Both bounds are loose here, because the replaced row does not point along the eigenvector of $m$.
# Even so, the sharpened bound is least at the same $\alpha$ as the stability. The printed bound
# needs a larger $m$ before it favours heavy tails: at $m = 300$ it is still least at $\alpha = 2$.
#
# ## Theorem 5(iii)
#
# To show that its bound is tight, the paper gives a lower bound on the stability. But that lower
# bound is negative, [as in one dimension](appendix_d_one_dimension.ipynb#Theorem-4(iii)), and so
# says nothing ([caveat C6](errata.ipynb#C6:-Theorem-4(iii)-and-Theorem-5(iii))). We prove tightness
# with an explicit pair instead.
#
# <div class="alert alert-success" style="color: #222">
#
# **Theorem 5(iii), with an explicit pair (proved)**
#
# Let $X$ hold $k \ge 2$ copies of $R\,e_j$ for each axis $e_j$, and let $\hat X$ replace one
# $R\,e_1$ by $R\,e_2$. This *extremal pair* attains the sharpened bound. Its stability lies between
# $(1 - 1/k)^{1+q}B$ and $B$.
#
# </div>
#
# **Proof.** Both matrices are diagonal. Along $e_1$ the eigenvalue drops from $m + \delta$ to $m$,
# and $m/(m + \delta) = 1 - 1/k$. At $x = R\,e_1$ we are therefore in
# [the one-dimensional case](appendix_d_one_dimension.ipynb#Theorem-4(iii)). ∎
#
# So $B$ is sharp in every dimension, and the paper's $c(\alpha)$ is too large only by the factor
# $2/\alpha$. The next figure shows that the stability falls like $1/n$, both for the extremal pair
# and for random rows.

# %%
sizes = 3 * 2 ** np.arange(2, 13)
first, second = random_pair(np.random.default_rng(seed), d=3, n=sizes[-1])
extremal = np.transpose([three_ways(alpha, *nb.extremal(n // 3, d=3)) for n in sizes])
typical = np.transpose([three_ways(alpha, first[:n], second[:n]) for n in sizes])
ratio = extremal[0, -1] / extremal[1, -1]
print(f"Extremal pair: stability / printed = {ratio:.3f}, and α/2 = {alpha / 2:.3f}")

# %% tags=["hide-input"]
fig, (left, right) = nb.figure(2, sharey=True)
for ax, curves, title in ((left, extremal, "The extremal pair"), (right, typical, "Random rows")):
    nb.bound_panel(ax, sizes, *curves, "stability")
    ax.lines[1].set_label("sharpened bound")
    ax.set(xscale="log", xlabel="n", title=title)
left.set_ylabel("stability (lower is more stable)")
nb.legend_below(left)
nb.show(fig, "All curves fall like 1/n. On the extremal pair the sharpened bound is attained.")

# %% [markdown]
# ## Theorem 5(i)
#
# For $p \ge \alpha$ and $\alpha < 2$, the change in the [truncated loss
# diverges](appendix_d_one_dimension.ipynb#Theorem-4(i)) wherever $G \ne \hat G$. The Gaussian case
# again has a [stray $\pi$](appendix_h_useful_results.ipynb#The-transform-of-the-square) ([erratum
# E6](errata.ipynb#E6:-Theorem-4(i),-Theorem-5(i)-and-Theorem-18(i))).
#
# <div class="alert alert-warning" style="color: #222">
#
# **Theorem 5(i) at α = p = 2, as printed**
#
# The stability is at most $2R^2\sigma / (\pi n\,m^2)$.
#
# </div>
#
# <div class="alert alert-success" style="color: #222">
#
# **Theorem 5(i) at α = p = 2, corrected (proved)**
#
# The change at $x$ is $|x^\top(A^{-1} - \hat A^{-1})\,x|$. It is at most
# $R^2\delta/m^2 \le 2R^2\sigma/(n\,m^2)$.
#
# </div>
#
# **Proof.** The iterate $\theta$ is Gaussian with covariance $A^{-1}$, so the expected loss is
# $x^\top A^{-1}x$. Also $A^{-1} - \hat A^{-1} = A^{-1}(\hat A - A)\,\hat A^{-1}$, and each inverse
# has a norm of at most $1/m$. ∎
#
# The paper uses $\sigma$ in two ways. Its statements need only $\delta \le 2\sigma/n$, which allows
# $\sigma = n\delta/2$. Its proofs need $\sigma$ to bound $\sigma_1$ and $\sigma_2$, which can
# require $\sigma = n\delta$. At $\alpha = p = 2$ and $R = 1$, the pair $X = I$ and
# $\hat X = \mathrm{diag}(1.1, 1)$ breaks the printed bound with either value.

# %%
first = np.eye(2)
second = np.diag([1.1, 1.0])
n = len(first)
m, _, sigmas = spectra(first, second)
delta = abs(sigmas).max()
covariances = [np.linalg.inv(data.T @ data / n) for data in (first, second)]
print(f"Stability {np.linalg.norm(covariances[0] - covariances[1], 2):.3f}")
for name, sigma in (("statement's", n * delta / 2), ("proof's", n * delta)):
    print(f"Printed bound with the {name} σ: {2 * sigma / (np.pi * n * m**2):.3f}")
print(f"Corrected bound {delta / m**2:.3f}")

# %% [markdown]
# ## Remark 14
#
# Now start the SDE at zero and stop it at a time $t$. Write $\psi_t$ for its characteristic
# function, and $\tau = \alpha m t$. The paper repeats the proof of Lemma 13 with each integral
# ending at $t$, so the remark inherits the lemma's faults ([erratum
# E2](errata.ipynb#E2:-Remark-14)).
#
# <div class="alert alert-warning" style="color: #222">
#
# **Remark 14, as printed**
#
# $$
# \begin{gathered}
# |\psi_t - \hat\psi_t| \le \frac{2(\sigma_1 + \sigma_2)\,U}{n\,\alpha^2 m^2}
# \,a\,e^{-bU/(\alpha m)} , \\
# a = 1 - (\tau + 1)e^{-\tau}, \quad b = 1 - e^{-\tau} .
# \end{gathered}
# $$
#
# The remark gives two special cases. For $\tau \ge 1$, it puts $a = 1$ and $b = 1 - 1/e$. For small
# $t$, it puts $a = b = \tau$. Its last claim is that for small $t$ the stability is at most
# $\tau^q\,c(\alpha)$.
#
# </div>
#
# At $\alpha = 1.5$, the pair $X = (1)$ and $\hat X = (2)$ breaks the general bound on
# $|\psi_t - \hat\psi_t|$, and both special cases.


# %%
def remark_14(
    alpha: float, X: np.ndarray, X_hat: np.ndarray, norm: float, a: float, b: float
) -> float:
    """The printed bound, in any of its three forms."""
    m, _, sigmas = spectra(X, X_hat)
    U = norm**alpha
    return 2 * abs(sigmas).sum() * U / (alpha * m) ** 2 * a * np.exp(-b * U / (alpha * m))


fixed_alpha = 1.5
one = np.array([[1.0]])
two = np.array([[2.0]])
forms = [  # the form's name, t, u, a and b
    ("general, τ = 1", 1 / fixed_alpha, 6, 1 - 2 / np.e, 1 - 1 / np.e),
    ("large t", 1 / fixed_alpha, 6, 1, 1 - 1 / np.e),
    ("small t", 0.1, 50, 0.1 * fixed_alpha, 0.1 * fixed_alpha),
]
nb.table(
    {
        "form": form,
        "t": t,
        "u": at,
        "|ψ − ψ̂| at t": exact_gap(hs.HeavyTailedSGD(fixed_alpha, horizon=t), one, two, at),
        "printed bound": remark_14(fixed_alpha, one, two, at, a, b),
    }
    for form, t, at, a, b in forms
)

# %% [markdown]
# <div class="alert alert-success" style="color: #222">
#
# **Remark 14, corrected (proved)**
#
# $$
# \begin{gathered}
# |\psi_t - \hat\psi_t| \le \frac{\delta\,U}{\alpha m^2}\,a\,e^{-b'U/(\alpha L)} , \\
# b' = 1 - e^{-\alpha L t} .
# \end{gathered}
# $$
#
# The stability is at most $(1 - e^{-\tau})^{1+q}\,B$. So the paper's last claim holds, for every
# $t$.
#
# </div>
#
# **Proof.** For the bound on $|\psi_t - \hat\psi_t|$, repeat the proof of the corrected Lemma 13
# with each integral ending at $t$.
#
# For the bound on stability, write $G_t$ for the integral $G$ taken up to $t$. Repeat the proof of
# the comparison lemma with $G_{t-s}(y_s)$, which goes from $G_t(x)$ to zero as $s$ runs from 0 to
# $t$. The bound on the gradient gains the factor $1 - e^{-\tau}$, so the relative change in $G_t$
# is at most $(1 - e^{-\tau})\,\delta/m$. The upper bound on $G_t$ gains the same factor, and enters
# the loss to the power $q$. Together they multiply $B$ by $(1 - e^{-\tau})^{1+q}$. The paper's
# claim follows, because $1 - e^{-\tau}$ is below both 1 and $\tau$. ∎
#
# We test both bounds on the data with two rows that we simulated for Lemma 13.

# %%
t = 0.4
stopped = hs.HeavyTailedSGD(alpha, horizon=t)
_, _, estimate_at_t = monte_carlo(stopped, eta=t / 100, steps=100)

symbols = hs.printed.Symbols.of(X, X_hat, R=1)
tau = alpha * symbols.sigma_min * t
a = 1 - (tau + 1) * np.exp(-tau)
b = 1 - np.exp(-tau)
printed_at_t = remark_14(alpha, X, X_hat, norms, a, b)
corrected_at_t = hs.cf_bound(stopped, X, X_hat, u)
library = hs.printed.remark_14(symbols, alpha, norms, t)
print("Same as the library:", np.allclose(printed_at_t, library, atol=0))

times = np.geomspace(0.003, 10, 25)
taus = alpha * symbols.sigma_min * times
p = 1
q = p / alpha
c = hs.printed.theorem_5_ii(symbols, alpha, p)
B = alpha / 2 * c
runs = [hs.HeavyTailedSGD(alpha, horizon=time) for time in times]
exact_by_time = [hs.stability(run, X, X_hat, p=p) for run in runs]
printed_by_time = taus**q * c
corrected_by_time = (1 - np.exp(-taus)) ** (1 + q) * B

# %% tags=["hide-input"]
fig, (left, right) = nb.figure(2, height=3.9)
nb.lemma_panel(left, norms, estimate_at_t, printed_at_t, corrected_at_t)
nb.bound_panel(right, times, exact_by_time, printed_by_time, corrected_by_time, label="")
top = 2 * max(printed_at_t.max(), corrected_at_t.max())
left.set(title=f"t = {t}", yscale="log", ylim=(estimate_at_t.exact.max() / 50, top))
right.set(xscale="log", xlabel="t", ylabel="stability (lower is more stable)", title=f"p = {p}")
nb.legend_below(left)
nb.show(fig, "Remark 14's bound on ψ fails at high frequencies; its bound on stability holds.")

# %% [markdown]
# On the left, the printed bound on $|\psi_t - \hat\psi_t|$ fails. On the right, the printed bound
# on stability holds. The corrected bound grows like $t^{1+q}$ at first and then levels off, as the
# exact stability does. [Chapter 9](09_past_the_bounds.ipynb#Any-step,-any-time) sharpens it.
#
# ## What labels add
#
# The last chapter finds [the exact
# change](11_when_heavy_tails_help.ipynb#The-stability-with-labels) with labels at $p = 1$. Labels
# only move the centre of the law, in the same way for every $\alpha$. Let $\mu$ be the centre's
# error at a test point $(x, y)$.
#
# <div class="alert alert-success" style="color: #222">
#
# **A bound with labels (proved)**
#
# For $1 \le p \le 2$, whenever the loss is finite, the change in $\mathbb{E}|\theta^\top x - y|^p$
# is at most
#
# $$
# C\,|G^q - \hat G^q| + \big|\,|\mu|^p - |\hat\mu|^p\,\big| .
# $$
#
# </div>
#
# **Proof.** We change $G$ first, and keep $\mu$ fixed. In the [Fourier
# integral](02_fourier_stability.ipynb#From-characteristic-functions-to-losses) over the frequency
# $\omega$, the shift by $\mu$ multiplies $\hat\psi - \psi$ by $\cos(\omega\mu)$. Since
# $\hat\psi - \psi$ has one sign, this can only shrink the integral, which gives the first term. (At
# $p = 2$ the shift adds $\mu^2$ to both losses, and cancels.)
#
# Next we change $\mu$, and keep the symmetric noise $Z$ around it fixed. Put
# $h(v) = \mathrm{sign}(v)\,|v|^{p-1}$. The derivative of $\mathbb{E}|\mu + Z|^p$ in $\mu$ is
# $\frac{p}{2}\,\mathbb{E}\,[h(\mu + Z) + h(\mu - Z)]$. The function $h$ is odd, and concave on the
# positive axis. So this derivative lies between 0 and $p\,h(\mu)$, which is the derivative of
# $|\mu|^p$. Integrating from $\mu$ to $\hat\mu$ gives the second term. ∎
#
# ## What to remember
#
# - Lemma 13 fails at high frequencies. Theorem 5(ii) is still true, because it has a proof without
#   that lemma.
# - $G$ changes by a relative amount of at most $\delta/m$. That gives a stability bound that is
#   attained in every dimension.
#
# **What we have not shown** is anything for $\alpha < 1$, where the gradient of $\|y\|^\alpha$ is
# unbounded. There these bounds can fail, and
# [even the rate can be lost](09_past_the_bounds.ipynb#Below-the-Cauchy-law).

# %% [markdown]
# ## Exercises
#
# **1. Derive** (medium). Both swapped rows have a length of at most $R$. Show that
# $\delta \le R^2/n$.
#
# <details><summary>Solution</summary>
#
# For a unit vector $v$, $n\,v^\top(A - \hat A)\,v$ is $(v^\top x_i)^2 - (v^\top\tilde x_i)^2$. Both
# squares lie between 0 and $R^2$. So their difference is at most $R^2$ in size. The matrix
# $A - \hat A$ is symmetric, so its norm is the greatest $|v^\top(A - \hat A)\,v|$.
#
# </details>

# %% [markdown]
# **2. Compute** (easy). For $X = (1)$, $\hat X = (2)$ and $\alpha = 1.5$, from what frequency $u$
# on does the printed Lemma 13 fail, read with $|\sigma_1| + |\sigma_2|$?
#
# <details><summary>Solution</summary>
#
# Divided by $e^{-U/\alpha}$, the two sides are $e^{U/2} - 1$ and $8U/3$. They cross once.
#
# ```python
# U = np.linspace(0.01, 20, 2000)
# fails = np.expm1(U / 2) > 8 * U / 3
# frequency = U[fails].min() ** (1 / 1.5)
# ```
#
# **Answer:** 3.118
#
# </details>

# %% tags=["exercise"]
# Your answer: the frequency, as one number.
frequency = ...

nb.check(frequency, "E.2")

# %% [markdown]
# **3. Find the faulty step** (easy). "We replace a row by a rotated copy. The trace of $A$ does not
# change, so neither do its eigenvalues, nor the law."
#
# <details><summary>Solution</summary>
#
# The trace fixes only the sum of the eigenvalues. Replacing the row $e_1$ by $e_2$ lowers one
# eigenvalue and raises another. That is the extremal pair, which attains the bound.
#
# </details>
