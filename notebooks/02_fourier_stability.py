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
# # Stability, through the Fourier transform
#
# *How much does the algorithm's output change when one training point does?* This chapter covers
# Sections 3.1 and 3.2 of the paper, and runs in about ten seconds.
#
# An algorithm that hardly notices any single training point cannot have memorised one, so it
# generalises. This kind of *stability* shares only its name with stable laws. To use this idea we
# must compare two stationary laws, whose densities we do not know. The paper's way out is to
# compare their characteristic functions. We follow that argument on one small example, and find
# that it gives the exact answer. Then we ask when heavy tails help, and why.

# %% tags=["hide-input"]
import numpy as np
from scipy import integrate, linalg, optimize, special

import heavystab as hs
from heavystab import notebook as nb

parameters = nb.Parameters("alpha samples seed")

# %% tags=["parameters"]
alpha = 1.5  # the tail index, in (1, 2]
samples = 20_000  # simulated chains
seed = 0

# %% tags=["hide-input"]
alpha, samples, seed = parameters.read(globals()).values()
nb.require_finite_loss(alpha)

# %% [markdown]
# ## Uniform stability
#
# Call two training sets $X$ and $\hat X$ *neighbours* if they differ in one row. Let $\theta$ and
# $\hat\theta$ be the algorithm's random outputs on them, and let $f(\theta, x)$ be the loss at a
# test point $x$.
#
# <div class="alert alert-info">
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
# paper's *generalization error*, is the population loss minus the training loss.
#
# </div>
#
# The proof is a swap. Replace the training point $x_i$ by a fresh one. For the retrained model,
# $x_i$ is a test point like any other, so its expected loss there is the population loss. By
# stability, that is within $\varepsilon$ of the first model's loss at $x_i$. Now average over $i$.
#
# Our example has six points in the plane, of which we replace the last. Like the paper, we set all
# labels to zero and take $\Sigma = I$. The best parameter is then $\theta = 0$, and the data only
# decide how firmly each direction is held there.

# %%
X = np.array([[1.5, 0.2], [-1.2, 0.6], [0.9, 1.0], [0.3, -1.3], [-1.4, -0.5], [0.2, 1.6]])
X_hat = np.vstack([X[:-1], [1.6, 0.2]])
x = np.array([0.0, 1.0])  # the test point

sgd = hs.HeavyTailedSGD(alpha)
law, law_hat = sgd.law(X), sgd.law(X_hat)

# %% [markdown]
# ## Why the squared loss fails
#
# Least squares suggests the loss $(\theta^\top x)^2$. But $\theta^\top x$ is a stable variable,
# and [those have no variance](01_heavy_tails.ipynb#which-moments-exist) for $\alpha < 2$. Both
# expected losses are infinite, and their difference is undefined.
#
# ### The surrogate loss
#
# The paper's remedy is to keep the algorithm and change the yardstick, to the *surrogate loss*
#
# $$
# f(\theta, x) = |\theta^\top x|^p, \qquad 1 \le p < \alpha .
# $$
#
# The dynamics still descend the squared loss; only the measurement uses $p$. Here is the expected
# loss as $p$ rises towards $\alpha$.

# %%
fig, ax = nb.figure()
for index in (2.0, 1.8, 1.5, 1.2):
    powers = np.linspace(1, 2 if index == 2 else index - 0.005, 100)
    stationary = hs.HeavyTailedSGD(index).law(X)
    losses = [stationary.loss(x, p=p) for p in powers]
    ax.semilogy(powers, losses, color=nb.colour(index), label=f"α = {index}")
ax.set(xlabel="p", ylabel=r"expected loss $|\theta^\top x|^p$")
ax.legend()
nb.show(fig, "The expected loss blows up as p approaches α, except in the Gaussian case.")
nb.table({"p": p, "on X": law.loss(x, p=p), "on X̂": law_hat.loss(x, p=p)} for p in (1, 2))

