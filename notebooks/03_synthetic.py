# %% [markdown]
# # 3. The synthetic experiment: Figures 1 and 3
#
# *Does the generalisation gap have a V shape in $\alpha$?* The paper's Figures 1 and 3 say so
# (pages 12 and 49). The first section shows the paper's experiment and its points. The rest is
# ours: we derive a formula for the gap, check it by simulation, and ask what the figures show. We
# use the paper's settings, and full-size results that are stored with the book. The parameters
# below set only [your own run](#Your-own-run), where `None` takes the preset's value.

# %%
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import stats

import heavystab as hs
from heavystab import notebook as nb
from heavystab.paper.figure1 import log_error
from heavystab.runs.study import run_study
from heavystab.studies.synthetic.plots import gap_figure
from heavystab.studies.synthetic.study import SyntheticStudy
from heavystab.studies.synthetic.training_sets import SampledGaps, sample_here

parameters = nb.Parameters(SyntheticStudy)

# %% tags=["parameters"]
preset = "quick"  # the size of the study: quick, laptop, paper or published
dims = None  # the dimensions d, each up to 4,000
ranges = None  # the ranges a of the data, from 1e-6 to 1e6
alphas = None  # the tail indices, from 0.1 to 2
eta = None  # the step size, from 1e-12 to 1e12
steps = None  # how many steps SGD takes, up to 1e12
noise = None  # the number that multiplies I in the noise's Σ, from 1e-12 to 1e12
p = None  # the power p in the power loss, from 0.01 to 10
population = None  # rows in the population, up to 1e8
n = None  # rows in a training set, up to 1e7
repeats = None  # how many training sets give the quartiles, up to 1e5
mean_repeats = None  # how many training sets give the trimmed means, up to 1e5
exact_sets = None  # how many training sets give the exact mean; 0 leaves it out
test_points = None  # how many population rows serve as test points for the exact mean, up to 1e7
seed = 0  # the seed of every random draw
loss = None  # the loss: power for abs(θ·x)^p, or squared for ½(θ·x)²
workers = None  # how many processes; by default, one for each core or GPU
scheduler = None  # a Dask scheduler to run on, such as tcp://127.0.0.1:8786
out = None  # the folder for the results; by default, one under runs/

# %% tags=["hide-input"]
study = parameters.read(globals())

# papermill runs a chapter in the project's folder, and JupyterLab in notebooks/.
here = Path("notebooks") if Path("notebooks").is_dir() else Path()
stored = here / "../book/results/03_synthetic"
# Each is a table with its manifest, or None without the book's sources.
with_power = nb.stored_results(stored / "published_power.csv")
with_square = nb.stored_results(stored / "published.csv")
with_exact_means = nb.stored_results(stored / "paper.csv")
if not (with_power and with_square and with_exact_means):
    print("book/results is not here. Run this chapter in the project's folder to see the stored")
    print("simulation, or run it with the preset `published` to see a fresh one.")

# %% [markdown]
# ## The paper's figures
#
# A population has 100,000 rows in $\mathbb{R}^d$, whose entries are uniform on $(-a/2, a/2)$. All
# labels are zero. Each repeat draws $n = 1000$ training rows from it, and takes 3,000 Euler steps
# with $\eta = 0.1$ and $\Sigma = 0.1\,I$. It records the *gap*: the mean loss over the population,
# minus that over the training rows. Figure 1 plots the median of 200 repeats. Here are the authors'
# points, from [the published paper](https://proceedings.mlr.press/v201/raj23a.html) (CC BY 4.0).

# %% tags=["hide-input"]
figure_1 = hs.paper_figure(1)
fig, axes = nb.figure(2, sharey=True)
for ax, (d, points) in zip(axes, figure_1.groupby("d"), strict=True):
    for a, curve in points.groupby("a"):
        ax.plot(curve["alpha"], curve["median"], ".-", label=f"a = {a:g}")
    ax.set(yscale="log", xlabel="α", title=f"The paper's Figure 1, d = {d}")
axes[0].set_ylabel("median gap")
axes[0].legend()
nb.show(fig, "The published median gap falls with α for small ranges a, and rises for a = 9.")

