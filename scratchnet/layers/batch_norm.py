"""The batch norm layer, which keeps running statistics for inference."""

from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from scratchnet import expect, fast
from scratchnet.backend import Array
from scratchnet.errors import InputError
from scratchnet.layers.base import Grads, Layer
from scratchnet.layers.init import new_array
from scratchnet.ops.batch_norm import values_per_channel


class BatchNorm(Layer):
    """Batch norm for (N, channels) or (N, channels, H, W), with PyTorch's conventions.

    `momentum` is the weight of each new batch in the running mean and unbiased variance.
    Keras's defaults are `momentum=0.01, eps=1e-3` in these terms.
    """

    def __init__(
        self,
        channels: int,
        momentum: float = 0.1,
        eps: float = 1e-5,
        *,
        dtype: DTypeLike = "float32",
    ) -> None:
        expect.counts(channels=channels)
        if not (0 <= momentum <= 1 and eps > 0):
            raise InputError(f"Expected momentum in [0, 1] and eps > 0, got {momentum} and {eps}.")
        super().__init__(channels=channels, momentum=float(momentum), eps=float(eps))
        zeros, ones = np.zeros(channels), np.ones(channels)
        self.params.update(gamma=new_array(ones, dtype), beta=new_array(zeros, dtype))
        self.state.update(mean=new_array(zeros, dtype), var=new_array(ones, dtype))

    def forward(self, x: Array) -> tuple[Array, Any]:
        y, cache = fast.batch_norm_forward(x, eps=self.config["eps"], **self.params)
        self.track(x, cache.mean, cache.var)
        return y, cache

    def track(self, x: Array, mean: Array, var: Array) -> None:
        """Move the running statistics towards those of the batch x."""
        m, momentum = values_per_channel(x), self.config["momentum"]
        self.state["mean"] += momentum * (mean - self.state["mean"])
        self.state["var"] += momentum * (var * (m / (m - 1)) - self.state["var"])

    def backward(self, dy: Array, cache: Any, input_grad: bool = True) -> tuple[Array, Grads]:
        dx, dgamma, dbeta = fast.batch_norm_backward(dy, cache)
        return dx if input_grad else None, {"gamma": dgamma, "beta": dbeta}

    def infer(self, x: Array) -> Array:
        return fast.batch_norm_inference(x, eps=self.config["eps"], **self.params, **self.state)
