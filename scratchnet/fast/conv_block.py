"""Convolution, ReLU and batch norm as one op, for a "same" kernel of one row or one column.

Apart, the three spend more time moving whole images to and from memory than on arithmetic. Here a
few rows go through as many steps as they can while they are in the cache. Only batch norm's sums
need the whole batch, so each direction takes two passes:

    forward    r = ReLU(conv(x)), and its sums        then  y = r * scale + shift
    backward   the sums of dy and dy * r              then  dz, and from it dx, dw and db

The plain twin is the three ops in a row.
"""

from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import as_strided

from scratchnet import expect
from scratchnet.backend import Array
from scratchnet.fast import conv, layout
from scratchnet.fast.batch_norm import (
    channel_means,
    channel_row,
    column_sums,
    scale_and_shift,
)
from scratchnet.fast.correlate import correlate
from scratchnet.fast.layout import cases_first, cases_last, pixel_rows, row_blocks
from scratchnet.fast.threads import blocks, on_every_core, scratch
from scratchnet.ops.batch_norm import (
    BatchNormCache,
    batch_norm_backward,
    channel_mean,
    check_batch,
    per_channel,
    values_per_channel,
)
from scratchnet.ops.conv import ConvCache, conv_windows
from scratchnet.ops.windows import place_windows


class ConvBlockCache(NamedTuple):
    x: Array
    w: Array
    r: Array
    gamma: Array
    std: Array
    mean: Array  # of r, in float64
    var: Array


def suits(x: Array, w: Array) -> bool:
    """Whether these functions take x (N, C, H, W) and w (F, C, KH, KW)."""
    return conv.suits(x) and 1 in w.shape[2:]


def conv_block_forward(
    x: Array, w: Array, b: Array, gamma: Array, beta: Array, eps: float = 1e-5
) -> tuple[Array, ConvBlockCache]:
    """x (N, C, H, W), w (F, C, 1, K) or (F, C, K, 1), and b, gamma, beta (F,) -> (N, F, H, W)."""
    windows, x = conv_windows(x, w, b, 1, "same"), cases_first(cases_last(x))

    def relu_and_sums(z: Array) -> tuple[Array, Array]:
        r = z.clip(0, np.inf, out=z)
        return column_sums(r, r)

    r, sums = correlate(x, w, windows, b, then=relu_and_sums)
    check_batch(r, gamma, beta)
    mean, mean_square = channel_means(sums, r)
    var = mean_square - mean**2
    if (mean**2 > 100 * var).any():  # that difference has lost too many digits
        var = channel_mean((r - per_channel(mean, r)) ** 2)
    std = np.sqrt(var + eps)
    y = scale_and_shift(r, gamma / std, beta - mean * gamma / std)
    return y, ConvBlockCache(x, w, r, gamma, std, mean, var)


def conv_block_backward(
    dy: Array, cache: ConvBlockCache, input_grad: bool = True
) -> tuple[Array | None, Array, Array, Array, Array]:
    """dy (N, F, H, W) -> dx (N, C, H, W) or None, dw, db, dgamma, dbeta."""
    x, w, r, gamma, std, mean, _ = cache
    expect.like("dy", dy, r)
    dy = cases_first(cases_last(dy))
    dy_rows, r_rows = pixel_rows(dy), pixel_rows(r)
    sums = on_every_core(lambda some: column_sums(dy_rows[some], r_rows[some]), row_blocks(r_rows))
    mean_dy, mean_dy_r = channel_means(sums, dy)
    mean_dy_x_hat = (mean_dy_r - mean * mean_dy) / std

    # As in batch_norm.py, dr = scale * (dy + r * factor + constant). The kernel takes the scale.
    slope, scale = mean_dy_x_hat / std, (gamma / std).astype(w.dtype)[:, None, None, None]
    factor, constant = channel_row(-slope, dy), channel_row(slope * mean - mean_dy, dy)
    dx = np.empty_like(cases_last(x)) if input_grad else None
    arrays = [cases_last(dy), cases_last(r), cases_last(x), dx]
    if w.shape[2] > 1:  # a column kernel is a row kernel on the transposed images
        arrays = [None if array is None else array.swapaxes(0, 1) for array in arrays]
    kernel = (w * scale).reshape(*w.shape[:2], -1)
    dkernel, db = _through_relu_and_conv(*arrays, kernel=kernel, factor=factor, constant=constant)
    if not np.isfinite(dkernel).all():  # the padding's zeros may have met an infinity
        return _one_by_one(dy, cache, input_grad)

    m = values_per_channel(dy)
    dgamma, dbeta = (m * mean_dy_x_hat).astype(dy.dtype), (m * mean_dy).astype(dy.dtype)
    dw, db = dkernel.reshape(w.shape) * scale, db * scale.ravel()
    return None if dx is None else cases_first(dx), dw, db, dgamma, dbeta


