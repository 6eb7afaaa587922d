"""A CWNL subnet evaluated on one tile: every pair of some sources and some outputs.

A subnet's input row is [output's position, source's features]. Four exact rewritings of
`ops.subnet` make it cheap:

1. The first layer splits into a_i + b_m, one term per output and one per source, so the table of
   pairs is never built. Its exponential splits too: exp(a_i + b_m) = exp(a_i) exp(b_m).
2. A hidden layer holds g = ELU(z) + 1 = max(z, 0) + exp(min(z, 0)), and the next bias takes the 1
   off again. ELU's slope is then just min(g, 1).
3. A row of ones under g lets one matrix product apply both weights and bias.
4. Arrays are (features, pairs), so NumPy's inner loops are long.

Where a long product has a small result, `dot` is used: `@` would keep the other threads waiting.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from scratchnet.backend import Array, array_module
from scratchnet.fast.threads import BUFFER_VALUES, scratch


class PairNet(NamedTuple):
    """A subnet rewritten for pairs. K is the size of its first layer."""

    p_out: Array
    a: Array  # (K, I): the outputs' term in the first layer, bias included
    w_source: Array  # (K, features)
    later: list[Array]  # the other layers, each (outputs, inputs + 1) with the bias last
    exp_a: Array | None  # None if exp(a) exp(b) might overflow
    floor: float  # exp(z) for z below this is lost beside 1, and left alone would turn denormal

    @property
    def heights(self) -> list[int]:
        """The rows that each hidden layer takes."""
        return [w.shape[1] for w in self.later]

    @property
    def n_values(self) -> int:
        """The subnet's outputs: one for each pair of channels."""
        return len(self.later[-1] if self.later else self.a)


class TileGradient(NamedTuple):
    da: Array  # (K, outputs of the tile)
    db: Array  # (K, sources of the tile)
    dlater: list[Array]


def prepare(subnet: Sequence[Array], p_out: Array, p_in: Array, s: Array) -> PairNet:
    """Rewrite a subnet for these positions and signals."""
    xp, axes = array_module(p_out), p_out.shape[1]
    a = subnet[0][:axes].T @ p_out.T + subnet[1][:, None]
    w_source = subnet[0][axes:].T
    later = [
        xp.concatenate([w.T, (b - w.sum(axis=0))[:, None]], axis=1)
        for w, b in zip(subnet[2::2], subnet[3::2], strict=True)
    ]
    limits = np.finfo(a.dtype)
    exp_a = None
    if xp is np:  # on a GPU exp is cheap, and asking whether the product is safe would be a wait
        largest = np.concatenate([np.abs(p_in).max(axis=0), np.abs(s).max(axis=0)])
        if (np.abs(a).max(axis=1) + np.abs(w_source) @ largest).max() < -math.log(limits.tiny):
            exp_a = np.exp(a)
    return PairNet(p_out, a, w_source, later, exp_a, math.log(limits.eps) - 2)


def first_layer(net: PairNet, sources: Array, outputs: slice, g: Array) -> None:
    """Fill g (K + 1, pairs) from the sources' features (M, features)."""
    b = net.w_source @ sources.T
    z = g[:-1].reshape(*b.shape, -1)
    if net.exp_a is None:
        _elu_plus_one(_each_pair("add", b, net.a[:, outputs], z), net.floor)
    else:
        _each_pair("add", b + 1, net.a[:, outputs], z)
        e = _each_pair("multiply", np.exp(b), net.exp_a[:, outputs], temporary("e", z.shape, g))
        e.clip(math.exp(net.floor), 1.0, out=e)
        np.maximum(z, e, out=z)  # z + 1 is the larger exactly where z > 0
    g[-1] = 1


def later_layers(net: PairNet, hidden: Sequence[Array]) -> None:
    """Fill each hidden layer after the first from the one before."""
    for w, below, g in zip(net.later, hidden, hidden[1:], strict=False):
        _elu_plus_one(array_module(g).matmul(w, below, out=g[:-1]), net.floor)
        g[-1] = 1


def last_layer(net: PairNet, sources: Array, outputs: slice, hidden: Sequence[Array]) -> Array:
    """The subnet's values for each pair: (values, sources, outputs)."""
    if not hidden:
        return (net.w_source @ sources.T)[:, :, None] + net.a[:, None, outputs]
    return (net.later[-1] @ hidden[-1]).reshape(net.n_values, len(sources), -1)


def backward(net: PairNet, dvalues: Array, hidden: Sequence[Array]) -> TileGradient:
    """dvalues (values, sources, outputs) -> this tile's share of the gradient."""
    xp = array_module(dvalues)
    dz, dlater = dvalues.reshape(len(dvalues), -1), []
    for k, (w, g) in enumerate(zip(net.later[::-1], hidden[::-1], strict=True)):
        dlater.append(xp.concatenate([g[:-1].dot(dz.T), dz.dot(g[-1])[None]]).T)
        dg = temporary(f"dg{k % 2}", g[:-1].shape, g)
        product = xp.multiply if len(dz) == 1 else xp.matmul  # an outer product needs no BLAS
        dz = product(w[:, :-1].T, dz, out=dg)
        dz *= g[:-1].clip(0.0, 1.0, out=temporary("e", dz.shape, g))
    _, m, i = dvalues.shape
    da = xp.ones(m, dz.dtype) @ dz.reshape(-1, m, i)
    db = dz.reshape(-1, i).dot(xp.ones(i, dz.dtype)).reshape(-1, m)
    return TileGradient(da, db, dlater[::-1])


def subnet_gradient(net: PairNet, da: Array, dw_source: Array, dlater: list[Array]) -> list[Array]:
    """The backward pass of `prepare`: [dw1, db1, dw2, db2, ...]."""
    xp = array_module(da)
    dsubnet = [xp.concatenate([da @ net.p_out, dw_source], axis=1).T, da.sum(axis=1)]
    for dw in dlater:
        dsubnet += [(dw[:, :-1] - dw[:, -1:]).T, dw[:, -1]]
    return [xp.ascontiguousarray(gradient) for gradient in dsubnet]


def temporary(name: str, shape: Sequence[int], like: Array) -> Array:
    """Uninitialised memory on the backend of `like`. CuPy keeps a pool of its own."""
    xp = array_module(like)
    return scratch(name, shape, like.dtype) if xp is np else xp.empty(shape, like.dtype)


def _each_pair(combine: str, b: Array, a: Array, out: Array) -> Array:
    """Add or multiply b (K, M) and a (K, I), into out (K, M, I)."""
    xp = array_module(out)
    if xp is not np or a.shape[1] >= BUFFER_VALUES:
        return getattr(xp, combine)(b[:, :, None], a[:, None], out=out)
    # Over short rows, a matrix product is faster than broadcasting: [b, 1] times [1, a] or [a, 0].
    b_terms, a_terms = np.ones((*b.shape, 2), b.dtype), np.empty((len(a), 2, a.shape[1]), a.dtype)
    b_terms[:, :, 0] = b
    a_terms[:, 0], a_terms[:, 1] = (1, a) if combine == "add" else (a, 0)
    return np.matmul(b_terms, a_terms, out=out)


def _elu_plus_one(z: Array, floor: float) -> None:
    e = z.clip(floor, 0.0, out=temporary("e", z.shape, z))
    array_module(z).exp(e, out=e)
    z.clip(0.0, math.inf, out=z)
    z += e
