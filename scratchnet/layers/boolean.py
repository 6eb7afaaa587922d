"""Boolean-structured layers: non-negative weights on [x, -x]. See `scratchnet.ops.boolean`.

Their weights are called "w_nonneg". Every optimiser clips a parameter of that name at zero after
each step, so the constraint travels with the weights wherever they are passed.

With `negation=False` a layer sees x alone and keeps the constraint: one of the paper's ablations.
"""

from typing import Any, ClassVar

import numpy as np
from numpy.typing import DTypeLike

from scratchnet import expect, fast, ops
from scratchnet.backend import Array
from scratchnet.layers.base import Grads, Layer, kept
from scratchnet.layers.init import Seed, glorot_uniform, new_array
from scratchnet.layers.modes import is_plain
from scratchnet.layers.pooling import Pool
from scratchnet.ops import boolean
from scratchnet.ops.windows import Padding, Size, sizes


class BSWeights(Layer):
    """What the dense and the convolutional BS layer share.

    Both compute with folded weights, which is half the work, except inside `plain_ops()`.
    """

    input_axis: ClassVar[int]  # of the weights; the neurons are on the other one of axes 0 and 1

    def start(self, shape: tuple[int, ...], rng: Seed, dtype: DTypeLike) -> None:
        """Draw Glorot weights and clip them, as the paper's first training step does."""
        self.params["w_nonneg"] = new_array(np.maximum(glorot_uniform(shape, rng), 0), dtype)
        self.params["b"] = new_array(np.zeros(self.config["n_out"]), dtype)

    def folded_weights(self) -> Array:
        """The weights of the ordinary layer that gives the same outputs."""
        w = self.params["w_nonneg"]
        return boolean.fold_weights(w, self.input_axis) if self.config["negation"] else w

    def unfolded(self, dfolded: Array, db: Array) -> Grads:
        """The parameters' gradients, from those of the ordinary layer."""
        if self.config["negation"]:
            dfolded = boolean.fold_weights_backward(dfolded, self.input_axis)
        return self.gradients({"w_nonneg": dfolded, "b": db})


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
        doubled, (w, b) = is_plain() and self.config["negation"], self.params.values()
        if doubled:
            y, cache = ops.bs_dense_forward(x, w, b)
        else:
            y, cache = ops.dense_forward(kept(x), self.folded_weights(), b)
        return y, (doubled, cache)

    def backward(self, dy: Array, cache: Any, input_grad: bool = True) -> tuple[Array, Grads]:
        doubled, cache = cache
        dx, dw, db = (ops.bs_dense_backward if doubled else ops.dense_backward)(dy, cache)
        grads = self.gradients({"w_nonneg": dw, "b": db}) if doubled else self.unfolded(dw, db)
        return dx if input_grad else None, grads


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
        plain, (w, b) = is_plain(), self.params.values()
        geometry = self.config["stride"], self.config["padding"]
        if plain:
            op = ops.bs_conv2d_forward if self.config["negation"] else ops.conv2d_forward
            y, cache = op(kept(x), w, b, *geometry)
        else:
            y, cache = fast.conv2d_forward(kept(x), self.folded_weights(), b, *geometry)
        return y, (plain, cache)

    def backward(self, dy: Array, cache: Any, input_grad: bool = True) -> tuple[Array, Grads]:
        plain, cache = cache
        if plain:
            op = ops.bs_conv2d_backward if self.config["negation"] else ops.conv2d_backward
            dx, dw, db = op(dy, cache)
            return dx if input_grad else None, self.gradients({"w_nonneg": dw, "b": db})
        dx, dfolded, db = fast.conv2d_backward(dy, cache, input_grad)
        return dx, self.unfolded(dfolded, db)


class BSMaxPool(Pool):
    """Max pooling of [x, -x], from (N, C, H, W) to (N, 2C, OH, OW)."""

    def forward(self, x: Array) -> tuple[Array, Any]:
        plain = is_plain()
        y, cache = (ops if plain else fast).bs_max_pool_forward(x, **self.config)
        return y, (plain, cache)

    def backward(self, dy: Array, cache: Any, input_grad: bool = True) -> tuple[Array, Grads]:
        plain, cache = cache
        return (ops if plain else fast).bs_max_pool_backward(dy, cache) if input_grad else None, {}
