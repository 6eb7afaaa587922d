"""Small data sets, generated in the published formats."""

import gzip
import io
import struct
import tarfile
import zipfile

import numpy as np

TRAIN_IMAGES, TRAIN_LABELS = "train-images-idx3-ubyte", "train-labels-idx1-ubyte"
TEST_IMAGES, TEST_LABELS = "t10k-images-idx3-ubyte", "t10k-labels-idx1-ubyte"


def cases(count, shape, seed=0):
    """8-bit images (count, *shape) and labels 0 to 9."""
    rng = np.random.default_rng(seed)
    return rng.integers(0, 256, (count, *shape), np.uint8), rng.permutation(count) % 10


def idx_bytes(values, claim=None):
    shape = values.shape if claim is None else claim
    header = struct.pack(f">4B{len(shape)}I", 0, 0, 8, len(shape), *shape)
    return header + np.asarray(values, np.uint8).tobytes()


def idx_set(seed=0, size=(28, 28), counts=(20, 10)):
    """-> {file name: bytes}, and the train and test cases that they hold."""
    train, test = cases(counts[0], (1, *size), seed), cases(counts[1], (1, *size), seed + 1)
    arrays = train[0][:, 0], train[1], test[0][:, 0], test[1]
    names = TRAIN_IMAGES, TRAIN_LABELS, TEST_IMAGES, TEST_LABELS
    return dict(zip(names, map(idx_bytes, arrays), strict=True)), (train, test)


def cifar_set(per_batch=4):
    train, test = cases(5 * per_batch, (3, 32, 32)), cases(3, (3, 32, 32), 1)

    def records(images, labels):
        return [bytes([y]) + x.tobytes() for x, y in zip(images, labels, strict=True)]

    files = {
        f"data_batch_{k + 1}.bin": b"".join(records(*train)[k * per_batch :][:per_batch])
        for k in range(5)
    }
    return files | {"test_batch.bin": b"".join(records(*test))}, (train, test)


def zipped(files):
    return {f"{name}.gz": gzip.compress(data, 1, mtime=0) for name, data in files.items()}


def under(folder, files):
    return {f"{folder}/{name}": data for name, data in files.items()}


def tar_bytes(files, mode="w:gz"):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode=mode) as tar:
        for name, data in reversed(files.items()):  # the published archive is not in order either
            member = tarfile.TarInfo(name)
            member.size = len(data)
            tar.addfile(member, io.BytesIO(data))
    return buffer.getvalue()


def zip_bytes(files):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in files.items():
            archive.writestr(name, data)
    return buffer.getvalue()


def write(folder, files):
    for name, data in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(data)
    return folder


def assert_holds(data, expected):
    for split, (images, labels) in zip((data.train, data.test), expected, strict=True):
        np.testing.assert_array_equal(split.images, images / np.float32(255), strict=True)
        np.testing.assert_array_equal(split.labels, labels.astype(np.int64), strict=True)
        assert split.images.flags.c_contiguous
