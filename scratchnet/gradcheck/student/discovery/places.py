"""Fitting a teacher's plan to a student's class, which may keep its arrays under other names.

The plan says that the parameter is `self.g` and its gradient `self.dg`. Where the student's object
has no such array, another of that shape takes its place. This only chooses what to judge.
"""

import itertools
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from scratchnet.gradcheck.arguments import flat
from scratchnet.gradcheck.randomness import seeded
from scratchnet.gradcheck.student.discovery import names
from scratchnet.gradcheck.student.discovery.matching import Claim, compared, is_named_for
from scratchnet.gradcheck.student.discovery.routine import (
    Invocation,
    Operand,
    Routine,
    as_data,
    from_data,
    outputs,
    run,
)
from scratchnet.gradcheck.student.discovery.store import Path, Store, spelled, walk
from scratchnet.gradcheck.student.discovery.survey import Namespace
from scratchnet.gradcheck.student.discovery.trials import Bench
from scratchnet.gradcheck.student.discovery.variables import response, upstream_for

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
    shape = variable.value.squeeze().shape
    present = tuple(path for path in variable.paths if path in made)
    others = [(path,) for path in sorted(free, key=lambda path: not stems & names.stems(path))]
    for paths in [present] if present else others:
        own = np.asarray(made[paths[0]])
        if own.squeeze().shape in (shape, shape[::-1]):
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
    upstream = upstream_for(here)
    store = run(routine, namespace, upstream=upstream, before=note)
    after = _in_object(store) | dict(walk(store["backward"], ("backward",)))
    written = {
        p: array for p, array in after.items() if not np.array_equal(array, before.get(p, ()))
    }
    taken = {path for v in routine.variables for path in (*v.paths, v.source)}

    def moved(index: int, variable: Operand) -> Operand:
        if variable.source is None or variable.source in written or variable.update:
            return variable
        others = [other for other in routine.variables if other is not variable]
        free = [
            path
            for path in _shaped_like(variable, written)
            if path not in taken and not any(is_named_for(path[1:], other) for other in others)
        ]
        # A name decides before a value does, so that two gradients that are swapped stay wrong.
        found = [path for path in free if is_named_for(path[1:], variable)]
        if not found and (slopes := response(Bench(namespace), routine, index, flat(here))):
            slopes = slopes._replace(slopes=slopes.slopes @ flat(upstream))
            found = [p for p in free if compared(routine, store, slopes, Claim(p, p)).is_exact]
        found = found or [path for path in free if names.is_gradient(path)]
        if not found:
            return variable
        taken.add(path := found[0])
        own_name = spelled(path, store) if path[0] == "self" else variable.gradient
        return variable._replace(source=path, gradient=own_name)

    return routine._replace(variables=tuple(itertools.starmap(moved, enumerate(routine.variables))))


def _in_object(store: Store) -> Arrays:
    return dict(walk(store["self"], ("self",)))


def _shaped_like(variable: Operand, arrays: Arrays) -> list[Path]:
    shape = np.empty(variable.held_as or variable.value.shape).squeeze().shape
    return [path for path, array in arrays.items() if np.squeeze(array).shape == shape]
