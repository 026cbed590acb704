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
# # Errata
#
# *Which of the paper's statements can you rely on?* This page collects the verdicts of the
# appendices. It runs in about twenty seconds.
#
# ## What survives
#
# **The paper's main conclusions stand.**
#
# - Under heavy tails, the algorithm is not stable for the squared loss, and it is stable for
#   $|\theta^\top x|^p$ with $p < \alpha$.
# - The main bounds, Theorems 4(ii), 5(ii) and 18(ii), are true with their printed constants.
#   Stability falls like $1/n$.
# - Theorem 4(ii) is sharp, and Theorem 5(ii) is within a factor of $2/\alpha$. For data of large
#   variance there is a best $\alpha$ below 2, so heavier tails help only up to a point.
# - The same holds at a finite time, and for the Euler scheme with a larger constant.
#
# Several steps on the way are false as printed. Each has a short repair, and the new proofs of
# Theorems 5(ii) and 18(ii) give sharper bounds than the originals. The idea of working with
# characteristic functions is the paper's, and it is what makes our exact results possible.
#
# We checked the ALT 2023 version (PMLR 201:1292–1342), in a text extracted by optical character
# recognition, without its figures. Items marked † may be errors of that extraction. We found no
# published erratum, and the authors have not confirmed these findings.
#
# ## The ledger
#
# `heavystab.ledger()` runs every check and derives each verdict from the results. *False as
# printed* means that a counterexample was computed. *Holds* means that none was found, and the
# linked section gives the proof. A *caveat* is an edge case or a step that fails while the claim
# stands.

# %% tags=["hide-input"]
import heavystab as hs
from heavystab import notebook as nb
from heavystab.claims import empirical, laws, lemmas, theorems, tools
from heavystab.notebook.claim_plots import evidence

ledger = hs.ledger()
links = "[" + ledger["claim"] + "](" + ledger["chapter"] + ".ipynb#" + ledger["section"] + ")"
verdicts = ledger["verdict"].replace(
    {v: f"**{v}**" for v in ("false as printed", "not reproduced")}
)
nb.table({"claim": links, "subject": ledger["subject"], "verdict": verdicts})

# %% [markdown]
# The rest of this page uses the [notation](../book/notation.md) of the appendices. Examples have
# $\alpha = 1.5$, $p = 1$ and $\Sigma = I$ unless they say otherwise, and we read
# $\sigma_1 + \sigma_2$ generously, as $|\sigma_1| + |\sigma_2|$.
#
# ## The bounds on characteristic functions
#
# All the repairs in this section share one proof. Bound the change in $e^{-sA}$ by
# $s\,\delta\,e^{-ms}$, or that in $(I - \eta A)^j$ by $j\,\eta\,\delta\,r^{j-1}$, neither of which
# needs commuting matrices. That bounds $|G - \hat G|$. Then use
# $|e^{-G} - e^{-\hat G}| \le |G - \hat G|\,e^{-\min(G, \hat G)}$, and bound the minimum from below
# through $L$. Each heading links to the details. Below, $\Delta = |\psi(u) - \hat\psi(u)|$ and
# $\bar\sigma = (\sigma_1 + \sigma_2)/n$.
#
# ### [Lemma 12](appendix_d_one_dimension.ipynb#lemma-12)
#
# - **Printed:** $\Delta \le (x_i^2 - \tilde x_i^2)\,\|\hat X\|^{-2}\,G e^{-G}$, with no absolute
#   value†.
# - **The step that fails:** $|1 - e^z| \le |z|$ is used for $z > 0$. The lemma is true if
#   $\|X\| \ge \|\hat X\|$.
# - **Repair:** $\Delta \le \frac{\delta}{m}\,g\,e^{-g}$, with $g = U/(\alpha L)$.
# - **What it changes:** nothing in Theorem 4, which may name the two data sets in either order.

# %% tags=["remove-input"]
evidence(lemmas.lemma_12)

# %% [markdown]
# ### [Lemma 13](appendix_e_many_dimensions.ipynb#lemma-13)
#
# - **Printed:**
#   $\Delta \le \frac{2\bar\sigma U}{\alpha^2 m^2}\exp\left(-\frac{U}{\alpha m}\right)$.
# - **The steps that fail:** equation 66 bounds $G$ from below by its upper bound. The matrices $A$
#   and $\hat A$ are treated as commuting. And $\sigma_1 + \sigma_2$ is a trace, which can vanish,
#   as in the last row below.
# - **Repair:** $\Delta \le \frac{\delta U}{\alpha m^2}\exp\left(-\frac{U}{\alpha L}\right)$.
# - **What it changes:** Theorem 5(ii) needs a new proof, which the
#   [comparison lemma](appendix_e_many_dimensions.ipynb#a-comparison-lemma) gives. Its statement
#   stands, with $\le$ for the printed $=$.

