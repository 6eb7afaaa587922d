"""The network of Golak (2021): one CWNL that learns to rotate, scale and shift a digit."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from scratchnet import expect, ops
from scratchnet.backend import Array, to_host
from scratchnet.data.warp import CONTROL_HIGH, CONTROL_LOW, CONTROL_NAMES
from scratchnet.errors import InputError
from scratchnet.layers import CWNL, Group, Standardise, grid
from scratchnet.layers.base import Grads, InputGrad
from scratchnet.layers.init import Seed

EXTENT = 3.0
"""An image's positions run from -EXTENT to EXTENT on both axes."""

SIGNAL_STD = 0.5
"""The spread of each control once the model has standardised it."""

CONTROL_LIMITS = (-60, 60), (0.6, 1.4), (-9, 9), (-9, 9)
"""What `predict` accepts. At 68 degrees the shipped layer is hardly better than the mean image."""


class WarpCache(NamedTuple):
    images_shape: tuple[int, ...]
    y_shape: tuple[int, ...]
    controls: Any
    cwnl: Any


class WarpNet(Group):
    """Images (N, 1, H, W) and raw controls (N, 4) -> the logits of the warped images.

    The controls are the angle in degrees, the scale, and the shifts in x and y in pixels.
    """

    takes_signals = True

    def __init__(
        self, cwnl: CWNL, controls: Standardise, size_in: Sequence[int], size_out: Sequence[int]
    ) -> None:
        parts = {"cwnl": cwnl, "controls": controls}
        super().__init__(parts, **parts, size_in=tuple(size_in), size_out=tuple(size_out))
        self.cwnl, self.controls = cwnl, controls

    def forward(
        self,
        images: Array,
        controls: Array,
        *,
        pixels: np.ndarray | None = None,
        nonzero: np.ndarray | None = None,
    ) -> tuple[Array, WarpCache]:
        """With `pixels`, flat indices on the host, only those outputs are computed: (N, pixels).

        `nonzero` is `images != 0` on the host; see `CWNL.forward`.
        """
        x, s, controls_cache = self._flatten(images, controls)
        p_out = None if pixels is None else self.cwnl.config["p_out"][pixels]
        nonzero = None if nonzero is None else nonzero.reshape(len(nonzero), -1)
        y, cache = self.cwnl.forward(x, s, p_out=p_out, nonzero=nonzero)
        if pixels is None:
            y = y.reshape(len(y), 1, *self.config["size_out"])
        return y, WarpCache(images.shape, y.shape, controls_cache, cache)

    def backward(
        self, dy: Array, cache: WarpCache, input_grad: InputGrad = True
    ) -> tuple[Any, Grads]:
        """The input gradient is (dimages, dcontrols). `input_grad="signals"` skips dimages."""
        expect.shape("dy", dy, *cache.y_shape)
        dinputs, grads = self.cwnl.backward(dy.reshape(len(dy), -1), cache.cwnl, input_grad)
        if input_grad:
            dx, ds = dinputs
            dimages = None if dx is None else dx.reshape(cache.images_shape)
            dinputs = dimages, self.controls.backward(ds, cache.controls)[0]
        return dinputs, self.gather({"cwnl": grads})

    def probabilities(self, y: Array) -> Array:
        return ops.sigmoid_forward(y)[0]

    def check_inputs(self, *inputs: np.ndarray) -> None:
        self._check_shapes(*inputs)
        super().check_inputs(*inputs)
        expect.pixels(inputs[0])
        check_controls(inputs[1], self.controls, SIGNAL_STD)

    def drawing_at(self, height: int, width: int) -> "WarpNet":
        """A model with the same parameters that draws its output on another grid."""
        cwnl = self.cwnl.at(grid(height, width, extent=EXTENT))
        return WarpNet(cwnl, self.controls, self.config["size_in"], (height, width))

    def weights_into(self, row: int, column: int, controls: ArrayLike) -> np.ndarray:
        """omega from every input pixel into one output pixel, for four raw controls: (H, W)."""
        p_in, width = self.cwnl.config["p_in"], self.config["size_out"][1]
        s = self.controls.predict(np.reshape(controls, (1, 4)))
        pairs = ops.cwnl.join(self.cwnl.config["p_out"][[row * width + column]], p_in, s)
        omega = [to_host(array) for array in self.cwnl.subnet("omega")]
        return ops.subnet_forward(pairs.astype(s.dtype), omega)[0].reshape(self.config["size_in"])

    def _check_shapes(self, images: Array, controls: Array) -> None:
        expect.shape("images", images, "N", 1, *self.config["size_in"])
        expect.shape("controls (angle, scale, shift x, shift y)", controls, len(images), 4)

    def _flatten(self, images: Array, controls: Array) -> tuple[Array, Array, Any]:
        expect.floats(model=self.cwnl.state["p_in"], images=images, controls=controls)
        self._check_shapes(images, controls)
        return ops.reshape_forward(images, [-1])[0], *self.controls.forward(controls)


def cwnl_warp(*, size: int = 28, seed: Seed = 0, dtype: DTypeLike = "float32") -> WarpNet:
    """The paper's network for `size` x `size` images, untrained: 1,058 parameters."""
    cwnl = CWNL(grid(size, size, extent=EXTENT), n_signals=4, start="random", rng=seed, dtype=dtype)
    return WarpNet(cwnl, standardised_controls(SIGNAL_STD, dtype), (size, size), (size, size))


def check_controls(controls: np.ndarray, layer: Standardise, spread: float) -> None:
    """Refuse controls far beyond the warp task's, if `layer` standardises for that task."""
    if layer.config != standardised_controls(spread, "float64").config:
        return
    for k, (low, high) in enumerate(np.array(CONTROL_LIMITS, np.float32)):
        values = controls[:, k].astype(np.float32)
        if len(wrong := values[(values < low) | (values > high)]):
            raise InputError(
                f"Expected the {CONTROL_NAMES[k]} to lie between {low:g} and {high:g}, got"
                f" {wrong[0]:g}. The model is made for {CONTROL_LOW[k]:g} to {CONTROL_HIGH[k]:g}."
                " The controls are the angle in degrees, the scale, and two shifts in pixels."
            )


def standardised_controls(spread: float, dtype: DTypeLike) -> Standardise:
    """The layer that gives each raw control a mean of 0 and this standard deviation."""
    mean, std = (CONTROL_LOW + CONTROL_HIGH) / 2, (CONTROL_HIGH - CONTROL_LOW) / np.sqrt(12)
    return Standardise(mean, std / spread, dtype=dtype)