# %% [markdown]
# Each heavy-tailed curve has a pole at $p = \alpha$. From now on $p = 1$.
#
# ## The law that we know
#
# In two or more dimensions the stationary law has no known density. Its characteristic function is
# simple all the same. A kick from a time $s$ ago has been multiplied by $e^{-sA}$, where
# $A = X^\top X/n$, and the [rule for sums](01_heavy_tails.ipynb#stable-laws) adds up all the
# kicks.
#
# <div class="alert alert-info">
#
# **Lemma 3**
#
# If $A$ is symmetric with positive eigenvalues, the stationary law has the characteristic function
# $\psi(u) = e^{-G(u)}$, where
#
# $$
# G(u) = \int_0^\infty \left\|\Sigma^\top e^{-sA} u\right\|^\alpha ds .
# $$
#
# </div>
#
# We write $\hat\psi$ and $\hat G$ for the neighbour. Note that
# $G(\omega x) = |\omega|^\alpha G(x)$. So the prediction $\theta^\top x$ is a scalar stable
# variable, of scale $G(x)^{1/\alpha}$. The lemma is one line of code, and the library's `exponent`
# should give the same numbers.


# %%
def G(u: np.ndarray, X: np.ndarray, alpha: float) -> float:
    """Lemma 3 with Σ = I: the kicks of every age s, as they have decayed."""
    A = X.T @ X / len(X)
    return integrate.quad(lambda s: linalg.norm(linalg.expm(-s * A) @ u) ** alpha, 0, np.inf)[0]


print(f"G(x): ours {G(x, X, alpha):.6f}, the library's {law.exponent(x):.6f}")
print(f"Ĝ(x): ours {G(x, X_hat, alpha):.6f}, the library's {law_hat.exponent(x):.6f}")

# %% [markdown]
# Let us look at $|\psi - \hat\psi|$ along the line through our test point. As a check we also run
# the two SDEs step by step, with the same noise, and average $\cos(\omega\,\theta^\top x)$.

# %%
omega = np.linspace(0, 4, 33)
u = np.outer(omega, x)
estimate = nb.montecarlo.simulated_cf_gap(sgd, X, X_hat, u, size=samples, seed=seed, step=0.04)
fig, (left, right) = nb.figure(2)
left.plot(omega, law.cf(u).real, label="ψ")
left.plot(omega, law_hat.cf(u).real, label=r"$\hat\psi$")
left.set(xlabel="ω", title="Characteristic functions at ωx")
nb.plots.simulation(right, omega, estimate).set(xlabel="ω", title="Their difference")
right.margins(y=0.25)
left.legend()
right.legend()
nb.show(fig, "Two characteristic functions and their difference, a hump that simulation matches.")
print(estimate.summary())

# %% [markdown]
# The difference starts at zero, where both functions equal 1, and dies away when both do. The
# printed text keeps two errors apart: the sampling margin, and the bias from simulating an SDE
# with a finite step.
#
# ## From characteristic functions to losses
#
# If a loss is a mixture of waves $e^{iu^\top\theta}$, then its expectation is the same mixture of
# values of $\psi$. This is the paper's equation 15:
#
# $$
# \begin{aligned}
# &\mathbb{E} f(\theta) - \mathbb{E} f(\hat\theta) \\
# &= \frac{1}{(2\pi)^d} \int (\psi - \hat\psi)(u)\,\mathcal{F}f(u)\,du .
# \end{aligned}
# $$
#
# Our loss grows at infinity, so its Fourier transform $\mathcal{F}f$ exists only as a generalised
# function. We can avoid those with one elementary identity. For $0 < p < 2$,
#
# $$
# \begin{aligned}
# |z|^p &= c_p \int_0^\infty \frac{1 - \cos(\omega z)}{\omega^{p+1}}\,d\omega, \\
# c_p &= \frac{2}{\pi}\,\Gamma(p+1)\sin\frac{p\pi}{2} .
# \end{aligned}
# $$
#
# Substituting $\omega \to \omega/|z|$ shows that the integral is a multiple of $|z|^p$, and $c_p$
# undoes that multiple. Now put $z = \theta^\top x$ and take expectations, which turns the cosine
# into $\psi(\omega x)$. Subtracting the neighbour cancels the 1:
#
# $$
# \begin{aligned}
# &\mathbb{E}|\theta^\top x|^p - \mathbb{E}|\hat\theta^\top x|^p \\
# &= c_p \int_0^\infty \frac{\hat\psi(\omega x) - \psi(\omega x)}{\omega^{p+1}}\,d\omega .
# \end{aligned}
# $$
#
# Only frequencies along $x$ appear, since the loss is constant in all other directions. So the
# change in loss is the area under the hump above, weighted by $\omega^{-p-1}$. Near $\omega = 0$
# the hump grows like $\omega^\alpha$, and the integrand is of order $\omega^{\alpha - p - 1}$. Use
# the slider to move $p$ towards $\alpha$.


