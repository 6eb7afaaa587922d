"""Measuring a training step: which numbers are its parameters, and every loss's true slopes.

Nothing is read from names here. A parameter is a number or an array that the step writes, that
keeps a nudge, and on which the backward pass depends.
"""

import re
from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from scratchnet.gradcheck.student.lines.recording import Nudge, direction
from scratchnet.gradcheck.student.programs.losses import USUAL, Key
from scratchnet.gradcheck.student.programs.replay import Plan, Replay, Result

STEP = 1e-6  # of a parameter's size: rounding and curvature then both cost about 1e-6 of a slope
POINTS = 3  # a factor that is the same at three points is a constant, not a lost term
MOST_VARIABLES = 150  # each costs seven replays
KEPT_NUDGE = 0.3  # what is left of a nudge to a parameter; a hidden state forgets far more
SHRINKS = (1.0, 0.3, 0.1, 0.01, 0.001)  # of the starting weights, until nothing saturates
IDLE = 1e-5  # of the largest move: what Adam makes of rounding noise
ROUNDING = 4e-16

Arrays = dict[str, np.ndarray]
Moves = Callable[[Result], Arrays]
"""How far the stretch moved each variable, or the way that it says that each should move."""


class NotMeasured(Exception):
    """There is a training step, but it cannot be measured. The text follows "because"."""


class Point(NamedTuple):
    """The step from one set of starting values. Each parameter is nudged along one direction."""

    start: Arrays
    result: Result
    moves: Arrays
    directions: Arrays
    slopes: dict[Key, np.ndarray]  # (parameters,)
    errors: dict[Key, np.ndarray]
    curved: bool  # every parameter's move depends on its own value


@dataclass
class Step:
    replay: Replay
    moves: Moves
    watch: list[str]
    parameters: list[str]
    points: list[Point]

    def slopes(self, loss: Key) -> tuple[np.ndarray, np.ndarray]:
        """The loss's slopes and their errors, each (parameters, points)."""
        slopes = np.array([point.slopes[loss] for point in self.points]).T
        return slopes, np.array([point.errors[loss] for point in self.points]).T

    def losses(self) -> list[Key]:
        """The candidates that depend on every parameter."""
        everywhere = [k for k in self.points[0].slopes if all(k in p.slopes for p in self.points)]
        found = {key: self.slopes(key)[0] for key in everywhere}
        return [k for k, s in found.items() if np.isfinite(s).all() and s.any(axis=1).all()]


def by_update(result: Result) -> Arrays:
    """What the step added to each variable that it wrote."""
    moves = {}
    for name, after in result.after.items():
        before = result.before[name]
        if after.size == before.size:
            moves[name] = after.reshape(before.shape) - before
        elif _broadcasts(before.shape, after.shape):
            moves[name] = after - before
    return moves


def by_name(result: Result) -> Arrays:
    """For a program that updates nothing: dW1, grad_W1 or W1_new says which way W1 should move."""
    moves = {}
    for name, before in result.before.items():
        own = re.escape(name)
        gradient = rf"(?:d|d_|d\w{{1,8}}_?d_?|(?:grad|gradient|nabla)_?){own}|{own}_grad(?:ient)?"
        updated = rf"(?:new|updated)_?{own}|{own}_?(?:new|updated|next)"
        for other, value in result.after.items():
            if value.size == before.size and re.fullmatch(updated, other, re.IGNORECASE):
                moves[name] = value.reshape(before.shape) - before
            elif value.size == before.size and re.fullmatch(gradient, other, re.IGNORECASE):
                moves.setdefault(name, -value.reshape(before.shape))
    return moves


