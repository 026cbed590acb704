"""Argument checks. Each error names the argument, its value and what is allowed."""

import math
import numbers
import reprlib
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NoReturn

import numpy as np
from numpy.typing import ArrayLike, NDArray

Array = NDArray[np.float64]
Seed = int | np.random.SeedSequence | np.random.Generator | None

_MOST_ENTRIES = 2 * 10**9  # 16 GB
_LEAST_ALPHA = 0.001  # below it, most draws are 0 or infinite as floats
_NOT_IN_THE_LIGHT_INSTALL = ("mlxtend", "numba", "torch", "torchvision")


def refuse(name: str, value: object, allowed: str) -> NoReturn:
    """Raise the ValueError for a bad argument."""
    shown = value.item() if isinstance(value, np.generic) else value
    raise ValueError(f"{name} must be {allowed}, but got {reprlib.repr(shown)}") from None


@contextmanager
def full_install(what: str) -> Iterator[None]:
    """Give the remedy if the block imports a package that the light install lacks."""
    try:
        yield
    except ModuleNotFoundError as error:
        if error.name not in _NOT_IN_THE_LIGHT_INSTALL:
            raise
        raise ModuleNotFoundError(
            f"{what} needs the full install, because the light one lacks {error.name}. "
            "In heavystab's folder, run `make install`, and then use the Python in .venv.",
            name=error.name,
        ) from None


def at_most(name: str, value: float, most: int, remedy: str) -> None:
    """Refuse a size above its limit."""
    if value > most:
        shown = reprlib.repr(value)
        raise ValueError(f"{name} must be at most {most:,}, but got {shown}. {remedy}")


def moderate(name: str, values: float | Array, orders: int) -> None:
    """Refuse values unless the largest in size is 0, or between 10^-orders and 10^orders."""
    size = max(float(np.max(values)), -float(np.min(values)))
    if size and not 10.0**-orders <= size <= 10.0**orders:
        raise ValueError(
            f"{name} must be between 1e-{orders} and 1e{orders} in size, to stay clear of the "
            f"limits of floating point, but got {size:.3g}: rescale the problem"
        )


def is_tensor(value: object) -> bool:
    """Say whether a value is a torch tensor, without importing torch."""
    torch = sys.modules.get("torch")
    return torch is not None and isinstance(value, torch.Tensor)


def without_tensors(value: Any) -> Any:
    """Turn a tensor, or those in a list, into arrays. NumPy alone fails on bfloat16 or grad."""
    if is_tensor(value):
        tensor = value.detach().cpu()
        tensor = tensor.dequantize() if tensor.is_quantized else tensor.to_dense()
        if not tensor.is_complex():  # a complex tensor stays so, and the caller refuses it
            tensor = tensor.double()
        return tensor.numpy(force=True)
    if isinstance(value, list | tuple):
        kinds = set(map(type, value))
        if not kinds <= {float, int}:  # a long list of plain numbers is not worth copying
            return [without_tensors(each) for each in value]
    return value


def _as_float(value: Any) -> float:
    """Return a real number as a float, and anything else as NaN, which fails every comparison."""
    if (isinstance(value, np.ndarray) or is_tensor(value)) and value.ndim == 0:
        value = value.item()
    if isinstance(value, bool) or not isinstance(value, numbers.Real):
        return math.nan
    try:
        return float(value)
    except OverflowError:
        return math.nan


def is_infinity(value: object) -> bool:
    """Say whether a value is the single number +∞."""
    return _as_float(value) == math.inf


def real(name: str, value: object) -> float:
    """Return a finite number."""
    number = _as_float(value)
    if not math.isfinite(number):
        refuse(name, value, "a finite number")
    return number


def positive(name: str, value: object) -> float:
    """Return a finite number above zero."""
    number = _as_float(value)
    if not 0 < number < math.inf:
        refuse(name, value, "a finite number above 0")
    return number


def non_negative(name: str, value: object) -> float:
    """Return a finite number that is zero or more."""
    number = _as_float(value)
    if not 0 <= number < math.inf:
        refuse(name, value, "a finite number of at least 0")
    return number


