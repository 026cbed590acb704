# %% [markdown]
# # 2. Stability, through the Fourier transform
#
# *How much does the algorithm's output change when one training point does?* This chapter covers
# Sections 3.1 and 3.2 of the paper, and ends at its main result. The argument is the paper's. One
# of its steps fails, and the two green boxes are our repair. The examples and the sliders are ours
# too. The prose describes the default parameters.
#
# An algorithm that hardly notices any one training point cannot have memorised it, and so
# generalises. This *stability* shares only its name with stable laws. To measure it we must compare
# two stationary laws, whose densities we do not know. The paper compares their characteristic
# functions. We follow it on a small example.

# %%
import numpy as np
from scipy import integrate, linalg, special

import heavystab as hs
from heavystab import notebook as nb
from heavystab.paper.montecarlo import simulated_cf_gap

parameters = nb.Parameters(names="alpha samples seed")

# %% tags=["parameters"]
alpha = 1.5  # the tail index, above 1 and at most 2
samples = 20_000  # how many runs to simulate
seed = 0  # the seed of every random draw

# %% tags=["hide-input"]
alpha, samples, seed = parameters.values(globals())
nb.require_finite_loss(alpha)

# %% [markdown]
# ## Uniform stability
#
# Call two training sets $X$ and $\hat X$ *neighbours* if they differ in one row. A hat marks
# whatever belongs to the second. So the algorithm's random outputs are $\theta$ and $\hat\theta$.
# Let $f(\theta, x)$ be the loss at a test point $x$.
#
# <div class="alert alert-info" style="color: #222">
#
# **Definition 1 and Theorem 2 (after Hardt, Recht and Singer)**
#
# The algorithm is $\varepsilon$-*uniformly stable* if, for all neighbours and all test points,
#
# $$
# \left|\,\mathbb{E} f(\theta, x) - \mathbb{E} f(\hat\theta, x)\,\right| \le \varepsilon .
# $$
#
# In that case its expected *generalisation gap* is at most $\varepsilon$ in size. That gap, the
# paper's *generalization error*, is the *population loss*, on fresh data, minus the training loss.
#
# </div>
#
# The proof is a swap. Replace the training point $x_i$ by a fresh one. To the retrained model,
# $x_i$ is a test point, so its expected loss there is the population loss. By stability, that is
# within $\varepsilon$ of the first model's loss at $x_i$. Now average over $i$.
#
# Our example has six points in the plane, and we replace the last. Like the paper, we set all
# labels to zero, and take the matrix $\Sigma$ in front of the noise to be the identity $I$. The
# best parameter is then $\theta = 0$, and the data only decide how firmly each direction is held
# there.

# %%
X = np.array([[1.5, 0.2], [-1.2, 0.6], [0.9, 1.0], [0.3, -1.3], [-1.4, -0.5], [0.2, 1.6]])
X_hat = np.vstack([X[:-1], [1.6, 0.2]])
x = np.array([0.0, 1.0])  # the test point

sgd = hs.HeavyTailedSGD(alpha)
law = sgd.law(X)  # the stationary law after training on X
law_hat = sgd.law(X_hat)

# %% [markdown]
# ## Why the squared loss fails
#
# Least squares suggests the loss $(\theta^\top x)^2$. But $\theta^\top x$ is a stable variable,
# and [those have no variance](01_heavy_tails.ipynb#Which-moments-exist) for $\alpha < 2$. Both
# expected losses are infinite, and their difference is undefined.
#
# ### The surrogate loss
#
# The paper's remedy is to train on the squared loss, but to measure with the *surrogate loss*
#
# $$
# f(\theta, x) = |\theta^\top x|^p, \quad 1 \le p < \alpha .
# $$
#
# Our numbers take $p = 1$ and $\alpha = 1.5$, unless we say otherwise. Here is the expected loss at
# the test point $x = (0, 1)$, after training on each set.

# %%
nb.table(
    {"p": p, "trained on X": law.loss(x, p=p), "on its neighbour": law_hat.loss(x, p=p)}
    for p in (1, 2)
)

