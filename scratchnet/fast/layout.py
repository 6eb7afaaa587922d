"""How the tuned image ops lay out memory: (H, W, C, N), with the cases innermost.

A pixel is then one contiguous (C, N) matrix, and k neighbours in a row are one (k C, N) matrix.
Callers still see the shape (N, C, H, W), through a transposed view that costs nothing.
"""

import math

import numpy as np

from scratchnet.fast.threads import equal_slices
from scratchnet.ops.windows import Axis

ALL = slice(None)

BLOCK_VALUES = 2**19
"""Values per piece of work: few enough to stay in the cache, many beside the cost of a call."""


def cases_last(x: np.ndarray) -> np.ndarray:
    """(N, C, H, W) -> contiguous (H, W, C, N). The output of a tuned op needs no copy."""
    return np.ascontiguousarray(x.transpose(2, 3, 1, 0))


def cases_first(x: np.ndarray) -> np.ndarray:
    """(H, W, C, N) -> a view of shape (N, C, H, W)."""
    return x.transpose(3, 2, 0, 1)


def pixel_rows(x: np.ndarray) -> np.ndarray:
    """(N, C, H, W) -> (H W, C N): one row for each pixel."""
    return cases_last(x).reshape(-1, x.shape[0] * x.shape[1])


def from_pixel_rows(rows: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """The inverse of `pixel_rows`."""
    n, c, h, w = shape
    return cases_first(rows.reshape(h, w, c, n))


def row_blocks(rows: np.ndarray) -> list[slice]:
    """Cut the result of `pixel_rows` into pieces of work."""
    return pieces(len(rows), rows.shape[1])


def pieces(rows: int, values_per_row: int) -> list[slice]:
    """Cut some rows into pieces of work: an even number, so that no core waits, unless tiny."""
    values = rows * values_per_row
    count = 1 if values < BLOCK_VALUES // 8 else min(2 * math.ceil(values / BLOCK_VALUES / 2), rows)
    return equal_slices(rows, count)


def is_cases_last(x: object) -> bool:
    """Whether x is a host image batch that already has this layout."""
    return (
        isinstance(x, np.ndarray)
        and x.ndim == 4
        and x.size > 0
        and x.transpose(2, 3, 1, 0).flags.c_contiguous
    )


def meetings(axis: Axis, outputs: slice = ALL, pixels: slice = ALL) -> list[tuple[slice, slice]]:
    """For each kernel entry: of these outputs, those where it meets one of these pixels, and the
    pixels that it meets. Padding is no pixel.
    """
    (low, high, _), (start, stop, _) = outputs.indices(axis.out), pixels.indices(axis.length)
    found, step = [], axis.stride
    for offset in range(-axis.before, axis.kernel - axis.before):  # output i meets i step + offset
        first = min(max(low, -((offset - start) // step)), high)
        end = max(min(high, -((offset - stop) // step)), first)
        met = slice(first * step + offset, end * step + offset - step + 1, step)
        found.append((slice(first, end), met if end > first else slice(0)))
    return found
