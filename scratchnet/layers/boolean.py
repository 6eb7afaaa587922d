"""Boolean-structured layers: non-negative weights on [x, -x]. See `scratchnet.ops.boolean`.

Their weights are called "w_nonneg". Every optimiser clips a parameter of that name at zero after
each step, so the constraint travels with the weights wherever they are passed.

With `negation=False` a layer sees x alone and keeps the constraint: one of the paper's ablations.
"""

from typing import Any, ClassVar

import numpy as np
from numpy.typing import DTypeLike

from scratchnet import expect, ops
from scratchnet.backend import Array
from scratchnet.layers import twins
from scratchnet.layers.base import Grads, Layer
from scratchnet.layers.guards import kept
from scratchnet.layers.init import Seed, glorot_uniform, new_array
from scratchnet.layers.pooling import Pool
from scratchnet.ops import boolean
from scratchnet.ops.windows import Padding, Size, sizes


class BSWeights(Layer):
    """What the dense and the convolutional BS layer share."""

    input_axis: ClassVar[int]  # of the weights; the neurons are on the other one of axes 0 and 1

    def start(self, shape: tuple[int, ...], rng: Seed, dtype: DTypeLike) -> None:
        """Draw Glorot weights and clip them, as the paper's first training step does."""
        self.params["w_nonneg"] = new_array(np.maximum(glorot_uniform(shape, rng), 0), dtype)
        self.params["b"] = new_array(np.zeros(self.config["n_out"]), dtype)

    def folded_weights(self) -> Array:
        """The weights of the ordinary layer that gives the same outputs."""
        w = self.params["w_nonneg"]
        return boolean.fold_weights(w, self.input_axis) if self.config["negation"] else w


class BSDense(BSWeights):
    """A BS dense layer, from (N, n_in) to (N, n_out)."""

    input_axis = 0

    def __init__(
        self,
        n_in: int,
        n_out: int,
        *,
        negation: bool = True,
        rng: Seed = None,
        dtype: DTypeLike = "float32",
    ) -> None:
        expect.counts(n_in=n_in, n_out=n_out)
        super().__init__(n_in=n_in, n_out=n_out, negation=negation)
        self.start((2 * n_in if negation else n_in, n_out), rng, dtype)

    def forward(self, x: Array) -> tuple[Array, Any]:
        op = ops.bs_dense_forward if self.config["negation"] else ops.dense_forward
        return twins.forward(op, kept(x), *self.kept_params().values())

    def backward(self, dy: Array, cache: Any, input_grad: bool = True) -> tuple[Array, Grads]:
        op = ops.bs_dense_backward if self.config["negation"] else ops.dense_backward
        dx, dw, db = twins.backward(op, dy, cache, input_grad=input_grad)
        return dx if input_grad else None, self.gradients({"w_nonneg": dw, "b": db})


class BSConv2D(BSWeights):
    """A BS convolution, from (N, n_in, H, W) to (N, n_out, OH, OW)."""

    input_axis = 1

    def __init__(
        self,
        n_in: int,
        n_out: int,
        kernel: Size,
        stride: Size = 1,
        padding: Padding = "valid",
        *,
        negation: bool = True,
        rng: Seed = None,
        dtype: DTypeLike = "float32",
    ) -> None:
        expect.counts(n_in=n_in, n_out=n_out)
        super().__init__(
            n_in=n_in, n_out=n_out, kernel=kernel, stride=stride, padding=padding, negation=negation
        )
        self.start((n_out, 2 * n_in if negation else n_in, *sizes("kernel", kernel)), rng, dtype)

    def forward(self, x: Array) -> tuple[Array, Any]:
        op = ops.bs_conv2d_forward if self.config["negation"] else ops.conv2d_forward
        w, b = self.kept_params().values()
        return twins.forward(op, kept(x), w, b, self.config["stride"], self.config["padding"])

    def backward(self, dy: Array, cache: Any, input_grad: bool = True) -> tuple[Array, Grads]:
        op = ops.bs_conv2d_backward if self.config["negation"] else ops.conv2d_backward
        dx, dw, db = twins.backward(op, dy, cache, input_grad=input_grad)
        return dx if input_grad else None, self.gradients({"w_nonneg": dw, "b": db})


class BSMaxPool(Pool):
    """Max pooling of [x, -x], from (N, C, H, W) to (N, 2C, OH, OW)."""

    def forward(self, x: Array) -> tuple[Array, Any]:
        return twins.forward(ops.bs_max_pool_forward, x, *self.geometry)

    def backward(self, dy: Array, cache: Any, input_grad: bool = True) -> tuple[Array, Grads]:
        return twins.backward(ops.bs_max_pool_backward, dy, cache) if input_grad else None, {}
