"""Omega's first layer without the pair table.

That layer multiplies each row [p_out[i], p_in[j], s[n]] by w1 (D_out + D_in + E, M) and adds
b1 (M,). The result is a sum of three terms, each of which depends on just one of i, j and n.
p_out is (I, D_out), p_in is (J, D_in) and s is (N, E). E may be 0.
"""

import numpy as np

from scratchnet.backend import Array


def split_first_layer(
    p_out: Array, p_in: Array, s: Array, w1: Array, b1: Array
) -> tuple[Array, Array, Array]:
    """Return (from_out (I, M), from_in (J, M), from_signals (N, M)). The bias goes in the last."""
    # SOLUTION
    d_out, d_in = p_out.shape[1], p_in.shape[1]
    w_out, w_in, w_signals = np.split(w1, [d_out, d_out + d_in])
    return p_out @ w_out, p_in @ w_in, s @ w_signals + b1


def join_terms(from_out: Array, from_in: Array, from_signals: Array) -> Array:
    """The three terms -> the layer's output before its ELU, (N, I, J, M)."""
    # SOLUTION
    return from_out[None, :, None] + from_in[None, None, :] + from_signals[:, None, None]
