"""The warp task: given a digit and four controls, draw it rotated, scaled and shifted."""

from collections.abc import Callable
from typing import NamedTuple, TypeAlias

import numpy as np

from scratchnet import expect
from scratchnet.errors import InputError

CONTROL_NAMES = ("angle", "scale", "shift x", "shift y")
CONTROL_LOW = np.array([-45.0, 0.75, -3.0, -3.0])  # degrees, a factor, pixels, pixels
CONTROL_HIGH = np.array([45.0, 1.25, 3.0, 3.0])
CONTROL_MIDDLE, CONTROL_REACH = (CONTROL_HIGH + CONTROL_LOW) / 2, (CONTROL_HIGH - CONTROL_LOW) / 2

Transform: TypeAlias = Callable[[np.ndarray, np.ndarray], np.ndarray]


class WarpCases(NamedTuple):
    """Each case is one image with one fixed control vector."""

    images: np.ndarray  # (N, 1, H, W)
    controls: np.ndarray  # (N, 4)
    targets: np.ndarray  # (N, 1, H, W)

    def first(self, count: int) -> "WarpCases":
        return WarpCases(*(array[:count] for array in self))


class WarpTask(NamedTuple):
    train: WarpCases
    validation: WarpCases
    test: WarpCases


def warp(images: np.ndarray, controls: np.ndarray, size: int | None = None) -> np.ndarray:
    """The exact answer: images (N, 1, H, W) sampled bilinearly, with zeros outside.

    A positive angle turns the image anticlockwise; positive shifts move it right and down.
    With `size`, the answer is drawn on a grid of size x size between the same corner pixels.
    """
    degrees, scale, shift_x, shift_y = _checked_controls(images, controls)
    down, across = _offsets_from_centre(images, size)
    u, v = _turn(across - shift_x, down - shift_y, degrees)
    return _sample(images, v / scale, u / scale)


def swirl(images: np.ndarray, controls: np.ndarray) -> np.ndarray:
    """A warp that is not affine: the turn fades with the distance from a centre.

    The centre turns by twice the angle and lies at the two shifts. The turn fades as a Gaussian
    whose sigma is 6 pixels times the scale.
    """
    degrees, scale, shift_x, shift_y = _checked_controls(images, controls)
    down, across = _offsets_from_centre(images, None)
    u, v = across - shift_x, down - shift_y
    u, v = _turn(u, v, 2 * degrees * np.exp(-(u**2 + v**2) / (2 * (6 * scale) ** 2)))
    return _sample(images, v + shift_y, u + shift_x)


def warp_cases(
    images: np.ndarray, rng: np.random.Generator | int, transform: Transform = warp
) -> WarpCases:
    """Give each image one random control vector, and its target."""
    draws = np.random.default_rng(rng).uniform(CONTROL_LOW, CONTROL_HIGH, (len(images), 4))
    controls, targets = draws.astype(images.dtype), np.empty_like(images)
    for start in range(0, len(images), 256):
        some = slice(start, start + 256)
        targets[some] = transform(images[some], controls[some])
    return WarpCases(images, controls, targets)


def warp_task(
    train_images: np.ndarray,
    test_images: np.ndarray,
    seed: int = 0,
    cases: int = 96,
    validation_cases: int = 32,
    test_cases: int = 200,
    transform: Transform = warp,
) -> WarpTask:
    """Three sets of cases with no image in common.

    The seed chooses the training cases. The other two sets are the same for every seed, so that
    runs can be compared. If the training images run out, they come again with new controls.
    """
    expect.counts(cases=cases, validation_cases=validation_cases, test_cases=test_cases)
    if len(train_images) <= validation_cases:
        raise InputError(
            f"The warp task needs training images beside its {validation_cases} for validation,"
            f" but the data has only {len(train_images)} outside its test set."
        )
    fixed, seeded = np.random.default_rng(0), np.random.default_rng([1, seed])
    chosen = fixed.permutation(len(test_images))[:test_cases]
    test = warp_cases(test_images[chosen], fixed, transform)
    held_out, rest = np.split(fixed.permutation(len(train_images)), [validation_cases])
    validation = warp_cases(train_images[held_out], fixed, transform)
    chosen = np.resize(seeded.permutation(rest), cases)
    return WarpTask(warp_cases(train_images[chosen], seeded, transform), validation, test)


def entropy_floor(targets: np.ndarray) -> float:
    """The binary cross-entropy of a perfect model. It is above 0 because targets are grey."""
    grey = targets[(targets > 0) & (targets < 1)].astype(np.float64)
    return float(-(grey * np.log(grey) + (1 - grey) * np.log1p(-grey)).sum() / targets.size)


def _checked_controls(images: np.ndarray, controls: np.ndarray) -> np.ndarray:
    """(N, 4) -> (4, N, 1, 1), so that each control broadcasts over its image."""
    controls = np.asarray(controls, np.float64)
    expect.floats(images=images)
    expect.shape("images", images, "N", 1, "H", "W")
    expect.shape("controls", controls, len(images), 4)
    expect.finite("controls", controls)
    if (controls[:, 1] <= 0).any():
        raise InputError(f"Expected a positive scale, got {controls[:, 1].min():g}.")
    return controls.T[:, :, None, None]


def _offsets_from_centre(images: np.ndarray, size: int | None) -> tuple[np.ndarray, np.ndarray]:
    down, across = (np.linspace((1 - n) / 2, (n - 1) / 2, size or n) for n in images.shape[2:])
    return down[:, None], across


def _turn(u: np.ndarray, v: np.ndarray, degrees: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    cos, sin = np.cos(np.radians(degrees)), np.sin(np.radians(degrees))
    return cos * u - sin * v, sin * u + cos * v


def _sample(images: np.ndarray, down: np.ndarray, across: np.ndarray) -> np.ndarray:
    """Each image's values at these offsets from its centre."""
    n, _, height, width = images.shape
    source_row, source_col = (height - 1) / 2 + down, (width - 1) / 2 + across
    padded = np.pad(images[:, 0], ((0, 0), (1, 1), (1, 1)))
    case, out = np.arange(n)[:, None, None], np.zeros(source_row.shape)
    for row in np.floor(source_row), np.floor(source_row) + 1:
        for col in np.floor(source_col), np.floor(source_col) + 1:
            share = (1 - abs(source_row - row)) * (1 - abs(source_col - col))
            i, j = row.clip(-1, height).astype(int), col.clip(-1, width).astype(int)
            out += share * padded[case, i + 1, j + 1]
    return out.clip(padded.min(), padded.max())[:, None].astype(images.dtype)
