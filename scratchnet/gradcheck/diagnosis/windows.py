"""Mistakes with loops, windows and repeated indices: misplaced, or overwritten."""

from collections.abc import Iterator
from itertools import product

import numpy as np

from scratchnet.gradcheck.diagnosis.case import Case, Cause, subsets

ADD = "Use += in a loop, and np.add.at for an index array with repeats."
STRIDES, OFFSETS = (1, 2, 3), (1, -1, 2, -2)  # those that are tried
MOST_PLACES = 400  # pairs of an entry and an output along one axis; `_moved` squares this


def overwritten(case: Case) -> Iterator[Cause]:
    """A loop over some axes of the output assigns, so an entry keeps only its last turn."""
    if len(case.subject.values) > 1 or (case.wrong & case.claimed_links).any():
        return
    places = np.indices(case.y_shape).reshape(len(case.y_shape), case.y.size)
    message = (
        f"{case.d} keeps one contribution to each entry and loses the others, as = does. {ADD}"
    )
    # A recurrence that passes nothing back keeps the first turn too, but spoils every gradient.
    alone = case.jacobians.failed.sum() == case.jacobians.failed[case.variable.part].sum()
    may_run_backwards = alone and case.x.size != case.y.size
    for axes in subsets(len(case.y_shape)):
        turn = np.ravel_multi_index(tuple(places[list(axes)]), [case.y_shape[k] for k in axes]) + 1
        for turns in [turn, turn.max() + 1 - turn] if may_run_backwards else [turn]:
            for last in (case.links * turns).max(axis=1, keepdims=True), turns.max():
                yield Cause("overwrite", message, case.true * (turns == last))


def wiped(case: Case) -> Iterator[Cause]:
    """In max pooling, a window writes its zeros over the ones before it."""
    one_winner_each = (case.links.sum(axis=0) <= 1).all()
    if not one_winner_each or case.y.size >= case.x.size:
        return
    index = np.indices(case.shape + case.y_shape, sparse=True)
    for pairs in _spatial_axes(case):
        for stride in STRIDES:
            kept = case.tensor(case.true)
            for a, b in pairs:
                kept = kept * (index[b] == np.minimum(index[a] // stride, index[b].max()))
            message = f"Where windows overlap, {case.d} keeps only the last one's gradient. {ADD}"
            yield Cause("overwrite", message, kept.reshape(case.true.shape))


def counted_once(case: Case) -> Iterator[Cause]:
    """An entry that is used several times gets the gradient of one use."""
    if not case.shape or (case.links.any(axis=1) != case.claimed_links.any(axis=1)).any():
        return
    # In a table that is indexed, some rows are never used.
    indices = [leaf.value for leaf in case.subject.leaves if leaf.kind == "integers"]
    repeats = any(np.unique(index).size < index.size for index in indices)
    if (case.claimed_links.sum(axis=1) > 1).any() or not (repeats or case.y.size == 1):
        return
    uses = np.where(case.claimed_links, np.round(case.true / case.claimed), 1)
    rows = uses.max(axis=1).reshape(case.shape[0], -1)
    whole_rows = rows.shape[1] > 1 and not np.ptp(rows, axis=1).any() and np.ptp(rows) > 0
    if uses.min() >= 1 and (repeats or whole_rows):
        yield Cause(
            "overwrite",
            f"{case.d} has the gradient of just one use where an entry of {case.name} is used"
            " several times. Even d[index] += g does that: use np.add.at(d, index, g).",
            case.claimed_links * case.true / uses,
        )


def one_step(case: Case) -> Iterator[Cause]:
    """The gradient of a matrix that is used at every step is built from one step's inputs."""
    if len(case.shape) != 2:
        return
    steps = [(name, array) for name, array in case.arrays.items() if array.ndim == 2]
    for name, array in case.arrays.items():
        for axis, end in product(range(min(array.ndim - 1, 2)), (0, -1)):
            steps.append((f"one step along axis {axis} of {name}", np.take(array, end, axis)))
    for (name, inputs), side in product(steps, (0, 1)):
        vectors = inputs.reshape(-1, inputs.shape[-1])
        if case.shape[side] == vectors.shape[1] > len(vectors):
            onto = np.linalg.pinv(vectors) @ vectors
            claimed, true = (
                np.tensordot(onto, case.tensor(slopes), (1, side))
                .swapaxes(0, side)
                .reshape(slopes.shape)
                for slopes in (case.claimed, case.true)
            )
            if (np.abs(true - case.true) > case.allowed).any():
                message = (
                    f"{case.d} is built from {name} alone, though {case.name} meets other inputs"
                    " too. Does a loop assign with = where it needs +=?"
                )
                yield Cause(
                    "overwrite", message, claimed, case.wrong.sum() * len(vectors) / len(onto)
                )


def misplaced_windows(case: Case) -> Iterator[Cause]:
    """With windows, a slope depends only on a * (entry's place) + b * (output's place)."""
    for pairs in _spatial_axes(case):
        for sign in -1, 1:  # an image's gradient, and a kernel's
            for stride in STRIDES:
                for true in dict.fromkeys([(1, sign * stride), (stride, sign)]):
                    if stride > 1:
                        yield Cause(
                            "position",
                            f"{case.d} places its windows 1 apart, but forward's step is {stride}."
                            " Window i starts at i * stride.",
                            _moved(case, pairs, true, (1, sign, 0)),
                        )
                    for offset in OFFSETS:
                        yield Cause(
                            "position",
                            f"{case.d} has its windows moved by {abs(offset)}. Is the padding"
                            " forgotten, or cut off on the wrong side?",
                            _moved(case, pairs, true, (*true, offset)),
                        )


def _moved(
    case: Case, pairs: list[tuple[int, int]], true: tuple[int, int], used: tuple[int, int, int]
) -> np.ndarray:
    """The slopes of a backward pass that works out places with `used`, instead of `true`."""
    slopes = case.tensor(case.true)
    for pair in pairs:
        slopes = np.moveaxis(slopes, pair, (0, 1))
        entry, output = np.indices(slopes.shape[:2]).reshape(2, -1)
        wanted = used[0] * entry + used[1] * output + used[2]
        same = wanted[:, None] == true[0] * entry + true[1] * output
        source = np.where(same, np.abs(output[:, None] - output), np.inf).argmin(axis=1)
        moved = slopes[entry[source], output[source]]
        moved[~same.any(axis=1)] = 0
        slopes = np.moveaxis(moved.reshape(slopes.shape), (0, 1), pair)
    return slopes.reshape(case.true.shape)


def _spatial_axes(case: Case) -> list[list[tuple[int, int]]]:
    """Which axes of the Jacobian may be the height and width of the array and of the output."""
    n = len(case.shape)
    if not n or n != len(case.y_shape):
        return []
    choices = [[(n - 1, 2 * n - 1)], [(n - 2, 2 * n - 2), (n - 1, 2 * n - 1)]][:n]
    if n == 4:  # channels last: an image, and a kernel
        choices += [[(1, 5), (2, 6)], [(0, 5), (1, 6)]]
    shape = case.shape + case.y_shape
    return [pairs for pairs in choices if all(shape[a] * shape[b] <= MOST_PLACES for a, b in pairs)]
