"""Copy out every window of an image. For a stride s,

    cols[n, c, u, v, i, j] = padded[n, c, i s + u, j s + v]

`padded` is x with `padding` zeros on each of its four sides. Stride and padding are whole
numbers. OH = (H + 2 padding - KH) // stride + 1, and OW likewise.
"""

import numpy as np

from scratchnet.backend import Array


def im2col(x: Array, kernel: tuple[int, int], stride: int, padding: int) -> Array:
    """x (N, C, H, W), kernel = (KH, KW) -> cols (N, C, KH, KW, OH, OW)."""
    # SOLUTION
    padded = np.pad(x, [(0, 0), (0, 0), (padding, padding), (padding, padding)])
    kh, kw = kernel
    out_h, out_w = (padded.shape[2] - kh) // stride + 1, (padded.shape[3] - kw) // stride + 1
    cols = np.zeros((*x.shape[:2], kh, kw, out_h, out_w), dtype=x.dtype)
    for u, v in np.ndindex(kh, kw):
        rows, columns = slice(u, u + out_h * stride, stride), slice(v, v + out_w * stride, stride)
        cols[:, :, u, v] = padded[:, :, rows, columns]
    return cols
