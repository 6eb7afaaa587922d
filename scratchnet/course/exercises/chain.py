"""Several steps in a row, and an input that is used twice: y = sin(x^2) * x, entry by entry."""

from typing import Any

import numpy as np

from scratchnet.backend import Array


def chain_forward(x: Array) -> tuple[Array, Any]:
    """x of any shape -> (y, cache)."""
    # SOLUTION
    u = x**2
    v = np.sin(u)
    return v * x, (x, u, v)


def chain_backward(dy: Array, cache: Any) -> Array:
    """dy, with the shape of y -> dx, with the shape of x."""
    # SOLUTION
    x, u, v = cache
    dv = dy * x
    du = dv * np.cos(u)
    return du * 2 * x + dy * v  # x reaches y through u, and directly
