# %% [markdown]
# # 11. When do heavy tails help?
#
# *Does the paper's answer survive labels, an early stop, and a fair comparison?* One formula
# settles most of this. Apart from one borrowed inequality, the chapter needs only chapters
# [1](01_heavy_tails.ipynb) and [2](02_fourier_stability.ipynb), and its prose describes the default
# parameters.
#
# **These results are ours, not the paper's, and have not been peer-reviewed.** We use the absolute
# loss $|\theta^\top x - y|$, so $p = 1$ and $1 < \alpha \le 2$. We write $S$ for a stable number of
# scale 1, and $C = \mathbb{E}|S|$.

# %%
import numpy as np
from scipy import integrate, special

import heavystab as hs
from heavystab import notebook as nb

parameters = nb.Parameters(names="alpha samples seed")

# %% tags=["parameters"]
alpha = 1.5  # the tail index, above 1 and at most 2
samples = 100_000  # how many runs to simulate
seed = 0  # the seed of every random draw

# %% tags=["hide-input"]
alpha, samples, seed = parameters.values(globals())
nb.require_finite_loss(alpha)

# %% [markdown]
# ## The stability with labels
#
# Labels shift the iterate, and leave its noise alone. So the prediction $\theta^\top x$ at a test
# row has the law of $\mu + cS$. Its *centre* $\mu$ is the prediction without noise, and is free of
# $\alpha$. Its *scale* $c = G(x)^{1/\alpha}$ is free of the labels. This holds in any dimension,
# for any $\Sigma$, and also with finite steps or a finite run, for which only $G$ changes.
#
# A neighbour moves the centre by $\Delta\mu = \hat\mu - \mu$, and the scale by
# $\Delta c = \hat c - c$. Definition 1 asks for the worst test point, and a test point now includes
# its label.
#
# <div class="alert alert-success" style="color: #222">
#
# **The change at the worst test label (proved)**
#
# Over all real labels $y$, the greatest size of the change in $\mathbb{E}|\theta^\top x - y|$ is
#
# $$
# \mathbb{E}\,|\Delta\mu + \Delta c\,S| .
# $$
#
# </div>
#
# **Proof.** Each expected loss depends on one law only, so we may use the same $S$ in both. By the
# triangle inequality, the two losses then differ by at most $|\Delta\mu + \Delta c\,S|$.
#
# To attain this, suppose first that $\Delta c \ne 0$. As functions of $S$, the two predictions are
# lines that cross at $S^* = -\Delta\mu/\Delta c$. Take their height there as the label $y^*$. The
# two errors are then $c\,(S - S^*)$ and $\hat c\,(S - S^*)$. So the expected losses differ by
# $|\Delta c|\,\mathbb{E}|S - S^*|$, which is the formula. If $\Delta c = 0$, let $y$ tend to
# infinity, and the difference tends to $|\Delta\mu|$. ∎
#
# The formula itself is standard, as the Wasserstein-1 distance between two laws that differ only in
# centre and scale. To check it, we give labels to chapter 2's six points, and take 50 steps. We
# compute the formula from the cf, as in [that
# chapter](02_fourier_stability.ipynb#From-characteristic-functions-to-losses), and compare it with
# a search over labels.


# %%
def mean_size(shift: float, scale: float, alpha: float) -> float:
    """E|shift + scale·S|, from the identity for |z| and the cf of S."""

    def integrand(omega: float) -> float:
        return (1 - np.cos(omega * shift / scale)) * np.exp(-(omega**alpha)) / omega**2

    extra = 2 / np.pi * integrate.quad(integrand, 0, 40, limit=1000)[0]
    return abs(scale) * (hs.abs_moment(1, alpha) + extra)


