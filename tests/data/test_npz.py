"""Users' own .npz files."""

import io

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from scratchnet.data import load, npz, resolve
from scratchnet.data.dataset import hold_out
from scratchnet.errors import InputError
from tests.data_files import assert_holds, cases, zip_bytes

X, Y = cases(50, (1, 6, 5))


@pytest.fixture
def saved(tmp_path):
    def save_and_load(*args, **arrays):
        np.savez(tmp_path / "mes données.npz", *args, **arrays)
        return resolve(str(tmp_path / "mes données.npz"))

    return save_and_load


KEYS = ["images labels", "x y", "X Y", "data target", "x_train y_train", "arr_0 arr_1"]
PIXELS = [
    lambda x: x,
    lambda x: x / np.float32(255),
    lambda x: x / 255,
    lambda x: x.astype(np.int64),
    lambda x: x.astype(np.float16),
    lambda x: np.asfortranarray(x.astype(">f8")),
]
LABELS = [
    lambda y: y,
    lambda y: y.astype(np.uint8)[:, None],
    lambda y: y.astype(np.float32),
    lambda y: np.eye(10)[y],
    lambda y: y.astype("U1"),
    lambda y: y.astype("S1"),
]


@pytest.mark.parametrize("pixels", PIXELS)
@given(st.sampled_from(KEYS), st.sampled_from(LABELS), st.integers(1, 4), st.integers(0, 2))
def test_every_way_of_saving_gives_the_same_data(saved, pixels, keys, labels, channels, layout):
    x, y = cases(50, (channels, 6, 5))
    stored = [x, x.transpose(0, 2, 3, 1), x[:, 0] if channels == 1 else x][layout]
    data = saved(**dict(zip(keys.split(), (pixels(stored), labels(y)), strict=True)))
    assert_holds(data, [(x[k], y[k]) for k in hold_out(y)])
    assert data.classes == tuple("0123456789")


@pytest.mark.parametrize(
    "keys",
    [
        "x_train y_train x_test y_test",
        "train_images train_labels test_images test_labels",
        "images labels testX testY",
        "x_train y_train x_val y_val",
    ],
)
def test_a_saved_split_is_kept(saved, tmp_path, keys):
    test = cases(7, (1, 6, 5), seed=1)
    data = saved(**dict(zip(keys.split(), (X, Y, *test), strict=True)), notes=np.array([{}]))
    assert_holds(data, [(X, Y), test])
    assert keys.split()[2] in data.description
    assert tmp_path.name not in data.description
    assert load("fashion-mnist", tmp_path / "mes données.npz").classes[8] == "Bag"


def test_class_names(saved):
    words = np.array(["dog", "cat"])[Y % 2]
    kept = hold_out(Y % 2)[0]
    assert saved(x=X, y=words).classes == ("cat", "dog")
    for labels in (words, Y % 2):
        data = saved(x=X, y=labels, classes=["dog", "cat", "eel"])
        assert [data.classes[k] for k in data.train.labels] == words[kept].tolist()


@pytest.mark.parametrize(
    ("values", "classes"),
    [
        ([2023, 2024], "2023 2024"),
        ([2023.0, 2024.0], "2023 2024"),
        ([1, 2, 10], "1 2 10"),
        ([0, 255], "0 255"),
        ([10**12, 5], "5 1000000000000"),
        ([0, 1, 3], "0 1 2 3"),  # counted from 0, so the numbers stay
        (["thé".encode(), "café".encode()], "café thé"),
    ],
)
def test_labels_make_the_classes_that_they_name(saved, values, classes):
    labels = np.resize(values, 50)
    data = saved(x=X, y=labels[:, None], x_test=X[:1], y_test=labels[:1])
    assert data.classes == tuple(classes.split())
    names = [v.decode() if isinstance(v, bytes) else str(int(v)) for v in labels]
    assert [data.classes[k] for k in (*data.train.labels, *data.test.labels)] == names + names[:1]


def test_class_names_in_bytes(saved):
    assert saved(x=X, y=Y % 2, classes=["é".encode(), b"e"]).classes == ("é", "e")


def test_a_part_of_a_published_data_set_keeps_its_numbers(tmp_path):
    np.savez(tmp_path / "some.npz", x=X, y=Y % 2 * 5 + 3)
    assert set(load("mnist", tmp_path / "some.npz").train.labels) == {3, 8}
    np.savez(tmp_path / "some.npz", x=X, y=Y % 2 + 20_000)
    with pytest.raises(InputError, match="not MNIST"):
        load("mnist", tmp_path / "some.npz")


@pytest.mark.parametrize("dtype", [bool, np.uint8, np.int64])
def test_black_and_white(saved, dtype):
    assert np.unique(saved(x=(X > 99).astype(dtype), y=Y).train.images).tolist() == [0, 1]


