"""The exponential linear unit: y = x where x > 0, and exp(x) - 1 elsewhere."""

from typing import Any

import numpy as np

from scratchnet.backend import Array


def elu_forward(x: Array) -> tuple[Array, Any]:
    """x of any shape -> (y, cache). y must be right for x as far out as -800 and 800."""
    # SOLUTION
    y = np.maximum(x, 0) + np.expm1(np.minimum(x, 0))
    return y, y


def elu_backward(dy: Array, cache: Any) -> Array:
    """dy -> dx, both with the shape of x."""
    # SOLUTION
    y = cache
    return dy * (np.minimum(y, 0) + 1)  # the slope is 1 on the right, and y + 1 on the left
