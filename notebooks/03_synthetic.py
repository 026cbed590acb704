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
# # The synthetic experiment
#
# *Does the generalisation gap have a V shape in $\alpha$?* This chapter repeats Figures 1 and 3 of
# the paper (Section 4 and Appendix I.1). At the `quick` preset it runs in about half a minute.

# %% tags=["hide-input"]
from dataclasses import replace
from pathlib import Path

import numpy as np

import heavystab as hs
from heavystab import notebook as nb
from heavystab.claims.figures import heavier_tails_help
from heavystab.experiments.best_tails import best_tails
from heavystab.experiments.synthetic import STATED, SyntheticStudy
from heavystab.notebook.experiment_plots import gap_figure, gap_panel, map_panel
from heavystab.runs.manifest import caption, manifest
from heavystab.runs.sweep import Workers

parameters = nb.Parameters(
    "preset seed",
    optional="out workers scheduler dims ranges alphas eta steps noise p population n "
    "repeats mean_repeats exact_sets test_points",
)

# %% tags=["parameters"]
preset = "quick"  # quick, laptop or paper
seed = 0
out = None  # the folder for results; None is runs/03_synthetic/PRESET
workers = None  # processes; None is one for each core
scheduler = None  # a Dask scheduler to use in their place, such as tcp://127.0.0.1:8786
# From here on, None takes the preset's value.
dims = None  # the dimensions d, such as "100,250"
ranges = None  # the ranges a of the entries
alphas = None  # the tail indices
eta = None  # the step size
steps = None  # steps of the recursion
noise = None  # the multiple of the identity that is Σ
p = None  # the power in the loss
population = None  # rows in the population
n = None  # rows in a training set
repeats = None  # training sets behind the quartiles
mean_repeats = None  # training sets behind the trimmed mean; follows repeats if only that is set
exact_sets = None  # training sets behind the exact mean; 0 leaves it out
test_points = None  # population rows on which each exact gap is computed

# %% tags=["hide-input"]
values = parameters.read(globals())
out, workers = values.pop("out"), Workers(values.pop("workers"), values.pop("scheduler"))
study = SyntheticStudy.from_preset(**values)
output = nb.Output(out or Path("runs", "03_synthetic", values["preset"]))

# %% [markdown]
# ## The setting
#
# A population has rows in $\mathbb{R}^d$ whose entries are uniform on $(-a/2, a/2)$, so their
# variance is $a^2/12$. All labels are zero. Each repeat draws a training set from it, runs the
# Euler scheme, and records the *gap*: the mean of $|\theta^\top x|^p$ over the population, minus
# its mean over the training set.

# %% tags=["hide-input"]
paper = SyntheticStudy()
nb.table(
    {"setting": name, "this run": str(getattr(study, name)), "paper": str(getattr(paper, name))}
    for name in STATED
)

# %% [markdown]
# The paper's text leaves three things open, and we found no code for it. It gives no grid for $a$
# or $\alpha$: we double $a$ for as long as the recursion converges, and take $\alpha$ from 1.1 to
# 2. It gives no start: we take zero. And it does not say whether the gap has a sign: we report
# both forms.
#
# We need not take the steps. The last iterate is a weighted sum of stable kicks, and `Law.sample`
# draws it directly, from about a hundred terms. One eigendecomposition of a training set serves
# every $a$ and $\alpha$, and they all share its random numbers. The [previous
# chapter](02_fourier_stability.ipynb) also lets us average over the noise exactly, with
# `Law.loss`. So the exact mean gap goes beside the sampled one, and only the choice of rows is
# left to chance in it.

# %%
with nb.progress("Training sets") as progress:
    results = study.run(output.store, workers, progress)
made = manifest(nb.command("03_synthetic", values), **study.describe(results))
output.save_table(results)
output.save_manifest(made)

print(caption(made))
ends = results[results["alpha"].isin([min(study.alphas), 1.5, max(study.alphas)])]
nb.table(ends[["d", "a", "alpha", "q25", "median", "q75", "trimmed_mean", "exact_mean"]])

# %% [markdown]
# ## This run
#
# Figure 1 shows the median and the quartiles of the gap. The paper describes a V: for larger $a$,
# the gap should be smallest at some $\alpha$ below 2.

# %%
fig = gap_figure(results, "median", f"Figure 1: the gap over {study.repeats} training sets")
output.save_figure(fig, "figure1")
nb.show(fig, "The median gap and the exact mean gap against α, one panel for each range a.")

# %% [markdown]
# At the default settings we see no V. The exact mean falls all the way to $\alpha = 2$ in every
# panel. The median flattens as $a$ grows, and at $a = 8$ its intervals all overlap. The mean lies
# far above the median for small $\alpha$, because rare, huge iterates dominate it.
#
# Figure 3 drops the largest tenth of the gaps and averages the rest. It should tell the same
# story.

