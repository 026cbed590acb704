# %% [markdown]
# # 5. Your data
#
# *What does added noise do to a regression on your own table?* This chapter is ours, and goes
# beyond the paper. It answers exactly, with labels and without sampling any noise. It sets each
# noise beside two rivals: no noise at all, and a ridge, which is weight decay. It runs in about ten
# seconds.
#
# Without a file it reads an example. In JupyterLab, drag [your file](../book/your_files.md) into
# the file list, beside this notebook. Then set `data = "houses.csv"` and `target = "price"` below,
# and choose Run All Cells. In a terminal:
#
# ```bash
# papermill notebooks/05_your_data.ipynb run.ipynb -p data houses.csv -p target price
# ```

# %%
from dataclasses import replace

import numpy as np

import heavystab as hs
from heavystab import notebook as nb
from heavystab.runs.study import run_study
from heavystab.studies.own_data.study import OwnDataStudy

parameters = nb.Parameters(OwnDataStudy)

# %% tags=["parameters"]
data = None  # a CSV, .xlsx or .npy file, or in Python a DataFrame; by default, an example
target = None  # the labels' column, by name or position; by default, zero labels
drop = None  # the columns to leave out, such as "id,date"
missing_values = None  # the cells that mean missing, such as "-999,NA", in place of the usual ones
missing = "error"  # what to do with a row that has a missing value: error or drop
text = "error"  # what to do with a column of text: error, drop or onehot
header_row = None  # the line that names the columns, or 0 if none does
encoding = None  # the encoding, such as "cp1250", unless it is UTF or cp1252
standardise = True  # whether to centre and scale each column
p = 1  # the power p in the loss
noise = 0.1  # the number that multiplies I in the noise's Σ; 0 for none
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
# ## The table
#
# Rows are numbered as in the file, counting any header.

# %% tags=["hide-input"]
nb.announce("\n".join(f"{line}." for line in [study.what_was_read(), *study.table.notes]))

# %% [markdown]
# ## The splits
#
# A *split* holds out a random fifth of the rows. Unless `standardise` is false, it then centres and
# scales each column, the labels too, by the mean and standard deviation of the training rows.
# Centring stands in for an intercept. The scale matters more than usual, because [it decides the
# best $\alpha$](appendix_d_one_dimension.ipynb#The-threshold).

# %%
report = run_study(study)
results = report.results

# %% tags=["hide-input"]
split = study.split(1)  # the one that `results` describes
least, greatest = split.spectrum.values[[0, -1]]
largest_step = 2 * (1 + study.momentum) / (greatest + study.ridge)
limit = "2(1 + momentum)" if study.momentum else "2"
limit += "/(L + ridge)" if study.ridge else "/L"
summary = [
    f"Studied {study.splits} split(s), each with {len(split.X_test):,} held-out rows",
    f"In the first, the eigenvalues of A run from m = {least:.3g} to L = {greatest:.3g}",
    f"Steps below {limit} = {largest_step:.3g} converge",
]
nb.announce("\n".join(f"{line}." for line in summary))

# %% [markdown]
# ## Stability and the gap
#
# A *neighbour* replaces one training row, and its label, by zeros. We say that it *blanks* the row.
# That takes the row out of the fit and keeps $n$. Its *effect* is the greatest change in
# $\mathbb{E}|\theta^\top x - y|^p$ at any held-out row, or at the blanked row itself. A fit often
# changes most at the very row that it has lost. The *gap* is the expected held-out loss minus the
# expected training loss. Here are both for the first `split`.


# %%
def effect(sgd: hs.HeavyTailedSGD, row: int) -> float:
    """The greatest change in a loss when one training row is blanked."""
    keep = split.row_numbers != row
    X = np.vstack([split.X_test, split.X[~keep]])
    y = np.concatenate([split.y_test, split.y[~keep]])
    before = sgd.law(split.X, split.y).loss(X, y, p)
    after = sgd.law(split.X * keep[:, None], split.y * keep).loss(X, y, p)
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
# The *stability* is the worst effect of one row, so lower is better. In a table of up to 500 rows
# and 50 features, we blank every training row in turn. In a larger one we try about eight. Four
# have the greatest *leverage* $x_i^\top(X^\top X)^{-1}x_i$, and change the spread of the law most.
# Four have the greatest *Cook's distance*, and move the least-squares fit most. An added ridge
# changes which rows matter, so for the ridges we also try the rows that each of them picks.
#
# This table is for the first split. The *bound* is `hs.stability_bound` for the worst neighbour, at
# the radius of the longest row tested, plus [the term for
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
# ## Over several splits
#
# Another split would give other numbers, so we take the mean over $J$ splits. They share their
# rows, so they are not independent, and $s/\sqrt{J}$ would understate the error of that mean. Here
# $s$ is the standard deviation over the splits. We use the corrected standard error of Nadeau and
# Bengio (2003), which does not fall to zero however many splits there are:
#
# $$
# s\,\sqrt{\frac{1}{J} + \frac{n_\text{held out}}{n_\text{training}}} .
# $$
#
# The figure shows the means at the chosen `noise`, with bars of one such standard error.