# %% tags=["remove-input"]
evidence(lemmas.lemma_13)

# %% [markdown]
# ### [Remark 14](appendix_e_many_dimensions.ipynb#remark-14)
#
# - **Printed:** $\Delta \le \frac{2\bar\sigma U}{\alpha^2 m^2}\left(1 - (\tau +
#   1)e^{-\tau}\right)\exp\left(-\frac{U(1 - e^{-\tau})}{\alpha m}\right)$, and two special cases.
# - **The steps that fail:** those of Lemma 13.
# - **Repair:** $\Delta \le \frac{\delta U}{\alpha m^2}\left(1 - (\tau +
#   1)e^{-\tau}\right)\exp\left(-\frac{U(1 - e^{-\alpha Lt})}{\alpha L}\right)$.
# - **What it changes:** nothing in the remark's bound on stability, which holds for every $t$.

# %% tags=["remove-input"]
evidence(lemmas.remark_14)

# %% [markdown]
# ### [Lemma 15 and Corollary 16](appendix_f_euler_stability.ipynb#lemma-15)
#
# - **Printed:** $\Delta \le \bar\sigma\,\eta^2 U\sum_j j\,r^{\alpha j-1}\exp\left(-\eta U\sum_j
#   r^{\alpha j}\right)$, over $j < k$ in the lemma and over all $j$ in the corollary.
# - **The steps that fail:** those of Lemma 13. Also, one of the two terms from Lemma 19 is
#   dropped.
# - **Repair:** put $\alpha\delta$ for $\bar\sigma$, and $1 - \eta L$ for $r$ inside the
#   exponential.
# - **What it changes:** the constant in Theorem 6.

# %% tags=["remove-input"]
evidence(lemmas.lemma_15, lemmas.corollary_16)

# %% [markdown]
# ### [Lemma 17](appendix_g_preconditioning.ipynb#lemma-17)
#
# - **Printed:** $\Delta \le \lambda_{\max}^\alpha\frac{2\bar\sigma U}{\alpha
#   m}\exp\left(-\frac{\lambda_{\min}^\alpha U}{\alpha^2 m^2}\right)$. Equation 85 exchanges the
#   two denominators.
# - **The steps that fail:** those of Lemma 13.
# - **Repair:** $\Delta \le \lambda_{\max}^\alpha\frac{\delta U}{\alpha
#   m^2}\exp\left(-\frac{\lambda_{\min}^\alpha U}{\alpha L}\right)$.
# - **What it changes:** Theorem 18(ii) needs a new proof, and stands.

# %% tags=["remove-input"]
evidence(lemmas.lemma_17)

# %% [markdown]
# ## The Gaussian case
#
# ### [Lemma 21 at p = 2](appendix_h_useful_results.ipynb#lemma-21)
#
# - **Printed:** the transform of $\theta^2$ is $4\,\delta(u)/u^2$, where this $\delta$ is Dirac's.
# - **The step that fails:** equation 91, which loses a factor $-\pi$.
# - **Repair:** it is $-2\pi\,\delta''(u)$, by differentiating the transform of 1 twice.
# - **What it changes:** the next three bounds.

# %% tags=["remove-input"]
evidence(tools.lemma_21, only_failures=True)

# %% [markdown]
# ### [Theorems 4(i), 5(i) and 18(i) at α = p = 2](appendix_e_many_dimensions.ipynb#theorem-5i)
#
# - **Printed:** the stability is at most $\frac{R^4}{\pi n m^2}$, $\frac{2R^2\sigma}{\pi n m^2}$
#   and $\frac{2R^2\lambda_{\max}^2\sigma}{\pi n m}$, in that order. The main text of Theorem 5 has
#   $\sigma^2$ for $m^2$†, and the proof of Theorem 18 has $m^2$ for $m$†.
# - **The step that fails:** the use of Lemma 21.
# - **Repair:** $\lambda_{\max}^2 R^2\delta/m^2$. The loss is $2G(x)$, so this is twice the bound
#   on $|G - \hat G|$ above.
# - **What it changes:** a factor $\pi$. The other half of each statement, divergence for
#   $p \ge \alpha$, is true once it is
#   [defined by truncation](appendix_d_one_dimension.ipynb#theorem-4i), unless the two laws
#   coincide.

# %% tags=["remove-input"]
evidence(theorems.theorem_4_i, theorems.theorem_5_i, theorems.theorem_18_i, only_failures=True)

# %% [markdown]
# ## Other statements
#
# ### [Theorem 6](appendix_f_euler_stability.ipynb#theorem-6)
#
# - **Printed:** the stability is at most
#   $C\,q\,R^p\,\frac{\sigma}{n}\,\eta^{1+q}\,r^{\alpha-1}/(1 - r^\alpha)^{1+q}$.
# - **The steps that fail:** Lemma 15, and equation 78, where $\sigma_1 + \sigma_2$ becomes
#   $\sigma$.
# - **Repair:** multiply by $2\alpha$. A telescoping sum shows that $G$ changes by a relative
#   amount of at most $\alpha\eta\delta\,r^{\alpha-1}/(1 - r^\alpha)$, and the bound follows as for
#   Theorem 5.
# - **What it changes:** the constant. The bound now holds for any number of steps, and tends to
#   the SDE's as $\eta \to 0$.

