"""One step of Adam."""

import numpy as np

from scratchnet.backend import Array

BETA1, BETA2, EPS = 0.9, 0.999, 1e-8


def adam_step(
    w: Array, dw: Array, mean: Array, square: Array, step: int, lr: float
) -> tuple[Array, Array, Array]:
    """Four arrays of one shape -> the new (w, mean, square).

    `mean` and `square` are running averages of dw and of dw^2, which keep the fractions BETA1 and
    BETA2 of their old values. Both began at zero, and `step` is 1 on the first call. Correct for
    that start when you move the weights, but return the averages uncorrected. EPS is added to the
    denominator after the square root is taken.
    """
    # SOLUTION
    mean = BETA1 * mean + (1 - BETA1) * dw
    square = BETA2 * square + (1 - BETA2) * dw**2
    direction = (mean / (1 - BETA1**step)) / (np.sqrt(square / (1 - BETA2**step)) + EPS)
    return w - lr * direction, mean, square
