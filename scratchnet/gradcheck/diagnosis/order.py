"""Mistakes that put the right numbers in the wrong order."""

import numpy as np

from scratchnet.gradcheck.diagnosis.case import Case, rearrangements
from scratchnet.gradcheck.report import Finding
from scratchnet.gradcheck.words import gradient_name


def swapped(case: Case) -> Finding | None:
    """This gradient belongs to another argument."""
    for other in case.subject.variables:
        # If the other one is right, this may be a copy of it that lacks a sign or a factor.
        candidate = other != case.variable and case.jacobians.failed[other.part].any()
        if (
            candidate
            and other.size == case.x.size
            and case.fits(case.slopes_of(other, case.claimed))
        ):
            return out_of_order(case.name, other.name)
    return None


def out_of_order(name: str, other: str) -> Finding:
    return Finding(
        "rearranged",
        f"What backward returns as {gradient_name(name)} is the true gradient of {other}. Return"
        " the gradients in the order of forward's arguments.",
    )


def permuted(case: Case) -> Finding | None:
    """The gradient, or the upstream gradient, is transposed, flipped or shuffled."""
    dy = case.subject.dy
    claimed, true = case.claimed @ dy, case.true @ dy
    for how, moved in rearrangements(true.reshape(case.shape)):
        if case.close(claimed, moved.ravel()):
            return Finding("rearranged", f"{case.d} is the true gradient {how}.")
    for how, moved in rearrangements(dy.reshape(case.y_shape)):
        if case.close(claimed, case.true @ moved.ravel()):
            return Finding("rearranged", f"{case.d} is the gradient for dout {how}, not for dout.")
    if case.x.size == case.y.size and case.close(case.claimed, case.true.T):
        return Finding(
            "rearranged",
            f"{case.d} applies the function's own linear map to dout, where backward needs the"
            " transpose of that map. Is a .T missing, or a permutation not inverted?",
        )
    return None


def shuffled(case: Case) -> Finding | None:
    """The same, in an order that has no name."""
    dy, dx = case.subject.dy, case.subject.rng.standard_normal(case.x.size)
    for what, claimed, true in (
        ("has the right values in the wrong places", case.claimed @ dy, case.true @ dy),
        ("reads the entries of dout in the wrong order", dx @ case.claimed, dx @ case.true),
    ):
        if case.close(np.sort(claimed), np.sort(true)) and not case.close(claimed, true):
            return Finding(
                "rearranged",
                f"{case.d} {what}. Did you reshape where you had to transpose, or mix up two"
                " indices? Backward must undo forward's steps, last one first.",
            )
    return None


def other_argument_rearranged(case: Case) -> Finding | None:
    """Backward uses a weight matrix without its transpose, or a kernel the wrong way round."""
    for other in case.others:
        for how, moved in rearrangements(case.arrays[other.name]):
            if case.repaired_at(case.with_values(moved, other)):
                return _uses_rearranged(case, other.name, how)
    ratios = case.distinct(case.ratios)
    for name, array in case.arrays.items():
        if np.array_equal(array, np.round(array)):
            continue  # ratios of whole numbers turn up by themselves
        for how, moved in rearrangements(array):
            pool = (moved / array)[moved != array]
            chance = min(1.0, 4 * pool.size * case.precision)
            found = case.among(ratios, pool).sum()
            # In a recurrence only the slopes that span a single step have these ratios.
            some = case.same_links and found >= 3 + 3 * chance * ratios.size
            if some or (found == ratios.size and chance**found < 1e-3):
                return _uses_rearranged(case, name, how)
    return None


def _uses_rearranged(case: Case, name: str, how: str) -> Finding:
    return Finding(
        "rearranged",
        f"{case.d} would be right if backward used {name} {how}. Write out one entry with its"
        " indices: equal sizes hide this mistake from NumPy.",
    )


def same_slopes(case: Case) -> Finding | None:
    """Backward's slopes are the true ones, but joined to the wrong entries."""
    if case.close(np.sort(case.claimed, axis=None), np.sort(case.true, axis=None)):
        return Finding(
            "rearranged",
            f"{case.d} is made of the right slopes, but they connect the wrong entries of"
            f" {case.name} and of the output. Look for a missing transpose or swapped indices.",
        )
    return None
