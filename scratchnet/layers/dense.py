"""The dense layer."""

from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from scratchnet import expect, ops
from scratchnet.backend import Array
from scratchnet.layers import twins
from scratchnet.layers.base import Grads, Layer
from scratchnet.layers.guards import kept
from scratchnet.layers.init import Seed, glorot_uniform, new_array


class Dense(Layer):
    """y = x w + b, from (N, n_in) to (N, n_out), or from (N, T, n_in) to (N, T, n_out)."""

    def __init__(
        self, n_in: int, n_out: int, *, rng: Seed = None, dtype: DTypeLike = "float32"
    ) -> None:
        expect.counts(n_in=n_in, n_out=n_out)
        super().__init__(n_in=n_in, n_out=n_out)
        self.params["w"] = new_array(glorot_uniform((n_in, n_out), rng), dtype)
        self.params["b"] = new_array(np.zeros(n_out), dtype)

    def forward(self, x: Array) -> tuple[Array, Any]:
        params = self.kept_params()
        w, b = params["w"], params["b"]
        expect.floats(x=x)
        expect.shape("x", x, "N", *(["T"] if x.ndim == 3 else []), len(w))
        rows = kept(x).reshape(-1, len(w))  # each step of a sequence is a case
        y, cache = twins.forward(ops.dense_forward, rows, w, b)
        return y.reshape(*x.shape[:-1], len(b)), (x.shape, cache)

    def backward(self, dy: Array, cache: Any, input_grad: bool = True) -> tuple[Array, Grads]:
        (x_shape, cache), n_out = cache, len(self.params["b"])
        expect.shape("dy", dy, *x_shape[:-1], n_out)
        rows = dy.reshape(-1, n_out)
        dx, dw, db = twins.backward(ops.dense_backward, rows, cache, input_grad=input_grad)
        return dx.reshape(x_shape) if input_grad else None, self.gradients({"w": dw, "b": db})
