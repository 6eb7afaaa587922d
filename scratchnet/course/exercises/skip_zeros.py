"""A CWNL's weighted sum for one case, without computing weights that would be multiplied by 0."""

from collections.abc import Callable

import numpy as np  # noqa: F401

from scratchnet.backend import Array


def skip_zeros(weights_at: Callable[[Array], Array], x: Array, p_in: Array) -> Array:
    """x (J,), p_in (J, D_in) -> z (I,), where z[i] = the sum over j of weights[i, j] x[j].

    `weights_at(positions)` is the costly part. It takes the positions of any K inputs, (K, D_in),
    and returns their weights, (I, K). K may be 0. Ask it only for the weights that you need.
    """
    # SOLUTION
    needed = x != 0
    return weights_at(p_in[needed]) @ x[needed]
