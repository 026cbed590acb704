# %% [markdown]
# # 10. Do heavy tails cause it?
#
# In [the paper's Figure 2](04_nets.ipynb) the learning rate moves both the tail index and the
# accuracy, so neither is shown to cause the other. Here we add the noise ourselves, and change
# $\alpha$ alone. This goes beyond the paper, and every result in it is observed, not proved.
#
# **This chapter needs the full install:** run `make install` before you run it. It takes under a
# minute, because its main results come from a longer run that is stored with the book. The
# parameters set only [your own run](#Your-own-run).

# %%
from heavystab import notebook as nb

nb.require_full_install()

# %%
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from scipy import stats
from torch import Tensor, nn

import heavystab as hs
from heavystab.pytorch import add_stable_noise
from heavystab.runs.study import run_study
from heavystab.studies.causes import run as cause_run
from heavystab.studies.causes.study import CauseStudy

parameters = nb.Parameters(CauseStudy)

# %% tags=["parameters"]
preset = "quick"  # the size of the study: quick or laptop
alphas = None  # the tail indices to compare with the Gaussian
splits = None  # how many training sets to draw, counting up from seed
repeats = None  # pairs of twins on each training set
seed = 0  # the seed of every random draw
scale = 0.25  # the scale of the noise, before any calibration
n = 100  # images in a training set
width = 16  # hidden units in the network
steps = 100  # how many steps to take, each on all n images
lr = 1.0  # the learning rate
ridge = 0.02  # the weight decay
workers = None  # how many processes; by default, one for each core or GPU
scheduler = None  # a Dask scheduler to run on, such as tcp://127.0.0.1:8786
out = None  # the folder for the results; by default, one under runs/

# %% tags=["hide-input"]
own_study = parameters.read(globals())
# papermill runs a chapter in the project's folder, and JupyterLab in notebooks/.
here = Path("notebooks") if Path("notebooks").is_dir() else Path()
folder = here / "../book/results/10_causes"
stored = [nb.stored_results(folder / name) for name in ("results.csv", "controls.csv")]
if all(stored):
    results = pd.concat(table for table, _ in stored)
    study = CauseStudy(**stored[0][1]["settings"])
else:
    print("book/results is not here. Your own run stands in, and the text may not fit it.")
    results = pd.concat(run_study(own_study).tables.values())
    study = own_study

# %% [markdown]
# ## One change at a time
#
# The task is to tell odd MNIST digits ($y = 1$) from even ones ($y = -1$). An image is averaged
# down to 7×7 squares, and a constant makes 50 features $x$. A model gives a score $f(x)$, and is
# trained on the logistic loss, with weight decay $r$. Each step of size $\eta$ uses all the
# training images, so the only noise is ours: a *kick* $\sigma\eta^{1/\alpha}S$, where $\sigma$ is
# its scale and $S$ is [rotationally symmetric and stable](01_heavy_tails.ipynb#Stable-laws).


# %%
def build(width: int, seed: int) -> nn.Module:
    """Logistic regression if the width is 0, and otherwise one hidden layer."""
    torch.manual_seed(seed)
    if width == 0:
        return nn.Linear(50, 1, bias=False)
    return nn.Sequential(nn.Linear(50, width, False), nn.Tanh(), nn.Linear(width, 1, False))


def margins(model: nn.Module, rows: tuple) -> Tensor:
    X, y = map(torch.as_tensor, rows)
    return y * model(X)[:, 0]


def objective(model: nn.Module, rows: tuple) -> Tensor:
    return nn.functional.softplus(-margins(model, rows)).mean()


def train(model: nn.Module, batches: list, lr: float, ridge: float, **noise: object) -> nn.Module:
    optimizer = torch.optim.SGD(model.parameters(), lr=lr, weight_decay=ridge)
    if noise:
        add_stable_noise(optimizer, **noise)
    for batch in batches:
        optimizer.zero_grad()
        objective(model, batch).backward()
        optimizer.step()
    return model


