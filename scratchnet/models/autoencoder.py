"""The two ordinary networks that Golak (2021) sets against the CWNL on the warp task."""

import itertools
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from scratchnet import expect, ops
from scratchnet.backend import Array, array_module
from scratchnet.layers import (
    ELU,
    Conv2D,
    ConvTranspose2D,
    Dense,
    Group,
    Layer,
    ReLU,
    Reshape,
    Sequential,
    Standardise,
)
from scratchnet.layers.base import Grads
from scratchnet.layers.init import Seed
from scratchnet.models.warp import check_controls, standardised_controls


class WarpAutoencoder(Group):
    """Images (N, 1, 28, 28) and raw controls (N, 4) -> logits: decoder([encoder(images), s])."""

    def __init__(self, encoder: Layer, controls: Standardise, decoder: Layer) -> None:
        parts = {"encoder": encoder, "controls": controls, "decoder": decoder}
        super().__init__(parts, **parts)
        self.encoder, self.controls, self.decoder = encoder, controls, decoder

    def forward(self, images: Array, controls: Array) -> tuple[Array, Any]:
        expect.shape("images", images, "N", 1, 28, 28)
        expect.shape("controls (angle, scale, shift x, shift y)", controls, len(images), 4)
        code, encoder_cache = self.encoder.forward(images)
        s, controls_cache = self.controls.forward(controls)
        y, decoder_cache = self.decoder.forward(array_module(s).concatenate([code, s], axis=1))
        return y, (encoder_cache, controls_cache, decoder_cache)

    def backward(self, dy: Array, cache: Any, input_grad: bool = True) -> tuple[Any, Grads]:
        encoder_cache, controls_cache, decoder_cache = cache
        grads = {}
        djoined, grads["decoder"] = self.decoder.backward(dy, decoder_cache)
        dcode, ds = djoined[:, :-4], djoined[:, -4:]
        dimages, grads["encoder"] = self.encoder.backward(dcode, encoder_cache, input_grad)
        dcontrols, _ = self.controls.backward(ds, controls_cache, input_grad)
        return (dimages, dcontrols) if input_grad else None, self.gather(grads)

    def probabilities(self, y: Array) -> Array:
        return ops.sigmoid_forward(y)[0]

    def check_inputs(self, *inputs: np.ndarray) -> None:
        super().check_inputs(*inputs)
        expect.pixels(inputs[0])
        expect.shape("controls (angle, scale, shift x, shift y)", inputs[-1], "N", 4)
        check_controls(inputs[-1], self.controls, 1.0)


def dense_warp(*, seed: Seed = 0, dtype: DTypeLike = "float32") -> WarpAutoencoder:
    """The paper's dense network, 788-128-64-32-64-128-784 with ELUs: 222,896 parameters."""
    rng, layers = np.random.default_rng(seed), []
    for n_in, n_out in itertools.pairwise([788, 128, 64, 32, 64, 128, 784]):
        layers += [Dense(n_in, n_out, rng=rng, dtype=dtype), ELU()]
    decoder = Sequential(*layers[:-1], Reshape([1, 28, 28]))
    return WarpAutoencoder(Reshape([-1]), standardised_controls(1.0, dtype), decoder)


def conv_warp(*, seed: Seed = 0, dtype: DTypeLike = "float32") -> WarpAutoencoder:
    """A convolutional autoencoder that takes the controls at its bottleneck. Its sizes are ours."""
    start: dict[str, Any] = {"rng": np.random.default_rng(seed), "dtype": dtype}
    encoder = Sequential(
        *(Conv2D(1, 16, 4, 2, 1, **start), ReLU()),  # 14 x 14
        *(Conv2D(16, 32, 4, 2, 1, **start), ReLU()),  # 7 x 7
        *(Conv2D(32, 32, 3, 2, 1, **start), ReLU()),  # 4 x 4
        *(Reshape([-1]), Dense(512, 64, **start)),
    )
    decoder = Sequential(
        *(Dense(64 + 4, 192, **start), ReLU()),
        *(Dense(192, 192, **start), ReLU()),
        *(Dense(192, 512, **start), ReLU(), Reshape([32, 4, 4])),
        *(ConvTranspose2D(32, 32, 3, 2, 1, **start), ReLU()),
        *(ConvTranspose2D(32, 16, 4, 2, 1, **start), ReLU()),
        ConvTranspose2D(16, 1, 4, 2, 1, **start),
    )
    return WarpAutoencoder(encoder, standardised_controls(1.0, dtype), decoder)
