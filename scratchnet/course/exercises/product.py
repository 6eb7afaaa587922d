"""Multiply two arrays entry by entry. Two inputs need two gradients."""

from typing import Any

import numpy as np  # noqa: F401

from scratchnet.backend import Array


def product_forward(a: Array, b: Array) -> tuple[Array, Any]:
    """a and b of the same shape -> (y, cache), where y = a * b."""
    # SOLUTION
    return a * b, (a, b)


def product_backward(dy: Array, cache: Any) -> tuple[Array, Array]:
    """dy, with the shape of y -> (da, db), with the shapes of a and b."""
    # SOLUTION
    a, b = cache
    return dy * b, dy * a
