"""Naming the mistake.

Each rule is a guess that is tested against the numbers: what would backward's Jacobian be if the
student had made this mistake, and is that what it is? No rule looks at a name or at source code.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from scratchnet.gradcheck.diagnosis import (
    branches,
    factors,
    order,
    shapes,
    terms,
    upstream,
    windows,
)
from scratchnet.gradcheck.diagnosis.case import Case
from scratchnet.gradcheck.numeric.behaviour import Fault
from scratchnet.gradcheck.numeric.comparison import Comparison
from scratchnet.gradcheck.numeric.projections import Projection
from scratchnet.gradcheck.numeric.subject import Subject, Variable
from scratchnet.gradcheck.report import Argument, Finding
from scratchnet.gradcheck.words import gradient_name, listed, place

# The first rule that fits is reported, so those that could hardly fit by chance come first.
RULES: list[Callable[[Case], Finding | None]] = [
    branches.ties,
    branches.at_kinks,
    terms.penalty,
    terms.minute_mismatch,
    order.swapped,
    factors.constant_factor,
    shapes.wrong_axis,
    order.permuted,
    branches.skipped_zeros,
    branches.wrong_variable,
    terms.through_time,
    windows.repeated_indices,
    windows.shifted,
    factors.entry_by_entry_factor,
    order.other_argument_rearranged,
    branches.threshold,
    branches.swapped_branches,
    factors.known_factor,
    terms.all_zero,
    windows.overwrite,
    order.shuffled,
    branches.wrong_array,
    terms.known_term,
    windows.borders,
    order.same_slopes,
    windows.wrong_windows,
    windows.misplaced,
    windows.last_step_only,
    terms.tiny_mismatch,
    upstream.right_for_ones,
    branches.hidden_branch,
    factors.no_factor,
    factors.some_factor,
    branches.raw_array,
    terms.normalisation_mismatch,
    shapes.mixed_rows,
    windows.wiped,
    terms.dropped_links,
    factors.factor_in_part,
    terms.simple_residual,
    terms.path_through_another,
]


def diagnose(
    subject: Subject,
    comparison: Comparison,
    misshapen: list[Variable],
    gradients: list[Any],
    faults: list[Fault],
    arguments: list[Argument],
) -> list[Finding]:
    """The explanations, best first. `gradients` are backward's for the subject's upstream."""
    ranked: list[tuple[float, Finding]] = [(-3, fault.finding) for fault in faults]
    for variable in misshapen:
        gradient = gradients[variable.index]
        ranked.append(
            (-2, shapes.wrong_shape(subject, variable, gradient, comparison.at_arguments))
        )
    compared = [v for v in subject.variables if v.index in comparison.arguments]
    failed = [v for v in compared if comparison.arguments[v.index].verdict == "fail"]
    explained = sorted(((*_explain(subject, comparison, v), v) for v in failed), key=lambda e: e[0])

    # One mistake often spoils several gradients. A weaker guess about those would only mislead.
    also = []
    for rank, finding, variable in explained:
        repeats = any(finding.kind == earlier.kind for _, earlier in ranked)
        if ranked and (repeats or rank >= RULES.index(terms.tiny_mismatch)):
            also.append(gradient_name(variable.name))
        else:
            ranked.append((rank, finding))

    findings = [finding for _, finding in sorted(ranked, key=lambda entry: entry[0])]
    if findings:
        right = [gradient_name(a.name) for a in arguments if a.verdict == "pass"]
        more = _sentence(also, "wrong too") + _sentence(right, "right")
        findings[0] = Finding(findings[0].kind, findings[0].message + more)
    if unsure := [gradient_name(a.name) for a in arguments if a.verdict == "inconclusive"]:
        message = (
            f"No mistake was found in {listed(unsure)}, but the numerical derivative is too"
            " uncertain here to call that a pass. Try float64 and arguments of a moderate size,"
            " away from jumps and from the edge of the function's domain."
        )
        findings.append(Finding("unknown", message))
    return findings


def _explain(subject: Subject, comparison: Comparison, variable: Variable) -> tuple[int, Finding]:
    """The best finding for one gradient, and its rank."""
    if finding := upstream.not_linear(subject, variable):
        return -1, finding
    if variable.index in comparison.projections:
        return _from_projections(subject, variable, comparison.projections[variable.index])
    case = Case(subject, variable, comparison.jacobians[variable.index])
    if not np.isfinite(case.claimed).all():
        entry = int(np.argwhere(~np.isfinite(case.claimed))[0, 0])
        where = f"{place(case.name, case.shape, entry)} = {case.x[entry]:.4g}"
        return -1, Finding("non_finite", f"{case.d} is NaN or infinite at {where}.")
    if case.wrong.any() and not case.links.any():  # there is no pattern to compare with
        return len(RULES) - 1, terms.not_zero(case)
    # A difference this faint would be fitted by most of the guesses, by accident.
    faint = 0 < np.abs(case.residual).max() < 3 * case.precision * np.abs(case.true).max()
    for rank, rule in enumerate(RULES):
        if faint and rule not in (terms.penalty, terms.through_time, terms.tiny_mismatch):
            continue
        if (case.wrong.any() or rule is branches.ties) and (finding := rule(case)):
            return rank, finding
    return len(RULES), _unknown(comparison.arguments[variable.index])


def _from_projections(
    subject: Subject, variable: Variable, projections: list[Projection]
) -> tuple[int, Finding]:
    name, (tied, free, *_) = gradient_name(variable.name), projections
    ratios = [p.claimed / p.numerical for p in projections if abs(p.numerical) > 1e3 * p.tolerance]
    if len(ratios) > 1 and abs(ratios[0] - 1) > 0.02 and np.ptp(ratios) < 1e-3 * abs(ratios[0]):
        return 0, factors.explain_ratio(subject, variable, ratios[0])
    if tied.wrong and not free.wrong and not free.complete:
        return 0, Finding("ties", f"{name} is wrong only where values are tied. {branches.SHARE}")
    return len(RULES), Finding(
        "unknown",
        f"{name} is wrong. The function is too large or too slow to compare entry by entry, so"
        " check it on arrays of a few dozen entries to learn where and why.",
    )


def _unknown(argument: Argument) -> Finding:
    assert argument.claimed is not None and argument.numerical is not None
    name, shape = gradient_name(argument.name), argument.claimed.shape
    entry = int(np.abs(argument.claimed - argument.numerical).argmax())
    yours, true = argument.claimed.flat[entry], argument.numerical.flat[entry]
    return Finding(
        "unknown",
        f"{name} is wrong, but not in any way that the checker recognises. For a random dout, the"
        f" largest difference is at {place(name, shape, entry)}: yours is"
        f" {yours:.6g} and the true value {true:.6g}."
        " To see the pattern, use --plot or report.plot().",
    )


def _sentence(names: list[str], what: str) -> str:
    return f" {listed(names)} {'is' if len(names) == 1 else 'are'} {what}." if names else ""
