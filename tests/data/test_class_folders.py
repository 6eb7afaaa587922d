"""Pictures in a folder for each class, as people have them."""

import io
import os
import shutil
import unicodedata

import numpy as np
import pytest
from PIL import Image

from scratchnet.data import class_folders, load, resolve
from scratchnet.errors import InputError
from tests.data_files import write

COLOURS = {"café": (200, 30, 30), "dog": (30, 30, 200)}


def saved(picture, format="PNG", **options):
    picture.save(buffer := io.BytesIO(), format, **options)
    return buffer.getvalue()


def tree(prefix="", count=5, size=(9, 7), names=COLOURS):
    return {
        f"{prefix}{name}/{k}.png": saved(
            Image.new("RGB", size, (*COLOURS.get(name, (0, 0))[:2], k))
        )
        for name in names
        for k in range(count)
    }


@pytest.fixture
def read(tmp_path):
    def read(files, name="pets"):
        write(tmp_path / name, files)
        return resolve(tmp_path / name)

    return read


def test_each_picture_gets_its_folders_label(read, tmp_path):
    data = read(tree())
    assert (data.classes, len(data.train), len(data.test)) == (("café", "dog"), 8, 2)
    for split in data.train, data.test:
        assert split.images.shape[1:] == (3, 7, 9) and split.images.dtype == np.float32
        reds = [COLOURS[data.classes[label]][0] / 255 for label in split.labels]
        np.testing.assert_allclose(split.images[:, 0, 0, 0], reds, 1e-6)
    assert str(tmp_path) not in data.description
    assert load("pictures", tmp_path / "pets").fingerprint == data.fingerprint


STRAYS = {
    ".DS_Store": b"\0",
    "dog/._0.png": b"\0\5\26\7",
    "dog/Thumbs.db": b"\0",
    "dog/.ipynb_checkpoints/0-checkpoint.png": saved(Image.new("L", (9, 7))),
    "__MACOSX/dog/0.png": b"\0",
    "dog/notes.txt": b"good dog",
    "preview.png": saved(Image.new("L", (9, 7))),
    "scripts/make.py": b"",
}


@pytest.mark.parametrize(
    "files",
    [
        tree() | STRAYS,
        tree("archive/pets/") | {"archive/README.md": b""},
        tree("train/"),
        {name.replace(".png", ".PNG"): content for name, content in tree().items()},
        {name.replace(".png", ".jpg"): content for name, content in tree().items()},
        {name.replace("dog/", "dog/2024/"): content for name, content in tree().items()},
        {unicodedata.normalize("NFD", name): content for name, content in tree().items()},
    ],
)
def test_an_untidy_folder_gives_the_tidy_ones_data(read, files):
    data, tidy = read(files), read(tree(), "tidy")
    assert (data.fingerprint, data.classes) == (tidy.fingerprint, tidy.classes)


@pytest.mark.parametrize("kind", ["zip", "gztar"])
def test_so_does_an_archive(read, tmp_path, kind):
    data = read(tree() | STRAYS)
    assert "leaving out 3 of the files, such as dog/notes.txt" in data.description
    archive = shutil.make_archive(tmp_path / "all", kind, tmp_path, "pets")
    assert resolve(archive).fingerprint == data.fingerprint


@pytest.mark.skipif(os.name == "nt", reason="links need a privilege on Windows")
def test_links_are_followed_once(read, tmp_path):
    tidy = read(tree(), "tidy")
    (tmp_path / "pets").mkdir()
    for name in COLOURS:
        (tmp_path / "pets" / name).symlink_to(tmp_path / "tidy" / name)
    (tmp_path / "tidy/dog/loop").symlink_to(tmp_path / "pets")
    assert resolve(tmp_path / "pets").fingerprint == tidy.fingerprint


@pytest.mark.parametrize(
    ("train", "test"),
    [
        ("train/", "test/"),
        ("data/Training/", "data/Testing/"),
        ("training_set/training_set/", "test_set/test_set/"),
        ("train/", "val/"),
    ],
)
def test_the_users_split_is_kept(read, train, test):
    data = read(tree(train) | tree(test, 2, names=["dog"]))
    assert (len(data.train), data.test.labels.tolist()) == (10, [1, 1])


def test_unlabelled_test_pictures_are_left_out_and_a_class_may_be_called_train(read):
    data = read(tree("train/") | tree(names=["test"]))
    assert (data.classes, len(data.test)) == (("café", "dog"), 2) and "out 5" in data.description
    assert read(tree(names=["bus", "train"]), "vehicles").classes == ("bus", "train")
    assert read(tree(names=["10", "9"]), "numbers").classes == ("9", "10")


def test_mixed_sizes_and_modes_come_out_alike(read):
    half = Image.new("L", (120, 80), 255)
    half.paste(0, (0, 0, 60, 80))  # the left half is black
    exif = Image.Exif()
    exif[0x0112] = 6
    clear = Image.merge("LA", [Image.new("L", half.size), half.point(lambda v: 255 - v)])
    pictures = [
        saved(half.resize((2400, 900)).convert("RGB"), "JPEG"),
        saved(half.resize((50, 50)).convert("CMYK"), "JPEG"),
        saved(half.rotate(90, expand=True), "JPEG", exif=exif),
        saved(half.resize((64, 200)).convert("P")),
        saved(half.convert("1")),
        saved(half.convert("RGB"), "BMP"),
        saved(clear),
        saved(Image.fromarray(np.asarray(half).astype(np.uint16) * 257)),
    ]
    data = read({f"{c}/{k}.JPEG": content for c in "ab" for k, content in enumerate(pictures)})
    for split in data.train, data.test:
        assert split.images.shape[1:] == (1, 32, 32)  # they are all grey
        assert split.images[..., :14].max() < 0.05 and split.images[..., 18:].min() > 0.95


@pytest.mark.parametrize(
    ("files", "message"),
    [
        (tree(names=["dog"]), r"two or more classes .* \['dog'\]"),
        ({"1.png": STRAYS["preview.png"]}, "a folder of its name"),
        (tree(names=["train", "test"]), "not by class"),
        (tree("test/") | tree("other/"), "none called train"),
        (tree("train/") | tree("test/", names=["Dog"]), "test pictures of 'Dog'"),
        (tree("train/") | tree("old_train/"), "both old_train and train"),
        (tree(count=1), "no class .* has two"),
        (tree() | {"dog/a.jpg": b"", "dog/b.jpg": b"<html>"}, r"2 of 12 .*\n.*a.jpg.*\n.*b.jpg"),
        (tree() | {"dog/cut.png": tree()["dog/0.png"][:45]}, r"1 of 11 .*\n.*cut.png"),
        ({"dog/1.heic": b"", "cat/1.heic": b""}, "PNGs or JPEGs"),
    ],
)
def test_refusals_name_the_cause(read, files, message):
    with pytest.raises(InputError, match=message):
        read(files)


@pytest.mark.parametrize(("limit", "message"), [("MAX_BYTES", "limit"), ("MAX_FILES", "smaller")])
def test_too_much_is_refused_before_any_picture_is_decoded(read, monkeypatch, limit, message):
    monkeypatch.setattr(class_folders, limit, 9)
    monkeypatch.setattr(class_folders, "read_pixels", None)
    with pytest.raises(InputError, match=message):
        read(tree())
