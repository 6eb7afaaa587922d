"""One of the dense layer's three gradients: the one that it passes to the layer before it."""

import numpy as np  # noqa: F401

from scratchnet.backend import Array


def dense_dx(dy: Array, w: Array) -> Array:
    """dy (N, M), w (D, M) -> dx (N, D), for the layer y = x w + b."""
    # SOLUTION
    return dy @ w.T
