"""Mistakes that add something to the gradient: a dropped path, or a detail that differs."""

import numpy as np

from scratchnet.gradcheck.diagnosis.case import Case
from scratchnet.gradcheck.report import Finding

PATHS = "Follow every path from {} to the output, and add up one term for each."


def all_zero(case: Case) -> Finding | None:
    if case.claimed_links.any():
        return None
    return _missing(case, f"is zero everywhere, but the output does depend on {case.name}.")


def not_zero(case: Case) -> Finding:
    return _missing(
        case,
        f"should be zero: the output does not depend on {case.name}, or its effects cancel. Is"
        " the term that cancels yours left out?",
    )


def through_time(case: Case) -> Finding | None:
    """Each step's output depends on the earlier ones, and backward has lost that."""
    axis = time_axis(case)
    if (
        axis is None
        or case.invented.any()
        or not (case.links & ~case.claimed_links & case.wrong).any()
    ):
        return None
    return _missing(
        case,
        f"lacks what an entry contributes to later outputs along axis {axis}. The gradient that"
        " comes back from the next step must be added to this step's dout.",
    )


def penalty(case: Case) -> Finding | None:
    """The difference is a multiple of the array itself, as the gradient of an L2 penalty is."""
    if case.y.size > 1 or case.x.size < 3:
        return None
    if case.close(case.true[:, 0], case.x * (case.x @ case.true) / (case.x @ case.x)):
        return None  # the whole gradient has that form, so this is a constant factor
    residual = (case.true - case.claimed)[:, 0]
    share = residual @ case.x / (case.x @ case.x)
    if not (np.abs(residual - share * case.x) <= 3 * case.tolerance[:, 0]).all():
        return None
    # With the data at zero, or the weights huge, the penalty is all that is left of the gradient.
    no_data = case.point.x.copy()
    for other in case.subject.variables:
        no_data[other.part] *= other == case.variable or other.size == 1
    claimed = [
        case.gradient_at(x) / case.subject.dy @ case.x / (scale * case.x @ case.x)
        for x, scale in [(no_data, 1), (case.with_values(1e6 * case.x), 1e6)]
        if not np.array_equal(x, case.point.x)
    ]
    gap = f"differs from the true gradient by {abs(share):.3g} * {case.name}"
    if any(abs(value) < 1e-2 * abs(share) for value in claimed):
        return _missing(case, f"{gap}. Did you leave out the gradient of a penalty or a square?")
    return Finding(
        "small_mismatch",
        f"{case.d} {gap}, which is the form of an L2 penalty's gradient. Check that factor: the"
        f" slope of c * {case.name}**2 is 2 * c * {case.name}.",
    )


def minute_mismatch(case: Case) -> Finding | None:
    """As `tiny_mismatch`, and so small that no other explanation could be told from it."""
    small = np.abs(case.residual).max() < 1e-3 * np.abs(case.true).max()
    return tiny_mismatch(case) if small and case.wrong.sum() > case.links.sum() / 2 else None


def tiny_mismatch(case: Case) -> Finding | None:
    """Every slope is nearly right."""
    size = np.linalg.norm(case.residual) / np.linalg.norm(case.true)
    typical = np.median(np.abs(case.residual[case.wrong] / case.true[case.wrong]))
    dropped = (case.wrong & case.sharp).sum() < (case.wrong & (case.claimed == 0)).sum()
    if dropped or not (typical < 0.01 or (size < 0.04 and typical < 0.25)):
        return None
    return _small(
        case,
        size,
        "Do forward and backward differ in a detail: an eps, N against N - 1, a rounded constant,"
        " or two approximations of one function?",
    )


def normalisation_mismatch(case: Case) -> Finding | None:
    """In a normalisation, N - 1 for N or a lost eps moves every slope by a modest amount."""
    if not case.same_links or case.y.size == 1:
        return None
    size = np.linalg.norm(case.true)
    unmoved = [np.linalg.norm(d @ case.true) / np.linalg.norm(d) for d in (case.x, 1 + 0 * case.x)]
    blind = min(unmoved) < 0.05 * size / np.sqrt(case.x.size)  # to a change of scale or of mean
    errors = np.abs(case.residual[case.links] / case.true[case.links])
    if (
        not blind
        or case.wrong[case.links].mean() < 0.9
        or np.median(errors) > 0.36
        or np.linalg.norm(case.residual) > 0.3 * size
    ):
        return None
    return _small(
        case,
        np.linalg.norm(case.residual) / size,
        "Does one pass divide by N and the other by N - 1, or do they use eps differently?",
    )


def dropped_links(case: Case) -> Finding | None:
    """Backward knows nothing of some of the outputs that an entry reaches."""
    lost = case.wrong & ~case.claimed_links
    if not lost.any() or case.invented.any():
        return None
    if (
        case.x.size == case.y.size
        and not (case.claimed_links & ~np.eye(case.x.size, dtype=bool)).any()
    ):
        return _missing(
            case,
            f"treats each output as if it depended on its own entry of {case.name} alone. But an"
            " entry also reaches other outputs, as through a sum, a mean or a norm.",
        )
    share = lost.sum() / case.links.sum()
    return _missing(case, f"takes {share:.0%} of the slopes that are not zero to be zero.")


