# %% [markdown]
# # 8. Momentum, ridge, averaging and schedules
#
# *Which of the usual additions to SGD buy stability under heavy tails?* All four keep the recursion
# linear, so we can answer with exact laws. **These results are ours, not the paper's, and have not
# been peer-reviewed.** The prose describes the default parameters.

# %%
from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.optimize import brentq

import heavystab as hs
from heavystab import notebook as nb

parameters = nb.Parameters(names="alpha samples seed")

# %% tags=["parameters"]
alpha = 1.5  # the tail index of the first section, from 0.05 to 2
samples = 20_000  # how many chains to simulate
seed = 0  # the seed of every random draw

# %% tags=["hide-input"]
alpha, samples, seed = parameters.values(globals())

# %% [markdown]
# ## One law for all four
#
# As before, $A = X^\top X/n$ and $b = X^\top y/n$, and each *kick* $S_k$ is rotationally symmetric
# and $\alpha$-stable. With a ridge $r$, a momentum $\beta$ and a schedule $\eta_k$, one step is
#
# $$
# \begin{aligned}
# \theta_{k+1} = \theta_k &- \eta_k\,((A + rI)\,\theta_k - b) \\
# &+ \beta\,(\theta_k - \theta_{k-1}) \\
# &+ \eta_k^{1/\alpha}\,\Sigma\,S_k .
# \end{aligned}
# $$
#
# It starts at rest and takes $K$ steps. The output is the mean of the last $w$ iterates. The kick
# is *inside* the momentum, which repeats it. In torch,
# [`add_stable_noise`](../book/your_loop.md#adding-noise) keeps it outside, which gives another law.
#
# <div class="alert alert-success" style="color: #222">
#
# **The law of the output (proved)**
#
# The output has an $\alpha$-stable law. Its centre is the output of the same run without noise,
# and its exponent is
#
# $$
# G(u) = \sum_{k<K} \eta_k\,\|\Sigma^\top h_k(A + rI)\,u\|^\alpha .
# $$
#
# Here the *response* $h_k(\lambda)$ is applied to each eigenvalue $\lambda$ of $A + rI$. It is
# zero for $k \ge K$, and going backwards,
#
# $$
# \begin{aligned}
# h_k = {}&(1 + \beta - \eta_{k+1}\lambda)\,h_{k+1} \\
# &- \beta\,h_{k+2} + \mathbf{1}_{k \ge K - w}/w .
# \end{aligned}
# $$
#
# **Proof.** Along an eigenvector, let $h_k$ be the output's change for a unit added to
# $\theta_{k+1}$. That unit counts $1/w$ if it is in the average. It also adds
# $1 + \beta - \eta_{k+1}\lambda$ to $\theta_{k+2}$ and $-\beta$ to $\theta_{k+3}$, which gives the
# recursion. The output is linear in independent kicks, so their exponents add. ∎
#
# </div>


# %%
def responses(curvature: np.ndarray, steps: list, momentum: float, average: int) -> np.ndarray:
    """h, with a row for each step and a column for each eigenvalue."""
    K = len(steps)
    eta = np.append(steps, 0)
    h = np.zeros((K + 2, len(curvature)))
    for k in reversed(range(K)):
        h[k] = (1 + momentum - eta[k + 1] * curvature) * h[k + 1] - momentum * h[k + 2]
        if k >= K - average:
            h[k] += 1 / average
    return h[:K]


def G(u: np.ndarray, X: np.ndarray, sgd: hs.HeavyTailedSGD) -> float:
    """The exponent of the box, for Σ = I."""
    values, vectors = np.linalg.eigh(X.T @ X / len(X))
    steps = np.broadcast_to(sgd.eta, sgd.horizon)
    h = responses(values + sgd.ridge, steps, sgd.momentum, sgd.average)
    return steps @ np.linalg.norm(h * (u @ vectors), axis=1) ** sgd.alpha


# %% [markdown]
# The library should agree, and so should chains that take every step. Their characteristic function
# $\psi$ has the modulus $e^{-G}$. We rescale $u$ so that this is $1/e$, where a simulation
# estimates it well.

# %%
X = np.array([[1, 0], [1, 1], [0, 2]])
u = np.array([1, -0.5])
plain = hs.HeavyTailedSGD(alpha, eta=0.1, horizon=50)
schedule = 0.5 / np.sqrt(np.arange(1, plain.horizon + 1))
variants = {
    "plain": plain,
    "ridge": replace(plain, ridge=0.5),
    "momentum": replace(plain, momentum=0.9),
    "average": replace(plain, average=20),
    "schedule": replace(plain, eta=schedule),
    "all four": replace(plain, ridge=0.5, momentum=0.9, average=20, eta=schedule),
}

