"""A spatial transformer's sampler (Jaderberg and others, 2015): the exact warp, differentiated."""

from typing import Any

import numpy as np

from scratchnet.backend import Array, array_module, backend_of, to_backend


def bilinear_forward(images: Array, controls: Array, pixels: np.ndarray) -> tuple[Array, Any]:
    """Some flat `pixels` of `data.warp.warp(images, controls)`: (N, pixels)."""
    xp, (n, _, height, width) = array_module(images), images.shape
    middle = (height - 1) / 2, (width - 1) / 2
    down, across = (
        to_backend((axis - centre).astype(images.dtype), backend_of(images))
        for axis, centre in zip(divmod(pixels, width), middle, strict=True)
    )
    degrees, scale, shift_x, shift_y = (controls[:, k : k + 1] for k in range(4))
    cos, sin = xp.cos(degrees * (np.pi / 180)) / scale, xp.sin(degrees * (np.pi / 180)) / scale
    u = cos * (across - shift_x) - sin * (down - shift_y)  # the source, from the centre
    v = sin * (across - shift_x) + cos * (down - shift_y)

    def pixel(row: Array, column: Array) -> Array:
        i, j = row.clip(0, height - 1), column.clip(0, width - 1)
        values = images[xp.arange(n)[:, None], 0, i.astype(np.int64), j.astype(np.int64)]
        return values * ((i == row) & (j == column))  # zero outside

    row, column = v + middle[0], u + middle[1]
    top, left = xp.floor(row), xp.floor(column)
    a, b, c, d = (pixel(top + i, left + j) for i in (0, 1) for j in (0, 1))
    upper, lower = a + (column - left) * (b - a), c + (column - left) * (d - c)
    slope_u, slope_v = (b - a) + (row - top) * ((d - c) - (b - a)), lower - upper
    return upper + (row - top) * slope_v, (slope_u, slope_v, u, v, cos, sin, scale)


def bilinear_backward(dy: Array, cache: Any) -> Array:
    """dy (N, pixels) -> dcontrols (N, 4)."""
    slope_u, slope_v, u, v, cos, sin, scale = cache
    du, dv = dy * slope_u, dy * slope_v
    dcontrols = [
        (dv * u - du * v) * (np.pi / 180),  # turning moves (u, v) along (-v, u)
        -(du * u + dv * v) / scale,
        -(du * cos + dv * sin),
        du * sin - dv * cos,
    ]
    return array_module(dy).stack([each.sum(axis=1) for each in dcontrols], axis=1)
