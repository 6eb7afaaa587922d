"""The loss for yes-or-no outputs, computed from logits. You may use the imported sigmoid."""

import numpy as np

from scratchnet.backend import Array
from scratchnet.ops import sigmoid_forward


def binary_cross_entropy(logits: Array, targets: Array) -> tuple[float, Array]:
    """logits and targets of the same shape -> (loss, dlogits).

    With p = sigmoid(logits), the loss is the mean of -t log(p) - (1 - t) log(1 - p) over every
    entry. A target t may be anything from 0 to 1. The loss must be right for logits as far out
    as -800 and 800, where p rounds to 0 or 1.
    """
    # SOLUTION
    losses = np.maximum(logits, 0) + np.log1p(np.exp(-np.abs(logits))) - targets * logits
    p, _ = sigmoid_forward(logits)
    return losses.mean(), (p - targets) / logits.size
