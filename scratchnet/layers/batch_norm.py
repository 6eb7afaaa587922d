"""The batch norm layer, which keeps running statistics for evaluation."""

from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from scratchnet import expect, ops
from scratchnet.backend import Array, array_module
from scratchnet.errors import InputError
from scratchnet.layers import twins
from scratchnet.layers.base import Grads, Layer
from scratchnet.layers.guards import kept
from scratchnet.layers.init import new_array
from scratchnet.ops.batch_norm import InferenceCache, values_per_channel
from scratchnet.share import in_batch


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
        (gamma, beta), eps = self.kept_params().values(), self.config["eps"]
        if not self.training:
            mean, var = self.state["mean"].copy(), self.state["var"].copy()
            y = twins.choose(ops.batch_norm_inference)(x, gamma, beta, mean, var, eps)
            return y, InferenceCache(kept(x), gamma, mean, var, eps)
        y, cache = twins.forward(ops.batch_norm_forward, x, gamma, beta, eps)
        self.track(x, cache.inner.mean, cache.inner.var)
        return y, cache

    def track(self, x: Array, mean: Array, var: Array) -> None:
        """Move the running statistics towards those of the batch x."""
        xp, m, momentum = array_module(x), in_batch(values_per_channel(x)), self.config["momentum"]
        usable = xp.isfinite(var)  # one NaN would otherwise stay in the averages for good
        for name, value in ("mean", mean), ("var", var * (m / (m - 1))):
            self.state[name] += momentum * xp.where(usable, value - self.state[name], 0)

    def backward(self, dy: Array, cache: Any, input_grad: bool = True) -> tuple[Array, Grads]:
        if isinstance(cache, InferenceCache):
            dx, dgamma, dbeta = ops.batch_norm_inference_backward(dy, cache)
        else:
            dx, dgamma, dbeta = twins.backward(ops.batch_norm_backward, dy, cache)
        return dx if input_grad else None, self.gradients({"gamma": dgamma, "beta": dbeta})