# %% tags=["remove-input"]
evidence(theorems.theorem_6)

# %% [markdown]
# ### [The threshold in Theorem 18(ii)](appendix_g_preconditioning.ipynb#the-threshold)
#
# - **Printed:** $c(\alpha)$ rises from $\alpha_0$ on if $\log m \ge 1 + \frac4p - \log\alpha_0 -
#   \varphi(1 - \frac{p}{\alpha_0}) - \alpha_0^2\log\kappa$.
# - **The step that fails:** solving $d\log c/d\alpha \ge 0$ for $m$ drops a factor $1/p$.
# - **Repair:** the last term is $\frac{\alpha_0^2}{p}\log\kappa$.
# - **What it changes:** nothing for $p = 1$. For larger $p$, heavy tails need more variance to
#   help.

# %% tags=["remove-input"]
row = ledger.set_index("claim").loc["Theorem 18(ii), threshold"]
print(f"{row['counterexample']}: {row['exact']:.1f} is below {row['printed']:.1f}")

# %% [markdown]
# ### [Section 2, property (iii)](01_heavy_tails.ipynb#lévy-paths)
#
# - **Printed:** an increment of $L$ over a time $h$ has the characteristic function
#   $\exp(-h^\alpha\|u\|^\alpha)$.
# - **The step that fails:** independent increments multiply their characteristic functions, so the
#   exponent must be linear in $h$.
# - **Repair:** $\exp(-h\,\|u\|^\alpha)$.
# - **What it changes:** nothing. The paper uses the right form everywhere else.

# %% tags=["remove-input"]
evidence(laws.levy_increment)

# %% [markdown]
# ## The experiments
#
# ### [Table 1](04_nets.ipynb#table-1)
#
# - **Printed:** each network for CIFAR-100 has 4,608 more parameters than that for CIFAR-10.
# - **The step that fails:** ninety more classes add 90 weights for each input of the last layer,
#   which has 2,048 or 512 of them.
# - **Repair:** the true counts are below.
# - **What it changes:** nothing else.

# %% tags=["remove-input"]
evidence(empirical.table_1, only_failures=True, digits=8)

# %% [markdown]
# ### [Figures 1 and 3](03_synthetic.ipynb#the-finding)
#
# The paper describes a V shape in the gap. At its stated settings we found none, by sampling or by
# exact computation, and its own threshold does not predict one there. The V does appear [with a
# smaller step and larger data](03_synthetic.ipynb#where-the-v-is). A detail that the text leaves
# out may explain the difference.
#
# ### [Figure 2](04_nets.ipynb#nine-panels)
#
# Our verdict rests on narrower networks and less data than the paper's, so it cannot refute the
# figure. The paper's shape appeared for the fully connected networks on MNIST, and not in full in
# the other seven panels. The trained weights that we examined are [not
# stable](appendix_i_tail_index.ipynb#are-trained-weights-stable), which the estimator assumes.
#
# ## Caveats
#
# - **[Theorem 4(ii)](appendix_d_one_dimension.ipynb#theorem-4ii).** As printed: it holds with
#   probability $1 - \delta_1 - 2\delta_2$. Three points must be bounded, so a union bound gives
#   $1 - 3\delta_1 - 2\delta_2$.
# - **[Theorems 4(iii)](appendix_d_one_dimension.ipynb#theorem-4iii) and
#   [5(iii)](appendix_e_many_dimensions.ipynb#theorem-5iii).** As printed: the lower bounds carry
#   $\cos\frac{(p+1)\pi}{2}$, which is negative. An explicit pair attains $B$ in the limit. So the
#   true factor is $1/\alpha$ in every dimension, and not Theorem 5's $1/\alpha^2$.
# - **[Remark 8(i)](appendix_a_stationary_law.ipynb#remark-8).** As printed: the law has no
#   Gaussian part. Assume $\alpha < 2$.
# - **[Lemma 9](appendix_b_finite_time.ipynb#the-missing-transpose).** As printed: $G_t$ has
#   $e^{-sA}$, for any $A$. Assume that $A$ is symmetric, or transpose it.
# - **[Lemma 20](appendix_h_useful_results.ipynb#lemma-20).** As printed: it holds for every
#   $a > 0$. Exclude $a = 1$.
#
# These are the cases that fail:

# %% tags=["remove-input"]
caveats = ledger[ledger["verdict"] == "holds, with a caveat"]
nb.table(caveats[["claim", "counterexample", "exact", "printed"]], digits=4)
