import pydoc
from pathlib import Path
from unittest.mock import Mock

import numpy as np
import pytest

import heavystab as hs
from heavystab.notebook import Parameters
from heavystab.studies.networks.study import NetworkStudy
from heavystab.studies.own_data.study import OwnDataStudy
from heavystab.studies.synthetic.study import SyntheticStudy


def read(name, value):
    """Read one parameter as the first study that has it does."""
    study = next(s for s in (NetworkStudy, SyntheticStudy, OwnDataStudy) if name in s.declared())
    values = {"data": __file__} if study is OwnDataStudy else {}
    return getattr(study(**values, **{name: value}), name)


@pytest.mark.parametrize(
    ("name", "typed", "meant"),
    [
        ("dataset", "MNIST", "mnist"),
        ("dataset", "CIFAR-10", "cifar10"),
        ("dataset", __file__, Path(__file__)),
        ("save_weights", "false", False),
        ("save_weights", True, True),
        ("target", 2020, 2020),  # the reader needs to know that it came as a number
        ("model", " FCN-4", "fcn4"),
        ("preset", "Paper", "paper"),
        ("lrs", "0.1,0.2", (0.1, 0.2)),
        ("lrs", "[0.1, 0.2]", (0.1, 0.2)),
        ("lrs", "0.1 0.2 0.1", (0.1, 0.2)),
        ("lrs", ["1e-3", 1], (0.001, 1.0)),
        ("lrs", np.array([0.1, 0.2]), (0.1, 0.2)),
        ("lrs", 0.1, (0.1,)),
        ("eta", "1e-3", 0.001),
        ("population", "1e5", 100_000),
        ("population", 1e5, 100_000),
        ("seed", "12345678901234567891", 12345678901234567891),
        ("out", 2024, Path("2024")),
        ("out", "~/my runs", Path.home() / "my runs"),
    ],
)
def test_values_are_read_as_people_type_them(name, typed, meant):
    assert repr(read(name, typed)) == repr(meant)


@pytest.mark.parametrize(
    ("name", "typed", "message"),
    [
        ("dataset", "minst", "dataset must be one of mnist.*'minst'. Did you mean mnist"),
        ("model", "resnet", "fcn4, fcn6"),
        ("lrs", "0.1,fast", "each of lrs must be a finite number, but got 'fast'"),
        ("lrs", "0.1,-2", "each of lrs must be a finite number above 0"),
        ("lrs", "[]", "lrs must be one number, or several"),
        ("lrs", "nan", "finite"),
        ("alphas", "1.5,2.5", "at most 2, its limit, but got '2.5'"),
        ("workers", 0, "workers must be at least 1, but got 0"),
        ("seed", True, "whole number"),
        ("seed", None, "whole number"),
        ("width", "12.5", "whole number"),
        ("device", "gpu", "auto, cpu, cuda, mps"),
        ("scheduler", "localhost", "tcp://127.0.0.1:8786"),
        ("save_weights", "maybe", "true or false"),
        ("target_accuracy", 99, "target_accuracy must be at most 1"),
        ("lrs", "0,1", "but got '0'. A comma separates values"),
        ("repeats", "1e9", "repeats must be at most 1,000, its limit"),
        ("alphas", range(1, 10**9), r"up to 1,000|at most 2"),
        ("lrs", range(1, 10**9), "up to 1,000"),
        ("out", 0.1, "text, not a number .* -r out"),
        ("out", "", "path of a folder"),
    ],
)
def test_a_bad_value_is_refused_with_what_is_allowed(name, typed, message):
    with pytest.raises(ValueError, match=message):
        read(name, typed)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ('datset = "mnist"', r"Did you mean dataset\? This notebook takes dataset, preset"),
        ('dataset = "imagenet"', "dataset must be one of mnist"),
        ("width = 1000000", "width must be at most 16,384, its limit"),
    ],
)
def test_a_mistake_in_papermills_cell_is_shown_with_no_traceback(monkeypatch, line, message):
    shell = Mock(input_transformers_cleanup=[])
    monkeypatch.setattr("heavystab.notebook.parameters.get_ipython", lambda: shell)
    parameters = Parameters(NetworkStudy)
    namespace = NetworkStudy.defaults()
    (watch,), (_, show) = shell.input_transformers_cleanup, shell.set_custom_exc.call_args.args
    exec("".join(watch(["# Parameters\n", f"{line}\n"])), namespace)
    with pytest.raises(ValueError, match=message) as error:
        parameters.read(namespace)
    show(shell, error.type, error.value, error.tb)
    shell.showtraceback.assert_called_once_with(exception_only=True)


def test_none_in_any_spelling_leaves_a_parameter_to_the_preset():
    values = {"workers": None, "dims": "none", "n": "NULL", "steps": "8"}
    assert Parameters(SyntheticStudy, " ".join(values)).values(values) == [None, (100,), 1000, 8]


def test_help_lists_every_parameter():
    text = pydoc.render_doc(hs.run_networks, renderer=pydoc.plaintext)
    for name, declaration in NetworkStudy.declared().items():
        assert f"{name}=" in text and declaration.description in text
    assert {"run_networks", "run_synthetic"} <= set(dir(hs))
