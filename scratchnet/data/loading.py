"""From a data set's name to its arrays."""

import os

from scratchnet.data.dataset import Dataset
from scratchnet.data.digits import read_digits
from scratchnet.errors import InputError


def load(name: str, path: str | os.PathLike[str] | None = None) -> Dataset:
    """The data set called `name`."""
    if name.lower() != "digits" or path is not None:
        raise InputError(f"Unknown data set {name!r}. Choose 'digits', which takes no path.")
    return read_digits()


def resolve(source: str) -> Dataset:
    """The data set that the command line's `--data` names."""
    return load(source)
