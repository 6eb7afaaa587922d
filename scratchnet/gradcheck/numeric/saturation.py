"""A second look at a failure that a saturated float32 term may have caused.

In float32, sigmoid(13) moves once while its input moves by 0.03, and sigmoid(18) never does. Such
stairs are too wide to show as noise, so x + sigmoid(x) looks like an exact float64 function with a
slope of 1, and the right gradient looks wrong. Where the term is not saturated, its rounding does
show. If there is such a place, that rounding is allowed for, and backward must be right both there
and at the arguments.
"""

from collections.abc import Iterator

import numpy as np

from scratchnet.gradcheck.arguments import is_mask
from scratchnet.gradcheck.numeric.comparison import Comparison, compare
from scratchnet.gradcheck.numeric.noise import SINGLE, float32_noise, stair_height
from scratchnet.gradcheck.numeric.quick import agrees
from scratchnet.gradcheck.numeric.subject import Varied
from scratchnet.gradcheck.report import Argument

SHRINKS = 0.3, 0.03, 0.003  # these end a saturation that comes from large inputs
SHIFTS = 2, 4, 8, 16, 32  # and these, up or down, one that comes from a constant
NARROWEST = 1e-5  # a narrower stair shows as noise, so a hidden one has a slope below height / this
FAINT = 1e-3  # stairs that no logarithm magnifies are too wide to show only at slopes below this


def second_look(first: Comparison) -> Comparison:
    """The comparison that counts, for one that has failed."""
    subject, variables, failed = first.subject, first.variables, first.with_verdict("fail")
    rng = np.random.default_rng(0)
    places = list(_noisy_places(first, rng))
    if not places:
        return first
    elsewhere = max(level for _, level in places)
    stairs = max(elsewhere, stair_height(subject.outputs, subject.x, rng))
    gross = [v for v in failed if not _differs_by_little(first, v, stairs / NARROWEST)]
    if gross == failed:
        return first

    here = compare(subject.changed(stairs=stairs), variables)
    for variable in here.with_verdict("pass"):
        if variable in failed and not _differs_by_little(here, variable, FAINT):
            doubt = Argument(variable.name, "inconclusive", "blurred by float32's rounding")
            here.arguments[variable.index] = doubt
    if any(variable in gross for variable in here.with_verdict("inconclusive")):
        return first  # the long steps that float32 needs have blurred what was plain to see
    if here.with_verdict("fail"):
        return here

    there = compare(subject.changed(x=places[0][0], stairs=elsewhere), variables)
    for variable in there.with_verdict("fail"):
        there.arguments[variable.index].note += ", at inputs that do not saturate float32"
    return there if there.with_verdict("fail") else here


def _noisy_places(
    first: Comparison, rng: np.random.Generator
) -> Iterator[tuple[np.ndarray, float]]:
    """Other inputs at which the function rounds as float32 does, each with its rounding error."""
    subject, size = first.subject, np.abs(first.subject.y).max()
    free = np.ones(subject.x.size, dtype=bool)
    for variable in subject.variables:  # one-hot rows must still add up to 1
        free[variable.part] = not is_mask(subject.x[variable.part])
    for shrink in SHRINKS:
        x = np.where(free, shrink * subject.x, subject.x)
        if level := float32_noise(subject.outputs, x, size, rng):
            yield x, level
    if not any(_differs_by_little(first, v, FAINT) for v in first.with_verdict("fail")):
        return
    # Far away, float64 may lose its digits too, as in 1 - sigmoid(30). That excuses nothing here.
    most = 4 * SINGLE * max(size, 1)
    signs = free * rng.choice([-1, 1], free.size)
    for shift in [side * length * signs for length in SHIFTS for side in (-1, 1)]:
        if 0 < (level := float32_noise(subject.outputs, subject.x + shift, size, rng)) <= most:
            yield subject.x + shift, level


def _differs_by_little(comparison: Comparison, variable: Varied, gap: float) -> bool:
    """Whether the two gradients are within `gap` of each other, or nearly in the ratio 1."""
    if found := comparison.projections.get(variable.index):
        telling = [p for p in found if p.wrong] or found
        return all(agrees(p.claimed, p.numerical, FAINT, gap) for p in telling)
    argument = comparison.arguments[variable.index]
    return agrees(argument.claimed, argument.numerical, FAINT, gap)
