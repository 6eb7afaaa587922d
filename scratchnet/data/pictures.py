"""Reading one picture, however it was saved."""

import os
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO, TypeAlias

import numpy as np
from PIL import Image, ImageOps, UnidentifiedImageError

from scratchnet.errors import InputError

Source: TypeAlias = str | os.PathLike[str] | IO[bytes]

FORMATS = ("PNG", "JPEG", "WEBP", "BMP", "GIF", "TIFF")
SUFFIXES = (".png", ".jpg", ".jpeg", ".jfif", ".webp", ".bmp", ".gif", ".tif", ".tiff")
MOST_PIXELS = 80_000_000


@contextmanager
def opened_picture(source: Source, label: object) -> Iterator[Image.Image]:
    """Only the header is read. The contents decide the format, since names often mislead."""
    try:
        with warnings.catch_warnings(action="ignore"), Image.open(source, formats=FORMATS) as file:
            yield file
    except Image.DecompressionBombError as error:
        raise InputError(f"{label} has more than {MOST_PIXELS:,} pixels. Shrink it.") from error
    except UnidentifiedImageError as error:
        raise InputError(f"Cannot read {label}: it is not a PNG or JPEG picture.") from error
    except (OSError, SyntaxError, ValueError, EOFError) as error:
        raise InputError(f"Cannot read {label} as a picture: {error}") from error


def read_rgba(source: Source, label: object, side: int) -> Image.Image:
    """The picture, upright. A large JPEG is read at a fraction, but at no less than `side`."""
    with opened_picture(source, label) as file:
        file.draft(None, (side, side))
        if file.width * file.height > MOST_PIXELS:
            raise Image.DecompressionBombError
        picture = ImageOps.exif_transpose(file)
        if picture.mode == "F":
            raise ValueError("its pixels are floats, on an unknown scale")
        if picture.mode.startswith("I"):  # 16-bit grey, which `convert` would clip
            picture = Image.fromarray((np.asarray(picture) >> 8).astype(np.uint8))
        return picture.convert("RGBA")


def read_pixels(source: Source, label: object, shape: tuple[int, ...]) -> np.ndarray:
    """The picture as 8-bit pixels (C, H, W): stretched to that size, and white where clear."""
    channels, height, width = shape
    picture = read_rgba(source, label, 4 * max(height, width))
    picture = Image.alpha_composite(Image.new("RGBA", picture.size, "white"), picture)
    picture = picture.convert("L" if channels == 1 else "RGB")
    picture = picture.resize((width, height), Image.Resampling.BILINEAR)
    return np.atleast_3d(np.asarray(picture)).transpose(2, 0, 1)
