"""The gradient of a whole training set that is too large to go through the network at once."""

from collections.abc import Callable

import numpy as np  # noqa: F401

from scratchnet.backend import Array


def accumulate(
    gradient: Callable[[Array, Array], tuple[float, Array]], x: Array, t: Array, chunk_size: int
) -> tuple[float, Array]:
    """Return what gradient(x, t) would, without giving it more than chunk_size cases in one call.

    x (N, ...) holds the inputs and t (N, ...) the targets. `gradient(some of x, the same of t)`
    returns (loss, dw): the mean loss over those cases, and its gradient for the weights.
    N need not be a multiple of chunk_size.
    """
    # SOLUTION
    total_loss, total_dw = 0.0, 0.0
    for start in range(0, len(x), chunk_size):
        chunk = slice(start, start + chunk_size)
        loss, dw = gradient(x[chunk], t[chunk])
        share = len(x[chunk]) / len(x)
        total_loss += share * loss
        total_dw = total_dw + share * dw
    return total_loss, total_dw
