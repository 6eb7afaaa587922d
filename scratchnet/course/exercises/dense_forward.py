"""The dense layer's forward pass: y[n, m] = b[m] + the sum over d of x[n, d] w[d, m]."""

from typing import Any

import numpy as np  # noqa: F401

from scratchnet.backend import Array


def dense_forward(x: Array, w: Array, b: Array) -> tuple[Array, Any]:
    """x (N, D), w (D, M), b (M,) -> (y (N, M), cache). Only y is checked, so any cache will do."""
    # SOLUTION
    return x @ w + b, (x, w)
