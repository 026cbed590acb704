# %% [markdown]
# # C. The Euler scheme
#
# *What does a finite step change?* This chapter covers Appendix C of the paper: Lemma 10 and
# Corollary 11. Both hold, and the corollary holds for steps twice as large as it says. The prose
# describes the default parameters.

# %%
import numpy as np

import heavystab as hs
from heavystab import notebook as nb

parameters = nb.Parameters(names="alpha samples seed")

# %% tags=["parameters"]
alpha = 1.5  # the tail index of the noise, from 0.2 to 2
samples = 40_000  # how many independent runs to simulate, from 100 to 10,000,000
seed = 0  # the seed of the random draws, a whole number from 0 up

# %% tags=["hide-input"]
alpha, samples, seed = parameters.values(globals())

# %% [markdown]
# ## Lemma 10
#
# Let $\eta$ be the step size and $M = I - \eta A$. With zero labels, one step of the scheme
# multiplies the iterate by $M$, and adds a *kick* made from a fresh stable vector $S_{k+1}$:
#
# $$
# \theta_{k+1} = M\theta_k + \eta^{1/\alpha}\,\Sigma\,S_{k+1} .
# $$
#
# <div class="alert alert-info" style="color: #222">
#
# **Lemma 10 (proved)**
#
# Let $A$ be symmetric. After $k$ steps the characteristic function is
#
# $$
# \begin{aligned}
# \psi_k(u) &= e^{i u^\top M^k\theta_0 - G_k(u)}, \\
# G_k(u) &= \eta \sum_{j=0}^{k-1} \left\|\Sigma^\top M^j u\right\|^\alpha .
# \end{aligned}
# $$
#
# </div>
#
# **Proof.** The new kick is independent of $\theta_k$, so their characteristic functions multiply.
# Since $M$ is symmetric, $u^\top M\theta_k = (Mu)^\top\theta_k$, and so
#
# $$
# \psi_{k+1}(u) = \psi_k(Mu)\,e^{-\eta\,\|\Sigma^\top u\|^\alpha} .
# $$
#
# Apply this recursion $k$ times, and finish with $\psi_0(u) = e^{iu^\top\theta_0}$. ∎


# %%
def G(u: np.ndarray, A: np.ndarray, Sigma: np.ndarray, alpha: float, eta: float, k: int) -> float:
    """Lemma 10's sum: each step adds one kick, and replaces u by Mu."""
    total = 0.0
    for _ in range(k):
        total += eta * np.linalg.norm(Sigma.T @ u) ** alpha
        u = u - eta * A @ u
    return total


X = np.array([[1.8, 0.3], [-0.4, 1.0], [1.2, 1.1]])
A = X.T @ X / len(X)
Sigma = np.array([[1.0, 0.6], [-0.2, 0.5]])
e2 = np.array([0.0, 1.0])
library = hs.HeavyTailedSGD(alpha, Sigma, eta=0.2, horizon=20).law(X).exponent(e2)
print(f"G(e₂) after 20 steps: ours {G(e2, A, Sigma, alpha, 0.2, 20):.6f}, library {library:.6f}")

# %% [markdown]
# From here on $\Sigma = I$, and $L$ is the greatest eigenvalue of $A$. We simulate from
# $\theta_0 = (0, 2)$ with $\eta L = 0.4$, and take $u$ along the second axis. The simulation runs
# the very scheme that the lemma describes, so it has sampling error but no step bias.

# %%
values, vectors = np.linalg.eigh(A)
L = values[-1]
stiffest = vectors[:, -1]  # the eigenvector of L
norms = np.linspace(0, 4, 25)
u = np.outer(norms, e2)

fig, ax = nb.figure()
for number, steps in enumerate([1, 3, 20]):
    sgd = hs.HeavyTailedSGD(alpha, eta=0.4 / L, horizon=steps)
    estimate = nb.simulated_cf(sgd, X, u, size=samples, seed=seed, start=[0, 2])
    nb.simulation(ax, norms, estimate, f"C{number}", f"k = {steps}")
    print(f"k = {steps}. {estimate.summary()}")
ax.set(xlabel="‖u‖", ylabel="real part of ψ(u)")
ax.legend()
nb.show(fig, "After each number of steps, the simulated points lie on the exact curve.")

# %% [markdown]
# ## Corollary 11
#
# <div class="alert alert-info" style="color: #222">
#
# **Corollary 11 (proved)**
#
# If every eigenvalue $\lambda$ of $A$ has $0 < \eta\lambda < 1$, the scheme has a stationary law,
# with
#
# $$
# G(u) = \eta \sum_{j=0}^{\infty} \left\|\Sigma^\top M^j u\right\|^\alpha .
# $$
#
# </div>
#
# **Proof.** The eigenvalues of the symmetric matrix $M$ are $1 - \eta\lambda$, so the condition
# gives $\|M\| < 1$. Let $k$ tend to infinity in Lemma 10. Then $M^k\theta_0$ tends to zero, and
# the sum converges because its terms shrink geometrically. ∎
#
# We add that the same proof works up to $\eta\lambda < 2$. Beyond 1, every gradient step overshoots
# the minimum, but still ends closer to it. If $u$ is a unit eigenvector, the sum is a geometric
# series, equal to $\eta/(1 - |1 - \eta\lambda|^\alpha)$. We check this closed form for
# $\lambda = L$, with $\eta L$ below and above the paper's limit of 1.


