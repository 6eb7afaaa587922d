"""Batch norm's backward pass, one step at a time. For x (N, C), the forward pass was

    mean    = the mean of x over the N cases            (C,)
    centred = x - mean                                  (N, C)
    var     = the mean of centred^2 over the N cases    (C,)
    std     = sqrt(var + eps)                           (C,)
    x_hat   = centred / std                             (N, C)
    y       = gamma x_hat + beta                        (N, C)

Each stage goes back through one of these lines, from the bottom up. The stages are checked in
order, each on right inputs, so write one and run the check before you go on.
"""

import numpy as np  # noqa: F401

from scratchnet.backend import Array


def scale_shift_backward(dy: Array, x_hat: Array, gamma: Array) -> tuple[Array, Array, Array]:
    """Stage 1, y = gamma x_hat + beta. Return (dx_hat (N, C), dgamma (C,), dbeta (C,))."""
    # SOLUTION
    return dy * gamma, (dy * x_hat).sum(axis=0), dy.sum(axis=0)


def divide_backward(dx_hat: Array, centred: Array, std: Array) -> tuple[Array, Array]:
    """Stage 2, x_hat = centred / std. Return (dcentred through x_hat (N, C), dstd (C,))."""
    # SOLUTION
    return dx_hat / std, -(dx_hat * centred).sum(axis=0) / std**2


def sqrt_backward(dstd: Array, std: Array) -> Array:
    """Stage 3, std = sqrt(var + eps). Return dvar (C,)."""
    # SOLUTION
    return dstd / (2 * std)


def variance_backward(dvar: Array, centred: Array) -> Array:
    """Stage 4, var = the mean of centred^2. Return dcentred through var (N, C)."""
    # SOLUTION
    return dvar * 2 * centred / len(centred)


def centre_backward(dcentred_x_hat: Array, dcentred_var: Array) -> tuple[Array, Array]:
    """Stage 5, the first two lines. Return (dmean (C,), dx (N, C)).

    The arguments, both (N, C), are the gradients for `centred` from stages 2 and 4.
    """
    # SOLUTION
    dcentred = dcentred_x_hat + dcentred_var
    dmean = -dcentred.sum(axis=0)
    return dmean, dcentred + dmean / len(dcentred)