X = np.array([[1.5, 0.2], [-1.2, 0.6], [0.9, 1.0], [0.3, -1.3], [-1.4, -0.5], [0.2, 1.6]])
y = np.array([1.0, -0.5, 1.5, -1.0, -1.0, 0.5])
X_hat = np.vstack([X[:-1], [1.6, 0.2]])
y_hat = np.append(y[:-1], 2.0)
x = np.array([0.0, 1.0])

sgd = hs.HeavyTailedSGD(alpha, eta=0.1, horizon=50)
law = sgd.law(X, y)
law_hat = sgd.law(X_hat, y_hat)
centre_change = (law_hat.centre - law.centre) @ x
scale_change = law_hat.exponent(x) ** (1 / alpha) - law.exponent(x) ** (1 / alpha)
formula = mean_size(centre_change, scale_change, alpha)


def change_at(label: float) -> float:
    """The rise in the expected loss at x, from the first set to its neighbour."""
    return law_hat.loss(x, label) - law.loss(x, label)


labels = np.linspace(-8, 8, 161)
changes = np.array([change_at(label) for label in labels])
library = hs.stability_on(sgd, (X, y), (X_hat, y_hat), test=[x], worst_label=True)
print(f"formula {formula:.3f}, search {np.abs(changes).max():.3f}, the library's {library:.3f}")

# %% [markdown]
# As a second check, we run the algorithm on both sets. A mean of heavy-tailed losses has no useful
# error bar. So we subtract from each loss that of a run with the same kicks and with all labels
# zero. What remains is bounded, and chapter 2 gives the part that we took away.


# %%
def predictions(X: np.ndarray, y: np.ndarray) -> np.ndarray:
    """The prediction at x from each simulated run. Every call draws the same kicks."""
    return sgd.simulate(X, y, size=samples, rng=seed) @ x


some_labels = labels[::10]
errors = np.abs(predictions(X, y)[:, None] - some_labels)
errors_hat = np.abs(predictions(X_hat, y_hat)[:, None] - some_labels)
without_labels = np.abs(predictions(X_hat, 0 * y_hat)) - np.abs(predictions(X, 0 * y))
bounded = errors_hat - errors - without_labels[:, None]
simulated = bounded.mean(axis=0) + hs.abs_moment(1, alpha) * scale_change
margins = 3 * bounded.std(axis=0) / np.sqrt(samples)
inside = np.abs(simulated - changes[::10]) <= margins
print(f"{inside.sum()} of {len(inside)} simulated values are within three standard errors.")

# %% tags=["hide-input"]
fig, ax = nb.figure()
ax.axhline(formula, color="C2", linestyle="--", label="the formula")
ax.plot(labels, changes, color="black", label="exact")
ax.errorbar(some_labels, simulated, margins, fmt="o", color="C0", markersize=4, label="simulated")
ax.set(xlabel="test label y", ylabel="change in the expected loss")
nb.legend_below(ax)
nb.show(fig, "The change in loss peaks at one test label, where it touches the formula's value.")

