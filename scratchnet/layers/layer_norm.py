"""The layer norm layer."""

from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from scratchnet import expect, ops
from scratchnet.backend import Array
from scratchnet.errors import InputError
from scratchnet.layers import twins
from scratchnet.layers.base import Grads, Layer
from scratchnet.layers.init import new_array


class LayerNorm(Layer):
    """Normalises the last axis of (N, size) or (N, T, size)."""

    def __init__(self, size: int, eps: float = 1e-5, *, dtype: DTypeLike = "float32") -> None:
        expect.counts(size=size)
        if not eps > 0:
            raise InputError(f"Expected eps > 0, got {eps}.")
        super().__init__(size=size, eps=float(eps))
        self.params["gamma"] = new_array(np.ones(size), dtype)
        self.params["beta"] = new_array(np.zeros(size), dtype)

    def forward(self, x: Array) -> tuple[Array, Any]:
        gamma, beta = self.kept_params().values()
        return twins.forward(ops.layer_norm_forward, x, gamma, beta, self.config["eps"])

    def backward(self, dy: Array, cache: Any, input_grad: bool = True) -> tuple[Array, Grads]:
        dx, dgamma, dbeta = twins.backward(ops.layer_norm_backward, dy, cache)
        return dx if input_grad else None, self.gradients({"gamma": dgamma, "beta": dbeta})
