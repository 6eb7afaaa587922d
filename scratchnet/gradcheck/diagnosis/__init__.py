"""Naming the mistake.

A rule proposes: what would backward's numbers be, had its author made this mistake? `accept`, in
`case`, takes the first guess that reproduces them. If none does, `measured` describes the error and
claims no cause. Nothing here looks at source code, and names are only for the messages.
"""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from scratchnet.gradcheck.diagnosis import (
    branches,
    factors,
    measured,
    order,
    shapes,
    terms,
    windows,
)
from scratchnet.gradcheck.diagnosis.case import Case, Cause, accept
from scratchnet.gradcheck.numeric.behaviour import Fault, non_finite
from scratchnet.gradcheck.numeric.comparison import Comparison
from scratchnet.gradcheck.numeric.subject import Varied
from scratchnet.gradcheck.report import Finding
from scratchnet.gradcheck.words import listed

# Two guesses may both fit, so the more particular rules come first.
RULES: list[Callable[[Case], Iterator[Cause]]] = [
    terms.all_or_nothing,
    order.swapped,
    factors.named_factor,
    factors.constant_factor,
    shapes.wrong_axis,
    factors.factor_on_the_wrong_side,
    order.transposed,
    branches.skipped_zeros,
    branches.wrong_variable,
    windows.counted_once,
    windows.overwritten,
    windows.wiped,
    windows.misplaced_windows,
    order.other_argument_transposed,
    factors.exchanged_factor,
    terms.shared_paths,
    terms.penalty,
    branches.swapped_sides,
    order.shuffled,
    terms.named_term,
    branches.one_side,
    terms.direct_term,
    terms.same_amount,
    factors.bare_factor,
    branches.no_mask,
    windows.one_step,
    factors.varying_factor,
    terms.dropped_links,
]

GROSS = 0.25  # an array whose error is less than this share of the worst one's is mentioned later


class Explained(NamedTuple):
    variable: Varied
    finding: Finding
    rank: int  # of the rule, and after them that of a description
    error: float  # relative to the gradient's size


def diagnose(
    comparison: Comparison,
    misshapen: list[tuple[Varied, Any]],
    faults: list[Fault],
    explain: bool,
) -> list[Finding]:
    """The explanations, best first. `misshapen` holds the gradients that have the wrong shape."""
    leaves = comparison.subject.leaves
    findings = [replace(f.finding, argument=leaves[f.leaves[0]].name) for f in faults]
    findings += [_wrong_shape(comparison, *both) for both in misshapen]

    failed = comparison.with_verdict("fail")
    explained = [_explain(comparison, variable, explain) for variable in failed]
    floor = GROSS * max((e.error for e in explained), default=0)
    also = []
    for e in sorted(explained, key=lambda e: (e.error < floor, e.rank, -e.error)):
        # One mistake often spoils several gradients, and more guesses would only mislead.
        repeats = any(e.finding.kind == finding.kind for finding in findings)
        if findings and (repeats or e.rank >= RULES.index(windows.one_step)):
            also.append(e.variable)
        else:
            findings.append(replace(e.finding, argument=e.variable.name))

    if findings:
        blamed = {index for fault in faults for index in fault.leaves}
        right = [v for v in comparison.with_verdict("pass") if v.index not in blamed]
        more = _sentence(also, "wrong too") + _sentence(right, "right")
        findings[0] = replace(findings[0], message=findings[0].message + more)
    if unsure := comparison.with_verdict("inconclusive"):
        message = (
            f"No mistake was found in {listed([v.gradient for v in unsure])}, but the numerical"
            " derivative is too uncertain here to call that a pass. Try float64 and arguments of a"
            " moderate size, away from jumps and from the edge of the function's domain."
        )
        findings.append(Finding("not_checked", message, unsure[0].name))
    return findings


def _explain(comparison: Comparison, variable: Varied, explain: bool) -> Explained:
    subject, last = comparison.subject, len(RULES)
    if not explain:
        return Explained(variable, Finding("unknown", f"{variable.gradient} is wrong."), last, 1)
    if finding := measured.not_linear(subject, variable):
        return Explained(variable, finding, -1, 1)
    if found := comparison.projections.get(variable.index):
        finding = measured.from_projections(subject, variable, found)
        rank = last if finding.kind == "unknown" else 0
        return Explained(variable, finding, rank, max(p.gap for p in found))

    case = Case(subject, variable, comparison.jacobians[variable.index])
    if not np.isfinite(case.claimed).all():  # near the arguments, or for some upstream gradient
        gradient = case.claimed.sum(axis=1).reshape(case.shape)
        return Explained(variable, non_finite(case.point.x, variable, gradient), -1, 1)
    if finding := measured.at_kinks(case):
        return Explained(variable, finding, -1, 1)
    norms = [np.linalg.norm(a) for a in (case.claimed - case.true, case.claimed, case.true)]
    error = float(norms[0] / max(norms[1:]))
    for rank, rule in enumerate(RULES if case.wrong.any() else []):
        with suppress(np.linalg.LinAlgError):  # a fit that cannot be computed is no guess
            for guess in rule(case):
                if accept(case, guess):
                    return Explained(variable, Finding(guess.kind, guess.message), rank, error)
    if finding := measured.one_sided(case) or measured.mixed_rows(case):
        return Explained(variable, finding, last, error)
    finding = measured.nearly_right(case) or measured.description(case)
    return Explained(variable, finding, last + 1, error)


def _wrong_shape(comparison: Comparison, variable: Varied, gradient: np.ndarray) -> Finding:
    subject, jacobians = comparison.subject, comparison.at_arguments
    message = (
        f"{variable.gradient} has shape {gradient.shape}, but {variable.name} has shape"
        f" {variable.shape}."
    )
    if gradient.size == 0:
        message += " It is empty: is there a slice [p:-p] with p = 0?"
    elif jacobians:
        case = Case(subject, variable, jacobians)
        if guess := next((g for g in shapes.reshaped(case, gradient) if accept(case, g)), None):
            return Finding("shape", f"{message} {guess.message}", variable.name)
        for other in (v for v in subject.variables if v.shape == gradient.shape):
            swap = order.out_of_order(variable.name, other.name)
            guess = Cause("rearranged", swap, gradient.ravel(), mends=True)
            if accept(Case(subject, other, jacobians), guess):
                return Finding(guess.kind, guess.message, variable.name)
    return Finding(
        "shape", f"{message} A gradient has exactly the shape of its array.", variable.name
    )


def _sentence(variables: list[Varied], what: str) -> str:
    names = [variable.gradient for variable in variables]
    return f" {listed(names)} {'is' if len(names) == 1 else 'are'} {what}." if names else ""