# %%
def integrand(omega: np.ndarray, p: float, alpha: float, G_x: float, G_hat_x: float) -> np.ndarray:
    """The weighted hump c_p (ψ − ψ̂) / ω^(p+1), whose area is the rise in loss from X to X̂."""
    c = 2 / np.pi * special.gamma(p + 1) * np.sin(p * np.pi / 2)
    # expm1 keeps its digits where both functions are close to 1.
    hump = np.expm1(-(omega**alpha) * G_x) - np.expm1(-(omega**alpha) * G_hat_x)
    return c * hump / omega ** (p + 1)


example = alpha, G(x, X, alpha), G(x, X_hat, alpha)
print(f"At ω = 1 and p = 1 the integrand is {integrand(1.0, 1, *example):.4f}")

# %% tags=["hide-input", "nbval-ignore-output"]
omega, top = np.geomspace(1e-6, 10, 100), min(alpha, 1.99)
powers = np.append(np.linspace(1, top, 21)[:-1].round(3), top)
fig, ax = nb.figure()
ax.semilogx(omega, omega * integrand(omega, 1, *example), ":", color="black", label="p = 1")
(moving,) = ax.semilogx(
    omega, omega * integrand(omega, top, *example), color="C1", label="the chosen p"
)
ax.set(xlabel="frequency ω", ylabel="change in loss, per unit of log ω")
ax.set_ylim(0, 1.1 * max(np.max(omega * integrand(omega, p, *example)) for p in powers))
ax.legend()


def update(p: float) -> str:
    moving.set_ydata(omega * integrand(omega, p, *example))
    if np.isinf(law.loss(x, p=p)):
        return f"p = {p:g}. The area is infinite."
    return f"p = {p:g}. The area is {law_hat.loss(x, p=p) - law.loss(x, p=p):.3g}."


alt = "The integrand fades at low frequencies for p below α, and stays level at p = α."
nb.slider(fig, update, "power p", powers, (1 + 3 * top) / 4, alt)

# %% [markdown]
# The area under the curve is the change in loss. As $p$ grows, it spreads to ever lower
# frequencies, and at $p = \alpha < 2$ the curve never comes down. *Heavy tails live at low
# frequencies*, and that is where the squared loss diverges.
#
# ## Bounding the integral, or doing it
#
# From here the paper bounds $|\psi - \hat\psi|$ for every $u$ (Lemmas 12 and 13), and integrates
# that bound (Theorems 4 and 5). But the integral can be done as it stands. Since
# $\psi(\omega x) = \exp(-\omega^\alpha G(x))$, the substitution $v = \omega^\alpha G(x)$ and an
# integration by parts give
#
# $$
# \begin{aligned}
# &c_p \int_0^\infty \frac{1 - \psi(\omega x)}{\omega^{p+1}}\,d\omega = C\,G(x)^{p/\alpha}, \\
# &C = \frac{c_p}{p}\,\Gamma\left(1 - \frac{p}{\alpha}\right).
# \end{aligned}
# $$
#
# <div class="alert alert-info">
#
# **The exact change in loss**
#
# For $0 < p < \alpha \le 2$,
#
# $$
# \begin{aligned}
# &\mathbb{E}|\theta^\top x|^p - \mathbb{E}|\hat\theta^\top x|^p \\
# &= C\left(G(x)^{p/\alpha} - \hat G(x)^{p/\alpha}\right).
# \end{aligned}
# $$
#
# </div>
#
# This $C$ is the moment constant of the previous chapter, rewritten with the reflection and
# duplication formulas of the gamma function. Four routes should agree: the Fourier integral
# done numerically, the formula, the library, and an average over draws.


