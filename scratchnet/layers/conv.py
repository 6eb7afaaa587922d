"""Convolution layers."""

from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from scratchnet import expect, ops
from scratchnet.backend import Array
from scratchnet.layers import twins
from scratchnet.layers.base import Grads, Layer
from scratchnet.layers.guards import kept
from scratchnet.layers.init import Seed, glorot_uniform, new_array
from scratchnet.ops.windows import Padding, Size, sizes


class Conv2D(Layer):
    """2-D convolution, from (N, n_in, H, W) to (N, n_out, OH, OW)."""

    def __init__(
        self,
        n_in: int,
        n_out: int,
        kernel: Size,
        stride: Size = 1,
        padding: Padding = "valid",
        *,
        rng: Seed = None,
        dtype: DTypeLike = "float32",
    ) -> None:
        expect.counts(n_in=n_in, n_out=n_out)
        super().__init__(n_in=n_in, n_out=n_out, kernel=kernel, stride=stride, padding=padding)
        shape = (n_out, n_in, *sizes("kernel", kernel))
        self.params["w"] = new_array(glorot_uniform(shape, rng), dtype)
        self.params["b"] = new_array(np.zeros(n_out), dtype)

    def forward(self, x: Array) -> tuple[Array, Any]:
        w, b = self.kept_params().values()
        stride, padding = self.config["stride"], self.config["padding"]
        return twins.forward(ops.conv2d_forward, kept(x), w, b, stride, padding)

    def backward(self, dy: Array, cache: Any, input_grad: bool = True) -> tuple[Array, Grads]:
        dx, dw, db = twins.backward(ops.conv2d_backward, dy, cache, input_grad=input_grad)
        return dx if input_grad else None, self.gradients({"w": dw, "b": db})


class ConvTranspose2D(Layer):
    """Transposed convolution: it maps the output shape of a Conv2D back to its input shape."""

    def __init__(
        self,
        n_in: int,
        n_out: int,
        kernel: Size,
        stride: Size = 1,
        padding: Padding = "valid",
        output_padding: Size = 0,
        *,
        rng: Seed = None,
        dtype: DTypeLike = "float32",
    ) -> None:
        expect.counts(n_in=n_in, n_out=n_out)
        self.geometry = (stride, padding, output_padding)
        super().__init__(
            n_in=n_in,
            n_out=n_out,
            kernel=kernel,
            stride=stride,
            padding=padding,
            output_padding=output_padding,
        )
        shape = (n_in, n_out, *sizes("kernel", kernel))
        self.params["w"] = new_array(glorot_uniform(shape, rng), dtype)
        self.params["b"] = new_array(np.zeros(n_out), dtype)

    def forward(self, x: Array) -> tuple[Array, Any]:
        w, b = self.kept_params().values()
        return twins.forward(ops.conv_transpose2d_forward, kept(x), w, b, *self.geometry)

    def backward(self, dy: Array, cache: Any, input_grad: bool = True) -> tuple[Array, Grads]:
        dx, dw, db = twins.backward(ops.conv_transpose2d_backward, dy, cache, input_grad=input_grad)
        return dx if input_grad else None, self.gradients({"w": dw, "b": db})
