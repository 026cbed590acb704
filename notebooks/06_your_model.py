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
# # Your model
#
# *How heavy-tailed is your network, layer by layer, and can you believe the number?* This chapter
# applies the estimators of [Appendix I](appendix_i_tail_index.ipynb) to a checkpoint. It goes
# beyond the paper, and runs in about twenty seconds.
#
# By default it trains a small network on MNIST. For [a model of your own](../book/your_files.md),
# give a file from `torch.save`, a safetensors file or a Hugging Face folder:
#
# ```bash
# papermill notebooks/06_your_model.ipynb -p weights model.safetensors > run.ipynb
# ```
#
# In Python, `heavystab.layer_tails` also takes a live module or a state dict.

# %% tags=["hide-input"]
from pathlib import Path

import numpy as np
import pandas as pd

import heavystab as hs
from heavystab import notebook as nb
from heavystab.experiments.networks import NetworkStudy
from heavystab.nets.sources import small_mnist
from heavystab.notebook.layer_plots import layers_figure

parameters = nb.Parameters("axis seed", optional="weights out")

# %% tags=["parameters"]
weights = None  # a checkpoint or a folder; None trains a small network
axis = "auto"  # what one sample of a matrix is: auto, rows or columns
seed = 0
out = None  # the folder for results; None is runs/06_your_model/NAME

# %% tags=["hide-input"]
axis, seed, weights, out = parameters.read(globals()).values()
out = out or Path("runs", "06_your_model", weights.resolve().stem if weights else "fcn4")
if is_default := weights is None:
    store = nb.Output(out).store
    trained = NetworkStudy(lrs=(0.2,), save_weights=True).run(small_mnist(), store)
    weights = store.out / trained["weights"][0]

# %% [markdown]
# ## Layer by layer
#
# One sample is a row of a matrix, which in PyTorch holds the weights into one unit, or one kernel
# of a convolution. An output layer has few rows, so it is read by columns. The file is read one
# layer at a time, and no code in it is run.

# %% tags=["nbval-ignore-output"]
layers = hs.layer_tails(weights, axis=axis, rng=seed)
output = nb.Output(out)
output.save_table(layers)

fig = layers_figure(layers)
output.save_figure(fig, "layers")
nb.show(fig, "Two estimates of the tail index for each layer, with their intervals.")
shown = layers.drop(columns=["mohammadi_low", "mohammadi_high", "samples", "warnings"])
nb.table(shown.assign(layer=layers["layer"].map(nb.literal)))

# %% [markdown]
# For the default network, the hidden layers are close to Gaussian and the last one reads as
# heavier. For a stable law the two methods would agree, so a distance between them is a warning in
# itself.
#
# ## Warnings
#
# An interval holds only if its layer has no warning.
#
# | Warning | What it means |
# |---|---|
# | *lighter than a Gaussian's* | Often a uniform start that training has hardly changed. |
# | *far tails are lighter than α implies* | The units differ in scale, with no power law. |
# | *far tails are heavier than α implies* | A few outliers sit on a lighter bulk. |
# | *left out* | Dead rows, all zero or all alike, would have dragged the estimate down. |
# | *try axis=…* | The other axis is heavier. Some models, such as GPT-2, store transposes. |

# %% tags=["nbval-ignore-output"]
for name, warning in layers.loc[layers["warnings"] != "", ["layer", "warnings"]].to_numpy():
    print(f"{name}: {warning}")

# %% [markdown]
# Biases, normalisation layers and counters have no vectors to sample, and a tied weight counts
# once. Whatever was skipped is listed here, with the reason.

# %%
skipped = pd.DataFrame(layers.attrs["skipped"].items(), columns=["tensor", "reason"])
output.save_table(skipped, "skipped")
for reason, names in skipped.groupby("reason")["tensor"]:
    print(f"{reason}: {', '.join(names)}")
nb.announce(f"Measured {len(layers)} layers, and skipped {len(skipped)} tensors.")
output.report()

# %% tags=["remove-cell"]
# What the prose says of the default network, with room for another processor's rounding.
if is_default and axis == "auto":
    assert layers["axis"].tolist() == 4 * ["rows"] + ["columns"]
    assert layers["alpha"][:4].min() > 1.95 and layers["mohammadi"][4] < 1.95

# %% [markdown]
# ## What to remember
#
# - A tail index belongs to a layer and an axis. One number for a whole model hides both.
# - Read the warnings before the estimate.
#
# **What we have not shown** is that these numbers predict how well a model generalises. They are
# also not WeightWatcher's "alpha", which is an exponent of a layer's eigenvalues and not of its
# weights.

# %% [markdown]
# ## Exercises
#
# **1. Derive.** Batch normalisation follows a layer. Why does that make the layer's tail index
# hard to interpret?
#
# <details><summary>Solution</summary>
#
# It divides each unit by its own spread. So each row can be multiplied by any positive number
# without changing the network. The index is decided by the lengths of the rows, which then mean
# nothing to the function.
#
# </details>

# %% [markdown]
# **2. Compute.** Make a stable matrix with $\alpha = 1.5$, store it transposed, and see what
# `layer_tails` says. Then mend the call.
#
# <details><summary>Solution</summary>
#
# The rows look nearly Gaussian, and a warning points to the columns.
#
# </details>

# %% tags=["solution"]
stored = {"layer.weight": hs.sample_stable(1.5, 2000, dim=500, rng=0).T}
for choice in ("auto", "columns"):
    (row,) = hs.layer_tails(stored, axis=choice).itertuples()
    print(f"{choice}: α = {row.alpha:.1f}, suggests another axis: {'try axis' in row.warnings}")

# %% [markdown]
# **3. Find the faulty step.** "We pruned a tenth of the units by setting their weights to nearly
# zero, and $\hat\alpha$ fell. So pruning made the tails heavier."
#
# <details><summary>Solution</summary>
#
# No large weight has changed. The paper's estimator averages $\log\|X_i\|$, which tiny rows drag
# down without limit. `layer_tails` leaves out rows that are exactly zero, and its test of fit
# warns of the others.
#
# </details>

# %% tags=["solution"]
pruned = np.random.default_rng(0).normal(size=(2000, 64)) * np.resize([1e-4] + 9 * [1], (2000, 1))
(row,) = hs.layer_tails({"layer.weight": pruned}).itertuples()
print(f"α̂ = {row.mohammadi:.1f}, {row.warnings.split(':')[0]}")
