"""The dense (fully connected) layer: y = x w + b."""

from typing import NamedTuple

from scratchnet import expect
from scratchnet.backend import Array


class DenseCache(NamedTuple):
    x: Array
    w: Array


def dense_forward(x: Array, w: Array, b: Array) -> tuple[Array, DenseCache]:
    """x (N, D), w (D, M), b (M,) -> y (N, M)."""
    check_dense(x, w, b)
    return x @ w + b, DenseCache(x, w)


def dense_backward(dy: Array, cache: DenseCache) -> tuple[Array, Array, Array]:
    """dy (N, M) -> dx (N, D), dw (D, M), db (M,)."""
    x, w = cache
    expect.floats(dy=dy, x=x)
    expect.shape("dy", dy, x.shape[0], w.shape[1])
    dx = dy @ w.T  # dx[n, d] = sum_m dy[n, m] w[d, m]
    dw = x.T @ dy  # dw[d, m] = sum_n x[n, d] dy[n, m]
    db = dy.sum(axis=0)  # db[m] = sum_n dy[n, m]
    return dx, dw, db


def check_dense(x: Array, w: Array, b: Array) -> None:
    """Refuse arguments that do not fit together."""
    expect.floats(x=x, w=w, b=b)
    expect.shape("w", w, "D", "M")
    expect.shape("x", x, "N", w.shape[0])
    expect.shape("b", b, w.shape[1])
