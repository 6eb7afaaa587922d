"""Add one vector to every row of a matrix: y[n, d] = x[n, d] + b[d]."""

from typing import Any

import numpy as np  # noqa: F401

from scratchnet.backend import Array


def broadcast_add_forward(x: Array, b: Array) -> tuple[Array, Any]:
    """x (N, D), b (D,) -> (y (N, D), cache). If you need no cache, return None for it."""
    # SOLUTION
    return x + b, None


def broadcast_add_backward(dy: Array, cache: Any) -> tuple[Array, Array]:
    """dy (N, D) -> (dx (N, D), db (D,))."""
    # SOLUTION
    return dy, dy.sum(axis=0)