# %% [markdown]
# For a small range $a$, heavy tails hurt. At $a = 9$ they help: the curve rises with $\alpha$ for
# $d = 100$, and is lowest at 1.2 for $d = 250$. That is the V.
#
# ## One repeat
#
# The paper does not say where the iterate starts, so we start it at zero. It names the loss
# $|\theta^\top x|^p$ with $p = 1$. We also record the loss of least squares itself,
# $\frac12(\theta^\top x)^2$.


# %%
def one_repeat(
    rows: np.ndarray, X: np.ndarray, sgd: hs.HeavyTailedSGD, kicks: Iterable[np.ndarray]
) -> tuple[np.ndarray, dict[str, float]]:
    """Train on X, one step for each kick. Return the last iterate, and its gap in each loss."""
    n, d = X.shape
    M = np.eye(d) - sgd.eta * X.T @ X / n
    size = sgd.noise * sgd.eta ** (1 / sgd.alpha)
    theta = np.zeros(d)
    for kick in kicks:
        theta = M @ theta + size * kick
    test = rows @ theta
    train = X @ theta
    return theta, {
        "power": np.mean(np.abs(test)) - np.mean(np.abs(train)),
        "squared": np.mean(test**2) / 2 - np.mean(train**2) / 2,
    }


# %% [markdown]
# Given the same kicks, it should end where the library's `simulate` does. We take $d = 100$,
# $a = 1$ and $\alpha = 1.2$, with a fifth of the population.

# %%
sgd = hs.HeavyTailedSGD(1.2, noise=0.1, eta=0.1, horizon=3000)
training_rows = 1000
dimension = 100
data_range = 1

rng = np.random.default_rng(0)
rows = data_range * rng.uniform(-0.5, 0.5, (20_000, dimension))
X = rng.choice(rows, training_rows)
same = np.random.default_rng(1)
kicks = (hs.sample_stable(sgd.alpha, 1, dimension, rng=same)[0] for _ in range(int(sgd.horizon)))
theta, _ = one_repeat(rows, X, sgd, kicks)

library = sgd.simulate(X, size=1, rng=1)[0]
print("Same as the library:", np.allclose(theta, library, rtol=1e-7, atol=1e-9))

# %% [markdown]
# At scale the library takes no steps, but draws the last iterate directly from its law. Here are
# the quartiles of the gap over 100 repeats, by each method and in the paper.

# %%
looped = []
for _ in range(100):
    fresh = rng.choice(rows, training_rows)
    kicks = hs.sample_stable(sgd.alpha, int(sgd.horizon), dimension, rng=rng)
    looped.append(one_repeat(rows, fresh, sgd, kicks)[1])

cell = SyntheticStudy(dims=dimension, ranges=data_range, n=training_rows)
cell = cell.replace(alphas=sgd.alpha, noise=sgd.noise, eta=sgd.eta, steps=sgd.horizon)
levels = {"q25": 0.25, "median": 0.5, "q75": 0.75}
quartiles = []
for name in ("power", "squared"):
    gaps, _ = sample_here(cell.replace(loss=name).runs(SampledGaps, repeats=len(looped)))
    methods = {"the loop": [repeat[name] for repeat in looped], "the library": gaps[:, 0]}
    p_value = stats.ks_2samp(*methods.values()).pvalue
    print(f"Kolmogorov–Smirnov test of the two methods, {name} loss: p-value {p_value:.2f}")
    for method, sample in methods.items():
        found = {column: np.quantile(sample, level) for column, level in levels.items()}
        quartiles.append({"gap": f"{name} loss, {method}"} | found)

point = figure_1.query(f"d == {dimension} and a == {data_range} and alpha == {sgd.alpha}")
quartiles += point.filter(levels).assign(gap="the paper").to_dict("records")
nb.table(quartiles, digits=2)

