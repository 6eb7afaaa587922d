"""Convolution for a GPU: a few operations on whole batches, with no loop over the kernel.

A call costs a GPU more than a great deal of arithmetic does. So where `ops.conv` copies one kernel
entry at a time, these take one strided view of all the windows and copy it at once.
"""

from scratchnet.backend import Array, array_module
from scratchnet.fast.threads import blocks
from scratchnet.ops import conv as plain
from scratchnet.ops.windows import Axis, Windows

MOST_VALUES = 2**27
"""In the columns that exist at one time. A larger batch is taken in parts."""


def correlate(x: Array, w: Array, windows: Windows) -> Array:
    """`ops.conv.correlate`."""
    matrix = w.reshape(len(w), -1)
    parts = [matrix @ _columns(x[cases], windows) for cases in _parts(x, windows)]
    y = parts[0] if len(parts) == 1 else array_module(x).concatenate(parts)
    return y.reshape(len(x), len(w), windows.rows.out, windows.cols.out)


def spread(dy: Array, w: Array, windows: Windows) -> Array:
    """`ops.conv.spread`. With stride 1 it is a correlation with the flipped kernel."""
    if any(axis.stride > 1 or max(axis.before, axis.after) >= axis.kernel for axis in windows):
        return plain.spread(dy, w, windows)
    back = (
        Axis(a.out, a.kernel, 1, a.kernel - 1 - a.before, a.kernel - 1 - a.after) for a in windows
    )
    return correlate(dy, w[:, :, ::-1, ::-1].transpose(1, 0, 2, 3), Windows(*back))


def kernel_gradient(x: Array, dy: Array, windows: Windows) -> Array:
    """`ops.conv.kernel_gradient`."""
    dy = dy.reshape(*dy.shape[:2], -1)
    parts = [
        (dy[cases] @ _columns(x[cases], windows).transpose(0, 2, 1)).sum(axis=0)
        for cases in _parts(x, windows)
    ]
    dw = sum(parts[1:], start=parts[0])
    return dw.reshape(dy.shape[1], x.shape[1], windows.rows.kernel, windows.cols.kernel)


def _columns(x: Array, windows: Windows) -> Array:
    """`im2col`, as (N, C KH KW, OH OW)."""
    xp, (h, w) = array_module(x), windows
    padded = xp.zeros((*x.shape[:2], h.padded, w.padded), x.dtype)
    padded[:, :, h.inside, w.inside] = x
    shape = (*x.shape[:2], h.kernel, w.kernel, h.out, w.out)
    strides = (*padded.strides, padded.strides[2] * h.stride, padded.strides[3] * w.stride)
    cols = xp.ascontiguousarray(xp.lib.stride_tricks.as_strided(padded, shape, strides))
    return cols.reshape(len(x), -1, h.out * w.out)


def _parts(x: Array, windows: Windows) -> list[slice]:
    h, w = windows
    return blocks(len(x), MOST_VALUES // (x.shape[1] * h.kernel * w.kernel * h.out * w.out))