# %% [markdown]
# The change touches the formula at one label, and is smaller at all the others. The bars show
# three standard errors. All labels share the same runs, so their errors move together.
#
# ## What labels change
#
# Put $z = C\,|\Delta c|$. That is the paper's stability at $x$, with zero labels. Also put
# $U_\alpha = S/C$, which is stable noise of mean size 1. The formula then reads
#
# $$
# \mathbb{E}\,|\Delta\mu + z\,U_\alpha| .
# $$
#
# It rises with $|\Delta\mu|$ and with $z$, because $U_\alpha$ is symmetric. At a fixed $z$, it also
# rises as the tail gets heavier.
#
# <div class="alert alert-success" style="color: #222">
#
# **At an equal mean size, a heavier tail is more spread out (proved)**
#
# If $1 < \alpha < \beta \le 2$, then $\mathbb{E}f(U_\alpha) \ge \mathbb{E}f(U_\beta)$ for every
# convex $f \ge 0$.
#
# </div>
#
# **Proof.** Let $W$ be positive, with $\mathbb{E}\,e^{-tW} = \exp(-t^{\alpha/\beta})$. As for
# [stable vectors](01_heavy_tails.ipynb#Stable-vectors), the cf shows that $W^{1/\beta}$ times an
# independent $\beta$-stable number is $\alpha$-stable. So $U_\alpha$ has the law of $U_\beta$ times
# an independent positive factor. Both have the mean size 1, so that factor has the mean 1. Apply
# Jensen's inequality to it. ∎
#
# Four consequences follow. Each is for one pair of neighbours and one test row, at its worst label.
#
# 1. **Labels enter only through $\Delta\mu$, which is free of $\alpha$.** That bears out the
#    authors' reason for leaving them out, and the value is at most $|\Delta\mu| + z$. With zero
#    labels it is $z$. If only a label changes, it is $|\Delta\mu|$ at every $\alpha$.
# 2. **Noise never improves the stability.** By Jensen's inequality the value is at least
#    $|\Delta\mu|$, which is the value without noise.
# 3. **Labels never create a gain from heavy tails.** If some $\alpha$ is no better than the
#    Gaussian with zero labels, then its $z$ is no smaller. By the last box, it is then no better
#    with any labels.
# 4. **Large labels destroy any gain,** if the centre and the scale both move. The value exceeds
#    $|\Delta\mu|$ by the mean of the positive part of $z|U_\alpha| - |\Delta\mu|$. For $\alpha < 2$
#    and $z > 0$, that falls like $|\Delta\mu|^{1-\alpha}$. For the Gaussian it falls faster than
#    any power.
#
# **If test labels are bounded, the formula is only an upper bound, and 2 to 4 can fail.** Noise can
# then hide a change, because $y^*$ may be out of reach. Exercise 3 has an example. For $p > 1$ and
# $\Delta\mu \ne 0$, there is no worst label at all, since the change grows without limit.
#
# Here is an example with one feature, the stationary SDE and $\Sigma = 1$. All 100 rows equal
# $\sqrt\lambda$, and their labels are $Y$ and $-Y$ in turn. The neighbour *blanks* one row, which
# sets it to zero. We test at $\sqrt\lambda$.


# %%
def with_labels(alpha: float, variance: float, Y: float, noise: float = 1) -> float:
    """The stability at the worst test label, when one of the 100 rows is blanked."""
    rows = np.full((100, 1), np.sqrt(variance))
    signs = np.resize([1, -1], len(rows))
    blanked = np.vstack([[0], rows[1:]])
    sde = hs.HeavyTailedSGD(alpha, noise)
    return hs.stability_on(sde, (rows, Y * signs), (blanked, Y * signs), rows[:1], worst_label=True)


examples = [(0.01, 0), (0.01, 1), (1000, 0), (1000, 0.1), (1000, 0.3), (1000, 1)]
nb.table(
    {"λ": f"{variance:,}", "Y": Y, "no noise": with_labels(2, variance, Y, noise=0)}
    | {f"α = {a}": with_labels(a, variance, Y) for a in (1.2, 1.5, 2)}
    for variance, Y in examples
)

# %% [markdown]
# At the small variance, the Gaussian is the best noise both with labels and without. At the large
# variance, heavy tails win while the labels are small. Use the slider to make the labels larger,
# at $\lambda = 1000$.

# %% tags=["hide-input"]
tails = np.linspace(1.04, 2, 49)
large_variance = max(variance for variance, _ in examples)
fig, ax = nb.figure()
ax.axhline(1, color="black", linestyle=":", linewidth=1, label="as stable as the Gaussian")
(curve,) = ax.plot(tails, tails, label="exact")
(least,) = ax.plot(2, 1, "o", color="C1", markersize=9, label="the most stable α")
ax.set(xlabel="tail index α", ylabel="stability ÷ that at α = 2\n(lower is more stable)")
ax.set_ylim(0.5, 1.5)
ax.legend(loc="lower right")