# %% [markdown]
# The loop and the library agree, as nearly as 100 heavy-tailed repeats can. The paper's quartiles
# match those of the squared loss, and not those of $p = 1$. For that loss we can find the whole law
# of the gap, and so test every published point.
#
# ## The figures in closed form
#
# When $d$ and $n$ are large, the eigenvalues of $A = X^\top X/n$ spread out by a known law, that of
# Marchenko and Pastur. Let the entries of the training rows and of a fresh test row be independent
# copies of one bounded variable, with mean 0 and variance $v$. In the paper, $v = a^2/12$. Let
# $d/n \to \gamma \in (0, \infty)$, let $\lambda$ follow the limiting law of the eigenvalues, and
# put
#
# $$
# \begin{aligned}
# a_j &= v\,\mathbb{E}\,(1 - \eta\lambda)^{2j}, \\
# b_j &= \mathbb{E}\,\lambda\,(1 - \eta\lambda)^{2j} .
# \end{aligned}
# $$
#
# For a kick that is $j$ steps old, $a_j$ measures its effect on the prediction at a test row, and
# $b_j$ its effect at a training row. Neither is the range $a$. Usually $a_j$ is the larger, because
# kicks fade slowly in just those directions in which the training rows are small.
#
# <div class="alert alert-success" style="color: #222">
#
# **The gap of the squared loss, for large $d$ and $n$ (proved)**
#
# Take a fixed number $k$ of Euler steps from zero, with zero labels and $\Sigma = sI$. Suppose that
# no $c_j = a_j - b_j$ is negative. For the loss $\frac12(\theta^\top x)^2$, in law,
#
# $$
# \frac{\text{gap}}{d} \to s^2\Big(\eta\sum_{j<k} c_j^{\alpha/2}\Big)^{2/\alpha}\,W ,
# $$
#
# where $W$ is the positive stable variable with $\mathbb{E}\,e^{-tW} = e^{-t^{\alpha/2}}$.
#
# **Proof.** A kick is a standard Gaussian vector times $\sqrt{2W_j}$, for an independent copy $W_j$
# of $W$. Fix $A$ and all the $W_j$, and write $M = I - \eta A$. Then $\theta$ is Gaussian, with the
# covariance $2s^2\eta^{2/\alpha}\sum_j W_j M^{2j}$.
#
# The gap is the quadratic form $\frac12\theta^\top(vI - A)\theta$. Its matrix and the covariance
# both have bounded norms, so its variance is of order $d$. Therefore $\text{gap}/d$ concentrates at
# its mean, which is $s^2\eta^{2/\alpha}\sum_j W_j \operatorname{tr}((vI - A)M^{2j})/d$. Each of
# these traces, divided by $d$, tends to $c_j$. Finally, the Laplace transform shows that
# $\sum_j c_jW_j$ has the law of $(\sum_j c_j^{\alpha/2})^{2/\alpha}\,W$. ∎
#
# </div>
#
# If $\eta\lambda \le 1$ for every eigenvalue, then $(1 - \eta\lambda)^{2j}$ falls as $\lambda$
# rises. Since $\mathbb{E}\lambda = v$, each $c_j$ is minus the covariance of that power with
# $\lambda$, and so none is negative. For the paper's larger ranges we check that below.
#
# So the gap is a fixed *size* times one random number $W$, whose law depends on $\alpha$ alone.
# Figure 1 plots the size times the median of $W$. Figure 3 averages 500 repeats, after dropping the
# tenth with the greatest loss. We model that as the mean of $W$ below its 90% quantile.
#
# Kanter's formula makes $W$ from a uniform angle and an exponential variable. We put both on a
# regular grid, which needs no random numbers.


# %%
def responses(d: int, a: float) -> tuple[np.ndarray, np.ndarray]:
    """The a_j and the b_j of each step, for d < n."""
    gamma = d / training_rows
    v = a**2 / 12
    angles = np.linspace(0, np.pi, 200)
    lam = v * (1 + gamma + 2 * np.sqrt(gamma) * np.cos(angles))
    mass = np.sin(angles) ** 2 / lam  # the Marchenko–Pastur density, in the angle
    decay = (1 - sgd.eta * lam) ** (2 * np.arange(sgd.horizon)[:, None]) * mass / mass.sum()
    return v * decay.sum(axis=1), decay @ lam


def size_of_gap(alpha: float, d: int, c: np.ndarray) -> float:
    """What multiplies W. Rounding can put c₀ = 0 just below zero."""
    return d * sgd.noise**2 * (sgd.eta * np.sum(np.abs(c) ** (alpha / 2))) ** (2 / alpha)


