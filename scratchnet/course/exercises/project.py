"""The step after every update that keeps a Boolean-structured layer's weights legal."""

import numpy as np

from scratchnet.backend import Array


def project(w: Array) -> Array:
    """w of any shape -> the array nearest to w that has no negative entry."""
    # SOLUTION
    return np.maximum(w, 0)
