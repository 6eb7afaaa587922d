"""Mistakes that multiply the gradient by something."""

import math
from collections.abc import Iterator

import numpy as np

from scratchnet.gradcheck.diagnosis.case import Case, Cause, least_squares, subsets
from scratchnet.gradcheck.numeric.subject import Subject, Varied
from scratchnet.gradcheck.report import Finding
from scratchnet.gradcheck.words import axes_in_words, fraction

DETAIL = 0.02  # a factor this close to 1 is a small mismatch


def constant_factor(case: Case) -> Iterator[Cause]:
    """One ratio everywhere."""
    ratio = float(least_squares(case, [case.true], case.claimed)[0])
    if not (np.abs(ratio * case.true) > 10 * case.tolerance).any() or abs(ratio - 1) < DETAIL:
        return
    finding = explain_ratio(case.subject, case.variable, ratio)
    # Only at these inputs, or always? A single slope needs that second look to prove anything.
    again = case.projection_at(case.subject.nudged(np.ones(case.point.x.size)))
    if again is None or case.near(again.claimed, ratio * again.numerical):
        yield Cause(finding.kind, finding.message, ratio * case.true, fitted=again is None)
    else:
        message = (
            f"{case.d} is {ratio:.4g} times the true gradient, by a factor that changes with the"
            " inputs."
        )
        yield Cause("missing_factor", message, ratio * case.true, fitted=1)


def explain_ratio(subject: Subject, variable: Varied, ratio: float) -> Finding:
    """Say which size, if any, a constant factor is made of."""
    name, size = variable.gradient, abs(ratio)
    if math.isclose(ratio, -1, rel_tol=1e-3):
        return Finding(
            "constant_factor", f"{name} has the right size but the wrong sign everywhere."
        )
    amount = fraction(ratio)
    start = f"{name} is {amount} {'of' if amount.startswith('1/') else 'times'} the true gradient"
    more = " Or is it the 2 that comes from a square?" if round(max(size, 1 / size), 3) == 2 else ""
    if ratio < 0:
        more += " The sign is wrong too."
    for count, meaning in _counts(subject, variable):
        for value, kind, question in [
            (1 / count, "constant_factor", "Did you take the mean instead of the sum?"),
            (count, "constant_factor", f"If forward takes a mean, divide by {count} here too."),
            (count**0.5, "constant_factor", f"Is a division by sqrt({count}) left out?"),
            ((count - 1) / count, "small_mismatch", "Does forward divide by N - 1, not N?"),
            (count / (count - 1), "small_mismatch", "Does backward divide by N - 1, not N?"),
        ]:
            if math.isclose(size, value, rel_tol=1e-4):
                return Finding(kind, f"{start}, and {meaning}. {question}{more}")
    question = "Does forward multiply or divide by a constant that backward does not?"
    return Finding("constant_factor", f"{start} everywhere. {question}{more}")


def named_factor(case: Case) -> Iterator[Cause]:
    """The ratio is an argument, the output, or an activation's slope."""
    claimed, true = case.claimed.flat[case.worst], case.true.flat[case.worst]
    for name, _, laid in case.quantities:
        value = laid.flat[case.worst]
        if not (case.near(claimed * value, true) or case.near(true * value, claimed)):
            continue
        factor = laid.reshape(case.true.shape)
        if abs(value) == 1 and np.ptp(factor) == 0:
            continue  # a lost sign says it better
        hidden = (factor == 0) & case.claimed_links
        message = f"{case.d} lacks the factor {name}: multiplied by that, its slopes are right."
        yield Cause(
            "missing_factor",
            message,
            np.where(factor == 0, case.claimed, case.true / factor),
            hidden.sum(),
        )
        message = f"{case.d} has the factor {name} once too often: divided by that, it is right."
        yield Cause("missing_factor", message, case.true * factor)


def exchanged_factor(case: Case) -> Iterator[Cause]:
    """One array stands where another belongs, or where its own transpose does."""
    values = np.array([quantity.values.flat[case.worst] for quantity in case.quantities])
    ratio = case.claimed.flat[case.worst] / case.true.flat[case.worst]
    for k, j in np.argwhere(case.near(values[:, None] / values, ratio))[:100]:
        used, needed = case.quantities[k], case.quantities[j]
        slopes = (case.tensor(case.true) * used.values / needed.values).reshape(case.true.shape)
        if used.name == needed.name and sorted(used.axes) == sorted(needed.axes):
            message = f"{case.d} needs {used.name} transposed. Equal sizes hide that from NumPy."
            yield Cause("rearranged", message, slopes)
        elif used.axes == needed.axes:
            yield Cause(
                "wrong_variable", f"{case.d} uses {used.name} where it needs {needed.name}.", slopes
            )


