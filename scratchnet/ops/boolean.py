"""Boolean-structured (BS) layers.

S. K. Tan, "Boolean Structured Convolutional Deep Learning Network", 2023. A BS layer is an
ordinary one that sees both x and -x (the NOT gates) and has no negative weights (the AND and OR
gates). The optimiser keeps the weights non-negative; the functions here take any.
"""

from scratchnet import expect
from scratchnet.backend import Array, array_module
from scratchnet.ops.conv import ConvCache, conv2d_backward, conv2d_forward
from scratchnet.ops.dense import DenseCache, dense_backward, dense_forward
from scratchnet.ops.pooling import MaxPoolCache, max_pool_backward, max_pool_forward
from scratchnet.ops.windows import Padding, Size


def with_negation(x: Array) -> Array:
    """x (N, C, ...) -> [x, -x] (N, 2C, ...)."""
    return array_module(x).concatenate([x, -x], axis=1)


def with_negation_backward(dboth: Array) -> Array:
    """(N, 2C, ...) -> dx (N, C, ...). x was used twice, with slopes 1 and -1."""
    half = dboth.shape[1] // 2
    return dboth[:, :half] - dboth[:, half:]


def bs_dense_forward(x: Array, w: Array, b: Array) -> tuple[Array, DenseCache]:
    """x (N, D), w (2D, M), b (M,) -> y (N, M)."""
    expect.shape("w", w, "2D", "M")
    expect.shape("x", x, "N", w.shape[0] // 2)
    return dense_forward(with_negation(x), w, b)


def bs_dense_backward(dy: Array, cache: DenseCache) -> tuple[Array, Array, Array]:
    """dy (N, M) -> dx (N, D), dw (2D, M), db (M,)."""
    dboth, dw, db = dense_backward(dy, cache)
    return with_negation_backward(dboth), dw, db


def bs_conv2d_forward(
    x: Array, w: Array, b: Array, stride: Size = 1, padding: Padding = "valid"
) -> tuple[Array, ConvCache]:
    """x (N, C, H, W), w (F, 2C, KH, KW), b (F,) -> y (N, F, OH, OW)."""
    expect.shape("w", w, "F", "2C", "KH", "KW")
    expect.shape("x", x, "N", w.shape[1] // 2, "H", "W")
    return conv2d_forward(with_negation(x), w, b, stride, padding)


def bs_conv2d_backward(dy: Array, cache: ConvCache) -> tuple[Array, Array, Array]:
    """dy (N, F, OH, OW) -> dx (N, C, H, W), dw (F, 2C, KH, KW), db (F,)."""
    dboth, dw, db = conv2d_backward(dy, cache)
    return with_negation_backward(dboth), dw, db


def bs_max_pool_forward(
    x: Array, size: Size = 2, stride: Size | None = None, padding: Padding = "valid"
) -> tuple[Array, MaxPoolCache]:
    """x (N, C, H, W) -> y (N, 2C, OH, OW): each window's maximum, then minus its minimum."""
    expect.shape("x", x, "N", "C", "H", "W")
    return max_pool_forward(with_negation(x), size, stride, padding)


def bs_max_pool_backward(dy: Array, cache: MaxPoolCache) -> Array:
    """dy (N, 2C, OH, OW) -> dx (N, C, H, W)."""
    return with_negation_backward(max_pool_backward(dy, cache))


def fold_weights(w: Array, axis: int) -> Array:
    """The ordinary weights that do the same job: w+ x + w- (-x) = (w+ - w-) x.

    `axis` is the one that runs over the inputs: 0 for dense weights and 1 for a kernel.
    """
    w_plus, w_minus = array_module(w).split(w, 2, axis=axis)
    return w_plus - w_minus


def fold_weights_backward(dfolded: Array, axis: int) -> Array:
    """The two halves have opposite gradients."""
    return array_module(dfolded).concatenate([dfolded, -dfolded], axis=axis)


def equal_weights(w: Array, neuron_axis: int) -> Array:
    """The paper's step: in each neuron, negative weights become 0 and positive ones their mean."""
    xp = array_module(w)
    inputs = tuple(axis for axis in range(w.ndim) if axis != neuron_axis)
    positive = (w > 0).astype(w.dtype)
    count = xp.maximum(positive.sum(axis=inputs, keepdims=True), 1)
    return positive * xp.maximum(w, 0).sum(axis=inputs, keepdims=True) / count