def values_of_W(alpha: float) -> np.ndarray:
    """Equally likely values of W, by Kanter's formula."""
    points = 400
    grid = (np.arange(points) + 0.5) / points
    angle = np.pi * grid[:, None]
    exponential = -np.log(grid)
    h = alpha / 2
    first = np.sin(h * angle) / np.sin(angle) ** (1 / h)
    second = (np.sin((1 - h) * angle) / exponential) ** ((1 - h) / h)
    return (first * second).ravel()


W = {alpha: values_of_W(alpha) for alpha in figure_1["alpha"].unique()}
formula_rows = []
least_c = np.inf
for (d, a), panel in figure_1.groupby(["d", "a"]):
    a_j, b_j = responses(d, a)
    least_c = min(least_c, (a_j - b_j).min())
    for alpha in panel["alpha"]:
        gap = size_of_gap(alpha, d, a_j - b_j) * W[alpha]
        q25, median, q75, q90 = np.quantile(gap, [0.25, 0.5, 0.75, 0.9])
        formula_rows.append([d, a, alpha, q25, median, q75, gap[gap < q90].mean()])
GRID = ["d", "a", "alpha"]
formula = pd.DataFrame(formula_rows, columns=[*GRID, "q25", "median", "q75", "trimmed_mean"])

library_medians = [
    hs.limit_gap_quantile(replace(sgd, alpha=row.alpha), row.d, training_rows, row.a**2 / 12)
    for row in formula.itertuples()
]
print("No c_j is negative, beyond rounding:", least_c > -1e-12)
print("Same as the library:", np.allclose(formula["median"], library_medians, rtol=1e-3))

# %% [markdown]
# Here is the formula, with nothing fitted, over every point of both figures.

# %% tags=["hide-input"]
fig, axes = nb.figure(2, 2, height=3, sharex="row", sharey="row")
for number, column, row_of_axes in [(1, "median", axes[0]), (3, "trimmed_mean", axes[1])]:
    for ax, (d, points) in zip(row_of_axes, hs.paper_figure(number).groupby("d"), strict=True):
        for k, (a, dots) in enumerate(points.groupby("a")):
            line = formula[(formula["d"] == d) & (formula["a"] == a)]
            line = line[line["alpha"] >= dots["alpha"].min()]
            ax.plot(line["alpha"], line[column], color=f"C{k}", label=f"a = {a:g}")
            ax.plot(dots["alpha"], dots[column], "o", color=f"C{k}")
        ax.set(xlabel="α", yscale="log", title=f"Figure {number}, d = {d}")
        ax.yaxis.set_major_formatter("{x:g}")
    row_of_axes[0].set_ylabel(f"{column.replace('_', ' ')} gap")
title = "Lines are the formula, and points are the paper's."
fig.legend(*ax.get_legend_handles_labels(), loc="outside lower left", ncols=3, title=title)
nb.show(fig, "The formula passes through Figure 1's points, and on or just below Figure 3's.")

# %% [markdown]
# It follows the medians of Figure 1 throughout. In Figure 3 it lies a little low for the largest
# ranges.
#
# ## A check by simulation
#
# The formula is a limit, and it shares no code with the sampler. Here is a stored run of the
# paper's experiment at full size, with the squared loss, under the command that made it.

# %% tags=["hide-input"]
if with_square:
    squared, manifest = with_square
    print(manifest["command"])
    fig = gap_figure(squared, "median", "Stored run with the loss ½(θ·x)², 200 repeats", paper=True)
    nb.show(fig, "Our simulated medians follow the formula and the paper's points in ten panels.")

# %% [markdown]
# The simulation, the formula and the paper's medians agree over three orders of magnitude. We use
# the same random numbers for every $\alpha$, so neighbouring points in a panel err together, as in
# the last two.
#
# ## The finding
#
# To put a number on the match, we compare the logarithms at every point. A root mean square (RMS)
# error of 0.1 is about 10%. The last column is a stored run with the stated loss, $p = 1$.

# %% tags=["remove-input"]
nb.source(log_error)

# %%
errors = []
for number, summary in [(1, "median"), (1, "q25"), (1, "q75"), (3, "trimmed_mean")]:
    published = hs.paper_figure(number).set_index(GRID)[summary]
    candidates = {"the formula": formula.set_index(GRID)[summary]}
    if with_power and with_square:
        column = "loss_trimmed_mean" if number == 3 else summary
        candidates["simulated, squared loss"] = with_square[0].set_index(GRID)[column]
        candidates["simulated, p = 1"] = with_power[0].set_index(GRID)[column]
    row = {"figure": number, "summary": summary, "points": len(published)}
    for name, ours in candidates.items():
        row[name] = log_error(published, ours[published.index])
    errors.append(row)
