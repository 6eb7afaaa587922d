"""Naming the mistake."""

from typing import Any

from scratchnet.gradcheck.behaviour import Fault
from scratchnet.gradcheck.comparison import Comparison
from scratchnet.gradcheck.report import Argument, Finding
from scratchnet.gradcheck.subject import Subject, Variable
from scratchnet.gradcheck.words import gradient_name


def diagnose(
    subject: Subject,
    comparison: Comparison,
    misshapen: list[Variable],
    gradients: list[Any],
    faults: list[Fault],
    arguments: list[Argument],
) -> list[Finding]:
    """The explanations, best first."""
    findings = [fault.finding for fault in faults]
    for v in misshapen:
        message = f"{gradient_name(v.name)} has shape {gradients[v.index].shape}, not {v.shape}."
        findings.append(Finding("shape", message))
    for a in comparison.arguments.values():
        if a.verdict == "fail":
            findings.append(
                Finding("unknown", f"{gradient_name(a.name)} is not the true gradient.")
            )
    return findings