# %% [markdown]
# ## The law that we know
#
# In two or more dimensions the stationary law has no known density, but its characteristic function
# (*cf*) is simple. A *kick* is the noise of one instant. One that arrived a time $s$ ago has since
# been multiplied by the matrix exponential $e^{-sA}$, where $A = X^\top X/n$. The [rule for
# sums](01_heavy_tails.ipynb#Stable-laws) adds up all the kicks.
#
# <div class="alert alert-info" style="color: #222">
#
# **Lemma 3**
#
# If the labels are zero and $A$ has positive eigenvalues, the stationary law has the characteristic
# function $\psi(u) = e^{-G(u)}$, where
#
# $$
# G(u) = \int_0^\infty \left\|\Sigma^\top e^{-sA} u\right\|^\alpha ds .
# $$
#
# </div>
#
# For a number $\omega$, $G(\omega x) = |\omega|^\alpha G(x)$. So the prediction $\theta^\top x$ is
# a stable number of scale $G(x)^{1/\alpha}$. The library calls $G$ the `exponent`.


# %%
def G(u: np.ndarray, X: np.ndarray, alpha: float) -> float:
    """Lemma 3 with Σ = I: the kicks of every age s, as they have decayed."""
    A = X.T @ X / len(X)
    return integrate.quad(lambda s: linalg.norm(linalg.expm(-s * A) @ u) ** alpha, 0, np.inf)[0]


print(f"G(x): ours {G(x, X, alpha):.6f}, the library's {law.exponent(x):.6f}")
print(f"Ĝ(x): ours {G(x, X_hat, alpha):.6f}, the library's {law_hat.exponent(x):.6f}")

# %% [markdown]
# Here are $\psi$ and $\hat\psi$ along the line through our test point, and their difference. As a
# check we run both SDEs in small steps, with the same noise, and average
# $\cos(\omega\,\theta^\top x)$.

# %% tags=["hide-input"]
omega = np.linspace(0, 4, 33)
u = np.outer(omega, x)
estimate = simulated_cf_gap(sgd, X, X_hat, u, size=samples, seed=seed, step=0.08)
fig, ax = nb.figure()
ax.plot(omega, law.cf(u).real, label=r"$\psi$")
ax.plot(omega, law_hat.cf(u).real, label=r"$\hat\psi$")
nb.simulation(ax, omega, estimate)
ax.set(xlabel="frequency ω", ylabel="cf at ωx")
ax.lines[2].set_label(r"$\psi - \hat\psi$")
ax.legend()
nb.show(fig, "Two characteristic functions and their difference, a hump that simulation matches.")
print(estimate.summary())

# %% [markdown]
# The difference is a hump. The simulation's error has two sources. One is chance, which is bounded
# by the *sampling margin*, drawn as a band. The other is the *step bias*, which comes from taking
# finite steps.
#
# ## From characteristic functions to losses
#
# The Fourier transform writes a loss as a mixture of waves $e^{iu^\top\theta}$. Its expectation is
# then the same mixture of values of $\psi$, so a change in loss is a weighted integral of
# $\psi - \hat\psi$. That is the paper's equation 15. Our loss grows at infinity and has no ordinary
# transform, but one identity gives its weights. For a number $z$ and $0 < p < 2$,
#
# $$
# \begin{aligned}
# |z|^p &= c_p \int_0^\infty \frac{1 - \cos(\omega z)}{\omega^{p+1}}\,d\omega, \\
# c_p &= \frac{2}{\pi}\,\Gamma(p+1)\sin\frac{p\pi}{2} .
# \end{aligned}
# $$
#
# Substituting $\omega \to \omega/|z|$ shows that the integral is a multiple of $|z|^p$, and $c_p$
# undoes that multiple. (It is the opening page's $K$.) Now put $z = \theta^\top x$ and take
# expectations, which turns the cosine into $\psi(\omega x)$. When we subtract the results for the
# two neighbours, the 1 cancels:
#
# $$
# \begin{aligned}
# &\mathbb{E}|\hat\theta^\top x|^p - \mathbb{E}|\theta^\top x|^p \\
# &= c_p \int_0^\infty \frac{\psi(\omega x) - \hat\psi(\omega x)}{\omega^{p+1}}\,d\omega .
# \end{aligned}
# $$
#
# So the change in loss is the area under the hump, weighted by $\omega^{-p-1}$. Near zero the hump
# grows like $\omega^\alpha$, so the area is finite only for $p < \alpha$. The slider draws the
# weighted hump. Move $p$ towards $\alpha$.