nb.table(errors, digits=2)

if with_square:
    # A 95% interval is about 3.92 standard errors wide.
    widths = np.log(with_square[0]["median_high"] / with_square[0]["median_low"])
    print(f"The sampling error of a median of 200: {np.sqrt(np.mean(widths**2)) / 3.92:.2g}")

# %% [markdown]
# The formula is about as close to the paper's medians as their own sampling error allows. Our
# simulation is further away, because it adds sampling error of its own. The formula's quartiles fit
# less well, since the limit leaves out the scatter that a finite $d$ adds.
#
# **With the squared loss, one formula gives Figure 1's medians and Figure 3's trimmed means to
# about 9%.** Nothing was fitted but the choice of loss
# ([erratum E11](errata.ipynb#E11:-Figure-1-and-Figure-3)). We infer it from the match: we found no
# code, and the authors have not confirmed it. The match would be the same without the factor
# $\frac12$ in the loss, if the noise were smaller by a factor of $\sqrt2$.
#
# But for $\alpha < 2$, [the squared loss has no
# mean](02_fourier_stability.ipynb#Why-the-squared-loss-fails). Figure 1's gain from heavy tails is
# in a median. It is a real effect on the typical run, but it does not test [Theorem
# 5](02_fourier_stability.ipynb#Do-heavier-tails-help?), which bounds an expectation with
# $p < \alpha$.
#
# ## Why the median has a V
#
# The median gap is the size times the median of $W$, and each factor has a part in the V. The
# slider moves the range $a$, at $d = 250$. The paper's points appear at the ranges that it tried.

# %% tags=["hide-input"]
tails = np.append(np.linspace(1, 1.98, 50), [1.99, 2])
median_of_W = np.array([np.median(values_of_W(alpha)) for alpha in tails])
fig, ax = nb.figure()
(size_line,) = ax.semilogy(tails, tails, ":", color="C0", label="the size alone")
(median_line,) = ax.semilogy(tails, tails, color="black", label="size × median of W")
(their_points,) = ax.plot([], [], "o", color="C2", markersize=6, label="the paper")
(lowest,) = ax.plot([], [], "o", color="C1", markersize=9, label="the least median")
ax.set(xlabel="α", ylabel="median gap", ylim=(0.15, 1.2))
ax.set_yticks([0.2, 0.3, 0.5, 1], ["0.2", "0.3", "0.5", "1"])
ax.minorticks_off()
nb.legend_below(ax)


def at_range(a: float) -> str:
    c = np.subtract(*responses(250, a))
    sizes = np.array([size_of_gap(alpha, 250, c) for alpha in tails])
    medians = sizes * median_of_W
    theirs = figure_1[(figure_1["d"] == 250) & (figure_1["a"] == a)]
    size_line.set_ydata(sizes)
    median_line.set_ydata(medians)
    their_points.set_data(theirs["alpha"], theirs["median"])
    lowest.set_data([tails[medians.argmin()]], [medians.min()])
    where = f"The median is least at α = {tails[medians.argmin()]:.2f}"
    return f"a = {a:g}. {where}, {1 - medians.min() / medians[-1]:.0%} below the Gaussian's."


alt = "The median gap dips below the Gaussian's, by more and at a lower α as the range grows."
nb.slider(fig, at_range, "range a", [1, *np.arange(3, 9.5, 0.5)], 9, alt)

# %% [markdown]
# **The right arm of the V, near $\alpha = 2$, starts with the skewness of $W$.** At $\alpha = 2$,
# $W$ is the constant 1. Just below, rare large values appear, and the typical value drops. With
# $\varepsilon = 1 - \alpha/2$, the median of $W$ is about
# $1 + \varepsilon(\log\varepsilon + 1.356)$. As $\alpha$ drops below 2, this median falls with an
# infinite slope at first, so the limiting median has a V at every range. For a small range the V is
# so shallow that the scatter at a finite $d$ hides it.
#
# **The size decides how far the V reaches.** The size grows like the
# [memory](11_when_heavy_tails_help.ipynb#A-short-memory), the length of the past whose kicks still
# count, to the power $2/\alpha$. A small range has a long memory, so the size soars as $\alpha$
# falls. At $a = 9$ the memory is short, and the size falls at first too. Here is the deepest V, in
# each source.

