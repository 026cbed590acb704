# %% [markdown]
# # G. A matrix in front of the noise
#
# *What if the noise is stronger in some directions than in others?* The paper calls this
# *preconditioning*. This chapter covers Lemma 17 and Theorem 18 of the paper, and runs in a few
# seconds. The main bound is true, but its printed proof rests on the lemma, which is false. The
# Gaussian case and the threshold need repairs too. The prose describes the default parameters.
#
# We keep the notation and the zero labels of [Appendix E](appendix_e_many_dimensions.ipynb). A
# matrix $\Sigma$ now multiplies the noise, so
# $G(u) = \int_0^\infty \|\Sigma^\top e^{-sA}u\|^\alpha\,ds$. Let $\lambda_{\min}$ and
# $\lambda_{\max}$ be the least and the greatest *singular value* of $\Sigma$, and let
# $\kappa = \lambda_{\max}/\lambda_{\min}$ be its condition number. The paper takes $\Sigma$ to be
# positive semidefinite, so that these are its eigenvalues. Our results hold for any $\Sigma$. Write
# $G_I$ for the value of $G$ when $\Sigma = I$. Then
#
# $$
# \lambda_{\min}^\alpha\,G_I \;\le\; G \;\le\; \lambda_{\max}^\alpha\,G_I .
# $$

# %%
import numpy as np
from scipy.integrate import quad
from scipy.linalg import expm, solve_continuous_lyapunov
from scipy.special import digamma

import heavystab as hs
from heavystab import notebook as nb

parameters = nb.Parameters(names="alpha samples seed")

# %% tags=["parameters"]
alpha = 1.5  # the tail index, above 1 and at most 2
samples = 10_000  # how many chains to simulate, from 100 to 10,000,000
seed = 0  # the seed of every random draw, a whole number from 0 up

# %% tags=["hide-input"]
alpha, samples, seed = parameters.values(globals())
nb.require_finite_loss(alpha)

# %% [markdown]
# We check these two bounds on the data of Appendix E, with a $\Sigma$ that mixes the coordinates.
# We also compare $e^{-G}$ with a simulated characteristic function.

# %%
X = np.array([[2.0, 0.0], [0.0, 2.0]])
X_hat = np.array([[2.0, 0.0], [0.5, 3.5]])
Sigma = np.array([[1.0, 0.1], [0.1, 0.9]])


def G(u: np.ndarray, X: np.ndarray, Sigma: np.ndarray) -> float:
    """The exponent of Lemma 3, which is the paper's equation 81."""
    A = X.T @ X / len(X)
    return quad(lambda s: np.linalg.norm(Sigma.T @ expm(-s * A) @ u) ** alpha, 0, np.inf)[0]


sde = hs.HeavyTailedSGD(alpha, Sigma)
x = np.array([0.6, 0.8])
lambda_max, lambda_min = np.linalg.svd(Sigma, compute_uv=False)
G_identity = G(x, X_hat, np.eye(2))
low = lambda_min**alpha * G_identity
high = lambda_max**alpha * G_identity
print(f"{low:.4f} ≤ {G(x, X_hat, Sigma):.4f} ≤ {high:.4f}")
print("Same as the library:", np.allclose(G(x, X_hat, Sigma), sde.law(X_hat).exponent(x)))
simulated = nb.simulated_cf(sde, X_hat, x, size=samples, seed=seed, step=0.02)
print(simulated.summary())

# %% [markdown]
# ## Lemma 17
#
# <div class="alert alert-warning" style="color: #222">
#
# **Lemma 17, as printed**
#
# $$
# \begin{aligned}
# |\psi - \hat\psi| \le{}& \lambda_{\max}^\alpha
# \,\frac{2(\sigma_1 + \sigma_2)\,U}{n\,\alpha m} \\[1ex]
# &\times\exp\left(-\frac{\lambda_{\min}^\alpha U}{\alpha^2 m^2}\right).
# \end{aligned}
# $$
#
# Its proof ends, in equation 85, with the denominators $\alpha m$ and $\alpha^2 m^2$ exchanged.
#
# </div>
#
# At $\Sigma = I$, equation 85 becomes Lemma 13, so it is surely the form that the authors intended.
# It shares [that lemma's faults](appendix_e_many_dimensions.ipynb#Lemma-13) ([erratum
# E4](errata.ipynb#E4:-Lemma-17)). Both forms fail at $\alpha = 1.5$ and $\Sigma = 1$, for
# $X = (1)$, $\hat X = (2)$ and $u = 8$. There $n = m = 1$, $L = 4$ and
# $|\sigma_1| + |\sigma_2| = 3$.

