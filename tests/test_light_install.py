"""Whatever the light install cannot do says so, and gives the remedy."""

import sys

import pytest
import torch
from project import run

from heavystab import _checks


@pytest.mark.parametrize(
    "code",
    [
        "hs.run_networks()",
        "hs.run_networks(dataset='cifar10', data_dir='.')",
        "hs.layer_tails('model.pt')",
        "import heavystab.pytorch",
    ],
)
def test_what_needs_the_full_install_says_so(tmp_path, light_path, code):
    torch.save({"weight": torch.ones(4, 4)}, tmp_path / "model.pt")
    script = f"import heavystab as hs; {code}"
    status, output = run(sys.executable, "-c", script, cwd=tmp_path, PYTHONPATH=light_path)
    last_line = output.strip().splitlines()[-1]
    assert status and "needs the full install" in last_line and "make install" in last_line


def test_another_missing_package_is_not_blamed_on_the_light_install():
    with pytest.raises(ModuleNotFoundError, match="No module named"), _checks.full_install("It"):
        __import__("heavystab.nowhere")