# %%
title = f"Figure 3: the gap over {study.mean_repeats} training sets"
fig = gap_figure(results, "trimmed_mean", title)
output.save_figure(fig, "figure3")
for name, summary in (("figure1_abs", "abs_median"), ("figure3_abs", "abs_trimmed_mean")):
    output.save_figure(gap_figure(results, summary, "The size of the gap"), name)
nb.show(fig, "The trimmed mean of the gap against α, one panel for each range a.")

# %% [markdown]
# ## The finding
#
# Does the full size change that? These results are stored with the book. To make them again, run
# this notebook with `-p preset paper`.

# %% tags=["hide-input"]
if stored := nb.stored_results("synthetic_paper"):
    full, how = stored
    print(f"{caption(how)}\nMade on {how['hardware']}, by: {how['command']}")
    fig = gap_figure(full, "median", "Figure 1, from the stored results")
    nb.show(fig, "At full size, the median gap falls or is flat in α in all eight panels.")
else:
    print("The stored results are in book/results, among the book's sources.")

# %% [markdown]
# The trimmed mean has more repeats behind it, and so narrower intervals.

# %% tags=["hide-input"]
if stored:
    fig = gap_figure(full, "trimmed_mean", "Figure 3, from the stored results")
    nb.show(fig, "At full size, the trimmed mean falls or is flat in α in all eight panels.")

# %% [markdown]
# Few gaps are negative, so dropping their sign should change little.

# %% tags=["hide-input"]
if stored:
    fig = gap_figure(full, "abs_median", "Figure 1 without the sign, from the stored results")
    nb.show(fig, "The median size of the gap looks like the median signed gap.")

# %% [markdown]
# A V needs a right arm: some $\alpha$ below 2 must beat $\alpha = 2$. We count the panels in which
# one does so by more than the two intervals, for each summary.

# %% tags=["hide-input"]
if stored:
    panels = [panel for _, panel in full.groupby(["d", "a"])]
    for summary in ("median", "abs_median", "trimmed_mean", "abs_trimmed_mean"):
        helped = sum(heavier_tails_help(panel, summary).holds for panel in panels)
        print(f"{summary}: heavier tails help in {helped} of {len(panels)} panels")
    falling = sum(panel["exact_mean"].is_monotonic_decreasing for panel in panels)
    print(f"exact_mean: falls all the way to α = 2 in {falling} of {len(panels)} panels")

# %% [markdown]
# **At the stated settings, we could not reproduce the V.** The sampled summaries could hide a dip
# that is smaller than their intervals, but the exact mean has none. We could not see the paper's
# figures, only its description of them, and a detail that it leaves out may well explain the
# difference.
#
# ### Why not
#
# The paper's own theory agrees with us here. Its bound has a minimum below $\alpha = 2$ only if
# the least eigenvalue of $A$ exceeds [a threshold](appendix_d_one_dimension.ipynb#the-threshold).
# But the recursion converges only if $\eta$ times the greatest is below 2. For random data those
# eigenvalues are about $(a^2/12)\,(1 \mp \sqrt{d/n})^2$. At the paper's step, the two conditions
# do not overlap.

# %%
for d in paper.dims:
    needed = (12 * hs.variance_threshold(2)) ** 0.5 / (1 - (d / paper.n) ** 0.5)
    limit = (24 / paper.eta) ** 0.5 / (1 + (d / paper.n) ** 0.5)
    print(f"d = {d}: a V needs a > {needed:.0f}, but η = {paper.eta} needs a < {limit:.1f}")

# %% [markdown]
# ## Where the V is
#
# A smaller step lets the data be larger. So let us look for the best $\alpha$ over both $a$ and
# $\eta$, with exact means. That is less work than it sounds. The matrix $I - \eta A$ depends only
# on the product $\eta a^2$. With that product fixed, the iterate is proportional to
# $\eta^{1/\alpha}$, and a data point to $a \propto \eta^{-1/2}$. For $p = 1$, therefore,
#
# $$
# \text{gap}(a, \eta, \alpha) = \eta^{1/\alpha - 1/2}\;\text{gap}(a\sqrt{\eta},\,1,\,\alpha) .
# $$
#
# The factor in front is 1 for the Gaussian. For a small step, it favours heavy tails.

# %%
with nb.progress("Map") as progress:
    best = best_tails(study, output.store, workers, progress)
output.save_table(best, "best_alpha")

