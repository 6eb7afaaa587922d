"""From images and labels as people save them to the library's one convention."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from scratchnet.data.dataset import Dataset, Split
from scratchnet.errors import InputError

MAX_CLASSES = 10_000
LARGEST_LABEL = 2**53 - 1  # beyond it, a float cannot tell whole numbers apart


class Named(NamedTuple):
    label: str  # what to call it in a message
    values: np.ndarray


def as_images(
    parts: list[Named], counts: list[int], layout: Named | None
) -> tuple[list[np.ndarray], list[int]]:
    """Each part as an (N, C, H, W) view, and the pixel value that means white in it."""
    for (label, x), count in zip(parts, counts, strict=True):
        if x.dtype.kind not in "buif":
            raise InputError(f"Expected {label} to hold real numbers, got {x.dtype}.")
        if x.ndim not in (3, 4) or x.size == 0:
            raise InputError(
                f"Expected {label} to hold images of shape (N, H, W), (N, H, W, C) or (N, C, H, W),"
                f" got {x.shape}. Flat rows need reshaping, as in x.reshape(-1, 28, 28)."
            )
        if len(x) != count:
            raise InputError(
                f"The counts disagree: {label} has {len(x):,} images (shape {x.shape}), but there"
                f" are {count:,} labels. The first axis must run over the images."
            )
    images = [_channels_first(part, layout) for part in parts]
    if images[0].shape[1:] != images[-1].shape[1:]:
        raise InputError(
            f"Expected images of one size, but {parts[0].label} has shape {parts[0].values.shape}"
            f" and {parts[-1].label} has shape {parts[-1].values.shape}."
        )
    tops = [_brightest(part) for part in parts]
    # Integers that are all 0 or 1 are black and white, unless the other part shows them to be dark.
    return images, [
        _white(part, top if part.values.dtype.kind in "bf" else max(tops))
        for part, top in zip(parts, tops, strict=True)
    ]


def as_labels(parts: list[Named], names: Named | None) -> tuple[list[np.ndarray], tuple[str, ...]]:
    """Each part as int64 class numbers (N,), and the names of the classes."""
    columns = [Named(part.label, _one_column(part)) for part in parts]
    classes = _text(names) if names is not None and names.values.dtype.kind in "US" else []
    if all(y.dtype.kind in "US" for _, y in columns):
        words = [_text(column) for column in columns]
        classes = classes or sorted(set().union(*words))
        number = {word: k for k, word in enumerate(classes)}
        for k, part in enumerate(parts):
            if unknown := set(words[k]) - number.keys():
                raise InputError(f"{part.label} has {min(unknown)!r}, which is not a class name.")
            columns[k] = Named(part.label, np.array([number[word] for word in words[k]]))

    labels = [_class_numbers(column, len(classes) or LARGEST_LABEL + 1) for column in columns]
    if not classes:
        used = np.unique(np.concatenate(labels))
        if width := max((y.shape[1] for _, y in parts if y.shape[1:] > (1,)), default=0):
            used = np.arange(max(width, used[-1] + 1))  # a one-hot table may have unused columns
        elif used[0] == 0 and used[-1] < 2 * len(used):  # counted from 0, with some left out
            used = np.arange(used[-1] + 1)
        labels = [np.searchsorted(used, y).astype(np.int64) for y in labels]
        classes = [str(number) for number in used]
    if len(classes) > MAX_CLASSES:
        raise InputError(
            f"Expected at most {MAX_CLASSES:,} classes in {parts[0].label}, got {len(classes):,}."
        )
    return labels, tuple(classes)


def with_unused_classes(data: Dataset) -> Dataset:
    """Numbered labels as they were saved, with a class for every number up to the largest.

    A published data set is numbered so. So is the data of a run that version 0.1.0 began.
    """
    if not all(name.isdecimal() and int(name) < MAX_CLASSES for name in data.classes):
        return data
    numbers = np.array([int(name) for name in data.classes], np.int64)
    train, test = (Split(split.images, numbers[split.labels]) for split in (data.train, data.test))
    return replace(data, train=train, test=test, classes=tuple(map(str, range(numbers.max() + 1))))


def take_split(images: np.ndarray, labels: np.ndarray, white: int, cases: np.ndarray) -> Split:
    """The chosen cases as float32 in [0, 1], converted a few at a time to save memory."""
    scaled = np.empty((len(cases), *images.shape[1:]), np.float32)
    for chunk in _chunks(scaled):
        np.divide(images[cases[chunk]], white, out=scaled[chunk], dtype=np.float32)
    return Split(scaled, labels[cases])


def _text(part: Named) -> list[str]:
    label, values = part
    try:
        values = np.char.decode(values, "utf-8") if values.dtype.kind == "S" else values
    except UnicodeDecodeError as error:
        raise InputError(
            f"{label} has the bytes {error.object!r}, which are not UTF-8 text. Decode them before"
            " saving, as in np.char.decode(labels, 'latin-1')."
        ) from None
    return values.astype(str).ravel().tolist()


def _chunks(x: np.ndarray) -> Iterator[slice]:
    step = max(1, 2**20 * len(x) // max(x.size, 1))
    return (slice(start, start + step) for start in range(0, len(x), step))


def _channels_first(part: Named, layout: Named | None) -> np.ndarray:
    label, x = part
    if x.ndim == 3:
        return x[:, None]
    if layout is not None:
        order = "".join(_text(layout)).upper()
        if order not in ("NCHW", "NHWC"):
            raise InputError(f"Expected {layout.label} to be 'NCHW' or 'NHWC', got {order[:20]!r}.")
        return x if order == "NCHW" else x.transpose(0, 3, 1, 2)
    for channels in ((1, 3), (2, 4)):  # grey or colour first; then the same with transparency
        first, last = x.shape[1] in channels, x.shape[3] in channels
        if first and last:
            break
        if first or last:
            return x if first else x.transpose(0, 3, 1, 2)
    raise InputError(
        f"Cannot tell which axis of {label}, of shape {x.shape}, holds the channels."
        " Add layout='NCHW' or layout='NHWC' to the call of np.savez."
    )


def _brightest(part: Named) -> float:
    label, x = part
    low, high = float(x.min()), float(x.max())
    if not np.isfinite([low, high]).all():
        case = next(k for k, image in enumerate(x) if not np.isfinite(image).all())
        raise InputError(
            f"Found NaN or infinity in {label}, first in image {case}. Remove or replace them."
        )
    if low < 0 or high > 255:
        raise _unknown_scale(part)
    return high


def _white(part: Named, brightest: float) -> int:
    x = part.values
    if brightest <= 1:
        return 1
    if x.dtype == np.uint8:
        return 255
    # Whole numbers that stay far below 255 are likely on another scale, such as 0 to 16.
    if brightest >= 64 and all((x[chunk] % 1 == 0).all() for chunk in _chunks(x)):
        return 255
    raise _unknown_scale(part)


def _unknown_scale(part: Named) -> InputError:
    label, x = part
    return InputError(
        f"Expected the pixels of {label} to lie in the range 0 to 1, or to be 8-bit values from"
        f" 0 to 255, got {x.dtype} from {x.min()} to {x.max()}. Scale or clip them to 0 to 1."
    )


def _one_column(part: Named) -> np.ndarray:
    label, y = part
    if y.size and (y.ndim == 1 or (y.ndim == 2 and y.shape[1] == 1)):
        return y.reshape(-1)
    if y.size and y.ndim == 2 and y.dtype.kind in "buif":
        ones = y == 1
        if (ones | (y == 0)).all() and (ones.sum(axis=1) == 1).all():
            return ones.argmax(axis=1)
    raise InputError(
        f"Expected {label} to hold one label for each image, of shape (N,), (N, 1) or one-hot"
        f" (N, K), got {y.dtype} of shape {y.shape}."
    )


def _class_numbers(part: Named, classes: int) -> np.ndarray:
    label, y = part
    if y.dtype.kind not in "buif":
        raise InputError(
            f"Expected {label} to hold class numbers, or all labels to be names, got {y.dtype}."
        )
    y = y.astype(np.float64)
    good = (y >= 0) & (y < classes) & (y == np.floor(y))
    if not good.all():
        case = good.argmin()
        wanted = "from 0 up" if classes > LARGEST_LABEL else f"in the range 0 to {classes - 1:,}"
        raise InputError(
            f"Expected {label} to hold whole numbers {wanted}, got"
            f" {'NaN' if np.isnan(y[case]) else f'{y[case]:g}'} for image {case}."
            " Number the classes from 0, and leave out images that have no label."
        )
    return y.astype(np.int64)
