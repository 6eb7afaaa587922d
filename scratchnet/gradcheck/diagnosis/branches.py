"""Mistakes in a local slope: on one side of a threshold, or taken at the wrong value."""

import math
from collections.abc import Iterator

import numpy as np

from scratchnet.gradcheck.diagnosis.case import Case, Cause, least_squares
from scratchnet.gradcheck.numeric.entrywise import first_step
from scratchnet.gradcheck.words import place

UNLIKELY = 100  # a threshold other than 0 must pick the wrong entries out of this many choices
FEW = 3  # so few entries may lie side by side by chance


def wrong_variable(case: Case) -> Iterator[Cause]:
    """The slope's formula is right, but is given the output for the input, or the reverse."""
    x, curved = case.name, np.unique(np.round(case.true / np.abs(case.true).max(), 3)).size > 3
    if case.y.size != case.x.size or not curved:
        return
    swapped = case.with_values(case.y)
    message = f"{case.d} would be right if {x} were the output: its formula is one for the output."
    yield Cause("wrong_variable", message, case.gradient_at(swapped), mends=True)
    again = case.subject.outputs(swapped[None])[0]
    if np.isfinite(again).all() and not np.allclose(again, case.y, atol=1e-2):  # as for a norm
        point, directions = case.subject.point(swapped), np.eye(swapped.size)[case.variable.part]
        yield Cause(
            "wrong_variable",
            f"{case.d} uses the slope at the output, f'(f({x})), instead of f'({x}). Did you apply"
            " the function again to a value that had been through it already?",
            point.slopes(directions, np.full(case.x.size, first_step(point))).middle,
        )


def skipped_zeros(case: Case) -> Iterator[Cause]:
    """Entries that are zero get no gradient."""
    message = (
        f"{case.d} is 0 where {case.name} is 0, and right elsewhere. An entry that is zero still"
        " has a gradient: raising it would change the output."
    )
    yield Cause("wrong_branch", message, case.true * (case.x != 0)[:, None])


def one_side(case: Case) -> Iterator[Cause]:
    """On one side of a threshold backward has another slope: a multiple, a constant or a line."""
    reach = case.links | case.claimed_links
    for words, side in sides(case):
        x = case.x[:, None] * reach
        for parts in [case.true], [1.0 * reach], [case.true, 1.0 * reach], [x, 1.0 * reach]:
            weights = least_squares(case, parts, case.claimed, side)
            yield Cause(
                "wrong_branch",
                f"{case.d} is wrong only where {words}.{_sample(case)} Check the mask, and the"
                " slope of that branch.",
                np.where(side, np.tensordot(weights, parts, 1), case.true),
                int((np.abs(weights - np.round(weights)) > 1e-4).sum()),
            )


def swapped_sides(case: Case) -> Iterator[Cause]:
    """Backward is right for the negative of its input."""
    message = (
        f"{case.d} has the slope of the other side of 0.{_sample(case)} Is a comparison the wrong"
        " way round?"
    )
    yield Cause("wrong_branch", message, case.gradient_at(case.with_values(-case.x)), mends=True)


def no_mask(case: Case) -> Iterator[Cause]:
    """Backward has slopes where the function is flat, and is right wherever it is not."""
    if not (case.wrong & case.links).any():
        yield Cause(
            "wrong_branch",
            f"{case.d} is right once {case.invented.sum()} of its slopes are set to 0, where the"
            " output does not move. Is the mask of a ReLU, a hinge or dropout left out?",
            (case.claimed * ~case.invented) @ case.dy,
            mends=True,
        )


def sides(case: Case) -> Iterator[tuple[str, np.ndarray]]:
    """Each way to tell the wrong slopes from the right ones by thresholds, and its mask."""
    entries, outputs = np.asarray(case.wrong.any(axis=1)), np.asarray(case.wrong.any(axis=0))
    keys = {case.name: case.x}
    for name, other in case.arrays.items():
        if other.shape == case.shape and name not in (case.name, "output"):
            keys[f"{case.name} - {name}"] = case.x - other.ravel()
            keys[f"{case.name} * {name}"] = case.x * other.ravel()
    keys |= {f"|{name}|": np.abs(key) for name, key in keys.items()}
    choices = [(name, key, entries, entries[:, None]) for name, key in keys.items()]
    for name, key, wrong, mask in [*choices, ("the output", case.y, outputs, outputs)]:
        for side, low, high in ("above", ~wrong, wrong), ("below", wrong, ~wrong):
            if wrong.all() or not wrong.any() or key[low].max() >= key[high].min():
                continue
            edge = _roundest(key[low].max(), key[high].min())
            if (edge == 0 and name == case.name) or math.comb(key.size, wrong.sum()) >= UNLIKELY:
                on_it = (key[wrong] == edge).any()
                yield f"{name} is " + (f"{edge:g} or {side}" if on_it else f"{side} {edge:g}"), mask
    for words, inside in ("is", entries), ("is not", ~entries):
        if FEW < inside.sum() < inside.size - FEW:
            start, end = case.x[inside].min(), case.x[inside].max()
            if np.array_equal(inside, (start <= case.x) & (case.x <= end)):
                yield f"{case.name} {words} between {start:.2g} and {end:.2g}", entries[:, None]


def _roundest(low: float, high: float) -> float:
    """The simplest number from low to high."""
    edges = (round((low + high) / 2, digits) + 0.0 for digits in range(-6, 13))
    return next((edge for edge in edges if low <= edge <= high), low)


def _sample(case: Case) -> str:
    entry = case.worst // case.y.size
    claimed, true = case.claimed.flat[case.worst], (case.links * case.true).flat[case.worst]
    return (
        f" At {place(case.name, case.shape, entry)} = {case.x[entry]:.3g} your slope is"
        f" {claimed + 0.0:.3g} and the true one is {true + 0.0:.3g}."
    )