def resize(Y: float) -> str:
    values = np.array([with_labels(a, large_variance, Y) for a in tails])
    ratios = values / values[-1]
    curve.set_ydata(ratios)
    least.set_data([tails[ratios.argmin()]], [ratios.min()])
    best = f"The most stable α is {tails[ratios.argmin()]:.2f}"
    return f"Y = {Y:g}. {best}, at {ratios.min():.1%} of the Gaussian's change."


alt = "With small labels the curve dips below the Gaussian's value. With large ones it does not."
nb.slider(fig, resize, "size of the labels Y", np.linspace(0, 1, 11).round(1), 0.3, alt)

# %% [markdown]
# As the labels grow, the dip becomes shallower and moves to the right, until the Gaussian wins. We
# observe only one such crossing, and have not proved that there is only one.
#
# ## A short memory
#
# So heavy tails can help only where they lower $z$, the stability with zero labels. The paper finds
# one such case: a large variance, which makes the iterate forget quickly. Stopping early also
# leaves few kicks to remember. To see both at once, take one feature of variance $\lambda$, zero
# labels and the test point $x = 1$. Start at zero, and stop at a time $t$. No kick is older than
# $t$, so $G$ becomes
#
# $$
# V = \int_0^t e^{-\alpha\lambda s}\,ds .
# $$
#
# We call $V$ the *memory*: the length of the past whose kicks still count. Up to a modest factor,
# it is $\min(t, 1/\lambda)$. Now let a new row move $\lambda$ by a small $\delta$, and
# differentiate the expected loss.
#
# <div class="alert alert-success" style="color: #222">
#
# **Stability at any time, in one dimension with zero labels (proved)**
#
# To first order in $\delta$, the stability is the loss, times the *share* by which it changes:
#
# $$
# \underbrace{C\,V^{1/\alpha}}_{\text{the loss}}
# \times \underbrace{\delta\,\bar s}_{\text{the share}},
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
# $C\,\delta\,V^{1 + 1/\alpha}$, and a lower $\alpha$ raises that power. When $V$ is small, that
# lowers the value, which means a more stable algorithm. We check the formula at $\lambda = 1$ and
# $\delta = 10^{-6}$.


# %%
def stability_per_delta(alpha: float, variance: float, t: float) -> float:
    """The stability at p = 1, divided by a small change δ in the variance."""
    rate = alpha * variance
    memory = -np.expm1(-rate * t) / rate
    age = special.gammainc(2, rate * t) / rate**2 / memory  # ∫ s·exp(−s) ds, from 0 to rate·t
    return hs.abs_moment(1, alpha) * memory ** (1 / alpha) * age


delta = 1e-6
nudged = ([1.0], [np.sqrt(1 + delta)])
nb.table(
    {
        "t": t,
        "formula": stability_per_delta(alpha, 1, t),
        "hs.stability / δ": hs.stability(hs.HeavyTailedSGD(alpha, horizon=t), *nudged) / delta,
    }
    for t in (0.01, 1.0, np.inf)
)

# %% [markdown]
# The formula gives the best $\alpha$ for every variance and every time.