def may_train(replay: Replay, first: Result) -> bool:
    """A test that costs two replays. A step reads its weights and keeps most of a nudge to them. A
    loop that only evaluates overwrites what it changes, or adds to it.
    """
    start = _candidates(first, by_update)
    if not start:
        return False
    nudges = {n: 1e-4 * _size(a) * direction(k, a.shape) for k, (n, a) in enumerate(start.items())}
    base = by_update(replay(Plan(start, list(start))))
    nudged = by_update(replay(Plan({n: start[n] + nudges[n] for n in start}, list(start))))
    for name, nudge in nudges.items():
        if name not in base or name not in nudged or base[name].shape != nudged[name].shape:
            return True  # nothing is ruled out
        change = np.nan_to_num(nudged[name] - base[name], nan=1e6)
        rounding = 8 * ROUNDING * np.nan_to_num(abs(start[name]) + abs(base[name]) + abs(nudge))
        read = (np.abs(change) > rounding) & (np.abs(change + nudge) > rounding)
        if read.any() and abs(np.mean((change + nudge) * nudge)) >= KEPT_NUDGE * np.mean(nudge**2):
            return True
    return False


def measure(replay: Replay, first: Result, moves: Moves, whole: bool) -> Step | None:
    """None if the stretch, whose plain run gave `first`, is not one step of training."""
    start = _candidates(first, moves)
    if not (names := list(start)):
        return None
    if len(names) > MOST_VARIABLES:
        raise NotMeasured(f"it changes over {MOST_VARIABLES} separate numbers or arrays")
    if whole:
        start = _not_computed(replay, start)
    watch = list(first.after) if moves is by_name else names
    shrinks = dict.fromkeys(start, 1.0)
    for _ in range(3):  # a layer whose inputs are large is saturated, and seems to have no effect
        parameters, idle = _parameters(replay, start, watch, shrinks)
        shrinks |= {name: shrinks[name] / 30 for name in idle}
        if not idle:
            break
    if not parameters or set(parameters) & set(first.repeated):
        return None
    step = Step(replay, moves, watch, parameters, [])
    for seed in range(POINTS):
        step.points.append(_point(step, {name: start[name] for name in parameters}, seed, shrinks))
    return _without_idle(step)


def _candidates(first: Result, moves: Moves) -> Arrays:
    """The starting values of all that may be parameters. There are none if no one step is taken."""
    moved = {n: m for n, m in moves(first).items() if moves is by_name or n in first.written}
    changed = {name for name in moved if moved[name].any()}
    # Of two names for one array, an update may rebind just one.
    groups: dict[str, list[str]] = {}
    for name in moved:
        groups.setdefault(first.aliases.get(name, name), []).append(name)
    names = [next((n for n in group if n in changed), group[0]) for group in groups.values()]
    names = [name for name in names if _could_be_parameter(first, name, moves)]
    if not changed.intersection(names) or changed <= set(first.repeated):
        return {}
    # A number that grows into an array, as b = 0 does, stood for that array.
    return {n: first.before[n] + 0 * moved[n] if not first.before[n].ndim else first.before[n]
            for n in names}  # fmt: skip


def _without_idle(step: Step) -> Step | None:
    """A bias just before a batch norm has no gradient and gets none: it moves by noise alone."""
    sizes = np.array([[np.abs(p.moves[n]).max() for n in step.parameters] for p in step.points])
    keep = (sizes > IDLE * sizes.max()).any(axis=0)
    for point in step.points:
        for key in (key for key in point.slopes if key[1] != "own"):
            keep |= np.abs(point.slopes[key]) > 10 * point.errors[key]
    for point in step.points:
        for table in point.slopes, point.errors:
            table.update({key: row[keep] for key, row in table.items()})
    step.parameters = [name for name, kept in zip(step.parameters, keep, strict=True) if kept]
    return step if step.parameters else None


def _could_be_parameter(first: Result, name: str, moves: Moves) -> bool:
    """Counters, indices and labels stay whole numbers. A parameter may start as one, or stay 0."""
    before, after = first.before[name], first.after[name]
    whole = (after == np.round(after)).all() and (before == np.round(before)).all()
    zeros = before.size > 1 and not before.any() and not after.any()
    return bool(np.isfinite(before).all()) and (moves is by_name or zeros or not whole)


