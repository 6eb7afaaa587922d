"""Turning a user's picture into something like an MNIST digit."""

import os
import warnings

import numpy as np
from PIL import Image, ImageOps

from scratchnet.errors import InputError

MOST_PIXELS = 80_000_000
WORKING_SIZE, BOX, SIZE = 800, 20, 28


def read_picture(path: str | os.PathLike[str]) -> np.ndarray:
    """A PNG or JPEG -> (1, 1, 28, 28): light ink on black, fitted into the middle 20 x 20.

    The background is whatever the picture's edge looks like, and ink is whatever differs from it.
    """
    rgba = _rgba(path)
    colour, alpha = rgba[:, :, :3], rgba[:, :, 3:]
    if np.median(_edge(alpha)) < 0.5 and _fills_its_box(alpha[:, :, 0] > 0.5) and _has_marks(rgba):
        rgba = _cropped(rgba, alpha[:, :, 0] > 0.5)  # a page or a card, with a clear margin
        colour, alpha = rgba[:, :, :3], rgba[:, :, 3:]
    if np.median(_edge(alpha)) < 0.5:
        ink = alpha[:, :, 0]
    else:
        ink = (alpha * abs(colour - np.median(_edge(colour), axis=0))).max(axis=2)
    if ink.max() < 0.05:
        raise InputError(f"{path} is blank: nothing in it stands out from its background.")

    # Paper is never even. Whatever is as faint as the edge's own unevenness is not ink.
    paper = min(max(2 * np.percentile(_edge(ink), 90), 0.05 * ink.max()), 0.6 * ink.max())
    ink = np.maximum(ink - paper, 0)
    ink = _cropped(ink, ink > 0.2 * ink.max())
    height, width = (max(round(BOX * n / max(ink.shape)), 1) for n in ink.shape)
    small = Image.fromarray(ink.astype(np.float32)).resize(
        (width, height), Image.Resampling.HAMMING
    )
    image, top, left = (
        np.zeros((1, 1, SIZE, SIZE), np.float32),
        (SIZE - height) // 2,
        (SIZE - width) // 2,
    )
    image[0, 0, top : top + height, left : left + width] = np.asarray(small)
    return (image / image.max()).clip(0, 1)


def _rgba(path: str | os.PathLike[str]) -> np.ndarray:
    """(H, W, 4) in [0, 1], upright, and no larger than is of use."""
    try:
        with (
            warnings.catch_warnings(action="ignore"),
            Image.open(path, formats=["PNG", "JPEG"]) as file,
        ):
            file.draft(None, (WORKING_SIZE, WORKING_SIZE))  # a JPEG can be read at a fraction
            if file.width * file.height > MOST_PIXELS:
                raise Image.DecompressionBombError
            picture = ImageOps.exif_transpose(file)
            if picture.mode.startswith("I"):  # 16-bit grey, which `convert` would clip
                picture = Image.fromarray((np.asarray(picture) >> 8).astype(np.uint8))
            picture = picture.convert("RGBA")
    except Image.DecompressionBombError as error:
        raise InputError(f"{path} has more than {MOST_PIXELS:,} pixels. Shrink it.") from error
    except (OSError, SyntaxError, ValueError) as error:
        raise InputError(f"Cannot read {path} as a PNG or JPEG: {error}") from error
    picture.thumbnail((WORKING_SIZE, WORKING_SIZE), Image.Resampling.BOX)
    return np.asarray(picture, np.float32) / 255


def _edge(image: np.ndarray) -> np.ndarray:
    return np.concatenate([image[0], image[-1], image[:, 0], image[:, -1]])


def _cropped(image: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    rows, columns = np.nonzero(wanted)
    return image[rows.min() : rows.max() + 1, columns.min() : columns.max() + 1]


def _fills_its_box(opaque: np.ndarray) -> bool:
    return bool(opaque.any() and _cropped(opaque, opaque).mean() > 0.9)


def _has_marks(rgba: np.ndarray) -> bool:
    opaque = rgba[rgba[:, :, 3] > 0.99]
    return len(opaque) > 0 and bool(np.ptp(opaque, axis=0).max() > 0.25)
