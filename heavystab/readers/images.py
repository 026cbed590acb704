"""A user's images.

An ``.npz`` holds ``x_train``, ``y_train``, ``x_test`` and ``y_test``. An image is grey, is a
flattened square, or has up to four channels at one end. Otherwise the file must name its
``channel_axis``. Both sets have one shape, one scale and the same classes. Anything else is
refused.
"""

import math
import re
import zipfile
import zlib
from pathlib import Path

import numpy as np

from heavystab import _checks
from heavystab.readers.files import PathLike, existing, read_array

MOST_BYTES = 8 * 10**9  # for one array; CIFAR in float64 takes 1.2e9
_X = "(x|images?|imgs?|data|inputs?)"
_Y = "(y|labels?|targets?)"
_SPELLINGS = {  # in lower case, and without underscores
    "x_train": f"{_X}train(ing)?|train(ing)?{_X}",
    "y_train": f"{_Y}train(ing)?|train(ing)?{_Y}",
    "x_test": f"{_X}test|test{_X}",
    "y_test": f"{_Y}test|test{_Y}",
}
_HOW = "Save it with np.savez(path, x_train=…, y_train=…, x_test=…, y_test=…)"
_DISAGREE = "The training and test sets disagree"
_FEW_CHANNELS = 4
_IMAGES_SEEN = 2000


def read_images(path: PathLike) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Return the four arrays: images as (n, channels, height, width), and labels from 0 upwards."""
    arrays = _arrays(existing(path))
    axis = arrays["channel_axis"].tolist() if "channel_axis" in arrays else None
    if axis not in (None, 1, 3, -1):
        _checks.refuse("channel_axis", axis, "1 for channels first, or -1 for channels last")
    x_train = _pixels("x_train", arrays["x_train"], axis)
    x_test = _pixels("x_test", arrays["x_test"], axis)
    if x_train.shape[1:] != x_test.shape[1:]:
        shapes = f"x_train has shape {arrays['x_train'].shape} and x_test {arrays['x_test'].shape}"
        raise ValueError(f"{shapes}: give their images one size")
    if x_train.dtype != x_test.dtype:
        x_train = x_train.astype(np.float32)
        x_test = x_test.astype(np.float32)

    train_labels, train_width = _labels("y_train", arrays["y_train"], len(x_train))
    test_labels, test_width = _labels("y_test", arrays["y_test"], len(x_test))
    if train_width != test_width:
        raise ValueError(
            f"{_DISAGREE}. y_train has shape {arrays['y_train'].shape} and y_test "
            f"{arrays['y_test'].shape}: save both as labels, or as one-hot rows of one width"
        )
    y_train, y_test = _numbered(train_labels, test_labels)
    _require_one_scale(x_train, np.isin(y_train, y_test), x_test)
    return x_train, y_train, x_test, y_test


def _arrays(path: Path) -> dict[str, np.ndarray]:
    """Return the four arrays under their usual names, and ``channel_axis`` if it is there."""
    arrays = {}
    try:
        with zipfile.ZipFile(path) as archive:
            held = [member.removesuffix(".npy") for member in archive.namelist()]
            members = {role: _member(role, held, path.name) for role in _SPELLINGS}
            if "channel_axis" in held:
                members["channel_axis"] = "channel_axis"
            for role, member in members.items():
                with archive.open(f"{member}.npy") as stream:
                    arrays[role] = read_array(stream, f"{role} in {path.name}", MOST_BYTES)
    except (zipfile.BadZipFile, zlib.error, IsADirectoryError, KeyError):
        raise ValueError(f"{path.name} is not a whole .npz file. {_HOW}") from None
    return arrays


def _member(role: str, held: list[str], file: str) -> str:
    if role in held:
        return role
    found = [
        name for name in held if re.fullmatch(_SPELLINGS[role], re.sub("[_-]", "", name.lower()))
    ]
    if len(found) != 1:
        raise ValueError(f"{file} needs one {role}, and holds {', '.join(held[:10])}. {_HOW}")
    return found[0]


def _pixels(name: str, x: np.ndarray, axis: int | None) -> np.ndarray:
    shapes = "(n, height, width), or the same with channels first or last"
    if x.dtype.kind not in "biuf" or not 2 <= x.ndim <= 4 or not x.size:
        raise ValueError(
            f"{name} has shape {x.shape} and type {x.dtype}: save numbers, as {shapes}"
        )
    if x.ndim == 2:
        side = math.isqrt(x.shape[1])
        if side**2 != x.shape[1]:
            raise ValueError(
                f"{name} has rows of {x.shape[1]:,} numbers, which are no flattened squares: take "
                f"out any column of labels, and reshape it to {shapes}"
            )
        x = x.reshape(len(x), side, side)
    if x.ndim == 3:
        if min(x.shape[1:]) <= _FEW_CHANNELS < max(x.shape[1:]):
            raise ValueError(f"{name} has shape {x.shape}, so it may be flattened: save {shapes}")
        x = x[:, None]
    else:
        ends = [axis] if axis else [end for end in (1, -1) if x.shape[end] <= _FEW_CHANNELS]
        if len(ends) != 1:
            raise ValueError(
                f"{name} has shape {x.shape}, so which axis holds its channels? Add channel_axis=1 "
                "to np.savez for channels first, or channel_axis=-1 for channels last"
            )
        x = np.moveaxis(x, int(ends[0]), 1)

    with np.errstate(over="ignore"):
        x = np.ascontiguousarray(x, np.uint8 if x.dtype == np.uint8 else np.float32)
    finite = np.isfinite(x).all(axis=(1, 2, 3))
    if not finite.all():
        raise ValueError(
            f"{name} has NaN or infinite pixels in {np.sum(~finite)} images, the first at index "
            f"{finite.argmin()}: drop or fill them"
        )
    return x


def _labels(name: str, y: np.ndarray, images: int) -> tuple[np.ndarray, int]:
    """Return one label for each image, and how many numbers stood for each."""
    if y.dtype.kind == "f" and not np.isfinite(y).all():
        raise ValueError(f"{name} holds NaN: fill in each label, or drop its image")
    if y.size == images:
        labels = np.char.decode(y, errors="replace") if y.dtype.kind == "S" else y
        return labels.reshape(-1), 1
    if y.ndim == 2 and len(y) == images and np.isin(y, (0, 1)).all() and np.all(y.sum(axis=1) == 1):
        return y.argmax(axis=1), y.shape[1]
    raise ValueError(
        f"{name} has shape {y.shape}, for {images} images: give one label for each, or one-hot rows"
    )


def _numbered(train_labels: np.ndarray, test_labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return both sets of labels as whole numbers from 0 upwards."""
    classes, codes = np.unique(np.concatenate([train_labels, test_labels]), return_inverse=True)
    train, test = np.split(codes.astype(np.int64), [len(train_labels)])
    if not 2 <= len(np.unique(train)) <= len(train) / 2:
        raise ValueError(
            f"y_train has {len(np.unique(train))} different labels for {len(train)} images. "
            "Classification needs at least two classes, with several images in each"
        )
    unknown = test[~np.isin(test, train)]
    # By chance, a rare class can have its one or two images in the test set.
    is_rare = np.bincount(unknown, minlength=1).max() <= 2 and len(unknown) <= 1 + len(test) / 10
    if not is_rare or len(unknown) == len(test):
        raise ValueError(
            f"{_DISAGREE}. {len(unknown):,} test images have a label that y_train lacks, such as "
            f"{classes[unknown[0]].item()!r}: name the classes alike in both, or shuffle the "
            "images before you split them"
        )
    return train, test