# %%
sources = {"the paper": figure_1, "the formula": formula}
if with_square:
    sources["our 200 repeats"] = with_square[0]
for name, table in sources.items():
    medians = table.set_index(GRID).sort_index()["median"].loc[250, 9]  # d and a
    dip = 1 - medians.min() / medians[1.999]
    print(f"{name}: least at α = {medians.idxmin():g}, and {dip:.0%} below the Gaussian's")

# %% [markdown]
# The V is real, but 200 repeats measure its depth poorly.
#
# ## The expected gap
#
# Theorem 5 is about a mean, for a power $p < \alpha$. Sampling estimates a heavy-tailed mean badly,
# but the same $a_j$ and $b_j$ give it.
#
# <div class="alert alert-success" style="color: #222">
#
# **The expected gap, for large $d$ and $n$ (proved)**
#
# Take a fixed number $k$ of steps as above, and the loss $|\theta^\top x|^p$ with $0 < p < \alpha$.
# Then, with $q = p/\alpha$ and $C = \mathbb{E}|Z|^p$ for a stable number $Z$ of scale 1,
#
# $$
# \begin{aligned}
# \frac{\mathbb{E}\,\text{gap}}{C s^p d^{p/2}} \to {}
# & \Big(\eta \sum_{j<k} a_j^{\alpha/2}\Big)^q \\
# {} - {} & \Big(\eta \sum_{j<k} b_j^{\alpha/2}\Big)^q .
# \end{aligned}
# $$
#
# </div>
#
# **Proof.** Write $Q_j(x) = x^\top M^{2j} x / d$. By [Lemma
# 10](appendix_c_euler_scheme.ipynb#Lemma-10), the loss at $x$, averaged over the noise, is
#
# $$
# d^{p/2}\,C s^p \Big(\eta \sum_{j<k} Q_j(x)^{\alpha/2}\Big)^q .
# $$
#
# This is continuous in the $Q_j$, so we find the limit in probability of each. A test row is
# independent of $M$. So $Q_j$ concentrates at $v \operatorname{tr}(M^{2j})/d$, which tends to
# $a_j$.
#
# A training row $x_1$ is not independent of $M$. So write $A = A_- + x_1x_1^\top/n$, where $A_-$
# comes from the other rows, and multiply out $M^{2j}$. Then $Q_j(x_1)$ is a fixed polynomial in
# $d/n$ and the forms $x_1^\top A_-^l x_1/d$. Each form concentrates at a constant, since $A_-$ is
# independent of $x_1$, and hence so does $Q_j(x_1)$. To find its constant, average over the $n$
# exchangeable rows. That gives $\mathbb{E}\operatorname{tr}(AM^{2j})/d$, which tends to $b_j$.
#
# Finally, $Q_j$ is at most a constant times $(1 + \eta\|A\|)^{2j}$. For bounded entries every
# moment of $\|A\|$ stays bounded, so each of these limits carries over to the means. ∎
#
# For the SDE, the sum becomes an integral over time $t$, with $e^{-2t\lambda}$ in place of
# $(1 - \eta\lambda)^{2j}$. `hs.limit_gap` evaluates the formula at any horizon. We use it for an
# endless run too, although the proof covers only a fixed $k$. Here it is for $p = 1$.


# %%
def closed_form(alpha: float, d: int, a: float) -> float:
    """The theorem, with the step, noise and horizon of `sgd`."""
    a_j, b_j = responses(d, a)
    test = (sgd.eta * np.sum(a_j ** (alpha / 2))) ** (1 / alpha)
    train = (sgd.eta * np.sum(b_j ** (alpha / 2))) ** (1 / alpha)
    return np.sqrt(d) * hs.abs_moment(1, alpha) * sgd.noise * (test - train)


plain = closed_form(sgd.alpha, dimension, data_range)
library = hs.limit_gap(sgd, dimension, training_rows, variance=data_range**2 / 12)
print(f"closed_form: {plain:.5f}, hs.limit_gap: {library:.5f}")
print("Same as the library:", np.isclose(plain, library, rtol=1e-7))

