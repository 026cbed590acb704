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
# # I. Estimating a tail index
#
# *When an estimator says $\alpha = 1.8$, what have we learnt?* The paper's Theorem 22 gives such an
# estimator, and it holds. We measure its error, fool it, and ask whether trained weights are stable
# at all. This chapter runs in about half a minute, and its prose describes the default parameters.
#
# **This chapter needs the full install,** unless you give it a saved network as `weights`: run
# `make install` before you run it.

# %%
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import signal, stats

import heavystab as hs
from heavystab import notebook as nb
from heavystab.progress import progress
from heavystab.runs.manifest import command, input_hashes, manifest
from heavystab.runs.output import Output
from heavystab.runs.store import Store
from heavystab.runs.sweep import Sweep
from heavystab.studies.networks.run import saved_weights
from heavystab.studies.networks.study import NetworkStudy
from heavystab.tails import controls, mohammadi
from heavystab.tails.samples import layer_samples

parameters = nb.Parameters(names="samples repeats seed weights")

# %% tags=["parameters"]
samples = 2048  # the size of each simulated data set, from 100 to 10,000,000
repeats = 150  # how many data sets to simulate for each α, from 1 to 100,000
seed = 0  # the seed of the random draws, a whole number from 0 up
weights = None  # the file of a network that 04_nets saved; by default, we train four networks

# %% tags=["hide-input"]
samples, repeats, seed, weights = parameters.values(globals())
if weights is None:
    nb.require_full_install()
output = Output(Path("runs", "appendix_i"), tables=["results"])
inputs = [weights] if weights else []
output.check(inputs)
rng = np.random.default_rng(seed)

# %% [markdown]
# ## Theorem 22
#
# Call a law *strictly* stable if a sum of $k$ independent copies has the law of $k^{1/\alpha}$
# times one copy, with no shift. The centred symmetric stable laws of this book are strictly stable.
#
# <div class="alert alert-info" style="color: #222">
#
# **Theorem 22 (due to Mohammadi, Mohammadpour and Ogata; proved)**
#
# Split $K = K_1 K_2$ independent copies $X_i$ of a strictly stable vector into $K_2$ blocks of
# $K_1 \ge 2$, with sums $Y_j$. As $K_2 \to \infty$, almost surely,
#
# $$
# \begin{gathered}
# \frac{1}{K_2}\sum_j \log\|Y_j\| - \frac{1}{K}\sum_i \log\|X_i\| \\
# \to \frac{\log K_1}{\alpha} .
# \end{gathered}
# $$
#
# </div>
#
# **Proof.** $Y_j$ has the law of $K_1^{1/\alpha}X_1$, so the expected values of $\log\|Y_j\|$ and
# $\log\|X_i\|$ differ by $(\log K_1)/\alpha$. Both are finite, because the tails fall like a power
# and the density is bounded near zero. By the strong law of large numbers, each average tends to
# its expected value. ∎
#
# Divided by $\log K_1$, the left side is the paper's equation 92. On stable vectors it should
# return $1/\alpha$, for any block size.