rows = []
for name, sgd in variants.items():
    ours = G(u, X, sgd)
    library = sgd.law(X).exponent(u)
    thetas = sgd.simulate(X, size=samples, rng=seed)
    psi = np.cos(thetas @ u / ours ** (1 / alpha)).mean()
    rows.append({"": name, "G": ours, "library": library, "simulated": -ours * np.log(psi)})
nb.table(rows)
print("Same as the library:", all(np.isclose(row["G"], row["library"], rtol=1e-8) for row in rows))

# %% [markdown]
# ## Stability at the same training loss
#
# Each addition alters the noise, so a fair comparison holds the training loss fixed. Start with one
# feature, zero labels and the loss $|\theta x|$. Then $A$ is a number $\lambda$, and the loss is a
# multiple of the scale $G^{1/\alpha}$. If a neighbour raises $\lambda$ by 1%, the loss falls by
# about $s$%, where the *sensitivity* is
#
# $$
# s = -\frac{d \log G^{1/\alpha}}{d \log \lambda} .
# $$
#
# It does not depend on $\Sigma$. At equal training loss, the algorithm with the smaller $s$ is the
# more stable.
#
# <div class="alert alert-success" style="color: #222">
#
# **Sensitivity, in the limit of small steps and long runs (sketched)**
#
# | Algorithm | $s$ |
# |---|---|
# | Plain, or on any schedule | $1/\alpha$ |
# | Ridge | $\lambda/(\alpha\,(\lambda + r))$ |
# | Average, $w \gg 1/(\eta\lambda)$ | $1$ |
#
# **Why.** We differentiate each limit, which is not a proof. For plain SGD,
# $h_k \to e^{-\lambda t}$, where $t$ is the sum of the steps after $k$. So
# $G \to \int_0^\infty e^{-\alpha\lambda t}dt$, which is $1/(\alpha\lambda)$. A schedule only
# changes the clock. A ridge puts $\lambda + r$ for $\lambda$.
#
# In a long average, nearly every kick that counts has all its decay inside the window. Its
# response is $\frac1w\sum_j (1 - \eta\lambda)^j$, which is $1/(w\eta\lambda)$. There are about $w$
# of them, so the scale is $(w\eta)^{1/\alpha - 1}/\lambda$. ∎
#
# </div>


# %%
def sensitivity(sgd: hs.HeavyTailedSGD, variance: float = 1) -> float:
    """s at λ = variance, by a central difference."""
    below = sgd.law([np.sqrt(0.999 * variance)]).exponent([1])
    above = sgd.law([np.sqrt(1.001 * variance)]).exponent([1])
    return np.log(below / above) / 0.002 / sgd.alpha


slow = hs.HeavyTailedSGD(1.2, eta=0.01)
cases = [  # a name, an algorithm, and its limit from the box
    ("plain", slow, 1 / slow.alpha),
    ("schedule", replace(slow, eta=np.linspace(2 * slow.eta, 0, 1000)), 1 / slow.alpha),
    ("ridge 1", replace(slow, ridge=1), 1 / (2 * slow.alpha)),
    ("average 5,000", replace(slow, average=5000), 1.0),
]
heading = f"α = {slow.alpha}, η = {slow.eta}"
nb.table({heading: name, "s": sensitivity(sgd), "limit": limit} for name, sgd, limit in cases)

# %% [markdown]
# So in this limit a ridge helps at every $\alpha$, a schedule does nothing, and for $\alpha > 1$ an
# average hurts.
#
# ### Momentum
#
# We *observe* that momentum brings $s$ close to $1/2$, which is the Gaussian's value, for every
# tail on the slider. We have no proof, and with very strong momentum there are values of $\lambda$
# at which it fails. Move the slider, and watch the response to a kick start to swing. A larger
# $\lambda$ then makes it swing faster, but not die sooner.

# %% tags=["hide-input"]
indices = np.array([1.05, 1.2, 1.4, 1.7, 2])
ages = np.arange(300)
curvatures = np.array([1, 1.5])
fig, (left, right) = nb.figure(2, height=3)
swings = left.plot(ages, np.zeros((300, 2)), label=[f"λ = {value:g}" for value in curvatures])
right.plot(indices, 1 / indices, "k--", label="1/α")
right.plot(indices, np.full_like(indices, 0.5), "k:", label="1/2")
(curve,) = right.plot(indices, indices, color="C2", label="exact")
left.set(xlabel="age of the kick, in steps", ylabel="response h", ylim=(-6, 9))
right.set(xlabel="α", ylabel="sensitivity s", ylim=(0.4, 1))
left.legend(loc="upper right")
right.legend(loc="upper right")


