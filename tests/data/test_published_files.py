"""MNIST and CIFAR-10 folders as people really have them, sound and damaged."""

import gzip
import pickle
import tarfile
import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from scratchnet.data import load, resolve
from scratchnet.errors import InputError
from tests.data_files import (
    TEST_IMAGES,
    TEST_LABELS,
    TRAIN_IMAGES,
    TRAIN_LABELS,
    assert_holds,
    cifar_set,
    idx_bytes,
    idx_set,
    tar_bytes,
    under,
    write,
    zip_bytes,
    zipped,
)

IDX, IDX_CASES = idx_set()
CIFAR, CIFAR_CASES = cifar_set()
UNPACKED = under("cifar-10-batches-bin", CIFAR)
ARCHIVE = "cifar-10-binary.tar.gz"
PICKLED = {name[:-4]: pickle.dumps({b"data": b""}, 2) for name in CIFAR}
PAGE = b"\n<!DOCTYPE html><html>403 Forbidden</html>"
DOTTED = {name.replace("-idx", ".idx"): data for name, data in IDX.items()}

LAYOUTS = {  # the data set, the files, and the path that the user gives
    "unzipped": ("mnist", IDX, ""),
    "zipped": ("mnist", zipped(IDX), ""),
    "unzipped but named gz": ("mnist", {f"{name}.gz": data for name, data in IDX.items()}, ""),
    "7-Zip": ("mnist", DOTTED, ""),
    "a folder each": ("mnist", {f"{n.replace('.', '-')}/{n}": d for n, d in DOTTED.items()}, ""),
    "torchvision": ("mnist", under("MNIST/raw", IDX | zipped(IDX)), ""),
    "torchvision's fashion": ("fashion-mnist", under("FashionMNIST/raw", IDX), "FashionMNIST/raw"),
    "zip of gz": ("mnist", {"a.zip": zip_bytes(under("x", zipped(IDX)))}, "a.zip"),
    "batches": ("cifar10", UNPACKED, "cifar-10-batches-bin"),
    "above the batches": ("cifar10", UNPACKED, ""),
    "archive": ("cifar10", {ARCHIVE: tar_bytes(UNPACKED)}, ARCHIVE),
    "above the archive": ("cifar10", {ARCHIVE: tar_bytes(UNPACKED)}, ""),
    "tar named gz": ("cifar10", {ARCHIVE: tar_bytes(UNPACKED, "w")}, ""),
    "beside a broken archive": ("cifar10", UNPACKED | {ARCHIVE: PAGE}, ""),
    "beside the pickles": ("cifar10", UNPACKED | under("cifar-10-batches-py", PICKLED), ""),
    "hostile names": ("cifar10", {ARCHIVE: tar_bytes(under("../..", CIFAR))}, ARCHIVE),
}


@pytest.mark.parametrize(("name", "files", "given"), LAYOUTS.values(), ids=LAYOUTS)
def test_layouts(tmp_path_factory, name, files, given):
    root = tmp_path_factory.mktemp("layout")
    folder = write(root / "mes données [1]", files)
    before = sorted(root.rglob("*"))
    for data in (load(name, folder / given), resolve(str(folder / given))):
        assert_holds(data, CIFAR_CASES if name == "cifar10" else IDX_CASES)
        assert (data.name, len(data.classes)) == (name, 10)
        assert "not verified" in data.description
        assert "données" not in data.description
    assert sorted(root.rglob("*")) == before


def test_a_folder_of_several_data_sets(tmp_path):
    fashion, fashion_cases = idx_set(seed=5)
    write(tmp_path, under("MNIST/raw", IDX) | under("FashionMNIST/raw", fashion) | UNPACKED)
    assert_holds(load("mnist", tmp_path), IDX_CASES)
    assert_holds(load("fashion-mnist", tmp_path), fashion_cases)
    assert_holds(load("cifar10", tmp_path), CIFAR_CASES)
    with pytest.raises(InputError, match=r"several data sets.*FashionMNIST/raw"):
        resolve(tmp_path)


def test_fashion_is_known_by_its_labels(tmp_path_factory):
    labels = idx_bytes(np.array([9, 0, 0, 3, 0, 2, 7, 2, 5, 5] * 2))
    folder = write(tmp_path_factory.mktemp("files"), IDX | {TRAIN_LABELS: labels})
    assert resolve(folder).classes[9] == "Ankle boot"
    with pytest.raises(InputError, match="are Fashion-MNIST"):
        load("mnist", folder)


