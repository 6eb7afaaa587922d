"""The backward pass of im2col, which for a stride s made the copies

    cols[n, c, u, v, i, j] = padded[n, c, i s + u, j s + v]

`padded` was x with `padding` zeros on each of its four sides.
"""

import numpy as np

from scratchnet.backend import Array


def col2im(dcols: Array, x_shape: tuple[int, ...], stride: int, padding: int) -> Array:
    """dcols (N, C, KH, KW, OH, OW), x_shape = (N, C, H, W) -> dx (N, C, H, W)."""
    # SOLUTION
    n, c, height, width = x_shape
    kh, kw, out_h, out_w = dcols.shape[2:]
    dpadded = np.zeros((n, c, height + 2 * padding, width + 2 * padding), dtype=dcols.dtype)
    for u, v in np.ndindex(kh, kw):
        rows, columns = slice(u, u + out_h * stride, stride), slice(v, v + out_w * stride, stride)
        dpadded[:, :, rows, columns] += dcols[:, :, u, v]
    return dpadded[:, :, padding : padding + height, padding : padding + width]
