"""The course of one check: behaviour first, then derivatives, then the diagnosis."""

from dataclasses import replace
from typing import Any

import numpy as np

from scratchnet.gradcheck.arguments import ABSENT, Leaf
from scratchnet.gradcheck.diagnosis import diagnose
from scratchnet.gradcheck.numeric import behaviour
from scratchnet.gradcheck.numeric.behaviour import Fault
from scratchnet.gradcheck.numeric.comparison import compare
from scratchnet.gradcheck.numeric.subject import Subject, fits
from scratchnet.gradcheck.pair import Pair
from scratchnet.gradcheck.report import Argument, Finding, Report, Verdict, worst

NO_INPUTS = np.zeros(0)


def judge(
    name: str,
    pair: Pair,
    reference: Pair | None = None,
    slack: float = 0.0,
    *,
    strict: bool = False,
) -> Report:
    """Check the gradients of `pair` against its own forward pass, or against `reference`'s.

    `slack` is a further allowance, as a fraction of an array's largest slope. With `strict`, a
    questionable habit fails instead of passing with a caution.
    """
    with np.errstate(all="ignore"):
        return _judge(name, pair, pair if reference is None else reference, slack)


def _judge(name: str, pair: Pair, truth: Pair, slack: float) -> Report:
    leaves = truth.leaves()
    if pair is not truth:  # only the names are taken from the student
        leaves = [a._replace(name=b.name) for a, b in zip(leaves, pair.leaves(), strict=True)]
    values = pair.values(NO_INPUTS)
    if not _repeatable(pair, values):
        pair.find_generators()
        values = pair.values(NO_INPUTS)
        if not _repeatable(pair, values):
            return unchecked(name, leaves, *_unrepeatable(pair))
    size = sum(value.size for value in values)
    if size == 0 or not all(np.isfinite(value).all() for value in values):
        message = (
            "The output of forward is empty, NaN or infinite, so it has no slope to compare with."
            " Look for an overflow in forward, or for arguments outside its domain."
        )
        return unchecked(name, leaves, "inconclusive", Finding("non_finite", message))

    # This first call is in the arguments' own dtype, where an overflow comes sooner.
    as_given = pair.gradients(NO_INPUTS, np.random.default_rng(0).uniform(1, 2, (1, size)))[0]
    reasons = [behaviour.reason_to_skip(*both) for both in zip(leaves, as_given, strict=True)]
    if pair is not truth:  # the problem says what needs a gradient, not the answer
        reasons = [behaviour.reason_to_skip(leaf, ABSENT) for leaf in leaves]
    subject = _subject(pair, truth, leaves, reasons)
    if subject is None:
        message = "No argument holds floats, so there is no gradient to check. Pass float arrays."
        return unchecked(name, leaves, "inconclusive", Finding("unknown", message))

    subject.slack = slack
    other = subject.x * subject.rng.uniform(0.5, 1, subject.x.size)
    for variable in subject.variables:
        other[variable.part] = subject.rng.permutation(other[variable.part])
    seen = pair.observe(subject.x, other, subject.dy)
    faults = [*behaviour.form_faults(subject, as_given), *behaviour.state_faults(subject, seen)]
    spoiled = {index for fault in faults if fault.spoils for index in fault.leaves}
    sound = [v for v in subject.variables if v.index not in spoiled]
    misshapen = [v for v in sound if not fits(seen["first"][v.index], v.shape)]
    comparison = compare(subject, [v for v in sound if v not in misshapen], bool(misshapen))

    arguments = [
        comparison.arguments.get(index) or Argument(leaf.name, "skipped", reason or "")
        for index, (leaf, reason) in enumerate(zip(leaves, reasons, strict=True))
    ]
    for variable in misshapen:
        arguments[variable.index] = Argument(variable.name, "fail", "wrong shape")
    _blame(arguments, faults)
    findings = diagnose(subject, comparison, misshapen, seen["first"], faults, arguments)
    return Report(name, worst(argument.verdict for argument in arguments), arguments, findings)


def unchecked(name: str, leaves: list[Leaf], verdict: Verdict, finding: Finding) -> Report:
    """The report of a check that ended before any gradient was compared."""
    arguments = [
        Argument(leaf.name, "inconclusive" if leaf.kind == "floats" else "skipped", "not checked")
        for leaf in leaves
    ]
    return Report(name, verdict, arguments, [finding])


def _repeatable(pair: Pair, values: list[Any]) -> bool:
    for _ in range(3):
        again = pair.values(NO_INPUTS)
        if len(again) != len(values) or not all(map(behaviour.repeats, values, again)):
            return False
    return True


def _unrepeatable(pair: Pair) -> tuple[Verdict, Finding]:
    """An output that drifts one way comes from hidden state. One that scatters is just random."""
    start = "forward gives a different output when it is called again with the same arguments."
    sums = [sum(float(np.abs(v).sum()) for v in pair.values(NO_INPUTS)) for _ in range(12)]
    if (np.diff(sums) >= 0).all() or (np.diff(sums) <= 0).all():
        question = "Does it add to an array that outlives the call, without clearing it first?"
        return "fail", Finding("state", f"{start} {question}")
    advice = "If it is random, draw from numpy.random, whose numbers the checker can repeat."
    return "inconclusive", Finding("state", f"{start} {advice}")


def _subject(
    pair: Pair, truth: Pair, leaves: list[Leaf], reasons: list[str | None]
) -> Subject | None:
    """Pass everything as floats of 64 bits, as far as the function accepts them."""
    for whole_numbers, widen in (True, True), (False, True), (False, False):
        for index, leaf in enumerate(leaves):
            if leaf.kind == "integers" and not whole_numbers:
                reasons[index] = "integers"
        active = [index for index, reason in enumerate(reasons) if reason is None]
        if not active:
            return None
        try:
            return Subject(pair, truth, leaves, active, widen)
        except Exception:
            if not widen:
                raise
    return None


def _blame(arguments: list[Argument], faults: list[Fault]) -> None:
    for fault in faults:
        for index in fault.leaves:
            argument = replace(arguments[index], difference=None, tolerance=None)
            arguments[index] = replace(argument, verdict="fail", note=fault.note)
