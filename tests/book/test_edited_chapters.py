"""A reader who edits a chapter's visible lists and sizes gets its figures, with the new values."""

import re

import pytest
from project import NOTEBOOKS

from heavystab import notebook as nb

pytestmark = pytest.mark.extended

FEWER_CHAINS = {"repeats = 12": "repeats = 1", "chains=500": "chains=10"}
ONE_PROBLEM = {"for _ in range(10)": "for _ in range(1)"}
# A chapter, its edits, and words that its figures must then carry.
EDITS = [
    ("07", FEWER_CHAINS | {"\nd = 5": "\nd = 10"}, ["η = 0.308"]),
    (
        "07",
        FEWER_CHAINS | {"\nb = 4": "\nb = 2", "0.5, 0.6, 0.7, 0.75, 0.8, 0.85, 0.9": "0.4, 0.7"},
        ["η = 0.267"],
    ),
    (
        "08",
        ONE_PROBLEM
        | {"(1.2, 1.5, 2)": "(1.7, 1.1)", '"momentum": {"momentum": 0.9},': ""}
        | {'"ridge": {"ridge": 0.2},': '"weak": {"ridge": 0.1}, "b": {"momentum": 0.5}, "c": {},'},
        ["α = 1.1", "weak"],
    ),
    (
        "09",
        {"(4, 1000)": "(4, 50, 1000)", ', "six points": (X, X_hat)': ""}
        | {"(0.05, 1.95, 20)": "(0.1, 1.9, 3)", "(0.2, 1, 17)": "(0.25, 0.85, 3)"}
        | {"10 ** np.arange(2, 6)": "[100, 400]"},
        ["after 50 steps", "n from 100 to 400"],
    ),
    (
        "appendix_e",
        {"(1, 300, 30_000)": "(2, 50)", "(1.1, 2, 19)": "(1.1, 1.8, 3)"}
        | {"np.arange(2, 13)": "np.arange(2, 4)", "(0.003, 10, 25)": "(0.1, 1, 2)"},
        ["m = 50", "at α = 1.8"],
    ),
    (
        "appendix_f",
        {"stretch = 40": "stretch = 7", "fixed_share = 0.1": "fixed_share = 0.3"}
        | {"nb.extremal(10, d=2)": "nb.extremal(3, d=1)"},
        ["rows 7 times", "ηL = 0.3"],
    ),
]


def words_in_figures(chapter, edits, monkeypatch):
    """Run a chapter with these edits and few samples, and return the text of all its figures."""
    (path,) = NOTEBOOKS.glob(f"{chapter}*.py")
    source = re.sub(r"(?m)^samples = \d\w*", "samples = 200", path.read_text())
    for old, new in edits.items():
        assert source.count(old) == 1, old
        source = source.replace(old, new)
    words = []

    def read(fig, *_):
        texts = fig.findobj(lambda artist: hasattr(artist, "get_text"))
        words.extend(text.get_text() for text in texts)

    def slide(fig, update, label, values, *_):
        words.extend(update(value) for value in (values[0], values[-1]))
        read(fig)

    monkeypatch.setattr(nb, "show", read)
    monkeypatch.setattr(nb, "slider", slide)
    exec(compile(source, path, "exec"), {})
    return "\n".join(words)


@pytest.mark.parametrize(("chapter", "edits", "expected"), EDITS, ids=[each[0] for each in EDITS])
def test_the_figures_follow_an_edit(chapter, edits, expected, monkeypatch):
    shown = words_in_figures(chapter, edits, monkeypatch)
    assert [words for words in expected if words not in shown] == []