# %% [markdown]
# We do not *measure* with the logistic loss. It grows with the weights, so under heavy tails it has
# no variance, and at $\alpha \le 1$ no mean. Our loss is the probability that the model gives to
# the wrong label, $1/(1 + e^{y f(x)})$, which lies between 0 and 1.
#
# The *gap* is the mean test loss less the mean training loss. For the *stability*, we flip one
# training label, train a twin from the same start with the same kicks, and take the greatest
# expected change in the loss of any image. Lower is more stable.


# %% tags=["nbval-ignore-output"]
def kicks(seed: int) -> dict:
    return {"alpha": 1.8, "scale": study.scale, "seed": seed}


def wrong(model: nn.Module, rows: tuple) -> Tensor:
    return torch.sigmoid(-margins(model, rows)).detach()


def full_batches(rows: tuple) -> list:
    return [rows] * study.steps


def fit(rows: tuple, seed: int, width: int = 0) -> nn.Module:
    return train(build(width, seed), full_batches(rows), study.lr, study.ridge, **kicks(seed))


data, neighbour, test = cause_run.split(study.digits, study.n, study.seed)
pairs = 20
twins = hs.twin_stability(fit, data, neighbour, test, wrong, repeats=pairs, rng=0)
print(f"Stability from {pairs} pairs: {twins.value:.2f}, from {twins.low:.2f} to {twins.high:.2f}")

# %% [markdown]
# That interval is far too wide to compare one $\alpha$ with another. We need thousands of pairs, so
# the library trains many at once, in NumPy. Given the same start and kicks, it should end where
# PyTorch does. We read the kicks off a model whose gradient is zero.


# %%
def flat(model: nn.Module) -> np.ndarray:
    return nn.utils.parameters_to_vector(model.parameters()).detach().numpy()


library = study.runs()[0]
for hidden in (0, study.width):
    idle = build(hidden, seed=0)
    optimizer = torch.optim.SGD(idle.parameters(), lr=study.lr)
    add_stable_noise(optimizer, **kicks(seed=0))
    (0 * objective(idle, data)).backward()
    path = [flat(idle)]
    for _ in full_batches(data):
        optimizer.step()
        path.append(flat(idle))
    (weights,) = library.fit(data, path[0][None], np.diff(path, axis=0), scale=1)
    agree = np.allclose(weights, flat(fit(data, 0, hidden)), atol=0.01)
    print(f"Width {hidden}: all {len(weights)} weights agree to 0.01: {agree}")

# %% tags=["hide-input"]
nb.say(
    f"The stored run draws {study.splits} training sets of {study.n} images, each with "
    f"{len(test[1]):,} other images to test. On each, it trains {study.repeats} pairs of twins for "
    f"each model and α. They take {study.steps} steps with η = {study.lr:g}, r = {study.ridge:g} "
    f"and σ = {study.scale:g}, and the network has {study.width} hidden units. We chose these "
    "settings from training losses and running times alone, and kept every run."
)

# %% [markdown]
# ## At equal scale
#
# We give each result as a change from Gaussian noise, $\alpha = 2$. Every $\alpha$ sees the same
# training sets, so the 95% intervals come from paired differences between those sets.


# %%
def change(runs: pd.DataFrame, column: str) -> pd.DataFrame:
    """For each α, the percent change in a column's mean from α = 2, give or take ``error``."""
    table = runs.pivot(index="seed", columns="alpha", values=column).dropna()
    ratio = table.mean() / table[2].mean()
    error = (table - np.outer(table[2], ratio)).sem() / abs(table[2].mean())
    error *= stats.t.ppf(0.975, len(table) - 1)
    return 100 * pd.DataFrame({"percent": ratio - 1, "error": error})


# %% tags=["hide-input"]
NAMES = {"stability": "stability (lower is more stable)", "gap": "gap", "test_loss": "test loss"}
EQUAL = {"scale": "scale", "loss": "mean loss", "median": "median loss"}
groups = dict(list(results.groupby(["model", "equal"])))
tails = np.unique(results["alpha"].dropna())


def summarise(runs: pd.DataFrame) -> pd.DataFrame:
    """Tabulate the changes at the least α."""
    alpha = runs["alpha"].min()
    rows = []
    for (model, equal), group in runs.dropna(subset="alpha").groupby(["model", "equal"]):
        row = {f"α = {alpha:g} against 2": f"{model}, equal {EQUAL[equal]}"}
        for column, name in NAMES.items():
            percent, error = change(group, column).loc[alpha, ["percent", "error"]]
            row[name] = f"{percent:+.1f}% ± {error:.1f}"
        rows.append(row)
    return pd.DataFrame(rows)


