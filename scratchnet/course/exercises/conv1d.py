"""Convolution at its simplest: y[j] = the sum over v of w[v] x[j + v].

There is one signal and one kernel, which is not flipped. There is no bias, stride or padding.
Loops are welcome.
"""

from typing import Any

import numpy as np

from scratchnet.backend import Array


def conv1d_forward(x: Array, w: Array) -> tuple[Array, Any]:
    """x (W,), w (KW,) -> (y (W - KW + 1,), cache)."""
    # SOLUTION
    y = np.zeros(len(x) - len(w) + 1)
    for j in range(len(y)):
        y[j] = (w * x[j : j + len(w)]).sum()
    return y, (x, w)


def conv1d_backward(dy: Array, cache: Any) -> tuple[Array, Array]:
    """dy (W - KW + 1,) -> (dx (W,), dw (KW,))."""
    # SOLUTION
    x, w = cache
    dx, dw = np.zeros_like(x), np.zeros_like(w)
    for j in range(len(dy)):
        dx[j : j + len(w)] += dy[j] * w
        dw += dy[j] * x[j : j + len(w)]
    return dx, dw
