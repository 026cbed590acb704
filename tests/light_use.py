"""What must work in the light install. The tests and ``.ci/run`` run this as a script."""

import heavystab as hs

if __name__ == "__main__":
    assert hs.ledger().set_index("claim").loc["Table 1", "checks"] == 9
    (alpha,) = hs.layer_tails({"weight": hs.sample_stable(1.5, 2000, dim=8, rng=0)})["alpha"]
    assert abs(alpha - 1.5) < 0.15
