"""A start for the warp network that lies beyond its plateau. The paper does not do this.

To copy a digit, omega has to be a narrow bump around one input. From random weights it is nearly
flat, the layer learns a blurred mean image, and there it may stay. So omega is first fitted to a
Gaussian of the distance between input and output. That needs no image and no transformation.
"""

import numpy as np

from scratchnet import ops
from scratchnet.backend import to_backend, to_host
from scratchnet.models.warp import EXTENT, SIGNAL_STD, WarpNet
from scratchnet.optim import Adam, schedules

SIGMA = 3.5
"""The Gaussian's width in pixels: about as far as a warp moves a pixel."""

TOTAL_WEIGHT, BACKGROUND_LOGIT = 8.0, -4.0
"""A pixel far from any ink starts with a logit of -4, and one in solid ink with 4."""

PAIRS = 512


def blur_start(model: WarpNet, rng: np.random.Generator, steps: int = 1000) -> None:
    """Make the model blur its input, whatever the controls. Changes it in place."""
    omega = {k: to_host(p).copy() for k, p in model.cwnl.params.items() if k.startswith("omega")}
    *_, last_w, last_b = omega
    omega[last_w] *= len(model.cwnl.state["p_in"])  # back to Glorot's scale: the bump is 1 high
    sigma = SIGMA * 2 * EXTENT / (max(model.config["size_in"]) - 1)

    optimizer = Adam(omega, schedules.linear(0.02, steps), betas=(0.9, 0.99))
    for _ in range(steps):
        p_out, p_in = rng.uniform(-EXTENT, EXTENT, (2, PAIRS, 2))
        p_in[::2] = p_out[::2] + rng.normal(0, 1.5 * sigma, (PAIRS // 2, 2))  # half are close
        signals = rng.uniform(-1, 1, (PAIRS, 4)) * np.sqrt(3) * SIGNAL_STD
        bump = np.exp(-((p_in - p_out) ** 2).sum(axis=1, keepdims=True) / (2 * sigma**2))

        pairs = np.hstack([p_out, p_in, signals]).astype(model.dtype)
        weights, cache = ops.subnet_forward(pairs, list(omega.values()))
        _, dweights = ops.mean_squared_error(weights, bump.astype(model.dtype))
        _, grads = ops.subnet_backward(dweights, cache)
        optimizer.step(dict(zip(omega, grads, strict=True)))

    for name in last_w, last_b:
        omega[name] *= TOTAL_WEIGHT / (2 * np.pi * SIGMA**2)
    for name, values in omega.items():
        model.cwnl.params[name][...] = to_backend(values, model.backend)
    *_, beta_w, beta_b = model.cwnl.subnet("beta")
    beta_w *= 0.1
    beta_b[...] = BACKGROUND_LOGIT
