# %% [markdown]
# # The paper on one page
#
# *What does the paper claim, how does it prove it, and what is wrong in it?* This page takes about
# ten minutes, and you can skip its code. Until its last two sections, it reports the paper by Raj,
# Barsbey, Gürbüzbalaban, Zhu and Şimşekli, [Algorithmic Stability of Heavy-Tailed Stochastic
# Gradient Descent on Least Squares](https://proceedings.mlr.press/v201/raj23a.html), ALT 2023.
#
# Throughout the book, a **blue** box holds a true result of the paper or of the literature. An
# **orange** box holds a statement that is false as printed, and a **green** box a result of ours.

# %%
import numpy as np
from scipy.special import digamma, gamma

import heavystab as hs
from heavystab import notebook as nb
from heavystab.studies.networks.plots import published_figure

# %% [markdown]
# ## The question
#
# With a large step or a small batch, the iterates of stochastic gradient descent (SGD) can have
# heavy tails. Earlier bounds suggested that heavier tails always generalise better. The paper asks
# whether that is so, in a case that it can solve.
#
# It measures generalisation by *stability*. Two training sets are *neighbours* if they differ in
# one row. The *uniform stability* $\varepsilon$ is the greatest change in the expected loss, over
# all neighbours and all test points. It bounds the expected *gap* between the test loss and the
# training loss, so **lower is better**.
#
# ## The model
#
# The problem is least squares, with $n$ training points in the rows of $X$, and with all labels set
# to zero. Put $A = X^\top X/n$. In place of SGD, the paper takes gradient descent in continuous
# time, with added noise:
#
# $$
# d\theta_t = -A\theta_t\,dt + dL_t .
# $$
#
# The noise is *$\alpha$-stable*. In each short time $dt$ it adds an independent random vector
# $dL_t$, whose *characteristic function* $\mathbb{E}\,e^{iu^\top dL_t}$ is
# $\exp(-\|u\|^\alpha dt)$. Its *tail index* $\alpha$ is at most 2. At 2 the noise is Gaussian, and
# **a smaller $\alpha$ means heavier tails**. The algorithm returns one draw $\theta$ from the
# stationary law, in which the process settles.
#
# For $\alpha < 2$, only the moments of order below $\alpha$ are finite, so the expected squared
# loss is infinite. The paper therefore measures with the loss $|\theta^\top x|^p$ at a test point
# $x$, for a power $p$ from 1 to 2.
#
# ## The theorems
#
# Here $\Gamma$ is the gamma function, and $\varphi = \Gamma'/\Gamma$ is the digamma function. We
# shorten the printed formulas with one abbreviation, for a factor that is free of $\alpha$:
#
# $$
# K = \frac{2}{\pi}\,\Gamma(p+1)\cos\frac{(p-1)\pi}{2} .
# $$
#
# <div class="alert alert-info" style="color: #222">
#
# **Theorem 4 (one feature), as printed**
#
# Suppose that $|x| \le R$, except with the probability $\delta_1$. Suppose that the data's variance
# $\|X\|^2/n$ is above $\sigma^2$, except with the probability $\delta_2$. Each bound below then
# holds for random neighbours and a random test point, with a probability of at least
# $1 - \delta_1 - 2\delta_2$.
#
# **(i)** For $\alpha < 2$ and $p \ge \alpha$, the algorithm is not stable: $\varepsilon$ is
# infinite.
#
# **(ii)** For $1 \le p < \alpha$, $\varepsilon$ is at most
#
# $$
# c(\alpha) = \frac{K R^{p+2}}{n\,\alpha\,\sigma^2}
# \Big(\frac{1}{\alpha\sigma^2}\Big)^{p/\alpha}\Gamma\Big(1 - \frac{p}{\alpha}\Big).
# $$
#
# Choose any $\alpha_0$ between $p$ and 2. The bound rises with $\alpha$ on $[\alpha_0, 2)$ if the
# variance passes a *threshold*, which is the paper's equation 19:
#
# $$
# \log\sigma^2 \ge 1 + \frac{2}{p} - \log\alpha_0 - \varphi\Big(1 - \frac{p}{\alpha_0}\Big).
# $$
#
# **(iii)** The bound is tight in $\alpha$: some data have a stability that depends on $\alpha$ in
# the same way.
#
# </div>
#
# <div class="alert alert-info" style="color: #222">
#
# **Theorem 5 (many features), as printed**
#
# Suppose that, with high probability, $\|x\| \le R$ and $A$ has no eigenvalue below
# $\sigma_{\min}$. Suppose also that $\|x_ix_i^\top - \tilde x_i\tilde x_i^\top\| \le 2\sigma$ when
# the row $x_i$ is replaced by $\tilde x_i$. (This $\sigma$ is not Theorem 4's.) Then the same three
# parts hold. In (ii), the bound and the threshold are
#
# $$
# c(\alpha) = \frac{4K R^p\sigma}{n\,\alpha^2\sigma_{\min}}
# \Big(\frac{1}{\alpha\sigma_{\min}}\Big)^{p/\alpha}\Gamma\Big(1 - \frac{p}{\alpha}\Big),
# $$
#
# $$
# \log\sigma_{\min} \ge 1 + \frac{4}{p} - \log\alpha_0 - \varphi\Big(1 - \frac{p}{\alpha_0}\Big).
# $$
#
# </div>
#
# <div class="alert alert-warning" style="color: #222">
#
# **The rest of part (i), false as printed**
#
# For $\alpha = p = 2$, Theorem 4 bounds $\varepsilon$ by $R^4/(\pi\sigma^4 n)$, and Theorem 5 by
# $2R^2\sigma/(\pi n\sigma_{\min}^2)$.
#
# </div>
#
# The bounds in (ii) fall like $1/n$, and two of their factors pull against each other. If the
# variance is large, the factor with the power $p/\alpha$ shrinks as $\alpha$ falls. But
# $\Gamma(1 - p/\alpha)$ explodes as $\alpha$ nears $p$. We draw Theorem 4's bound at $p = 1$, for
# three variances.


