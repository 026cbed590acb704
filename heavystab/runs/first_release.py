"""The results in a folder of release 0.1.0, which kept no list of them."""

from pathlib import Path

_NOTE = "records/README.txt"
_NOTE_TEXT = b"One record for each finished run. Delete one to redo its run.\n"
# What each chapter wrote besides results.csv: its other tables, and its figures.
_WRITTEN = {
    "03_synthetic": (
        ["best_alpha", "v_shape"],
        ["figure1", "figure3", "figure1_abs", "figure3_abs", "best_alpha", "v_shape"],
    ),
    "04_nets": ([], ["figure2"]),
    "05_your_data": (["rows", "splits"], ["stability"]),
    "06_your_model": (["skipped"], ["layers", "tails"]),
}


def written_by(command: str) -> list[str]:
    """Name the files that a command wrote."""
    names = ["results.csv"]
    for chapter, (tables, figures) in _WRITTEN.items():
        if f"notebooks/{chapter}.ipynb" in command:
            names += [f"{name}.csv" for name in tables]
            names += [f"{name}.{kind}" for name in figures for kind in ("png", "pdf")]
    return names


def without_manifest(folder: Path) -> list[str]:
    """Name the files of chapter 5 or 6, which left a whole set and a note, but no manifest."""
    for chapter in ("05_your_data", "06_your_model"):
        names = written_by(f"notebooks/{chapter}.ipynb")
        if _has_note(folder) and all((folder / name).is_file() for name in names):
            return names
    return []


def remove_note(folder: Path) -> None:
    """Delete the old note, so that the folder is never again taken for one of 0.1.0."""
    if _has_note(folder):
        (folder / _NOTE).unlink()


def _has_note(folder: Path) -> bool:
    return (folder / _NOTE).is_file() and (folder / _NOTE).read_bytes() == _NOTE_TEXT
