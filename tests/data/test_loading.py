"""The embedded digits, names, and the held-out split."""

import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from scratchnet.cli.main import main
from scratchnet.data import load, resolve
from scratchnet.data.catalog import standard_name
from scratchnet.data.dataset import hold_out
from scratchnet.errors import InputError


def test_digits_are_balanced_shuffled_and_disjoint():
    data = load("digits")
    for split, count in ((data.train, 4000), (data.test, 1000)):
        assert (split.images.shape, split.images.dtype) == ((count, 1, 28, 28), np.float32)
        assert (split.images.min(), split.images.max(), split.labels.dtype) == (0, 1, np.int64)
        assert np.bincount(split.labels).tolist() == [count // 10] * 10
        assert len(set(split.labels[:50])) == len(set(split.labels[-50:])) == 10
    assert len({x.tobytes() for x in (*data.train.images, *data.test.images)}) == 5000


def test_digits_match_their_labels():
    data = load("digits")
    means = np.stack([data.train.images[data.train.labels == k].mean(axis=0) for k in range(10)])
    nearest = ((data.test.images[:, None] - means) ** 2).sum(axis=(2, 3, 4)).argmin(axis=1)
    assert (nearest == data.test.labels).mean() > 0.75


@given(st.lists(st.integers(0, 5), min_size=1, max_size=200))
def test_hold_out_takes_a_fifth_of_each_class(labels):
    labels = np.array(labels)
    kept, held = hold_out(labels)
    assert sorted([*kept, *held]) == list(range(len(labels)))
    for label, count in zip(*np.unique(labels, return_counts=True), strict=True):
        share = (labels[held] == label).sum()
        assert abs(share - count / 5) < 1
        assert min(1, count - 1) <= share < count


def test_names():
    spellings = ["CIFAR-10", "Fashion_MNIST", "FashionMNIST", "MNIST", "./mnist", "cifar100"]
    expected = ["cifar10", "fashion-mnist", "fashion-mnist", "mnist", None, None]
    assert list(map(standard_name, spellings)) == expected
    assert resolve("Digits").name == "digits"


def test_wrong_names_and_paths(tmp_path):
    with pytest.raises(InputError, match=r"Unknown data set 'imagenet'.*cifar10"):
        load("imagenet")
    with pytest.raises(InputError, match="take no path"):
        load("digits", tmp_path)
    for source in ("minst", ""):
        with pytest.raises(InputError, match=f"no file or folder '{source}'.*mnist"):
            resolve(source)


def test_info(capsys):
    assert main(["data", "info", "digits"]) == 0
    assert capsys.readouterr().out.splitlines()[-1].split() == ["9", "400", "100", "9"]


def test_loading_imports_no_downloader():
    code = "import sys, scratchnet.data as d; d.load('digits'); sys.exit('requests' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)
