"""The tuned twin of ReLU. It keeps one byte for each value, and shares images among the cores."""

import math
from typing import NamedTuple

import numpy as np

from scratchnet import expect
from scratchnet.backend import Array
from scratchnet.fast.layout import from_pixel_rows, is_cases_last, pixel_rows, row_blocks
from scratchnet.fast.threads import on_every_core


class ReLUCache(NamedTuple):
    positive: Array
    like: Array  # no values, only the output's dtype and backend


def relu_forward(x: Array) -> tuple[Array, ReLUCache]:
    """y = max(x, 0). NumPy's clip is four times as fast as its maximum with a scalar."""
    expect.floats(x=x)
    like = x[None][:0].copy()
    if not is_cases_last(x):
        return x.clip(0, math.inf), ReLUCache(x > 0, like)
    rows = pixel_rows(x)
    y, positive = np.empty_like(rows), np.empty(rows.shape, bool)

    def fill(block: slice) -> None:
        np.greater(rows[block].clip(0, np.inf, out=y[block]), 0, out=positive[block])

    on_every_core(fill, row_blocks(rows))
    return from_pixel_rows(y, x.shape), ReLUCache(from_pixel_rows(positive, x.shape), like)


def relu_backward(dy: Array, cache: ReLUCache) -> Array:
    """dx = dy where x > 0, and 0 elsewhere."""
    expect.floats(**{"the output": cache.like, "dy": dy})
    expect.shape("dy", dy, *cache.positive.shape)
    if not is_cases_last(cache.positive):
        return dy * cache.positive
    mask, rows = pixel_rows(cache.positive), pixel_rows(dy)
    dx = np.empty_like(rows)
    on_every_core(lambda block: np.multiply(rows[block], mask[block], dx[block]), row_blocks(rows))
    return from_pixel_rows(dx, dy.shape)
