"""A teacher's file as problems, and those problems as data for a self-check."""

import inspect
import io
import os
import re
from collections.abc import Callable, Iterator, Sequence
from copy import deepcopy
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from scratchnet.errors import InputError
from scratchnet.gradcheck.arguments import is_numeric, parameter_names
from scratchnet.gradcheck.pair import Function
from scratchnet.gradcheck.randomness import Dice
from scratchnet.gradcheck.student import wire
from scratchnet.gradcheck.student.answers import Answer
from scratchnet.gradcheck.student.discovery import Found, pair_from
from scratchnet.gradcheck.student.discovery.names import FORWARD, says
from scratchnet.gradcheck.student.found import undefined
from scratchnet.gradcheck.student.library import library_name, library_problem
from scratchnet.gradcheck.student.local import LocalProcess
from scratchnet.gradcheck.student.problem import Examples, Problem, WorkedExample, pair_names
from scratchnet.gradcheck.student.process import StudentError
from scratchnet.gradcheck.student.program import names_used, parameters_of
from scratchnet.gradcheck.student.values import CLOSE, distance

DRAWS = 2  # of each example: a mistake that one happens to miss, the other may show
PACKED = "name form constants convention forbidden allowed strict inputs spellings planned in_place"
FORMAT = 1
NOT_SET = r"_|test_|main$|example_|.*example$"  # names of definitions that are no part of the task

Namespace = dict[str, Any]


class Solution(NamedTuple):
    problems: list[Problem]  # in the file's order
    ungraded: dict[str, str]  # why each of the file's other definitions cannot be graded
    namespace: Namespace


def problems_in(path: str | os.PathLike[str]) -> Solution:
    """The problems that a .py file or a notebook sets. It is trusted, so it runs in this process.

    Each problem is tried on the file's own answer. A helper, which a graded answer calls or whose
    name begins with `_`, is neither graded nor listed as ungraded.
    """
    path = Path(path).absolute()
    try:
        with LocalProcess(path) as process:
            return _solution(process)
    except StudentError as error:
        raise InputError(f"Cannot use {path.name} as the solution. {error}") from error


def pack_problems(problems: Sequence[Problem]) -> bytes:
    """The problems as data: their examples and right outputs, and none of their code."""
    packed = [
        {key: getattr(problem, key) for key in PACKED.split()}
        | {"recorded": list(map(tuple, problem.cases))}
        for problem in problems
    ]
    return wire.encode([FORMAT, packed])


def unpack_problems(data: bytes) -> list[Problem]:
    """The problems that `pack_problems` was given, ready to check an answer."""
    try:
        number, packed = wire.read(io.BytesIO(data))
        if number != FORMAT:
            raise ValueError(f"format {number}")
        for fields in packed:
            fields["recorded"] = [WorkedExample(*case) for case in fields["recorded"]]
        return [Problem(examples=_not_packed, reference=_not_packed, **each) for each in packed]
    except (EOFError, ValueError, TypeError, KeyError) as error:
        raise InputError(
            "The self-check is damaged, or is for a later scratchnet. Download it again."
        ) from error


def _solution(process: LocalProcess) -> Solution:
    namespace = vars(process.program.module)
    defined = {
        name: value
        for name, value in namespace.items()
        if callable(value) and getattr(value, "__module__", None) == namespace["__name__"]
    }
    problems, ungraded, covered = list[Problem](), dict[str, str](), set[str]()
    for title, names, describe in _candidates(process, defined):
        if re.match(NOT_SET, names[-1]):
            continue
        covered.update(names)
        try:
            problems.append(_tried(describe(), process))
        except Exception as error:
            ungraded[title] = str(error) if isinstance(error, InputError) else repr(error)

    extras = [name for name in defined if re.match(NOT_SET, name)]
    needed = [*covered, *(name for name in extras if "example" in name)]
    for name in needed:  # the list grows as it is read
        needed += set(names_used(defined.get(name))).intersection(defined).difference(needed)
    for name in defined:
        if name not in extras and name not in needed:
            ungraded[name] = _lacks_inputs(name, defined[name])
    for name, _, cause in undefined(process):
        if not re.match(NOT_SET, name):
            ungraded[name] = f"Its definition fails. {cause}"
    order = {name: place for place, name in enumerate(namespace)}
    problems.sort(key=lambda problem: order[problem.functions[0]])
    return Solution(problems, ungraded, namespace)


def _candidates(
    process: LocalProcess, defined: Namespace
) -> Iterator[tuple[str, Sequence[str], Callable[[], Problem]]]:
    """For each thing to grade: its title, the definitions that it covers, and its problem."""
    namespace, taken = vars(process.program.module), set[str]()
    for function in list(namespace):
        name = function.removesuffix("forward").removesuffix("_")
        is_pair = function == pair_names(name)[0]
        name = name if is_pair else function
        names = pair_names(name) if is_pair else (name,)
        spellings = [f"{name}_example", f"example_{name}"] if name else ["example"]
        example = next((namespace[each] for each in spellings if each in namespace), None)
        # Any other forward pass is left to discovery: its cache must not be compared.
        plain = inspect.isroutine(namespace[function]) and not says(function, FORWARD)
        if example and (is_pair or plain):
            taken.update(names)
            yield name or "forward", names, partial(_from_example, namespace, name, names, example)

    process.request("find")
    for found in process.program.found:
        if not taken.issuperset(found.top_level):
            yield found.name, found.top_level, partial(_from_found, found)
    taken.update(name for found in process.program.found for name in found.top_level)
    for function in defined:
        name = function.removesuffix("_forward")
        if name != function and function not in taken and library_name(name):
            yield name, pair_names(name), partial(_from_library, namespace, name)


