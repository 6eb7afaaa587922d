"""A first loss. A loss ends the forward pass and starts the backward one, so it returns both."""

import numpy as np  # noqa: F401

from scratchnet.backend import Array


def mean_squared_error(y: Array, targets: Array) -> tuple[float, Array]:
    """y and targets of the same shape -> (loss, dy).

    The loss is the mean of (y - targets)^2 over every entry, with no factor of 1/2.
    """
    # SOLUTION
    error = y - targets
    return (error**2).mean(), 2 * error / y.size
