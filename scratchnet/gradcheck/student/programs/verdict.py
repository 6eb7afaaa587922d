"""The report on one training step."""

import re

import numpy as np

from scratchnet.gradcheck.report import Argument, Finding, Report, worst
from scratchnet.gradcheck.student.lines import blame
from scratchnet.gradcheck.student.lines.recording import Change, Edit, Outcome
from scratchnet.gradcheck.student.programs import agreement
from scratchnet.gradcheck.student.programs.agreement import Fit, is_usual
from scratchnet.gradcheck.student.programs.losses import USUAL, Key
from scratchnet.gradcheck.student.programs.replay import Plan
from scratchnet.gradcheck.student.programs.step import NotMeasured, Step
from scratchnet.gradcheck.student.source import place
from scratchnet.gradcheck.student.tracing import TRACER
from scratchnet.gradcheck.words import fraction, listed

LOSS_NAME = r"loss|cost|objective|err|mse|entropy|nll|^[JLE](?:_\w+)?$"
"""Only this tells a wrong step from a loop that is no training at all, if nothing else does."""

ALIKE = 2e-2  # two numbers this close are the same loss, guards and all


def judge_step(step: Step, name: str, locate: bool) -> Report | None:
    """None if nothing shows that the step is meant to follow a gradient."""
    claims = agreement.claims_of(step)
    losses = _distinct(step, step.losses())
    fits = [agreement.fit(step, claims, loss) for loss in losses]
    chosen, meant = _choose(step, fits)
    if chosen is None:
        return None
    if len(chosen.right) <= 1 < len(claims) and not all(p.curved for p in step.points):
        raise NotMeasured("its backward pass uses values from before the loop")

    arguments = [_argument(step, chosen, p) for p in step.parameters]
    report = Report(name, worst(argument.verdict for argument in arguments), arguments)
    report.inputs = f"the program's own first step, against {_describe(chosen.loss)}"
    if report.verdict == "fail":
        report.diagnosis = _diagnosis(step, chosen, fits, arguments)
        if locate:
            report.diagnosis[0] = _located(step, chosen, meant, report)
    elif report.verdict == "inconclusive":
        raise NotMeasured("its loss is too noisy to differentiate, as in float32 or when saturated")
    else:
        report.cautions = _cautions(chosen)
    return report


def _distinct(step: Step, losses: list[Key]) -> list[Key]:
    """One of each, in the order of computing: a site's first, last and total are often the same."""
    seen: dict[tuple[bool, bytes], Key] = {}
    for loss in sorted(losses, key=lambda loss: not _named(loss)):
        seen.setdefault((is_usual(loss), step.slopes(loss)[0].tobytes()), loss)
    return list(seen.values())


def _choose(step: Step, fits: list[Fit]) -> tuple[Fit | None, list[Key]]:
    """The loss to judge by, and all that the step may be meant to minimise.

    The file's own loss has the say where it is surely one: a usual loss, or that with a penalty.
    Other numbers, such as a mean absolute error, may be there only to be printed.
    """
    usual = [fit for fit in fits if is_usual(fit.loss)]
    numbers = [fit for fit in fits if fit.loss[1] == "number" or _named(fit.loss)]
    numbers = [fit for fit in numbers if not is_usual(fit.loss)]
    named = [fit for fit in numbers if _named(fit.loss)]
    plain = [*usual, *named]
    declared = [
        fit for fit in numbers if any(agreement.penalised(step, fit.loss, p.loss) for p in plain)
    ]
    if declared:  # it has its own penalty, so none is allowed beside it
        claims = agreement.claims_of(step)
        declared = [agreement.fit(step, claims, fit.loss, may_decay=False) for fit in declared]
        return max(declared, key=_merit), [fit.loss for fit in declared]
    alike = []
    for number in numbers:
        gaps = [agreement.unlikeness(step, number.loss, fit.loss) for fit in usual]
        near = min(ALIKE, 2 * min(gaps, default=0) + 1e-6)
        same = [fit for fit, gap in zip(usual, gaps, strict=True) if gap <= near]
        alike += [number, *same] if same else []
    # Any other number counts on the evidence alone. Beside a target, it must be one to go down.
    others = [
        fit
        for fit in fits
        if not is_usual(fit.loss)
        and (len(fit.right) > 1 or (len(fit.right) == len(step.parameters) and not fit.allowance))
        and (fit.factor > 0 or not usual)
    ]
    if alike:
        exact = [f for f in others if len(f.right) == len(step.parameters) and not f.allowance]
        plain, others = alike + exact, []
    best = max(plain + others, key=_merit, default=None)
    if best and len(best.right) == len(step.parameters) and (best in alike or best in usual):
        # The file's loss may have a further term, which the step leaves out.
        whole = {fit.loss[0] for fit in named if len(fit.right) == len(best.right)}
        for fit in sorted(named, key=_merit, reverse=True):
            some = fit.right and fit.loss[0] not in whole and not fit.allowance
            if some and agreement.unlikeness(step, fit.loss, best.loss) > agreement.GUARDED:
                return fit, [fit.loss]
    return best and _with_rival(best, named), [fit.loss for fit in plain]


def _with_rival(fit: Fit, named: list[Fit]) -> Fit:
    """In a GAN, each half of the parameters follows a loss of its own."""
    rest = set(fit.differences) - set(fit.right)
    for rival in named:
        if set(rival.right) == rest and len(rest) > 1 < len(fit.right) and rival.factor > 0:
            return fit._replace(
                right=list(fit.differences),
                differences=fit.differences | {name: rival.differences[name] for name in rest},
                tolerances=fit.tolerances | {name: rival.tolerances[name] for name in rest},
            )
    return fit