# %%
def expected_loss(G_x: float, alpha: float, p: float = 1) -> float:
    """E|θ·x|^p, for a prediction with the exponent G(x)."""
    C = 2 / np.pi * special.gamma(p) * np.sin(p * np.pi / 2) * special.gamma(1 - p / alpha)
    return C * G_x ** (p / alpha)


fourier = integrate.quad(integrand, 0, 30, args=(1, *example), limit=200)[0]
before, after = (expected_loss(G(x, data, alpha), alpha) for data in (X, X_hat))
changes = np.abs(law_hat.sample(10**5, seed) @ x) - np.abs(law.sample(10**5, seed) @ x)
print(f"Fourier integral  {fourier:.5f}\nformula           {after - before:.5f}")
print(f"library           {law_hat.loss(x) - law.loss(x):.5f}")
print(f"100,000 draws     {changes.mean():.2f}")
print(f"The loss at x has risen by {after / before - 1:.0%}.")

# %% [markdown]
# The first three agree in every digit shown. The average is only roughly right, because for
# $\alpha < 2$ its terms have infinite variance. One point of six matters this much because the
# point that we removed was the one that held the direction of $x$ most firmly.
#
# ## Do heavier tails help?
#
# Stability asks for the worst test point. The change grows like $\|x\|^p$, so we allow only
# $\|x\| \le R$, and here $R = 1$. We call the greatest change the *stability* of the pair: smaller
# is more stable. We search the unit circle for it, for each $\alpha$, and for the same data blown
# up by three factors.

# %%
angles = np.linspace(0, np.pi, 181)
circle, indices = np.column_stack([np.cos(angles), np.sin(angles)]), np.linspace(1.1, 2, 46)
fig, ax = nb.figure()
for factor in (1, 15, 60):
    laws = [[hs.HeavyTailedSGD(a).law(factor * data) for data in (X, X_hat)] for a in indices]
    worst = np.array([np.abs(one.loss(circle) - two.loss(circle)).max() for one, two in laws])
    (line,) = ax.semilogy(indices, worst / worst[-1], label=f"data × {factor}")
    ax.plot(indices[worst.argmin()], worst.min() / worst[-1], "v", color=line.get_color(), ms=8)
    print(f"data × {factor}: most stable at α = {indices[worst.argmin()]:.2f}")
ax.set(xlabel="α", ylabel="worst change in loss, relative to α = 2")
ax.legend()
nb.show(fig, "For small data the change falls all the way to α = 2; for large data it has a V.")

