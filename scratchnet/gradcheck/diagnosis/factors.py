"""Mistakes that multiply the gradient by something."""

import math
from collections.abc import Iterator
from itertools import combinations

import numpy as np

from scratchnet.gradcheck.diagnosis.case import Case
from scratchnet.gradcheck.numeric.subject import Subject, Variable
from scratchnet.gradcheck.report import Finding
from scratchnet.gradcheck.words import fraction, gradient_name


def constant_factor(case: Case) -> Finding | None:
    """One ratio everywhere, and at other inputs too."""
    if not (case.links & case.claimed_links).any():
        return None
    weights = (case.true / case.tolerance**2)[case.links]  # least squares
    ratio = float(weights @ case.claimed[case.links] / (weights @ case.true[case.links]))
    if not case.fits(ratio * case.true, ratio):
        return None
    for name, value in case.arrays.items():
        if value.size == 1 and (how := _role(case, np.array([ratio]), value)) and ratio != -1:
            return _factor_finding(case, name, how)
    if abs(ratio - 1) < 0.02:
        return None  # a detail, which `small_mismatch` describes
    other = case.subject.nudged(np.ones(case.point.x.size))
    if (
        other is not None
        and abs(case.ratio_at(other, case.precision) / ratio - 1) > 10 * case.precision
    ):
        return None
    centred = np.abs(case.true.sum(axis=0)).max() < 1e-3 * np.abs(case.true).max()
    linear = case.close(case.x @ case.true, case.y) and not centred  # dropout has no N - 1
    for count, meaning in _counts(case.subject, case.variable):
        if count > 2 and not linear and abs(min(ratio, 1 / ratio) * count / (count - 1) - 1) < 1e-4:
            return Finding(
                "small_mismatch",
                f"{case.d} is {ratio:.4g} times the true gradient, which is the ratio between"
                f" {count} and {count - 1}, and {meaning}. Does one pass divide by N and the other"
                " by N - 1?",
            )
    return explain_ratio(case.subject, case.variable, ratio)


def explain_ratio(subject: Subject, variable: Variable, ratio: float) -> Finding:
    """Say what a constant factor probably comes from."""
    name, size = gradient_name(variable.name), abs(ratio)
    if math.isclose(ratio, -1, rel_tol=1e-3):
        message = f"{name} has the right size but the wrong sign everywhere. Is a minus sign lost?"
        return Finding("constant_factor", message)
    amount = fraction(ratio)
    start = f"{name} is {amount} {'of' if amount.startswith('1/') else 'times'} the true gradient"
    sign = " The sign is wrong too." if ratio < 0 else ""
    two = " Or is it the 2 that comes from a square?" if round(max(size, 1 / size), 3) == 2 else ""
    for count, meaning in _counts(subject, variable):
        if math.isclose(size, 1 / count, rel_tol=1e-3):
            question = "Did you take the mean instead of the sum?"
        elif math.isclose(size, count, rel_tol=1e-3):
            question = f"If forward takes a mean, backward must divide by {count} too."
        elif math.isclose(max(size, 1 / size), math.sqrt(count), rel_tol=1e-3) and not two:
            question = f"Is a factor sqrt({count}) in one pass but not in the other?"
        else:
            continue
        return Finding("constant_factor", f"{start}, and {meaning}. {question}{two}{sign}")
    question = "Does forward multiply or divide by a constant that backward leaves out?"
    return Finding("constant_factor", f"{start} everywhere. {question}{two}{sign}")


def entry_by_entry_factor(case: Case) -> Finding | None:
    """An argument of the same shape is left out, such as labels of 1 and -1."""
    for name, values in case.arrays.items():
        factor = values.reshape(-1, 1)
        if (
            values.shape == case.shape
            and factor.all()
            and case.fits(case.true / factor, 1 / factor)
        ):
            return _factor_finding(case, name, "divided by")
    return None


def known_factor(case: Case) -> Finding | None:
    """The ratios are the entries of another argument, or of the output."""
    ratios = case.distinct(case.ratios)
    if ratios.size < 2 or not case.same_links:
        return None
    y = case.y
    slopes = {"1 - out": 1 - y, "1 - out**2": 1 - y**2, "out * (1 - out)": y * (1 - y)}
    for name, values in (case.arrays | {case.name: case.x, "out": y} | slopes).items():
        if how := _role(case, ratios, values):
            return _factor_finding(case, name, how)
    return None


