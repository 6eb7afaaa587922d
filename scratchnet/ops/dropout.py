"""Dropout (Srivastava et al., 2014): y = x keep / (1 - p).

`keep` is true with probability 1 - p. Dividing by that leaves the mean of y at x, so evaluation has
nothing to do. The layer draws `keep`; to the op it is a constant.
"""

from typing import NamedTuple

from scratchnet import expect
from scratchnet.backend import Array
from scratchnet.errors import InputError


class DropoutCache(NamedTuple):
    scale: Array  # 1 / (1 - p) where x was kept, and 0 where it was dropped


def dropout_forward(x: Array, keep: Array, p: float) -> tuple[Array, DropoutCache]:
    """x of any shape, and booleans `keep` of that shape -> y."""
    expect.floats(x=x)
    expect.shape("keep", keep, *x.shape)
    check_probability(p)
    scale = keep.astype(x.dtype) / (1 - float(p))
    return x * scale, DropoutCache(scale)


def dropout_backward(dy: Array, cache: DropoutCache) -> Array:
    """The gradient goes back through the same mask."""
    expect.like("dy", dy, cache.scale)
    return dy * cache.scale


def check_probability(p: float) -> None:
    """Refuse a p that would leave nothing, or is no probability."""
    if not 0 <= p < 1:
        raise InputError(f"Expected p, the share that is dropped, to lie in [0, 1), got {p}.")