def tail_index(name: str, value: object) -> float:
    """Return a tail index."""
    number = _as_float(value)
    if not 0 < number <= 2:
        refuse(name, value, "a number in (0, 2]")
    if number < _LEAST_ALPHA:
        refuse(name, value, f"at least {_LEAST_ALPHA}, for its law to fit in floating point")
    return number


def count(name: str, value: Any, least: int = 0) -> int:
    """Return a whole number. A float such as 1e5 is accepted."""
    number = _as_float(value)
    if not (number.is_integer() and number >= least):
        refuse(name, value, f"a whole number of at least {least}")
    return int(without_tensors(value))


def generator(rng: Seed) -> np.random.Generator:
    """Return the generator for a seed, or the given generator itself."""
    try:
        return np.random.default_rng(rng)
    except (TypeError, ValueError):
        refuse("rng", rng, "None, a whole number of at least 0, or a NumPy Generator")


def array(name: str, value: ArrayLike) -> Array:
    """Return finite float64 values from an array, a tensor, a list or a DataFrame."""
    if hasattr(value, "shape"):
        entries = math.prod(value.shape)
        at_most(f"the size of {name}", entries, _MOST_ENTRIES, "Use fewer rows")
    if isinstance(value, np.ma.MaskedArray) and value.mask.any():
        raise ValueError(f"{name} has masked entries, which would be read: drop or fill them")
    try:
        raw = np.asarray(without_tensors(value))
        is_float = "float" in raw.dtype.name  # JAX's bfloat16 has no standard kind
        if not (is_float or raw.dtype.kind in "biuO"):
            raise TypeError
        values = raw.astype(np.float64, copy=False)
    except (TypeError, ValueError, OverflowError):
        refuse(name, value, "real numbers, in rows of equal length")
    finite = np.isfinite(values)
    if not finite.all():
        first = np.argwhere(np.atleast_1d(~finite))[0].tolist()
        raise ValueError(
            f"{name} must be finite, but {np.count_nonzero(~finite)} of its entries are NaN or "
            f"infinite, the first at index {first}: drop or fill them"
        )
    return values


def column_names(value: object) -> list[str]:
    """Return the names of a DataFrame's columns. Other arrays have none."""
    return [str(column) for column in getattr(value, "columns", [])]


def same_order(name: str, value: Any, columns: list[str]) -> None:
    """Refuse a DataFrame, or a Series for one row, that has any of ``columns`` in another place."""
    if not columns:
        return
    given = column_names(value)
    if not given and hasattr(value, "keys"):
        given = list(map(str, value.keys()))
    if len(given) != len(columns):
        return
    for found, expected in zip(given, columns, strict=True):
        if found != expected and found in columns:
            raise ValueError(
                f"The columns of {name} are {reprlib.repr(given)}, but those of the training rows "
                f"are {reprlib.repr(columns)}: put them in the same order, as with frame[X.columns]"
            )


def matrix(name: str, value: ArrayLike) -> Array:
    """Return an (n, d) data matrix. A flat array is one column."""
    values = array(name, value)
    if values.ndim > 2 or values.size == 0:
        refuse(f"the shape of {name}", values.shape, "(n, d) with at least one row and one column")
    return values if values.ndim == 2 else values.reshape(-1, 1)


def vector(name: str, value: ArrayLike | None, length: int) -> Array:
    """Return ``length`` values. None stands for zeros, and one number for copies of itself."""
    values = array(name, 0.0 if value is None else value)
    if values.shape not in {(), (length,), (length, 1)}:
        refuse(f"the shape of {name}", values.shape, f"({length},)")
    return np.broadcast_to(values.reshape(-1), (length,))


def points(name: str, value: ArrayLike, dim: int) -> tuple[Array, bool]:
    """Return an (m, dim) array, and whether the caller gave a single point."""
    values = array(name, value)
    if values.ndim <= 1 and values.size == dim:
        return values.reshape(1, dim), True
    if values.ndim == 1 and dim == 1:
        return values[:, None], False
    if values.ndim != 2 or values.shape[1] != dim:
        refuse(f"the shape of {name}", values.shape, f"({dim},) or (m, {dim}), like the rows of X")
    return values, False
