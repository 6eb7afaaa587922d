"""Two functions that must work on the CPU and on a GPU, in float32 and in float64.

`xp = array_module(x)` is numpy or cupy, whichever holds x, and the two have the same functions.
Each result must be on the backend of its input and have the dtype asked for. You need no GPU: the
check uses a stand-in which, like CuPy, refuses to mix its arrays with NumPy's.
"""

import numpy as np  # noqa: F401

from scratchnet.backend import Array, array_module


def zero_pad(x: Array, padding: int) -> Array:
    """x (N, C, H, W) -> (N, C, H + 2 padding, W + 2 padding), with the dtype of x."""
    # SOLUTION
    xp = array_module(x)
    n, c, height, width = x.shape
    padded = xp.zeros((n, c, height + 2 * padding, width + 2 * padding), dtype=x.dtype)
    padded[:, :, padding : padding + height, padding : padding + width] = x
    return padded


def one_hot(labels: Array, logits: Array) -> Array:
    """Whole-number labels (N,), logits (N, K) -> (N, K), with the dtype of the logits.

    Entry [n, k] is 1 where k is labels[n], and 0 elsewhere. Both inputs are on the same backend.
    """
    # SOLUTION
    xp = array_module(logits)
    return (labels[:, None] == xp.arange(logits.shape[1])).astype(logits.dtype)
