"""The warp task: given a digit and four controls, draw it rotated, scaled and shifted."""

from typing import NamedTuple

import numpy as np

from scratchnet import expect
from scratchnet.errors import InputError

CONTROL_NAMES = ("angle", "scale", "shift x", "shift y")
CONTROL_LOW = np.array([-45.0, 0.75, -3.0, -3.0])  # degrees, a factor, pixels, pixels
CONTROL_HIGH = np.array([45.0, 1.25, 3.0, 3.0])


class WarpCases(NamedTuple):
    """Each case is one image with one fixed control vector."""

    images: np.ndarray  # (N, 1, H, W)
    controls: np.ndarray  # (N, 4)
    targets: np.ndarray  # (N, 1, H, W)


class WarpTask(NamedTuple):
    train: WarpCases
    validation: WarpCases
    test: WarpCases


def warp(images: np.ndarray, controls: np.ndarray) -> np.ndarray:
    """The exact answer: images (N, 1, H, W) sampled bilinearly, with zeros outside.

    A positive angle turns the image anticlockwise; positive shifts move it right and down.
    """
    controls = np.asarray(controls, np.float64)
    expect.floats(images=images)
    expect.shape("images", images, "N", 1, "H", "W")
    expect.shape("controls", controls, len(images), 4)
    expect.finite("controls", controls)
    if (controls[:, 1] <= 0).any():
        raise InputError(f"Expected a positive scale, got {controls[:, 1].min():g}.")
    n, _, height, width = images.shape
    degrees, scale, shift_x, shift_y = controls.T[:, :, None, None]
    cos, sin = np.cos(np.radians(degrees)), np.sin(np.radians(degrees))
    centre_row, centre_col = (height - 1) / 2, (width - 1) / 2
    u = np.arange(width) - centre_col - shift_x
    v = np.arange(height)[:, None] - centre_row - shift_y
    source_col = centre_col + (cos * u - sin * v) / scale
    source_row = centre_row + (sin * u + cos * v) / scale

    padded = np.pad(images[:, 0], ((0, 0), (1, 1), (1, 1)))
    case, out = np.arange(n)[:, None, None], np.zeros((n, height, width))
    for row in np.floor(source_row), np.floor(source_row) + 1:
        for col in np.floor(source_col), np.floor(source_col) + 1:
            share = (1 - abs(source_row - row)) * (1 - abs(source_col - col))
            i, j = row.clip(-1, height).astype(int), col.clip(-1, width).astype(int)
            out += share * padded[case, i + 1, j + 1]
    return out.clip(padded.min(), padded.max())[:, None].astype(images.dtype)


def warp_cases(images: np.ndarray, rng: np.random.Generator | int) -> WarpCases:
    """Give each image one random control vector, and its target."""
    draws = np.random.default_rng(rng).uniform(CONTROL_LOW, CONTROL_HIGH, (len(images), 4))
    controls = draws.astype(images.dtype)
    return WarpCases(images, controls, warp(images, controls))


def warp_task(
    train_images: np.ndarray,
    test_images: np.ndarray,
    seed: int = 0,
    cases: int = 96,
    validation_cases: int = 32,
    test_cases: int = 200,
) -> WarpTask:
    """Three sets of cases with no image in common.

    The seed chooses the training cases. The other two sets are the same for every seed, so that
    runs can be compared.
    """
    expect.counts(cases=cases, validation_cases=validation_cases, test_cases=test_cases)
    if len(train_images) < cases + validation_cases:
        raise InputError(
            f"The warp task needs {cases} training and {validation_cases} validation images,"
            f" but the data has only {len(train_images)} outside its test set."
        )
    fixed, seeded = np.random.default_rng(0), np.random.default_rng([1, seed])
    test = warp_cases(test_images[fixed.permutation(len(test_images))[:test_cases]], fixed)
    held_out, rest = np.split(fixed.permutation(len(train_images)), [validation_cases])
    validation = warp_cases(train_images[held_out], fixed)
    train = warp_cases(train_images[seeded.permutation(rest)[:cases]], seeded)
    return WarpTask(train, validation, test)


def entropy_floor(targets: np.ndarray) -> float:
    """The binary cross-entropy of a perfect model. It is above 0 because targets are grey."""
    grey = targets[(targets > 0) & (targets < 1)].astype(np.float64)
    return float(-(grey * np.log(grey) + (1 - grey) * np.log1p(-grey)).sum() / targets.size)
