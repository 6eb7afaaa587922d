"""The plain recurrent layer (Elman, 1990), and backpropagation through time.

    h_t = tanh(x_t wx + h_(t-1) wh + b)

Unrolled, it is a chain of T dense layers that share their weights.
"""

from typing import NamedTuple

from scratchnet import expect
from scratchnet.backend import Array, array_module


class RNNCache(NamedTuple):
    x: Array
    h: list[Array]  # T + 1 states, each (N, H): step t reads h[t] and writes h[t + 1]
    wx: Array
    wh: Array


def rnn_forward(x: Array, h0: Array, wx: Array, wh: Array, b: Array) -> tuple[Array, RNNCache]:
    """x (N, T, D), h0 (N, H), wx (D, H), wh (H, H), b (H,) -> each new state (N, T, H)."""
    expect.floats(x=x, h0=h0, wx=wx, wh=wh, b=b)
    expect.shape("b", b, "H")
    expect.shape("wx", wx, "D", len(b))
    expect.shape("wh", wh, len(b), len(b))
    expect.shape("x", x, "N", "T", len(wx))
    expect.shape("h0", h0, len(x), len(b))
    expect.counts(**{"the number of steps": x.shape[1]})
    xp, h = array_module(x), [h0]
    for t in range(x.shape[1]):
        h.append(xp.tanh(x[:, t] @ wx + h[t] @ wh + b))
    return xp.stack(h[1:], axis=1), RNNCache(x, h, wx, wh)


def rnn_backward(dy: Array, cache: RNNCache) -> tuple[Array, Array, Array, Array, Array]:
    """dy (N, T, H) -> dx (N, T, D), dh0 (N, H), dwx (D, H), dwh (H, H), db (H,)."""
    x, h, wx, wh = cache
    expect.floats(dy=dy, x=x)
    expect.shape("dy", dy, *x.shape[:2], len(wh))
    dx, dh, dwx, dwh, db = map(array_module(x).zeros_like, (x, h[0], wx, wh, wh[0]))
    for t in reversed(range(x.shape[1])):
        dz = (dy[:, t] + dh) * (1 - h[t + 1] ** 2)  # a state is an output, and feeds the next step
        dx[:, t] = dz @ wx.T
        dh = dz @ wh.T
        dwx += x[:, t].T @ dz  # every step uses the same weights, so their gradients add up
        dwh += h[t].T @ dz
        db += dz.sum(axis=0)
    return dx, dh, dwx, dwh, db
