"""The hyperbolic tangent. You may use np.tanh."""

from typing import Any

import numpy as np

from scratchnet.backend import Array


def tanh_forward(x: Array) -> tuple[Array, Any]:
    """x of any shape -> (y, cache), where y = tanh(x)."""
    # SOLUTION
    y = np.tanh(x)
    return y, y


def tanh_backward(dy: Array, cache: Any) -> Array:
    """dy -> dx, both with the shape of x."""
    # SOLUTION
    y = cache
    return dy * (1 - y**2)