# %% [markdown]
# Two forces meet here. The factor $\Gamma(1 - p/\alpha)$ in $C$ explodes as $\alpha$ falls to $p$,
# so very heavy tails always hurt. But the iterate's scale is about $(\alpha\lambda)^{-1/\alpha}$
# in a direction where $A$ has the eigenvalue $\lambda$, and if $\lambda$ is large, this *shrinks*
# as $\alpha$ falls. This $\lambda$ is the mean square of the data in that direction, which we call
# their variance. For data of small variance the first force wins throughout. For data of large
# variance there is a best $\alpha$ below 2, marked by a triangle.
#
# That is the paper's main message: **in the stationary law, heavier tails help for data of large
# variance, and only up to a point.** But the variance is not the only way to get there.
#
# ## A short memory
#
# What does a large variance do? It makes the iterate forget quickly. Stopping early also leaves few
# kicks to remember. To see both at once, take one feature of variance $\lambda$, the test point
# $x = 1$, and [stop at a time](appendix_b_finite_time.ipynb#lemma-9) $t$. Lemma 3's integral
# then ends at $t$:
#
# $$
# V = \int_0^t e^{-\alpha\lambda s}\,ds = \frac{1 - e^{-\alpha\lambda t}}{\alpha\lambda} .
# $$
#
# We call $V$ the *memory*, since it is the length of the past whose kicks still count. Up to a
# modest factor, it is $\min(t, 1/\lambda)$. The expected loss is $C\,V^{p/\alpha}$. Now let a new
# row move $\lambda$ by a small $\delta$, and differentiate.
#
# <div class="alert alert-success">
#
# **Stability at any time, in one dimension**
#
# To first order in $\delta$, the stability is
#
# $$
# \underbrace{C\,V^{p/\alpha}}_{\text{the loss}} \times p\,\delta\,\bar s,
# $$
#
# where $\bar s$ is the mean age of the kicks that are remembered:
#
# $$
# \bar s = \frac{1}{V}\int_0^t s\,e^{-\alpha\lambda s}\,ds .
# $$
#
# </div>
#
# The age $\bar s$ runs from $V/2$ early on to $V$ in the stationary law. So the stability is about
# $C\,p\,\delta\,V^{1 + p/\alpha}$. When $V$ is small, a lower $\alpha$ makes that power smaller. We
# check the formula against the library, with $\lambda = 1$ and $\delta = 10^{-6}$.


# %%
def stability_per_delta(alpha: float, variance: float, t: float) -> float:
    """The stability at p = 1, divided by a small change δ in the variance."""
    rate = alpha * variance
    memory = -np.expm1(-rate * t) / rate
    age = special.gammainc(2, rate * t) / rate**2 / memory  # gammainc(2, z) = ∫₀ᶻ s e⁻ˢ ds
    return expected_loss(memory, alpha) * age


nudged = [np.sqrt(1 + 1e-6)]
nb.table(
    {
        "t": t,
        "formula": stability_per_delta(alpha, 1, t),
        "hs.stability / δ": hs.stability(hs.HeavyTailedSGD(alpha, horizon=t), [1.0], nudged) / 1e-6,
    }
    for t in (0.01, 1.0, np.inf)
)

# %% [markdown]
# With the formula we can find the best $\alpha$ for every variance and every time. On the map,
# the grey region is where it is 2.

# %%
variances, times = np.geomspace(0.1, 1e4, 151), np.geomspace(1e-4, 10, 151)
indices = np.linspace(1.05, 2, 96)
stabilities = np.array([stability_per_delta(a, variances, times[:, None]) for a in indices])
best = indices[stabilities.argmin(axis=0)]
# Some α below 2 wins where the stability is still rising as α reaches 2.
rise = np.log(stabilities[-1] / stability_per_delta(2 - 1e-6, variances, times[:, None]))

# %% tags=["hide-input"]
fig, ax = nb.figure(height=4.2)
edges = np.linspace(1.1, 2, 10)
colours = [nb.colour(edge + 0.05) for edge in edges[:-1]]
bands = ax.contourf(variances, times, best - 0.005, edges, colors=colours)
ax.contourf(variances, times, rise, [-np.inf, 0], colors="0.93")
ax.contour(variances, times, rise, [0], colors="black", linewidths=1)
ax.text(2.5, 1, "long memory:\nthe Gaussian is best", ha="center", va="center")
ax.text(900, 1, "fast\nforgetting", ha="center", va="center")
ax.text(2.5, 1e-3, "early stopping", ha="center", va="center")
ax.set(xscale="log", yscale="log", xlabel="variance of the data, λ", ylabel="stopping time t")
fig.colorbar(bands, label="the most stable α")
nb.show(fig, "The Gaussian is best only at small variance and long time. Elsewhere a lower α wins.")

