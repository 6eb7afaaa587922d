"""Mistakes with axes: a gradient of the wrong shape, or a sum along the wrong axis."""

from collections.abc import Iterator
from itertools import permutations

import numpy as np

from scratchnet.gradcheck.diagnosis.case import Case, Cause, subsets
from scratchnet.gradcheck.words import axes_in_words


def wrong_axis(case: Case) -> Iterator[Cause]:
    """An array is broadcast, and its gradient is summed along another axis of the same length."""
    if (case.links.sum(axis=0) <= 1).all():
        terms = (case.true.sum(axis=0) * case.dy).reshape(case.y_shape)
        for axes in subsets(terms.ndim):
            if (total := terms.sum(axis=axes)).size == case.x.size:
                yield Cause(
                    "shape",
                    f"{case.d} is summed over {axes_in_words(axes)}, and has the right shape only"
                    f" by chance. Sum over the axes along which {case.name} was broadcast.",
                    total.ravel(),
                )


def reshaped(case: Case, gradient: np.ndarray) -> Iterator[Cause]:
    """What would mend a gradient that has the wrong shape."""
    for repair, mended in _repairs(gradient, case.shape):
        if mended.size == case.x.size:
            yield Cause("shape", repair, mended.ravel(), mends=True)


def _repairs(gradient: np.ndarray, shape: tuple[int, ...]) -> Iterator[tuple[str, np.ndarray]]:
    yield "The values are right: reshape it, or check keepdims.", gradient
    if gradient.ndim == len(shape) <= 5:
        for order in permutations(range(gradient.ndim)):
            how = "Transposed" if gradient.ndim == 2 else f"With its axes in the order {order}"
            yield f"{how} it would be right.", gradient.transpose(order)
        margins = [
            max(have - want, 0) // 2 for have, want in zip(gradient.shape, shape, strict=True)
        ]
        inside = tuple(slice(m, m + n) for m, n in zip(margins, shape, strict=True))
        yield "Its middle is right: cut the padding off again.", gradient[inside]
    for axes in subsets(gradient.ndim):
        yield f"Summed over {axes_in_words(axes)} it would be right.", gradient.sum(axis=axes)
    for axes in subsets(len(shape)):
        kept = [1 if k in axes else n for k, n in enumerate(shape)]
        if np.prod(kept) == gradient.size:
            copies = np.broadcast_to(gradient.reshape(kept), shape)
            yield f"Repeated along {axes_in_words(axes)} it would be right.", copies