def some_factor(case: Case) -> Finding | None:
    """Whole rows or columns of the Jacobian are scaled, by something that is not an argument."""
    if not case.ratios.size or not case.same_links:
        return None
    table = np.ma.masked_array(case.claimed / case.true, ~case.sharp)
    for axis, shape, owner in (1, case.shape, case.name), (0, case.y_shape, "the output"):
        ratios = table.mean(axis=axis, keepdims=True).filled(np.nan)
        known = np.isfinite(ratios)
        if not case.fits(np.where(known, ratios * case.true, case.claimed), np.nan_to_num(ratios)):
            continue
        grid = np.ma.masked_invalid(ratios.reshape(shape))
        along = [
            k
            for k in range(grid.ndim)
            if grid.count(axis=k).max() > 1
            and np.ma.max(np.ma.ptp(grid, axis=k) / abs(grid).max(axis=k)) < 2 * case.precision
        ]
        if along:
            pattern = f"is constant along axis {along[0]} of {owner}"
        elif np.median(case.sharp.sum(axis=axis)[known.ravel()]) > 1:
            pattern = f"has one value for each entry of {owner}"
        else:
            continue
        return Finding(
            "missing_factor",
            f"{case.d} is off by a factor from {grid.min():.3g} to {grid.max():.3g}, which"
            f" {pattern}. Is one link of the chain rule left out, such as a scale, a division by"
            " a norm, or the slope of an activation?",
        )
    return None


def no_factor(case: Case) -> Finding | None:
    """Backward only copies or adds up dout, where it should weight it."""
    if case.distinct(case.claimed[case.claimed_links]).size != 1 or case.only_drops:
        return None
    if (case.links & ~case.claimed_links).any() or (case.claimed_links.sum(axis=0) > 1).any():
        return None
    return Finding(
        "missing_factor",
        f"{case.d} gives every entry of dout the same weight, but the true slopes run from"
        f" {case.true[case.claimed_links].min():.3g} to {case.true[case.claimed_links].max():.3g}."
        f" What does forward multiply {case.name} by? Backward needs that factor or mask too.",
    )


def factor_in_part(case: Case) -> Finding | None:
    """Some slopes are right and all the others share one ratio."""
    if case.same_links and case.ratios.size > 2 and case.distinct(case.ratios).size == 1:
        return Finding(
            "constant_factor",
            f"Part of {case.d} is right, and the rest is {fraction(case.ratios[0])} times what it"
            " should be. Check the sign and the constant of each term.",
        )
    return None


def _role(case: Case, ratios: np.ndarray, values: np.ndarray) -> str | None:
    # With many values to choose from, a few ratios could be found among them by chance.
    if min(1.0, 4 * values.size * case.precision) ** ratios.size > 1e-2:
        return None
    if case.among(1 / ratios, values).all():
        return "divided by"
    return "multiplied by" if case.among(ratios, values).all() else None


def _factor_finding(case: Case, name: str, how: str) -> Finding:
    question = (
        f"Did you leave the factor {name} out?"
        if how == "divided by"
        else f"Did you multiply by {name} once too often, or forget to divide by it?"
    )
    return Finding("missing_factor", f"{case.d} has the true slopes {how} {name}. {question}")


def _counts(subject: Subject, variable: Variable) -> Iterator[tuple[int, str]]:
    """The sizes that a mean might be taken over, the likeliest first."""
    first = subject.variables[0]
    if len(first.shape) > 1 and first.shape[0] > 1:
        yield first.shape[0], f"your batch has {first.shape[0]} rows"
    uses, rest = divmod(subject.y.size, variable.size)
    if uses > 1 and not rest:
        yield uses, f"the output has {uses} entries for each one of {variable.name}"
    shapes = [(v.name, v.shape) for v in (variable, first)]
    shapes += [("the output", value.shape) for value in subject.values]
    for name, shape in shapes:
        for axes in (c for k in range(len(shape)) for c in combinations(range(len(shape)), k + 1)):
            if (count := math.prod(shape[axis] for axis in axes)) > 1:
                along = f" along axis {axes[0]}" if len(axes) == 1 else f" along axes {axes}"
                yield count, f"{name} has {count} entries{along if len(axes) < len(shape) else ''}"
