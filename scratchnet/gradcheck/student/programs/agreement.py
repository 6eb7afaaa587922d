"""Which of a step's parameters move along the gradient of which loss.

A step may differ from the gradient by one positive factor, the same for all parameters. With Adam
or clipping it differs by more, so an array that the step visibly follows may speak for it.
"""

import math
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from scratchnet.gradcheck.student.programs.losses import USUAL, Key
from scratchnet.gradcheck.student.programs.replay import Result
from scratchnet.gradcheck.student.programs.step import ROUNDING, Arrays, Point, Step

TIGHT = 2e-5  # of a typical slope: twenty times the error of measuring one
GUARDED = 1e-3  # what a guard such as log(p + 1e-5) may cost, in every parameter alike
TINY = 1e-150
UNMEASURABLE = 0.05  # an allowance this large would let a mistake through
FOLLOWS = 0.9  # the share of an array's weight that has the sign of the step


class Claims(NamedTuple):
    """Arrays that stand for minus a parameter's move, the move itself first: (claims, points)."""

    slopes: np.ndarray  # along each point's direction
    typical: np.ndarray  # the size of such a slope
    rounding: np.ndarray


class Fit(NamedTuple):
    """How one loss agrees with the step."""

    loss: Key
    factor: float  # of the claims that agree, over the true gradient
    right: list[str]
    ratios: dict[str, float]  # of each parameter whose move has the gradient's direction
    differences: dict[str, float]
    tolerances: dict[str, float]
    allowance: str = ""  # "guard" or "decay", if it agrees only with one


def claims_of(step: Step) -> dict[str, Claims]:
    """For each parameter: its move, and each value that the move follows at every point."""
    claims, tables = {}, {}
    for name in step.parameters:
        shape = np.squeeze(step.points[0].moves[name]).shape
        if shape not in tables:
            tables[shape] = _values_of_shape(shape, step.points)
        down = np.array([-np.ravel(point.moves[name]) for point in step.points])
        starts, along = (
            np.array([np.broadcast_to(a, np.shape(p.moves[name])).ravel() for p, a in arrays])
            for arrays in (
                [(point, point.start[name]) for point in step.points],
                [(point, point.directions[name]) for point in step.points],
            )
        )
        rows = np.concatenate([down[None], _followed(tables[shape], down, starts)])
        rounding = np.zeros(rows.shape[:2])  # a small move of a large number has few digits
        rounding[0] = 4 * ROUNDING * np.linalg.norm(starts * along, axis=1)
        typical = np.linalg.norm(rows, axis=2) * np.sqrt(np.mean(along**2, axis=1))
        claims[name] = Claims((rows * along).sum(2), typical, rounding)
    return claims


def fit(step: Step, claims: Mapping[str, Claims], loss: Key, may_decay: bool = True) -> Fit:
    """The factor that most parameters agree on, allowing for a guard or weight decay if need be."""
    exact = _fit(step, claims, loss, TIGHT)
    if len(exact.right) == len(claims):
        return exact
    if may_decay and len(step.points) > 2:
        decayed = _fit(step, claims, loss, TIGHT, decay=True)
        if len(decayed.right) > len(exact.right):
            return decayed._replace(allowance="decay")
    if len(exact.right) <= 1:  # a mistake further down leaves the last layer exact
        guarded = _fit(step, claims, loss, GUARDED)
        if len(guarded.right) == len(claims):
            return guarded._replace(allowance="guard")
    return exact


def unlikeness(step: Step, a: Key, b: Key) -> float:
    """How far two losses are from being one, up to a positive factor."""
    (yours, _), (theirs, _) = step.slopes(a), step.slopes(b)
    factor = np.vdot(yours, theirs) / np.vdot(theirs, theirs)
    gaps = np.linalg.norm(yours - factor * theirs, axis=1)
    return float((gaps / np.linalg.norm(yours, axis=1)).max()) if factor > 0 else np.inf


def penalised(step: Step, own: Key, plain: Key) -> bool:
    """Whether `own` is a multiple of `plain` plus multiples of the parameters' squares."""
    (yours, errors), (theirs, _) = step.slopes(own), step.slopes(plain)
    squares = [_square_slopes(name, step.points) for name in step.parameters]
    columns = np.zeros((1 + len(squares), *yours.shape))
    columns[0] = theirs
    for k, slopes in enumerate(squares):
        columns[1 + k, k] = slopes
    scale = np.linalg.norm(yours, axis=1, keepdims=True)
    matrix = (columns / scale).reshape(len(columns), -1).T
    weights = np.linalg.lstsq(matrix, (yours / scale).ravel())[0]
    gaps = np.abs(yours - np.tensordot(weights, columns, 1))
    penalty = weights[1:] * np.linalg.norm(squares, axis=1) / scale[:, 0]
    explained = (gaps <= 4 * errors + TIGHT * scale).all()
    return bool(explained and weights[0] > 0 and penalty.max() > 10 * TIGHT > -penalty.min())


def agrees_again(step: Step, loss: Key, results: list[Result]) -> bool:
    """Whether an edited step, replayed from the first points, moves down this loss."""
    points = []
    for point, result in zip(step.points, results, strict=False):
        moves: Arrays = step.moves(result)
        if any(np.shape(moves.get(n, [])) != point.start[n].shape for n in step.parameters):
            return False
        if not np.isclose(_total(result, loss), _total(point.result, loss), 1e-12, 0):
            return False  # the edit has changed the forward pass
        points.append(point._replace(result=result, moves=moves))
    edited = Step(step.replay, step.moves, step.watch, step.parameters, points)
    found = fit(edited, claims_of(edited), loss)
    return len(found.right) == len(step.parameters) and found.factor > 0


