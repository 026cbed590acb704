import numpy as np
import pytest

from heavystab.nets import sources
from heavystab.readers.images import read_images

COLOUR = np.random.default_rng(0).integers(256, size=(12, 3, 8, 8), dtype=np.uint8)
GREY = COLOUR[:, :1]
LABELS = np.arange(12) % 3


def loaded(tmp_path, x=COLOUR, y=LABELS, **changes):
    arrays = {"x_train": x[:9], "y_train": y[:9], "x_test": x[9:], "y_test": y[9:]} | changes
    np.savez(tmp_path / "images.npz", **{k: v for k, v in arrays.items() if v is not None})
    return sources.load(tmp_path / "images.npz")


@pytest.mark.parametrize(
    ("saved", "meant"),
    [
        (COLOUR.transpose(0, 2, 3, 1), COLOUR),
        (COLOUR / 255, COLOUR),
        (COLOUR.astype(np.int64) - 128, COLOUR),
        (GREY[:, 0], GREY),
        (GREY.transpose(0, 2, 3, 1).astype(np.float16), GREY),
        (GREY.reshape(12, 64), GREY),
    ],
)
def test_every_usual_form_gives_the_same_standardised_images(tmp_path, saved, meant):
    data = loaded(tmp_path, saved)
    axes = {"axis": (0, 2, 3), "keepdims": True}
    expected = (meant[9:] - meant[:9].mean(**axes)) / meant[:9].std(**axes)
    assert data.standardised(data.x_test) == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize(
    "labels",
    [
        10 * LABELS - 5,
        np.array(["ant", "bee", "cat"])[LABELS],
        LABELS[:, None] + 1.0,
        np.eye(3)[LABELS],
    ],
)
def test_any_set_of_labels_is_numbered_from_zero(tmp_path, labels):
    assert loaded(tmp_path, y=labels).y_train.tolist() == LABELS[:9].tolist()


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"y_test": None}, "needs one y_test, and holds x_train"),
        ({"y_train": LABELS[:8]}, r"y_train has shape \(8,\), for 9 images"),
        ({"x_test": GREY[9:]}, "one size"),
        ({"x_test": COLOUR[9:] / 255}, "on one scale"),
        ({"x_test": COLOUR[9:] * np.nan}, "NaN or infinite pixels in 3 images"),
        ({"y_train": LABELS[:9].astype(object)}, "could run code"),
        ({"x_train": COLOUR[:9].reshape(9, 192)}, "no flattened squares"),
        ({"x_train": np.c_[LABELS, GREY.reshape(12, 64)][:9]}, "column of labels"),
        ({"x_train": COLOUR[:9].reshape(9, 3, 64)}, "may be flattened"),
        ({"y_train": np.arange(9)}, "9 different labels"),
    ],
)
def test_a_faulty_file_is_refused_with_the_cause(tmp_path, changes, message):
    with pytest.raises(ValueError, match=message):
        loaded(tmp_path, **changes)


@pytest.mark.parametrize("names", ["{}_images {}_labels", "{}X {}Y", "images_{} labels_{}"])
def test_the_arrays_can_have_other_usual_names(tmp_path, names):
    arrays = {}
    rng = np.random.default_rng(0)
    for part, n in {"train": 60, "val": 10, "test": 20}.items():
        x, y = names.format(part, part).split()
        arrays |= {x: rng.random((n, 8, 8)), y: np.resize([0, 1], (n, 1))}
    np.savez(tmp_path / "images.npz", **arrays)
    assert [len(array) for array in read_images(tmp_path / "images.npz")] == [60, 60, 20, 20]


def photographs(n, seed):
    """Return images that differ in brightness, as real ones do, and their labels."""
    rng = np.random.default_rng(seed)
    labels = np.arange(n) % 3
    brightness = 60 + 40 * labels + rng.normal(0, 15, n)
    pixels = brightness[:, None, None, None] + rng.normal(0, 25, (n, 3, 8, 8))
    return pixels.clip(0, 255).astype(np.uint8), labels


X_TRAIN, Y_TRAIN = photographs(300, seed=1)
X_TEST, Y_TEST = photographs(90, seed=2)


def read(tmp_path, **changes):
    arrays = {"x_train": X_TRAIN, "y_train": Y_TRAIN, "x_test": X_TEST, "y_test": Y_TEST}
    np.savez(tmp_path / "images.npz", **arrays | changes)
    return read_images(tmp_path / "images.npz")


@pytest.mark.parametrize(
    "changes",
    [
        {"y_train": np.eye(4)[Y_TRAIN + 1], "y_test": np.eye(3)[Y_TEST]},
        {"y_train": np.eye(3)[Y_TRAIN], "y_test": Y_TEST + 1},
        {"y_test": Y_TEST + 1},
        {"x_test": (X_TEST - X_TEST.mean()) / X_TEST.std()},
        {"x_test": X_TEST - 128.0},
        {"x_test": X_TEST - 30.0},
        {"x_test": X_TEST / 2},
        {"x_test": 255 - X_TEST},
        {"x_train": X_TRAIN / 255, "x_test": X_TEST / 127.5 - 1},
        {"x_test": X_TEST * np.array([1, 1, 0.1])[:, None, None]},
    ],
)
def test_a_test_set_that_was_prepared_differently_is_refused(tmp_path, changes):
    with pytest.raises(ValueError, match="training and test sets disagree"):
        read(tmp_path, **changes)


@pytest.mark.parametrize("rows", [slice(1), slice(5), slice(None), Y_TEST == 2])
def test_a_small_or_unbalanced_test_set_is_on_the_same_scale(tmp_path, rows):
    x_test = read(tmp_path, x_test=X_TEST[rows], y_test=Y_TEST[rows])[2]
    assert np.array_equal(x_test, X_TEST[rows])


def test_a_class_with_one_image_may_fall_in_the_test_set(tmp_path):
    assert read(tmp_path, x_test=X_TEST[:2], y_test=[0, 7])[3].tolist() == [0, 3]


def bands(shape):
    x = np.random.default_rng(0).random((12, *shape), dtype=np.float32)
    return x, {"y_train": LABELS, "y_test": LABELS}


@pytest.mark.parametrize("axis", [1, -1])
@pytest.mark.parametrize("shape", [(4, 8, 8), (3, 6, 10), (1, 5, 5)])
def test_few_channels_are_found_at_either_end(tmp_path, shape, axis):
    x, labels = bands(shape)
    saved = np.moveaxis(x, 1, axis)
    assert np.array_equal(read(tmp_path, x_train=saved, x_test=saved, **labels)[0], x)


@pytest.mark.parametrize("shape", [(8, 8, 8), (12, 8, 10), (3, 3, 3), (8, 16, 16), (200, 5, 5)])
def test_channels_that_could_be_at_either_end_are_asked_for(tmp_path, shape):
    x, labels = bands(shape)
    saved = np.moveaxis(x, 1, -1)
    with pytest.raises(ValueError, match=r"which axis.*channel_axis"):
        read(tmp_path, x_train=saved, x_test=saved, **labels)
    assert np.array_equal(
        read(tmp_path, x_train=saved, x_test=saved, channel_axis=-1, **labels)[0], x
    )
