"""The `Problem` that one of a teacher's definitions sets, from its example or from a guess."""

import inspect
from collections.abc import Sequence
from contextlib import suppress
from copy import deepcopy
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from scratchnet.errors import InputError
from scratchnet.gradcheck.arguments import is_numeric, parameter_names, walk
from scratchnet.gradcheck.judge import NO_INPUTS
from scratchnet.gradcheck.pair import Function, Pair
from scratchnet.gradcheck.randomness import seeded
from scratchnet.gradcheck.student import stateful
from scratchnet.gradcheck.student.discovery import Found, discover_called, pair_from
from scratchnet.gradcheck.student.discovery.names import BACKWARD, says
from scratchnet.gradcheck.student.discovery.routine import changed_inputs, from_data, run
from scratchnet.gradcheck.student.examples import constants_of, examples_from
from scratchnet.gradcheck.student.library import library_problem
from scratchnet.gradcheck.student.problem import Examples, Problem, pair_names
from scratchnet.gradcheck.student.program import parameters_of
from scratchnet.gradcheck.student.values import CLOSE, distance

DRAWS = 2  # of each example: a mistake that one happens to miss, the other may show
SEEDS = 10**6

Namespace = dict[str, Any]


def from_found(found: Found) -> Problem:
    """A class, a loss or a pair with no example, called in the way that was found to fit it."""
    if found.status != "ready" or not found.certain:
        raise InputError("It did not run as a forward and a backward pass.")
    draws = DRAWS if len(found.cases) == 1 else 1

    def examples(rng: np.random.Generator) -> list[tuple[Any, ...]]:
        seeds = rng.integers(SEEDS, size=draws).tolist()
        cases = enumerate(found.cases)
        return [(_plan(found, k, seed), case) for k, case in cases for seed in seeds]

    return _planned(found, examples)


def from_function(
    namespace: Namespace, name: str, names: Sequence[str], example: Function
) -> Problem:
    """A pair, a loss or a plain function in the library's own form, with its NAME_example."""
    function, examples = namespace[names[0]], _draws(example)
    drawn = examples(np.random.default_rng(0))
    inputs = parameter_names(function, max(map(len, drawn)))
    listed = constants_of(name, namespace, [*inputs, *range(len(inputs))])
    constants = [k for k, parameter in enumerate(inputs) if parameter in listed or k in listed]
    problem = Problem(name, examples, function, constants=constants, inputs=inputs)
    if len(names) == 2:
        return problem
    given = deepcopy(drawn)
    results = [function(*args) for args in given]
    if results[0] is None:
        raise InputError(f"{name} returns nothing, so there is nothing to compare.")
    if wanted := _differentiated(function, drawn[0], results[0], constants):
        return replace(problem, form="loss", wanted=wanted)
    return replace(problem, form="function", in_place=distance(given, drawn) > CLOSE)


def from_class(namespace: Namespace, name: str, example: Function | None) -> Problem:
    """A layer with an example, or a class with state and no backward pass."""
    owner = namespace[name]
    draws = _draws(example) if example else partial(stateful.guessed_examples, owner)

    def uses(rng: np.random.Generator) -> list[tuple[Any, ...]]:
        return [tuple(stateful.written_use(owner, each)) for each in draws(rng)]

    problem = Problem(name, uses, owner, "function", stateful=True, in_place=False)
    problem = replace(problem, convention=inspect.getdoc(owner) or "", spellings=[name])
    if not any(says(member, BACKWARD) for member in dir(owner)):
        return problem

    def searched(example: tuple[Any, ...]) -> Found:
        found = discover_called(namespace, name, *_first_call(example))
        if found.status != "ready":
            raise InputError(f"It cannot be checked on its example. {found.reason}")
        return found

    def plans(rng: np.random.Generator) -> list[tuple[Any, ...]]:
        found = map(searched, draws(rng))
        return [(_plan(each, 0, int(rng.integers(SEEDS))), each.cases[0]) for each in found]

    def uses_with_parameters(rng: np.random.Generator) -> list[tuple[Any, ...]]:
        """Ones and zeros, as a layer's parameters often begin, would hide mistakes."""
        both = [(stateful.written_use(owner, each), searched(each).plan()) for each in draws(rng)]
        return [tuple(use._replace(plan=plan)) for use, plan in both]

    first = list(draws(np.random.default_rng(0)))
    stateful.written_use(owner, first[0])  # this refuses an example of another form
    layer = _planned(searched(first[0]), plans)
    methods = [[method for method, _ in calls] for _, calls in first]
    if all(len(set(each)) == len(each) for each in methods):
        return layer
    return replace(layer, over_time=replace(problem, examples=uses_with_parameters))


def from_library(namespace: Namespace, name: str) -> Problem:
    """The teacher's version of one of the library's ops, on the library's inputs."""
    forward = namespace[pair_names(name)[0]]
    problem = library_problem(name, parameters_of(forward), as_pair=True)
    return replace(problem, reference=forward, variants=(), settings=())


def _plan(found: Found, case: int, seed: int) -> dict[str, Any]:
    """Students must leave the inputs alone, if the teacher does."""
    plan = found.plan(case, seed)
    if "example" in plan:  # the pair is then called directly
        return plan
    routine = from_data(plan)
    with seeded():
        store = run(routine, found.namespace)
    changed = changed_inputs(routine, store, [variable.value for variable in routine.variables])
    return plan | {"guards_inputs": not changed and not routine.link}


def _planned(found: Found, examples: Examples) -> Problem:
    reference = partial(pair_from, namespace=found.namespace)
    leaves = reference(found.plan()).leaves()
    held = [f"{leaf.name} ({leaf.gradient})" for leaf in leaves if leaf.name.startswith("self.")]
    names = f"The check sets these, and reads their gradients: {', '.join(held)}." if held else ""
    convention = f"{inspect.getdoc(found.namespace[found.top_level[0]]) or ''} {names}".strip()
    problem = Problem(found.name, examples, reference, found.form, convention=convention)
    return replace(problem, planned=found.top_level)


def _first_call(example: tuple[Any, ...]) -> tuple[Any, Any]:
    """The arguments of a layer's constructor, and of the first method that is given any."""
    settings, calls = example
    given = next(given for _, given in calls if isinstance(given, np.ndarray) or given)
    return stateful.as_arguments(settings), stateful.as_arguments(given)


def _differentiated(
    function: Function, args: tuple[Any, ...], result: Any, constants: Sequence[int]
) -> list[int]:
    """If `result` has the form of a loss and its gradients, the arguments that they belong to."""
    if not (isinstance(result, tuple) and len(result) > 1 and is_numeric(result[0])):
        return []
    with suppress(InputError):
        pair = Pair(function, None, args, constants)
        gradients = pair.gradients(NO_INPUTS, np.ones((1, 1)))[0] if np.ndim(result[0]) == 0 else []
        fitting = [
            leaf
            for leaf, gradient in zip(pair.leaves(), gradients, strict=False)
            if isinstance(gradient, np.ndarray) and gradient.shape == np.shape(leaf.value)
        ]
        returned = [part for _, part in walk(result[1:]) if part is not None]
        if len(fitting) == len(returned) and any(leaf.kind == "floats" for leaf in fitting):
            return sorted({leaf.path[0] for leaf in fitting})
    return []


def _draws(example: Function) -> Examples:
    def examples(rng: np.random.Generator) -> list[tuple[Any, ...]]:
        with seeded(int(rng.integers(SEEDS))):  # an example may draw from np.random too
            return [args for _ in range(DRAWS) for args in examples_from(example, rng)]

    return examples
