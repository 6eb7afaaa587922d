"""Layers in a row. Its backward pass is the chain rule."""

from typing import Any, NamedTuple

from scratchnet.backend import Array
from scratchnet.errors import InputError
from scratchnet.layers.base import Grads, Layer
from scratchnet.layers.group import Group


class SequentialCache(NamedTuple):
    layers: list[Any]


class Sequential(Group):
    """Each layer's output is the next one's input. The first layer may take several inputs."""

    def __init__(self, *layers: Layer, **config: Any) -> None:
        if not layers:
            raise InputError("Expected at least one layer.")
        super().__init__({str(k): layer for k, layer in enumerate(layers)}, **config)
        self.layers = layers

    def forward(self, *inputs: Array) -> tuple[Array, SequentialCache]:
        caches = []
        for layer in self.layers:
            y, cache = layer.forward(*inputs)
            caches.append(cache)
            inputs = (y,)
        return y, SequentialCache(caches)

    def backward(
        self, dy: Array, cache: SequentialCache, input_grad: bool = True
    ) -> tuple[Any, Grads]:
        grads = {}
        for k, layer in reversed(list(enumerate(self.layers))):
            # A layer's input gradient is needed only if something before it can use it.
            needed = input_grad or any(earlier.params for earlier in self.layers[:k])
            dy, grads[str(k)] = layer.backward(dy, cache.layers[k], input_grad=needed)
            if not needed:
                return None, self.gather(grads)
        return dy, self.gather(grads)

    def infer(self, *inputs: Array) -> Array:
        for layer in self.layers:
            inputs = (layer.infer(*inputs),)
        return inputs[0]

    def probabilities(self, y: Array) -> Array:
        return self.layers[-1].probabilities(y)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({', '.join(map(repr, self.layers))})"