fig, ax = nb.figure(height=4.4)
map_panel(ax, best).set_title(f"d = {study.dims[0]}, n = {study.n}, {study.steps} steps")
ax.plot(paper.ranges, [paper.eta] * 4, "o", color="white", markeredgecolor="black", markersize=6)
ax.plot(80, 0.001, "*", color="white", markeredgecolor="black", markersize=13)
output.save_figure(fig, "best_alpha")
nb.show(fig, "The Gaussian is best for small ranges; heavier tails win above a range of about 40.")
helps = best[best["best_alpha"] < 2]
print(f"The largest step at which some α below 2 is best: {helps['eta'].max():.2g}")

# %% [markdown]
# Circles mark the panels above, all in the region where the Gaussian is best. Heavier tails win on
# the right, from about the threshold of the bound. The step hardly moves that border, but it must
# be small for such data to converge at all. In a pale cell so little has been learnt, in 3,000
# tiny steps, that ten training sets cannot tell the gap from zero.
#
# The star is at $a = 80$ and $\eta = 0.001$. It has the same $\eta a^2$ as our last panel, and so
# the very same dynamics. We run the experiment there.

# %%
starred = replace(study, dims=study.dims[:1], ranges=(80,), eta=0.001, mean_repeats=study.repeats)
with nb.progress("Training sets") as progress:
    there = starred.run(output.store, workers, progress)
output.save_table(there, "v_shape")

fig, (left, right) = nb.figure(2, height=3.6)
gap_panel(left, there, "median").set(xlabel="α", ylabel="population − training loss")
right.errorbar(there["alpha"], there["exact_mean"], 2 * there["exact_se"], color="C1")
right.set(xlabel="α", title="The exact mean alone")
fig.suptitle("η = 0.001, which is not the paper's step", size=10)
fig.legend(loc="outside lower center", ncols=3)
output.save_figure(fig, "v_shape")
nb.show(fig, "With a small step the exact mean gap has a V, while the median rises with α.")
nb.table(there[["alpha", "median", "exact_mean", "exact_se"]])

# %% [markdown]
# Here is the V that the theory predicts, in the exact mean. The median has only its right arm. The
# left arm comes from rare, huge iterates, which a median does not see. All $\alpha$ share their
# training sets, so the errors move together, and the dip is surer than the bars suggest.
#
# This also shows how much the answer depends on a convention. The kick is $0.1\,\eta^{1/\alpha}S$.
# Had the factor 0.1 been put inside the power, as $(0.1\,\eta)^{1/\alpha}S$, the whole map would
# move up by a factor of ten in $\eta$, and left by $\sqrt{10}$ in $a$.

# %% tags=["hide-input"]
output.report()

# %% [markdown]
# ## What to remember
#
# - At the paper's step size, heavier tails do not reduce the expected gap for any range that we
#   tried.
# - The V is real, for smaller steps and larger data. Its position depends on how the noise is
#   scaled, and on whether one takes the mean or the median.
# - Medians and trimming tame the noise, but they do not measure the expectation that the theory
#   bounds.
#
# **What we have not shown** is how the paper's own figures were made. Nor have we looked closely
# at the edge of divergence, where the gap changes sign.

# %% [markdown]
# ## Exercises
#
# **1. Derive.** Show that the stationary gap for $p = 1$ is proportional to the noise level, the
# 0.1 in $\Sigma = 0.1\,I$. Can a change of that level move the best $\alpha$?
#
# <details><summary>Solution</summary>
#
# With zero labels and a zero start, the iterate is a linear function of the kicks, and so is
# proportional to their size. So is $|\theta^\top x|$. All $\alpha$ are scaled alike, and the best
# one stays where it is.
#
# </details>

# %% [markdown]
# **2. Compute.** Draw one training set with $d = 100$, $n = 1000$ and $a = 1$. Find the exact gap
# at $\alpha = 1.2$ and at 2, with the paper's other settings.
#
# <details><summary>Solution</summary>
#
# `generalization_gap` averages over the noise exactly. A few thousand fresh rows stand in for the
# population.
#
# </details>

# %% tags=["solution"]
rows = np.random.default_rng(0).uniform(-0.5, 0.5, (6000, 100))
for index in (1.2, 2):
    sgd = hs.HeavyTailedSGD(index, noise=0.1, eta=0.1, horizon=3000)
    print(f"α = {index}: {hs.generalization_gap(sgd, rows[:1000], rows[1000:]):.3f}")

# %% [markdown]
# **3. Find the faulty step.** "At $\alpha = 1.1$ we averaged 500 sampled gaps. The mean is within
# two standard errors of the expected gap."
#
# <details><summary>Solution</summary>
#
# The gaps have a tail of index 1.1, and so no variance. The error in the mean of $k$ of them
# shrinks like $k^{1/\alpha - 1}$, which is $k^{-0.09}$. It is also lopsided: most samples lack the
# rare huge values, and so fall short of the expectation with a deceptively small standard error.
#
# </details>
