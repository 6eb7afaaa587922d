"""Mistakes with sliding windows and repeated indices: misplaced, or overwritten."""

import numpy as np

from scratchnet.gradcheck.diagnosis.case import Case
from scratchnet.gradcheck.diagnosis.terms import time_axis
from scratchnet.gradcheck.report import Finding

ADD = "Use += in a loop, and np.add.at for an index array with repeats."


def overwrite(case: Case) -> Finding | None:
    """An entry that feeds several outputs keeps the gradient of just the last or first of them."""
    if not case.only_drops or len(case.subject.values) > 1 or time_axis(case) is not None:
        return None
    read = case.claimed_links.any(axis=0)
    if case.wrong[:, read].any() or (case.links.sum(axis=0) <= 1).all():
        found = _keeps_an_end(case)
    else:  # some outputs are ignored altogether: are they all but one turn of a loop?
        places = zip(np.nonzero(read.reshape(case.y_shape or 1)), case.y_shape, strict=False)
        found = any(n > 1 and set(at) in ({0}, {n - 1}) for at, n in places)
        found = (found and case.links.sum(axis=1).max() > 1) or (
            len(case.y_shape) < 3 and _keeps_an_end(case)
        )
    if not found:
        return None
    return Finding(
        "overwrite",
        f"{case.d} is wrong only where an entry of {case.name} feeds several outputs: it keeps"
        f" one contribution and loses the others. Did you assign with = instead? {ADD}",
    )


def repeated_indices(case: Case) -> Finding | None:
    """An entry that an index array picks several times gets the gradient of just one of them."""
    indices = [leaf.value for leaf in case.subject.leaves if leaf.kind == "integers"]
    if not any(np.unique(index).size < index.size for index in indices) or case.invented.any():
        return None
    reached = case.links.any(axis=1)
    once = (case.claimed_links.sum(axis=1) == 1)[reached].all()
    counts = case.true[case.claimed_links] / case.claimed[case.claimed_links]
    if once and (counts > 0.5).all() and case.close(counts, np.round(counts)):
        return Finding(
            "overwrite",
            f"{case.d} is wrong only where an index is repeated: it keeps one contribution and"
            " loses the others. Even d[index] += g does that. Use np.add.at(d, index, g).",
        )
    return None


def wiped(case: Case) -> Finding | None:
    """As `overwrite`, when the window that comes last also writes its zeros, as in max pooling."""
    pooled = len(case.shape) >= 3 and len(case.y_shape) == len(case.shape)
    if (
        pooled
        and case.only_drops
        and (case.links.sum(axis=0) <= 1).all()
        and case.claimed_links.any()
    ):
        return Finding(
            "overwrite",
            f"{case.d} has lost the gradient of some windows, and is right for the others. Where"
            f" windows overlap, does a later one write over an earlier one? {ADD}",
        )
    return None


def last_step_only(case: Case) -> Finding | None:
    """A weight that is used at every step keeps the gradient of one step."""
    sequences = [
        (variable, axis)
        for variable in case.subject.variables
        if len(variable.shape) >= max(2, len(case.shape))
        and not case.jacobians.failed[variable.part].any()
        for axis in (0, 1)
    ]
    for variable, axis in sequences:
        inputs = case.point.x[variable.part].reshape(variable.shape)
        for step in 0, -1:
            if _spanned(case, np.take(inputs, step, axis)) or _right_at(case, inputs, axis, step):
                return Finding(
                    "overwrite",
                    f"{case.d} holds the contribution of a single step along axis {axis} of"
                    f" {variable.name}, though {case.name} is used at every step. Did you assign"
                    " with = inside the loop, instead of adding with +=?",
                )
    return None


def shifted(case: Case) -> Finding | None:
    """Each output's gradient is the right patch, put down at another place."""
    if not (case.claimed_links & ~case.links).any():
        return None
    moves = _moves(case, case.claimed.T, case.true.T, case.shape)
    if moves is None:
        if len(case.y_shape) < 3 or _moves(case, case.claimed, case.true, case.y_shape) is None:
            return None
        return Finding(
            "position",
            f"{case.d} weights a patch of dout rightly, but takes the patch from the wrong place."
            " Did you forget the stride or the padding?",
        )
    if (moves == moves[0]).all():
        return Finding(
            "position",
            f"{case.d} is the true gradient moved by {tuple(moves[0].tolist())} along its axes."
            " Did you forget the padding, or cut it off on the wrong side?",
        )
    return Finding(
        "position",
        f"{case.d} has the right values for each output, but in the wrong place, so that they"
        " crowd towards one corner. Did you forget the stride? Window i starts at i * stride.",
    )


def wrong_windows(case: Case) -> Finding | None:
    """A kernel's gradient is made of the input's pixels, but of the wrong ones."""
    if case.only_drops or not case.shape:
        return None
    claimed, true = (
        case.distinct(a[np.abs(a) > case.tolerance]) for a in (case.claimed, case.true)
    )
    for name, image in case.arrays.items():
        pixels = min(claimed.size, true.size) > 3 and image.size > case.x.size / max(
            case.shape[:1] or [1]
        )
        if not (pixels and case.among(claimed, image).all() and case.among(true, image).all()):
            continue
        # In a convolution, one pixel is seen through several entries of the kernel.
        seen_by = [(np.abs(case.true - v) <= case.precision * abs(v)).any(axis=1) for v in true]
        if image.ndim == len(case.y_shape) and image.ndim != 2 and max(map(np.sum, seen_by)) > 1:
            return Finding(
                "position",
                f"{case.d} multiplies dout by entries of {name}, as it should, but by the wrong"
                " ones. Do backward's windows have the same stride and padding as forward's?",
            )
    return None


