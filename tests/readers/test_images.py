import numpy as np
import pytest

from heavystab.nets import sources
from heavystab.readers.images import read_images

COLOUR = np.random.default_rng(0).integers(256, size=(12, 3, 8, 8), dtype=np.uint8)
GREY, LABELS = COLOUR[:, :1], np.arange(12) % 3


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
    data, axes = loaded(tmp_path, saved), {"axis": (0, 2, 3), "keepdims": True}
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
        ({"y_test": None}, "lacks y_test. It holds x_train"),
        ({"y_train": LABELS[:8]}, r"y_train has shape \(8,\), for 9 images"),
        ({"x_test": GREY[9:]}, "one size"),
        ({"x_test": COLOUR[9:] / 255}, "on one scale"),
        ({"x_test": COLOUR[9:] * np.nan}, "NaN or infinite pixels in 3 images"),
        ({"y_train": LABELS[:9].astype(object)}, "could run code"),
        ({"y_train": np.arange(9)}, "9 different labels"),
    ],
)
def test_a_faulty_file_is_refused_with_the_cause(tmp_path, changes, message):
    with pytest.raises(ValueError, match=message):
        loaded(tmp_path, **changes)


@pytest.mark.parametrize("names", ["{}_images {}_labels", "{}X {}Y", "images_{} labels_{}"])
def test_the_arrays_can_have_other_usual_names(tmp_path, names):
    arrays, rng = {}, np.random.default_rng(0)
    for part, n in {"train": 60, "val": 10, "test": 20}.items():
        x, y = names.format(part, part).split()
        arrays |= {x: rng.random((n, 8, 8)), y: np.resize([0, 1], (n, 1))}
    np.savez(tmp_path / "images.npz", **arrays)
    assert [len(array) for array in read_images(tmp_path / "images.npz")] == [60, 60, 20, 20]
