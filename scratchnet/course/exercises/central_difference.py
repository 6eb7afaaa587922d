"""Estimate the slope of a function of one number, without calculus."""

from collections.abc import Callable

import numpy as np  # noqa: F401


def central_difference(f: Callable[[float], float], x: float, h: float) -> float:
    """The central-difference estimate of f'(x), from f at a distance h on either side of x."""
    # SOLUTION
    return (f(x + h) - f(x - h)) / (2 * h)
