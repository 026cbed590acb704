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
# # 5. Your data
#
# *Should you add noise to SGD on your own regression table, and at which $\alpha$?* This chapter
# answers exactly, with labels and without sampling any noise. It sets each noise beside two rivals:
# no noise at all, and a ridge. It goes beyond the paper, and runs in a few seconds. Every sentence
# about a result is computed from the table that it reads.
#
# Without a file it reads an example. For [a file of your own](../book/your_files.md):
#
# ```bash
# papermill notebooks/05_your_data.ipynb -p data houses.csv -p target price > run.ipynb
# ```
#
# The parameters `ridge`, `momentum` and `average` are those of [Momentum, ridge, averaging and
# schedules](08_algorithms.ipynb). A table with collinear columns, or with more columns than rows,
# needs `ridge` or a finite `horizon`.

# %%
import numpy as np
import pandas as pd
from scipy import stats

import heavystab as hs
from heavystab import notebook as nb
from heavystab.progress import tell
from heavystab.runs.study import run_study
from heavystab.studies.own_data.study import MEASURES, OwnDataStudy

parameters = nb.Parameters(OwnDataStudy)

# %% tags=["parameters"]
data = None  # a CSV, .xlsx or .npy file, or in Python a DataFrame; by default, an example
target = None  # the labels' column, by name or position; by default, zero labels
drop = None  # the columns to leave out, such as id,date
missing_values = None  # the cells that mean missing, such as -999,NA, in place of the usual ones
missing = "error"  # what to do with a row that has a missing value: error or drop
text = "error"  # what to do with a column of text: error, drop or onehot
header_row = None  # the line that names the columns, or 0 if none does
encoding = None  # the file's encoding, such as cp1250, unless it is UTF or cp1252
standardise = True  # whether to centre and scale each column
p = 1  # the power p in the loss
noise = 0.1  # the scale s of the noise, with Σ = sI; 0 for none
eta = None  # the step size; by default, the continuous-time SDE
horizon = None  # how long to train, in time or with eta in steps; by default, for ever
ridge = 0  # the weight decay, which is added to the diagonal of A
ridges = None  # extra ridges to try in place of noise; by default, six to suit the data
momentum = 0  # the momentum, from 0 to below 1; it needs eta
average = 1  # how many of the last iterates to average; it needs eta
alphas = None  # the tail indices; by default, ten values between p and 2
splits = 5  # how many times a random fifth of the rows is held out
seed = 0  # the seed that chooses the held-out rows
out = None  # the folder for the results; by default, one under runs/

# %% tags=["hide-input"]
study = parameters.read(globals())
p = study.p

# %% [markdown]
# ## The recommendation
#
# Here is what was read, with anything that was left out. Rows are numbered as in the file, counting
# any header.

# %% tags=["hide-input"]
nb.announce("\n".join(f"{line}." for line in [study.what_was_read(), *study.table.notes]))

# %% [markdown]
# We judge a method by two numbers, and lower is better for both. One is the loss on held-out rows.
# The other is the *stability*: the worst effect that removing one training row has on a held-out
# loss. Each change below is measured relative to the fit without noise, and ± gives its 95%
# interval.

# %%
report = run_study(study)
results = report.results
curves = report.tables["splits"]
split = study.split(1)

# %% tags=["hide-input"]
nb.say(f"**{report.verdict.replace('. ', '.** ', 1)}")
tell(report.verdict)

# %% [markdown]
# The figure shows every method that we tried. Each curve starts at the star, which is the fit with
# neither noise nor an added ridge. It then follows one $\alpha$ as the noise grows, or the ridge as
# that grows. To compare methods at equal loss, pick a place on the horizontal axis, and see which
# curve is lowest there. Methods with a far greater loss lie off the right edge.

# %% tags=["hide-input"]
nb.show(
    report.figures["comparison"],
    "Stability against held-out loss, with one curve for each α and one for the ridge.",
)

# %% [markdown]
# ## Noise never lowers the test loss
#
# For $p \ge 1$, no amount of noise can move a curve to the left of the star. This holds for every
# table, and not only for this one.
#
# <div class="alert alert-success" style="color: #222">
#
# **Added noise never lowers the expected loss (proved)**
#
# Let $c$ be the output of the same algorithm without noise, and let $p \ge 1$. At every point
# $(x, y)$, and for every $\alpha$ and $\Sigma$,
#
# $$
# \mathbb{E}|\theta^\top x - y|^p \ge |c^\top x - y|^p .
# $$
#
# **Proof.** On least squares the recursion is linear, so $\theta = c + Z$, where $Z$ is a sum of
# kicks. The kicks are symmetric, so $c - Z$ has the same law as $\theta$. The loss is convex, so
# the mean of its values at $c + Z$ and $c - Z$ is at least its value at $c$. ∎
#
# </div>
#
# So noise can buy stability, but always at a price in loss. A ridge moves $c$ itself, and can lower
# both numbers.
#
# ## The splits
#
# A *split* holds out a random fifth of the rows. Unless `standardise` is false, it then centres and
# scales each column, the labels too, by the mean and standard deviation of the training rows.
# Centring stands in for an intercept. The scale matters more than usual, because [it decides the
# best $\alpha$](appendix_d_one_dimension.ipynb#The-threshold).