# %% [markdown]
# The Gaussian wins in one corner only, where both $t$ and $1/\lambda$ are large. The paper's
# stationary result is the top edge of this map. Along the left edge, data of small variance gain
# from heavy tails too, if we stop early.
#
# Both ends of the border have closed forms. For $\lambda t \ll 1$ the stability is
# $C\,\delta\,t^{1 + 1/\alpha}/2$. Its logarithm has the slope
#
# $$
# \frac{\varphi(1 - 1/\alpha) - \log t}{\alpha^2}
# $$
#
# in $\alpha$, where $\varphi$ is the digamma function. So the Gaussian loses once
# $t < e^{\varphi(1/2)}$. At the other end is the
# [threshold of Theorem 4](appendix_d_one_dimension.ipynb#the-threshold). Between them the border
# dips, and we find its lowest point numerically.


# %%
def border(variance: float) -> float:
    """For a variance up to 70, the time before which some α below 2 beats the Gaussian."""

    def rise(t: float) -> float:
        return stability_per_delta(2, variance, t) / stability_per_delta(2 - 1e-6, variance, t) - 1

    return optimize.brentq(rise, 1e-3, 1)


lowest = optimize.minimize_scalar(border, bounds=(1, 70))
print(f"Small variance: t < {border(1e-6):.3f}, and exp φ(1/2) = {np.exp(special.psi(0.5)):.3f}")
print(f"Any variance:   t < {lowest.fun:.3f}")
print(f"Any time:       λ > {hs.variance_threshold(2):.1f}")

# %% [markdown]
# None of this needs a tiny $\delta$. Here is the exact best $\alpha$ for a single row that moves
# from 1 to 1.1.

# %%
for t in (np.inf, 0.1, 0.01, 0.001):
    index = hs.best_alpha(lambda a, t=t: hs.stability(hs.HeavyTailedSGD(a, horizon=t), [1], [1.1]))
    print(f"t = {t:g}: most stable at α = {index:.3f}")

# %% [markdown]
# **Heavier tails help when the memory is short, and only up to a point.** In the Euler scheme, the
# time is $t = k\eta$ after $k$ small steps.
#
# ## Is it the tail, or the size?
#
# The stability above is a product: the loss, times the share $p\,\delta\,\bar s$ by which it
# changes. Which factor do heavy tails improve?
#
# Not the share. A larger $\alpha$ discounts old kicks more, so it lowers their mean age $\bar s$.
# The share is therefore *least* at $\alpha = 2$, for every variance and every time. In the
# stationary law we need no small $\delta$ to see it. Two variances $m < L$ give losses in the ratio
# $(m/L)^{p/\alpha}$, which is nearest to 1 for the Gaussian.
#
# So the whole gain is in the first factor. Over a short memory, noise with the same $\Sigma$ and a
# heavier tail is simply *smaller*: its scale is $V^{1/\alpha}$. For a fair race, we give each
# $\alpha$ the $\Sigma$ at which it has the same training loss. Our one row moves from 30 to 33, so
# its variance is far above the threshold, and we test at that row.


# %%
def at_training_loss(loss: float, alpha: float, X: np.ndarray, y: np.ndarray) -> hs.HeavyTailedSGD:
    """The stationary SDE whose noise gives this mean of E|θ·x − y| on the training rows."""

    def excess(noise: float) -> float:
        return hs.HeavyTailedSGD(alpha, noise).law(X, y).loss(X, y).mean() - loss

    return hs.HeavyTailedSGD(alpha, optimize.brentq(excess, 1e-6, 1e3))


old, new = np.array([[30.0]]), np.array([[33.0]])
nb.table(
    {
        "α": a,
        "training loss at Σ = 1": hs.HeavyTailedSGD(a).law(old).loss(old[0]),
        "stability at Σ = 1": hs.stability_on(hs.HeavyTailedSGD(a), old, new, old),
        "stability at loss 1": hs.stability_on(at_training_loss(1, a, old, [0]), old, new, old),
        "1 − (m/L)^(1/α)": 1 - (30**2 / 33**2) ** (1 / a),
    }
    for a in (1.2, 1.5, 2.0)
)

