"""A CWNL inside a larger network: a controller looks at x and chooses the CWNL's signals.

The forward pass is written for you. Write the backward pass with the imported functions, of which

    cwnl_backward(dy, cache) -> (dx, ds, domega, dbeta)
"""

from typing import Any

import numpy as np  # noqa: F401

from scratchnet.backend import Array
from scratchnet.ops import (
    cwnl_backward,
    cwnl_forward,
    dense_backward,
    dense_forward,
    tanh_backward,
    tanh_forward,
)


def controller_forward(
    x: Array, w: Array, b: Array, omega: list[Array], beta: list[Array], p_in: Array, p_out: Array
) -> tuple[Array, Any]:
    """x (N, J), the controller's w (J, E) and b (E,), and a CWNL -> (y (N, I), cache)."""
    z, dense_cache = dense_forward(x, w, b)
    s, tanh_cache = tanh_forward(z)
    y, cwnl_cache = cwnl_forward(x, s, omega, beta, p_in, p_out)
    return y, (dense_cache, tanh_cache, cwnl_cache)


def controller_backward(
    dy: Array, cache: Any
) -> tuple[Array, Array, Array, list[Array], list[Array]]:
    """dy (N, I) -> (dx, dw, db, domega, dbeta). The positions need no gradient."""
    # SOLUTION
    dense_cache, tanh_cache, cwnl_cache = cache
    dx_cwnl, ds, domega, dbeta = cwnl_backward(dy, cwnl_cache)
    dx_controller, dw, db = dense_backward(tanh_backward(ds, tanh_cache), dense_cache)
    return dx_cwnl + dx_controller, dw, db, domega, dbeta
