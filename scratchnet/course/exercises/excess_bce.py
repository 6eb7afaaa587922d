"""How far a binary cross-entropy is above the least that its targets allow.

The imported `binary_cross_entropy(logits, targets)` returns (the mean loss, dlogits).
"""

import numpy as np

from scratchnet.backend import Array
from scratchnet.ops import binary_cross_entropy


def excess_bce(logits: Array, targets: Array) -> float:
    """logits and targets of the same shape -> one number, which is 0 for a perfect prediction.

    It is the mean binary cross-entropy, less the one that predicting p = targets would have.
    Targets lie from 0 to 1, and many are exactly 0 or 1. Use natural logarithms.
    """
    # SOLUTION
    loss, _ = binary_cross_entropy(logits, targets)
    grey = targets[(targets > 0) & (targets < 1)]  # the others have no entropy
    entropy = -(grey * np.log(grey) + (1 - grey) * np.log(1 - grey)).sum() / targets.size
    return loss - entropy