def _merit(fit: Fit) -> tuple[int, bool, bool, bool, float]:
    """Most parameters right, downhill and with no allowance; the file's own before a usual one."""
    miss = float(np.sum(np.minimum(list(fit.differences.values()), 2)))
    return len(fit.right), fit.factor > 0, not fit.allowance, _named(fit.loss), -miss


def _named(loss: Key) -> bool:
    site = TRACER.sites[loss[0]]
    named = re.search(LOSS_NAME, site.name, re.IGNORECASE)
    returned = not site.name and re.search("loss|cost", getattr(site.scope, "name", "").lower())
    return loss[1] == "number" and bool(named or returned)


def _describe(loss: Key) -> str:
    site = TRACER.sites[loss[0]]
    where = Finding("", "", **place(site.label, site.node.lineno))
    at = ", ".join(where.location.split(", ")[1:])
    if is_usual(loss):
        return f"the {USUAL[loss[1]]} of what is compared at {at}"
    return f"{site.name or 'the number'} at {at}"


def _argument(step: Step, fit: Fit, name: str) -> Argument:
    point = step.points[0]
    if point.moves[name].shape != point.start[name].shape:
        return Argument(name, "fail", "wrong shape")
    # A reward or a likelihood is climbed on purpose. An error never is.
    climbs = fit.factor < 0 and (is_usual(fit.loss) or _named(fit.loss))
    if name in fit.right and climbs:
        return Argument(name, "fail", "moves uphill")
    figures = fit.differences[name], fit.tolerances[name]
    if name in fit.right:
        return Argument(name, "pass", "", *figures)
    if fit.tolerances[name] >= agreement.UNMEASURABLE and figures[0] <= figures[1]:
        return Argument(name, "inconclusive", "the loss is too noisy to differentiate")
    return Argument(name, "fail", "", *figures)


def _diagnosis(step: Step, fit: Fit, fits: list[Fit], arguments: list[Argument]) -> list[Finding]:
    """What was measured. The only causes that are named are those that the fits have shown."""
    loss, point = _describe(fit.loss), step.points[0]
    right = [a.name for a in arguments if a.verdict == "pass"]
    wrong = [a for a in arguments if a.verdict == "fail"]
    rest = f" Those of {listed(right)} are right." if right else ""
    found = []
    for name in [a.name for a in wrong if a.note == "wrong shape"]:
        shapes = f"from {point.start[name].shape} to {point.moves[name].shape}"
        found.append(Finding("shape", f"The step changes the shape of {name} {shapes}.", name))
    if uphill := [a.name for a in wrong if a.note == "moves uphill"]:
        message = f"The step follows the gradient of {loss} uphill, so it makes that larger."
        found.append(Finding("constant_factor", message, uphill[0]))
    names = [a.name for a in wrong if not a.note]
    reference = next((fit.ratios[name] for name in right if name in fit.ratios), None)
    for name in [name for name in names if name in fit.ratios and reference]:
        times = fraction(fit.ratios[name] / (reference or 1))
        message = f"Compared with the others, {name} moves by {times} times its gradient.{rest}"
        found.append(Finding("constant_factor", message, name))
        names.remove(name)
    if names:
        message = f"The gradients that move {listed(names)} are not those of {loss}.{rest}"
        for other in fits:
            if is_usual(other.loss) and len(other.right) == len(arguments) and other.factor > 0:
                message += f" The step minimises {_describe(other.loss)} instead."
                break
        found.insert(0, Finding("unknown", message, names[0]))
    return found


def _located(step: Step, fit: Fit, meant: list[Key], report: Report) -> Finding:
    """The first finding, with the line at which the step departs from the truth."""
    start = step.points[0].start

    def experiment(change: Change) -> Outcome:
        result = step.replay(Plan(start, step.watch, change is None, change))
        _, kind, side = fit.loss
        parts = [k for k in step.points[0].slopes if k[1] == kind and k[2] != "all"]
        keys = parts if is_usual(fit.loss) and side == "all" else [fit.loss]
        loss = sum(result.losses.get(key, np.nan) for key in keys)
        return Outcome(loss, step.moves(result), result.values, result.visited, result.survivors)

    def mends(edit: Edit) -> bool:
        results, losses = [], meant or [fit.loss]
        for point in step.points:
            results.append(step.replay(Plan(point.start, step.watch, True, edit)))
            moves = step.moves(results[-1])
            changed = {n for n in verdicts if not np.array_equal(moves.get(n, []), point.moves[n])}
            if not changed >= wrong:
                return False
            if len(results) > 1 or len(step.parameters) > 1:  # one number fits any factor
                losses = [loss for loss in losses if agreement.agrees_again(step, loss, results)]
            if not losses:
                return False
        return True

    verdicts = {argument.name: argument.verdict for argument in report.arguments}
    wrong = {name for name, verdict in verdicts.items() if verdict == "fail"}
    return blame(report.diagnosis[0], experiment, verdicts, mends)


def _cautions(fit: Fit) -> list[Finding]:
    found = []
    if fit.allowance == "decay":
        message = "The step also shrinks the weights (weight decay), which the loss leaves out."
        found.append(Finding("scaled", message))
    if fit.allowance == "guard":
        message = "The gradients are all slightly off, as when one pass has a guard such as 1e-5."
        found.append(Finding("ignored_guard", message))
    ratios = np.array(list(fit.ratios.values()))
    if len(ratios) and np.ptp(ratios) > 1e-3 * np.abs(ratios).max():
        rates = ", ".join(f"{name} {ratio:.3g}" for name, ratio in fit.ratios.items())
        found.append(Finding("scaled", f"The gradients are right, but the rates differ: {rates}."))
    elif len(ratios):
        message = f"Each parameter moves by {abs(ratios[0]):.4g} times its gradient."
        found.append(Finding("scaled", f"{message} That is the learning rate in effect."))
    return found
