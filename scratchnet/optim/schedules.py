"""Learning-rate schedules: functions from the step, counted from 0, to the rate."""

import bisect
import math
from collections.abc import Sequence

from scratchnet import expect
from scratchnet.errors import InputError
from scratchnet.optim.base import Schedule


def linear(peak: float, steps: int, warmup: float = 0.0) -> Schedule:
    """Rise to `peak` over the share `warmup` of the steps, then fall in a straight line to 0."""
    expect.counts(steps=steps)
    if not 0 <= warmup < 1:
        raise InputError(f"Expected warmup to be a share of the run in [0, 1), got {warmup}.")
    rising = int(warmup * steps)

    def rate(step: int) -> float:
        if step < rising:
            return peak * (step + 1) / rising
        return peak * max(steps - step, 0) / (steps - rising)

    return rate


def cosine(peak: float, steps: int) -> Schedule:
    """Fall from `peak` to 0 along half a cosine wave."""
    expect.counts(steps=steps)
    return lambda step: peak * (1 + math.cos(math.pi * min(step / steps, 1))) / 2


def piecewise(rates: Sequence[float], changes: Sequence[int]) -> Schedule:
    """rates[0] before step changes[0], then rates[1] before changes[1], and so on."""
    if len(rates) != len(changes) + 1 or list(changes) != sorted(changes):
        raise InputError(f"Expected ascending changes and one rate more, got {rates}, {changes}.")
    return lambda step: rates[bisect.bisect_right(changes, step)]
