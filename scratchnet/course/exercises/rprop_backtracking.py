"""One step of classic RProp, which takes back the move that made a gradient's sign flip.

The imported `rprop_step(w, dw, size, sign)` is a right answer to the exercise of that name.
"""

import numpy as np

from scratchnet.backend import Array
from scratchnet.course.given import rprop_step


def rprop_backtracking(
    w: Array, dw: Array, size: Array, sign: Array, previous: Array
) -> tuple[Array, Array, Array, Array]:
    """Five arrays of one shape -> the new (w, size, sign, previous).

    `previous` holds the weights as they were before the last step. A weight whose sign has flipped
    returns there. All else is as in `rprop_step`. The new `previous` is for the next call: it
    holds every weight as it was before this step.
    """
    # SOLUTION
    flipped = np.sign(dw) * sign < 0
    moved, size, sign = rprop_step(w, dw, size, sign)
    return np.where(flipped, previous, moved), size, sign, w
