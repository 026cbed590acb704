"""Declaring a parameter once, with its type, default, limits and help line.

pydantic does the parsing and the checking. This file adds the spellings that people type into
papermill, such as ``0.1,0.2``, ``FCN-6``, ``1e5`` and ``none``, and words the errors.
"""

import difflib
import inspect
import os
import re
import reprlib
from collections.abc import Callable, Collection
from pathlib import Path
from typing import Annotated, Any, Self, TypeVar

import numpy as np
from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
    ValidationInfo,
)

from heavystab import _checks
from heavystab.readers.files import existing

T = TypeVar("T")

_MOST_ITEMS = 1000


def _number(value: Any) -> Any:
    """Read 1e5 as a whole number, and keep pydantic from reading True as 1."""
    if isinstance(value, bool):
        return str(value)
    if isinstance(value, str) and re.fullmatch(r"[\d.]+e\+?\d+", value.strip().lower()):
        value = float(value)
    if isinstance(value, float) and value.is_integer():
        return int(value)
    return value


def _items(value: Any) -> list[Any]:
    if isinstance(value, str):
        return re.findall(r"[^\s,;\[\]()]+", value)
    if isinstance(value, list | tuple | range | np.ndarray):
        return list(value[: _MOST_ITEMS + 1])  # enough to refuse it, without unrolling a range
    return [value]


def _without_repeats(values: tuple[T, ...]) -> tuple[T, ...]:
    return tuple(dict.fromkeys(values))


def plain_word(value: Any) -> str:
    """Return a word without its capitals, spaces and hyphens."""
    return re.sub(r"[\s_-]", "", str(value).lower())


def _path(value: Any, info: ValidationInfo) -> Path:
    name = str(info.field_name)
    if isinstance(value, float):  # 0.10 has already become 0.1
        _checks.refuse(name, value, f"text, not a number (with papermill, use -r {name} …)")
    if not isinstance(value, str | int | os.PathLike) or not str(value).strip():
        _checks.refuse(name, value, "the path of a folder or a file")
    return Path(str(value)).expanduser()


Whole = Annotated[int, BeforeValidator(_number)]
Number = Annotated[float, BeforeValidator(_number)]
Positive = Annotated[Number, Field(gt=0)]
Share = Annotated[Number, Field(ge=0, le=1)]
TailIndex = Annotated[Number, Field(ge=0.001, le=2)]
Choice = Annotated[T, BeforeValidator(plain_word)]
Folder = Annotated[Path, BeforeValidator(_path)]
ExistingPath = Annotated[Folder, AfterValidator(existing)]
Several = Annotated[
    tuple[T, ...],
    Field(min_length=1, max_length=_MOST_ITEMS),
    BeforeValidator(_items),
    AfterValidator(_without_repeats),
]

# What a value must be, for each of pydantic's kinds of error.
_SEVERAL = f"one number, or several (up to {_MOST_ITEMS:,}) with commas between them"
_ALLOWED = {
    "greater_than": "a finite number above {gt:,g}",
    "greater_than_equal": "at least {ge:,.13g}",
    "less_than": "below {lt:,g}",
    "less_than_equal": "at most {le:,.13g}, its limit",
    "too_short": _SEVERAL,
    "too_long": _SEVERAL,
    "finite": "a finite number",
    "float": "a finite number",
    "int": "a whole number",
    "bool": "true or false",
    "string": "text",
}


def setting(default: Any, help_line: str, **limits: Any) -> Any:
    """Declare a parameter. ``limits`` are pydantic's, such as ``ge`` and ``le``.

    ``default`` may be a function of the parameters declared before, such as :func:`by_preset`.
    """
    if callable(default):
        return Field(default_factory=default, description=help_line, **limits)
    return Field(default, description=help_line, **limits)


def by_preset(presets: dict[str, dict[str, Any]], name: str) -> Callable[[dict[str, Any]], Any]:
    """Return a default that the parameter ``preset`` chooses."""
    return lambda earlier: presets[earlier["preset"]][name]


class Settings(BaseModel):
    """Parameters, which never change. Building them checks them, and does no other work."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False, arbitrary_types_allowed=True)

    def __init__(self, **values: Any) -> None:
        refuse_unknown(values, self.declared(), "This study")
        given = {name: value for name, value in values.items() if not self._left_out(name, value)}
        try:
            super().__init__(**given)
        except ValidationError as error:
            raise ValueError(_in_words(error, given)) from None
        self.check()

    @classmethod
    def declared(cls) -> dict[str, Any]:
        """Return each parameter's declaration, with the class's own before those it inherits."""
        names = [name for base in cls.__mro__ for name in inspect.get_annotations(base)]
        return {name: cls.model_fields[name] for name in names if name in cls.model_fields}

    @classmethod
    def defaults(cls) -> dict[str, Any]:
        """Return the default that a user sees. None leaves the value to the study or its preset."""
        return {
            name: None if declaration.default_factory else declaration.default
            for name, declaration in cls.declared().items()
        }

    @classmethod
    def _left_out(cls, name: str, value: Any) -> bool:
        """Say whether a value asks for a default of None, which may be spelt as text."""
        spelt = isinstance(value, str) and value.lower() in {"none", "null"}
        return (value is None or spelt) and cls.defaults()[name] is None

    def check(self) -> None:
        """Refuse values that are each allowed, but do not go together."""

    def given(self) -> dict[str, Any]:
        """Return the parameters that the user set to something other than their default."""
        return {
            name: getattr(self, name)
            for name, default in self.defaults().items()
            if name in self.model_fields_set and (default is None or getattr(self, name) != default)
        }

    def replace(self, **changes: Any) -> Self:
        """Return these settings with some changes, checked afresh."""
        return type(self)(**self.given() | changes)


def suggestion(word: str, choices: Collection[str]) -> str:
    """Return a sentence that names the nearest choice, if there is one."""
    close = difflib.get_close_matches(word.lower(), choices, n=1)
    return f" Did you mean {close[0]}?" if close else ""


def refuse_unknown(names: Collection[str], known: Collection[str], taker: str) -> None:
    """Refuse a misspelt parameter, which would otherwise leave the default in force."""
    for name in names:
        if name not in known:
            raise ValueError(
                f"There is no parameter {name!r}.{suggestion(name, known)} "
                f"{taker} takes {', '.join(known)}."
            )


def _in_words(error: ValidationError, given: dict[str, Any]) -> str:
    """Say which parameter is wrong, what it must be, and what it was."""
    fault = error.errors()[0]
    kind = fault["type"]
    context = fault.get("ctx", {})
    if kind == "value_error":
        return str(context["error"])

    name = str(fault["loc"][0])
    typed = given[name]
    if kind == "literal_error":
        choices = re.findall(r"'(\w+)'", context["expected"])
        hint = suggestion(plain_word(typed), choices)
        return f"{name} must be one of {', '.join(choices)}, but got {typed!r}.{hint}"

    allowed = _ALLOWED.get(kind) or _ALLOWED[kind.partition("_")[0]]
    allowed = allowed.format(**context)
    if len(fault["loc"]) == 1:
        return f"{name} must be {allowed}, but got {reprlib.repr(typed)}"

    item = _items(typed)[int(fault["loc"][1])]
    message = f"each of {name} must be {allowed}, but got {reprlib.repr(item)}"
    if isinstance(typed, str) and re.search(r"(?<![\d.])\d+,\d", typed):
        message += ". A comma separates values, so write decimals with a point"
    return message
