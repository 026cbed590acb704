# %% [markdown]
# # Errata
#
# *Which of the paper's statements can you rely on?* This page runs in about twenty seconds.
#
# Entries E1 to E10 correct a statement or a table. E11 is a probable misprint, and E12 is only a
# note. Those that begin with C are caveats. A number never changes, and is never reused for another
# entry, so you can [cite it](errata.ipynb#How-to-cite).
#
# ## What survives
#
# **The paper's main conclusions stand.** It asks how far one training row can move the expected
# loss of SGD with heavy-tailed noise of index $\alpha$. That distance is the *stability*, so lower
# is more stable.
#
# - Under heavy tails, the algorithm is not stable for the squared loss, and it is stable for
#   $|\theta^\top x|^p$ with $p < \alpha$.
# - The main bounds are true with their printed constants, and fall like $1/n$. They are Theorem
#   4(ii) [in one dimension](appendix_d_one_dimension.ipynb#Theorem-4(ii)), Theorem 5(ii) [in
#   many](appendix_e_many_dimensions.ipynb#Theorem-5(ii)), and Theorem 18(ii) for [noise that
#   depends on the direction](appendix_g_preconditioning.ipynb#Theorem-18(ii)). The first is sharp,
#   and the second is within a factor of $2/\alpha$. The printed proofs of the last two fail, so we
#   give new ones.
# - With zero labels, heavier tails help for data of [large
#   variance](appendix_d_one_dimension.ipynb#The-threshold), and only up to a point.
#
# Several other statements are false as printed. [The three entries that matter
# most](00_the_paper.ipynb#What-is-wrong-in-it) are E1, E6 and E11. The idea of working with
# characteristic functions is the paper's, and it makes all our exact results possible.
#
# We checked [the published paper](https://proceedings.mlr.press/v201/raj23a.html). Page numbers are
# those printed in its PDF, from 1 to 51. We found no published erratum, and the authors have not
# confirmed these findings.
#
# ## The ledger
#
# `hs.ledger()` compares each claim with exact values or with simulations. Whether a comparison
# passes is computed. What a failure means is our judgement, and we use one rule: *does a formula in
# the statement have to change?*
#
# - **False as printed:** a formula has to change.
# - **Holds, with a caveat:** no formula has to change. Either the statement lacks a hypothesis that
#   its proof takes for granted, or only a step of the proof fails. If a statement is true but its
#   proof uses a false lemma, we count that fault against the lemma alone.
# - **Holds:** nothing failed. For the paper's own results, the linked section has a proof. Theorem
#   2, Lemma 7 and Theorem 22 are quoted from other work. For Lemma 7 we give only the idea, and we
#   have not checked its equations 27 and 29.

# %%
import re

import heavystab as hs
from heavystab import notebook as nb

ledger = hs.ledger()

# %% tags=["hide-input"]
entries = {
    "E1": ["Lemma 13"],
    "E2": ["Remark 14"],
    "E3": ["Lemma 15", "Corollary 16"],
    "E4": ["Lemma 17"],
    "E5": ["Lemma 21"],
    "E6": ["Theorem 4(i)", "Theorem 5(i)", "Theorem 18(i)"],
    "E7": ["Theorem 6"],
    "E8": ["Theorem 18(ii), threshold"],
    "E9": ["Section 2(iii)"],
    "E10": ["Table 1"],
    "E11": ["Figure 1", "Figure 3"],
    "E12": ["Figure 2"],
    "C1": ["Theorem 4(ii)"],
    "C2": ["Remark 8"],
    "C3": ["Lemma 9"],
    "C4": ["Lemma 12"],
    "C5": ["Lemma 20"],
    "C6": ["Theorem 4(iii)", "Theorem 5(iii)"],
}
links = {}
for number, claims in entries.items():
    *others, last = claims
    title = f"{', '.join(others)} and {last}" if others else last
    links |= dict.fromkeys(claims, f"[{number}](errata.ipynb#{number}:-{title.replace(' ', '-')})")
rows = []
for row in ledger.itertuples():
    heading = re.sub(r"(?<=\d)(i+)$", r"(\1)", row.section.capitalize())  # as in Theorem-4(ii)
    anchor = f"#{heading}" if heading.isascii() else ""  # JupyterLab finds no other heading
    failed = row.verdict in ("false as printed", "not reproduced")
    rows.append(
        {
            "claim": f"[{row.claim}]({row.chapter}.ipynb{anchor})",
            "entry": links.get(row.claim, ""),
            "verdict": f"**{row.verdict}**" if failed else row.verdict,
            "page": row.page,
            "subject": row.subject,
        }
    )