BATCH = "data_batch_3.bin"
DAMAGE = {  # the sound files, the one to replace, its new bytes, and the cause to be named
    "cut": (IDX, TRAIN_IMAGES, IDX[TRAIN_IMAGES][:-1], "cut off: its header claims 15,680"),
    "cut header": (IDX, TEST_IMAGES, IDX[TEST_IMAGES][:9], "cut off inside its header"),
    "cut gzip": (IDX, TEST_IMAGES, gzip.compress(IDX[TEST_IMAGES])[:-3], "cut off"),
    "empty": (IDX, TEST_LABELS, b"", "is empty"),
    "page": (IDX, TRAIN_LABELS, PAGE, "web page"),
    "zipped page": (IDX, TRAIN_LABELS, gzip.compress(PAGE), "web page"),
    "pointer": (IDX, TEST_LABELS, b"version https://git-lfs.github.com/spec/v1", "Git LFS"),
    "swapped": (IDX, TEST_LABELS, IDX[TEST_IMAGES], "not an IDX file of labels"),
    "counts": (IDX, TRAIN_LABELS, IDX[TEST_LABELS], "claims 20 images, but .* 10 labels"),
    "huge claim": (IDX, TEST_IMAGES, idx_bytes(np.zeros(9), [2**32 - 1] * 3), "claims shape"),
    "label": (IDX, TEST_LABELS, idx_bytes(np.arange(1, 11)), "0 to 9 .* got 10"),
    "sizes": (IDX, TEST_IMAGES, idx_bytes(np.zeros((10, 8, 8))), r"size \(8, 8\)"),
    "cut batch": (CIFAR, BATCH, CIFAR[BATCH][:-1], "cut off"),
    "cut between records": (CIFAR, BATCH, CIFAR[BATCH][:-3073], "3 images where another"),
    "batch label": (CIFAR, BATCH, b"\x0a" + CIFAR[BATCH][1:], "0 to 9 .* got 10"),
    "renamed pickle": (CIFAR, BATCH, PICKLED["test_batch"], "pickled"),
    "page as archive": ({}, ARCHIVE, PAGE, "web page"),
    "cut archive": ({}, ARCHIVE, tar_bytes(UNPACKED)[:30_000], "cut off"),
    "archive's checksum": ({}, ARCHIVE, tar_bytes(UNPACKED)[:-8] + bytes(8), "damaged"),
    "pickled archive": ({}, "cifar-10-python.tar.gz", tar_bytes(PICKLED), "pickled.*binary"),
    "pickled folder": (PICKLED, "data_batch_1", PICKLED["test_batch"], "pickled.*binary"),
}


@pytest.mark.parametrize(("files", "file", "content", "cause"), DAMAGE.values(), ids=DAMAGE)
def test_damage_names_the_file_and_the_cause(tmp_path_factory, files, file, content, cause):
    with pytest.raises(InputError, match=cause) as error:
        resolve(write(tmp_path_factory.mktemp("files"), files | {file: content}))
    assert file in str(error.value)


@pytest.mark.parametrize(
    ("files", "given", "message"),
    [
        ({name: IDX[name] for name in list(IDX)[:3]}, "", f"lacks {TEST_LABELS}"),
        (IDX, TEST_IMAGES, "Name the folder"),
        ({"cat.txt": b"meow"}, "", "Found no data set"),
        ({"cat.png": b"\x89PNG"}, "cat.png", "another kind of file"),
        ({"mine.npz": b"PK"}, "", "mine.npz, name that file"),
        ({"train.csv": b"label,pixel0"}, "train.csv", "Kaggle"),
    ],
)
def test_paths_that_are_no_data_set(tmp_path, files, given, message):
    with pytest.raises(InputError, match=message):
        resolve(write(tmp_path, files) / given)


def test_bombs_are_refused_in_little_memory(tmp_path):
    zeros = gzip.compress(bytes(1_000_000)) * 2_000  # 2 GB once unzipped
    member = tarfile.TarInfo(BATCH)
    member.size = 2 * 10**9
    bombs = [
        (IDX | {TEST_IMAGES: gzip.compress(IDX[TEST_IMAGES]) + zeros}, "holds more than", 2e6),
        (CIFAR | {BATCH: zeros}, "holds more than", 70e6),
        ({ARCHIVE: gzip.compress(member.tobuf()) + zeros}, "the limit", 2e6),
    ]
    for k, (files, cause, allowed) in enumerate(bombs):
        folder = write(tmp_path / str(k), files)
        tracemalloc.start()
        try:
            with pytest.raises(InputError, match=cause):
                resolve(folder)
            assert tracemalloc.get_traced_memory()[1] < allowed
        finally:
            tracemalloc.stop()


@given(*[st.integers(1, 12)] * 4, st.booleans())
def test_idx_of_any_size(tmp_path_factory, height, width, train, test, zip_them):
    files, expected = idx_set(size=(height, width), counts=(train, test))
    folder = write(tmp_path_factory.mktemp("idx"), zipped(files) if zip_them else files)
    assert_holds(load("mnist", folder), expected)


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        (zipped(IDX), IDX_CASES),
        ({"mnist.zip": zip_bytes(IDX)}, IDX_CASES),
        ({ARCHIVE: tar_bytes(UNPACKED)}, CIFAR_CASES),
    ],
)
@given(data=st.data())
def test_a_damaged_zipped_file_is_never_misread(tmp_path_factory, files, expected, data):
    name = data.draw(st.sampled_from(sorted(files)))
    content = bytearray(files[name])
    place = data.draw(st.integers(-len(content), len(content) - 1))
    if data.draw(st.booleans()):
        del content[place:]
    else:
        content[place] ^= data.draw(st.integers(1, 255))
    try:
        loaded = resolve(write(tmp_path_factory.mktemp("damaged"), files | {name: content}))
    except InputError as error:
        assert name in str(error)
    else:
        assert_holds(loaded, expected)  # the byte was a time stamp or the like