# %% [markdown]
# At equal $\Sigma$ the Gaussian is the least stable of the three, and it also has the largest loss.
# At equal training loss it is the most stable. **In one dimension with zero labels, it is the size
# of the noise that helps, and not its tail.**
#
# Labels can tip the balance back, because a new label moves the centre of the law and leaves its
# scale alone. Take three rows equal to 1, with the labels $1$, $-1$ and $0$. We change the last
# label to 1, hold the training loss at 0.75, and test on the training rows.

# %%
ones, y, y_hat = np.ones((3, 1)), np.array([1.0, -1, 0]), np.array([1.0, -1, 1])
for a in (1.2, 1.5, 2.0):
    matched = at_training_loss(0.75, a, ones, y)
    change = hs.stability_on(matched, (ones, y), (ones, y_hat), test=(ones, y))
    print(f"α = {a}: stability {change:.4f}")

# %% [markdown]
# Here $\alpha = 1.5$ wins, though by only about 1%. No $\alpha$ can do worse than $1/3$, the
# distance by which the centre moves.
#
# ## What to remember
#
# - Under heavy tails the squared loss is infinite, so stability is measured with
#   $|\theta^\top x|^p$ for $p < \alpha$.
# - A change in that loss is a weighted integral of $\psi - \hat\psi$ along the test direction.
# - The integral has a closed form. All that the data contribute is the function $G$.
# - At equal $\Sigma$, heavier tails help when the memory $\min(t, 1/\lambda)$ is short. They do so
#   by making the noise smaller.
#
# **What we have not shown** is a bound over *all* neighbours, or its rate of $1/n$: we looked at
# single pairs. The last two sections are exact in one dimension only. Note too that "short" needs a
# unit of time. The noise $h^{1/\alpha} S$ depends on that unit in a different way for each
# $\alpha$, so to compare them at the same $\Sigma$ is to choose one.

# %% [markdown]
# ## Exercises
#
# **1. Derive.** Use the identity for $|z|^p$ at $p = 1$ to find $\mathbb{E}|Z|$ for a stable $Z$
# of scale 1. Check the Gaussian case.
#
# <details><summary>Solution</summary>
#
# With $c_1 = 2/\pi$, we have
# $\mathbb{E}|Z| = \frac{2}{\pi}\int_0^\infty (1 - e^{-\omega^\alpha})\,\omega^{-2}d\omega$.
# Integrating by parts and putting $v = \omega^\alpha$ gives $\frac{2}{\pi}\Gamma(1 - 1/\alpha)$. At
# $\alpha = 2$ this is $2/\sqrt{\pi}$, the mean size of a Gaussian of variance 2.
#
# </details>

# %% [markdown]
# **2. Compute.** At $\alpha = 1.5$, which of the six rows of our example matters most, if it is
# replaced by zeros? Use `hs.stability`, which searches for the worst test point.
#
# <details><summary>Solution</summary>
#
# We try each in turn, and the last row matters most. It has the greatest *leverage*
# $h = x_i^\top (X^\top X)^{-1} x_i$: without it, some direction is held only $1 - h$ times as
# firmly. It is not the longest row along the weaker eigenvector of $A$, where it comes third.
#
# </details>

# %% tags=["solution"]
weaker = np.linalg.eigh(X.T @ X).eigenvectors[:, 0]
nb.table(
    {
        "row": f"({row[0]}, {row[1]})",
        "stability": hs.stability(hs.HeavyTailedSGD(1.5), X, X * (np.arange(6) != i)[:, None]),
        "leverage": row @ np.linalg.solve(X.T @ X, row),
        "along the weaker direction": abs(row @ weaker),
    }
    for i, row in enumerate(X)
)

# %% [markdown]
# **3. Find the faulty step.** "$|\psi - \hat\psi|$ is at most some small $\varepsilon$ at every
# frequency. So the change in loss is at most $c_p\,\varepsilon\int_0^\infty \omega^{-p-1}d\omega$,
# which is small too."
#
# <details><summary>Solution</summary>
#
# That integral is infinite at $\omega = 0$. A uniform bound is not enough: we need to know how fast
# $\psi - \hat\psi$ vanishes there. It does so like $\omega^\alpha$, which is why $p < \alpha$ is
# needed.
#
# </details>
