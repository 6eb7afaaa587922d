"""Test a paper's claim with arithmetic: count the numbers that a network trains."""

from typing import Any

import numpy as np  # noqa: F401


def count_parameters(layers: list[tuple[Any, ...]], folded: bool) -> int:
    """The number of trainable parameters in a list of layers, each of them one of

        ("bs_conv2d", C, F, KH, KW)    C channels in, before negation, and F out
        ("bs_dense", D, M)             D inputs, before negation, and M outputs
        ("batch_norm", C)              C channels

    Convolutions and dense layers have biases. With `folded`, count what is left once each of them
    has been folded into an ordinary layer.
    """
    # SOLUTION
    copies, total = 1 if folded else 2, 0
    for kind, *sizes in layers:
        if kind == "bs_conv2d":
            c, f, kh, kw = sizes
            total += f * copies * c * kh * kw + f
        elif kind == "bs_dense":
            d, m = sizes
            total += copies * d * m + m
        else:
            total += 2 * sizes[0]  # gamma and beta; the running statistics are not trained
    return total