def _total(result: Result, loss: Key) -> float:
    return result.losses.get(loss, result.losses.get((loss[0], "squared", "left"), np.nan))


def _fit(
    step: Step, claims: Mapping[str, Claims], loss: Key, tolerance: float, decay: bool = False
) -> Fit:
    slopes, errors = step.slopes(loss)
    own, tables = [], []
    for name, true, error in zip(step.parameters, slopes, errors, strict=True):
        claimed, typical, rounding = claims[name]
        true = np.tile(true, (len(claimed), 1))
        if decay:  # take out of the move what lies along the weights
            squares = _square_slopes(name, step.points)
            both = np.linalg.lstsq(np.transpose([true[0], squares]), claimed[0])[0]
            claimed = claimed.copy()
            claimed[0] -= max(both[1], 0) * squares * (step.points[0].start[name].size > 1)
        weights = true / (typical + typical.max() * error / np.abs(true).max() + TINY) ** 2
        own.append(np.nan_to_num((weights * claimed).sum(1) / (weights * true).sum(1)))
        tables.append((claimed, true, typical, error, rounding))

    def gaps(k: int, factor: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Differences and allowances, relative to a typical slope: (..., claims, points)."""
        claimed, true, typical, error, rounding = tables[k]
        size = np.maximum(typical, np.abs(factor * true)) + TINY
        allowed = tolerance + (4 * np.abs(factor) * error + rounding) / size
        return np.abs(claimed - factor * true) / size, allowed

    def agree(k: int, factor: np.ndarray) -> np.ndarray:
        return np.less_equal(*gaps(k, factor)).all(-1)

    alone = [agree(k, factors[:, None]) & (factors != 0) for k, factors in enumerate(own)]
    proposed = np.concatenate([factors[fits] for factors, fits in zip(own, alone, strict=True)])
    moves = np.array([claims[name].slopes[0] for name in step.parameters])
    factor, right = float(np.linalg.norm(moves) / np.linalg.norm(slopes)), []
    if proposed.size:
        # Either the moves agree or the arrays do: a rate of 1 / N must not pass a sum for a mean.
        agreeing = [agree(k, proposed[:, None, None]) for k in range(len(own))]
        votes = np.array([np.append(claim[:, 1:].any(1), claim[:, 0]) for claim in agreeing])
        proposed = np.tile(proposed, 2)
        entries = [step.points[0].start[name].size for name in step.parameters] @ votes
        best = np.lexsort((entries, np.isclose(proposed, 1, 1e-3), proposed > 0, votes.sum(0)))[-1]
        factor = float(proposed[best])
        right = [name for name, vote in zip(step.parameters, votes[:, best], strict=True) if vote]

    found = Fit(loss, factor, right, {}, {}, {})
    for k, name in enumerate(step.parameters):
        if alone[k][0]:
            found.ratios[name] = float(own[k][0])
        differences, allowed = gaps(k, np.array(factor))
        closest = np.argsort((differences / allowed).max(1))
        claim = next((c for c in closest if (name in right) == agree(k, np.array(factor))[c]), 0)
        at = claim, np.argmax(differences[claim] / allowed[claim])
        found.differences[name], found.tolerances[name] = float(differences[at]), float(allowed[at])
    return found._replace(right=[name for name in right if found.tolerances[name] < UNMEASURABLE])


def _values_of_shape(shape: tuple[int, ...], points: list[Point]) -> np.ndarray:
    """(values, points, entries): the step's values that have this shape, or its transpose."""
    found = []
    for event, first in points[0].result.values.items():
        if first.size == math.prod(shape):
            arrays = [np.squeeze(point.result.values.get(event, np.nan)) for point in points]
            for turned in [arrays, [array.T for array in arrays]][: 1 + (len(shape) == 2)]:
                if all(array.shape == shape for array in turned):
                    found.append(turned)
    table = np.array(found).reshape(len(found), len(points), math.prod(shape))
    return table[np.isfinite(table).all((1, 2))]


def _followed(values: np.ndarray, down: np.ndarray, starts: np.ndarray) -> np.ndarray:
    """Those of `values` that the move follows, each with the sign of `down`, which is minus it."""
    share = (values * np.sign(down)).sum(2) / (np.abs(values).sum(2) + TINY)
    if down.shape[1] > 4:  # weight decay may outweigh the gradient, so look across the weights too
        unit = starts / np.linalg.norm(starts, axis=1, keepdims=True)
        a, b = (array - unit * (array * unit).sum(-1, keepdims=True) for array in (values, down))
        cosine = (a * b).sum(2) / (np.linalg.norm(a, axis=2) * np.linalg.norm(b, axis=1) + TINY)
        share = np.where(np.abs(cosine) > 1 - 1e-9, cosine, share)
    follows = (np.abs(share) > 2 * FOLLOWS - 1).all(1) & (np.ptp(np.sign(share), axis=1) == 0)
    rows = (values * np.sign(share)[:, :, None])[follows]
    return rows[~np.isclose(rows, down, 1e-6, 0).all((1, 2))]  # that is the move itself


def _square_slopes(name: str, points: list[Point]) -> np.ndarray:
    """(points,): the slopes of half the sum of the parameter's squares."""
    return np.array([np.vdot(point.start[name], point.directions[name]) for point in points])


def is_usual(loss: Key) -> bool:
    return loss[1] in USUAL