# %%
def c(alpha: np.ndarray, variance: float) -> np.ndarray:
    """Theorem 4's bound at p = 1, for R = n = 1."""
    K = 2 / np.pi
    return K / (alpha * variance) * (alpha * variance) ** (-1 / alpha) * gamma(1 - 1 / alpha)


alpha0 = 1.5
threshold = np.exp(1 + 2 - np.log(alpha0) - digamma(1 - 1 / alpha0))
print(f"For α₀ = {alpha0}, equation 19 asks for a variance of {threshold:.0f}.")
print("Same as the library:", np.isclose(threshold, hs.printed.equation_19(alpha0, 1)))

# %% tags=["hide-input"]
alphas = np.linspace(1.03, 2, 98)
fig, ax = nb.figure()
ax.axhline(1, color="black", linestyle=":", linewidth=1)
for variance in (10, round(threshold), 10_000):
    ratios = c(alphas, variance) / c(2, variance)
    (curve,) = ax.plot(alphas, ratios, label=f"variance {variance:,}")
    ax.plot(alphas[ratios.argmin()], ratios.min(), "o", color=curve.get_color())
    print(f"Variance {variance:,}: the bound is least at α = {alphas[ratios.argmin()]:.2f}.")
ax.set(xlabel="tail index α (heavier to the left)", ylabel="c(α) ÷ c(2)", ylim=(0, 2.5))
ax.legend()
nb.show(fig, "At small variance the bound is least at α = 2. At large variance it has a V in α.")

# %% [markdown]
# At the small variance, the Gaussian is best. At the larger two, the bound has the shape of a V. So
# the paper's answer is that **heavier tails help for data of large variance, and only up to a
# point.**
#
# ## The proof
#
# With two or more features, the density of $\theta$ is unknown. The paper's idea is to work with
# its Fourier transform, the *characteristic function* $\psi(u) = \mathbb{E}\,e^{iu^\top\theta}$. We
# write $\hat\psi$ for the neighbour's.
#
# 1. **Find the law** (Lemma 3). Noise that entered a time $s$ ago has since been multiplied by
#    $e^{-sA}$. Independent terms multiply their characteristic functions, so all ages together give
#    $\psi = e^{-G}$, where $G(u) = \int_0^\infty \|e^{-sA}u\|^\alpha\,ds$.
# 2. **Move the loss to the Fourier domain** (equation 15 and Lemma 21). For any number $z$,
#    $|z|^p = K\int_0^\infty (1 - \cos\omega z)\,\omega^{-p-1}d\omega$. Put $z = \theta^\top x$, and
#    the cosine has the mean $\psi(\omega x)$. So the expected loss changes by at most
#    $K\int_0^\infty |\psi - \hat\psi|\,\omega^{-p-1}d\omega$, at $u = \omega x$.
# 3. **Compare the two laws** (Lemma 13, or Lemma 12 for one feature). One row moves $A$
#    by an amount of order $1/n$. Lemma 13 concludes that $|\psi - \hat\psi|$ is at most a multiple
#    of $v\,e^{-v}/n$, where $v = \|u\|^\alpha/(\alpha\sigma_{\min})$.
# 4. **Integrate.** In terms of $v$, the integral is a multiple of
#    $\int_0^\infty v^{-p/\alpha}e^{-v}dv$. For $p < \alpha$ that is $\Gamma(1 - p/\alpha)$, which
#    gives $c(\alpha)$. For $p \ge \alpha$ it diverges, from which the paper infers part (i).
# 5. **Differentiate** $\log c(\alpha)$. Its slope grows with the logarithm of the variance, and is
#    positive on $[\alpha_0, 2)$ once the variance passes the threshold.
#
# ## The experiments
#
# These are the authors' points, which we read from the published figures (CC BY 4.0). Figures 1 and
# 3 simulate the model, with $d$ features that are uniform on an interval of length $a$. So a larger
# $a$ means a larger variance. Figure 1 gives the median gap, and Figure 3 a trimmed mean.