# %% [markdown]
# Is $d = 100$ large enough? The stored `paper` preset has *exact means*, which use no limit: each
# is the expectation over the noise, averaged over 25 training sets.

# %%
if with_exact_means:
    exact, made = with_exact_means
    used = made["settings"]
    misses = []
    for row in exact.itertuples():
        theirs = hs.HeavyTailedSGD(row.alpha, used["noise"], used["eta"], used["steps"])
        misses.append(hs.limit_gap(theirs, row.d, used["n"], row.a**2 / 12) / row.exact_mean - 1)
    print(f"Over {len(exact)} settings, the limit is off by at most {np.abs(misses).max():.2%}.")

# %% [markdown]
# ## The V in the expected gap
#
# Does the expected gap have a V at the paper's settings? We look in each panel of Figure 1.

# %%
above_1 = figure_1[figure_1["alpha"] > 1].sort_values("alpha")
falling = []
for (d, a), panel in above_1.groupby(["d", "a"]):
    means = [closed_form(alpha, d, a) for alpha in panel["alpha"]]
    falling.append(np.all(np.diff(means) < 0))
print(f"The expected gap falls all the way to α = 2 in {sum(falling)} of {len(falling)} panels.")

# %% [markdown]
# It has none: the Gaussian is best in every panel. Theorem 5 asks for a larger variance, and SGD
# then needs a smaller step to converge. So we take $\eta = 0.001$, and check the limit with
# `hs.generalization_gap`, which takes none.

# %% tags=["hide-input"]
fig, ax = nb.figure()
fine = np.linspace(1.1, 2, 46)
coarse = [1.2, 1.4, 1.7, 2]
sets = rng.uniform(-0.5, 0.5, (4, 4 * training_rows, dimension))
splits = [np.split(Z, [training_rows]) for Z in sets]  # into training and test rows
slow = {alpha: replace(sgd, alpha=alpha, eta=0.001) for alpha in [*fine, *coarse]}
for a in (20, 40, 80):
    limit = np.array([hs.limit_gap(slow[i], dimension, training_rows, a**2 / 12) for i in fine])
    gaps = [sum(hs.generalization_gap(slow[i], a * Z, a * T) for Z, T in splits) for i in coarse]
    (line,) = ax.plot(fine, limit / limit[-1], label=f"a = {a}")
    ax.plot(coarse, np.divide(gaps, gaps[-1]), "o", color=line.get_color())
    saving = 1 - limit.min() / limit[-1]
    print(f"a = {a}: the best α is {fine[limit.argmin()]:.2f}, and saves {saving:.0%} of the gap")
ax.set(xlabel="α", ylabel="expected gap ÷ that at α = 2", ylim=(0.85, 1.5))
ax.set_title(f"d = {dimension}, η = {slow[2].eta:g}")
ax.legend(title="lines: the limit\npoints: four training sets")
nb.show(fig, "At this step the expected gap falls with α at a = 20, and has a V at 40 and 80.")

# %% [markdown]
# Here is the V that Theorem 5 suggests. It is shallow, and as the paper says, its floor moves to
# heavier tails as the variance grows.
#
# ## Your own run
#
# The preset `published` reproduces both figures afresh, and prints their errors.
# [The manual](../book/running.md) lists the commands, columns and files.

# %%
report = run_study(study)


# %% tags=["hide-input"]
def show_result() -> None:
    alt = "This run's median gap against α, with one panel for each d and a."
    nb.show(report.figures["figure1"], alt)
    if study.preset == "published":
        nb.show(report.figures["figure3"], "This run's trimmed mean beside Figure 3.")
    medians = report.results.pivot(index="alpha", columns=["d", "a"], values="median")
    numbers = medians.to_string(float_format="{:.2g}".format, na_rep="diverged")
    nb.announce(f"{report.verdict}\n\nThe median gap:\n{numbers}")


parameters.show_if_default(
    show_result,
    "The mean lies far above the median at small α. At a = 8 the median is flat, while the mean "
    "still favours the Gaussian.",
)

