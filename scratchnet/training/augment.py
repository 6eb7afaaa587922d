"""Small random changes to photographs that leave their class as it is."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view


def flip_and_shift(images: np.ndarray, rng: np.random.Generator, most: int) -> np.ndarray:
    """Mirror half of the images (N, C, H, W), and move each by up to `most` pixels on both axes."""
    n = len(images)
    flipped = np.where(rng.random((n, 1, 1, 1)) < 0.5, images[..., ::-1], images)
    padded = np.pad(flipped, ((0, 0), (0, 0), (most, most), (most, most)), mode="reflect")
    top, left = rng.integers(2 * most + 1, size=(2, n))
    crops = sliding_window_view(padded, images.shape[2:], axis=(2, 3))
    return crops[np.arange(n), :, top, left]