# %%
def integrand(omega: np.ndarray, p: float, alpha: float, G_x: float, G_hat_x: float) -> np.ndarray:
    """The weighted hump c_p (ψ − ψ̂) / ω^(p+1), whose area is the rise in loss from X to X̂."""
    c = 2 / np.pi * special.gamma(p + 1) * np.sin(p * np.pi / 2)
    # expm1 keeps its digits where both functions are close to 1.
    hump = np.expm1(-(omega**alpha) * G_x) - np.expm1(-(omega**alpha) * G_hat_x)
    return c * hump / omega ** (p + 1)


G_x = G(x, X, alpha)
G_hat_x = G(x, X_hat, alpha)

# %% tags=["hide-input"]
frequencies = np.geomspace(1e-6, 10, 100)
top = min(alpha, 1.99)
powers = np.linspace(1, top, 21).round(3)
powers[-1] = top


def per_log_omega(p: float) -> np.ndarray:
    """The integrand for a logarithmic axis, on which the area stays the same."""
    return frequencies * integrand(frequencies, p, alpha, G_x, G_hat_x)


fig, ax = nb.figure()
ax.semilogx(frequencies, per_log_omega(1), ":", color="black", label="p = 1")
(moving,) = ax.semilogx(frequencies, per_log_omega(top), color="C1", label="the chosen p")
ax.set(xlabel="frequency ω", ylabel="change in loss, per unit of log ω")
heights = np.append(0, [per_log_omega(p) for p in powers])
ax.set_ylim(1.1 * heights.min(), 1.1 * heights.max())
ax.legend()


def update(p: float) -> str:
    moving.set_ydata(per_log_omega(p))
    if np.isinf(law.loss(x, p=p)):
        return f"p = {p:g}. The whole area is infinite."
    return f"p = {p:g}. The whole area is {law_hat.loss(x, p=p) - law.loss(x, p=p):.3g}."


alt = "The integrand fades at low frequencies for p below α, and stays level at p = α."
nb.slider(fig, update, "power p", powers, (1 + 3 * top) / 4, alt)

# %% [markdown]
# As $p$ grows, the area spreads to ever lower frequencies, off the left of the plot. At
# $p = \alpha < 2$ the curve never comes down. *Heavy tails live at low frequencies.*
#
# ## Bounding the hump
#
# From here the paper bounds the hump, and integrates that bound. Let $A$ and $\hat A$ have no
# eigenvalue below $m > 0$, which the paper calls $\sigma_{\min}$. Let the row $x_i$ be replaced by
# $\tilde x_i$, and let $\sigma_1$ and $\sigma_2$ be the two eigenvalues of
# $x_ix_i^\top - \tilde x_i\tilde x_i^\top$ that can differ from zero. Write $U = \|u\|^\alpha$.
#
# <div class="alert alert-warning" style="color: #222">
#
# **Lemma 13, false as printed**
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
# The idea is sound. The difference $|e^{-G} - e^{-\hat G}|$ is at most $|G - \hat G|$ times the
# greater of $e^{-G}$ and $e^{-\hat G}$. The first factor is of order $1/n$, because one row is a
# small part of $A$.
#
# **What goes wrong** is the second factor ([erratum E1](errata.ipynb#E1:-Lemma-13)). To bound
# $e^{-G}$ from above, we need to bound $G$ from below. The proof uses $U/(\alpha m)$, which bounds
# $G$ from *above*. So the printed bound decays too fast, and fails at high frequencies. The proof
# also treats $A$ and $\hat A$ as if they commuted, and it needs $|\sigma_1| + |\sigma_2|$ in place
# of the sum. A single row that changes from 1 to 2 is a counterexample, even with that reading.
# (Lemma 12, for one feature, keeps $G$ itself in its exponent. It is true if $X$ has the greater
# variance.)

