"""A chain of layers that maps images to class logits."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from scratchnet import expect, ops
from scratchnet.backend import Array
from scratchnet.layers import Layer, Sequential
from scratchnet.layers.base import Grads
from scratchnet.layers.fused import fuse
from scratchnet.layers.sequential import SequentialCache


class Classifier(Sequential):
    """Images (N, C, H, W) in [0, 1] -> logits (N, classes). `predict` applies the softmax."""

    def __init__(self, *layers: Layer, image_shape: Sequence[int]) -> None:
        super().__init__(*layers, image_shape=tuple(image_shape))
        self._fused = fuse(layers)

    def forward(self, *inputs: Array) -> tuple[Array, SequentialCache]:
        expect.shape("images", inputs[0], "N", *self.config["image_shape"])
        return self._fused.forward(*inputs)

    def backward(
        self, dy: Array, cache: SequentialCache, input_grad: bool = True
    ) -> tuple[Any, Grads]:
        dx, grads = self._fused.backward(dy, cache, input_grad)
        return dx, dict(zip(self.params, grads.values(), strict=True))

    def infer(self, *inputs: Array) -> Array:
        return self._fused.infer(*inputs)

    def probabilities(self, y: Array) -> Array:
        return ops.softmax(y)

    def check_inputs(self, *inputs: np.ndarray) -> None:
        expect.shape("images", inputs[0], "N", *self.config["image_shape"])
        super().check_inputs(*inputs)
        expect.pixels(inputs[0])
