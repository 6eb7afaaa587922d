"""The small dense networks inside a CWNL (equations 4 to 7 of the paper).

A subnet is a flat list of arrays, [w1, b1, w2, b2, ...]. The hidden layers are ELU and the last
layer is linear.
"""

from collections.abc import Sequence
from typing import NamedTuple

from scratchnet.backend import Array
from scratchnet.ops.activations import ActivationCache, elu_backward, elu_forward
from scratchnet.ops.dense import DenseCache, dense_backward, dense_forward


class SubnetCache(NamedTuple):
    hidden: list[tuple[DenseCache, ActivationCache]]
    last: DenseCache


def subnet_forward(h: Array, subnet: Sequence[Array]) -> tuple[Array, SubnetCache]:
    """h (rows, inputs) -> (rows, outputs)."""
    hidden = []
    for w, b in zip(subnet[:-2:2], subnet[1:-2:2], strict=True):
        sigma, dense_cache = dense_forward(h, w, b)  # (4) and (6)
        h, elu_cache = elu_forward(sigma)  # (5) and (7)
        hidden.append((dense_cache, elu_cache))
    out, last = dense_forward(h, subnet[-2], subnet[-1])
    return out, SubnetCache(hidden, last)


def subnet_backward(dout: Array, cache: SubnetCache) -> tuple[Array, list[Array]]:
    """dout (rows, outputs) -> dh (rows, inputs), [dw1, db1, dw2, db2, ...]."""
    dh, dw, db = dense_backward(dout, cache.last)
    dsubnet = [dw, db]
    for dense_cache, elu_cache in reversed(cache.hidden):
        dh, dw, db = dense_backward(elu_backward(dh, elu_cache), dense_cache)
        dsubnet = [dw, db, *dsubnet]
    return dh, dsubnet
