"""The loss for choosing one class out of K, computed from logits."""

import numpy as np

from scratchnet.backend import Array


def softmax_cross_entropy(logits: Array, labels: Array) -> tuple[float, Array]:
    """logits (N, K), whole-number labels (N,) -> (loss, dlogits (N, K)).

    With p = softmax(logits), the loss is the mean of -log p[n, labels[n]] over the N cases. It
    must be right for logits as far out as -1000 and 1000, where p can round to 0.
    """
    # SOLUTION
    cases = np.arange(len(logits))
    z = logits - logits.max(axis=1, keepdims=True)
    log_p = z - np.log(np.exp(z).sum(axis=1, keepdims=True))
    dlogits = np.exp(log_p)
    dlogits[cases, labels] -= 1
    return -log_p[cases, labels].mean(), dlogits / len(logits)