# %% tags=["hide-input"]
indices = np.linspace(1.02, 2, 99)
variances = np.geomspace(0.1, 1e4, 151)
times = np.geomspace(1e-4, 10, 151)
stabilities = np.array([stability_per_delta(a, variances, times[:, None]) for a in indices])
most_stable = indices[stabilities.argmin(axis=0)]
# Some α below 2 wins where the stability is still rising as α reaches 2.
rise = np.log(stabilities[-1] / stability_per_delta(2 - 1e-6, variances, times[:, None]))
fig, ax = nb.figure(height=4.2)
edges = np.linspace(1.1, 2, 10)
colours = [nb.colour(edge + 0.05) for edge in edges[:-1]]
bands = ax.contourf(variances, times, most_stable - 0.005, edges, colors=colours)
ax.contourf(variances, times, rise, [-np.inf, 0], colors="0.93")
border = ax.contour(variances, times, rise, [0], colors="black", linewidths=1)
ax.text(2.5, 1, "long memory:\nthe Gaussian is best", ha="center", va="center")
label = {"ha": "center", "va": "center", "color": "white", "weight": "bold"}
ax.text(900, 1, "fast\nforgetting", **label)
ax.text(2.5, 4e-3, "early stopping", **label)
ax.set(xscale="log", yscale="log", xlabel="variance of the data, λ", ylabel="stopping time t")
fig.colorbar(bands, label="the most stable α")
nb.show(fig, "The Gaussian is best only at small variance and long time. Elsewhere a lower α wins.")
corner = border.get_paths()[0].vertices
if len(corner):
    print(f"The grey corner reaches right to λ = {corner[:, 0].max():.2g}.")
    print(f"It reaches down to t = {corner[:, 1].min():.2g}.")
    print(f"At the left edge it ends at t = {corner[corner[:, 0].argmin(), 1]:.2g}.")

# %% [markdown]
# **With one feature and zero labels, heavier tails help when the memory is short, up to a point.**
# The Gaussian wins only in the grey corner. The paper's stationary result is the top edge of the
# map, where heavy tails win once $\lambda > 72$. That is its threshold at $\alpha_0 = 2$. Along the
# left edge, data of small variance gain from them if $t < 0.14$.
#
# ## Is it the tail, or the size?
#
# So far we have held $\Sigma$ equal. But over a short memory, a heavier tail then leaves *less*
# noise in the iterate. For a fair comparison, give each $\alpha$ the $\Sigma$ at which the noise in
# the prediction has the same mean size $\ell = Cc$. With one feature, in the stationary SDE, the
# scale is in proportion to $\lambda^{-1/\alpha}$. So
#
# $$
# z = \ell\,\big|1 - (\lambda/\hat\lambda)^{1/\alpha}\big| ,
# $$
#
# which rises as $\alpha$ falls. By consequence 3, a heavier tail is then no more stable, whatever
# the labels. **With one feature, in the stationary SDE, what helps is the smaller size of the
# noise, and not its tail.**
#
# In two dimensions, $\alpha$ also decides how the noise is shared between the directions. Take 990
# rows $(1, 0)$ and 10 rows $(0, 1000)$, with zero labels and a training loss of 1. A neighbour
# swaps one row for a row of the other kind, and we test on both kinds.


# %%
def at_training_loss(loss: float, alpha: float, X: np.ndarray) -> hs.HeavyTailedSGD:
    """The stationary SDE whose noise gives this mean of E|θ·x| on the training rows."""
    at_unit_noise = hs.HeavyTailedSGD(alpha).law(X).loss(X).mean()
    return hs.HeavyTailedSGD(alpha, noise=loss / at_unit_noise)


kinds = np.array([[1, 0], [0, 1000]])
counts = np.array([990, 10])
uneven = np.repeat(kinds, counts, axis=0)
swaps = [np.repeat(kinds, counts + moved, axis=0) for moved in ([1, -1], [-1, 1])]
for a in (1.2, 1.5, 2.0):
    matched = at_training_loss(1, a, uneven)
    worst = max(hs.stability_on(matched, uneven, swapped, test=kinds) for swapped in swaps)
    print(f"α = {a}: stability {worst:.3f}")

