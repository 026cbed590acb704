"""Each numbered claim of the paper, with its checks and its place in the book."""

from dataclasses import dataclass

from heavystab.claims import empirical, figures, laws, lemmas, theorems, tools
from heavystab.claims.evidence import Check

_A, _B, _C = "appendix_a_stationary_law", "appendix_b_finite_time", "appendix_c_euler_scheme"
_D, _E = "appendix_d_one_dimension", "appendix_e_many_dimensions"
_F, _G = "appendix_f_euler_stability", "appendix_g_preconditioning"
_H = "appendix_h_useful_results"


@dataclass(frozen=True)
class Claim:
    """A statement of the paper. Its verdict is computed from ``check`` and ``caveat``.

    ``caveat`` tests what can fail while the substance stands: an edge case, or a step of the proof.
    """

    name: str
    subject: str
    chapter: str
    section: str
    check: Check
    caveat: Check | None = None
    measured: bool = False  # an experiment's outcome, which is reproduced or not


# fmt: off
CLAIMS = [
    Claim("Section 2(iii)", "The law of an increment of L", "01_heavy_tails", "lévy-paths",
          laws.levy_increment),
    Claim("Lemma 3", "The stationary law", _A, "lemma-3", laws.lemma_3),
    Claim("Theorem 4(i)", "Divergence, and α = p = 2", _D, "theorem-4i", theorems.theorem_4_i),
    Claim("Theorem 4(ii)", "Stability in one dimension", _D, "theorem-4ii",
          theorems.theorem_4_ii, theorems.theorem_4_probability),
    Claim("Equation 19", "Its threshold", _D, "the-threshold", theorems.equation_19),
    Claim("Theorem 4(iii)", "Its tightness", _D, "theorem-4iii",
          theorems.theorem_4_iii, theorems.equation_61),
    Claim("Theorem 5(i)", "Divergence, and α = p = 2", _E, "theorem-5i", theorems.theorem_5_i),
    Claim("Theorem 5(ii)", "Stability in d dimensions", _E, "theorem-5ii", theorems.theorem_5_ii),
    Claim("Theorem 5(iii)", "Its tightness", _E, "theorem-5iii",
          theorems.theorem_5_iii, theorems.theorem_5_lower_bound),
    Claim("Theorem 6", "Stability of the Euler scheme", _F, "theorem-6", theorems.theorem_6),
    Claim("Lemma 7", "The stationary law for any drift", _A, "lemma-7", laws.lemma_7),
    Claim("Remark 8", "The case A = I", _A, "remark-8", laws.remark_8, laws.remark_8_gaussian_part),
    Claim("Lemma 9", "The law at time t", _B, "lemma-9", laws.lemma_9, laws.lemma_9_unsymmetric),
    Claim("Lemma 10", "The law after k steps", _C, "lemma-10", laws.lemma_10),
    Claim("Corollary 11", "The stationary Euler law", _C, "corollary-11", laws.corollary_11),
    Claim("Lemma 12", "ψ − ψ̂ in one dimension", _D, "lemma-12", lemmas.lemma_12),
    Claim("Lemma 13", "ψ − ψ̂ in d dimensions", _E, "lemma-13", lemmas.lemma_13),
    Claim("Remark 14", "ψ − ψ̂ at time t", _E, "remark-14", lemmas.remark_14),
    Claim("Remark 14, last bound", "Stability at time t", _E, "remark-14",
          theorems.remark_14_stability),
    Claim("Lemma 15", "ψ − ψ̂ after k steps", _F, "lemma-15", lemmas.lemma_15),
    Claim("Corollary 16", "ψ − ψ̂ for the stationary Euler law", _F, "corollary-16",
          lemmas.corollary_16),
    Claim("Lemma 17", "ψ − ψ̂ with a matrix Σ", _G, "lemma-17", lemmas.lemma_17),
    Claim("Theorem 18(i)", "Divergence, and α = p = 2", _G, "theorem-18i", theorems.theorem_18_i),
    Claim("Theorem 18(ii)", "Stability with a matrix Σ", _G, "theorem-18ii",
          theorems.theorem_18_ii),
    Claim("Theorem 18(ii), threshold", "Its threshold", _G, "the-threshold",
          theorems.theorem_18_threshold),
    Claim("Lemma 19", "A difference of powers", _H, "lemma-19", tools.lemma_19),
    Claim("Lemma 20", "A weighted geometric sum", _H, "lemma-20",
          tools.lemma_20, tools.lemma_20_at_one),
    Claim("Lemma 21", "The Fourier transform of the loss", _H, "lemma-21", tools.lemma_21),
    Claim("Theorem 22", "The tail-index estimator", "appendix_i_tail_index", "theorem-22",
          empirical.theorem_22),
    Claim("Table 1", "Sizes of the networks", "04_nets", "table-1", empirical.table_1),
    Claim("Figure 1", "A V shape in the median gap", "03_synthetic",
          "the-finding", figures.figure_1, measured=True),
    Claim("Figure 2", "Accuracy against the tail index", "04_nets", "nine-panels",
          empirical.figure_2, measured=True),
    Claim("Figure 3", "A V shape in the trimmed mean", "03_synthetic",
          "the-finding", figures.figure_3, measured=True),
]
# fmt: on