def compare(equal: str, alt: str) -> None:
    """Draw each measure against α, for the runs that hold this equal."""
    if equal == "median":
        panels = {"train_median": "median training loss"} | NAMES
    else:
        panels = {"train_loss": "mean training loss"} | NAMES
    models = [("logistic", "C0", "o", -0.012), ("network", "C1", "s", 0.012)]
    fig, axes = nb.figure(2, 2, height=2.6, sharex=True)
    for ax, (column, name) in zip(axes.flat, panels.items(), strict=True):
        ax.axhline(0, color="0.7", linewidth=0.8)
        for model, color, marker, shift in models:
            runs = groups[model, equal]
            percent, error = change(runs, column)[["percent", "error"]].T.to_numpy()
            ax.errorbar(tails + shift, percent, error, fmt=marker, color=color, label=model)
        ax.set(title=name, xticks=tails)
    for ax in axes[1]:
        ax.set_xlabel("α")
    fig.supylabel("change from α = 2 (%), with 95% intervals", size=10)
    nb.legend_below(ax)
    nb.show(fig, alt)
    nb.table(summarise(results[results["equal"] == equal]))


compare("scale", "At equal scale, α = 1.2 raises both losses and makes both models more stable.")

# %% [markdown]
# At equal $\sigma$, heavier tails make logistic regression more stable, and shrink its gap. The
# network is clearly more stable from $\alpha = 1.4$ down, and its gap rises and then falls back.
# But both also fit worse, on the training images and on the test images. The final weights still
# hold many past kicks, and a sum of $K$ kicks grows like $K^{1/\alpha}$. So here a smaller $\alpha$
# also means *more noise*.
#
# ## At equal training loss
#
# To take the size of the noise out, we lower $\sigma$ until the mean training loss is the
# Gaussian's. On each training set we use one batch of runs to find that $\sigma$, and fresh runs to
# measure the results. So the first panel is a test of the match, and the intervals include its
# error.

# %% tags=["hide-input"]
compare("loss", "At equal mean loss, heavier tails make both models less stable, with more gap.")

# %% [markdown]
# **The sign turns.** The mean training losses match, and heavy tails now make both models *less*
# stable than Gaussian noise does, with a larger gap. For the network, the 95% interval for the
# change in stability excludes zero at every $\alpha$. For logistic regression it excludes zero at
# 1.4 and below, but not closer to 2. Least squares gives a similar answer [with one
# feature](11_when_heavy_tails_help.ipynb#Is-it-the-tail,-or-the-size?).
#
# ### Matching the median
#
# The mean losses are equal, but under heavy tails a few runs fit very badly and most fit better. So
# we also match the *median* training loss, which is that of a typical run. We first thought of this
# after we had seen the results above.

# %% tags=["hide-input"]
compare("median", "At equal median loss, heavier tails help logistic regression, not the network.")

# %% [markdown]
# **For logistic regression the sign turns back,** in both the stability and the gap. For that model
# the effects are small, and their sign depends on whether we match the mean or the median. For the
# network the sign does not change: heavy tails leave it less stable, with a wider gap. In both
# models, the test loss is now clearly higher under heavy tails.
#
# ### Against no noise
#
# Here are the measures themselves, for the two ends of the range and without noise.

# %% tags=["hide-input"]
shown = {"scale": "σ", "train_loss": "training loss", "test_loss": "test loss", "gap": "gap"}
shown |= {"stability": "stability", "stability_held_out": "stability, held out"}
lines = []
for model in ("logistic", "network"):
    settings = {"no noise": groups[model, "no noise"]}
    settings["α = 2"] = groups[model, "scale"].query("alpha == 2")
    for equal in ("loss", "median"):
        runs = groups[model, equal]
        settings[f"α = {tails[0]:g}, equal {EQUAL[equal]}"] = runs[runs["alpha"] == tails[0]]
    for setting, runs in settings.items():
        lines.append({"": f"{model}, {setting}", **runs[list(shown)].mean().rename(shown)})
