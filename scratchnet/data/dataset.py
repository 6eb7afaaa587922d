"""What every loader returns."""

import functools
import zlib
from dataclasses import dataclass

import numpy as np

DIGIT_NAMES = tuple("0123456789")


@dataclass(frozen=True, eq=False)
class Split:
    """Host arrays: images (N, C, H, W), float32 in [0, 1], and labels (N,), int64."""

    images: np.ndarray
    labels: np.ndarray

    def __len__(self) -> int:
        return len(self.labels)

    def __repr__(self) -> str:
        return f"Split({len(self)} images of shape {self.images.shape[1:]})"


@dataclass(frozen=True, eq=False)
class Dataset:
    """`classes[k]` names label k. `description` says where the data came from, with no path."""

    name: str
    train: Split
    test: Split
    classes: tuple[str, ...]
    description: str

    @functools.cached_property
    def fingerprint(self) -> int:
        """A checksum of the arrays, by which a resumed run knows its data again."""
        checksum = 0
        for split in self.train, self.test:
            for array in split.images, split.labels:
                checksum = zlib.crc32(array.ravel().data, checksum)
        return checksum


def split_from_bytes(images: np.ndarray, labels: np.ndarray) -> Split:
    """8-bit images (N, C, H, W) -> a Split. The result is the only large array that is made."""
    return Split(np.divide(images, 255, dtype=np.float32, order="C"), labels.astype(np.int64))


def hold_out(
    labels: np.ndarray, fraction: float = 0.2, seed: int = 0
) -> tuple[np.ndarray, np.ndarray]:
    """Shuffled indices (kept, held out), with the same fraction of every class held out.

    A class with two cases or more appears on both sides. A class with one case is kept.
    """
    # NumPy promises that RandomState, unlike its newer generators, never changes its stream.
    rng = np.random.RandomState(seed)
    shuffled = rng.permutation(len(labels))
    by_class = shuffled[np.argsort(labels[shuffled], kind="stable")]
    _, starts, counts = np.unique(labels[by_class], return_index=True, return_counts=True)
    held = np.zeros(len(labels), dtype=bool)
    for start, count in zip(starts, counts, strict=True):
        share = min(max(round(fraction * count), 1), count - 1)
        held[by_class[start : start + share]] = True
    return rng.permutation(np.flatnonzero(~held)), rng.permutation(np.flatnonzero(held))
