"""Turn each row of scores into probabilities: y[n, k] = exp(x[n, k]) / sum_j exp(x[n, j])."""

from typing import Any

import numpy as np

from scratchnet.backend import Array


def softmax_forward(x: Array) -> tuple[Array, Any]:
    """x (N, K) -> (y (N, K), cache). y must be right for scores as far out as -1000 and 1000."""
    # SOLUTION
    e = np.exp(x - x.max(axis=1, keepdims=True))
    y = e / e.sum(axis=1, keepdims=True)
    return y, y


def softmax_backward(dy: Array, cache: Any) -> Array:
    """dy (N, K) -> dx (N, K)."""
    # SOLUTION
    y = cache
    return y * (dy - (dy * y).sum(axis=1, keepdims=True))
