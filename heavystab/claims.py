"""The ledger: a verdict on each claim, computed from its checks.

``import heavystab`` imports this module. The checks and pandas are slow to import, so they are
imported in the functions that use them.
"""

import math
import re
from functools import cache
from typing import TYPE_CHECKING, Any

from heavystab.paper.evidence import Claim, Evidence

if TYPE_CHECKING:
    import pandas as pd


def claims() -> list[Claim]:
    """Return the paper's statements in the order of their pages, and then its figures."""
    from heavystab.paper.checks import (
        appendices_a_to_c,
        appendices_d_to_g,
        appendices_h_and_i,
        section_2,
    )
    from heavystab.studies.networks import claims as networks
    from heavystab.studies.synthetic import claims as synthetic

    found = [
        *section_2.CLAIMS,
        *appendices_a_to_c.CLAIMS,
        *appendices_d_to_g.CLAIMS,
        *appendices_h_and_i.CLAIMS,
        *synthetic.CLAIMS,
        *networks.CLAIMS,
    ]
    return sorted(found, key=lambda claim: (claim.is_figure, claim.page))


def _verdict(claim: Claim, of_check: list[Evidence], of_caveat: list[Evidence]) -> str:
    """Apply the rule that the book's errata state."""
    passed = [evidence.holds for evidence in of_check]
    if claim.is_figure:
        if all(passed):
            return "reproduced"
        return "reproduced in part" if any(passed) else "not reproduced"
    if not all(passed):
        return "false as printed"
    if all(evidence.holds for evidence in of_caveat):
        return "holds"
    return "holds, with a caveat"


def _anchor(heading: str) -> str:
    """Return the anchor that the book gives a heading: "theorem-4ii" for "Theorem 4(ii)"."""
    return re.sub("[()]", "", heading).lower().replace(" ", "-")


@cache
def judge(claim: Claim) -> dict[str, Any]:
    """Run a claim's checks, and return its row of the ledger."""
    of_check = list(claim.check())
    of_caveat = list(claim.caveat()) if claim.caveat else []
    comparisons = of_check + of_caveat
    failures = [evidence for evidence in comparisons if not evidence.holds]
    return {
        "claim": claim.name,
        "verdict": _verdict(claim, of_check, of_caveat),
        "chapter": claim.chapter,
        "section": claim.section or _anchor(claim.name),
        "subject": claim.subject,
        "checks": len(comparisons),
        "failures": len(failures),
        "counterexample": failures[0].case if failures else "",
        "exact": failures[0].exact if failures else math.nan,
        "printed": failures[0].printed if failures else math.nan,
        "page": claim.page,
    }


def ledger() -> "pd.DataFrame":
    """Check each numbered claim of the paper, and return a row for each. It takes some seconds.

    Returns
    -------
    pandas.DataFrame
        ``claim`` is a name such as "Lemma 13", ``page`` its page in the published PDF, and
        ``subject`` what it is about. ``verdict`` is "holds", "holds, with a caveat", "false as
        printed", "reproduced", "reproduced in part" or "not reproduced", by the rule in the book's
        errata. Figure 2 is judged from full-size runs that are stored with the package.
        ``chapter`` and ``section`` locate the discussion.
        ``checks`` and ``failures`` count comparisons, which can refute but never prove.
        ``counterexample``, ``exact`` and ``printed`` describe the first that failed.
    """
    import pandas as pd

    return pd.DataFrame([judge(claim) for claim in claims()])
