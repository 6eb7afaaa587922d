"""Starting values. They are drawn on the host, so a seed gives the same start on both backends."""

import math
from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from scratchnet.backend import Array, to_backend
from scratchnet.layers.base import float_dtype

Seed: TypeAlias = np.random.Generator | int | None
"""A generator, a seed for one, or None for a different start every time."""


def glorot_uniform(shape: tuple[int, ...], rng: Seed) -> np.ndarray:
    """Uniform weights of variance 2 / (fan in + fan out), for a dense layer or a kernel."""
    fans = (shape[0] + shape[1]) * math.prod(shape[2:])
    limit = math.sqrt(6 / fans)
    return np.random.default_rng(rng).uniform(-limit, limit, shape)


def new_array(values: ArrayLike, dtype: DTypeLike) -> Array:
    """A copy of `values` for a layer to own, on the current backend."""
    return to_backend(np.array(values, dtype=float_dtype(dtype)))