nb.table(rows)

# %% [markdown]
# The numbered entries follow. Each false statement comes with a counterexample that the book
# computes. We use the book's [notation](../book/notation.md), with
#
# $$
# \begin{aligned}
# \Delta &= |\psi(u) - \hat\psi(u)| , \\
# \bar\sigma &= (\sigma_1 + \sigma_2)/n .
# \end{aligned}
# $$
#
# We read the paper generously. Its $\sigma_1 + \sigma_2$ is taken as $|\sigma_1| + |\sigma_2|$, and
# the $=$ in Theorem 5(ii) as $\le$. The statements of Theorems 5, 6 and 18 assume
# $\delta \le 2\sigma/n$, while their proofs use a $\sigma$ that can be twice as large (pages 33, 41
# and 45). Our counterexamples survive either reading.
#
# ## The bounds on characteristic functions
#
# Entries E1 to E4 share three **steps that fail.** Equation 66 (page 30) needs a lower bound on
# $G$, but uses the upper bound. Page 29 assumes that $A$ and $\hat A$ commute. And
# $\sigma_1 + \sigma_2$ is a trace, which can be zero even when the two laws differ.
#
# ### E1: Lemma 13
#
# **Printed** on page 28:
#
# $$
# \Delta \le \frac{2\bar\sigma U}{\alpha^2 m^2}\,e^{-U/(\alpha m)} .
# $$
#
# **Repaired,** with [a proof](appendix_e_many_dimensions.ipynb#Lemma-13):
#
# $$
# \Delta \le \frac{\delta U}{\alpha m^2}\,e^{-U/(\alpha L)} .
# $$
#
# - **Counterexample:** [one row, which changes from 1 to
#   2](appendix_e_many_dimensions.ipynb#Counterexamples-to-Lemma-13), at $\alpha = 1.5$ and $u = 4$.
# - **What it changes:** Theorem 5(ii) needs
#   [a new proof](appendix_e_many_dimensions.ipynb#A-comparison-lemma), and stands.
#
# ### E2: Remark 14
#
# **Printed** on page 36, and then **repaired,** with $a = 1 - (\tau + 1)e^{-\tau}$:
#
# $$
# \begin{aligned}
# \Delta &\le \frac{2\bar\sigma U a}{\alpha^2 m^2}\,e^{-U(1 - e^{-\alpha mt})/(\alpha m)} , \\[6pt]
# \Delta &\le \frac{\delta U a}{\alpha m^2}\,e^{-U(1 - e^{-\alpha Lt})/(\alpha L)} .
# \end{aligned}
# $$
# - **Counterexample:** at $\alpha = 1.5$, [the same
#   pair](appendix_e_many_dimensions.ipynb#Remark-14) breaks this bound, and both special cases on
#   page 37.
# - **What it changes:** nothing. The remark's bound on stability holds.
#
# ### E3: Lemma 15 and Corollary 16
#
# **Printed** on pages 37 and 39, with sums over $j < k$ in the lemma and over all $j$ in the
# corollary:
#
# $$
# \begin{aligned}
# \Delta \le{}& \bar\sigma\,\eta^2 U\sum_j j\,r^{\alpha j-1} \\
# &\times\exp\Big(-\eta U\sum_j r^{\alpha j}\Big).
# \end{aligned}
# $$
#
# - **Repair:** replace $\bar\sigma$ by $\alpha\delta$. Inside the exponential, replace $r$ by
#   $1 - \eta L$.
# - **A further slip:** page 39 keeps only one of the two terms from Lemma 19.
# - **Counterexample:** [one row, which changes from 1 to
#   1.1](appendix_f_euler_stability.ipynb#Counterexamples-to-Lemma-15-and-Corollary-16), at
#   $\alpha = 1.5$, $\eta = 0.5$ and $u = 1$.
# - **What it changes:** the constant in Theorem 6.
#
# ### E4: Lemma 17
#
# **Printed** on page 42, and then **repaired:**
#
# $$
# \begin{aligned}
# \Delta &\le \lambda_{\max}^\alpha\frac{2\bar\sigma U}{\alpha m}
# \,e^{-\lambda_{\min}^\alpha U/(\alpha^2 m^2)} , \\[6pt]
# \Delta &\le \lambda_{\max}^\alpha\frac{\delta U}{\alpha m^2}
# \,e^{-\lambda_{\min}^\alpha U/(\alpha L)} .
# \end{aligned}
# $$
#
# - **A further slip:** the proof ends with the two printed denominators exchanged (equation 85,
#   page 43).
# - **Counterexample:**
#   [one row, which changes from 1 to 2](appendix_g_preconditioning.ipynb#Lemma-17), breaks both
#   forms at $\alpha = 1.5$ and $u = 8$.
# - **What it changes:** Theorem 18(ii) needs a new proof, and stands.
#
# ## The Gaussian case
#
# ### E5: Lemma 21
#
# The lemma is right for $p < 2$. At $p = 2$, with Dirac's $\delta$, the transform of $\theta^2$ is
# **printed** on page 47, and then **repaired,** as
#
# $$
# 4\,\delta(u)/u^2 , \qquad -2\pi\,\delta''(u) .
# $$
#
# - **The step that fails:** equation 91 (page 48), which loses a factor $-\pi$.
# - **Counterexample:** [the variance of a standard
#   Gaussian](appendix_h_useful_results.ipynb#The-transform-of-the-square).
# - **What it changes:** Theorems 5(i) and 18(i).
#
# ### E6: Theorem 4(i), Theorem 5(i) and Theorem 18(i)
#
# At $\alpha = p = 2$, their bounds on the stability are **printed** on pages 9, 10 and 43 as
#
# $$
# \begin{gathered}
# \frac{R^4}{\pi n m^2} , \quad \frac{2R^2\sigma}{\pi n m^2} , \\[6pt]
# \frac{2R^2\lambda_{\max}^2\sigma}{\pi n m} .
# \end{gathered}
# $$
#
# - **Repair:** multiply the first two by $\pi$, and the third by $\pi/m$.
# - **The steps that fail:** Theorems 5 and 18 use Lemma 21, and the statement of Theorem 18 has $m$
#   where its proof has $m^2$ (page 45). Theorem 4 uses a transform of its own, which is too small
#   by $2\pi$ (page 24), and then drops a factor $1/2$ (page 25).
# - **Counterexamples:** [in one dimension](appendix_d_one_dimension.ipynb#The-Gaussian-case),
#   [in two](appendix_e_many_dimensions.ipynb#Theorem-5(i)), and
#   [with a matrix $\Sigma$](appendix_g_preconditioning.ipynb#Theorem-18(i)).
# - **What it changes:** only these constants. The other half of each statement, divergence for
#   $p \ge \alpha$, is true once it is
#   [defined by truncation](appendix_d_one_dimension.ipynb#Theorem-4(i)), unless the two laws
#   coincide.
#
# ## Other statements
#
# ### E7: Theorem 6
#
# **Printed** on page 11: the stability is at most
#
# $$
# C\,q\,R^p\,\frac{\sigma}{n}\,\frac{\eta^{1+q}\,r^{\alpha-1}}{(1 - r^\alpha)^{1+q}} .
# $$
#
# - **Repair:** multiply by $2\alpha$.
# - **The steps that fail:** Lemma 15, and equation 78 (page 41), where $\sigma_1 + \sigma_2$
#   becomes $\sigma$.
# - **Counterexample:** [the pair that breaks Lemma 15](appendix_f_euler_stability.ipynb#Theorem-6),
#   at $\alpha = 1.5$ and $\eta = 0.5$.
# - **What it changes:** only the constant.
#
# ### E8: Theorem 18(ii), threshold
#
# **Printed** on page 43: $c(\alpha)$ rises from $\alpha_0$ on if
#
# $$
# \begin{aligned}
# \log m \ge{}& 1 + \frac4p - \log\alpha_0 \\
# &- \varphi\left(1 - \frac{p}{\alpha_0}\right) - \alpha_0^2\log\kappa .
# \end{aligned}
# $$
#
# - **Repair:** divide the last term by $p$.
# - **The step that fails:** solving for $m$, on page 46. That page also has $2/p$ where the
#   statement rightly has $4/p$.
# - **Counterexample:** [a pair with $\kappa = 10$](appendix_g_preconditioning.ipynb#The-threshold),
#   at $p = 1.5$ and $\alpha_0 = 1.9$.
# - **What it changes:** nothing for $p = 1$. For larger $p$, the bound needs more variance before
#   it rises.
#
# ### E9: Section 2(iii)
#
# The characteristic function of an increment of $L_t$ over a time $h$ is **printed** on page 5, and
# then **repaired,** as
#
# $$
# e^{-h^\alpha\|u\|^\alpha} , \qquad e^{-h\,\|u\|^\alpha} .
# $$
#
# Independent increments multiply their characteristic functions, so the exponent must be linear in
# $h$. The paper uses the right form everywhere else. [Chapter 1](01_heavy_tails.ipynb) checks both
# forms by simulation.
#
# ## The experiments
#
# ### E10: Table 1
#
# On page 50, each network for CIFAR-100 has 4,608 more parameters than that for CIFAR-10. But
# ninety more classes add 90 weights for each input of the last layer, which has 2,048 or 512 of
# them. [Our counts](04_nets.ipynb#Table-1), without biases, match the printed ones for CIFAR-10,
# and correct those for CIFAR-100. No other result depends on them.
#
# ### E11: Figure 1 and Figure 3
#
# **This is a probable misprint.** The paper's text says that the loss in these figures (pages 12
# and 49) has $p = 1$, but that loss does not give the published points. With the squared loss
# $\frac12(\theta^\top x)^2$, and every other setting as stated, [one
# formula](03_synthetic.ipynb#The-finding) gives Figure 1's medians and Figure 3's trimmed means to
# about 9%. We infer the loss from this match, and the authors have not confirmed it.
#
# The squared loss has no mean for $\alpha < 2$. So this V is in a median, or in a trimmed mean, and
# does not test Theorem 5, which is about the mean for $p < \alpha$. The theorem's own V
# [lies elsewhere](03_synthetic.ipynb#The-V-in-the-expected-gap).
#
# ### E12: Figure 2
#
# **This is a note, and corrects nothing.** We ran four of the nine panels of [this
# figure](04_nets.ipynb#Figure-2) (page 13) at full size, and [our networks lie near its
# points](04_nets.ipynb#At-the-paper's-size). In those points the lightest tails always score worst,
# but the other half of the V is slight, and stands out in only three panels. The trained weights
# that we examined are [not stable](appendix_i_tail_index.ipynb#Are-trained-weights-stable?), which
# the estimator assumes.
#
# ## Caveats
#
# In C1 to C5, a statement lacks a hypothesis. In C6, the statements are true and only their proofs
# fail.
#
# ### C1: Theorem 4(ii)
#
# [Theorem 4(ii)](appendix_d_one_dimension.ipynb#The-chance-that-it-holds), on page 9, must assume
# that both swapped rows are at most $R$ in size, as its proof does on page 24. Without that
# assumption, its probability needs $3\delta_1$ in place of $\delta_1$.
#
# ### C2: Remark 8
#
# [Remark 8(i)](appendix_a_stationary_law.ipynb#Remark-8), on page 20, says that the law has no
# Gaussian part. It must assume $\alpha < 2$.
#
# ### C3: Lemma 9
#
# [Lemma 9](appendix_b_finite_time.ipynb#The-missing-transpose), on page 20, does not assume that
# $A$ is symmetric, though Lemma 3 and its proof do. Either assume that, or transpose $A$ in the
# formula.
#
# ### C4: Lemma 12
#
# [Lemma 12](appendix_d_one_dimension.ipynb#Lemma-12-by-simulation), on page 23, must assume
# $\|X\| \ge \|\hat X\|$. That is exactly when its right side is not negative. The last line of its
# proof takes an absolute value, and fails when $\|X\| < \|\hat X\|$.
#
# ### C5: Lemma 20
#
# [Lemma 20](appendix_h_useful_results.ipynb#Lemma-20), on page 47, must assume $a \ne 1$.
#
# ### C6: Theorem 4(iii) and Theorem 5(iii)
#
# [Theorem 4(iii)](appendix_d_one_dimension.ipynb#Theorem-4(iii)) and
# [Theorem 5(iii)](appendix_e_many_dimensions.ipynb#Theorem-5(iii)) say that the upper bounds are
# tight in $\alpha$. Their proofs give lower bounds, on pages 28 and 36, which a cosine makes
# negative. But the stability of an explicit pair approaches our bound $B$ as $n$ grows. So Theorem
# 4's bound is exactly tight, and Theorem 5's is tight up to a factor of $2/\alpha$.
#
# ## How to cite
#
# The paper:
#
# > Anant Raj, Melih Barsbey, Mert Gürbüzbalaban, Lingjiong Zhu and Umut Şimşekli. Algorithmic
# > Stability of Heavy-Tailed Stochastic Gradient Descent on Least Squares. In *Algorithmic Learning
# > Theory*, Proceedings of Machine Learning Research 201:1292–1342, 2023.
#
# An entry, here E7:

# %% tags=["hide-input"]
nb.say(
    "> The heavystab contributors. Erratum E7 to Raj et al. (2023). "
    f"In *Heavy tails and stability*, heavystab release {hs.__version__}."
)
