"""The tuned twin of ReLU, for the large images that a tuned convolution produces."""

from typing import NamedTuple

import numpy as np

from scratchnet import expect, ops
from scratchnet.backend import Array
from scratchnet.fast.layout import from_pixel_rows, is_cases_last, pixel_rows, row_blocks
from scratchnet.fast.threads import on_every_core
from scratchnet.ops.activations import ActivationCache


class ReLUCache(NamedTuple):
    positive: Array


def relu_forward(x: Array) -> tuple[Array, ReLUCache | ActivationCache]:
    """y = max(x, 0)."""
    if not is_cases_last(x):
        return ops.relu_forward(x)
    expect.floats(x=x)
    rows = pixel_rows(x)
    out = np.empty_like(rows)
    # NumPy's clip is four times as fast as its maximum with a scalar.
    on_every_core(lambda block: rows[block].clip(0, np.inf, out=out[block]), row_blocks(rows))
    y = from_pixel_rows(out, x.shape)
    return y, ReLUCache(y > 0)


def relu_backward(dy: Array, cache: ReLUCache | ActivationCache) -> Array:
    """dx = dy where x > 0, and 0 elsewhere."""
    if isinstance(cache, ActivationCache):
        return ops.relu_backward(dy, cache)
    expect.floats(dy=dy)
    expect.shape("dy", dy, *cache.positive.shape)
    mask, rows = pixel_rows(cache.positive), pixel_rows(dy)
    dx = np.empty_like(rows)
    on_every_core(lambda block: np.multiply(rows[block], mask[block], dx[block]), row_blocks(rows))
    return from_pixel_rows(dx, dy.shape)
