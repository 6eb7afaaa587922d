"""Small pictures that are not digits."""

import numpy as np


def shapes() -> np.ndarray:
    """Ring, frame, cross, arrow, face, stripes, triangle and disc: (8, 1, 28, 28)."""
    fine = (np.arange(28 * 4) + 0.5) / 4 - 14  # drawn four times as large, for smooth edges
    y, x = fine[:, None], fine[None, :]
    radius, square = np.hypot(x, y), np.maximum(abs(x), abs(y))
    eyes, smile = np.hypot(abs(x) - 4, y + 4) < 2, (abs(radius - 7) < 1.2) & (y > 2)
    masks = [
        abs(radius - 7) < 1.3,
        abs(square - 6.5) < 1.2,
        (np.minimum(abs(x), abs(y)) < 1.5) & (square < 9),
        ((abs(x) < 1.3) | ((abs(y + 8 - abs(x)) < 1.8) & (abs(x) < 6))) & (square < 9.5),
        eyes | smile,
        ((y + 7.25) % 6 < 2.5) & (square < 8),
        (y < 6) & (y > 1.8 * abs(x) - 8),
        radius < 7,
    ]
    return np.reshape(masks, (-1, 1, 28, 4, 28, 4)).mean(axis=(3, 5), dtype=np.float32)