# %%
def equation_92(X: np.ndarray, K1: int) -> float:
    """Estimate 1/α from the rows of X. Rows that fill no last block are left out."""
    X = X[: len(X) // K1 * K1]
    Y = X.reshape(-1, K1, X.shape[1]).sum(axis=1)
    log_Y = np.log(np.linalg.norm(Y, axis=1)).mean()
    log_X = np.log(np.linalg.norm(X, axis=1)).mean()
    return (log_Y - log_X) / np.log(K1)


checks = []
for alpha in (0.7, 1.5, 2.0):
    X = hs.sample_stable(alpha, 100_000, dim=5, rng=22)
    by_block_size = {f"K₁ = {k}": equation_92(X, k) for k in (2, 20)}
    checks.append({"α": alpha, "1/α": 1 / alpha} | by_block_size)
nb.table(checks)
print("Same as the library:", np.isclose(equation_92(X, 20), mohammadi.inverse_index(X, 20)))

# %% [markdown]
# ## The recipe
#
# The theorem does not say which $K_1$ to use, and real weights are neither centred nor shuffled.
# For a layer's estimate $\hat\alpha$, we follow the [code for an earlier
# paper](https://github.com/mbarsbey/sgd_comp_gen) that shares two of this one's authors.
#
# 1. One sample is the vector of weights into one unit, or one $3 \times 3$ kernel. The last layer
#    has too few units, so there we take the weights out of each hidden unit.
# 2. Subtract the median of each coordinate, and shuffle the samples.
# 3. Take the median estimate over several $K_1$, from 2 to half the samples, and cap it at 2.
# 4. Take the median over five shuffles.
#
# That code lowers each $K_1$ to a divisor of the number of samples $K$. We keep $K_1$ and drop the
# left-over samples instead, so that the recipe also works when $K$ is prime.


# %%
def recipe(X: np.ndarray, rng: np.random.Generator) -> float:
    """Steps 2 to 4, which give the α̂ of one layer."""
    X = X - np.median(X, axis=0)
    sizes = [k for k in (2, 5, 10, 20, 50, 100, 500, 1000) if k <= len(X) / 2]
    sizes.append(int(np.sqrt(len(X))))
    by_shuffle = []
    for _ in range(5):
        shuffled = X[rng.permutation(len(X))]
        by_shuffle.append(np.median([equation_92(shuffled, k) for k in sizes]))
    inverse = np.median(by_shuffle)
    return 1 / max(inverse, 0.5)


X = hs.sample_stable(1.7, 2048, dim=64, rng=1)
ours = recipe(X, np.random.default_rng(0))
library = hs.tail_index(X, "mohammadi", rng=0).alpha
print(f"α = 1.7: α̂ = {ours:.4f} here, and {library:.4f} by the library")

# %% [markdown]
# ## Bias and coverage
#
# `hs.tail_index` offers three methods.
#
# - `mohammadi` is the recipe above.
# - `cf` uses the characteristic function $\psi$. For a stable law, $\log(-\log|\psi(u)|)$ is a
#   straight line in $\log u$, with slope $\alpha$. The method fits that line at seven frequencies
#   $u$.
# - `hill` is Hill's estimator, which fits a power law to the $\sqrt{K}$ largest samples.
#
# We try each on simulated stable numbers. By default a data set has 2,048 of them, as many as a
# layer of the paper's networks has samples. We measure the bias, the root mean square error
# (`rmse`), and the *coverage*: how often the 95% interval contains the true $\alpha$.

# %%
methods = ("cf", "mohammadi", "hill")
indices = (1.2, 1.5, 1.8, 2.0)
trials = pd.DataFrame(
    [row for a in indices for row in controls.calibration(a, samples, methods, repeats, rng)]
)
nb.table(trials.query("method != 'hill'").drop(columns="alarms").round(3), digits=2)

# %% tags=["hide-input"]
fig, (left, right) = nb.figure(2)
for method, rows in trials.groupby("method"):
    left.semilogy(rows["alpha"], rows["rmse"], "o-", label=method)
    right.plot(rows["alpha"], rows["coverage"], "o-")
right.axhline(0.95, color="black", linestyle=":", label="the promised 95%")
left.set(xlabel="true α", ylabel="root mean square error")
right.set(xlabel="true α", ylabel=f"coverage in {repeats} trials")
nb.legend_below(left)
nb.show(fig, "The cf method errs least. Hill's error grows and its coverage collapses near α = 2.")

# %% [markdown]
# The recipe has little bias, except that its cap pulls the mean estimate down near $\alpha = 2$.
# `cf` is more accurate, so it is our default. Hill's estimator, shown in the figure only, fails as
# $\alpha$ nears 2, because the power-law tail then begins beyond the largest samples. The
# [benchmarks](../book/benchmarks.md) use more trials.
#
# ## How it is fooled
#
# Theorem 22 assumes a stable law and does not test it. The size of a block's sum is set by its
# largest terms, while the mean logarithm measures a typical term. So samples of unequal size lower
# $\hat\alpha$, even without a heavy tail. We try six matrices, with one sample in each row. Only
# the last two come from a law with a power-law tail.

# %%
gaussian = rng.standard_normal((2048, 64))
stable = hs.sample_stable(1.7, 2048, dim=2048, rng=rng)
cases = {
    "Gaussian": gaussian,
    "half the rows scaled by 0.1": gaussian * np.resize([1, 0.1], (2048, 1)),
    "lognormal row scales": gaussian * rng.lognormal(0, 0.5, (2048, 1)),
    "a tenth of the rows nearly zero": gaussian * np.resize([1e-6] + 9 * [1], (2048, 1)),
    "stable, α = 1.7": stable[:, :64],
    "the same, read by columns": stable.T[:, :64],
}
fits = {name: hs.tail_index(rows, "mohammadi", rng=seed) for name, rows in cases.items()}
nb.table({"rows": k, "α̂": f"{v.alpha:.2f}", "passes the test": v.stable} for k, v in fits.items())

# %% [markdown]
# Three matrices whose moments are all finite get an $\hat\alpha$ well below 2. And the stable
# matrix looks Gaussian if we take its columns as the samples.
#
# The table's last column is a *test of fit*. It asks whether the line that `cf` fits is straight,
# and whether all coordinates give the same slope. Passing does not prove that a law is stable: 300
# draws of Student's $t$ with five degrees of freedom usually pass. Nor can the test notice that
# rows and columns were swapped, so [`layer_tails`](06_your_model.ipynb) tries both.
#
# An interval can be trusted only if there are enough samples, and they are independent and
# continuous. The recipe also needs a symmetric law. `tail_index` tests each of these conditions,
# and warns if one fails. Each data set below has $\alpha = 1.5$ and breaks one condition, and all
# three intervals miss 1.5.

# %%
kicks = hs.sample_stable(1.5, 5000, rng=0)
broken = {
    "fully skewed": stats.levy_stable.rvs(1.5, 1, size=5000, random_state=0),
    "iterates of θ ← 0.9 θ + kick": signal.lfilter([1], [1, -0.9], kicks),
    "rounded to whole numbers": kicks.round(),
}
for name, sample in broken.items():
    fit = hs.tail_index(sample, "mohammadi", rng=0)
    print(f"{name}: α̂ = {fit.alpha:.2f} [{fit.low:.2f}, {fit.high:.2f}]")
    print("".join(f"  {warning}\n" for warning in fit.warnings), end="")

# %% [markdown]
# ## Are trained weights stable?
#
# The paper's [Figure 2](04_nets.ipynb#Figure-2) plots the accuracy of networks against
# $\hat\alpha$. Is a low $\hat\alpha$ the mark of a stable law, or do the units merely differ in
# scale? A [stable vector](01_heavy_tails.ipynb#Stable-vectors) is a Gaussian one with a random
# scale, but that scale has a power tail. Among a few hundred rows, one should be many times as long
# as the rest.
#
# We train small networks from four seeds, on 1,000 MNIST digits. For each layer we compute
# $\hat\alpha$ *as trained*. Then we centre the rows, change them in one of three ways, and compute
# it again:
#
# - *Lengths only* keeps each row's length, and gives it a random direction.
# - *Random signs* multiplies each row by a random sign, which removes any skew.
# - *Unit lengths* keeps each row's direction, and sets its length to 1.
#
# *Largest* is the length of the longest row divided by the median length. *Stable largest* is the
# typical value of that ratio in a stable matrix with the same shape and $\hat\alpha$. The table
# shows means over the networks that converged. Its last column is the share of those networks in
# which the layer passes the test of fit.

# %%
paths = [weights]
if weights is None:
    study = NetworkStudy(
        lrs=0.35,
        seed=seed,
        repeats=4,
        paired=False,
        max_steps=20_000,
        device="cpu",
        save_weights=True,
    )
    with progress("Networks") as bar:
        runs = study.results(Sweep(Store(output.folder), study.team(), bar))
    paths = [output.folder / name for name in runs.query("status == 'converged'")["weights"]]
    print(f"{len(paths)} of {len(runs)} networks converged.")
networks = [layer_samples(saved_weights(path)) for path in paths]

parts = pd.DataFrame(
    {"network": number, "layer": k} | controls.scale_controls(rows, rng)
    for number, layers in enumerate(networks, start=1)
    for k, rows in enumerate(layers, start=1)
)
if networks:
    means = parts.drop(columns="network").groupby("layer", as_index=False).mean()
    nb.table(means.rename(columns=lambda name: name.replace("_", " ")))
else:
    print("There are no weights to measure. Try a smaller learning rate, or more steps.")

# %% tags=["remove-cell"]
values = {"samples": samples, "repeats": repeats, "seed": seed, "weights": weights}
if networks:
    made = manifest(command("appendix_i_tail_index", values), inputs=input_hashes(inputs))
    output.write({"results": parts}, {}, made)

# %% [markdown]
# The last layer has the lowest $\hat\alpha$. In the other layers $\hat\alpha$ is only a little
# below 2, and it returns almost to 2 once all rows have length 1. A stable law would behave in the
# same way, so this does not answer our question. The longest rows should answer it, so we plot the
# rows' lengths in the first network.

# %% tags=["hide-input"]
if networks:
    layers = networks[0]
    fig, axes = nb.figure(2, sharey=True)
    for ax, k in zip(axes, (0, len(layers) - 1), strict=True):
        centred = layers[k] - np.median(layers[k], axis=0)
        lengths = np.sort(np.linalg.norm(centred, axis=1))
        relative = lengths / np.median(lengths)
        estimate = parts["as_trained"][k]
        twins = controls.stable_twins(layers[k], estimate, 399, rng)
        rank = np.arange(len(lengths), 0, -1)
        band = np.quantile(twins, [0.025, 0.975], axis=0)
        ax.fill_between(rank, *band, color="0.85", label="95% of stable matrices")
        ax.loglog(rank, np.median(twins, axis=0), color="black", label="median of stable matrices")
        ax.loglog(rank, relative, "o", color="C1", markersize=3, label="trained")
        ax.set(xlabel="rank, longest row first", title=f"Layer {k + 1}: α̂ = {estimate:.2f}")
    axes[0].set_ylabel("length / median length")
    nb.legend_below(axes[0])
    alt = "The trained rows spread out in the middle, but lack a stable law's very long rows."
    nb.show(fig, alt)

# %% [markdown]
# In the last layer, the longest rows are too short for a stable law, as the table also shows. Yet
# with some seeds a layer passes the test of fit, because 256 units say little about a tail. So here
# is the stored table for [a network of the paper's size](04_nets.ipynb#At-the-paper's-size), with
# 2,048 samples in each layer.

# %% tags=["hide-input"]
# papermill runs a chapter in the project's folder, and JupyterLab in notebooks/.
here = Path("notebooks") if Path("notebooks").is_dir() else Path()
stored = nb.stored_results(here / "../book/results/appendix_i/scales.csv")
if stored:
    nb.table(stored[0].rename(columns=lambda name: name.replace("_", " ")))

# %% [markdown]
# **These weights are not stable.** Every layer fails the test of fit, and where $\hat\alpha$ is
# visibly below 2, the longest row is far too short for it.
#
# The large network's last layer has by far the lowest estimate, for two reasons. First, its weights
# are skewed. Subtracting the median then leaves a mean that is not zero, which makes the block sums
# too large. Random signs remove the skew, and take $\hat\alpha$ about half way to 2. Second, its
# rows differ in length: the lengths alone explain the rest of the distance from 2.
#
# So in these networks $\hat\alpha$ is better read as a measure of how much the units differ in size
# than as the exponent of a power law.
#
# ## What to remember
#
# - Theorem 22 holds, and on stable samples the paper's recipe has little bias.
# - The recipe returns a number for any data. Rows of unequal scale give $\hat\alpha < 2$ without
#   any heavy tail.
# - Report an estimate with its interval, its axis and a test of fit.
#
# **What we have not shown** is that all the paper's networks behave alike: we looked at one
# architecture on MNIST, and at full size at only one learning rate. And the units of a network are
# not independent samples. [Chapter 10](10_causes.ipynb) sets $\alpha$ instead of estimating it.

# %% [markdown]
# ## Exercises
#
# **1. Derive** (easy). Apply equation 92 to Gaussian numbers whose mean is huge beside their
# spread. What does it return, and which step of the recipe prevents that?
#
# <details><summary>Solution</summary>
#
# A block sum is about $K_1$ times one term, so it returns 1, as for a Cauchy law. A shifted law is
# not *strictly* stable. Subtracting the median removes the shift.
#
# </details>

# %% [markdown]
# **2. Compute** (easy). Laplace numbers have all their moments. What $\hat\alpha$ does equation 92
# give them, with $K_1 = 2$ and with $K_1 = 100$? Why do the two differ?
#
# <details><summary>Solution</summary>
#
# The Laplace density has a sharp peak at zero, so a typical term is small compared with a Gaussian
# of the same variance. That adds roughly a constant to the difference of the mean logarithms.
# Equation 92 divides this constant by $\log K_1$, so the error shrinks only slowly as the blocks
# grow. A stable law gives the same $\hat\alpha$ for every block size.
#
# </details>

# %% tags=["solution"]
laplace = np.random.default_rng(0).laplace(size=(10**6, 1))
# Your part: the two estimates of α, as a list.
estimates = [1 / equation_92(laplace, K1) for K1 in (2, 100)]
print("α̂ = {:.2f} and {:.2f}".format(*estimates))
nb.check(estimates, [1.386, 1.779], within=0.03, hint="Equation 92 does not return α itself.")

# %% [markdown]
# **3. Find the faulty step** (medium). "A layer of $2048 \times 2048$ weights gives four million
# samples, so its index is known to three digits."
#
# <details><summary>Solution</summary>
#
# In a stable row, all entries share one random scale, which carries the whole tail. So there are at
# most 2,048 independent samples, however long the rows are.
#
# </details>