def update(beta: float) -> str:
    h = responses(curvatures, [0.01] * 300, momentum=beta, average=1)
    for line, response in zip(swings, h.T, strict=True):
        line.set_ydata(response[::-1])  # the last kick is the youngest
    s = [sensitivity(hs.HeavyTailedSGD(index, eta=0.01, momentum=beta)) for index in indices]
    curve.set_ydata(s)
    return f"β = {beta:g}, η = 0.01. The sensitivity is {s[1]:.2f} at α = 1.2 and {s[-1]:.2f} at 2."


betas = [0, 0.3, 0.5, 0.6, 0.7, 0.75, 0.8, 0.83, 0.86, 0.88, 0.9, 0.92, 0.94, 0.96]
alt = "As momentum grows, the response to a kick starts to swing, and s falls from 1/α towards 1/2."
nb.slider(fig, update, "momentum β", betas, 0.92, alt)

# %% [markdown]
# ### With labels and more features
#
# With one feature and heavy tails, a ridge and momentum helped, a schedule did nothing, and
# averaging hurt. Does that ranking survive labels and more features? We draw ten problems with 40
# rows of five Gaussian features, and noisy labels. The neighbour blanks one row, as in [Your
# data](05_your_data.ipynb), and the stability is the greatest change in the loss at 20 fresh rows.
# Each algorithm runs twice: with plain SGD's $\Sigma$, and with the $\Sigma$ that gives it plain
# SGD's training loss.


# %%
def problem(n: int, d: int, rng: np.random.Generator) -> tuple:
    """A training set, its neighbour and a test set."""
    X = rng.normal(size=(n + 20, d))
    y = X.sum(axis=1) / np.sqrt(d) + 0.5 * rng.normal(size=len(X))
    keep = np.arange(n) > 0  # the neighbour blanks the first row
    train = (X[:n], y[:n])
    neighbour = (X[:n] * keep[:, None], y[:n] * keep)
    test = (X[n:], y[n:])
    return train, neighbour, test


def training_loss(sgd: hs.HeavyTailedSGD, train: tuple) -> float:
    """The mean of E|θ·x − y| over the training rows."""
    X, y = train
    return sgd.law(X, y).loss(X, y).mean()


def at_loss(sgd: hs.HeavyTailedSGD, loss: float, train: tuple) -> hs.HeavyTailedSGD:
    """The same algorithm, with the noise that gives it this training loss."""

    def excess(noise: float) -> float:
        return training_loss(replace(sgd, noise=noise), train) - loss

    if excess(0) > 0:
        raise ValueError("No noise gives this training loss: the loss is higher even without noise")
    enough = 1
    while excess(enough) < 0:
        enough *= 10
    return replace(sgd, noise=brentq(excess, 0, enough, rtol=1e-3))


horizon = 200
additions = {
    "ridge": {"ridge": 0.2},
    "momentum": {"momentum": 0.9},
    "average": {"average": 100},
    "schedule": {"eta": np.linspace(0.2, 0, horizon)},
}
rng = np.random.default_rng(seed)
rows = []
for _ in range(10):
    train, neighbour, test = problem(40, 5, rng)
    for index in (1.2, 1.5, 2):
        plain = hs.HeavyTailedSGD(index, noise=0.2, eta=0.1, horizon=horizon)
        plain_loss = training_loss(plain, train)
        plain_stability = hs.stability_on(plain, train, neighbour, test)
        for name, options in additions.items():
            sgd = replace(plain, **options)
            same_noise = hs.stability_on(sgd, train, neighbour, test)
            same_loss = hs.stability_on(at_loss(sgd, plain_loss, train), train, neighbour, test)
            rows.append([index, name, same_noise / plain_stability, same_loss / plain_stability])
ratios = pd.DataFrame(rows, columns=["α", "algorithm", "same Σ", "same training loss"])
by_case = ratios.groupby(["α", "algorithm"], sort=False)
medians = by_case.median()

# %% tags=["hide-input"]
tails = medians.index.unique("α")
places = np.arange(len(additions))
shifts = np.linspace(-0.44, 0.44, len(tails) + 2)[1:-1]
fig, axes = nb.figure(2, height=3.2, sharey=True)
table = []
for ax, column in zip(axes, medians, strict=True):
    for shift, index in zip(shifts, tails, strict=True):
        low, middle, high = (by_case[column].quantile(q).loc[index] for q in (0.25, 0.5, 0.75))
        style = {"fmt": "o", "color": nb.colour(index), "label": f"α = {index:g}"}
        ax.errorbar(places + shift, middle, [middle - low, high - middle], **style)
        table.append({"median ratio": column, "α": index} | middle.map("{:.2f}".format).to_dict())
    ax.axhline(1, color="grey", linestyle=":", label="plain SGD")
    ax.set(title=column, xlabel="algorithm", xticks=places, xticklabels=additions)
