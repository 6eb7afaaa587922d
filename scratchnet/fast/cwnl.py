"""The tuned twin of `ops.cwnl`. `tiles.py` does the sum and `pairs.py` the subnets.

The bias goes through the same code as the weights. As the paper remarks, a bias is the weight of
an input that is always 1; here that input has a position with no axes.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from scratchnet import expect
from scratchnet.backend import Array, array_module, backend_of, to_host
from scratchnet.fast.tiles import SumCache, input_gradient, sum_backward, sum_forward
from scratchnet.ops.activations import ActivationCache, activation_named
from scratchnet.ops.cwnl import check_arguments

KEEP_BYTES = {"numpy": 160 * 2**20, "cupy": 2**30}
"""The most memory that a cache spends on omega's hidden layers, however large the batch."""


class CWNLCache(NamedTuple):
    omega: SumCache
    beta: SumCache
    activation: str | None
    f: ActivationCache

    constants = (4, 5)  # type: ignore[misc]  # tells the checker: the positions get no gradient


def cwnl_forward(
    x: Array,
    s: Array,
    omega: Sequence[Array],
    beta: Sequence[Array],
    p_in: Array,
    p_out: Array,
    activation: str | None = None,
    keep_bytes: int | None = None,
    nonzero: np.ndarray | None = None,
) -> tuple[Array, CWNLCache]:
    """x (N, J), signals s (N, E), positions p_in (J, D_in) and p_out (I, D_out) -> y (N, I)."""
    check_arguments(x, s, omega, beta, p_in, p_out)
    xp = array_module(x)
    if nonzero is None or backend_of(x) == "numpy":
        nonzero = to_host(x != 0)
    expect.shape("nonzero", nonzero, *x.shape)
    keep_bytes = KEEP_BYTES[backend_of(x)] if keep_bytes is None else keep_bytes
    z, omega_cache = sum_forward(x, nonzero, s, omega, p_in, p_out, keep_bytes)
    one, nowhere = xp.ones((len(x), 1), x.dtype), xp.zeros((1, 0), x.dtype)
    biases, beta_cache = sum_forward(one, np.ones(one.shape, bool), s, beta, nowhere, p_out, 0)
    y, f_cache = activation_named(activation).forward(z + biases)
    return y, CWNLCache(omega_cache, beta_cache, activation, f_cache)


def cwnl_backward(
    dy: Array, cache: CWNLCache, input_grad: bool = True
) -> tuple[Array | None, Array, list[Array], list[Array]]:
    """dy (N, I) -> dx (N, J) or None, ds (N, E), and a list of gradients each for omega and beta.

    dx needs the weights of the zero inputs too, so for a digit it costs more than all the rest.
    """
    dz = activation_named(cache.activation).backward(dy, cache.f)
    ds_omega, domega = sum_backward(dz, cache.omega)
    ds_beta, dbeta = sum_backward(dz, cache.beta)
    dx = input_gradient(dz, cache.omega) if input_grad else None
    return dx, ds_omega + ds_beta, domega, dbeta
