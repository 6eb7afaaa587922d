"""Sliding windows: the geometry that convolution and pooling share.

`im2col` copies out every window of an image. `col2im` is its backward pass: a pixel that was
copied into several windows gets the sum of their gradients.
"""

from collections.abc import Iterator, Sequence
from numbers import Integral
from typing import Any, NamedTuple, TypeAlias

from scratchnet import expect
from scratchnet.backend import Array, array_module
from scratchnet.errors import InputError

Size: TypeAlias = int | Sequence[int]
"""One number for both axes, or (rows, columns)."""

Padding: TypeAlias = str | int | Sequence[int | Sequence[int]]
"""One of "same", "valid", a number, (rows, columns) or ((top, bottom), (left, right))."""


class Axis(NamedTuple):
    """How a window slides along one axis of an image."""

    length: int
    kernel: int
    stride: int
    before: int
    after: int

    @property
    def padded(self) -> int:
        return self.before + self.length + self.after

    @property
    def out(self) -> int:
        """The number of places where the window fits."""
        return (self.padded - self.kernel) // self.stride + 1

    @property
    def inside(self) -> slice:
        """The part of the padded axis that is not padding."""
        return slice(self.before, self.before + self.length)

    def tap(self, k: int) -> slice:
        """The padded positions that entry k of the kernel visits as the window slides."""
        return slice(k, k + (self.out - 1) * self.stride + 1, self.stride)


class Windows(NamedTuple):
    rows: Axis
    cols: Axis

    def taps(self) -> Iterator[tuple[int, int, slice, slice]]:
        """Each kernel entry (u, v), with the rows and columns of the padded image it visits."""
        for u in range(self.rows.kernel):
            for v in range(self.cols.kernel):
                yield u, v, self.rows.tap(u), self.cols.tap(v)


def im2col(x: Array, windows: Windows, fill: float = 0.0) -> Array:
    """x (N, C, H, W) -> cols (N, C, KH, KW, OH, OW), with `fill` in the padding.

    cols[n, c, u, v, i, j] = padded x[n, c, i * stride + u, j * stride + v]
    """
    xp = array_module(x)
    h, w = windows
    padded = xp.full((*x.shape[:2], h.padded, w.padded), fill, dtype=x.dtype)
    padded[:, :, h.inside, w.inside] = x
    cols = xp.empty((*x.shape[:2], h.kernel, w.kernel, h.out, w.out), dtype=x.dtype)
    for u, v, rows, columns in windows.taps():
        cols[:, :, u, v] = padded[:, :, rows, columns]
    return cols


def col2im(dcols: Array, windows: Windows) -> Array:
    """dcols (N, C, KH, KW, OH, OW) -> dx (N, C, H, W)."""
    h, w = windows
    dpadded = array_module(dcols).zeros((*dcols.shape[:2], h.padded, w.padded), dtype=dcols.dtype)
    for u, v, rows, columns in windows.taps():
        dpadded[:, :, rows, columns] += dcols[:, :, u, v]  # windows overlap, so add
    return dpadded[:, :, h.inside, w.inside]


def place_windows(image: Sequence[int], kernel: Size, stride: Size, padding: Padding) -> Windows:
    """Work out the geometry for an image of size (H, W).

    "same" gives ceil(length / stride) outputs. If that takes an odd amount of padding, the extra
    pixel goes at the bottom or on the right.
    """
    axes = []
    for length, k, step, pad in zip(
        image, sizes("kernel", kernel), sizes("stride", stride), paddings(padding), strict=True
    ):
        if pad is None:
            total = max(0, (length - 1) // step * step + k - length)
            pad = total // 2, total - total // 2
        axes.append(Axis(length, k, step, *pad))
    if any(axis.length < 1 or axis.out < 1 for axis in axes):
        raise InputError(
            f"A window of size {sizes('kernel', kernel)} does not fit in an image of size"
            f" {tuple(image)} with padding {padding!r}."
        )
    return Windows(*axes)


def sizes(name: str, value: Size) -> tuple[int, int]:
    """A kernel size or a stride as (rows, columns)."""
    rows, columns = _pair(name, value)
    expect.counts(**{name: rows})
    expect.counts(**{name: columns})
    return int(rows), int(columns)


def paddings(padding: Padding) -> list[tuple[int, int] | None]:
    """(before, after) for each axis, or None where "same" leaves it to the image's size."""
    if isinstance(padding, str) and padding in ("same", "valid"):
        return [None, None] if padding == "same" else [(0, 0), (0, 0)]
    pads = [_pair("padding", axis) for axis in _pair("padding", padding)]
    if not all(isinstance(p, Integral) and int(p) >= 0 for axis in pads for p in axis):
        raise InputError(
            f"Expected padding to be 'same', 'valid' or whole numbers from 0 up, got {padding!r}."
        )
    return [(int(before), int(after)) for before, after in pads]


def _pair(name: str, value: Any) -> tuple[Any, Any]:
    if not isinstance(value, tuple | list):
        return value, value
    if len(value) != 2:
        raise InputError(f"Expected {name} to be one number or a pair, got {value!r}.")
    return value[0], value[1]
