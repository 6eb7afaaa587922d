"""The Boolean-structured convolution: an ordinary one whose input channels are [x, -x].

You may double the input or fold the weights, and the imports allow for either. Folding halves
the work.
"""

from typing import Any

import numpy as np  # noqa: F401

from scratchnet.backend import Array
from scratchnet.ops import conv2d_backward, conv2d_forward
from scratchnet.ops.boolean import (  # noqa: F401
    fold_weights,
    fold_weights_backward,
    with_negation,
    with_negation_backward,
)


def bs_conv2d_forward(x: Array, w: Array, b: Array, stride: int, padding: int) -> tuple[Array, Any]:
    """x (N, C, H, W), w (F, 2C, KH, KW), b (F,) -> (y (N, F, OH, OW), cache)."""
    # SOLUTION
    return conv2d_forward(x, fold_weights(w, 1), b, stride, padding)


def bs_conv2d_backward(dy: Array, cache: Any) -> tuple[Array, Array, Array]:
    """dy (N, F, OH, OW) -> (dx (N, C, H, W), dw (F, 2C, KH, KW), db (F,))."""
    # SOLUTION
    dx, dfolded, db = conv2d_backward(dy, cache)
    return dx, fold_weights_backward(dfolded, 1), db
