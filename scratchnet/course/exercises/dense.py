"""The whole dense layer, y = x w + b, forward and backward."""

from typing import Any

import numpy as np  # noqa: F401

from scratchnet.backend import Array


def dense_forward(x: Array, w: Array, b: Array) -> tuple[Array, Any]:
    """x (N, D), w (D, M), b (M,) -> (y (N, M), cache)."""
    # SOLUTION
    return x @ w + b, (x, w)


def dense_backward(dy: Array, cache: Any) -> tuple[Array, Array, Array]:
    """dy (N, M) -> (dx (N, D), dw (D, M), db (M,))."""
    # SOLUTION
    x, w = cache
    return dy @ w.T, x.T @ dy, dy.sum(axis=0)
