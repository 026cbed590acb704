# %% [markdown]
# # I. Estimating a tail index
#
# *When an estimator says $\alpha = 1.8$, what have we learnt?* The paper's Theorem 22 gives such an
# estimator, and it holds. The last two sections go beyond the paper: we measure the estimator's
# error, and ask whether trained weights are stable at all. The prose describes the default
# parameters.
#
# **This chapter needs the full install,** unless you give it a saved network as `weights`: run
# `make install` before you run it.

# %%
from pathlib import Path

import numpy as np
import pandas as pd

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
# That code lowers each $K_1$ to a divisor of the number of samples. We drop the left-over samples
# instead.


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
# `hs.tail_index` offers three methods. `mohammadi` is the recipe above, `cf` fits the
# characteristic function of a stable law, and `hill` fits a power law to the largest samples. We
# try each on simulated stable numbers. The *coverage* is how often the 95% interval contains the
# true $\alpha$.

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
# ## Are trained weights stable?
#
# The paper's [Figure 2](04_nets.ipynb#Figure-2) plots the accuracy of networks against
# $\hat\alpha$. Is a low $\hat\alpha$ the mark of a stable law, or do the units merely differ in
# scale? A [stable vector](01_heavy_tails.ipynb#Stable-vectors) is a Gaussian one with a random
# scale, but that scale has a power tail. Among a few hundred rows, one should be many times as long
# as the rest.
#
# We train small networks from four seeds, on 1,000 MNIST digits, and take means over those that
# converge. *Largest* is the length of a layer's longest row divided by the median length. *Stable
# largest* is the typical value of that ratio in a stable matrix with the same shape and
# $\hat\alpha$. The last column is the share of networks that pass the test of fit in
# `hs.tail_index`.
#
# We also recompute $\hat\alpha$ after changing the centred rows. *Lengths only* gives each a random
# direction, *random signs* removes any skew, and *unit lengths* gives each the length 1.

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
# The last layer has the lowest $\hat\alpha$, and its longest row is too short for a stable law. But
# 256 units say little about a tail. So here is the stored table for [a network of the paper's
# size](04_nets.ipynb#At-the-paper's-size), with 2,048 samples in each layer.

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
# In the last layer, skew explains about half of the distance from 2, and the rows' unequal lengths
# explain the rest. So in this network, $\hat\alpha$ is not the exponent of a power law ([erratum
# E12](errata.ipynb#E12:-Figure-2)).
#
# ## What to remember
#
# - Theorem 22 holds, and on stable samples the paper's recipe has little bias.
# - The recipe returns a number for any data. Rows of [unequal scale](06_your_model.ipynb) can give
#   an estimate below 2 without any heavy tail.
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
# ```python
# estimates = [1 / equation_92(laplace, K1) for K1 in (2, 100)]
# ```
#
# **Answer:** 1.386, 1.779
#
# </details>

# %% tags=["exercise"]
laplace = np.random.default_rng(0).laplace(size=(10**6, 1))
# Your answer: the two estimates of α, as a list.
estimates = ...

nb.check(estimates, "I.2")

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
