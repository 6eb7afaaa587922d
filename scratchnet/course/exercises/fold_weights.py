"""Turn a Boolean-structured layer's weights into those of an ordinary layer.

`axis` is the one that runs over the inputs: 0 for dense weights (2D, M), and 1 for a kernel
(F, 2C, KH, KW). Along it, the first half of w multiplies x and the second half multiplies -x.
"""

import numpy as np

from scratchnet.backend import Array


def fold_weights(w: Array, axis: int) -> Array:
    """The weights, half as long on `axis`, that give the same outputs from x alone."""
    # SOLUTION
    w_plus, w_minus = np.split(w, 2, axis=axis)
    return w_plus - w_minus


def fold_weights_backward(dfolded: Array, axis: int) -> Array:
    """The gradient for the folded weights -> dw, with the shape of w."""
    # SOLUTION
    return np.concatenate([dfolded, -dfolded], axis=axis)