axes[0].set_ylabel("stability ÷ plain SGD's\n(lower is more stable)")
axes[0].set_yscale("log", base=2)
axes[0].yaxis.set_major_formatter("{x:g}")
nb.legend_below(ax)
nb.show(fig, "Momentum is less stable at the same Σ. At the same loss it helps under heavy tails.")
nb.table(table)

# %% [markdown]
# Points are medians, and bars span the middle half of the problems. Under heavy tails, these
# problems keep the ranking that we found for one feature. At $\alpha = 2$ the noise is small, so
# much of the change is in the fit to the labels, and a ridge need not help.
#
# The figure also bears on a published result. [Dang, Barsbey, Sonet, Gürbüzbalaban, Şimşekli and
# Zhu](https://arxiv.org/abs/2502.00885) report that momentum has a worse generalisation bound than
# plain SGD, on quadratic losses and under heavy-tailed noise. At the same $\Sigma$, and with the
# kick inside the momentum, our exact values point the same way. But that comes from the size of the
# noise, which momentum multiplies. At the same training loss, momentum was harmless here for
# Gaussian noise, and helped under heavy tails. This refutes no bound, because it answers another
# question.
#
# ## What to remember
#
# - Any mix of the four has an exact stable law, from one backward recursion.
# - At the same training loss, a ridge and momentum bought stability in our problems with heavy
#   tails. An average cost some, and a schedule changed only the clock.
#
# **What we have not shown** is a general ranking. The sensitivities are for one feature and zero
# labels, and the figure is for one family of problems and one neighbour each. Our kicks also shrink
# as $\eta^{1/\alpha}$. Those of [minibatch SGD](07_minibatch_sgd.ipynb) shrink as $\eta$, so there
# a falling schedule does lower the noise.

# %% [markdown]
# ## Exercises
#
# **1. Derive** (medium). With one step size and $0 \le \beta < 1$, show that the response along
# $\lambda > 0$ dies out if and only if $\eta\lambda < 2(1 + \beta)$.
#
# <details><summary>Solution</summary>
#
# It is a mix of powers of the roots of $f(z) = z^2 - (1 + \beta - \eta\lambda)z + \beta$. Their
# product is $\beta < 1$, so complex roots lie inside the unit circle. Real ones do if and only if
# $f(1)$ and $f(-1)$ are positive. These are $\eta\lambda$ and $2(1 + \beta) - \eta\lambda$.
#
# </details>

# %% [markdown]
# **2. Compute** (easy). Take stationary SGD with $\lambda = 1$, $\eta = 0.2$ and $\Sigma = 1$. By
# what factor does averaging 50 iterates multiply the scale, at $\alpha = 1.3$ and at $\alpha = 2$?
#
# <details><summary>Solution</summary>
#
# The scale is $G^{1/\alpha}$. The same average takes more than half off the Gaussian's, and only a
# third off the heavy tail's.
#
# ```python
# factors = []
# for index in (1.3, 2):
#     last = hs.HeavyTailedSGD(index, eta=0.2).law(one_row)
#     averaged = hs.HeavyTailedSGD(index, eta=0.2, average=50).law(one_row)
#     factors.append((averaged.exponent([1]) / last.exponent([1])) ** (1 / index))
# ```
#
# **Answer:** 0.6821, 0.405
#
# </details>

# %% tags=["exercise"]
one_row = [[1.0]]
# Your answer: the two factors, as a list, with that of α = 1.3 first.
factors = ...

nb.check(factors, "8.2")

# %% [markdown]
# **3. Compute** (hard). Nesterov's method takes the gradient at
# $\theta_k + \beta(\theta_k - \theta_{k-1})$. Find its response, with the kick inside the momentum.
# What is the stationary $G(1)$ at $\lambda = 1$, $\eta = 0.1$, $\beta = 0.9$, $\alpha = 1.5$ and
# $\Sigma = 1$?
#
# <details><summary>Solution</summary>
#
# The whole look-ahead is multiplied by $1 - \eta\lambda$. In one dimension that is the heavy ball,
# with the momentum $\beta(1 - \eta\lambda)$. So more curvature damps it more.
#
# ```python
# nesterov = hs.HeavyTailedSGD(1.5, eta=eta, momentum=beta * (1 - eta)).law([1]).exponent([1])
# ```
#
# **Answer:** 2.238
#
# </details>

# %% tags=["exercise"]
eta = 0.1
beta = 0.9
# Your answer: G(1) for Nesterov's method, as one number.
nesterov = ...

nb.check(nesterov, "8.3")
