"""The 5,000 MNIST digits that ship inside the package. embedded/README.md has their licence."""

from pathlib import Path

import numpy as np

from scratchnet.data.dataset import DIGIT_NAMES, Dataset, split_from_bytes

FILE = Path(__file__).with_name("embedded") / "digits.npz"


def read_digits() -> Dataset:
    """4,000 training and 1,000 test digits. The split and its order are stored in the file."""
    with np.load(FILE) as arrays:
        train = split_from_bytes(arrays["x_train"][:, None], arrays["y_train"])
        test = split_from_bytes(arrays["x_test"][:, None], arrays["y_test"])
    description = "embedded digits: 5,000 of MNIST's training images, split 4,000 / 1,000"
    return Dataset("digits", train, test, DIGIT_NAMES, description)