# %% tags=["hide-input"]
nb.show(
    report.figures["stability"],
    "Stability, the gap and the held-out loss against α, beside the fit without noise.",
)

# %% [markdown]
# ## Noise never lowers the expected test loss
#
# <div class="alert alert-success" style="color: #222">
#
# **For $p \ge 1$, added noise never lowers the expected loss (proved)**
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
# A ridge moves $c$ itself, so it can lower the loss.
#
# ## The comparison
#
# The figure shows every method that we tried. Each curve starts at the star, which is the fit with
# neither noise nor an added ridge. It then follows one $\alpha$ as the noise grows, or the ridge as
# that grows. To compare methods at equal loss, pick a place on the horizontal axis, and see which
# curve is lowest there. Methods with a far greater loss lie off the right edge.
#
# A split that is hard for one method is hard for all. So we measure each change from the star
# within a split, and then take the mean over the splits. A negative change is a gain, and a
# positive one is a cost.


# %% tags=["hide-input"]
def show_result() -> None:
    alt = "Stability against held-out loss, with one curve for each α and one for the ridge."
    nb.show(report.figures["comparison"], alt)
    nb.announce(report.verdict)


parameters.show_if_default(show_result)

# %% [markdown]
# ## At the worst test label
#
# We tested only at the table's own labels, and noise can hide a change at a particular label. For
# $p = 1$, [the change at the worst label](11_when_heavy_tails_help.ipynb#The-stability-with-labels)
# is $\mathbb{E}|\Delta\mu + \Delta c\,S|$. Here $\Delta\mu$ and $\Delta c$ are the changes in the
# prediction's centre and scale, and $S$ is stable. That is never below $|\Delta\mu|$, the change
# without noise. We compare both at the first split's most influential row.

# %%
kept = split.row_numbers != report.tables["rows"]["row"].iloc[0]
whole = split.X, split.y
blanked = split.X * kept[:, None], split.y * kept
lost = split.X[~kept], split.y[~kept]

noisy = study.algorithm(2)
methods = {"neither": replace(noisy, noise=0), f"noise at α = {noisy.alpha:g}": noisy}
for added in report.tables["comparison"].query("ridge > 0")["ridge"].iloc[:3]:
    methods[f"a ridge of {added:g}"] = replace(noisy, noise=0, ridge=study.ridge + added)

changes = []
for name, method in methods.items():
    own = hs.stability_on(method, whole, blanked, lost)
    worst = hs.stability_on(method, whole, blanked, lost, worst_label=True)
    changes.append({"method": name, "at its own label": own, "at the worst label": worst})
nb.table(changes)

# %% [markdown]
# ## What to remember
#
# - On a real table, the effect of one row and the expected gap can be computed exactly.
# - For $p \ge 1$, added noise never lowers the expected test loss. A ridge can.
# - Noise can hide a change at particular test labels. For $p = 1$ it never lowers the change at the
#   worst label, and a ridge can.
# - Splits of one table overlap, so more of them cannot make an interval as narrow as you like.
#
# **What we have not shown** is uniform stability. We only blanked rows, and tested only at rows of
# the table, so the true supremum can be larger. The corrected error is an approximation. It was
# made for a mean loss, and is only a rough guide for the worst effect, which is a maximum. And all
# this describes the paper's model with added noise. [Real minibatch SGD](07_minibatch_sgd.ipynb)
# can differ.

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
# **2. Compute** (medium). Standardising is a choice. `X` and `held_out` below have Gaussian
# features and zero labels. For the stationary SDE with $\Sigma = I$ and $p = 1$, find the most
# stable $\alpha$ at the held-out rows when the first row of `X` is blanked. Then multiply every row
# by 1,000, and find it again.
#
# <details><summary>Solution</summary>
#
# At first the Gaussian wins. Then $m$ is far above the threshold, and a heavy tail does. The data
# are the same, and only their unit has changed.
#
# ```python
# most_stable = []
# for unit in (1, 1000):
#     sets = unit * X, unit * np.vstack([0 * X[:1], X[1:]]), unit * held_out
#     alpha = hs.best_alpha(lambda a, sets=sets: hs.stability_on(hs.HeavyTailedSGD(a), *sets))
#     most_stable.append(alpha)
# ```
#
# **Answer:** 2, 1.1
#
# </details>

# %% tags=["exercise"]
X, held_out = np.split(np.random.default_rng(0).normal(size=(100, 3)), [80])
# Your answer: the best α for these rows and for 1,000 times them, as a list of two.
most_stable = ...

nb.check(most_stable, "5.2")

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

# %% tags=["remove-cell"]
# If you changed a parameter, your result appears here.
parameters.show_if_own(show_result)
