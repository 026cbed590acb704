"""Public tools for a PyTorch model of your own. Unlike ``heavystab``, this imports torch."""

from heavystab import _checks

with _checks.full_install("heavystab.pytorch"):
    from heavystab.pytorch.gradients import gradient_tails
    from heavystab.pytorch.noise import StableNoise, add_stable_noise

__all__ = ["StableNoise", "add_stable_noise", "gradient_tails"]
