"""The dense layer."""

import numpy as np
from numpy.typing import DTypeLike

from scratchnet import expect, ops
from scratchnet.backend import Array
from scratchnet.layers.base import Grads, Layer
from scratchnet.layers.init import Seed, glorot_uniform, new_array
from scratchnet.ops.dense import DenseCache


class Dense(Layer):
    """y = x w + b, from (N, n_in) to (N, n_out)."""

    def __init__(
        self, n_in: int, n_out: int, *, rng: Seed = None, dtype: DTypeLike = "float32"
    ) -> None:
        expect.counts(n_in=n_in, n_out=n_out)
        super().__init__(n_in=n_in, n_out=n_out)
        self.params["w"] = new_array(glorot_uniform((n_in, n_out), rng), dtype)
        self.params["b"] = new_array(np.zeros(n_out), dtype)

    def forward(self, x: Array) -> tuple[Array, DenseCache]:
        return ops.dense_forward(x, self.params["w"], self.params["b"])

    def backward(
        self, dy: Array, cache: DenseCache, input_grad: bool = True
    ) -> tuple[Array, Grads]:
        dx, dw, db = ops.dense_backward(dy, cache)
        return dx if input_grad else None, {"w": dw, "b": db}