def factor_on_the_wrong_side(case: Case) -> Iterator[Cause]:
    """A scale of the output is applied to the result. In a norm, that looks like a transpose."""
    if case.shape != case.y_shape:
        return
    n = len(case.shape)
    laid = {(q.name, q.axes): q.values for q in case.quantities if q.name in case.arrays and q.axes}
    for (name, axes), inputs in laid.items():
        outputs = laid.get((name, tuple(k + n for k in axes)))
        if outputs is not None:
            yield Cause(
                "missing_factor",
                f"{case.d} is multiplied by {name} at the end. Forward multiplies by it last, so"
                f" backward must multiply {case.subject.dy_name} by it first, before any sum.",
                (case.tensor(case.true) * inputs / outputs).reshape(case.true.shape),
            )


def bare_factor(case: Case) -> Iterator[Cause]:
    """Backward weights the upstream gradient with one of the arrays, or with nothing."""
    reach, dy = case.links | case.claimed_links, case.subject.dy_name
    true = case.true[reach]
    if not (reach.sum(axis=0) > 1).any() or case.y.size == 1:
        yield Cause(
            "missing_factor",
            f"{case.d} passes {dy} on as it is, but the true slopes run from {true.min():.3g} to"
            f" {true.max():.3g}. What does forward multiply {case.name} by?",
            1.0 * reach,
        )
    for name, axes, laid in case.quantities:
        if axes and case.near(laid.flat[case.worst], case.claimed.flat[case.worst]):
            message = f"{case.d} multiplies {dy} by {name}, but the true slopes are other numbers."
            yield Cause("wrong_variable", message, case.links * laid.reshape(reach.shape))


def varying_factor(case: Case) -> Iterator[Cause]:
    """The ratio has no name, but is the same all along some axes."""
    if (case.wrong & (case.links != case.claimed_links)).sum() > 0.1 * case.wrong.sum():
        return
    ndim, own = len(case.shape + case.y_shape), tuple(range(len(case.shape)))
    true, claimed = case.tensor(case.true), case.tensor(case.claimed)
    trusted = case.tensor((case.kink == 0) * case.true / case.allowed**2)
    choices = [(k,) for k in range(ndim)] + [tuple(range(len(own), ndim)), *subsets(len(own))]
    for varied in choices:
        others = tuple(k for k in range(ndim) if k not in varied)
        factor = (trusted * claimed).sum(others, keepdims=True) / (trusted * true).sum(
            others, keepdims=True
        )
        off = factor[case.tensor(case.wrong).any(others, keepdims=True) & np.isfinite(factor)]
        if not varied or not off.size or np.abs(off - 1).max() < DETAIL:
            continue
        inputs = varied[0] < len(own)
        axes = axes_in_words(varied if inputs else tuple(k - len(own) for k in varied))
        where = f"depends only on the place along {axes} of {case.name if inputs else 'the output'}"
        slopes = (np.nan_to_num(factor, nan=1) * true).reshape(case.true.shape)
        if case.near(off, off[0]).all():
            message = (
                f"Part of {case.d} is right, and the rest is {fraction(off[0])} times what it"
                f" should be. Which part {where}."
            )
            yield Cause("constant_factor", message, slopes, off.size)
        else:
            message = (
                f"{case.d} is off by a factor from {off.min():.3g} to {off.max():.3g}, which"
                f" {where}. Look for a link of the chain rule with that shape."
            )
            yield Cause("missing_factor", message, slopes, off.size)


def _counts(subject: Subject, variable: Varied) -> Iterator[tuple[int, str]]:
    """The sizes that a mean might be taken over, the likeliest first."""
    first = subject.variables[0]
    if len(first.shape) > 1 and first.shape[0] > 1:
        yield first.shape[0], f"{first.name} has {first.shape[0]} rows"
    uses, rest = divmod(subject.y.size, variable.size)
    if uses > 1 and not rest:
        yield uses, f"the output has {uses} entries for each one of {variable.name}"
    shapes = [(v.name, v.shape) for v in (variable, first)]
    shapes += [(leaf.name, leaf.value.shape) for leaf in subject.leaves if leaf.kind != "setting"]
    for name, shape in shapes + [("the output", value.shape) for value in subject.values]:
        for axes in subsets(len(shape)):
            if (count := math.prod(shape[axis] for axis in axes)) > 1:
                along = f" along {axes_in_words(axes)}" if len(axes) < len(shape) else ""
                yield count, f"{name} has {count} entries{along}"
