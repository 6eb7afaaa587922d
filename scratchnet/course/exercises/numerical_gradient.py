"""Estimate a whole gradient by central differences, one entry at a time."""

from collections.abc import Callable

import numpy as np

from scratchnet.backend import Array


def numerical_gradient(f: Callable[[Array], float], x: Array, h: float) -> Array:
    """The gradient of f at x, with the shape of x. Each entry is moved by h on either side.

    x is a float64 array of any shape. f takes an array of that shape and returns one number.
    When you return, x must be as you found it.
    """
    # SOLUTION
    dx = np.zeros_like(x)
    for index in np.ndindex(x.shape):
        step = np.zeros_like(x)
        step[index] = h
        dx[index] = (f(x + step) - f(x - step)) / (2 * h)
    return dx
