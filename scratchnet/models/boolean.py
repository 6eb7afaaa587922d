"""The networks of Tan (2023): BSconvnet, its ablations, and the fully connected BSnet."""

import functools
import itertools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from scratchnet.errors import InputError
from scratchnet.layers import (
    BatchNorm,
    BSConv2D,
    BSDense,
    BSMaxPool,
    Conv2D,
    Dense,
    Layer,
    MaxPool,
    ReLU,
    Reshape,
    Shift,
    Standardise,
)
from scratchnet.layers.init import Seed
from scratchnet.models.classifier import Classifier

CHANNELS = 16
POOL = 4


def bsconvnet(
    *,
    image_shape: Sequence[int] = (3, 32, 32),
    classes: int = 10,
    negation: bool = True,
    batch_norm: bool = True,
    separable: bool = True,
    boolean: bool = True,
    pixel_mean: ArrayLike = 0.0,
    pixel_std: ArrayLike = 1.0,
    norm_momentum: float = 0.1,
    norm_eps: float = 1e-5,
    seed: Seed = 0,
    dtype: DTypeLike = "float32",
) -> Classifier:
    """BSconvnet, untrained. The defaults give the paper's network, of 34,954 parameters.

    Args:
        image_shape: (channels, height, width). The last two kernels span what pooling leaves.
        classes: the number of outputs.
        negation: False drops the [x, -x] branch and keeps the weights non-negative.
        batch_norm: False drops every batch norm.
        separable: False puts one 5 x 5 kernel in the place of each (5, 1) and (1, 5) pair.
        boolean: False gives ordinary layers; see `ordinary_convnet`.
        pixel_mean: the model subtracts this from its input: one number, or one per channel.
        pixel_std: it then divides by this.
        norm_momentum: the momentum of every `BatchNorm`.
        norm_eps: their eps.
    """
    if len(image_shape) != 3 or min(image_shape[1:]) < POOL:
        raise InputError(
            f"Expected images of shape (channels, height, width), at least {POOL} x {POOL};"
            f" got {tuple(image_shape)}."
        )
    depth, height, width = image_shape
    rng = np.random.default_rng(seed)
    conv = functools.partial(BSConv2D, negation=negation) if boolean else Conv2D
    dense = functools.partial(BSDense, negation=negation) if boolean else Dense

    def block(n_in: int, kernel: tuple[int, int], padding: str) -> list[Layer]:
        layers: list[Layer] = [
            conv(n_in, CHANNELS, kernel, 1, padding, rng=rng, dtype=dtype),
            ReLU(),
        ]
        if batch_norm:
            layers.append(BatchNorm(CHANNELS, norm_momentum, norm_eps, dtype=dtype))
        return layers

    layers: list[Layer] = [_standardise(depth, pixel_mean, pixel_std, dtype)]
    for kernel in 2 * ([(5, 1), (1, 5), (1, 5), (5, 1)] if separable else [(5, 5), (5, 5)]):
        layers += block(depth, kernel, "same")
        depth = CHANNELS
    layers.append(BSMaxPool(POOL) if negation else MaxPool(POOL))
    layers += [*block(2 * depth if negation else depth, (1, width // POOL), "valid"), Shift(0.5)]
    layers += [*block(depth, (height // POOL, 1), "valid"), Shift(0.5), Reshape([-1])]
    for n_in, n_out in itertools.pairwise([depth, 32, 32, classes]):
        layers += [dense(n_in, n_out, rng=rng, dtype=dtype), ReLU()]
    return Classifier(*layers[:-1], image_shape=image_shape)


def ordinary_convnet(**options: Any) -> Classifier:
    """The ordinary network of BSconvnet's shape, of 17,754 parameters. Same options as that."""
    return bsconvnet(boolean=False, **options)


def bsnet(
    *,
    image_shape: Sequence[int] = (3, 32, 32),
    classes: int = 10,
    hidden: Sequence[int] = (128, 64, 32),
    pixel_mean: ArrayLike = 0.0,
    pixel_std: ArrayLike = 1.0,
    seed: Seed = 0,
    dtype: DTypeLike = "float32",
) -> Classifier:
    """The fully connected BSnet, untrained. The BSconvnet paper gives no sizes; these are ours."""
    rng = np.random.default_rng(seed)
    layers = [_standardise(image_shape[0], pixel_mean, pixel_std, dtype), Reshape([-1])]
    for n_in, n_out in itertools.pairwise([math.prod(image_shape), *hidden, classes]):
        layers += [BSDense(n_in, n_out, rng=rng, dtype=dtype), ReLU()]
    return Classifier(*layers[:-1], image_shape=image_shape)


def _standardise(channels: int, mean: ArrayLike, std: ArrayLike, dtype: DTypeLike) -> Layer:
    return Standardise(np.broadcast_to(mean, channels), np.broadcast_to(std, channels), dtype=dtype)
