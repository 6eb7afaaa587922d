"""Adding a constant, as BSconvnet does after its last two convolutions."""

from typing import NamedTuple

from scratchnet import expect
from scratchnet.backend import Array


class ShiftCache(NamedTuple):
    shape: tuple[int, ...]


def shift_forward(x: Array, amount: float = 0.5) -> tuple[Array, ShiftCache]:
    """y = x + amount, for x of any shape."""
    expect.floats(x=x)
    return x + float(amount), ShiftCache(x.shape)


def shift_backward(dy: Array, cache: ShiftCache) -> Array:
    """The slope is 1, so dx = dy."""
    expect.shape("dy", dy, *cache.shape)
    return dy
