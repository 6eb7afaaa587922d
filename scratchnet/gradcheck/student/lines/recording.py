"""Writing down the values that traced code computes, and nudging one of them on the way."""

import sys
from collections import Counter, deque
from collections.abc import Callable, Sequence
from types import FrameType
from typing import Any, NamedTuple

import numpy as np

from scratchnet.gradcheck.student.tracing import TRACER, Listener

Event = tuple[int, int]
"""One value: its site, and how many values that site had given before."""

KEPT = 12  # of a site in a loop, this many of the first values are kept, and as many of the last
SCREENED = 3  # times that edits are evaluated at a site in a loop
LARGEST = 2_000_000  # entries. A larger array is data, and is not written down


class Nudge(NamedTuple):
    """Add `size` times `direction(seed, shape)` to one value, or to all of a site's."""

    site: int
    occurrence: int | None
    size: float
    seed: int = 0


class Edit(NamedTuple):
    """Evaluate `expression` at a site."""

    site: int
    expression: str
    statement: str = ""  # how the statement then reads, if that does not follow from the expression
    reshapes: bool = False  # it may give another shape than the original does


Change = Nudge | list[Edit] | None
"""What to do in a pass. A list of edits is evaluated on the side, and changes nothing."""


class Outcome(NamedTuple):
    """One forward and backward pass."""

    loss: float
    gradients: dict[str, Any]  # what the code claims, by the name of what it is the gradient of
    values: dict[Event, Any]  # in the order of computing: arrays, or a number that stands for each
    visited: Sequence[int] = ()  # sites, whatever their values
    survivors: Sequence[
        int
    ] = ()  # of a list of edits: those that run, and give values of their own


Experiment = Callable[[Change], Outcome]
"""Runs the same pass again. With None, `values` holds the arrays."""


def direction(seed: int, shape: tuple[int, ...]) -> np.ndarray:
    """The same random direction every time."""
    return np.random.default_rng(seed).standard_normal(shape)


def as_floats(value: Any) -> np.ndarray | None:
    """A float, an array of floats or a flat list of floats, as an array. Otherwise None."""
    if isinstance(value, list) and value and all(type(v) in (float, np.float64) for v in value):
        return np.array(value)
    if isinstance(value, float | np.floating | np.ndarray):
        array = np.asarray(value)
        return array if array.dtype.kind == "f" and 0 < array.size <= LARGEST else None
    return None


class Recorder(Listener):
    """With `arrays`, it keeps copies of the values. Without, it keeps the sum of their sizes."""

    def __init__(self, arrays: bool = False, change: Change = None) -> None:
        self.arrays, self.nudge = arrays, change if isinstance(change, Nudge) else None
        self._edits = change if isinstance(change, list) else []
        self._results: list[list[Any]] = [[] for _ in self._edits]
        self._originals: dict[int, list[Any]] = {edit.site: [] for edit in self._edits}
        self.visited: set[int] = set()
        self._counts: Counter[int] = Counter()
        self._first: list[tuple[int, Event, Any]] = []
        self._last: dict[int, deque[tuple[int, Event, Any]]] = {}
        self._clock = 0

    def value(self, site: int, value: Any) -> Any:
        self.visited.add(site)
        if site in self._originals and len(self._originals[site]) < SCREENED:
            self._screen(site, value, sys._getframe(2))
        array = as_floats(value)
        if array is None:
            return value
        if (shift := self._shift(site, array)) is not None:
            value = (array + shift).tolist() if isinstance(value, list) else value + shift[()]
            array = np.asarray(value)
        self.note(site, array)
        return value

    def written(self, site: int, target: Any) -> None:
        if (array := as_floats(target)) is not None:
            if isinstance(target, np.ndarray) and (shift := self._shift(site, array)) is not None:
                target += shift
            self.note(site, array)

    def note(self, site: int, array: np.ndarray) -> None:
        kept = np.array(array, np.float64) if self.arrays else float(np.abs(array).sum())
        entry = self._clock, (site, self._counts[site]), kept
        self._clock += 1
        self._counts[site] += 1
        if self._counts[site] <= KEPT:
            self._first.append(entry)
        else:
            self._last.setdefault(site, deque(maxlen=KEPT)).append(entry)

    def values(self) -> dict[Event, Any]:
        entries = [*self._first, *(entry for last in self._last.values() for entry in last)]
        return {event: kept for _, event, kept in sorted(entries, key=lambda entry: entry[0])}

    def survivors(self) -> list[int]:
        """The places in the list of edits of those that are worth a pass of their own."""
        # Two values may agree at first and differ later, as those of = and += do.
        seen = {(site, *all_): -1 for site, all_ in self._originals.items() if len(all_) < SCREENED}
        for k, (edit, results) in enumerate(zip(self._edits, self._results, strict=True)):
            same = results == self._originals[edit.site]
            if results and None not in results and (edit.reshapes or not same):
                seen.setdefault(
                    (edit.site, *results, *[k] * (same and len(results) == SCREENED)), k
                )
        return [k for k in seen.values() if k >= 0]

    def _screen(self, site: int, value: Any, frame: FrameType) -> None:
        self._originals[site].append(original := _digest(value))
        names = {"np": np, **frame.f_globals, **frame.f_locals}
        with TRACER.heard_by(None):
            for edit, results in zip(self._edits, self._results, strict=True):
                if edit.site == site and None not in results:
                    try:
                        result = _digest(eval(edit.expression, names))
                    except Exception:
                        result = None
                    fits = edit.reshapes or (result and original and result[0] == original[0])
                    results.append(result if fits else None)

    def _shift(self, site: int, array: np.ndarray) -> np.ndarray | None:
        nudge = self.nudge
        if nudge is None or nudge.site != site:
            return None
        if nudge.occurrence not in (None, self._counts[site]):
            return None
        return nudge.size * direction(nudge.seed, array.shape)


def _digest(value: Any) -> tuple[tuple[int, ...], int] | None:
    """The shape and a hash of finite numbers, and None for anything else."""
    if not isinstance(value, np.ndarray | np.generic | float | int):
        return None
    array = np.asarray(value)
    usable = array.dtype.kind in "fiub" and np.isfinite(array).all()
    return (array.shape, hash(array.astype(np.float64).tobytes())) if usable else None
