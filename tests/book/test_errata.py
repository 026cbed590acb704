"""A paper can cite an entry of the errata by its number."""

import re

import nbformat
import pytest
from chapters import printed
from project import NOTEBOOKS

import heavystab as hs

# The first claim of each entry in release 0.2.0. Papers cite these numbers, so none may change.
RELEASED = {
    "E1": "Lemma 13",
    "E2": "Remark 14",
    "E3": "Lemma 15",
    "E4": "Lemma 17",
    "E5": "Lemma 21",
    "E6": "Theorem 4(i)",
    "E7": "Theorem 6",
    "E8": "Theorem 18(ii), threshold",
    "E9": "Section 2(iii)",
    "E10": "Table 1",
    "E11": "Figure 1",
    "E12": "Figure 2",
    "C1": "Theorem 4(ii)",
    "C2": "Remark 8",
    "C3": "Lemma 9",
    "C4": "Lemma 12",
    "C5": "Lemma 20",
    "C6": "Theorem 4(iii)",
}


def headings():
    return re.findall(r"^# ### (.*)", (NOTEBOOKS / "errata.py").read_text(), re.MULTILINE)


def numbers_by_claim():
    """Read the headings, which look like "E3: Lemma 15 and Corollary 16"."""
    numbers = {}
    for heading in headings():
        number, _, title = heading.partition(": ")
        for claim in re.split(r" and |, (?=[A-Z])", title):
            assert claim not in numbers, f"{claim} has two entries"
            numbers[claim] = number
    return numbers


def test_every_entry_has_a_number_and_the_numbers_are_consecutive():
    numbers = [heading.partition(": ")[0] for heading in headings()]
    corrections = sum(number.startswith("E") for number in numbers)
    expected = [f"E{k + 1}" for k in range(corrections)]
    expected += [f"C{k + 1}" for k in range(len(numbers) - corrections)]
    assert numbers == expected


def test_a_released_number_keeps_its_claim():
    numbers = numbers_by_claim()
    assert {numbers.get(claim): claim for claim in RELEASED.values()} == RELEASED


def ledger_rows():
    """The claim, its chapter, the entry's number and the entry's address, for each entry's row."""
    text = "\n".join(printed(nbformat.read(NOTEBOOKS / "errata.ipynb", as_version=4)))
    row = r"^\| \[(.*?)\]\((\w+)\S* \| \[(\w+)\]\((\S+)\) \|"
    return re.findall(row, text, re.MULTILINE)


def test_the_ledgers_table_links_each_claim_that_has_an_entry_to_that_entry():
    assert {claim: number for claim, _, number, _ in ledger_rows()} == numbers_by_claim()
    for _, _, number, address in ledger_rows():
        assert address.startswith(f"errata.ipynb#{number}:")


def test_an_appendix_links_to_the_entries_of_its_claims():
    for claim, chapter, _, address in ledger_rows():
        if chapter.startswith("appendix"):
            assert f"]({address})" in (NOTEBOOKS / f"{chapter}.py").read_text(), claim


def test_the_citation_names_this_release():
    text = "\n".join(printed(nbformat.read(NOTEBOOKS / "errata.ipynb", as_version=4)))
    assert f"release {hs.__version__}." in text


@pytest.mark.slow
def test_the_numbered_entries_are_the_faults_that_the_ledger_finds(ledger):
    verdicts = ledger["verdict"]
    numbers = numbers_by_claim()
    corrected = {claim for claim, number in numbers.items() if number.startswith("E")}
    figures = {claim for claim in corrected if claim.startswith("Figure")}
    assert corrected - figures == set(verdicts.index[verdicts == "false as printed"])
    assert set(numbers) - corrected == set(verdicts.index[verdicts == "holds, with a caveat"])