# %% tags=["hide-input"]
least, greatest = split.spectrum.values[[0, -1]]
largest_step = 2 * (1 + study.momentum) / (greatest + study.ridge)
limit = "2(1 + momentum)" if study.momentum else "2"
limit += "/(L + ridge)" if study.ridge else "/L"
summary = [
    f"Studied {curves['split'].nunique()} split(s), each with {len(split.X_test):,} held-out rows",
    f"In the first, the eigenvalues of A run from m = {least:.3g} to L = {greatest:.3g}",
    f"Steps below {limit} = {largest_step:.3g} converge",
]
nb.announce("\n".join(f"{line}." for line in summary + report.details["notes"]))

# %% [markdown]
# ## Stability and the gap
#
# A *neighbour* replaces one training row, and its label, by zeros. That takes the row out of the
# fit and keeps $n$. Its effect is the greatest change in $\mathbb{E}|\theta^\top x - y|^p$ at any
# held-out row. The *gap* is the expected held-out loss minus the expected training loss.


# %%
def effect(sgd: hs.HeavyTailedSGD, row: int) -> float:
    """The greatest change in a held-out loss when one training row is blanked."""
    keep = split.row_numbers != row
    before = sgd.law(split.X, split.y).loss(split.X_test, split.y_test, p)
    after = sgd.law(split.X * keep[:, None], split.y * keep).loss(split.X_test, split.y_test, p)
    return np.abs(after - before).max()


def gap(sgd: hs.HeavyTailedSGD) -> float:
    law = sgd.law(split.X, split.y)
    return law.loss(split.X_test, split.y_test, p).mean() - law.loss(split.X, split.y, p).mean()


