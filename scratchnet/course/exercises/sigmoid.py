"""The logistic sigmoid: y = 1 / (1 + exp(-x))."""

from typing import Any

import numpy as np

from scratchnet.backend import Array


def sigmoid_forward(x: Array) -> tuple[Array, Any]:
    """x of any shape -> (y, cache). y must be right for x as far out as -800 and 800."""
    # SOLUTION
    y = np.exp(np.minimum(x, 0)) / (1 + np.exp(-np.abs(x)))  # no exponent is positive
    return y, y


def sigmoid_backward(dy: Array, cache: Any) -> Array:
    """dy -> dx, both with the shape of x."""
    # SOLUTION
    y = cache
    return dy * y * (1 - y)