# %%
def G_stationary(eigenvalue: float, alpha: float, eta: float) -> float:
    """Corollary 11 at a unit eigenvector of A."""
    return eta / (1 - abs(1 - eta * eigenvalue) ** alpha)


rows = []
for eta in np.array([0.3, 1.3, 1.9]) / L:
    sgd = hs.HeavyTailedSGD(alpha, eta=eta)
    closed = G_stationary(L, alpha, eta)
    along_stiffest = sgd.simulate(X, size=samples, rng=seed) @ stiffest
    standard = along_stiffest / closed ** (1 / alpha)  # of scale 1, if the closed form is right
    rows.append(
        {
            "ηL": eta * L,
            "closed form": closed,
            "library": sgd.law(X).exponent(stiffest),
            "from simulated chains": -closed * np.log(np.cos(standard).mean()),
        }
    )
nb.table(rows)

# %% [markdown]
# The three values agree, up to the simulation's sampling error of about 1%. The law widens without
# limit as $\eta L$ nears 2. The slider shows its density in one dimension. If `alpha` is below 0.8,
# the slider uses 0.8.


# %% tags=["hide-input"]
def step_slider(alpha: float) -> None:
    """The step size moves the stationary density of the Euler scheme, away from the SDE's."""
    z = np.linspace(-6, 6, 121)
    sde_law = hs.HeavyTailedSGD(alpha).law([[1.0]])
    fig, ax = nb.figure(height=3)
    ax.plot(z, nb.density(sde_law, z), ":", color="black", label="the SDE")
    (curve,) = ax.plot(z, np.zeros_like(z), color="C1", label="the Euler scheme")
    ax.set(xlabel="θ", ylabel="stationary density", title=f"α = {alpha:g}, λ = 1")
    ax.legend()

    def update(eta: float) -> str:
        law = hs.HeavyTailedSGD(alpha, eta=eta).law([[1.0]])
        curve.set_ydata(nb.density(law, z))
        ratio = (law.exponent(1) / sde_law.exponent(1)) ** (1 / alpha)
        return f"η = {eta:.2f}. The scale is {ratio:.2f} times that of the SDE."

    alt = "The Euler scheme's density starts on the SDE's, and flattens as η nears 2."
    nb.slider(fig, update, "step size η", np.linspace(0.05, 1.95, 39), 1.3, alt)


step_slider(max(alpha, 0.8))

# %% [markdown]
# ## What to remember
#
# - The Euler scheme has the SDE's law with a sum in place of the integral.
# - It has a stationary law exactly when $0 < \eta\lambda < 2$ for all eigenvalues. Its [stability
#   has a bound](09_past_the_bounds.ipynb#Any-step,-any-time) on all of that range.
#
# **What we have not shown** is that single paths of the scheme are close to those of the SDE.
# Stability needs only the laws.

# %% [markdown]
# ## Exercises
#
# **1. Derive** (easy). In one dimension, what is the stationary law at $\eta\lambda = 1$?
#
# <details><summary>Solution</summary>
#
# Then $M = 0$, so each step forgets the past. The iterate is the last kick, which is stable with
# scale $\eta^{1/\alpha}$.
#
# </details>

# %% [markdown]
# **2. Compute** (easy). Does a finite step always widen the law? At $\lambda = 1$, find the
# stationary $G_{\text{Euler}}/G_{\text{SDE}}$ for $(\alpha, \eta) = (1, 0.5)$, $(1, 1.5)$ and
# $(0.5, 0.5)$.
#
# <details><summary>Solution</summary>
#
# No. At $\alpha = 1$ the ratio is $\eta/(1 - |1 - \eta|)$, which is exactly 1 for all $\eta \le 1$.
# Below $\alpha = 1$, a small step narrows the law.
#
# ```python
# ratios = [index * G_stationary(1, index, eta) for index, eta in pairs]
# ```
#
# **Answer:** 1, 3, 0.8536
#
# </details>

# %% tags=["exercise"]
pairs = [(1, 0.5), (1, 1.5), (0.5, 0.5)]
# Your answer: the ratio for each pair, as a list of three.
ratios = ...

nb.check(ratios, "C.2")

# %% [markdown]
# **3. Find the faulty step** (easy). "The steps $\eta\lambda = 0.5$ and $\eta\lambda = 1.5$ have
# the same $|1 - \eta\lambda|$. So they have the same stationary law."
#
# <details><summary>Solution</summary>
#
# The two schemes forget old kicks at the same rate, but the size of a kick, $\eta^{1/\alpha}$,
# grows with the step. The larger step's $G$ is three times the smaller one's.
#
# </details>
