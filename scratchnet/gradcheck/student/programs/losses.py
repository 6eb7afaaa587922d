"""What a training step may be minimising.

Any number that the program computes may be its loss. Many programs compute none, but they all
subtract a target from an output, so the usual losses of each such pair are candidates too.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np

Key = tuple[int, str, str]
"""A site; "own", "number", "input" or one of `USUAL`; and which of its values or sides."""

USUAL = {
    "squared": "squared error",
    "binary": "binary cross-entropy",
    "softmax": "cross-entropy",
}
SATURATED = 1 - 1e-4  # a probability this far from its target has lost the digits of its slope
TINY = 1e-300


class Losses:
    """Adds up every candidate over one replay."""

    def __init__(self) -> None:
        self.sums: dict[Key, float] = {}
        self.saturated = False

    def value(self, site: int, array: np.ndarray) -> None:
        """A site's first value, its last (a running total) and their sum (one for each case)."""
        kind, total = "number" if array.size == 1 else "own", float(array.sum())
        self.sums.setdefault((site, kind, "first"), total)
        self.sums[site, kind, "last"] = total
        self._add((site, kind, "all"), total)

    def subtraction(self, site: int, left: Any, right: Any) -> None:
        sides = [_real(left), _real(right)]
        if (
            sides[0] is None
            or sides[1] is None
            or {sides[0].dtype.kind, sides[1].dtype.kind} == {"i"}
        ):
            return
        squared = float(np.square(sides[0] - sides[1]).sum())
        for side, output, target in ("left", sides[0], sides[1]), ("right", sides[1], sides[0]):
            self._add((site, "input", side), float(np.abs(output).sum()))
            self._add((site, "squared", side), squared)
            binary = softmax = np.nan
            if all(a.min() >= 0 and a.max() <= 1 + 1e-9 for a in (output, target)):
                softmax = -float((target * np.log(output + TINY)).sum())
                binary = softmax - float(((1 - target) * np.log(np.abs(1 - output) + TINY)).sum())
                soft = np.ptp(output) > 0 and not np.isin(output, (0, 1)).all()
                self.saturated |= bool(soft and np.abs(output - target).max() > SATURATED)
            self._add((site, "binary", side), binary)
            self._add((site, "softmax", side), softmax)

    def totals(self, variables: Mapping[str, np.ndarray]) -> dict[Key, float]:
        """All candidates. `w - rate * dw` is an update, and no comparison with a target."""
        sizes = {float(np.abs(array).sum()) for array in variables.values() if array.any()}
        updates = {k[0] for k, total in self.sums.items() if k[1] == "input" and total in sizes}
        own = ("own", "number")
        return {k: v for k, v in self.sums.items() if k[1] in own or k[0] not in updates}

    def _add(self, key: Key, amount: float) -> None:
        self.sums[key] = self.sums.get(key, 0.0) + amount


def _real(value: Any) -> np.ndarray | None:
    if not isinstance(value, float | int | list | np.ndarray | np.number):
        return None
    try:
        array = np.asarray(value)
    except ValueError:
        return None
    if array.dtype.kind in "bu":
        return array.astype(np.int64)
    return array if array.dtype.kind in "fi" and array.size else None
