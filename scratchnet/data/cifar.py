"""CIFAR-10's binary version.

A batch has no header. Each record is a label byte, then a red, a green and a blue 32 x 32 plane.
"""

from collections.abc import Mapping

import numpy as np

from scratchnet.data.dataset import Split
from scratchnet.data.entries import GET_IT_AGAIN, Entry, opened
from scratchnet.errors import InputError

FILES = (*(f"data_batch_{k}.bin" for k in range(1, 6)), "test_batch.bin")
PICKLED_FILES = tuple(name.removesuffix(".bin") for name in FILES)
RECORD = 1 + 3 * 32 * 32
FULL_BATCH = 10_000


def read_cifar(files: Mapping[str, Entry]) -> tuple[Split, Split]:
    """An entry for each name in FILES -> train, test."""
    images, labels, sizes = {}, {}, {}
    # Go in the order in which they were found, since a zipped archive is slow to rewind. Convert
    # each batch straight into its place, so that only one is ever held as bytes.
    for name, entry in files.items():
        records = _read_batch(entry)
        part, slot, slots = ("test", 0, 1) if name == FILES[-1] else ("train", FILES.index(name), 5)
        sizes[name] = len(records)
        if part not in images:
            images[part] = np.empty((slots, len(records), RECORD - 1), np.float32)
            labels[part] = np.empty((slots, len(records)), np.int64)
        if len(records) == labels[part].shape[1]:  # any other size is refused below
            np.divide(records[:, 1:], 255, out=images[part][slot], dtype=np.float32)
            labels[part][slot] = records[:, 0]
        del records

    # With no header, a cut between two records shows only beside the other batches.
    longest = max(sizes[name] for name in FILES[:-1])
    for name in FILES if longest == FULL_BATCH else FILES[:-1]:
        if sizes[name] < longest:
            raise InputError(
                f"{files[name].label} is cut off: it holds {sizes[name]:,} images where another"
                f" batch holds {longest:,}. {GET_IT_AGAIN}"
            )
    train, test = (
        Split(images[part].reshape(-1, 3, 32, 32), labels[part].reshape(-1))
        for part in ("train", "test")
    )
    return train, test


def refuse_pickle(entry: Entry) -> InputError:
    """The error for a file of CIFAR-10's Python version."""
    return InputError(
        f"{entry.label} is from the pickled Python version of CIFAR-10. Opening a pickle can run"
        " any code, so scratchnet reads only the binary version, cifar-10-binary.tar.gz."
        " To get it, run: scratchnet data download cifar10"
    )


def _read_batch(entry: Entry) -> np.ndarray:
    with opened(entry) as file:
        data = file.read(FULL_BATCH * RECORD + 1)
    if data.startswith(b"\x80"):
        raise refuse_pickle(entry)
    if len(data) > FULL_BATCH * RECORD:
        raise InputError(
            f"{entry.label} holds more than the {FULL_BATCH:,} images of a CIFAR-10 batch."
            f" {GET_IT_AGAIN}"
        )
    if len(data) % RECORD:
        raise InputError(
            f"{entry.label} is cut off, or is no CIFAR-10 batch: its {len(data):,} bytes are not a"
            f" whole number of {RECORD:,}-byte records. {GET_IT_AGAIN}"
        )
    records = np.frombuffer(data, np.uint8).reshape(-1, RECORD)
    if records[:, 0].max() > 9:
        raise InputError(
            f"Expected labels from 0 to 9 in {entry.label}, got {records[:, 0].max()}."
            f" {GET_IT_AGAIN}"
        )
    return records
