"""The products behind the tuned convolutions: `correlate` and its gradients.

With the cases innermost (see `layout.py`), KW neighbours in a row already are one matrix. So only
the KH rows under a kernel are copied, stacked as if they were channels, and one `matmul` over
overlapping views convolves a whole row. That is KH copies of x, where im2col makes KH KW. If it
saves copying, H and W swap roles. Each core takes a few rows at a time.
"""

from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np

from scratchnet.backend import Array
from scratchnet.fast.layout import cases_first, cases_last, meetings, pieces
from scratchnet.fast.threads import on_every_core, scratch
from scratchnet.ops import conv as plain
from scratchnet.ops.windows import Axis, Windows

Source: TypeAlias = Callable[..., object]
"""(out, *blocks): fills a block of dy from blocks of other images. All are (rows, pixels, F N)."""


def correlate(
    x: Array,
    w: Array,
    windows: Windows,
    b: Array | None = None,
    then: Callable[[Array], Any] | None = None,
) -> tuple[Array, list[Any]]:
    """`ops.conv.correlate`, which adds the bias while each block is still in the cache.

    That is also when `then` gets the block, as (rows, pixels, F N). Its results come back with y.
    """
    (down, across), turned = _orientation(windows)
    (n, c), f = x.shape[:2], len(w)
    y = np.empty((windows.rows.out, windows.cols.out, f, n), x.dtype)
    x, out = turned(cases_last(x)), turned(y)
    matrix = turned(cases_last(w)).transpose(3, 1, 0, 2).reshape(f, -1)  # (F, KW KH C)
    bias = None if b is None else np.repeat(b[:, None], n, axis=1)

    def fill(rows: slice) -> Any:
        stacked = _stack(x, rows, down, across.before, across.after)
        columns = _slide(stacked, across.kernel, across.stride)
        block = np.matmul(matrix, columns, out=out[rows])
        if bias is not None:
            block += bias
        return then(block.reshape(-1, across.out, f * n)) if then else None

    row_values = n * max(across.out * f, across.padded * down.kernel * c)
    return cases_first(y), on_every_core(fill, pieces(down.out, row_values))