def known_term(case: Case) -> Finding | None:
    """The difference is something simple."""
    dy = case.subject.dy
    missing = case.residual @ dy
    if case.x.size == case.y.size and case.close(missing, dy):
        return _missing(case, "would be right with dout added to it. Is there a skip connection?")
    amounts = case.distinct(np.abs(case.residual[case.wrong]))
    for name, array in case.arrays.items():
        partial = (case.wrong & case.links & case.claimed_links).any()
        if partial and amounts.size > 2 and case.among(amounts, np.abs(array)).all():
            return _missing(case, f"lacks a term that is dout times {name}.")
    if not case.one_to_one or case.invented.any():
        return None
    residual, claimed = case.residual.sum(axis=1), case.claimed.sum(axis=1)
    if case.x.size == case.y.size:
        quotient = case.y / np.where(case.x == 0, np.nan, case.x)
        known = np.isfinite(quotient)
        if any(case.close(term[known], quotient[known]) for term in (residual, claimed)):
            return _missing(case, "has only one of the two terms of the product rule.")
    varies = case.distinct(case.true[case.wrong]).size > 1
    amount, count = np.median(case.residual[case.wrong]), case.wrong.sum()
    if varies and case.fits(case.true - amount * case.wrong):
        return _missing(case, f"lacks the same amount, {amount:.3g} * dout, in {count} entries.")
    levels = case.residual.sum(axis=0) / np.maximum(case.links.sum(axis=0), 1)
    if case.wrong.sum() > 2 * case.y.size and case.close(case.links * levels, case.residual):
        return _missing(case, "lacks one amount for each output, as if a mean were left out.")
    for name, array in (case.arrays | {case.name: case.x.reshape(case.shape)}).items():
        if array.shape == case.shape and array.ndim and array.shape[-1] > 2:
            rows, wanted = (a.reshape(-1, array.shape[-1]) for a in (array, residual))
            shares = (rows * wanted).sum(axis=1) / (rows * rows).sum(axis=1)
            if case.close(shares[:, None] * rows, wanted):
                return _missing(case, f"lacks a multiple of {name} in each row.")
    return None


def path_through_another(case: Case) -> Finding | None:
    """Setting another argument to zero cuts a path, and backward has no other fault."""
    if any(case.jacobians.failed[other.part].any() for other in case.others):
        return None
    for other in case.others:
        if case.ratio_at(case.with_values(0.0, other)) == 1:
            return Finding(
                "missing_term",
                f"{case.d} is wrong here, but right if {other.name} is zero. Is the term that"
                f" involves {other.name} left out?",
            )
    return None


def simple_residual(case: Case) -> Finding | None:
    """The difference is much simpler than the gradient, as one term of several is."""
    floor = 3 * np.linalg.norm(case.tolerance[np.isfinite(case.tolerance)], 2)
    rank, full = (np.linalg.matrix_rank(a, tol=floor) for a in (case.residual, case.true))
    affected = min(case.wrong_outputs.sum(), case.wrong_entries.sum())
    if case.invented.sum() > 0.3 * case.wrong.sum():
        return None
    if 0 < rank < min(full, affected):
        return _missing(
            case,
            "differs from the true gradient by one simple term (of low rank), as when the path"
            " through a mean, a variance, a norm or a sum is left out or has the wrong sign.",
        )
    if not case.one_to_one and case.wrong.sum() < 0.75 * case.links.sum():
        return _missing(
            case,
            f"has the right slopes for some outputs, but {case.wrong.sum()} of the"
            f" {case.links.sum()} are off. One term is probably missing or wrong.",
        )
    return None


def time_axis(case: Case) -> int | None:
    """An axis along which each output depends on all earlier entries and no later one."""
    links = case.links.reshape(case.shape + case.y_shape)
    for axis, (steps, y_steps) in enumerate(zip(case.shape, case.y_shape, strict=False)):
        if steps == y_steps >= 3:
            others = tuple(k for k in range(links.ndim) if k not in (axis, axis + len(case.shape)))
            reach = links.any(axis=others)
            if not np.tril(reach, -1).any() and reach[0, : min(steps, 6)].all():
                return axis
    return None


def _missing(case: Case, what: str) -> Finding:
    return Finding("missing_term", f"{case.d} {what} {PATHS.format(case.name)}")


def _small(case: Case, size: float | np.floating, question: str) -> Finding:
    amount = f"{size:.1%}" if size >= 1e-3 else f"a fraction of {size:.0e}"
    return Finding(
        "small_mismatch",
        f"{case.d} is nearly right: it is off by {amount}. That is more than rounding explains,"
        f" and it stays as the step shrinks. {question}",
    )
