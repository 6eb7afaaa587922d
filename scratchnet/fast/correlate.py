"""The three products behind the tuned convolutions: `correlate` and its two gradients.

With the cases innermost (see `layout.py`), the window of a (1, k) kernel already is a matrix, so
one `matmul` over overlapping views convolves whole rows with no im2col copy. A tall kernel is
handled by swapping H and W. Each core takes a few rows at a time.
"""

from collections.abc import Callable
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.lib.stride_tricks import as_strided

from scratchnet.backend import Array
from scratchnet.fast import layout
from scratchnet.fast.layout import cases_first, cases_last
from scratchnet.fast.threads import blocks, on_every_core, scratch
from scratchnet.ops.windows import Axis, Windows

Afterwards: TypeAlias = Callable[[Array], Any] | None


class Slide(NamedTuple):
    """On one axis, output i sees `kernel` pixels from `first + i * stride`. Outside is zero."""

    kernel: int
    stride: int
    first: int


def correlate(
    x: Array, w: Array, windows: Windows, b: Array | None = None, then: Afterwards = None
) -> tuple[Array, list[Any]]:
    """`ops.conv.correlate`, which adds the bias while each block is still in the cache.

    That is also when `then` gets the block, as (rows, pixels, F N). Its results come back with y.
    """
    y = np.empty((windows.rows.out, windows.cols.out, len(w), len(x)), x.dtype)
    results = _correlate_into(y, cases_last(x), w, *_slides(windows), b, then)
    return cases_first(y), results


def spread(dy: Array, w: Array, windows: Windows) -> Array:
    """`ops.conv.spread`, as a correlation with the flipped kernel, so that no two writes overlap.

    With stride s, only every s-th kernel entry reaches a given pixel. The pixels therefore fall
    into s interleaved groups per axis, each with a small kernel of its own.
    """
    dx = np.empty((windows.rows.length, windows.cols.length, w.shape[1], len(dy)), dy.dtype)
    dy = cases_last(dy)
    for rows, row_taps, row_slide in _groups(windows.rows):
        for cols, col_taps, col_slide in _groups(windows.cols):
            flipped = w[:, :, row_taps, col_taps][:, :, ::-1, ::-1].transpose(1, 0, 2, 3)
            if flipped.size:
                _correlate_into(dx[rows, cols], dy, flipped, row_slide, col_slide)
            else:  # the stride steps over these pixels
                dx[rows, cols] = 0
    return cases_first(dx)


def kernel_gradient(x: Array, dy: Array, windows: Windows) -> tuple[Array, Array]:
    """`ops.conv.kernel_gradient`, and with it the sum of each channel of dy."""
    x, dy = cases_last(x), cases_last(dy)
    down, across = _slides(windows)
    tall = down.kernel > across.kernel
    if tall:
        x, dy, down, across = x.swapaxes(0, 1), dy.swapaxes(0, 1), across, down
    out_h, out_w, f, n = dy.shape
    depth, ones = down.kernel * across.kernel * x.shape[2], np.ones(n, x.dtype)

    def block_gradient(rows: slice) -> tuple[Array, Array]:
        cols = _columns(x, rows, out_w, down, across)
        dw = scratch("products", (*cols.shape[:3], f), x.dtype)
        np.matmul(cols, dy[rows].swapaxes(2, 3), out=dw)
        return dw.sum(axis=(0, 1)), (dy[rows] @ ones).sum(axis=(0, 1))

    pieces = _row_blocks(out_h, out_w * max(depth * f, down.kernel * x.shape[2] * n))
    dws, dbs = zip(*on_every_core(block_gradient, pieces), strict=True)
    dw = np.sum(dws, axis=0).reshape(down.kernel, across.kernel, -1, f).transpose(3, 2, 0, 1)
    return np.ascontiguousarray(dw.swapaxes(2, 3) if tall else dw), np.sum(dbs, axis=0)


def _correlate_into(
    y: Array,
    x: Array,
    w: Array,
    down: Slide,
    across: Slide,
    b: Array | None = None,
    then: Afterwards = None,
) -> list[Any]:
    """Fill y (OH, OW, F, N) from x (H, W, C, N) and w (F, C, KH, KW)."""
    if down.kernel > across.kernel:
        y, x, w, down, across = y.swapaxes(0, 1), x.swapaxes(0, 1), w.swapaxes(2, 3), across, down
    out_h, out_w, f, n = y.shape
    matrix = np.ascontiguousarray(w.transpose(0, 2, 3, 1)).reshape(f, -1)
    bias = None if b is None else np.repeat(b[:, None], n, axis=1)

    def fill(rows: slice) -> Any:
        block = np.matmul(matrix, _columns(x, rows, out_w, down, across), out=y[rows])
        if bias is not None:
            block += bias
        return then(block.reshape(-1, out_w, f * n)) if then else None

    return on_every_core(fill, _row_blocks(out_h, out_w * max(f, down.kernel * x.shape[2]) * n))


def _columns(x: Array, rows: slice, out_w: int, down: Slide, across: Slide) -> Array:
    """The windows of some output rows, as (rows, OW, KH KW C, N). If KH is 1 they overlap."""
    out_h, (h, w, c, n) = rows.stop - rows.start, x.shape
    height = (out_h - 1) * down.stride + down.kernel
    width = (out_w - 1) * across.stride + across.kernel
    padded = scratch("padded", (height, width, c, n), x.dtype)
    to_rows, from_rows = _overlap(down.first + rows.start * down.stride, height, h)
    to_cols, from_cols = _overlap(across.first, width, w)
    padded[: to_rows.start] = padded[to_rows.stop :] = 0
    padded[:, : to_cols.start] = padded[:, to_cols.stop :] = 0
    padded[to_rows, to_cols] = x[from_rows, from_cols]

    row, col, channel, case = padded.strides
    shape = (out_h, out_w, down.kernel, across.kernel * c, n)
    view = as_strided(padded, shape, (row * down.stride, col * across.stride, row, channel, case))
    return view.reshape(out_h, out_w, -1, n)


def _overlap(first: int, count: int, length: int) -> tuple[slice, slice]:
    """Of `count` places from `first`, those inside range(length): among them, and in the range."""
    start, stop = max(first, 0), min(first + count, length)
    if start >= stop:
        return slice(0, 0), slice(0, 0)
    return slice(start - first, stop - first), slice(start, stop)


def _groups(axis: Axis) -> list[tuple[slice, slice, Slide]]:
    """For `spread`: each group's pixels, the kernel entries that reach them, and their slide."""
    groups = []
    for pixel in range(min(axis.stride, axis.length)):
        last_output, tap = divmod(pixel + axis.before, axis.stride)
        taps = len(range(tap, axis.kernel, axis.stride))
        slide = Slide(taps, 1, last_output - taps + 1)
        groups.append((slice(pixel, None, axis.stride), slice(tap, None, axis.stride), slide))
    return groups


def _slides(windows: Windows) -> tuple[Slide, Slide]:
    down, across = (Slide(axis.kernel, axis.stride, -axis.before) for axis in windows)
    return down, across


def _row_blocks(rows: int, values_per_row: int) -> list[slice]:
    return blocks(rows, layout.BLOCK_VALUES // values_per_row)
