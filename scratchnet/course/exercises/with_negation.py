"""The NOT gates of a Boolean-structured layer. They need no cache."""

import numpy as np

from scratchnet.backend import Array


def with_negation(x: Array) -> Array:
    """x (N, C, ...) -> (N, 2C, ...): all of x, then all of -x, along axis 1."""
    # SOLUTION
    return np.concatenate([x, -x], axis=1)


def with_negation_backward(dboth: Array) -> Array:
    """The gradient for that result, (N, 2C, ...) -> dx (N, C, ...)."""
    # SOLUTION
    half = dboth.shape[1] // 2
    return dboth[:, :half] - dboth[:, half:]
