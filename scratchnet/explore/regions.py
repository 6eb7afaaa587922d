"""Regions of a picture: blurring, connected parts and convex outlines."""

from typing import NamedTuple

import numpy as np
from PIL import Image, ImageDraw

DIRECTIONS = 120  # an outline is the points that lie furthest in each of this many directions


def blurred(image: np.ndarray, sigma: float) -> np.ndarray:
    """(..., H, W), each pixel the Gaussian-weighted mean of those around it."""
    kernels = []
    for size in image.shape[-2:]:
        distance = np.arange(size, dtype=np.float32) - np.arange(size, dtype=np.float32)[:, None]
        kernel = np.exp(-0.5 * (distance / sigma) ** 2) * (abs(distance) < 5 * sigma)
        kernels.append(kernel / kernel.sum(axis=1, keepdims=True))
    return kernels[0] @ image @ kernels[1].T


def connected_parts(mask: np.ndarray) -> np.ndarray:
    """A number from 1 for each part of the mask, at each of its pixels, and 0 elsewhere."""
    starts = mask & ~np.pad(mask, ((0, 0), (1, 0)))[:, :-1]
    run = np.cumsum(starts).reshape(mask.shape) * mask  # each stretch within a row
    touching = mask[1:] & mask[:-1] & (starts[1:] | starts[:-1])
    upper, lower = run[:-1][touching], run[1:][touching]
    part = np.arange(run.max() + 1)
    while (part[upper] != part[lower]).any():  # runs that touch take the lower of their numbers
        a, b = part[upper], part[lower]
        np.minimum.at(part, np.maximum(a, b), np.minimum(a, b))
        while (part != part[part]).any():
            part = part[part]
    return np.unique(part, return_inverse=True)[1][run]


class Outline(NamedTuple):
    inside: np.ndarray  # a mask
    squareness: float  # the share of its area that four of its corners span. An ellipse has 0.64


def outline(mask: np.ndarray) -> Outline:
    """The smallest convex shape round a mask."""
    rows = np.flatnonzero(mask.any(axis=1))
    left, right = mask[rows].argmax(axis=1), mask.shape[1] - 1 - mask[rows, ::-1].argmax(axis=1)
    points = np.stack([np.concatenate([left, right]), np.tile(rows, 2)], axis=1)
    angles = (np.arange(DIRECTIONS) + 0.5) * 2 * np.pi / DIRECTIONS
    corners = points[(points @ [np.cos(angles), np.sin(angles)]).argmax(axis=0)]
    canvas = Image.new("1", mask.shape[::-1])
    ImageDraw.Draw(canvas).polygon(corners.ravel().tolist(), fill=1)
    inside = np.asarray(canvas) | mask
    a, b, c, d = corners.reshape(4, -1, 2)  # a quarter turn apart
    areas = abs((c - a)[:, 0] * (d - b)[:, 1] - (c - a)[:, 1] * (d - b)[:, 0]) / 2
    return Outline(inside, float(areas.max() / inside.sum()))
