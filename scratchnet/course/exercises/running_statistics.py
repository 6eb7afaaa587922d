"""What batch norm remembers while it trains, and how it uses that afterwards."""

import numpy as np

from scratchnet.backend import Array


def running_statistics(x: Array, mean: Array, var: Array, momentum: float) -> tuple[Array, Array]:
    """A batch x (N, C), the running mean (C,) and variance (C,) -> the new (mean, var).

    Each is a weighted average of its old value and the batch's, and `momentum` is the weight of
    the batch's. The batch's variance here is the unbiased one, which divides by N - 1.
    """
    # SOLUTION
    mean = (1 - momentum) * mean + momentum * x.mean(axis=0)
    var = (1 - momentum) * var + momentum * x.var(axis=0, ddof=1)
    return mean, var


def batch_norm_inference(
    x: Array, gamma: Array, beta: Array, mean: Array, var: Array, eps: float
) -> Array:
    """x (N, C) and four arrays (C,) -> y (N, C): batch norm with the running statistics."""
    # SOLUTION
    return gamma * (x - mean) / np.sqrt(var + eps) + beta
