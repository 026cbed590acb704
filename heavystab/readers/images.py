"""A user's images, from an ``.npz`` with ``x_train``, ``y_train``, ``x_test`` and ``y_test``."""

import math
import re
import zipfile
import zlib
from pathlib import Path

import numpy as np

from heavystab.readers.files import PathLike, existing, read_array

MOST_BYTES = 8 * 10**9  # for one array; CIFAR in float64 takes 1.2e9
_NAMES = ("x_train", "y_train", "x_test", "y_test")
_HOW = "np.savez(path, x_train=…, y_train=…, x_test=…, y_test=…)"


def read_images(path: PathLike) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Return the four arrays: images as (n, channels, height, width), and labels from 0 upwards."""
    arrays = _arrays(existing(path))
    x_train, x_test = (_pixels(name, arrays[name]) for name in ("x_train", "x_test"))
    if x_train.shape[1:] != x_test.shape[1:]:
        raise ValueError(
            f"x_train has shape {arrays['x_train'].shape} and x_test {arrays['x_test'].shape}: "
            "give their images one size"
        )
    if (x_train.dtype == np.uint8) != (x_test.dtype == np.uint8):
        x_train, x_test = x_train.astype(np.float32), x_test.astype(np.float32)
    spans = sorted(float(x.max()) - float(x.min()) for x in (x_train, x_test))
    if spans[1] == 0 or spans[1] > 100 * spans[0]:
        raise ValueError(
            f"x_train runs from {x_train.min():g} to {x_train.max():g}, and x_test from "
            f"{x_test.min():g} to {x_test.max():g}: give both images that vary, on one scale"
        )
    y_train = _labels("y_train", arrays["y_train"], len(x_train))
    y_test = _labels("y_test", arrays["y_test"], len(x_test))
    classes, codes = np.unique(np.concatenate([y_train, y_test]), return_inverse=True)
    train, test = codes[: len(y_train)], codes[len(y_train) :]
    if not 2 <= len(np.unique(train)) <= len(train) / 2:
        raise ValueError(
            f"y_train has {len(np.unique(train))} different labels for {len(train)} images. "
            "Classification needs at least two classes, with several images in each"
        )
    if not np.isin(test, train).any():
        raise ValueError(
            f"No label in y_test, such as {classes[test[0]].item()!r}, occurs in y_train, which "
            f"has {classes[train[0]].item()!r}: name the classes alike in both"
        )
    return x_train, train.astype(np.int64), x_test, test.astype(np.int64)


def _is_usual(member: str) -> bool:
    return member.lower().removesuffix(".npy") in _NAMES


def _role(member: str) -> str:
    """Return the usual name for an array called ``train_images``, ``testY`` or the like."""
    name = member.lower().removesuffix(".npy")
    kind, part = re.sub(r"train(ing)?|test|[_-]", "", name), "test" if "test" in name else "train"
    for role, words in (("x", "x|images?|imgs?|data|inputs?"), ("y", "y|labels?|targets?")):
        if part in name and re.fullmatch(words, kind):
            return f"{role}_{part}"
    return name


def _arrays(path: Path) -> dict[str, np.ndarray]:
    try:
        with zipfile.ZipFile(path) as archive:
            members = {_role(name): name for name in sorted(archive.namelist(), key=_is_usual)}
            if missing := [name for name in _NAMES if name not in members]:
                held = ", ".join(name[:-4] for name in archive.namelist()[:10]) or "nothing"
                raise ValueError(
                    f"{path.name} lacks {', '.join(missing)}. It holds {held}. Save it with {_HOW}"
                )
            arrays = {}
            for name in _NAMES:
                with archive.open(members[name]) as stream:
                    arrays[name] = read_array(stream, f"{name} in {path.name}", MOST_BYTES)
            return arrays
    except (zipfile.BadZipFile, zlib.error, IsADirectoryError):
        raise ValueError(f"{path.name} is not a whole .npz file. Save it with {_HOW}") from None


def _pixels(name: str, x: np.ndarray) -> np.ndarray:
    if x.dtype.kind not in "biuf" or not 2 <= x.ndim <= 4 or not x.size:
        raise ValueError(
            f"{name} has shape {x.shape} and type {x.dtype}. It must hold numbers, with one image "
            "in each row: (n, height, width), or the same with channels first or last"
        )
    if x.ndim == 2:  # flattened: a square if it can be, else one long row of pixels
        side = math.isqrt(x.shape[1])
        x = x.reshape(len(x), side if side**2 == x.shape[1] else 1, -1)
    if x.ndim == 3:
        x = x[:, None]
    elif x.shape[3] < x.shape[1]:  # the channels are at the shorter end
        x = x.transpose(0, 3, 1, 2)
    if x.dtype == np.uint8:
        return np.ascontiguousarray(x)
    with np.errstate(over="ignore"):
        x = np.ascontiguousarray(x, dtype=np.float32)
    if not (finite := np.isfinite(x).all(axis=(1, 2, 3))).all():
        raise ValueError(
            f"{name} has NaN or infinite pixels in {np.sum(~finite)} images, the first at index "
            f"{finite.argmin()}: drop or fill them"
        )
    return x


def _labels(name: str, y: np.ndarray, images: int) -> np.ndarray:
    if y.size == images:
        y = y.reshape(-1)
    elif y.ndim == 2 and y.dtype.kind in "biuf" and np.all((y == 0) | (y == 1)):
        y = y.argmax(axis=1) if np.all(y.sum(axis=1) == 1) else y
    if y.shape != (images,):
        raise ValueError(
            f"{name} has shape {y.shape}, for {images} images: give one label for each, "
            "or one-hot rows"
        )
    if y.dtype.kind == "f" and not np.isfinite(y).all():
        first = np.isfinite(y).argmin()
        raise ValueError(f"{name} has no label at index {first}: fill it in, or drop that image")
    return np.char.decode(y, errors="replace") if y.dtype.kind == "S" else y