# %% [markdown]
# Now heavy tails win at an equal loss, by a factor of more than ten. The scale
# $(\alpha\lambda)^{-1/\alpha}$ falls faster with $\lambda$ when $\alpha$ is small. So heavy tails
# put less of their noise in the steep direction, which only ten rows hold in place. This is the
# worst neighbour of one data set, and not the worst of all data sets, which Definition 1 asks for.
#
# ## The uniform stability with labels
#
# For neighbours that blank a row, the formula also gives the worst of all data sets.
#
# <div class="alert alert-success" style="color: #222">
#
# **The uniform stability when a row is blanked (proved)**
#
# Take the stationary SDE with $\Sigma = sI$. Allow $n$ rows of norm at most $R$ in $d$ dimensions,
# with labels of size at most $Y$. Suppose that the set with the blanked row has no eigenvalue below
# $m$, where $R^2/n \le m \le (n-1)R^2/(n(d+1))$. Allow test rows of norm at most $R$, with any
# label. The uniform stability is $\mathbb{E}|\varepsilon_0 + DS|$, where
#
# $$
# \begin{aligned}
# \varepsilon_0 &= \frac{R^2\,Y}{nm + R^2}\Big(1 + R\sqrt{\tfrac{n-1}{nm}}\Big), \\
# D &= \frac{sR}{\alpha^{1/\alpha}}\Big[m^{-1/\alpha}
# - \big(m + \tfrac{R^2}{n}\big)^{-1/\alpha}\Big].
# \end{aligned}
# $$
#
# </div>
#
# **Proof.** We borrow one fact, that $|\Delta c| \le D$, from
# [chapter 9](09_past_the_bounds.ipynb#Any-step,-any-time). It remains to bound $|\Delta\mu|$. Let
# $B$ be the sum of $x_ix_i^\top$ over the shared rows, and let $\theta_0$ be their least-squares
# fit. A fit projects the labels, so $nm\|\theta_0\|^2 \le (n-1)Y^2$. Adding a row $u$ with the
# label $v$ moves the fit by
#
# $$
# B^{-1}u\,(v - \theta_0^\top u)/(1 + h),
# $$
#
# where $h = u^\top B^{-1}u$ is at most $R^2/(nm)$, and so at most 1. Now
# $\|B^{-1}u\|^2 \le h/(nm)$, and $\sqrt h/(1 + h)$ rises on $[0, 1]$. Together these give
# $|\Delta\mu| \le \varepsilon_0$.
#
# One pair attains both bounds. Put $a^2 = nm/(n-1)$ and $\phi_i = 2\pi i/(n-1)$. Let shared row $i$
# be $a$ times the first $d$ of the numbers $1$, $\sqrt2\cos\phi_i$, $\sqrt2\sin\phi_i$,
# $\sqrt2\cos 2\phi_i$ and so on, with the label $Y$. Then $B = nmI$ and $\theta_0 = (Y/a)\,e_1$,
# where $e_1$ is the first unit vector. Add the row $Re_1$ with the label $-Y$, and test at
# $Re_1$. ∎
#
# We build that pair for $d = 3$, $n = 12$, $m = 0.2$ and $R = Y = s = 1$.


# %%
def uniform_with_labels(alpha: float, n: int, m: float) -> float:
    """The formula in the box, for R = Y = s = 1."""
    epsilon_0 = (1 + np.sqrt((n - 1) / (n * m))) / (n * m + 1)
    D = (alpha * m) ** (-1 / alpha) - (alpha * (m + 1 / n)) ** (-1 / alpha)
    return mean_size(epsilon_0, D, alpha)


def at_the_worst_pair(alpha: float, n: int, m: float) -> float:
    """The stability of the pair in the proof, for d = 3."""
    phi = 2 * np.pi * np.arange(n - 1) / (n - 1)
    waves = np.column_stack([np.ones(n - 1), np.sqrt(2) * np.cos(phi), np.sqrt(2) * np.sin(phi)])
    shared = np.sqrt(n * m / (n - 1)) * waves
    signs = np.append(np.ones(n - 1), -1)
    whole = (np.vstack([shared, [1, 0, 0]]), signs)
    blanked = (np.vstack([shared, [0, 0, 0]]), signs)
    return hs.stability_on(hs.HeavyTailedSGD(alpha), whole, blanked, [[1, 0, 0]], worst_label=True)