# %%
fixed_alpha = 1.5
U = 8**fixed_alpha
print(f"|ψ − ψ̂| = {np.exp(-U / (4 * fixed_alpha)) - np.exp(-U / fixed_alpha):.3g}")
print(f"The statement's bound: {2 * 3 * U / fixed_alpha * np.exp(-U / fixed_alpha**2):.3g}")
print(f"Equation 85's bound: {2 * 3 * U / fixed_alpha**2 * np.exp(-U / fixed_alpha):.3g}")

# %% [markdown]
# <div class="alert alert-success" style="color: #222">
#
# **Lemma 17, corrected (proved)**
#
# $$
# |\psi - \hat\psi| \le \lambda_{\max}^\alpha\,\frac{\delta\,U}{\alpha m^2}
# \,e^{-\lambda_{\min}^\alpha U/(\alpha L)} .
# $$
#
# </div>
#
# **Proof.** Repeat the proof of the corrected Lemma 13. The matrix $\Sigma^\top$ multiplies the
# length of any vector by a factor between $\lambda_{\min}$ and $\lambda_{\max}$. So the upper bound
# on $|G - \hat G|$ gains the factor $\lambda_{\max}^\alpha$, and the lower bound on $G$ and
# $\hat G$ gains the factor $\lambda_{\min}^\alpha$. ∎
#
# We compare the corrected bound with equation 85, for the data and the $\Sigma$ that we defined at
# the top. The frequency $u$ points along the second axis. As with Lemma 13, the printed bound fails
# only at high frequencies.

# %%
symbols = hs.printed.Symbols.of(X, X_hat)
norms = np.linspace(0.5, 14, 55)
u = np.outer(norms, [0, 1])
exact = abs(sde.law(X).cf(u) - sde.law(X_hat).cf(u))
as_printed = hs.printed.equation_85(symbols, alpha, norms, lambda_min, lambda_max)
corrected = hs.cf_bound(sde, X, X_hat, u)
print(
    f"Of {len(u)} frequencies, equation 85 fails at {sum(exact > as_printed)}, "
    f"and the corrected bound at {sum(exact > corrected)}."
)

# %% tags=["hide-input"]
fig, ax = nb.figure(height=3.7)
nb.bound_panel(ax, norms, exact, as_printed, corrected)
ax.set(xlabel="‖u‖", ylabel=r"$|\psi(u) - \hat\psi(u)|$")
nb.legend_below(ax)
nb.show(fig, "With a matrix Σ too, the printed bound falls below the truth at high frequencies.")

# %% [markdown]
# ## Theorem 18(ii)
#
# For $\Sigma = I$, the stability is at most [the bound
# $B$](appendix_e_many_dimensions.ipynb#Theorem-5(ii)).
#
# <div class="alert alert-info" style="color: #222">
#
# **Theorem 18(ii), as printed (proved)**
#
# For $1 \le p < \alpha$, the stability is at most $c(\alpha)$, which is
# $\lambda_{\min}^p\,\kappa^\alpha$ times the bound of Theorem 5(ii).
#
# </div>
#
# <div class="alert alert-success" style="color: #222">
#
# **Theorem 18(ii), sharpened (proved)**
#
# The stability is at most $\lambda_{\min}^p\,\kappa^\alpha\,B$, which is no more than
# $\frac{\alpha}{2}\,c(\alpha)$.
#
# </div>
#
# **Proof.** In the [comparison
# lemma](appendix_e_many_dimensions.ipynb#A-comparison-lemma), the bound on the gradient of $G$
# gains the factor $\lambda_{\max}^\alpha$. So
# $|G - \hat G| \le \lambda_{\max}^\alpha\frac{\delta}{m}\,g$, where $g = \min(G_I, \hat G_I)$. Both
# $G$ and $\hat G$ are at least $\lambda_{\min}^\alpha g$, and the power $q$ is concave, so a given
# difference matters most at that lowest value. Hence
#
# $$
# \begin{aligned}
# &|G^q - \hat G^q| \\
# &\quad\le \lambda_{\min}^p\,g^q
# \left[\left(1 + \kappa^\alpha\frac{\delta}{m}\right)^q - 1\right] \\
# &\quad\le \lambda_{\min}^p\,\kappa^\alpha\,q\,\frac{\delta}{m}\,g^q .
# \end{aligned}
# $$
#
# Multiply by $C$, and use $g \le R^\alpha/(\alpha m)$. ∎
#
# We test the bounds on an [extremal pair](appendix_e_many_dimensions.ipynb#Theorem-5(iii)). First
# we keep $\lambda_{\max} = 1$, and raise $\kappa$ by weakening the noise in one direction. Then we
# fix $\kappa = 10$ and vary $\alpha$, for data of large variance.


