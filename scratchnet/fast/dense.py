"""The tuned twin of `ops.dense`. It can skip dx, and it leaves BLAS's threads asleep if it can.

After a product those threads spin for a tenth of a second, which takes the cores from whatever
comes next, such as a convolution. Only a large product is worth that.
"""

from contextlib import AbstractContextManager, nullcontext

from scratchnet import expect
from scratchnet.backend import Array, array_module, backend_of
from scratchnet.fast.threads import one_blas_thread
from scratchnet.ops.dense import DenseCache, check_dense

MIDDLING = range(2**18, 2**23)
"""Multiplications in a product for which BLAS would wake its threads, and gain little."""


def dense_forward(x: Array, w: Array, b: Array) -> tuple[Array, DenseCache]:
    """x (N, D), w (D, M), b (M,) -> y (N, M)."""
    check_dense(x, w, b)
    with _threads_for(x, w):
        y = x @ w
    y += b
    return y, DenseCache(x, w)


def dense_backward(
    dy: Array, cache: DenseCache, input_grad: bool = True
) -> tuple[Array | None, Array, Array]:
    """dy (N, M) -> dx (N, D) or None, dw (D, M), db (M,)."""
    x, w = cache
    expect.floats(dy=dy, x=x)
    expect.shape("dy", dy, x.shape[0], w.shape[1])
    ones = array_module(dy).ones(len(dy), dy.dtype)  # a product sums short rows faster than `sum`
    with _threads_for(x, w):
        return dy @ w.T if input_grad else None, x.T @ dy, ones @ dy


def _threads_for(x: Array, w: Array) -> AbstractContextManager[object]:
    middling = backend_of(x) == "numpy" and len(x) * w.size in MIDDLING
    return one_blas_thread() if middling else nullcontext()