def test_layout_settles_the_channel_axis(saved):
    x, y = cases(50, (3, 6, 3))
    with pytest.raises(InputError, match="layout='NHWC'"):
        saved(x=x, y=y)
    data = saved(x=x.transpose(0, 2, 3, 1), y=y, layout="NHWC")
    assert_holds(data, [(x[k], y[k]) for k in hold_out(y)])


def with_nan(values):
    values = values.astype(float)
    values[7] = np.nan
    return values


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"x": with_nan(X)}, "NaN .* image 7"),
        ({"x": X / 127.5 - 1}, "from -1.0 to 1.0"),
        ({"x": X * 0.9}, "range 0 to 1"),
        ({"x": X / 1 // 16}, "from 0.0 to 15.0"),
        ({"x": X.astype(np.uint16) * 257}, "to 65535"),
        ({"x": X.reshape(50, -1)}, r"\(50, 30\).*reshap"),
        ({"x": X * 1j}, "real numbers"),
        ({"x": X.astype(object)}, "object array"),
        ({"x": X[:0], "y": Y[:0]}, r"shape \(0,\)"),
        ({"y": Y[:-1]}, "50 images .* 49 labels"),
        ({"y": Y - 1}, "got -1 for image"),
        ({"y": Y + 0.5}, "whole numbers"),
        ({"y": Y + 1e17}, "whole numbers from 0 up"),
        ({"y": np.array([b"caf\xe9", b"tea"])[Y % 2]}, "not UTF-8"),
        (
            {
                "y": np.arange(20_000) // 2 * 3 + 1,
                "x": np.zeros((20_000, 1, 1)),
                "x_test": X[:1, :, :1, :1],
                "y_test": [0],
            },
            "at most 10,000 classes",
        ),
        ({"y": with_nan(Y)}, "NaN for image 7"),
        ({"y": np.ones((50, 3))}, "one-hot"),
        ({"y": np.arange(50)}, "no class has more than one"),
        ({"classes": ["a", "b"]}, "range 0 to 1"),
        ({"images": X}, "both 'x' and 'images'"),
        ({"x_test": X}, "no test labels"),
        ({"x_test": X[..., 1:], "y_test": Y}, "one size"),
    ],
)
def test_refusals_name_the_file_and_the_cause(saved, change, cause):
    with pytest.raises(InputError, match=cause) as error:
        saved(**{"x": X, "y": Y} | change)
    assert "mes données.npz" in str(error.value)


def npy_bytes(array):
    buffer = io.BytesIO()
    np.save(buffer, array)
    return buffer.getvalue()


def test_sizes_are_checked_before_reading(tmp_path, saved, monkeypatch):
    lie = npy_bytes(X).replace(b"(50, 1, 6, 5), }      ", b"(50000000, 1, 6, 5), }")
    (tmp_path / "a.npz").write_bytes(zip_bytes({"x.npy": lie, "y.npy": npy_bytes(Y)}))
    monkeypatch.delattr(np.lib.format, "read_array")
    with pytest.raises(InputError, match=r"claims shape \(50000000, .* holds 1,500"):
        load("npz", tmp_path / "a.npz")
    monkeypatch.setattr(npz, "MAX_BYTES", 4 * X.size)
    with pytest.raises(InputError, match="the limit"):
        saved(x=X, y=Y)


@given(st.data())
def test_a_damaged_file_is_never_misread(tmp_path, data):
    content = bytearray(zip_bytes({"x.npy": npy_bytes(X), "y.npy": npy_bytes(Y)}))
    place = data.draw(st.integers(-len(content), len(content) - 1))
    if data.draw(st.booleans()):
        del content[place:]
    else:
        content[place] ^= data.draw(st.integers(1, 255))
    (tmp_path / "a.npz").write_bytes(content)
    try:
        loaded = load("npz", tmp_path / "a.npz")
    except InputError as error:
        assert "a.npz" in str(error)
    else:
        assert_holds(loaded, [(X[k], Y[k]) for k in hold_out(Y)])


@pytest.mark.parametrize(("name", "back"), [(b"y.npy", 13), (b"x_test.npy", 17)])
def test_damage_cannot_hide_the_test_arrays(tmp_path, name, back):
    arrays = {"x.npy": X, "y.npy": Y, "x_test.npy": X, "y_test.npy": Y}
    content = bytearray(zip_bytes({name: npy_bytes(a) for name, a in arrays.items()}))
    content[content.rindex(name) - back] = (
        1  # the length of a comment or a name, in the zip's index
    )
    (tmp_path / "a.npz").write_bytes(content)
    with pytest.raises(InputError, match="damaged"):
        load("npz", tmp_path / "a.npz")