# %%
def three_ways(alpha: float, kappa: float, radius: float) -> tuple[float, float, float]:
    """The stability, the printed bound and the sharpened one, at p = R = 1."""
    pair = nb.extremal(20, d=2, radius=radius)
    turn = np.array([[0.8, -0.6], [0.6, 0.8]])
    sgd = hs.HeavyTailedSGD(alpha, turn @ np.diag([1, 1 / kappa]) @ turn.T)
    symbols = hs.printed.Symbols.of(*pair, R=1)
    B = alpha / 2 * hs.printed.theorem_5_ii(symbols, alpha, p=1)
    sharpened = B * kappa ** (alpha - 1)
    as_printed = hs.printed.theorem_18_ii(symbols, alpha, 1, 1 / kappa, 1)
    return hs.stability(sgd, *pair), as_printed, sharpened


kappas = np.geomspace(1, 1000, 16)
indices = np.linspace(1.1, 2, 19)
by_kappa = np.transpose([three_ways(alpha, kappa, radius=1) for kappa in kappas])
fixed_kappa = 10
radius = 20
by_alpha = np.transpose([three_ways(index, fixed_kappa, radius) for index in indices])
line = "stability {:.3g}, printed {:.3g}, sharpened {:.3g}"
print(f"At κ = {kappas[0]:g}:", line.format(*by_kappa[:, 0]))
print(f"At κ = {kappas[-1]:g}:", line.format(*by_kappa[:, -1]))
print("Best α:", line.format(*indices[by_alpha.argmin(axis=1)]))

# %% tags=["hide-input"]
fig, (left, right) = nb.figure(2)
for ax, grid, curves in ((left, kappas, by_kappa), (right, indices, by_alpha)):
    nb.bound_panel(ax, grid, *curves, "stability")
    ax.set_ylabel("stability (lower is more stable)")
    ax.lines[1].set_label("sharpened bound")
best = indices[by_alpha.argmin(axis=1)]
right.plot(best, by_alpha.min(axis=1), "v", color="0.4", markersize=7, label="least value")
left.set(xscale="log", xlabel="κ", title=f"α = {alpha:g}")
right.set(xlabel="α", title=f"κ = {fixed_kappa}, rows {radius} times as long")
nb.legend_below(left)
nb.show(fig, "As κ grows both bounds grow, while the stability hardly moves.")