def _not_computed(replay: Replay, start: Arrays) -> Arrays:
    """In a whole program, the variables include values that it computes from the others."""
    computed = set()
    for name, array in start.items():
        before = replay(Plan({name: _moved(array, 0, 1.0)}, list(start))).before
        computed |= {n for n in before if n != name and not np.all(before[n] == start[n])}
    return {name: array for name, array in start.items() if name not in computed}


def _parameters(
    replay: Replay, values: Arrays, watch: list[str], shrinks: Mapping[str, float]
) -> tuple[list[str], list[str]]:
    """Nudge each variable in turn. Also gives the arrays that kept their nudge, to no effect."""
    start = {
        name: _moved(array, k, shrinks[name]) for k, (name, array) in enumerate(values.items())
    }
    # Zeros may be a mean of squares, of which the step takes the root.
    start = {name: array if values[name].any() else abs(array) for name, array in start.items()}
    base = replay(Plan(start, watch))
    depends: dict[Key, list[str]] = {}
    lasting, driven = [], set()
    for seed, (name, array) in enumerate(start.items()):
        nudge = 1e-4 * shrinks[name] * _size(values[name]) * direction(500 + seed, array.shape)
        result = replay(Plan({**start, name: array + nudge}, watch))
        if name not in result.after or name not in base.after:
            continue
        kept = np.nan_to_num(
            result.after[name] - base.after[name], nan=1e6
        )  # NaN rules nothing out
        kept = kept.reshape(array.shape) if kept.size == array.size else kept
        if not _broadcasts(array.shape, kept.shape):
            continue
        share = abs(np.mean(kept * nudge)) / np.mean(nudge**2)
        if share < KEPT_NUDGE or (share < 0.95 and _is_state(replay, start, watch, base, name)):
            continue
        others = result.after.keys() & base.after.keys() - {name}
        others = {n for n in others if not np.array_equal(result.after[n], base.after[n])}
        lasting.append(name)
        driven |= others
        moved = [k for k, loss in result.losses.items() if loss != base.losses.get(k)]
        moved = [key for key in moved if np.isfinite(result.losses[key])]
        steady = np.abs(kept - nudge).max() <= 8 * ROUNDING * np.abs(base.after[name]).max()
        if others or not steady or any(kind == "input" for _, kind, _ in moved):  # no mere total
            for key in moved:
                depends.setdefault(key, []).append(name)

    # Most values of a backward pass depend on all the parameters, and on nothing else.
    votes = Counter[tuple[str, ...]]()
    for group in (group for key, group in depends.items() if key[2] == "first"):
        votes[tuple(group)] += len(group)
    found = set(max(votes, key=votes.__getitem__, default=()))
    # Separate outputs may have separate weights. Momentum starts at zero, and a rate is not driven.
    for (site, kind, side), group in depends.items():
        if kind == "input" and (site, kind, _other(side)) not in depends:
            found |= {name for name in group if values[name].any() and name in driven}
    idle = [name for name in lasting if name not in found and np.ptp(values[name]) > 0]
    return [name for name in start if name in found], idle


def _is_state(replay: Replay, start: Arrays, watch: list[str], base: Result, name: str) -> bool:
    """A recurrent network's state is handed on too, but the gradients are computed from it."""
    size = float(np.abs(base.after[name]).sum())
    event = next((event for event, value in base.values.items() if value == size), None)
    if event is None or base.after[name].size == 1:
        return False
    after = replay(Plan(start, watch, change=Nudge(*event, 1e-3))).after
    arrays = [other for other in start if other != name and start[other].size > 1]
    changed = [n for n in arrays if not np.array_equal(after.get(n, []), base.after.get(n, []))]
    return 2 * len(changed) > len(arrays) > 0


