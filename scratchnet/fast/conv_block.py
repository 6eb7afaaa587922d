"""Convolution, ReLU and batch norm as one op.

Apart, the three spend more time moving whole images to and from memory than on arithmetic. Here a
few rows go through as many steps as they can while they are in the cache. Only batch norm's sums
need the whole batch, so each direction takes two passes:

    forward    r = ReLU(conv(x)), and its sums        then  y = r * scale + shift
    backward   the sums of dy and dy * r              then  dz, and from it dx, dw and db

The plain twin is the three ops in a row.
"""

from typing import NamedTuple

import numpy as np

from scratchnet import expect
from scratchnet.backend import Array
from scratchnet.fast.batch_norm import channel_means, channel_row, column_sums, scale_and_shift
from scratchnet.fast.correlate import correlate, gradients
from scratchnet.fast.layout import cases_first, cases_last, pixel_rows, row_blocks
from scratchnet.fast.threads import on_every_core
from scratchnet.ops.batch_norm import channel_mean, check_batch, per_channel, values_per_channel
from scratchnet.ops.conv import conv_windows
from scratchnet.ops.windows import Padding, Size, Windows


class ConvBlockCache(NamedTuple):
    x: Array
    w: Array
    windows: Windows
    r: Array
    gamma: Array
    std: Array
    mean: Array  # of r, in float64
    var: Array


def conv_block_forward(
    x: Array,
    w: Array,
    b: Array,
    gamma: Array,
    beta: Array,
    stride: Size = 1,
    padding: Padding = "valid",
    eps: float = 1e-5,
) -> tuple[Array, ConvBlockCache]:
    """x (N, C, H, W), w (F, C, KH, KW), and b, gamma, beta (F,) -> y (N, F, OH, OW)."""
    windows, x = conv_windows(x, w, b, stride, padding), cases_first(cases_last(x))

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
    return y, ConvBlockCache(x, w, windows, r, gamma, std, mean, var)


def conv_block_backward(
    dy: Array, cache: ConvBlockCache, input_grad: bool = True
) -> tuple[Array | None, Array, Array, Array, Array]:
    """dy (N, F, OH, OW) -> dx (N, C, H, W) or None, dw, db, dgamma, dbeta."""
    x, w, windows, r, gamma, std, mean, _ = cache
    expect.like("dy", dy, r)
    dy = cases_first(cases_last(dy))
    dy_rows, r_rows = pixel_rows(dy), pixel_rows(r)
    sums = on_every_core(lambda some: column_sums(dy_rows[some], r_rows[some]), row_blocks(r_rows))
    mean_dy, mean_dy_r = channel_means(sums, dy)
    mean_dy_x_hat = (mean_dy_r - mean * mean_dy) / std

    # As in batch_norm.py, dr = scale * (dy + r * factor + constant). The kernel takes the scale.
    slope, scale = mean_dy_x_hat / std, (gamma / std).astype(w.dtype)[:, None, None, None]
    factor, constant = channel_row(-slope, dy), channel_row(slope * mean - mean_dy, dy)

    def through_norm_and_relu(dz: Array, dy: Array, r: Array) -> None:
        np.multiply(r, factor, out=dz)
        dz += constant
        dz += dy
        dz *= r > 0

    kernel = w * scale if input_grad else None
    dx, dw, db = gradients(windows, kernel, x, dy, r, source=through_norm_and_relu)
    m = values_per_channel(dy)
    dgamma, dbeta = (m * mean_dy_x_hat).astype(dy.dtype), (m * mean_dy).astype(dy.dtype)
    return dx, dw * scale, db * scale.ravel(), dgamma, dbeta


def conv_block_inference(
    x: Array,
    w: Array,
    b: Array,
    gamma: Array,
    beta: Array,
    mean: Array,
    var: Array,
    stride: Size,
    padding: Padding,
    eps: float,
) -> Array:
    """With stored statistics there is nothing to wait for, so one pass does it all."""
    windows = conv_windows(x, w, b, stride, padding)
    centre, scale, shift = (channel_row(v, x) for v in (mean, gamma / np.sqrt(var + eps), beta))

    def relu_and_normalise(z: Array) -> None:
        z.clip(0, np.inf, out=z)
        z -= centre
        z *= scale
        z += shift

    return correlate(x, w, windows, b, then=relu_and_normalise)[0]
