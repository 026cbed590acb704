"""Declaring a parameter once: its name, default, check and help.

A notebook, the function that runs its study, and the manual's table all read these declarations.
"""

from collections.abc import Collection, Mapping
from dataclasses import MISSING, Field, dataclass, field, fields
from pathlib import Path
from typing import Any, Self

from heavystab.runs import typed


def setting(default: Any, check: typed.Check, help: str, *, left_out: Any = MISSING) -> Any:
    """Declare a field of a :class:`Settings`. ``help`` is one line of plain text.

    ``left_out`` is what a user who does not set it gets, if that is not ``default``.
    """
    left_out = default if left_out is MISSING else left_out
    return field(default=default, metadata={"check": check, "help": help, "left_out": left_out})


def by_preset(default: Any, check: typed.Check, help: str) -> Any:
    """Declare a field that a preset decides, unless the user sets it."""
    return setting(default, check, help, left_out=None)


@dataclass(frozen=True)
class Settings:
    """A frozen dataclass whose declared fields are checked, and coerced, whenever it is built."""

    def __post_init__(self) -> None:
        for name, declaration in declared(type(self)).items():
            value = getattr(self, name)
            if value is not declaration.default and not (isinstance(value, tuple) and not value):
                object.__setattr__(self, name, declaration.metadata["check"](name, value))

    @classmethod
    def given(cls, values: Mapping[str, Any]) -> dict[str, Any]:
        """Return those of the values that belong to this class, and are not None."""
        return {name: values[name] for name in declared(cls) if values.get(name) is not None}

    @classmethod
    def of(cls, values: Mapping[str, Any]) -> Self:
        """Build from the values that belong to this class, and ignore the others."""
        return cls(**cls.given(values))


@dataclass(frozen=True)
class Launch(Settings):
    """Where a sweep's results go, and who does its runs. None of this changes a result."""

    out: Path | None = setting(None, typed.folder, "the folder for results; None is under runs/")
    workers: int | None = setting(
        None, typed.whole(1, 1024), "processes; None is one for each core, or for each card"
    )
    scheduler: str | None = setting(
        None, typed.address, "a Dask scheduler to use in their place, such as tcp://127.0.0.1:8786"
    )


def declared(*classes: type[Settings]) -> dict[str, Field]:
    """Return the parameters that these classes declare, by name."""
    return {each.name: each for cls in classes for each in fields(cls) if "check" in each.metadata}


def refuse_unknown(names: Collection[str], known: Collection[str], taker: str) -> None:
    """Refuse a misspelt parameter, which would otherwise leave the default in force."""
    for name in names:
        if name not in known:
            raise ValueError(
                f"There is no parameter {name!r}.{typed.suggestion(name, known)} "
                f"{taker} takes {', '.join(known)}."
            )


def checked(name: str, value: Any, declaration: Field, optional: bool) -> Any:
    """Return one parameter's value. If it is optional, None may be spelt as text."""
    if optional and str(value).lower() in {"none", "null"}:
        return None
    return declaration.metadata["check"](name, value)


def read(parameters: Mapping[str, Any], *classes: type[Settings]) -> dict[str, Any]:
    """Return the checked value of every parameter of these classes, as a user gave or left it."""
    refuse_unknown(parameters, known := declared(*classes), "This study")
    left_out = {name: each.metadata["left_out"] for name, each in known.items()}
    return {
        name: checked(name, value, known[name], optional=left_out[name] is None)
        for name, value in (left_out | dict(parameters)).items()
    }