# %% [markdown]
# ## What to remember
#
# - One formula gives Figure 1's medians and Figure 3's trimmed means, to about 9%. It is for the
#   squared loss, and not for the stated $p = 1$.
# - Figure 1's V is in the typical run. Skewness starts it, and a short memory deepens it.
# - The squared loss has no mean under heavy tails, so those figures do not test Theorem 5.
# - The expected gap has a V of its own, for a larger variance and a smaller step than the paper's.
#
# **What we have not shown** is that the authors used the squared loss. Nor have we proved either
# limit for an endless run.

# %% [markdown]
# ## Exercises

# %% [markdown]
# **1. Derive** (medium). At $\alpha = 2$ the loss $\frac12(\theta^\top x)^2$ has a mean. Find its
# expected gap for a small step and a long run, given that $1/\lambda$ has the mean
# $1/(v(1 - \gamma))$. Evaluate it for $s = 0.1$, $n = 1000$ and both $d$, and compare with
# Figure 1.
#
# <details><summary>Solution</summary>
#
# The iterate is Gaussian with covariance $s^2A^{-1}$. The training loss is $s^2 d/2$, and the
# population loss is $s^2 v \operatorname{tr}(A^{-1})/2$. So the gap is
# $\frac12 s^2 d\,\gamma/(1 - \gamma)$, whatever $a$ is. At $a = 1$, Figure 1 ends at 0.0542
# and 0.425.
#
# ```python
# gaussian_gaps = [0.1**2 / 2 * d * d / (1000 - d) for d in (100, 250)]
# ```
#
# **Answer:** 0.05556, 0.4167
#
# </details>

# %% tags=["exercise"]
# Your answer: the expected gap for d = 100 and for d = 250, as a list of two.
gaussian_gaps = ...

nb.check(gaussian_gaps, "3.1")

# %% [markdown]
# **2. Find the faulty step** (easy). "At $\alpha = 1.1$ and $p = 1$ we averaged 500 sampled gaps.
# The mean is within two standard errors of the expected gap."
#
# <details><summary>Solution</summary>
#
# The gaps have a tail of index 1.1, and so no variance. The error in the mean of $k$ of them
# shrinks like $k^{1/\alpha - 1}$, which is $k^{-0.09}$. It is also lopsided: most samples lack the
# rare huge values, and so fall short of the expectation with a deceptively small standard error.
#
# </details>

# %% [markdown]
# **3. Compute** (medium). `draw` below gives Gaussian features of unequal scale, and noisy labels.
# Take 200 training rows, the squared loss, and 3,000 steps with $\eta = 0.1$ and $\Sigma = 0.1\,I$.
# Find the median gap at $\alpha = 1.2$, $1.6$ and $2$. You need not take the steps, because
# `sgd.law(X, y).sample` draws the last iterate.
#
# <details><summary>Solution</summary>
#
# Draw a fresh training set and test set for each repeat, and pool the gaps. Labels add a gap of
# their own, which is there without any noise. These features have a small variance, so heavy tails
# hurt, as they do in the paper's first panels.
#
# ```python
# def squared_loss(thetas: np.ndarray, features: np.ndarray, labels: np.ndarray) -> np.ndarray:
#     return np.mean((thetas @ features.T - labels) ** 2, axis=1) / 2
#
#
# generator = np.random.default_rng(0)
# median_gaps = []
# for index in (1.2, 1.6, 2):
#     algorithm = hs.HeavyTailedSGD(index, noise=0.1, eta=0.1, horizon=3000)
#     pooled = []
#     for _ in range(200):
#         training = draw(200, generator)
#         fresh = draw(1000, generator)
#         thetas = algorithm.law(*training).sample(20, generator)
#         pooled.extend(squared_loss(thetas, *fresh) - squared_loss(thetas, *training))
#     median_gaps.append(np.median(pooled))
# ```
#
# **Answer:** 0.0988, 0.0255, 0.0146
#
# </details>


# %% tags=["exercise"]
def draw(n: int, generator: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    features = generator.normal(size=(n, 20)) * np.geomspace(0.2, 1, 20)
    return features, features.sum(axis=1) + 0.2 * generator.normal(size=n)


# Your answer: the three medians, as a list.
median_gaps = ...

nb.check(median_gaps, "3.3")

# %% tags=["remove-cell"]
# If you changed a parameter, your result appears here.
parameters.show_if_own(show_result)
