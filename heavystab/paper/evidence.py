"""A claim of the paper, and the comparisons with the truth that test it."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass


@dataclass(frozen=True)
class Evidence:
    """A true value, the value that the paper prints for it, and whether the statement survives."""

    case: str
    exact: float
    printed: float
    holds: bool


Check = Callable[[], Iterable[Evidence]]


@dataclass(frozen=True)
class Claim:
    """A statement of the paper. Its verdict is computed from ``check`` and ``caveat``.

    Which of the two a test belongs to is our judgement. ``caveat`` tests a step of the proof, or a
    case without a hypothesis that the proof takes for granted. All else belongs to ``check``.
    """

    name: str
    page: int  # of the published PDF
    subject: str
    chapter: str
    check: Check
    caveat: Check | None = None
    section: str = ""  # its anchor in the chapter, unless a heading has the claim's own name

    @property
    def is_figure(self) -> bool:
        """Whether it is an experiment's result, which is reproduced and not proved."""
        return self.name.startswith("Figure")


def at_most(case: str, exact: float, printed: float) -> Evidence:
    """Test a printed upper bound, allowing for the error in the exact value."""
    holds = exact <= printed + 1e-8 * abs(printed)
    return Evidence(case, float(exact), float(printed), bool(holds))


def at_least(case: str, exact: float, printed: float) -> Evidence:
    """Test a printed lower bound, allowing for the error in the exact value."""
    holds = printed <= exact + 1e-8 * abs(exact)
    return Evidence(case, float(exact), float(printed), bool(holds))


def equal(case: str, exact: complex, printed: complex, within: float) -> Evidence:
    """Test a printed identity. Of complex values, the real parts are kept for display."""
    holds = abs(exact - printed) <= within
    return Evidence(case, float(exact.real), float(printed.real), bool(holds))