nb.table(
    {"α": a, "formula": uniform_with_labels(a, 12, 0.2), "that pair": at_the_worst_pair(a, 12, 0.2)}
    for a in (1.2, 1.5, 2.0)
)

# %% [markdown]
# If a neighbour may replace a row by any other, we have only bounds. Let $\varepsilon_\mu$ be the
# uniform stability without noise, and $\varepsilon_z$ the one with zero labels. The uniform
# stability is at least the greater of these two, and at most
# $\mathbb{E}|\varepsilon_\mu + \varepsilon_z U_\alpha|$. The ratio of these bounds is greatest when
# $\varepsilon_\mu = \varepsilon_z$.

# %%
for a in (2, 1.2):
    print(f"α = {a}: the ratio is at most {mean_size(1, 1 / hs.abs_moment(1, a), a):.2f}")

# %% [markdown]
# ## Pure privacy
#
# Stability compares expected losses. An algorithm is *purely $\varepsilon$-private* on a pair of
# neighbours if the logarithms of its two output densities never differ by more than $\varepsilon$.
# Gaussian noise never is, because a far output gives the change away. [Zawacki and
# Abed](https://arxiv.org/abs/2311.17789) prove that stable noise on a query is purely private, as
# Laplace noise is. But in our model a new row also changes the *shape* of the noise.
#
# <div class="alert alert-success" style="color: #222">
#
# **The condition for pure privacy (sketched)**
#
# Take the SDE with $\Sigma = sI$, $\alpha < 2$ and $d \ge 2$, and let $A$ and $\hat A$ be positive
# definite. A pair has a finite $\varepsilon$ if only a label changes, or if the run stops at a
# finite time. In the stationary law, it has a finite $\varepsilon$ if both matrices satisfy
#
# $$
# \operatorname{tr} A < (d + \alpha)\,m ,
# $$
#
# where $m$ is that matrix's least eigenvalue. If $A$ fails this condition, some neighbour has
# $\varepsilon = \infty$. We have no rate in $n$.
#
# </div>
#
# **Sketch.** A far output comes from one large jump of the noise. A jump of age $\tau$ has been
# multiplied by $e^{-\tau A}$, so jumps land at $w$ with a density in proportion to
#
# $$
# k(w) = \int e^{\tau \operatorname{tr} A}\,\|e^{\tau A}w\|^{-d-\alpha}\,d\tau .
# $$
#
# On the unit sphere, $k$ is bounded below. It is greatest at the eigenvector of $m$, where it is
# finite if the ages are bounded or the condition holds. In that case the output's density lies
# between two multiples of a rotationally symmetric stable density. That lies between two multiples
# of $(1 + \|w\|)^{-d-\alpha}$ (Blumenthal and Getoor, 1960), so the ratio of two such densities is
# bounded. If $k$ is infinite at the eigenvector, a new row can turn that direction, and far outputs
# along it then give the change away. A new label only shifts the output. Since $k$ is bounded
# below, the output has a rotationally symmetric stable part, which hides any shift.
#
# Take $\alpha = 1.5$ and $A = \operatorname{diag}(1, L)$, so that the condition is $L < 2.5$. We
# turn $A$ by 0.1 radians, and compare the two values of $k$ at $e_1$.


# %%
def far_log_ratio(L: float, oldest: float) -> float:
    """log k(e₁) − log k̂(e₁) at α = 1.5, from the jumps up to some age."""

    def k(angle: float) -> float:
        def at_age(tau: float) -> float:
            length = np.hypot(np.exp(tau) * np.cos(angle), np.exp(tau * L) * np.sin(angle))
            return np.exp(tau * (1 + L)) * length ** (-2 - 1.5)

        return integrate.quad(at_age, 0, oldest)[0]

    return np.log(k(0) / k(0.1))


nb.table(
    {"L": L} | {f"ages up to {t}": far_log_ratio(L, t) for t in (1, 5, 20, 40)} for L in (2, 4)
)