# %% [markdown]
# On the left, both bounds grow like $\kappa^{\alpha - p}$, but the stability hardly moves. That
# factor also grows with $\alpha$. So on the right, they are least at a smaller $\alpha$ than the
# stability is. `hs.stability_bound` also has a bound that is free of $\kappa$.
#
# ## The threshold
#
# The paper asks when its bound $c(\alpha)$ rises with $\alpha$. With $\varphi$ for the digamma
# function, the derivative is
#
# $$
# \begin{aligned}
# \frac{d\log c}{d\alpha} = \log\kappa + \frac{p}{\alpha^2}\Big[&\log(\alpha m) - 1 \\[1ex]
# -\frac{2\alpha}{p} + {}&\varphi(1 - q)\Big].
# \end{aligned}
# $$
#
# To move $\log\kappa$ into the bracket we must multiply it by $\alpha^2/p$. The printed condition
# is the one below with $\alpha_0^2$ in place of $\alpha_0^2/p$, which is the same only for $p = 1$
# ([erratum E8](errata.ipynb#E8:-Theorem-18(ii),-threshold)).
#
# <div class="alert alert-success" style="color: #222">
#
# **Theorem 18's threshold, corrected (proved)**
#
# For $p < \alpha_0 < 2$, $c(\alpha)$ rises on $[\alpha_0, 2)$ if
#
# $$
# \begin{aligned}
# \log m \ge{}& 1 + \frac4p - \log\alpha_0 \\
# &- \varphi\left(1 - \frac{p}{\alpha_0}\right) - \frac{\alpha_0^2}{p}\log\kappa .
# \end{aligned}
# $$
#
# </div>
#
# **Proof.** Move $\log\kappa$ into the bracket, and replace $2\alpha/p$ by its largest value,
# $4/p$. This can only lower the bracket, and every term that still depends on $\alpha$ now rises
# with it. So it is enough that the new bracket is not negative at $\alpha_0$. Solving that for
# $\log m$ gives the condition. ∎
#
# For a counterexample, take $X = 2I$ and $\hat X = \mathrm{diag}(2, 3)$, with $\kappa = 10$,
# $p = 1.5$ and $\alpha_0 = 1.9$. This pair meets the printed condition, and yet $c$ falls between
# $\alpha = 1.9$ and $\alpha = 1.95$.


# %%
def threshold(alpha0: float, p: float, kappa: float, power: float) -> float:
    """The least m. The power of 1/κ is α₀² as printed, and α₀²/p corrected."""
    return np.exp(1 + 4 / p - np.log(alpha0) - digamma(1 - p / alpha0) - power * np.log(kappa))


alpha0 = 1.9
p = 1.5
kappa = 10
symbols = hs.printed.Symbols.of(np.diag([2, 2]), np.diag([2, 3]))
printed_threshold = threshold(alpha0, p, kappa, power=alpha0**2)
corrected_threshold = threshold(alpha0, p, kappa, power=alpha0**2 / p)
library = hs.printed.theorem_18_threshold(alpha0, p, 1, kappa)
print("Same as the library:", np.allclose(printed_threshold, library))
print(
    f"m = {symbols.sigma_min:g}. Printed threshold {printed_threshold:.3g}, "
    f"corrected {corrected_threshold:.3g}"
)
for index in (alpha0, (alpha0 + 2) / 2):
    print(f"c({index:g}) = {hs.printed.theorem_18_ii(symbols, index, p, 1, kappa):.1f}")

# %% [markdown]
# ## Theorem 18(i)
#
# The [divergence](appendix_d_one_dimension.ipynb#Theorem-4(i)) for $p \ge \alpha$ and $\alpha < 2$
# holds for any $\Sigma$ that leaves the two laws different.
#
# <div class="alert alert-warning" style="color: #222">
#
# **Theorem 18(i) at α = p = 2, as printed**
#
# The stability is at most
#
# $$
# \frac{2R^2\lambda_{\max}^2\sigma}{\pi n\,m} .
# $$
#
# </div>
#
# The paper's proof ends with $m^2$ in place of this $m$. Both forms have a
# [stray $\pi$](appendix_h_useful_results.ipynb#The-transform-of-the-square) ([erratum
# E6](errata.ipynb#E6:-Theorem-4(i),-Theorem-5(i)-and-Theorem-18(i))).
#
# <div class="alert alert-success" style="color: #222">
#
# **Theorem 18(i) at α = p = 2, corrected (proved)**
#
# The stability is at most $\lambda_{\max}^2 R^2\delta/m^2$.
#
# </div>
#
# **Proof.** The expected loss is $2G(x)$, and the proof of the corrected Lemma 17 bounds
# $|G - \hat G|$ by $\lambda_{\max}^2 R^2\delta/(2m^2)$. ∎
#
# The iterate's covariance $V$ solves $AV + VA = 2\Sigma\Sigma^\top$, and the stability at $R = 1$
# is $\|V - \hat V\|$. The table is for $\alpha = p = 2$, $X = I$ and
# $\hat X = \mathrm{diag}(1.1, 1)$. For the bound at the end of the paper's proof, we use [the
# larger $\sigma$ which that proof allows](appendix_e_many_dimensions.ipynb#Theorem-5(i)).