nb.table(lines)

# %% [markdown]
# **Every noise that we tried narrows the gap, and none lowers the test loss.** Without noise, both
# models are the least stable and have the widest gap, and yet they have the lowest test loss. So
# even where heavy tails lost to Gaussian noise above, they were more stable than no noise.
#
# The last column checks the stability, since the greatest of many noisy means is too high on
# average. There, half of the twins pick the image and the other half measure it, which is too low
# on average. Both columns put the rows in the same order.
#
# ## Your own run
#
# The stored run is `papermill notebooks/10_causes.ipynb run.ipynb -p preset laptop`, and
# [the manual](../book/running.md) has the other parameters. To try a model of your own, see
# [Your own training loop](../book/your_loop.md).

# %%
report = run_study(own_study)


# %% tags=["hide-input", "nbval-ignore-output"]
def show_result() -> None:
    changes = summarise(pd.concat(report.tables.values()))
    nb.announce(f"{changes.to_string(index=False)}\n\n{report.verdict}")


parameters.show_if_default(
    show_result, "This run shows the method, but is too small to resolve much."
)

# %% [markdown]
# ## What to remember
#
# - At equal scale, the heaviest tails made both models more stable against one flipped label, but
#   they were more noise.
# - At equal training loss, they left the network less stable than Gaussian noise did, with a wider
#   gap. For logistic regression the sign depended on whether we matched the mean or the median.
# - None of the noises that we added lowered the test loss.
#
# **What we have not shown** is that this holds beyond small models and unclipped noise, on one
# task. [Wang and Rhee](https://arxiv.org/abs/2510.20905) report that heavy-tailed noise which is
# then *clipped* helps deep networks to avoid sharp minima. Our runs do not test that. We flipped
# one label, where uniform stability takes the worst of all changes. And added noise is not
# [the noise of SGD](07_minibatch_sgd.ipynb).

# %% [markdown]
# ## Exercises
#
# **1. Find the faulty step** (easy). "At equal scale, logistic regression has a smaller gap at
# $\alpha = 1.2$ than at 2. So heavy tails improve its test loss."
#
# <details><summary>Solution</summary>
#
# The test loss is the training loss plus the gap, and the training loss rose by more than the gap
# fell. A model that tosses a coin has no gap at all.
#
# </details>

# %% [markdown]
# **2. Compute** (medium). Take the stationary SDE in one dimension, with zero labels and curvature
# $A$. At which $A$ does the iterate have the same scale, $G(1)^{1/\alpha}$, at $\alpha = 1.2$ as at
# $\alpha = 2$? On which side are heavy tails the larger noise?
#
# <details><summary>Solution</summary>
#
# The scale is $\sigma(\alpha A)^{-1/\alpha}$, so $A = 2^{3/2}/1.2^{5/2}$. Below that, the memory
# $1/A$ is long, and heavy tails are the larger noise.
#
# ```python
# from scipy import optimize
#
#
# def excess(A: float) -> float:
#     scales = [hs.HeavyTailedSGD(a).law([[A**0.5]]).exponent([1]) ** (1 / a) for a in (1.2, 2)]
#     return scales[0] - scales[1]
#
#
# curvature = optimize.brentq(excess, 0.01, 100)
# ```
#
# **Answer:** 1.793
#
# </details>

# %% tags=["exercise"]
# Your answer: the curvature at which the two scales are equal.
curvature = ...

nb.check(curvature, "10.2")

# %% [markdown]
# **3. Derive** (medium). Ignore the gradient, and keep the weight decay $r = 0.02$ with $\eta = 1$.
# After many steps, which $\sigma$ at $\alpha = 1.2$ gives a weight the same scale as
# $\sigma = 0.25$ at $\alpha = 2$?
#
# <details><summary>Solution</summary>
#
# A kick of age $j$ has shrunk by $0.98^j$, so the scale is $\sigma(1 - 0.98^\alpha)^{-1/\alpha}$.
# That is $5.03\,\sigma$ at $\alpha = 2$ and $22.4\,\sigma$ at 1.2, which gives $\sigma = 0.056$.
#
# </details>

# %% tags=["remove-cell"]
# If you changed a parameter, your result appears here.
parameters.show_if_own(show_result)
