"""One step of gradient descent."""

import numpy as np  # noqa: F401

from scratchnet.backend import Array


def sgd_step(w: Array, dw: Array, lr: float) -> Array:
    """The weights after one step, given their gradient dw and the learning rate."""
    # SOLUTION
    return w - lr * dw