def gradients(
    windows: Windows, w: Array | None, x: Array | None, *images: Array, source: Source = np.copyto
) -> tuple[Any, Any, Array]:
    """dx if w is given, dw if x is, and db. dy is the one of `images`, or is made from them.

    An input pixel met the same few pixels of dy in both gradients, so one view of dy serves both.
    """
    (down, across), turned = _orientation(windows)
    (n, f), dtype = images[0].shape[:2], images[0].dtype
    c = next(array.shape[1] for array in (w, x) if array is not None)
    depth, groups = down.kernel * c, _groups(across)
    left = max(0, *(-first for _, _, first in groups))
    right = max(0, (across.length - 1 + across.before) // across.stride + 1 - across.out)
    wide = [turned(cases_last(each)).reshape(down.out, across.out, f * n) for each in images]
    unstacked = down[1:] == (1, 1, 0, 0)  # each output row sees just the input row of its number
    if w is not None:
        dx = np.empty((windows.rows.length, windows.cols.length, c, n), dtype)
        dstacked = turned(dx) if unstacked else np.empty((down.out, across.length, depth, n), dtype)
        kernel = turned(cases_last(w)).transpose(0, 2, 1, 3)  # (KH, C, KW, F)
        flipped = [kernel[:, :, taps].reshape(depth, len(taps) * f) for _, taps, _ in groups]
    inputs = None if x is None else turned(cases_last(x))

    def work(rows: slice) -> tuple[Array, Array]:
        padded = scratch("dy", (rows.stop - rows.start, left + across.out + right, f, n), dtype)
        padded[:, :left] = padded[:, left + across.out :] = 0
        dy = padded[:, left : left + across.out].reshape(len(padded), across.out, f * n)
        source(dy, *(each[rows] for each in wide))
        dw = np.zeros((across.kernel, f, depth), dtype)
        if inputs is not None:
            stacked = inputs[rows] if unstacked else _stack(inputs, rows, down, 0, 0)
        for k, (pixels, taps, first) in enumerate(groups):
            count = len(range(across.length)[pixels])
            met = _slide(padded, len(taps), 1, left + first, count)
            if w is not None:
                np.matmul(flipped[k], met, out=dstacked[rows, pixels])
            if inputs is not None and taps:
                products = scratch("products", (*met.shape[:3], depth), dtype)
                np.matmul(met, stacked[:, pixels].swapaxes(2, 3), out=products)
                total = np.ones(len(met) * count, dtype).dot(products.reshape(len(met) * count, -1))
                dw[taps] = total.reshape(-1, f, depth)
        return dw, (np.ones(across.out, dtype) @ dy).sum(axis=0)

    row_values = across.padded * max(n * f, n * depth, across.kernel * f * depth)
    dws, dbs = zip(*on_every_core(work, pieces(down.out, row_values)), strict=True)
    if w is not None and not unstacked:
        _unstack(dstacked, down, turned(dx))
    db = np.sum(dbs, axis=0).reshape(f, n).sum(axis=1)
    dw = sum(dws[1:], start=dws[0]).reshape(across.kernel, f, down.kernel, c)
    dw = np.ascontiguousarray(cases_first(turned(dw.transpose(2, 0, 3, 1))))
    if x is not None and not (np.isfinite(dw).all() and np.isfinite(db).all()):
        # 0 times infinity is NaN, and our zeros are not where the plain op has its own.
        source(dy := np.empty(wide[0].shape, dtype), *wide)
        dw = plain.kernel_gradient(
            x, cases_first(turned(dy.reshape(-1, across.out, f, n))), windows
        )
    return None if w is None else cases_first(dx), None if x is None else dw, db


def _orientation(windows: Windows) -> tuple[tuple[Axis, Axis], Callable[[Array], Array]]:
    """The axis to stack and the one to slide along, and what puts an array's axes in that order."""
    rows, cols = ((axis.kernel * axis.out / axis.length, -axis.kernel) for axis in windows)
    if rows <= cols:
        return (windows.rows, windows.cols), lambda array: array
    return (windows.cols, windows.rows), lambda array: array.swapaxes(0, 1)


def _stack(x: Array, rows: slice, down: Axis, left: int, right: int) -> Array:
    """x (H, W, C, N) -> what these output rows see, with zeros around: (rows, width, KH C, N)."""
    _, width, c, n = x.shape
    shape = (rows.stop - rows.start, left + width + right, down.kernel, c, n)
    stacked = scratch("stacked", shape, x.dtype)
    stacked[:, :left] = stacked[:, left + width :] = 0
    for k, (outputs, pixels) in enumerate(meetings(down, outputs=rows)):
        start, stop = outputs.start - rows.start, outputs.stop - rows.start
        stacked[:start, :, k] = stacked[stop:, :, k] = 0
        stacked[start:stop, left : left + width, k] = x[pixels]
    return stacked.reshape(*shape[:2], -1, n)


def _unstack(dstacked: Array, down: Axis, dx: Array) -> None:
    """The backward pass of `_stack`: fill dx (H, W, C, N) with the sum over each row's copies."""
    copies = dstacked.reshape(*dstacked.shape[:2], down.kernel, *dx.shape[2:])

    def fill(rows: slice) -> None:
        dx[rows] = 0
        for k, (outputs, pixels) in enumerate(meetings(down, pixels=rows)):
            dx[pixels] += copies[outputs, :, k]

    on_every_core(fill, pieces(len(dx), dx[0].size))


def _slide(image: Array, size: int, stride: int, first: int = 0, count: int = 0) -> Array:
    """Contiguous (H, W, C, N) -> overlapping views of `size` pixels each: (H, count, size C, N)."""
    (height, width, c, n), (row, pixel) = image.shape, image.strides[:2]
    shape = (height, count or (width - size) // stride + 1, size * c, n)
    strides = (row, pixel * stride, n * image.itemsize, image.itemsize)
    return np.ndarray(shape, image.dtype, image, first * pixel if size else 0, strides)


def _groups(axis: Axis) -> list[tuple[slice, list[int], int]]:
    """With stride s only every s-th kernel entry reaches a pixel, so the pixels fall into s groups.

    For each: its pixels, its kernel entries flipped, and the first output that met its first pixel.
    """
    groups = []
    for pixel in range(min(axis.stride, axis.length)):
        last_output, tap = divmod(pixel + axis.before, axis.stride)
        taps = list(range(tap, axis.kernel, axis.stride))[::-1]
        groups.append((slice(pixel, None, axis.stride), taps, last_output - len(taps) + 1))
    return groups
