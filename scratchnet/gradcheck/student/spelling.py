"""Finding the answer to a problem when a student has spelled it in their own way."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from scratchnet.errors import InputError
from scratchnet.gradcheck.student.problem import Problem

Parameters = Sequence[tuple[str, bool]]
"""The name of each positional parameter of a function, and whether it is required."""

SETTINGS = {
    "stride": "stride strides s step",
    "padding": "padding pad p",
    "size": "size pool_size kernel_size window window_size pool k kernel",
    "eps": "eps epsilon",
}
USUAL_EPS = (1e-3, 1e-4, 1e-6, 1e-7, 1e-8)  # besides the library's own


def plain(name: str) -> str:
    """The same for "BatchNorm" and "batch_norm"."""
    return name.lower().replace("_", "")


def answered(problems: Sequence[Problem], defined: Collection[str]) -> list[Problem]:
    """The problems of which some part is among the `defined` names."""
    return [p for p in problems if any(name in defined for name in spelled(p, defined)[1])]


def spelled(problem: Problem, defined: Collection[str]) -> tuple[Problem, list[str]]:
    """The problem in the form that the student chose, and their names for its functions."""
    respelled = {plain(name): name for name in defined if not name.startswith("_")}
    respelled = respelled if problem.spellings else {}
    best, most = (problem, list(problem.functions)), 0
    for form, wanted in _alternatives(problem):
        names = [name if name in defined else respelled.get(plain(name), name) for name in wanted]
        if (count := sum(name in defined for name in names)) > most:
            best, most = (form, names), count
    return best


def _alternatives(problem: Problem) -> Iterator[tuple[Problem, Sequence[str]]]:
    for name in problem.name, *problem.spellings:
        yield problem, replace(problem, name=name).functions
        if problem.spellings and problem.form == "loss" and not problem.planned:
            as_pair = replace(problem, form="pair")
            yield as_pair, replace(as_pair, name=name).functions


def with_settings(problem: Problem, parameters: Parameters) -> Problem:
    """The problem for a forward pass with these parameters. Raises InputError if there is none.

    It need not take every setting: a convolution without `stride` is checked with stride 1.
    """
    known = list(problem.settings)
    count = len(problem.inputs) - len(known)
    taken = _taken(parameters, count, known)
    if taken is None:
        theirs = ", ".join(parameter for parameter, _ in parameters)
        raise InputError(f"Your {problem.name} takes ({theirs}). {problem.convention}")
    if taken == known:
        return problem

    def examples(rng: np.random.Generator) -> list[tuple[Any, ...]]:
        cases = [(a, dict(zip(known, a[count:], strict=True))) for a in problem.examples(rng)]
        return [(*a[:count], *(s[key] for key in taken)) for a, s in cases if _suits(s, taken)]

    def reference(*args: Any, **more: Any) -> Any:
        settings = dict(zip(taken, args[count:], strict=True))
        return problem.reference(*args[:count], **settings, **more)

    own_eps = "eps" in known and "eps" not in taken
    return replace(
        problem,
        examples=examples,
        reference=reference,
        variants=[partial(reference, eps=eps) for eps in USUAL_EPS if own_eps],
        inputs=[*problem.inputs[:count], *taken],
        settings=taken,
    )


def _taken(parameters: Parameters, arrays: int, known: list[str]) -> list[str] | None:
    """The settings that the student's function takes, in its order. None if it cannot be called."""
    if any(name == "*" for name, _ in parameters):
        return known
    if len(parameters) < arrays:
        return None
    taken: list[str] = []
    for name, required in parameters[arrays:]:
        key = next((key for key in known if name.lower() in SETTINGS.get(key, key).split()), None)
        if key is None or key in taken:
            return None if required else taken
        taken.append(key)
    return taken


def _suits(settings: Mapping[str, Any], taken: list[str]) -> bool:
    """Whether the settings that the student cannot be given have their usual values."""
    usual = {"stride": settings.get("size", 1), "padding": 0, "size": 2, "activation": None}
    return all(
        value == usual.get(key, value) for key, value in settings.items() if key not in taken
    )