def misplaced(case: Case) -> Finding | None:
    """The slopes are the kernel's own entries, but some land outside their window."""
    claimed = case.distinct(case.claimed[case.claimed_links])
    images = min(len(case.shape), len(case.y_shape)) >= 3 and case.invented.any()
    if images and claimed.size > 2 and case.among(claimed, case.true).all():
        return Finding(
            "position",
            f"{case.d} is made of the right slopes, but some land on entries of {case.name} that"
            " the output never saw. Compare backward's windows with forward's: stride, padding"
            " and spacing.",
        )
    return None


def borders(case: Case) -> Finding | None:
    """The inside of the image is right."""
    if len(case.y_shape) < 3:
        return None
    for owner, wrong in (
        (case.name, case.wrong_entries.reshape(case.shape)),
        ("the output", case.wrong_outputs.reshape(case.y_shape)),
    ):
        spatial = wrong.shape[2:]
        if not spatial or min(spatial) < 3 or wrong.ndim != len(case.y_shape):
            continue
        inside = wrong[(slice(None),) * 2 + (slice(1, -1),) * len(spatial)]
        anywhere = wrong.any(axis=(0, 1))
        edges = [np.take(anywhere, end, axis) for axis in range(len(spatial)) for end in (0, -1)]
        if not inside.any() and any(edge.all() for edge in edges):
            return Finding(
                "position",
                f"{case.d} is wrong only for the border of {owner}. Check the padding, and the"
                " first and last window of each loop.",
            )
    return None


def _keeps_an_end(case: Case) -> bool:
    """Whether every entry keeps the first of the outputs that it reaches, or every one the last."""
    kept, links = (a[case.links.any(axis=1)] for a in (case.claimed_links, case.links))
    rows, orders = np.arange(len(links)), (slice(None), slice(None, None, -1))
    return any(kept[:, order][rows, links[:, order].argmax(axis=1)].all() for order in orders)


def _moves(
    case: Case, claimed: np.ndarray, true: np.ndarray, shape: tuple[int, ...]
) -> np.ndarray | None:
    """How far each row, seen as an array of `shape`, has moved, if all have moved one way."""
    floor = case.precision * np.abs(true).max()
    shifts = []
    for yours, right in zip(claimed, true, strict=True):
        if shape and min(np.abs(yours).max(), np.abs(right).max()) > floor:
            shifts.append(_shift(case, yours.reshape(shape), right.reshape(shape)))
            if shifts[-1] is None:
                return None
    moves = np.array(shifts)
    if not moves.any() or (len(shape) > 2 and moves[:, 0].any()):
        return None
    return moves if ((moves >= 0).all(axis=0) | (moves <= 0).all(axis=0)).all() else None


def _shift(case: Case, claimed: np.ndarray, true: np.ndarray) -> tuple[int, ...] | None:
    """The move that takes `true` to `claimed`. Either may have lost a part beyond the edge."""
    margin = case.precision * np.abs(true).max()
    tried = []
    for source, target, sign in (true, claimed, 1), (claimed, true, -1):
        for start in np.argwhere(np.abs(source) > margin)[[0, -1]]:
            ends = np.argwhere(np.abs(target - source[tuple(start)]) <= margin)
            tried += [tuple((sign * (end - start)).tolist()) for end in ends[:9]]
    for shift in sorted(set(tried), key=lambda s: np.abs(s).sum()):
        there = tuple(
            slice(max(s, 0), n + min(s, 0)) for s, n in zip(shift, true.shape, strict=True)
        )
        here = tuple(
            slice(max(-s, 0), n + min(-s, 0)) for s, n in zip(shift, true.shape, strict=True)
        )
        if np.abs(claimed[there] - true[here]).max() <= margin:
            return shift
    return None


def _spanned(case: Case, inputs: np.ndarray) -> bool:
    """Whether the gradient of a matrix is built from these input vectors alone."""
    vectors = inputs.reshape(-1, inputs.shape[-1])
    if len(case.shape) != 2 or len(vectors) >= vectors.shape[1]:
        return False
    onto = np.linalg.pinv(vectors) @ vectors
    claimed, true = ((a @ case.subject.dy).reshape(case.shape) for a in (case.claimed, case.true))
    return any(
        len(c) == len(onto) and case.close(onto @ c, c) and not case.close(onto @ t, t)
        for c, t in [(claimed, true), (claimed.T, true.T)]
    )


def _right_at(case: Case, inputs: np.ndarray, axis: int, step: int) -> bool:
    """Whether the slopes of one step's outputs are right, and those of no other step."""
    if len(case.y_shape) != inputs.ndim or case.y_shape[:2] != inputs.shape[:2] or inputs.ndim > 3:
        return False
    wrong = np.moveaxis(case.wrong_outputs.reshape(case.y_shape), axis, 0)
    wrong_steps = np.asarray(wrong.reshape(len(wrong), -1).any(axis=1))
    return bool(len(wrong) > 2 and not wrong_steps[step] and wrong_steps.sum() == len(wrong) - 1)
