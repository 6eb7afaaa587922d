"""The forward pass of the small networks inside a CWNL, in the paper's equations 4 to 7.

A subnet is a flat list [w1, b1, w2, b2, ...] of one or more dense layers. An ELU follows every
layer but the last.
"""

from typing import Any

import numpy as np  # noqa: F401

from scratchnet.backend import Array
from scratchnet.ops import dense_forward, elu_forward


def subnet_forward(h: Array, subnet: list[Array]) -> tuple[Array, Any]:
    """h (rows, inputs) -> (out (rows, outputs), cache). Only out is checked: any cache will do."""
    # SOLUTION
    for k in range(0, len(subnet) - 2, 2):
        z, _ = dense_forward(h, subnet[k], subnet[k + 1])
        h, _ = elu_forward(z)
    out, _ = dense_forward(h, subnet[-2], subnet[-1])
    return out, None
