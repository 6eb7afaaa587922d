"""Running a convolution, its ReLU and its batch norm as one step. See `fast.conv_block`."""

from collections.abc import Sequence
from typing import Any

from scratchnet.backend import Array
from scratchnet.fast import conv_block
from scratchnet.layers.base import Grads, Layer
from scratchnet.layers.batch_norm import BatchNorm
from scratchnet.layers.boolean import BSConv2D
from scratchnet.layers.conv import Conv2D
from scratchnet.layers.sequential import Sequential, SequentialCache
from scratchnet.layers.simple import ReLU


class ConvBlock(Sequential):
    """Those three layers. It gives the same numbers as a `Sequential` of them, sooner."""

    def __init__(self, conv: Any, relu: Layer, norm: Any) -> None:
        super().__init__(conv, relu, norm)
        self.conv, self.norm = conv, norm

    def forward(self, *inputs: Array) -> tuple[Array, Any]:
        x, w, b = *inputs, self._weights(), self.conv.params["b"]
        if not conv_block.suits(x, w):
            return super().forward(x)
        eps = self.norm.config["eps"]
        y, cache = conv_block.conv_block_forward(x, w, b, **self.norm.params, eps=eps)
        self.norm.track(y, cache.mean, cache.var)
        return y, cache

    def backward(self, dy: Array, cache: Any, input_grad: bool = True) -> tuple[Any, Grads]:
        if isinstance(cache, SequentialCache):
            return super().backward(dy, cache, input_grad)
        dx, dw, db, dgamma, dbeta = conv_block.conv_block_backward(dy, cache, input_grad)
        dconv = self.conv.grads(dw, db) if isinstance(self.conv, BSConv2D) else {"w": dw, "b": db}
        return dx, self.gather({"0": dconv, "2": {"gamma": dgamma, "beta": dbeta}})

    def infer(self, *inputs: Array) -> Array:
        x, w, b = *inputs, self._weights(), self.conv.params["b"]
        if not conv_block.suits(x, w):
            return super().infer(x)
        norm, eps = self.norm, self.norm.config["eps"]
        return conv_block.conv_block_inference(x, w, b, **norm.params, **norm.state, eps=eps)

    def _weights(self) -> Array:
        conv = self.conv
        return conv.folded_weights() if isinstance(conv, BSConv2D) else conv.params["w"]


def fuse(layers: Sequence[Layer]) -> Sequential:
    """The same layers in a row, with a `ConvBlock` around each three that can be one."""
    fused, waiting = [], list(layers)
    while waiting:
        # Exact classes only: a subclass may compute something else.
        kinds, config = [type(layer) for layer in waiting[:3]], waiting[0].config
        is_block = kinds in ([Conv2D, ReLU, BatchNorm], [BSConv2D, ReLU, BatchNorm])
        if is_block and config["stride"] == 1 and config["padding"] == "same":
            waiting[:3] = [ConvBlock(*waiting[:3])]
        fused.append(waiting.pop(0))
    return Sequential(*fused)
