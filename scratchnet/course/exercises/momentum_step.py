"""One step of gradient descent with momentum."""

import numpy as np  # noqa: F401

from scratchnet.backend import Array


def momentum_step(w: Array, dw: Array, v: Array, lr: float, momentum: float) -> tuple[Array, Array]:
    """w, its gradient dw and its velocity v, all of one shape -> (the new w, the new v).

    The velocity is a running sum of gradients, whose older part fades by the factor `momentum` at
    each step. The learning rate is not part of it. The weights move along the new velocity.
    """
    # SOLUTION
    v = momentum * v + dw
    return w - lr * v, v