def _from_found(found: Found) -> Problem:
    """A class, a loss or a pair with no example, called in the way that was found to fit it."""
    if found.status != "ready" or not found.certain:
        raise InputError(found.reason)
    seeds = range(DRAWS if len(found.cases) == 1 else 1)
    plans = [(found.plan(k, seed), case) for k, case in enumerate(found.cases) for seed in seeds]
    reference = partial(pair_from, namespace=found.namespace)
    leaves = reference(plans[0][0]).leaves()
    held = [f"{leaf.name} ({leaf.gradient})" for leaf in leaves if leaf.name.startswith("self.")]
    names = f"The check sets these, and reads their gradients: {', '.join(held)}." if held else ""
    convention = f"{inspect.getdoc(found.namespace[found.top_level[0]]) or ''} {names}".strip()
    problem = Problem(found.name, lambda _: plans, reference, found.form, convention=convention)
    return replace(problem, planned=found.top_level)


def _from_example(
    namespace: Namespace, name: str, names: Sequence[str], example: Function
) -> Problem:
    """A pair, a loss or a plain function in the library's own form, with its NAME_example."""
    function, examples = namespace[names[0]], _draws(example)
    args = examples(np.random.default_rng(0))[0]
    inputs = parameter_names(function, len(args))
    listed = namespace.get(f"{name.upper()}_CONSTANTS", namespace.get("CONSTANTS")) or ()
    listed = [listed] if isinstance(listed, str) else listed
    constants = [k for k, parameter in enumerate(inputs) if parameter in listed or k in listed]
    problem = Problem(name, examples, function, constants=constants, inputs=inputs)
    if len(names) == 2:
        return problem
    given = deepcopy(args)
    result = function(*given)
    if result is None:
        raise InputError(f"{name} returns nothing, so there is nothing to compare.")
    if _is_loss(result, args):
        return replace(problem, form="loss")
    return replace(problem, form="function", in_place=distance(given, args) > CLOSE)


def _from_library(namespace: Namespace, name: str) -> Problem:
    """The teacher's version of one of the library's ops, on the library's inputs."""
    forward = namespace[pair_names(name)[0]]
    problem = library_problem(name, parameters_of(forward), as_pair=True)
    return replace(problem, reference=forward, variants=(), settings=())


def _is_loss(result: Any, args: tuple[Any, ...]) -> bool:
    """Whether `result` has the form of a loss and its gradient for the first argument."""
    if not (isinstance(result, tuple) and len(result) == 2 and all(map(is_numeric, result))):
        return False
    return np.ndim(result[0]) == 0 and np.shape(result[1]) == np.shape(args[0]) != ()


def _draws(example: Function) -> Examples:
    def examples(rng: np.random.Generator) -> list[tuple[Any, ...]]:
        dice = Dice()
        with dice.borrowed():
            dice.rewind()  # an example may draw from the global generator
            draws = [example(*[rng][: len(parameters_of(example))]) for _ in range(DRAWS)]
        return [tuple(args) if isinstance(args, tuple | list) else (args,) for args in draws]

    return examples


def _tried(problem: Problem, process: LocalProcess) -> Problem:
    """The finished problem. Raises InputError unless the file's own answer gets full marks."""
    namespace = vars(process.program.module)
    problem = replace(
        problem,
        convention=problem.convention or inspect.getdoc(namespace[problem.functions[0]]) or "",
        strict=bool(namespace.get("STRICT")),
        spellings=problem.spellings or [problem.name],
        solution_file=str(process.path),
    )
    if problem.form != "function" and not problem.gradients:
        raise InputError("Its example holds no array of floats, so there is no gradient to check.")
    # Students may use whatever of the library the teacher's own answer uses.
    answer = Answer(process, problem, may_borrow=True)
    report = answer.check()
    only_forward = report.verdict == "missing" and report.forward_right
    if not (report or only_forward):
        raise InputError(f"The file's own answer does not pass.\n{report}")
    return replace(problem, allowed=sorted(answer.borrowed))


def _lacks_inputs(name: str, value: Any) -> str:
    stem = name.removesuffix("_forward")
    if inspect.isclass(value) or (stem == name != "forward" and says(name, FORWARD)):
        return f"It has no backward pass. Add one, or call it _{name} if it is not to be graded."
    return (
        f"Nothing says what to call it with. Add {stem}_example(rng), which returns its arguments,"
        f" or call it _{name} if it is not to be graded."
    )


def _not_packed(*_: Any) -> Any:
    raise InputError("A self-check holds no solution.")
