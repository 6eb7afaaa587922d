"""Turning a user's picture into something like an MNIST digit."""

import os

import numpy as np
from PIL import Image

from scratchnet.data.pictures import read_rgba
from scratchnet.errors import InputError
from scratchnet.explore.ink import SIDE, figure_in, ink_of
from scratchnet.explore.regions import blurred

BOX, SIZE = 20, 28
THINNEST = 2.0  # of a stroke, in the pixels of the result. MNIST's are 2 to 3 wide


def read_picture(path: str | os.PathLike[str]) -> np.ndarray:
    """A PNG or JPEG -> (1, 1, 28, 28): light ink on black, fitted into the middle 20 x 20."""
    picture = read_rgba(path, path, 2 * SIDE)
    size = [max(round(SIDE * n / max(picture.size)), 2) for n in picture.size]
    rgba = np.asarray(picture.resize(size, Image.Resampling.BOX), np.float32) / 255
    colour, alpha = rgba[:, :, :3].transpose(2, 0, 1), rgba[:, :, 3]
    opaque = alpha > 0.9
    if opaque.all():
        ink = ink_of(colour)
    elif _is_a_marked_card(colour, opaque):
        ink = ink_of(np.where(opaque, colour, np.median(colour[:, opaque], axis=1)[:, None, None]))
    else:  # drawn on a clear background
        ink = figure_in(alpha)
    if not ink.any():
        raise InputError(f"{path} is blank: nothing in it stands out from its background.")

    ink = _thickened(_cropped(ink / ink.max()))
    height, width = (max(round(BOX * n / max(ink.shape)), 1) for n in ink.shape)
    small = Image.fromarray(ink.astype(np.float32)).resize(
        (width, height), Image.Resampling.HAMMING
    )
    image = np.zeros((1, 1, SIZE, SIZE), np.float32)
    top, left = (SIZE - height) // 2, (SIZE - width) // 2
    image[0, 0, top : top + height, left : left + width] = np.asarray(small)
    return (image / image.max()).clip(0, 1)


def _is_a_marked_card(colour: np.ndarray, opaque: np.ndarray) -> bool:
    fills_its_box = opaque.any() and _cropped(opaque).mean() > 0.9
    return bool(fills_its_box and np.ptp(colour[:, opaque], axis=1).max() > 0.25)


def _cropped(ink: np.ndarray) -> np.ndarray:
    rows, columns = np.nonzero(ink > 0.25)
    return ink[rows.min() : rows.max() + 1, columns.min() : columns.max() + 1]


def _thickened(ink: np.ndarray) -> np.ndarray:
    """A pen's line would all but vanish at 20 x 20."""
    stroke = np.pad(ink > 0.25, 1).astype(np.float32)
    edge_length = np.hypot(*np.gradient(blurred(np.pad(stroke, 3), 0.7))).sum()
    width, wanted = 2 * stroke.sum() / edge_length, THINNEST * max(ink.shape) / BOX
    if width >= 0.75 * wanted:
        return ink
    spread = blurred(np.pad(stroke, round(wanted)), wanted / 2.355)  # that wide at half its height
    ridge = np.median(spread[np.pad(stroke, round(wanted)) > 0])
    return _cropped((2 * spread / ridge - 0.5).clip(0, 1))
