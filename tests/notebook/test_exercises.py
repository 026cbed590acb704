import math

import numpy as np
import pandas as pd
import pytest

from heavystab.notebook.exercises import check, verdict


@pytest.mark.parametrize(
    ("answer", "key", "said"),
    [
        (2.01, 2, "Right."),
        (np.array([[1.99]]), 2, "Right."),
        (pd.Series([1e-9, math.inf]), [1e-9, math.inf], "Right."),
        (2.1, 2, "Not yet. Hint: Mind the α."),
        (math.nan, 2, "Not yet. Hint: Mind the α."),
        (0.0, 1e-12, "Not yet. Hint: Mind the α."),
        ((1, 3), [1, 2], "Not yet: 1 of 2 match. Hint: Mind the α."),
        (1, [1, 1], "Not yet: give a list of 2 numbers."),
        ([1, [1, 2]], [1, 1], "Not yet: give a list of 2 numbers."),
        ("two", 2, "Not yet: give one number."),
        (..., 2, "Not answered yet: put your result in place of the three dots."),
    ],
)
def test_the_verdict_says_what_is_wrong(answer, key, said):
    assert verdict(answer, key, within=0.02, hint="Mind the α.") == said


def test_a_whole_number_must_match_exactly():
    assert verdict(4020, 4020, hint="Count.") == "Right."
    assert verdict(4019, 4020, hint="Count.") == "Not yet. Hint: Count."


def test_an_exercise_is_checked_against_its_stored_key(capsys):
    check([1, 10**0.25], "1.2")
    check([1, 1], "1.2")
    right, wrong = capsys.readouterr().out.splitlines()
    assert right == "Right." and wrong.startswith("Not yet: 1 of 2 match. Hint: u·S")