middle = results.iloc[len(results) // 2]
sgd = study.algorithm(middle["alpha"])
print(f"α = {sgd.alpha:g}, without row {middle['worst_row']:.0f}")
print(
    f"effect: {effect(sgd, middle['worst_row']):.3g} here, {middle['stability']:.3g} by the library"
)
print(f"gap:    {gap(sgd):.3g} here, {middle['gap']:.3g} by the library")

# %% [markdown]
# Uniform stability asks for the worst neighbour, and we cannot try them all. We pick the four
# training rows of greatest *leverage* $x_i^\top(X^\top X)^{-1}x_i$, which change the spread of the
# law most. We add the four of greatest *Cook's distance*, which measures how far the least-squares
# fit moves without a row. The *stability* is the greatest of their effects. An added ridge changes
# which rows matter, so for the ridges we also try the rows that each of them picks.
#
# This table is for the first split. The *bound* is `hs.stability_bound` for the same neighbours, at
# the radius of the longest held-out row, plus [the term for
# labels](appendix_e_many_dimensions.ipynb#What-labels-add). No loss includes the ridge's penalty.

# %%
nb.table(results[["alpha", "stability", "bound", "gap", "train_loss", "test_loss"]])

# %% tags=["hide-input"]
looseness = (results["bound"] / results["stability"]).dropna()
if results["bound"].isna().all():
    nb.announce("No proved bound applies: the term for labels needs 1 ≤ p ≤ 2.")
elif len(looseness):
    nb.say(
        f"The bound is {looseness.min():.3g} to {looseness.max():.3g} times the stability. It "
        "assumes the worst: that every change falls along the direction of least variance."
    )

# %% [markdown]
# ## Which α is best?
#
# Another split would give other numbers. So we plot the mean over the splits, at the chosen
# `noise`, with bars of one standard error.

# %% tags=["hide-input"]
nb.show(
    report.figures["stability"],
    "Stability, the gap and the held-out loss against α, beside the fit without noise.",
)

# %% [markdown]
# Overlapping bars do not mean a tie. A split that is hard for one $\alpha$ is hard for all, so much
# of each bar is shared. We therefore compare in *pairs*: we subtract on each split, and ask whether
# Student's 95% interval for the mean difference leaves out zero. Every comparison in this chapter
# is made in that way.


# %%
def contenders(by_split: pd.DataFrame) -> list[float]:
    """The α that the least mean does not clearly beat. A column is an α, and a row is a split."""
    best = by_split.mean().idxmin()
    excess = by_split.sub(by_split[best], axis=0)
    margin = stats.t.ppf(0.975, len(by_split) - 1) * excess.sem()
    is_beaten = excess.mean() > margin
    return by_split.columns[~is_beaten].tolist()


# %% [markdown]
# With little noise, every $\alpha$ gives nearly the fit without noise. With a lot of noise, the
# labels stop mattering, and the paper's theory for zero labels applies. So we also try a tenth of
# `noise`, and ten times it. Each entry lists the $\alpha$ that could be the best. The gap can be
# negative, so we compare its absolute value.


# %% tags=["hide-input"]
def listed(alphas: list[float]) -> str:
    between = [alpha for alpha in results["alpha"] if alphas[0] <= alpha <= alphas[-1]]
    is_range = len(alphas) > 2 and alphas == between
    return f"{alphas[0]:g} to {alphas[-1]:g}" if is_range else " or ".join(f"{a:g}" for a in alphas)


winners = []
for level, at_level in curves[curves["noise"] > 0].groupby("noise"):
    winner = {"noise": level}
    for column, name in MEASURES.items():
        sizes = at_level.pivot(index="split", columns="alpha", values=column).abs()
        winner[name] = listed(contenders(sizes))
    winners.append(winner)
if winners:
    nb.table(winners)
else:
    print("With no noise, α has no effect.")

# %% [markdown]
# ## The rows that matter most
#
# These are the rows that we *blanked*, or replaced by zeros, in the first split. There may be fewer
# than eight, because a row can be among the top four for both leverage and Cook's distance. The
# *change* is each row's greatest effect at any $\alpha$.

# %%
nb.table(report.tables["rows"])

# %% tags=["hide-input"]
worst = results.loc[results["stability"].idxmax()]
nb.say(
    f"The greatest change is at α = {worst['alpha']:g}. It comes from blanking row "
    f"{worst['worst_row']:.0f}, and falls on the held-out row {worst['worst_test_row']:.0f}."
)

# %% [markdown]
# ## What to remember
#
# - On a real table, stability and the expected gap can be computed exactly, for every $\alpha$.
# - Added noise never lowers the expected test loss. Before you pay that price, try a ridge.
# - Compare methods split by split, because most of the scatter between splits is shared.
#
# **What we have not shown** is uniform stability. We tried a few neighbours and the held-out rows,
# so the true supremum can be larger. The splits share their rows, so the intervals describe this
# table, and understate how another sample would differ. The recommendation also picks the best of
# several methods, which flatters that method a little. And all this describes the paper's model
# with added noise. [Real minibatch SGD](07_minibatch_sgd.ipynb) can differ.

# %% [markdown]
# ## Exercises
#
# **1. Derive** (easy). Show that for standardised columns, $m \le 1 \le L \le d$. Which step size
# is then always safe for plain SGD?
#
# <details><summary>Solution</summary>
#
# The diagonal of $A$ holds ones, so its $d$ eigenvalues are not negative and add up to $d$. Their
# mean is 1, and none exceeds $d$. So any $\eta < 2/d$ converges.
#
# </details>

# %% [markdown]
# **2. Compute** (medium). Standardising is a choice. Take 80 training rows and 20 held-out rows of
# three Gaussian features, with zero labels. For the stationary SDE with $\Sigma = I$ and $p = 1$,
# find the most stable $\alpha$ when the first row is blanked. Then multiply every row by 1,000,
# and find it again.
#
# <details><summary>Solution</summary>
#
# At first the Gaussian wins. Then $m$ is far above the threshold, and a heavy tail does. The data
# are the same, and only their unit has changed.
#
# </details>

# %% tags=["solution"]
X, held_out = np.split(np.random.default_rng(0).normal(size=(100, 3)), [80])
# Your part: the best α for these rows and for 1,000 times them, as a list of two.
most_stable = []
for unit in (1, 1000):
    sets = unit * X, unit * np.vstack([0 * X[:1], X[1:]]), unit * held_out
    alpha = hs.best_alpha(lambda a, sets=sets: hs.stability_on(hs.HeavyTailedSGD(a), *sets))
    print(f"× {unit}: best α = {alpha:.2f}")
    most_stable.append(alpha)
nb.check(most_stable, [2, 1.1], within=0.02, hint="Scale the held-out rows too, and search α > 1.")

# %% [markdown]
# **3. Find the faulty step** (medium). "The gap on our held-out rows is larger in size than the
# stability. That contradicts [Theorem 2](02_fourier_stability.ipynb#Uniform-stability)."
#
# <details><summary>Solution</summary>
#
# Theorem 2 bounds the gap *averaged over training sets*, by the stability over *all* neighbours.
# One split has a sampling error of order $1/\sqrt{n}$, while stability is of order $1/n$.
#
# </details>