def conv_block_inference(
    x: Array, w: Array, b: Array, gamma: Array, beta: Array, mean: Array, var: Array, eps: float
) -> Array:
    """With stored statistics there is nothing to wait for, so one pass does it all."""
    windows = conv_windows(x, w, b, 1, "same")
    centre, scale, shift = (channel_row(v, x) for v in (mean, gamma / np.sqrt(var + eps), beta))

    def relu_and_normalise(z: Array) -> None:
        z.clip(0, np.inf, out=z)
        z -= centre
        z *= scale
        z += shift

    return correlate(x, w, windows, b, then=relu_and_normalise)[0]


def _one_by_one(
    dy: Array, cache: ConvBlockCache, input_grad: bool
) -> tuple[Array | None, Array, Array, Array, Array]:
    """The three backward passes apart."""
    x, w, r, gamma, std, mean, var = cache
    x_hat = ((r - per_channel(mean, r)) / per_channel(std, r)).astype(r.dtype)
    norm = BatchNormCache(x_hat, gamma, std.astype(r.dtype), mean, var)
    dr, dgamma, dbeta = batch_norm_backward(dy, norm)
    windows = place_windows(x.shape[2:], w.shape[2:], 1, "same")
    return *conv.conv2d_backward(dr * (r > 0), ConvCache(x, w, windows), input_grad), dgamma, dbeta


def _through_relu_and_conv(
    dy: Array,
    r: Array,
    x: Array,
    dx: Array | None,
    *,
    kernel: Array,
    factor: Array,
    constant: Array,
) -> tuple[Array, Array]:
    """Fill dx (H, W, C, N), and return the gradients of the kernel (F, C, K) and of the bias."""
    (height, width, f, n), (_, c, k) = dy.shape, kernel.shape
    flipped = np.ascontiguousarray(kernel[:, :, ::-1].transpose(1, 2, 0)).reshape(c, k * f)
    dy, r = dy.reshape(height, width, f * n), r.reshape(height, width, f * n)

    def work(rows: slice) -> tuple[Array, Array]:
        padded = scratch("padded", (rows.stop - rows.start, width + k - 1, f * n), dy.dtype)
        padded[:, : k // 2] = padded[:, k // 2 + width :] = 0
        dz = np.multiply(r[rows], factor, out=padded[:, k // 2 : k // 2 + width])
        dz += constant
        dz += dy[rows]
        dz *= r[rows] > 0
        # Each input pixel met the same K pixels of dz in both gradients, so one view serves both.
        strides = (*padded.strides[:2], n * dy.itemsize, dy.itemsize)
        windows = as_strided(padded, (len(padded), width, k * f, n), strides)
        if dx is not None:
            np.matmul(flipped, windows, out=dx[rows])
        products = scratch("products", (len(padded), width, k * f, c), dy.dtype)
        np.matmul(windows, x[rows].swapaxes(2, 3), out=products)
        return products.sum(axis=(0, 1)), (np.ones(width, dy.dtype) @ dz).sum(axis=0)

    pieces = blocks(height, layout.BLOCK_VALUES // (width * f * max(n, k * c)))
    dflipped, db = (
        np.sum(parts, axis=0) for parts in zip(*on_every_core(work, pieces), strict=True)
    )
    return dflipped.reshape(k, f, c)[::-1].transpose(1, 2, 0), db.reshape(f, n).sum(axis=1)