def _other(side: str) -> str:
    return "right" if side == "left" else "left"


def _point(
    step: Step, values: Mapping[str, np.ndarray], seed: int, shrinks: Mapping[str, float]
) -> Point:
    """Near the program's own start, but off its zeros, and smaller if the outputs saturate."""
    for shrink in SHRINKS:
        start = {
            name: _moved(array, 1000 * (seed + 1) + k, shrink * shrinks[name])
            for k, (name, array) in enumerate(values.items())
        }
        base = step.replay(Plan(start, step.watch, arrays=True))
        moves = step.moves(base)
        usable = all(name in moves and np.isfinite(moves[name]).all() for name in start)
        if usable and not base.saturated:
            break
    if not usable:
        raise NotMeasured("it gives NaN or stops when it starts from other weights")
    if seed == 0 and not _same(step.replay(Plan(start, step.watch)).after, base.after):
        raise NotMeasured("it does not do the same thing twice from the same start")

    keys = list(base.losses)
    here = np.array([base.losses[key] for key in keys])
    directions, slopes, errors, curved = {}, [], [], True
    for k, (name, array) in enumerate(start.items()):
        directions[name] = (
            shrink
            * shrinks[name]
            * _size(values[name])
            * direction(7000 * (seed + 1) + k, array.shape)
        )
        sides = [
            step.replay(Plan({**start, name: array + sign * directions[name]}, step.watch))
            for sign in (STEP, -STEP)
        ]
        up, down = (np.array([side.losses.get(key, np.nan) for key in keys]) for side in sides)
        slopes.append((up - down) / (2 * STEP))
        # The two one-sided slopes differ by the curvature, a kink or the noise.
        errors.append((np.abs(up + down - 2 * here) + 8 * ROUNDING * np.abs(here)) / STEP)
        bent = step.moves(sides[0]).get(name, moves[name]) - moves[name]
        curved &= not moves[name].any() or np.abs(bent).max() > 8 * ROUNDING * np.abs(array).max()
    by_key = [dict(zip(keys, np.transpose(table), strict=True)) for table in (slopes, errors)]
    _add_up_outputs(*by_key)
    return Point(start, base, moves, directions, by_key[0], by_key[1], curved)


def _add_up_outputs(slopes: dict[Key, np.ndarray], errors: dict[Key, np.ndarray]) -> None:
    """Keep the usual losses whose target is constant, and add their sum over all outputs."""
    totals: dict[str, list[Key]] = {kind: [] for kind in USUAL}
    for site, kind, side in [key for key in slopes if key[1] in USUAL]:
        target = site, "input", _other(side)
        if (np.abs(slopes[target]) <= errors[target]).all() and slopes[site, "input", side].any():
            totals[kind].append((site, kind, side))
        else:
            del slopes[site, kind, side]
    for key in [key for key in slopes if key[1] == "input"]:
        del slopes[key]
    for kind, keys in totals.items():
        if len(keys) > 1:
            for table in slopes, errors:
                table[keys[0][0], kind, "all"] = np.sum([table[key] for key in keys], axis=0)


def _size(array: np.ndarray) -> float:
    """The size of an entry, and no less than one that would give a unit a fair signal."""
    return max(float(np.sqrt(np.mean(array**2))), 1 / np.sqrt(max(array.shape, default=1)))


def _moved(array: np.ndarray, seed: int, shrink: float) -> np.ndarray:
    return np.asarray(shrink * (array + 0.5 * _size(array) * direction(seed, array.shape)))


def _broadcasts(before: tuple[int, ...], after: tuple[int, ...]) -> bool:
    pairs = zip(before[::-1], after[::-1], strict=False)
    return len(after) >= len(before) and all(old in (1, new) for old, new in pairs)


def _same(a: Arrays, b: Arrays) -> bool:
    return a.keys() == b.keys() and all(np.array_equal(a[n], b[n], equal_nan=True) for n in a)
