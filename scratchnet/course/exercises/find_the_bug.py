"""Mend somebody else's code. It computes y = a * x * (x + b).

The forward pass is right. The backward pass runs and returns the right shapes, but two of its
lines are wrong. Run the check before you read it, and let the report lead you to them.
"""

from typing import Any

import numpy as np  # noqa: F401

from scratchnet.backend import Array


def mystery_forward(x: Array, a: Array, b: Array) -> tuple[Array, Any]:
    """x (N, D), a (N, D), b (D,) -> (y (N, D), cache)."""
    u = x + b
    v = x * u
    y = a * v
    return y, (x, a, u, v)


def mystery_backward(dy: Array, cache: Any) -> tuple[Array, Array, Array]:
    """dy (N, D) -> (dx (N, D), da (N, D), db (D,))."""
    x, a, u, v = cache
    da = dy * v
    dv = dy * a
    dx = dv * u
    du = dv * x
    dx = dx + du  # STARTER: dx = du
    db = du.sum(axis=0)  # STARTER: db = du.mean(axis=0)
    return dx, da, db
