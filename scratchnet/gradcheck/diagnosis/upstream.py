"""Mistakes in the use of the upstream gradient."""

import numpy as np

from scratchnet.gradcheck.diagnosis.case import Case
from scratchnet.gradcheck.numeric.subject import Subject, Variable
from scratchnet.gradcheck.report import Finding
from scratchnet.gradcheck.words import gradient_name


def not_linear(subject: Subject, variable: Variable) -> Finding | None:
    """Any backward pass is linear in dout: a mixture of upstreams gives the same mixture."""
    a, b = subject.dy, np.abs(subject.upstream())
    upstreams = np.stack([a, b, 40 * b - 3 * a])
    first, second, mixed = subject.gradients(subject.x, upstreams)[:, variable.part]
    name, size = gradient_name(variable.name), np.abs([first, second, mixed]).max()
    if np.abs(mixed - (40 * second - 3 * first)).max() <= 1e-3 * size:
        return None
    if np.array_equal(first, second) and np.array_equal(first, mixed):
        return Finding(
            "ignores_dout",
            f"{name} is the same whatever the upstream gradient is. The chain rule multiplies your"
            " slope by dout, even where dout is a single number. Did you leave it out?",
        )
    return Finding(
        "ignores_dout",
        f"{name} is not linear in the upstream gradient: doubling dout must double it, and two"
        " upstreams must add. Is there a term without dout, or is dout squared, clipped or"
        " compared with something?",
    )


def right_for_ones(case: Case) -> Finding | None:
    """dout is used, but averaged or summed, so that only a constant one works."""
    same_for_all_outputs = np.ptp(case.claimed, axis=1).max() <= case.tolerance.max()
    single = case.claimed_links.any(axis=0).sum() == 1
    if (same_for_all_outputs or single) and case.close(case.claimed.sum(1), case.true.sum(1)):
        return Finding(
            "ignores_dout",
            f"{case.d} is right only if all entries of the upstream gradient are equal. Each output"
            " has its own entry of dout. Did you reduce dout to one number?",
        )
    return None
