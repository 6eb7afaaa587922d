"""Fitting a teacher's plan to a student's class, which may keep its arrays under other names.

The plan says that the parameter is `self.g` and its gradient `self.dg`. Where the student's object
has no such array, another of that shape takes its place. This only chooses what to judge.
"""

import itertools
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from scratchnet.gradcheck.numeric import quick
from scratchnet.gradcheck.randomness import seeded
from scratchnet.gradcheck.student.discovery import names
from scratchnet.gradcheck.student.discovery.routine import (
    Invocation,
    Operand,
    Routine,
    as_data,
    from_data,
    gradient,
    outputs,
    run,
)
from scratchnet.gradcheck.student.discovery.store import Path, Store, spelled, walk
from scratchnet.gradcheck.student.discovery.survey import Namespace

CLOSE = 1e-3
MOST_ARRANGEMENTS = 24  # all the orders of four arrays of one shape

Arrays = dict[Path, Any]


def arrangements(plan: dict[str, Any], namespace: Namespace) -> list[dict[str, Any]]:
    """The plan for each way in which its parameters may be the student's, the likeliest first."""
    routine, made = from_data(plan), dict[Path, Any]()

    def note(_: Invocation, store: Store) -> None:
        made.update(_in_object(store))
        raise StopIteration

    if routine.steps[0].slot == "self" and not routine.lazy:
        with suppress(Exception), seeded(), np.errstate(all="ignore"):  # the judge reports errors
            run(routine._replace(variables=()), namespace, before=note)
    taken = {path for variable in routine.variables for path in variable.paths}
    free = [path for path in made if path not in taken and not names.is_gradient(path)]
    choices = [_places(variable, made, free) for variable in routine.variables]
    distinct = (each for each in itertools.product(*choices) if _are_distinct(each))
    found = list(itertools.islice(distinct, MOST_ARRANGEMENTS))
    return [as_data(routine._replace(variables=variables)) for variables in found] or [plan]


def with_own_gradients(plan: dict[str, Any], namespace: Namespace) -> dict[str, Any]:
    """The plan, reading each gradient where the student's backward pass leaves it."""
    routine = from_data(plan)
    with suppress(Exception), seeded(), np.errstate(all="ignore"):
        routine = _with_own_gradients(routine, namespace)
    return as_data(routine)


def _places(variable: Operand, made: Arrays, free: list[Path]) -> list[Operand]:
    """The variable at its own place or, if the object has none such, at each that would do."""
    if variable.paths[0][0] != "self" or not variable.value.ndim:
        return [variable]
    stems, options = names.stems(variable.paths[0]), []
    present = tuple(path for path in variable.paths if path in made)
    others = [(path,) for path in sorted(free, key=lambda path: not stems & names.stems(path))]
    for paths in [present] if present else others:
        own = np.asarray(made[paths[0]])
        if own.squeeze().shape in (
            variable.value.squeeze().shape,
            variable.value.squeeze().T.shape,
        ):
            held_as = () if own.shape == variable.value.shape else own.shape
            options.append(variable._replace(paths=paths, held_as=held_as))
    return options or [variable]


def _are_distinct(variables: Sequence[Operand]) -> bool:
    return len({variable.paths[0] for variable in variables}) == len(variables)


def _with_own_gradients(routine: Routine, namespace: Namespace) -> Routine:
    before: Arrays = {}

    def note(step: Invocation, store: Store) -> None:
        if step.slot == "backward":
            before.update({path: np.copy(array) for path, array in _in_object(store).items()})

    here = outputs(routine, run(routine, namespace))
    upstream = [quick.direction(k, y.shape) for k, y in enumerate(here)]
    store = run(routine, namespace, upstream=upstream, before=note)
    after = _in_object(store) | dict(walk(store["backward"], ("backward",)))
    written = {
        p: array for p, array in after.items() if not np.array_equal(array, before.get(p, ()))
    }
    taken = {path for v in routine.variables for path in (*v.paths, v.source)}
    variables = list(routine.variables)
    for index, variable in enumerate(variables):
        if variable.source is None or variable.source in written or variable.update:
            continue
        others = [other for other in routine.variables if other is not variable]
        free = [
            variable._replace(source=path)
            for path in _shaped_like(variable, written)
            if path not in taken and not any(_is_named_for(path, other) for other in others)
        ]
        # A name decides before a value does, so that two gradients that are swapped stay wrong.
        named = [each for each in free if _is_named_for(each.source or (), variable)]
        right = [v for v in free if _is_right(routine, namespace, index, v, store, upstream)]
        likely = [each for each in free if names.is_gradient(each.source or ())]
        for chosen in (named or right or likely)[:1]:
            taken.add(path := chosen.source or ())
            own_name = spelled(path, store) if path[0] == "self" else variable.gradient
            variables[index] = chosen._replace(gradient=own_name)
    return routine._replace(variables=tuple(variables))


def _in_object(store: Store) -> Arrays:
    return dict(walk(store["self"], ("self",)))


def _shaped_like(variable: Operand, arrays: Arrays) -> list[Path]:
    shape = np.empty(variable.held_as or variable.value.shape).squeeze().shape
    return [path for path, array in arrays.items() if np.squeeze(array).shape == shape]


def _is_named_for(path: Path, variable: Operand) -> bool:
    own = {stem for each in variable.paths for stem in names.stems(each[1:])}
    return bool(own & names.stems(path[1:], gradient=True))


def _is_right(
    routine: Routine,
    namespace: Namespace,
    index: int,
    variable: Operand,
    store: Store,
    upstream: Sequence[np.ndarray],
) -> bool:
    """Whether the array at the variable's source has the right slope along one direction."""
    direction = quick.direction(len(upstream) + index, variable.value.shape)

    def loss(distance: float) -> float:
        values = [each.value for each in routine.variables]
        values[index] = values[index] + distance * direction
        moved = outputs(routine, run(routine, namespace, values))
        return sum(float(np.vdot(y, dy)) for y, dy in zip(moved, upstream, strict=True))

    slope, error = quick.quick_slope(loss, loss(0))
    return quick.agrees(np.vdot(gradient(routine, variable, store), direction), slope, CLOSE, error)
