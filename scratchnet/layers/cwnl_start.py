"""Starting values for a CWNL's subnets.

Neighbouring weights of a CWNL are alike, so no scale suits random ones: a smooth input's J terms
add up where a rough one's cancel, and a stack of layers either loses the one or blows up the other.
The "local" start therefore sets omega to a narrow bump, which passes both on.
"""

import itertools
import math
from collections.abc import Sequence

import numpy as np

from scratchnet import ops
from scratchnet.layers.init import glorot_uniform

Subnet = list[np.ndarray]

SAMPLE_PAIRS = 20_000
"""About this many pairs are looked at to set the bump's width and height."""

WIDTH = 0.4
"""The distance at which the bump is down to 60%, as a share of the inputs' spacing."""

RANDOM_SHARE = 0.1
"""The gain of the random rest of omega and of beta, which must not drown the bump."""

SHARPNESS = 4.0
"""How much of the bump's narrowness comes from the first layer. With more, that layer's large
outputs upset the random units; with less, a small step in the later layers undoes the bump."""


def random_subnet(sizes: Sequence[int], rng: np.random.Generator) -> Subnet:
    """Glorot weights and zero biases: [w1, b1, w2, b2, ...]."""
    pairs = itertools.pairwise(sizes)
    return [array for s in pairs for array in (glorot_uniform(s, rng), np.zeros(s[1]))]


def local_start(
    omega: Subnet, beta: Subnet, p_in: np.ndarray, p_out: np.ndarray, rng: np.random.Generator
) -> None:
    """Change random subnets in place, so that each output starts as its nearest inputs' mean.

    That takes positions in one space and two hidden layers, the first with two units for each axis.
    Any other omega stays random, scaled so that the input it favours most keeps its size.
    """
    axes, f = p_in.shape[1], len(beta[-1])
    standardise_inputs(omega, [p_out, p_in])
    beta[-2] *= RANDOM_SHARE if len(beta) > 2 else 0  # zero would hold back only hidden layers
    standardise_inputs(beta, [p_out])
    if p_out.shape[1] != axes or len(omega) < 6 or len(omega[1]) < 2 * axes:
        gain = _gain(omega, p_in, p_out, f)
        omega[-2:] = [array / gain for array in omega[-2:]]
        return

    _wire_bump(omega, p_in, p_out)
    omega[-2][0] = 0
    omega[-2] *= RANDOM_SHARE / _gain(omega, p_in, p_out, f)
    bump = [*omega[:-2], np.eye(len(omega[-2]), 1), np.ones(1)]  # unit 0, plus 1
    total = np.sqrt((some_weights(bump, p_in, p_out).sum(axis=1) ** 2).mean())
    omega[-2][0] = omega[-1][:] = channel_mix(len(omega[-1]) // f, f, rng) / total


def _wire_bump(omega: Subnet, p_in: np.ndarray, p_out: np.ndarray) -> None:
    """Make unit 0 of the last hidden layer, plus 1, a bump around P_i = P_j.

    q = ELU(z) + ELU(-z) is z^2 / 2 near zero and |z| - 1 beyond. With z a multiple of P_i - P_j on
    each axis it measures distance, and the last ELU turns that into ELU(-q) + 1 = exp(-q).
    """
    axes = p_in.shape[1]
    distances = np.sort(np.linalg.norm(_some(p_out, p_in)[:, None] - p_in, axis=2), axis=1)
    # The second nearest, since the nearest may be the output's own place.
    width = WIDTH * np.median(distances[:, min(1, len(p_in) - 1)]) or 1.0
    slope = math.sqrt(SHARPNESS / (width * (p_in.std(axis=0).max() or width)))
    difference = slope * np.vstack([np.eye(axes), -np.eye(axes)])
    omega[0][:, : 2 * axes], omega[1][: 2 * axes] = 0, 0
    omega[0][: 2 * axes, : 2 * axes] = np.hstack([difference, -difference])
    units = 2 * axes
    for w in omega[2:-2:2]:  # unit 0 of each later layer hands q on, apart from the random units
        w[:units], w[:, 0] = 0, 0
        w[:units, 0], units = 1, 1
    omega[-4][:, 0] *= -0.5 / (slope * width + math.expm1(-slope * width))  # exp(-1/2) at `width`


def some_weights(omega: Subnet, p_in: np.ndarray, p_out: np.ndarray) -> np.ndarray:
    """omega into a sample of the outputs, with the signals at zero: (outputs, J, F C)."""
    signals = np.zeros((1, 1, len(omega[0]) - p_in.shape[1] - p_out.shape[1]))
    pairs = ops.cwnl.join(_some(p_out, p_in)[:, None], p_in[None], signals)
    return ops.subnet_forward(pairs, omega)[0].reshape(-1, len(p_in), len(omega[-1]))


def channel_mix(c: int, f: int, rng: np.random.Generator) -> np.ndarray:
    """An F x C matrix, flat, that keeps the size of unrelated channels: a random rotation."""
    if c == f == 1:
        return np.ones(1)
    u, _, vt = np.linalg.svd(rng.normal(size=(f, c)), full_matrices=False)
    return (u @ vt).ravel() * math.sqrt(max(f / c, 1))


def _some(p_out: np.ndarray, p_in: np.ndarray) -> np.ndarray:
    return np.random.default_rng(0).permutation(p_out)[: max(SAMPLE_PAIRS // len(p_in), 4)]


def _gain(omega: Subnet, p_in: np.ndarray, p_out: np.ndarray, f: int) -> float:
    """The most that omega can multiply an input's root mean square by."""
    weights = some_weights(omega, p_in, p_out)
    matrix = weights.swapaxes(1, 2).reshape(f * len(weights), -1)
    return float(np.linalg.norm(matrix, 2)) * math.sqrt(matrix.shape[1] / len(matrix)) or 1.0


def standardise_inputs(subnet: Subnet, positions: Sequence[np.ndarray]) -> None:
    """Change the first layer in place, to act on positions as if of mean 0 and spread 1."""
    mean = np.concatenate([p.mean(axis=0) for p in positions])
    std = np.concatenate([p.std(axis=0) for p in positions])
    subnet[0][: len(std)] /= np.where(std > 0, std, 1)[:, None]
    subnet[1] -= mean @ subnet[0][: len(mean)]
