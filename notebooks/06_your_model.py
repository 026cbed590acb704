# %% [markdown]
# # 6. Your model
#
# *How heavy-tailed is your network, layer by layer, and can you believe the number?* This chapter
# applies the estimators of [Appendix I](appendix_i_tail_index.ipynb) to a checkpoint. It runs in
# about half a minute.
#
# **This chapter needs the full install,** unless you give it a safetensors or `.npz` file: run
# `make install` before you run it.
#
# Without a file it trains a small network. For [a model of your own](../book/your_files.md), give a
# file from `torch.save`, a safetensors or `.npz` file, or a Hugging Face folder:
#
# ```bash
# papermill notebooks/06_your_model.ipynb run.ipynb -p weights model.safetensors
# ```

# %%
import numpy as np

import heavystab as hs
from heavystab import notebook as nb
from heavystab.runs.study import run_study
from heavystab.studies.own_model import OwnModelStudy

parameters = nb.Parameters(OwnModelStudy)

# %% tags=["parameters"]
weights = None  # a checkpoint or a model's folder; by default, we train a small network
axis = "auto"  # what counts as one sample of a matrix: auto, rows or columns
seed = 0  # the seed of every random draw
out = None  # the folder for the results; by default, one under runs/

# %% tags=["hide-input"]
study = parameters.read(globals())
if study.weights is None:
    nb.require_full_install()

# %% [markdown]
# ## Layer by layer
#
# The study calls `hs.layer_tails`, which estimates $\alpha$ in each layer from the characteristic
# function (*cf*) of its samples. A sample, or *row*, holds the weights into one unit, or one kernel
# of a convolution. In the output layer it holds the weights out of one unit. *Normalising* each row
# to length 1 removes any difference in scale between the units.
#
# The paper's Figure 2 uses another estimator, $\hat\alpha$, and averages it over the layers.
# `hs.network_tail_index(model)` gives that number in one call.

# %%
report = run_study(study)

# %% [markdown]
# For a stable law, $\log(-\log|\text{cf}(u)|)$ is a line in $\log u$, of slope $\alpha$. Low
# frequencies $u$ see the tails, and high ones see the bulk. The *departure* is the slope in the
# bulk minus the slope in the tails, so it is 0 for a stable law. The column `mohammadi` is each
# layer's $\hat\alpha$.


# %% tags=["hide-input"]
def show_result() -> None:
    alt = "Two estimates of each layer's tail index, and the index of its normalised rows."
    nb.show(report.figures["layers"], alt)
    columns = ["layer", "shape", "axis", "alpha", "mohammadi", "departure", "alpha_normalised"]
    layers = report.results[[*columns, "verdict"]].round(2)
    layers["layer"] = layers["layer"].map(nb.literal)
    nb.table(layers.rename(columns={"alpha": "α", "alpha_normalised": "normalised"}))
    nb.announce(report.verdict)


parameters.show_if_default(show_result)

# %% [markdown]
# `results.csv` has each layer's intervals and warnings. `skipped.csv` names every other tensor,
# with the reason. The [manual](../book/your_files.md#models) says what counts as a layer.
#
# ## Why no layer is called stable
#
# A test can reject a stable law, but it cannot confirm one. So a layer's verdict is either *not
# stable* or *inconclusive*. The matrices below have Gaussian rows of unequal scale, so they have no
# heavy tail at all. We count how many of them the tests reject, at two sizes.

# %%
rng = np.random.default_rng(0)
count = 20
for rows in (128, 8192):
    matrices = rng.normal(size=(count, rows, 32)) * rng.uniform(0.6, 1.4, (count, rows, 1))
    named = {f"matrix {k}": matrix for k, matrix in enumerate(matrices)}
    found = hs.layer_tails(named, axis="rows")
    alpha = found["alpha"].median()
    rejected = (found["verdict"] == "not stable").sum()
    print(f"{rows} rows: α is about {alpha:.1f}, and {rejected} of {count} are rejected")

# %% [markdown]
# Both sizes have an $\alpha$ below 2. With few rows, the tests seldom notice that the law is not
# stable.

# %% [markdown]
# ## What to remember
#
# - A tail index belongs to a layer and an axis. One number for a whole model hides both.
# - An $\alpha$ below 2 need not be a heavy tail. Units of unequal scale give one too.
# - A layer that passes the tests has not been shown to be stable.
#
# **What we have not shown** is that these numbers predict how well a model generalises:
# [Do heavy tails cause it?](10_causes.ipynb) varies the tail alone. Nor are they WeightWatcher's
# "alpha", which describes a layer's eigenvalues.

# %% [markdown]
# ## Exercises
#
# **1. Derive** (medium). Suppose that batch normalisation follows a layer. Why does that make the
# layer's tail index hard to interpret?
#
# <details><summary>Solution</summary>
#
# It divides each unit by its own spread, so any row can be rescaled without changing the network.
# The lengths of the rows decide the index, and mean nothing to the function.
#
# </details>

# %% [markdown]
# **2. Compute** (easy). The checkpoint `secret` holds one stable matrix, with a tail index drawn at
# random. Find that index. Can you believe the first answer?
#
# <details><summary>Solution</summary>
#
# The matrix is stored transposed. Its rows give 2, and a warning points to the columns.
#
# ```python
# index = hs.layer_tails(secret, axis="columns")["alpha"][0]
# ```
#
# **Answer:** 1.53
#
# </details>

# %% tags=["exercise"]
generator = np.random.default_rng(6)
draws = hs.sample_stable(generator.uniform(1.1, 1.9), 4000, dim=200, rng=generator)
secret = {"layer.weight": np.column_stack(draws)}
# Your answer: the tail index, as one number.
index = ...

nb.check(index, "6.2")

# %% [markdown]
# **3. Find the faulty step** (medium). "We pruned a tenth of the units, and $\hat\alpha$ fell. So
# pruning made the tails heavier." Try it on `dense`: multiply every tenth row by $10^{-4}$, and
# then by 0. What does `layer_tails` give by the paper's method?
#
# <details><summary>Solution</summary>
#
# No large weight has changed. The estimator averages the logarithm of the rows' lengths, which tiny
# rows drag down without limit. `layer_tails` leaves out rows that are exactly zero, and warns of
# the others.
#
# ```python
# masks = [np.resize([factor] + 9 * [1], (2000, 1)) for factor in (1e-4, 0)]
# estimates = [hs.layer_tails({"weight": dense * mask})["mohammadi"][0] for mask in masks]
# ```
#
# **Answer:** 1.37, 2
#
# </details>

# %% tags=["exercise"]
dense = np.random.default_rng(0).normal(size=(2000, 64))
# Your answer: the two estimates, as a list.
estimates = ...

nb.check(estimates, "6.3")

# %% tags=["remove-cell"]
# If you changed a parameter, your result appears here.
parameters.show_if_own(show_result)