# %% [markdown]
# At $L = 2$ the logarithm of the ratio settles, and at $L = 4$ it grows for ever. The condition
# asks for eigenvalues that are nearly equal, so correlated features easily break it.
#
# ## What to remember
#
# Each answer below is for least squares and the absolute loss, at the worst test label.
#
# - The stability is $\mathbb{E}|\Delta\mu + \Delta c\,S|$. Added noise never lowers it.
# - At an equal $\Sigma$, heavy tails can beat the Gaussian only if they do so with zero labels, and
#   only while the labels are small. With one feature, that needs a short memory.
# - At an equal size of noise, they never win with one feature in the stationary SDE. With two
#   features, they can win at an equal training loss, by putting less noise where it matters.
#
# **What we have not shown** is anything for bounded test labels, for other losses, or for
# [networks](10_causes.ipynb). "Short" and "long" also depend on the unit of time. Over a time $t$
# the noise has the scale $t^{1/\alpha}$, so all tails have the same scale only at $t = 1$. With
# another unit, "equal $\Sigma$" would be a different comparison.

# %% [markdown]
# ## Exercises
#
# **1. Derive** (easy). Consequence 4 says that $\mathbb{E}|\Delta\mu + zU_\alpha|$ exceeds
# $|\Delta\mu|$ by the mean of the positive part of $z|U_\alpha| - |\Delta\mu|$. Show this.
#
# <details><summary>Solution</summary>
#
# The mean of $|a + b|$ and $|a - b|$ is the greater of $|a|$ and $|b|$. Since $U_\alpha$ is
# symmetric, the value is therefore the mean of the greater of $|\Delta\mu|$ and $z|U_\alpha|$.
# Subtract $|\Delta\mu|$.
#
# </details>

# %% [markdown]
# **2. Compute** (medium). At $\lambda = 1000$, find the size $Y$ of the labels at which
# $\alpha = 1.99$ stops being more stable than the Gaussian. Use the function `with_labels`.
#
# <details><summary>Solution</summary>
#
# The difference between the two is negative for small labels, and positive for large ones. So we
# look for its zero.
#
# ```python
# from scipy import optimize
#
#
# def excess(Y: float) -> float:
#     return with_labels(1.99, 1000, Y) - with_labels(2, 1000, Y)
#
#
# crossing = optimize.brentq(excess, 0.1, 2)
# ```
#
# **Answer:** 0.68
#
# </details>

# %% tags=["exercise"]
# Your answer: Y, as one number.
crossing = ...

nb.check(crossing, "11.2")

# %% [markdown]
# **3. Find the faulty step** (medium). "Flip one training label. With very large noise, the
# expected loss at each training point hardly changes. So more noise makes the algorithm more
# stable." Try it on our 100 rows, at $\lambda = 0.01$, $Y = 1$ and $\alpha = 1.2$.
#
# <details><summary>Solution</summary>
#
# The argument tests only at the training labels. A flipped label has $\Delta c = 0$, so at a test
# label far beyond the noise the loss changes by $|\Delta\mu|$, whatever the noise is. If the test
# labels are bounded, noise does hide this one neighbour. There heavy tails even win at the small
# variance, with 0.003 against the Gaussian's 0.0137. But Definition 1 also allows a neighbour that
# changes a row, and the effect of that grows with the noise.
#
# ```python
# heavy = hs.HeavyTailedSGD(1.2)
# answers = [
#     hs.stability_on(heavy, train, flipped, train, worst_label=each) for each in (False, True)
# ]
# ```
#
# **Answer:** 0.003, 0.02
#
# </details>

# %% tags=["exercise"]
rows = np.full((100, 1), 0.1)
train = (rows, np.tile([1, -1], 50))
flipped = (rows, np.append(-1, train[1][1:]))
# Your answer: the change that the argument measures, and this pair's stability at these rows,
# as a list of two.
answers = ...

nb.check(answers, "11.3")
