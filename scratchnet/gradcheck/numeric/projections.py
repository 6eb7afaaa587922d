"""Checking a large array with a number of calls that does not depend on its size.

Move the whole array along a random direction d. For any upstream gradient dy, the chain rule says

    backward(dy) . d  =  dy . (slope of y along d)

and one wrong entry of the gradient is enough to break the equality.
"""

from typing import NamedTuple

import numpy as np

from scratchnet.gradcheck.numeric.noise import sizes
from scratchnet.gradcheck.numeric.slopes import Point, Slopes
from scratchnet.gradcheck.numeric.subject import AGREEMENT, Subject, Variable


class Projection(NamedTuple):
    claimed: float
    numerical: float
    tolerance: float
    complete: bool  # nearly all outputs were smooth along the direction, and sharply measured

    @property
    def wrong(self) -> bool:
        return not abs(self.claimed - self.numerical) <= self.tolerance


def project(subject: Subject, point: Point, variable: Variable) -> list[Projection]:
    """Two projections. The first keeps ties; the second is in proportion to each entry."""
    x = point.x[variable.part]
    scale = np.median(subject.scales(point.x)[variable.part])
    tied = scale * subject.tied_direction(x)
    free = sizes(x) * subject.rng.uniform(0.5, 1.5, x.size) * subject.rng.choice([-1, 1], x.size)
    projections = [_along(subject, point, variable, tied)]
    # Entries far smaller than their scale would move the output too little to be measured.
    stretch = max(1.0, scale / sizes(x).max())
    return [*projections, _along(subject, point, variable, stretch * free)]


def _along(subject: Subject, point: Point, variable: Variable, move: np.ndarray) -> Projection:
    direction = np.zeros((1, point.x.size))
    direction[0, variable.part] = move
    step = np.array([2.0**-4 if point.noise.coarse else 2.0**-18])
    slopes = point.slopes(direction, step)
    projection = _compare(subject, point, variable, move, slopes, 0.0)
    if not projection.wrong and not projection.complete and not slopes.kinked.any():
        longer = point.slopes(direction, 4096 * step)
        better = (longer.error < slopes.error) & ~longer.contradicts(slopes) & ~longer.kinked
        slopes = longer.where(better, slopes)
        projection = _compare(subject, point, variable, move, slopes, 0.0)
    if projection.wrong:
        slopes = point.confirmed(slopes, direction, step)
        projection = _compare(subject, point, variable, move, slopes, 0.0)
    if (
        projection.wrong
        and abs(projection.claimed - projection.numerical) < 1e3 * projection.tolerance
    ):
        noise = float(subject.backward_noise(point.x)[variable.part].max())
        projection = _compare(subject, point, variable, move, slopes, noise)
    return projection


def _compare(
    subject: Subject,
    point: Point,
    variable: Variable,
    move: np.ndarray,
    slopes: Slopes,
    backward_noise: float,
) -> Projection:
    slope, error = slopes.middle[0], slopes.error[0]
    smooth = ~slopes.kinked[0] & np.isfinite(error)
    typical = np.sqrt(np.mean(np.where(smooth & (error < np.abs(slope)), slope, 0) ** 2))
    negligible = 3e-3 if point.noise.coarse else 1e-6
    usable = smooth & (error <= max(1e-2 * typical, negligible))
    dy = usable * subject.upstream()
    gradient = subject.gradients(point.x, dy[None])[0, variable.part]
    tolerance = 2 * np.linalg.norm(
        dy * np.where(usable, error + (AGREEMENT + subject.slack) * np.abs(slope), 0)
    ) + np.linalg.norm(np.nan_to_num(4 * point.noise.eps * gradient + backward_noise) * move)
    return Projection(
        float(gradient @ move), float(dy @ slope), float(tolerance), bool(usable.mean() > 0.9)
    )
