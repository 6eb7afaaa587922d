"""Whole-model operations on Boolean-structured weights."""

import copy

from scratchnet.layers import BSConv2D, Conv2D, Dense, Layer
from scratchnet.layers.boolean import BSWeights
from scratchnet.ops import boolean


def fold(model: Layer) -> Layer:
    """A new model with the same outputs, in which each BS dense or convolution is an ordinary one.

    BS max pooling has no weights to fold, and stays: it pools each window's maximum and minimum.
    """
    # deepcopy takes what it finds in its memo as already copied, so it puts these in their places.
    memo = {id(layer): _ordinary(layer) for layer in _weighted_layers(model)}
    return copy.deepcopy(model, memo)


def equal_weights(model: Layer) -> None:
    """The paper's equal-weights step, in place: a neuron's positive weights become their mean."""
    for layer in _weighted_layers(model):
        w = layer.params["w_nonneg"]
        w[...] = boolean.equal_weights(w, neuron_axis=1 - layer.input_axis)


def _weighted_layers(model: Layer) -> list[BSWeights]:
    return [layer for layer in model.walk() if isinstance(layer, BSWeights)]


def _ordinary(layer: BSWeights) -> Layer:
    settings = {name: value for name, value in layer.config.items() if name != "negation"}
    ordinary = (Conv2D if isinstance(layer, BSConv2D) else Dense)(**settings)
    ordinary.params.update(w=layer.folded_weights().copy(), b=layer.params["b"].copy())
    return ordinary.freeze(layer.frozen)