# %%
one_row = hs.HeavyTailedSGD(1.5).law([[1.0]])
one_row_hat = hs.HeavyTailedSGD(1.5).law([[2.0]])
hump = abs(one_row.cf([4.0]) - one_row_hat.cf([4.0]))
printed_bound = hs.printed.lemma_13(hs.printed.Symbols.of([[1.0]], [[2.0]]), 1.5, 4.0)
print(
    f"At α = 1.5 and u = 4, the difference is {hump:.3f}. The printed bound is {printed_bound:.3f}."
)

# %% [markdown]
# ## The theorem
#
# Put the lemma's bound in place of the hump, and substitute $v = U/(\alpha m)$. The integral
# becomes that of $v^{-p/\alpha}e^{-v}$, which is $\Gamma(1 - p/\alpha)$. That gives the paper's
# theorem, and **the theorem is true,** although the lemma is not.
#
# <div class="alert alert-info" style="color: #222">
#
# **Theorem 5(ii), as printed, with m for σ_min**
#
# Let no eigenvalue of $A$ or $\hat A$ be below $m$. Let $\|x\| \le R$ at each test point, and let
# $\|x_ix_i^\top - \tilde x_i\tilde x_i^\top\|$ be at most $2\sigma$. With zero labels, $\Sigma = I$
# and $1 \le p < \alpha$, the uniform stability of the stationary law is at most
#
# $$
# \begin{aligned}
# c(\alpha) ={}& \frac{8R^p}{\pi}\,\frac{\sigma}{n\alpha^2 m}\,\Gamma(p+1)\cos\frac{(p-1)\pi}{2} \\
# &\times \Big(\frac{1}{\alpha m}\Big)^{p/\alpha}\,\Gamma\Big(1 - \frac{p}{\alpha}\Big).
# \end{aligned}
# $$
#
# Let $p < \alpha_0 < 2$, and write $\varphi$ for the digamma function. Then $c(\alpha)$ rises with
# $\alpha$ on $[\alpha_0, 2)$ if
#
# $$
# \log m \ge 1 + \frac{4}{p} - \log\alpha_0 - \varphi\Big(1 - \frac{p}{\alpha_0}\Big).
# $$
#
# </div>
#
# The paper asks its hypotheses to hold only with high probability, and concludes with that
# probability. [Theorem 4](00_the_paper.ipynb#The-theorems) is its counterpart for one feature, and
# has a sound proof.
#
# ## Bounding the integral, or doing it
#
# This section is our repair. It needs no bound on the hump, because the integral can be done as it
# stands. For a single data set, the identity above gives the expected loss as $c_p$ times the
# integral of $(1 - \psi(\omega x))/\omega^{p+1}$. Integrate that by parts, and substitute
# $v = \omega^\alpha G(x)$:
#
# $$
# \begin{aligned}
# \mathbb{E}|\theta^\top x|^p &= C\,G(x)^{p/\alpha}, \\
# C &= \frac{c_p}{p}\,\Gamma\left(1 - \frac{p}{\alpha}\right).
# \end{aligned}
# $$
#
# By the gamma function's reflection and duplication formulas, this is the previous chapter's $C$.
#
# <div class="alert alert-success" style="color: #222">
#
# **The exact change in loss (proved)**
#
# For $0 < p < \alpha \le 2$ and $q = p/\alpha$, the expected loss at $x$ changes by
#
# $$
# C\left(\hat G(x)^q - G(x)^q\right).
# $$
#
# </div>
#
# The integral, the formula and the library should agree.


