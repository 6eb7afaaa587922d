"""Layers for sequences, which have the shape (N, T, features)."""

from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from scratchnet import expect, ops
from scratchnet.backend import Array, array_module
from scratchnet.errors import InputError
from scratchnet.layers import twins
from scratchnet.layers.base import Grads, Layer
from scratchnet.layers.dense import Dense
from scratchnet.layers.group import Group
from scratchnet.layers.guards import kept
from scratchnet.layers.init import Seed, glorot_uniform, new_array
from scratchnet.ops.attention import check_heads


class Embedding(Layer):
    """A trained vector for each token: from integers (N, T) to (N, T, size). Its dx is None."""

    takes_integers = True

    def __init__(
        self, n_tokens: int, size: int, *, rng: Seed = None, dtype: DTypeLike = "float32"
    ) -> None:
        expect.counts(n_tokens=n_tokens, size=size)
        super().__init__(n_tokens=n_tokens, size=size)
        self.params["w"] = new_array(
            np.random.default_rng(rng).normal(size=(n_tokens, size)), dtype
        )

    def forward(self, tokens: Array) -> tuple[Array, Any]:
        return ops.embedding_forward(kept(tokens), self.params["w"])

    def backward(self, dy: Array, cache: Any, input_grad: bool = True) -> tuple[None, Grads]:
        return None, self.gradients({"w": ops.embedding_backward(dy, cache)})


class Positions(Layer):
    """Adds a trained vector for each of up to `length` steps, since attention sees no order."""

    def __init__(
        self, length: int, size: int, *, rng: Seed = None, dtype: DTypeLike = "float32"
    ) -> None:
        expect.counts(length=length, size=size)
        super().__init__(length=length, size=size)
        self.params["w"] = new_array(np.random.default_rng(rng).normal(size=(length, size)), dtype)

    def forward(self, x: Array) -> tuple[Array, Any]:
        w = self.params["w"]
        expect.floats(x=x, w=w)
        expect.shape("x", x, "N", "T", w.shape[1])
        if x.shape[1] > len(w):
            raise InputError(f"Expected sequences of up to {len(w)} steps, got {x.shape[1]}.")
        return x + w[: x.shape[1]], x.shape

    def backward(self, dy: Array, cache: Any, input_grad: bool = True) -> tuple[Array, Grads]:
        expect.shape("dy", dy, *cache)
        dw = array_module(dy).zeros_like(self.params["w"])
        dw[: dy.shape[1]] = dy.sum(axis=0)
        return dy if input_grad else None, self.gradients({"w": dw})


class RNN(Layer):
    """From (N, T, n_in) to each step's state (N, T, n_hidden), or with `last` to (N, n_hidden).

    The state starts at zero, or at h0 in `forward(x, h0)`. The input gradient is then (dx, dh0).
    """

    def __init__(
        self,
        n_in: int,
        n_hidden: int,
        last: bool = False,
        *,
        rng: Seed = None,
        dtype: DTypeLike = "float32",
    ) -> None:
        expect.counts(n_in=n_in, n_hidden=n_hidden)
        super().__init__(n_in=n_in, n_hidden=n_hidden, last=last)
        rng = np.random.default_rng(rng)
        self.params["wx"] = new_array(glorot_uniform((n_in, n_hidden), rng), dtype)
        rotation, _ = np.linalg.qr(rng.normal(size=(n_hidden, n_hidden)))
        self.params["wh"] = new_array(rotation, dtype)  # its powers neither grow nor fade
        self.params["b"] = new_array(np.zeros(n_hidden), dtype)

    def forward(self, x: Array, h0: Array | None = None) -> tuple[Array, Any]:
        expect.floats(x=x)
        zeros = array_module(x).zeros((len(x), self.config["n_hidden"]), x.dtype)
        first = zeros if h0 is None else kept(h0)
        h, cache = ops.rnn_forward(kept(x), first, **self.kept_params())
        return h[:, -1] if self.config["last"] else h, (h.shape, h0 is not None, cache)

    def backward(self, dy: Array, cache: Any, input_grad: bool = True) -> tuple[Any, Grads]:
        (n, steps, size), got_h0, cache = cache
        if self.config["last"]:
            expect.shape("dy", dy, n, size)
            dlast, dy = dy, array_module(dy).zeros((n, steps, size), dy.dtype)
            dy[:, -1] = dlast
        dx, dh0, dwx, dwh, db = ops.rnn_backward(dy, cache)
        dinputs = (dx, dh0) if got_h0 else dx
        return dinputs if input_grad else None, self.gradients({"wx": dwx, "wh": dwh, "b": db})


class Attention(Group):
    """Multi-head self-attention on (N, T, size): out(attention(query(x), key(x), value(x))).

    A `mask` (N, T) is true at the real steps, and hides the others. With `masked=True` it is the
    last input of any model that holds this layer, as a CWNL's signals are. Its gradient is 0.
    """

    def __init__(
        self,
        size: int,
        heads: int = 1,
        causal: bool = True,
        *,
        masked: bool = False,
        rng: Seed = None,
        dtype: DTypeLike = "float32",
    ) -> None:
        check_heads(size, heads)
        rng, names = np.random.default_rng(rng), ("query", "key", "value", "out")
        children = {name: Dense(size, size, rng=rng, dtype=dtype) for name in names}
        super().__init__(children, size=size, heads=heads, causal=causal)
        if masked:
            self.takes_signals = self.config["masked"] = True

    def forward(self, x: Array, mask: Array | None = None) -> tuple[Array, Any]:
        if self.takes_signals and mask is None:
            raise InputError("This Attention is masked, but got no mask: pass (x, mask).")
        expect.floats(x=x)
        expect.shape("x", x, "N", "T", self.config["size"])
        (query, key, value, out), cache = self.children.values(), {}
        heads, causal = self.config["heads"], self.config["causal"]
        q, cache["query"] = query.forward(x)
        k, cache["key"] = key.forward(x)
        v, cache["value"] = value.forward(x)
        a, cache["a"] = twins.forward(ops.attention_forward, q, k, v, heads, causal, mask)
        cache["op"] = cache["a"].inner  # for whoever wants to see the weights p
        y, cache["out"] = out.forward(a)
        return y, cache

    def backward(self, dy: Array, cache: Any, input_grad: bool = True) -> tuple[Any, Grads]:
        (query, key, value, out), grads = self.children.values(), {}
        da, grads["out"] = out.backward(dy, cache["out"])
        dq, dk, dv = twins.backward(ops.attention_backward, da, cache["a"])
        dx_q, grads["query"] = query.backward(dq, cache["query"])
        dx_k, grads["key"] = key.backward(dk, cache["key"])
        dx_v, grads["value"] = value.backward(dv, cache["value"])
        dx = dx_q + dx_k + dx_v  # x was used 3 times
        if self.takes_signals:
            dx = dx, array_module(dx).zeros(dx.shape[:2], dx.dtype)
        return dx if input_grad else None, self.gather(grads)
