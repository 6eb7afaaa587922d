"""The tuned twin of `ops.conv`, built on `correlate.py`.

A GPU, and a batch too small to make its matrices wide, are better served by `whole.py`.
"""

from scratchnet import expect
from scratchnet.backend import Array, backend_of
from scratchnet.fast import whole
from scratchnet.fast.correlate import correlate, gradients
from scratchnet.fast.layout import cases_first, cases_last
from scratchnet.ops import conv as plain
from scratchnet.ops.conv import ConvCache
from scratchnet.ops.windows import Padding, Size

FEWEST_CASES = 16


def conv2d_forward(
    x: Array, w: Array, b: Array, stride: Size = 1, padding: Padding = "valid"
) -> tuple[Array, ConvCache]:
    """x (N, C, H, W), w (F, C, KH, KW), b (F,) -> y (N, F, OH, OW)."""
    windows = plain.conv_windows(x, w, b, stride, padding)
    if not suits(x):
        return whole.correlate(x, w, windows) + b[:, None, None], ConvCache(x, w, windows)
    x = cases_first(cases_last(x))
    return correlate(x, w, windows, b)[0], ConvCache(x, w, windows)


def conv2d_backward(
    dy: Array, cache: ConvCache, input_grad: bool = True
) -> tuple[Array | None, Array, Array]:
    """dy (N, F, OH, OW) -> dx (N, C, H, W) or None, dw (F, C, KH, KW), db (F,)."""
    x, w, windows = cache
    expect.floats(dy=dy, x=x)
    expect.shape("dy", dy, len(x), len(w), windows.rows.out, windows.cols.out)
    if not suits(x):
        dx = whole.spread(dy, w, windows) if input_grad else None
        return dx, whole.kernel_gradient(x, dy, windows), dy.sum(axis=(2, 3)).sum(axis=0)
    return gradients(windows, w if input_grad else None, x, dy)


def conv_transpose2d_forward(
    x: Array,
    w: Array,
    b: Array,
    stride: Size = 1,
    padding: Padding = "valid",
    output_padding: Size = 0,
) -> tuple[Array, ConvCache]:
    """x (N, C, H, W), w (C, F, KH, KW), b (F,) -> y (N, F, OH, OW)."""
    windows = plain.conv_transpose_windows(x, w, b, stride, padding, output_padding)
    y = gradients(windows, w, None, x)[0] if suits(x) else whole.spread(x, w, windows)
    y += b[:, None, None]
    return y, ConvCache(x, w, windows)


def conv_transpose2d_backward(
    dy: Array, cache: ConvCache, input_grad: bool = True
) -> tuple[Array | None, Array, Array]:
    """dy (N, F, OH, OW) -> dx (N, C, H, W) or None, dw (C, F, KH, KW), db (F,)."""
    x, w, windows = cache
    expect.floats(dy=dy, x=x)
    expect.shape("dy", dy, len(x), w.shape[1], windows.rows.length, windows.cols.length)
    if not suits(x):
        dx = whole.correlate(dy, w, windows) if input_grad else None
        return dx, whole.kernel_gradient(dy, x, windows), dy.sum(axis=(2, 3)).sum(axis=0)
    dy = cases_first(cases_last(dy))
    dw = gradients(windows, None, dy, x)[1]
    return correlate(dy, w, windows)[0] if input_grad else None, dw, dy.sum(axis=(0, 2, 3))


def suits(x: Array) -> bool:
    """Whether x is better served by `correlate.py`."""
    expect.floats(x=x)
    return backend_of(x) == "numpy" and x.ndim == 4 and len(x) >= FEWEST_CASES
