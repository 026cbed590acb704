"""The checks of the paper's claims, in files named for the parts of the paper.

A claim of the main text is checked with the appendix that proves it. Each file ends with its
``CLAIMS``, from which :mod:`heavystab.claims` makes the ledger's rows. The figures and Table 1 are
checked beside their studies.
"""
