"""Checks that read a parameter as people type it: papermill gives ``0.1,0.2`` or ``no`` as text."""

import difflib
import math
import os
import re
from collections.abc import Callable, Collection
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from heavystab import _checks
from heavystab.readers.files import existing

Check = Callable[[str, Any], Any]  # takes a name and a value, and returns the value that was meant


def suggestion(word: str, choices: Collection[str]) -> str:
    """Return a sentence that names the nearest choice, if there is one."""
    close = difflib.get_close_matches(word.lower(), choices, n=1)
    return f" Did you mean {close[0]}?" if close else ""


def number(check: Check, most: float = math.inf) -> Check:
    """Read a number that passes a check, and is at most a limit."""

    def read(name: str, value: Any) -> Any:
        if isinstance(value, str):
            with suppress(ValueError):
                value = int(value) if value.strip().isdigit() else float(value)
        if (meant := check(name, value)) > most:
            _checks.refuse(name, value, f"at most {most:,}, its limit")
        return meant

    return read


def whole(least: int, most: float = math.inf) -> Check:
    """Read a whole number within limits."""
    return number(lambda name, value: _checks.count(name, value, least), most)


def several(read_one: Check, most: int = 1000) -> Check:
    """Read one or more values as a tuple, without repeats."""

    def read(name: str, value: Any) -> tuple[Any, ...]:
        items = value if isinstance(value, list | tuple | range | np.ndarray) else [value]
        if isinstance(value, str):
            items = re.findall(r"[^\s,;\[\]()]+", value)
        if not 0 < len(items) <= most:
            allowed = f"one number, or several (up to {most:,}) with commas between them"
            _checks.refuse(name, value, allowed)
        try:
            return tuple(dict.fromkeys(read_one(f"each of {name}", item) for item in items))
        except ValueError as error:
            if isinstance(value, str) and re.search(r"(?<![\d.])\d+,\d", value):
                hint = "A comma separates values, so write decimals with a point"
                raise ValueError(f"{error}. {hint}") from None
            raise

    return read


def one_of(*choices: str) -> Check:
    """Read a word, whatever its case and its hyphens."""

    def read(name: str, value: Any) -> str:
        word = re.sub(r"[\s_-]", "", str(value).lower())
        if word not in choices:
            raise ValueError(
                f"{name} must be one of {', '.join(choices)}, but got {value!r}."
                + suggestion(word, choices)
            )
        return word

    return read


def _path(name: str, value: Any, kind: str) -> str:
    if isinstance(value, float):  # 0.10 has already become 0.1
        _checks.refuse(name, value, f"text, not a number (with papermill, use -r {name} …)")
    if not isinstance(value, str | int | os.PathLike) or not str(value).strip():
        _checks.refuse(name, value, f"the path of a {kind}")
    return str(value)


def folder(name: str, value: Any) -> Path:
    """Read the path of a folder, which need not exist yet."""
    return Path(_path(name, value, "folder")).expanduser()


def file(name: str, value: Any) -> Path:
    """Read the path of something that exists."""
    return existing(_path(name, value, "file"))


def switch(name: str, value: Any) -> bool:
    """Read a yes or a no."""
    word = str(value).strip().lower()
    if word not in {"true", "yes", "on", "1", "false", "no", "off", "0"}:
        _checks.refuse(name, value, "true or false")
    return word in {"true", "yes", "on", "1"}


def address(name: str, value: Any) -> str:
    """Read the address of a Dask scheduler."""
    if not re.fullmatch(r"(\w+://)?\S+:\d+", text := str(value).strip()):
        _checks.refuse(name, value, "a Dask scheduler's address, such as tcp://127.0.0.1:8786")
    return text


def _share(name: str, value: Any) -> float:
    if not 0 <= (meant := _checks.real(name, value)) <= 1:
        _checks.refuse(name, value, "a share from 0 to 1, such as 0.99")
    return meant


positive, share, tail_index = number(_checks.positive), number(_share), number(_checks.tail_index)
