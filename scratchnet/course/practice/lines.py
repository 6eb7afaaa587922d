"""Checking a practice line by line, so that the first wrong gradient shows."""

import ast
import itertools
from dataclasses import replace

import numpy as np

from scratchnet.course.practice.forward import CLOSE, ForwardPass
from scratchnet.course.trial import Trial
from scratchnet.gradcheck.numeric.quick import agrees, factor_between
from scratchnet.gradcheck.report import Argument, Finding, Report


def line_by_line(trial: Trial, forward: ForwardPass, whole: Report) -> tuple[Report, int]:
    """The report on the whole pair, with a row for each line. Also the first row to work on."""
    if whole.verdict == "fail" and not whole.forward_right:
        return whole, 0
    variables = trial.rehearse("gradients_named", trial.code, forward.example, forward.dy)
    finished, rows, fault = whole.verdict in ("pass", "fail"), [], None
    for name in forward.backwards:
        yours, wanted = variables.get(f"d{name}"), f"d{name}"
        if yours is None:
            absent = "there is no variable of this name" if finished else "not reached yet"
            rows.append(Argument(wanted, "skipped", absent))
        elif agrees(yours, forward.gradient(name), CLOSE):
            rows.append(Argument(wanted, "pass"))
        elif whole:
            rows.append(Argument(wanted, "skipped", "not the whole gradient, but no harm is done"))
        elif fault:
            rows.append(Argument(wanted, "fail", f"look at {fault.argument} first"))
        elif (finding := _fault(forward, name, yours)).kind == "missing_term" and not finished:
            rows.append(Argument(wanted, "skipped", "right so far, with a term still to add"))
        else:
            rows.append(Argument(wanted, "fail"))
            fault = _located(finding, trial)

    if whole:  # what is returned is right, whatever it is called
        returned = {f"d{name}" for name in forward.inputs}
        rows = [Argument(row.name, "pass") if row.name in returned else row for row in rows]
    report = replace(whole, name=trial.exercise.name, arguments=rows, inputs="")
    open_rows = [k for k, row in enumerate(rows) if row.verdict != "pass"]
    if not fault:
        return report, min(open_rows, default=len(rows) - 1)
    crashes = whole.diagnosis if whole.verdict == "error" else []
    fix = next((f.fix for f in whole.diagnosis if f.fix and f.line == fault.line), None)
    report = replace(report, verdict="fail", diagnosis=[replace(fault, fix=fix), *crashes])
    return report, next(k for k, row in enumerate(rows) if row.verdict == "fail")


def _fault(forward: ForwardPass, name: str, yours: np.ndarray) -> Finding:
    """Each cause that is named here has reproduced the student's numbers."""
    truth, parts, wanted = forward.gradient(name), forward.parts[name], f"d{name}"
    if yours.shape != truth.shape:
        message = f"{wanted} has the shape {yours.shape}, but {name} has {truth.shape}."
        return Finding("shape", f"{message} A gradient has the shape of its value.", wanted)
    for count in range(1, len(parts)):
        for absent in itertools.combinations(parts, count):
            if agrees(yours, truth - sum(parts[line] for line in absent), CLOSE):
                lines = "".join(f"\n    {line}" for line in absent)
                message = f"{name} is used in {len(parts)} lines, and {wanted} has no term from:"
                return Finding("missing_term", message + lines, wanted)
    for line, part in parts.items():
        factor = factor_between(yours - (truth - part), part)
        if agrees(yours, truth + (factor - 1) * part, CLOSE):
            negated = agrees(factor, -1.0, CLOSE)
            size = "has the wrong sign" if negated else f"is {factor:.4g} times the truth"
            message = f"In {wanted}, the term from this line {size}:\n    {line}"
            return Finding("constant_factor", message, wanted)
    lines = "".join(f"\n    {line}" for line in parts)
    message = f"{wanted} is the first gradient that is wrong. It comes back through:{lines}"
    return Finding("unknown", message, wanted)


def _located(finding: Finding, trial: Trial) -> Finding:
    """With the student's line, if only one sets that gradient."""
    backward = [f for f in ast.parse(trial.code).body if getattr(f, "name", "") == "backward"]
    lines = {
        statement.lineno
        for function in backward
        for statement in ast.walk(function)
        if isinstance(statement, ast.Assign | ast.AugAssign)
        for target in getattr(statement, "targets", None) or [getattr(statement, "target", None)]
        if any(getattr(node, "id", "") == finding.argument for node in ast.walk(target))
    }
    if len(lines) != 1:
        return finding
    (line,) = lines
    return replace(
        finding, file=trial.path.name, line=line, source=trial.code.split("\n")[line - 1]
    )