# %%
def expected_loss(G_x: float, alpha: float, p: float = 1) -> float:
    """E|θ·x|^p, for a prediction with the exponent G(x). The formula needs p < α."""
    if p >= alpha:
        return np.inf * G_x
    C = 2 / np.pi * special.gamma(p) * np.sin(p * np.pi / 2) * special.gamma(1 - p / alpha)
    return C * G_x ** (p / alpha)


fourier = integrate.quad(integrand, 0, 30, args=(1, alpha, G_x, G_hat_x), limit=200)[0]
formula = expected_loss(G_hat_x, alpha) - expected_loss(G_x, alpha)
print(f"Fourier integral  {fourier:.5f}")
print(f"formula           {formula:.5f}")
print(f"library           {law_hat.loss(x) - law.loss(x):.5f}")

# %% [markdown]
# It remains to bound $\hat G^q - G^q$, which
# [Appendix E](appendix_e_many_dimensions.ipynb#A-comparison-lemma) does.
#
# <div class="alert alert-success" style="color: #222">
#
# **The theorem with a sharper constant (proved in Appendix E)**
#
# Let $\delta$ be the greatest size of an eigenvalue of $A - \hat A$, so that
# $\delta \le 2\sigma/n$. Under the theorem's hypotheses, the stability is at most
#
# $$
# C\,q\,R^p\,\frac{\delta}{m}\,(\alpha m)^{-q} .
# $$
#
# That is at most $\alpha/2$ times the printed $c(\alpha)$.
#
# </div>
#
# ## Do heavier tails help?
#
# The theorem is about a bound. To see whether the stability itself behaves in the same way, we
# compute it for our six points. It asks for the worst test point. The change grows like $\|x\|^p$,
# so we allow only $\|x\| \le R$, and here $R = 1$. We call the greatest change the *stability* of
# the pair: smaller is more stable. In the plane we can search the circle for it.


# %%
def stability(alpha: float, X: np.ndarray, X_hat: np.ndarray) -> float:
    """The greatest change in the expected loss, over 181 test points on half the unit circle."""
    angles = np.linspace(0, np.pi, 181)
    circle = np.column_stack([np.cos(angles), np.sin(angles)])
    sde = hs.HeavyTailedSGD(alpha)
    losses = expected_loss(sde.law(X).exponent(circle), alpha)
    losses_hat = expected_loss(sde.law(X_hat).exponent(circle), alpha)
    if np.isinf(losses).any():
        return np.inf
    return np.abs(losses_hat - losses).max()


for index in sorted({alpha, 2}):
    library = hs.stability(hs.HeavyTailedSGD(index), X, X_hat)
    print(f"α = {index:g}: ours {stability(index, X, X_hat):.3f}, the library's {library:.3f}")

# %% [markdown]
# Call the mean square of the data's entries their *variance*. Ours is about 1, and the slider
# stretches both data sets to make it larger. The dot marks the most stable $\alpha$. Find the
# variance at which the dot leaves $\alpha = 2$, and see whether it ever reaches the left edge.

# %% tags=["hide-input"]
indices = np.array([a for a in np.linspace(1.02, 2, 99) if expected_loss(1, a) < np.inf])
unstretched = np.array([stability(index, X, X_hat) for index in indices])
fig, ax = nb.figure()
ax.axhline(1, color="black", linestyle=":", linewidth=1, label="as stable as the Gaussian")
(curve,) = ax.plot(indices, unstretched, label="exact")
(least,) = ax.plot(2, 1, "o", color="C1", markersize=9, label="the most stable α")
ax.set(
    xlabel="tail index α", ylabel="stability ÷ that at α = 2\n(lower is more stable)", ylim=(0, 2)
)
ax.legend(loc="lower right")


def stretch(variance: float) -> str:
    # Multiplying A by a number divides G by it.
    shrink = np.mean(X**2) / variance
    stretched = unstretched * [expected_loss(shrink, a) / expected_loss(1, a) for a in indices]
    ratios = stretched / stretched[-1]
    best = stretched.argmin()
    curve.set_ydata(ratios)
    least.set_data([indices[best]], [ratios[best]])
    caption = f"Variance {variance:,g}. The most stable α is {indices[best]:.2f}"
    if indices[best] < 2:
        return f"{caption}, at {ratios[best]:.1%} of the Gaussian's change."
    return f"{caption}."


