"""The CWNL's backward pass, in six stages. The forward pass, which is imported, was

    pairs   = rows of [p_out[i], p_in[j], s[n]]                    (N I J, D_out + D_in + E)
    outputs = rows of [p_out[i], s[n]]                             (N I, D_out + E)
    weights = omega(pairs), reshaped                               (N, I, J)
    biases  = beta(outputs), reshaped                              (N, I)
    z[n, i] = biases[n, i] + sum_j weights[n, i, j] x[n, j]        (N, I)
    y       = f(z)                                                 (N, I)

Every stage is given its cache, which holds cache.x, cache.weights, cache.n_signals (E, which may
be 0), cache.activation (the name of f), and the caches of the parts: cache.omega, cache.beta and
cache.f. You also have

    activation_named(name).backward(dy, f's cache) -> dz
    subnet_backward(dout (rows, 1), a subnet's cache) -> (dtable, [dw1, db1, dw2, db2, ...])

The stages are checked in order, each on right inputs, so write one and run the check.
"""

import numpy as np  # noqa: F401

from scratchnet.backend import Array
from scratchnet.ops import cwnl_forward, subnet_backward  # noqa: F401
from scratchnet.ops.activations import activation_named
from scratchnet.ops.cwnl import CWNLCache


def activation_backward(dy: Array, cache: CWNLCache) -> Array:
    """Stage 1: dy (N, I) -> dz (N, I)."""
    # SOLUTION
    return activation_named(cache.activation).backward(dy, cache.f)


def weighted_sum_backward(dz: Array, cache: CWNLCache) -> tuple[Array, Array, Array]:
    """Stage 2: dz (N, I) -> (dx (N, J), dweights (N, I, J), dbiases (N, I))."""
    # SOLUTION
    dx = (dz[:, :, None] * cache.weights).sum(axis=1)
    dweights = dz[:, :, None] * cache.x[:, None, :]
    return dx, dweights, dz


def omega_backward(dweights: Array, cache: CWNLCache) -> tuple[Array, list[Array]]:
    """Stage 3: dweights (N, I, J) -> (dpairs (N I J, D_out + D_in + E), the list domega)."""
    # SOLUTION
    return subnet_backward(dweights.reshape(-1, 1), cache.omega)


def beta_backward(dbiases: Array, cache: CWNLCache) -> tuple[Array, list[Array]]:
    """Stage 4: dbiases (N, I) -> (doutputs (N I, D_out + E), the list dbeta)."""
    # SOLUTION
    return subnet_backward(dbiases.reshape(-1, 1), cache.beta)


def signals_backward(dpairs: Array, doutputs: Array, cache: CWNLCache) -> Array:
    """Stage 5: the gradients of the two tables, from stages 3 and 4 -> ds (N, E)."""
    # SOLUTION
    ds = 0
    for dtable in dpairs, doutputs:
        columns = dtable.shape[1]
        by_case = dtable.reshape(len(cache.x), -1, columns)
        ds = ds + by_case[:, :, columns - cache.n_signals :].sum(axis=1)
    return ds


def cwnl_backward(dy: Array, cache: CWNLCache) -> tuple[Array, Array, list[Array], list[Array]]:
    """Stage 6, the whole: dy (N, I) -> (dx (N, J), ds (N, E), domega, dbeta)."""
    # SOLUTION
    dz = activation_backward(dy, cache)
    dx, dweights, dbiases = weighted_sum_backward(dz, cache)
    dpairs, domega = omega_backward(dweights, cache)
    doutputs, dbeta = beta_backward(dbiases, cache)
    return dx, signals_backward(dpairs, doutputs, cache), domega, dbeta
