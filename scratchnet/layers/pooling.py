"""Pooling layers. The stride defaults to the window's size."""

from typing import Any

from scratchnet import fast, ops
from scratchnet.backend import Array
from scratchnet.layers.base import Grads, Layer
from scratchnet.layers.modes import is_plain
from scratchnet.ops.windows import Padding, Size


class Pool(Layer):
    """What all pooling layers are told about their windows."""

    def __init__(
        self, size: Size = 2, stride: Size | None = None, padding: Padding = "valid"
    ) -> None:
        super().__init__(size=size, stride=stride, padding=padding)


class MaxPool(Pool):
    """The largest value of each window, from (N, C, H, W) to (N, C, OH, OW)."""

    def forward(self, x: Array) -> tuple[Array, Any]:
        plain = is_plain()
        y, cache = (ops if plain else fast).max_pool_forward(x, **self.config)
        return y, (plain, cache)

    def backward(self, dy: Array, cache: Any, input_grad: bool = True) -> tuple[Array, Grads]:
        plain, cache = cache
        return (ops if plain else fast).max_pool_backward(dy, cache) if input_grad else None, {}


class AvgPool(Pool):
    """The mean of each window, from (N, C, H, W) to (N, C, OH, OW)."""

    def forward(self, x: Array) -> tuple[Array, Any]:
        plain = is_plain()
        y, cache = (ops if plain else fast).avg_pool_forward(x, **self.config)
        return y, (plain, cache)

    def backward(self, dy: Array, cache: Any, input_grad: bool = True) -> tuple[Array, Grads]:
        plain, cache = cache
        return (ops if plain else fast).avg_pool_backward(dy, cache) if input_grad else None, {}
