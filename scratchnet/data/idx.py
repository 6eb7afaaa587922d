"""IDX, the format of MNIST and Fashion-MNIST.

A file starts with 0, 0, 8 (for unsigned bytes) and its number of axes. Then come the length of
each axis, as a big-endian 32-bit number, and the values.
"""

import math
import struct
from collections.abc import Mapping
from typing import IO

import numpy as np

from scratchnet.data.dataset import Split, split_from_bytes
from scratchnet.data.entries import GET_IT_AGAIN, Entry, opened
from scratchnet.errors import InputError

FILES = (
    "train-images-idx3-ubyte",
    "train-labels-idx1-ubyte",
    "t10k-images-idx3-ubyte",
    "t10k-labels-idx1-ubyte",
)
MAX_BYTES = 200_000_000  # in one file; MNIST's largest has 47 million


def read_idx(files: Mapping[str, Entry]) -> tuple[Split, Split]:
    """An entry for each name in FILES -> train, test."""
    train_images, train_labels, test_images, test_labels = (files[name] for name in FILES)
    train, test = _read_split(train_images, train_labels), _read_split(test_images, test_labels)
    if train.images.shape[2:] != test.images.shape[2:]:
        raise InputError(
            f"The images in {train_images.label} have size {train.images.shape[2:]}, but those in"
            f" {test_images.label} have size {test.images.shape[2:]}. Use files of one data set."
        )
    return train, test


def _read_split(images: Entry, labels: Entry) -> Split:
    with opened(labels) as file:
        y = _read_values(file, labels.label, _read_shape(file, labels.label, axes=1))
    if y.max() > 9:
        raise InputError(
            f"Expected labels from 0 to 9 in {labels.label}, got {y.max()}. If the data set has"
            " more classes, save it as an .npz of images and labels."
        )
    with opened(images) as file:
        shape = _read_shape(file, images.label, axes=3)
        if shape[0] != len(y):
            raise InputError(
                f"The counts disagree: the header of {images.label} claims {shape[0]:,} images,"
                f" but {labels.label} holds {len(y):,} labels. Download or copy both again."
            )
        x = _read_values(file, images.label, shape)
    return split_from_bytes(x[:, None], y)


def _read_shape(file: IO[bytes], label: str, axes: int) -> tuple[int, ...]:
    magic, header = bytes([0, 0, 8, axes]), file.read(4 + 4 * axes)
    if not magic.startswith(header[:4]):
        raise InputError(
            f"{label} is not an IDX file of {'labels' if axes == 1 else 'images'}: expected it to"
            f" start with the bytes {magic.hex(' ')}, got {header[:4].hex(' ')}. {GET_IT_AGAIN}"
        )
    if len(header) < 4 + 4 * axes:
        raise InputError(f"{label} is cut off inside its header. {GET_IT_AGAIN}")
    shape = struct.unpack(f">{axes}I", header[4:])
    if not 0 < math.prod(shape) <= MAX_BYTES:
        raise InputError(
            f"The header of {label} claims shape {shape}, or {math.prod(shape):,} bytes. Expected"
            f" 1 to {MAX_BYTES:,}, so the file is damaged or too large. {GET_IT_AGAIN}"
        )
    return shape


def _read_values(file: IO[bytes], label: str, shape: tuple[int, ...]) -> np.ndarray:
    size = math.prod(shape)
    values = file.read(size)
    if len(values) < size:
        raise InputError(
            f"{label} is cut off: its header claims {size:,} bytes of data, but it holds only"
            f" {len(values):,}. {GET_IT_AGAIN}"
        )
    if file.read(1):
        raise InputError(
            f"{label} holds more than the {size:,} bytes that its header claims. {GET_IT_AGAIN}"
        )
    return np.frombuffer(values, np.uint8).reshape(shape)