# %% tags=["hide-input"]
fig, axes = nb.figure(2, 2, height=2.5)
for panels, number, column in zip(axes, (1, 3), ("median", "trimmed_mean"), strict=True):
    for panel, (d, points) in zip(panels, hs.paper_figure(number).groupby("d"), strict=True):
        for a, line in points.groupby("a"):
            panel.plot(line["alpha"], line[column], ".-", label=f"a = {a:g}")
        panel.set(yscale="log", xlabel="tail index α", title=f"Figure {number}, d = {d}")
    panels[0].set_ylabel(f"{column.replace('_', ' ')} gap")
    panels[1].legend(loc="center left", bbox_to_anchor=(1, 0.5))
nb.show(fig, "For a small range a, heavier tails widen the gap. For a large one they do not.")

# %% [markdown]
# For a small $a$, heavier tails widen the gap. For the largest $a$, they narrow it in Figure 1, and
# at $d = 250$ only up to a point. In Figure 3, which stops at $\alpha = 1.5$, that curve is nearly
# flat.
#
# Figure 2 adds no noise. It trains three kinds of network with plain SGD, at many ratios $\eta/b$
# of learning rate to batch size. From the weights it then computes $\hat\alpha$, an estimate of
# their tail index.

# %% tags=["hide-input"]
nb.show(published_figure(), "Nine panels of test accuracy against α̂. Each is lowest at the right.")

# %% [markdown]
# In every panel, the networks with the lightest tails score worst. Accuracy climbs as $\hat\alpha$
# falls, and then levels off or falls slightly.
#
# ## What is wrong in it
#
# Everything in the blue boxes is true, if Theorem 4's $R$ also bounds the two rows that are
# swapped. The divergence in (i) and the tightness in (iii) need better proofs. Of our
# [errata](errata.ipynb), which the authors have not confirmed, these three matter most.
#
# 1. **Lemma 13 is false, so the printed proof of Theorem 5 fails at step 3**
#    ([E1](errata.ipynb#E1:-Lemma-13)). To bound $e^{-G}$ from above, it needs a lower bound on $G$,
#    but it uses an upper one. Its factor $e^{-v}$ therefore decays too fast. The theorem survives
#    by [another proof](02_fourier_stability.ipynb#Bounding-the-integral,-or-doing-it), which does
#    the integral in step 2 exactly. Lemma 12 avoids this slip, so the proof of Theorem 4(ii)
#    stands.
# 2. **The Gaussian bounds in part (i) are too small by a factor of $\pi$**
#    ([E6](errata.ipynb#E6:-Theorem-4(i),-Theorem-5(i)-and-Theorem-18(i))). The cause is a slip in
#    the Fourier transform of $\theta^2$. Their rate $1/n$ is right.
# 3. **Figures 1 and 3 probably use the squared loss,** although the text says $p = 1$
#    ([E11](errata.ipynb#E11:-Figure-1-and-Figure-3)). We can reproduce them only with
#    $\frac12(\theta^\top x)^2$. That loss has no mean for $\alpha < 2$, so these figures do not
#    test the theorems.
#
# ## What this book adds
#
# These findings are ours, and have not been peer-reviewed.
#
# - The stability that the paper bounds can be computed exactly, and our module does so.
# - Labels [never create a gain from heavy
#   tails](11_when_heavy_tails_help.ipynb#What-labels-change), and large labels destroy it. This is
#   for $p = 1$, when a test point may have any label.
# - With one feature, in the stationary law, a heavier tail helps only because it [leaves less
#   noise](11_when_heavy_tails_help.ipynb#Is-it-the-tail,-or-the-size?) in $\theta$.
#
# [Chapter 1](01_heavy_tails.ipynb) now explains the model, and
# [chapter 2](02_fourier_stability.ipynb) the proof.