def _require_one_scale(
    x_train: np.ndarray, is_tested_class: np.ndarray, x_test: np.ndarray
) -> None:
    """Refuse test images whose brightness or contrast is not that of the training images.

    Test images from another source may differ somewhat. More is allowed for that if both sets run
    between the same values, since a change of scale would have moved those.
    """
    ends = np.array([[x.min(), x.max()] for x in (x_train, x_test)], dtype=float)
    is_same_range = np.ptp(ends, axis=0).max() < 0.05 * np.ptp(ends)
    rng = np.random.default_rng(0)
    train = x_train[rng.permutation(np.flatnonzero(is_tested_class))[:_IMAGES_SEEN]]
    test = x_test[rng.permutation(len(x_test))[:_IMAGES_SEEN]]
    by_chance = 3 / math.sqrt(min(len(train), len(test)))
    most_change = (0.75 if is_same_range else 0.25) + by_chance  # in standard deviations
    for channel in range(train.shape[1]):
        means = [x[:, channel].mean(dtype=float) for x in (train, test)]
        deviations = [x[:, channel].std(dtype=float) for x in (train, test)]
        allowed = most_change * min(deviations) + 1e-6 * abs(means[0])
        if max(np.ptp(means), np.ptp(deviations)) > allowed or not np.ptp(ends):
            raise ValueError(
                f"{_DISAGREE}, or do not vary. In channel {channel} their means are {means[0]:.3g} "
                f"and {means[1]:.3g}, and their standard deviations {deviations[0]:.3g} and "
                f"{deviations[1]:.3g}: prepare both in the same way, on one scale"
            )
