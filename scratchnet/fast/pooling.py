"""The tuned twins of `ops.pooling` and of BS max pooling, for a tuned convolution's images.

No window is copied and no padding is made. Each kernel entry in turn is compared with the output
through a strided view, and each core takes some of the channels.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from scratchnet import expect, ops
from scratchnet.backend import Array
from scratchnet.fast import layout
from scratchnet.fast.layout import cases_first, cases_last, is_cases_last
from scratchnet.fast.threads import blocks, on_every_core
from scratchnet.ops import pooling as plain
from scratchnet.ops.windows import Axis, Padding, Size, Windows


class MaxPoolCache(NamedTuple):
    x: Array
    y: Array  # a copy, because the caller may go on to write `y += skip`
    windows: Windows


def max_pool_forward(
    x: Array, size: Size = 2, stride: Size | None = None, padding: Padding = "valid"
) -> tuple[Array, MaxPoolCache | plain.MaxPoolCache]:
    """x (N, C, H, W) -> y (N, C, OH, OW)."""
    if not is_cases_last(x):
        return ops.max_pool_forward(x, size, stride, padding)
    windows = plain.pool_windows(x, size, stride, padding)
    y = cases_first(_reduce(np.maximum, -np.inf, cases_last(x), windows))
    if not np.isfinite(y).all():  # a NaN equals no pixel, so the winner could not be found again
        return ops.max_pool_forward(x, size, stride, padding)
    return y, MaxPoolCache(x, y.copy(order="K"), windows)


def max_pool_backward(dy: Array, cache: MaxPoolCache | plain.MaxPoolCache) -> Array:
    """dy (N, C, OH, OW) -> dx (N, C, H, W)."""
    if isinstance(cache, plain.MaxPoolCache):
        return ops.max_pool_backward(dy, cache)
    expect.like("dy", dy, cache.y)
    return _send_to_winners(cache.x, [(cases_last(cache.y), cases_last(dy))], cache.windows)


def bs_max_pool_forward(
    x: Array, size: Size = 2, stride: Size | None = None, padding: Padding = "valid"
) -> tuple[Array, MaxPoolCache | plain.MaxPoolCache]:
    """x (N, C, H, W) -> y (N, 2C, OH, OW). -x is never formed, since max(-x) = -min(x)."""
    if not is_cases_last(x):
        return ops.bs_max_pool_forward(x, size, stride, padding)
    windows = plain.pool_windows(x, size, stride, padding)
    largest = _reduce(np.maximum, -np.inf, cases_last(x), windows)
    smallest = _reduce(np.minimum, np.inf, cases_last(x), windows)
    y = cases_first(np.concatenate([largest, -smallest], axis=2))
    if not np.isfinite(y).all():
        return ops.bs_max_pool_forward(x, size, stride, padding)
    return y, MaxPoolCache(x, y.copy(order="K"), windows)


def bs_max_pool_backward(dy: Array, cache: MaxPoolCache | plain.MaxPoolCache) -> Array:
    """dy (N, 2C, OH, OW) -> dx (N, C, H, W)."""
    if isinstance(cache, plain.MaxPoolCache):
        return ops.bs_max_pool_backward(dy, cache)
    expect.like("dy", dy, cache.y)
    y_plus, y_minus = np.split(cases_last(cache.y), 2, axis=2)
    dy_plus, dy_minus = np.split(cases_last(dy), 2, axis=2)
    return _send_to_winners(cache.x, [(y_plus, dy_plus), (-y_minus, -dy_minus)], cache.windows)


def avg_pool_forward(
    x: Array, size: Size = 2, stride: Size | None = None, padding: Padding = "valid"
) -> tuple[Array, plain.AvgPoolCache]:
    """x (N, C, H, W) -> y (N, C, OH, OW)."""
    if not is_cases_last(x):
        return ops.avg_pool_forward(x, size, stride, padding)
    windows = plain.pool_windows(x, size, stride, padding)
    counts = _reduce(np.add, 0, np.ones((*x.shape[2:], 1, 1), x.dtype), windows)
    y = cases_first(_reduce(np.add, 0, cases_last(x), windows) / counts)
    return y, plain.AvgPoolCache(counts[:, :, 0, 0], windows, y.shape)


def avg_pool_backward(dy: Array, cache: plain.AvgPoolCache) -> Array:
    """dy (N, C, OH, OW) -> dx (N, C, H, W)."""
    if not is_cases_last(dy):
        return ops.avg_pool_backward(dy, cache)
    counts, windows, y_shape = cache
    expect.shape("dy", dy, *y_shape)
    share = cases_last(dy) / counts[:, :, None, None]
    dx = np.zeros((windows.rows.length, windows.cols.length, *share.shape[2:]), dy.dtype)

    def fill(channels: slice) -> None:
        for outputs, pixels in _taps(windows, channels):
            dx[pixels] += share[outputs]

    on_every_core(fill, _channel_blocks(share))
    return cases_first(dx)


def _reduce(combine: np.ufunc, start: float, x: Array, windows: Windows) -> Array:
    """Combine the pixels of each window: (H, W, C, N) -> (OH, OW, C, N)."""
    y = np.full((windows.rows.out, windows.cols.out, *x.shape[2:]), start, x.dtype)

    def fill(channels: slice) -> None:
        for outputs, pixels in _taps(windows, channels):
            combine(y[outputs], x[pixels], out=y[outputs])

    on_every_core(fill, _channel_blocks(y))
    return y


def _send_to_winners(x: Array, results: list[tuple[Array, Array]], windows: Windows) -> Array:
    """For each (y, dy), add dy to the first pixel of each window that equals y."""
    x = cases_last(x)
    dx = np.zeros(x.shape, x.dtype)
    unsent = np.ones((len(results), *results[0][0].shape), bool)

    def fill(channels: slice) -> None:
        for outputs, pixels in _taps(windows, channels):
            for (y, dy), waiting in zip(results, unsent, strict=True):
                wins = x[pixels] == y[outputs]
                wins &= waiting[outputs]
                waiting[outputs] ^= wins
                dx[pixels] += dy[outputs] * wins

    on_every_core(fill, _channel_blocks(results[0][0]))
    return cases_first(dx)


def _taps(windows: Windows, channels: slice) -> Iterator[tuple[tuple[slice, ...], ...]]:
    """For each kernel entry in order: the outputs where it meets a real pixel, and the pixels."""
    for out_rows, rows in _axis_taps(windows.rows):
        for out_cols, cols in _axis_taps(windows.cols):
            yield (out_rows, out_cols, channels), (rows, cols, channels)


def _axis_taps(axis: Axis) -> Iterator[tuple[slice, slice]]:
    for k in range(axis.kernel):
        pixels = range(-axis.before, axis.length + axis.after)[axis.tap(k)]
        real = [i for i, pixel in enumerate(pixels) if 0 <= pixel < axis.length]
        if real:
            first, last = real[0], real[-1]
            yield slice(first, last + 1), slice(pixels[first], pixels[last] + 1, axis.stride)


def _channel_blocks(y: Array) -> list[slice]:
    return blocks(y.shape[2], layout.BLOCK_VALUES // 2 // y[:, :, 0].size)