stops = [1, 2, 5, 10, 20, 50, 70, 100, 150, 200, 300, 500, 1e3, 2e3, 5e3, 1e4, 2e4, 5e4, 1e5]
alt = "At small variance the Gaussian is the most stable. At large variance the curve dips."
nb.slider(fig, stretch, "variance", stops, 1000, alt)

# %% [markdown]
# Two forces meet, in the exact value as in $c(\alpha)$. The factor $\Gamma(1 - p/\alpha)$ explodes
# as $\alpha$ falls to $p$, so very heavy tails always hurt. But along an eigenvector of $A$, whose
# eigenvalue $\lambda$ is the variance in that direction, the iterate's scale is
# $(\alpha\lambda)^{-1/\alpha}$. If $\lambda$ is large, this *shrinks* as $\alpha$ falls.
#
# That is the paper's main result: **in the stationary law with zero labels, heavier tails help for
# data of large variance, and only up to a point.**
#
# ## What to remember
#
# - Under heavy tails the squared loss has no mean, so we measure with a power $p$ that is below the
#   tail index.
# - A change in that loss is a weighted integral of $\psi - \hat\psi$. The paper bounds it, and its
#   bound falls like $1/n$.
# - The bound is true, but its printed proof rests on Lemma 13, which is false.
#
# **What we have not shown** is what happens with labels, or in a run that stops early. The last
# chapter, [When do heavy tails help?](11_when_heavy_tails_help.ipynb), takes up both, and you can
# read it next.

# %% [markdown]
# ## Exercises
#
# **1. Derive** (medium). Use the identity for $|z|^p$ at $p = 1$ to find $\mathbb{E}|Z|$ for a
# stable $Z$ of scale 1. Check the Gaussian case.
#
# <details><summary>Solution</summary>
#
# $$
# \mathbb{E}|Z| = \frac{2}{\pi}\int_0^\infty \frac{1 - e^{-\omega^\alpha}}{\omega^2}\,d\omega .
# $$
#
# Integrating by parts and putting $v = \omega^\alpha$ gives $\frac{2}{\pi}\Gamma(1 - 1/\alpha)$. At
# $\alpha = 2$ this is $2/\sqrt{\pi}$, the mean size of a Gaussian of variance 2.
#
# </details>

# %% [markdown]
# **2. Compute** (medium). Replace each row of our $X$ in turn by zeros, and find the stability of
# each of these six pairs at $\alpha = 1.5$. What sets apart the row that matters most?
#
# <details><summary>Solution</summary>
#
# The last row has the greatest *leverage* $h = x_i^\top (X^\top X)^{-1} x_i$: 0.435, against at
# most 0.342 for the others. Without it, some direction is held only $1 - h$ times as firmly.
#
# ```python
# changes = []
# for row in range(len(X)):
#     blanked = X.copy()
#     blanked[row] = 0
#     changes.append(stability(1.5, X, blanked))
# ```
#
# **Answer:** 0.3925, 0.4306, 0.241, 0.438, 0.3259, 0.6138
#
# </details>

# %% tags=["exercise"]
# Your answer: the six stabilities, in the order of the rows.
changes = ...

nb.check(changes, "2.2")

# %% [markdown]
# **3. Find the faulty step** (easy). "$|\psi - \hat\psi|$ is at most some small $\varepsilon$ at
# every frequency. So the change in loss is at most $c_p\,\varepsilon$ times the integral of
# $\omega^{-p-1}$, which is small too."
#
# <details><summary>Solution</summary>
#
# That integral is infinite at $\omega = 0$. A uniform bound is not enough: we need to know that
# $\psi - \hat\psi$ vanishes there like $\omega^\alpha$.
#
# </details>