# %%
def covariance(X: np.ndarray, Sigma: np.ndarray) -> np.ndarray:
    """The covariance of the stationary iterate at α = 2."""
    return solve_continuous_lyapunov(X.T @ X / len(X), 2 * Sigma @ Sigma.T)


first = np.eye(2)
second = np.diag([1.1, 1.0])
constants = hs.printed.Symbols.of(first, second)
n = constants.n
m = constants.sigma_min
sigma = constants.sigma
delta = 2 * sigma / n
rows = []
for entries in ([[1, 0], [0, 1]], [[2, 0.5], [0.5, 1]], [[1, 0], [0, 3]]):
    noise = np.array(entries, dtype=float)
    noise_norm = np.linalg.norm(noise, 2)  # λ_max of this Σ
    difference = covariance(first, noise) - covariance(second, noise)
    rows.append(
        {
            "Σ": str(entries),
            "stability (lower is more stable)": np.linalg.norm(difference, 2),
            "by the library": hs.stability(hs.HeavyTailedSGD(2, noise), first, second, p=2),
            "statement's bound": 2 * noise_norm**2 * sigma / (np.pi * n * m),
            "proof's bound": 2 * noise_norm**2 * (2 * sigma) / (np.pi * n * m**2),
            "corrected bound": noise_norm**2 * delta / m**2,
        }
    )
nb.table(rows)

# %% [markdown]
# The first two rows break both printed bounds. In the last, the strong noise lies along the axis
# that did not change, and every bound has room to spare.
#
# ## What to remember
#
# - The bound gains the factor $\lambda_{\min}^p\,\kappa^\alpha$ from a matrix $\Sigma$, and is
#   loose when $\kappa$ is large.
# - The minimum of a loose bound need not be where the true minimum is.
#
# **What we have not shown** is that these bounds are attained for $\kappa > 1$. The stability
# depends on how $\Sigma$ is aligned with $A$, and the bounds ignore that.

# %% [markdown]
# ## Exercises
#
# **1. Derive** (medium). Why may the paper assume that $\Sigma$ is positive semidefinite? Compare
# $\Sigma$ with $\Sigma Q$, for an orthogonal $Q$.
#
# <details><summary>Solution</summary>
#
# $\|Q^\top\Sigma^\top v\| = \|\Sigma^\top v\|$, so $G$ is unchanged. By the polar decomposition,
# every $\Sigma$ is a positive semidefinite matrix times some $Q$.
#
# </details>

# %% [markdown]
# **2. Compute** (medium). Leave the noise on along one axis only, so that the printed bound is
# infinite. On `nb.extremal(5, 2)`, at $\alpha = 1.5$ and $p = R = 1$, find the stability for
# $\Sigma = \mathrm{diag}(1, 0)$ and for $\mathrm{diag}(0, 1)$.
#
# <details><summary>Solution</summary>
#
# Both are finite. The first axis loses a row and the second gains one, so noise along the first
# does more harm.
#
# ```python
# along_first = hs.stability(hs.HeavyTailedSGD(1.5, np.diag([1, 0])), *pair)
# along_second = hs.stability(hs.HeavyTailedSGD(1.5, np.diag([0, 1])), *pair)
# values = [along_first, along_second]
# ```
#
# **Answer:** 0.3314, 0.2365
#
# </details>

# %% tags=["exercise"]
pair = nb.extremal(5, 2)
# Your answer: the two stabilities, as a list.
values = ...

nb.check(values, "G.2")

# %% [markdown]
# **3. Find the faulty step** (easy). "The bound grows with $\kappa$. So to make the algorithm more
# stable, we should raise $\lambda_{\min}$."
#
# <details><summary>Solution</summary>
#
# Lowering an upper bound need not lower a quantity that is far below it. In our figure the
# stability is almost flat in $\kappa$.
#
# </details>
