import re
from contextlib import chdir

import pytest
import torch
from project import ROOT

pytestmark = pytest.mark.extended
PAGE = (ROOT / "book/your_loop.md").read_text()
BLOCKS = re.findall(r"^```python\n(.*?)^```", PAGE, re.MULTILINE | re.DOTALL)


@pytest.fixture(scope="module")
def names(tmp_path_factory):
    """What the page's code defines, when it is run as printed."""
    defined = {"folder": tmp_path_factory.mktemp("recipe")}
    with torch.random.fork_rng(devices=[]), chdir(defined["folder"]):
        exec("\n".join(BLOCKS), defined)
    return defined


def test_the_first_recipe_measures_what_the_page_says(names):
    twins = names["twins"]
    tails = names["tails"]
    assert (names["train"][0] != names["neighbour"][0]).any(axis=1).sum() == 1
    quoted = float(re.search(r"expected loss by about (\d\.\d+)", PAGE)[1])
    assert 0 < twins.low < quoted < twins.high and abs(twins.value - quoted) < 0.005
    assert twins.warnings == ()
    assert tails["layer"].tolist() == ["weight", "bias"]
    assert tails["alpha"].between(1.8, 2).all()  # these gradients are bounded


def test_the_two_tails_are_compared_at_equal_training_loss(names):
    assert 0 < names["matched"] < 0.03
    matched_loss = names["training_loss"](1.5, names["matched"])
    assert matched_loss == pytest.approx(names["target"], rel=0.05)
    heavy, gaussian, difference = (names[name] for name in ("heavy", "gaussian", "difference"))
    assert difference.low < heavy.value - gaussian.value < difference.high
    assert difference.high - difference.low < heavy.high - heavy.low + gaussian.high - gaussian.low


def test_the_recipe_for_figure_2_logs_alpha_and_gives_a_verdict(names):
    assert names["log"].groupby(["lr", "seed"])["alpha_hat"].count().tolist() == [3] * 16
    trends = names["trends"]
    assert trends.summary["converged"].tolist() == [4] * 4
    assert trends.summary["test_accuracy"].max() > 0.7
    assert "hold up to η = 0.03," in trends.verdict
    assert (names["folder"] / "figure2.png").exists()
