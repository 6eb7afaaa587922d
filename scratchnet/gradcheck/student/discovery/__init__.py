"""Finding the backward passes in a student's code, and how to call them, by trying.

    survey     lists what looks like a backward pass, and its likely forward passes
    inputs     says what to try as arguments; `trials` mends them until forward runs
    wiring     lists what backward may be given, and what it may be the gradient of
    matching   finds which array each gradient belongs to
    search     picks the reading to believe
    plan       carries a reading out, as a `Pair` for `judge`

`names` holds all the vocabulary. Everything here runs in the same process as the student's code.
"""

import inspect
import io
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, redirect_stdout
from dataclasses import dataclass, field, replace
from types import CodeType
from typing import Any, Literal

import numpy as np

from scratchnet.gradcheck.pair import Pair
from scratchnet.gradcheck.randomness import Dice
from scratchnet.gradcheck.student.discovery import inputs, matching, survey
from scratchnet.gradcheck.student.discovery.inputs import Choice, Recipe
from scratchnet.gradcheck.student.discovery.matching import Reading
from scratchnet.gradcheck.student.discovery.plan import as_data, fetch, pair_from
from scratchnet.gradcheck.student.discovery.search import Call, Search
from scratchnet.gradcheck.student.discovery.survey import Candidate, Namespace, parameters
from scratchnet.gradcheck.student.discovery.wiring import IMPLIED

__all__ = ["Call", "Found", "discover", "discover_object", "pair_from"]

Planner = Callable[[int], dict[str, Any]]


@dataclass
class Found:
    """Something that looks like a backward pass.

    Attributes:
        functions: the student's functions, the backward pass first.
        top_level: the names of the definitions that it needs, the forward pass first.
        status: "ready" to be judged; "missing", an unfilled starter; "unchecked", with the one
            thing to add in `reason`; or "error", if backward raises `error` by its own fault.
        cases: a description of each kind of input. All of them are to be judged.
        certain: False if a failure may come from how the code was read, as `reason` then says.
        notes: how the code was read, where there was a choice.
        cautions: factors that are no mistake, and have been taken out.
    """

    name: str
    functions: tuple[Any, ...]
    namespace: Namespace = field(repr=False)
    top_level: list[str]
    form: Literal["pair", "class", "loss"]
    status: Literal["ready", "missing", "unchecked", "error"] = "ready"
    reason: str = ""
    error: BaseException | None = None
    cases: list[str] = field(default_factory=list)
    certain: bool = True
    own_example: bool = False
    notes: list[str] = field(default_factory=list)
    cautions: list[str] = field(default_factory=list)
    planners: list[Planner] = field(default_factory=list, repr=False)
    reached: set[CodeType] = field(default_factory=set, repr=False)  # the code that a check runs

    def plan(self, case: int = 0, seed: int = 0) -> dict[str, Any]:
        """A draw of one case, as plain data for `pair_from`."""
        return self.planners[case](seed)

    def pair(self, case: int = 0, seed: int = 0) -> Pair:
        """A draw of one case. It looks the student's functions up each time that it calls them."""
        return pair_from(self.plan(case, seed), self.namespace)


def discover(
    namespace: Namespace, calls: Sequence[Call] = (), done: Callable[[Any], bool] | None = None
) -> list[Found]:
    """All that looks like a backward pass. `calls` help where trying finds nothing.

    `done` says of a function that it has been checked in another way.
    """
    candidates = survey.survey(namespace)
    candidates = [c for c in candidates if not (done and done(c.functions[c.backward]))]
    with _quietly():
        each = [(c, _from_example(c, namespace, candidates)) for c in candidates]
        found = [(c, f) for c, own in each for f in own or _searched(c, namespace, calls)]
    checked = {code for _, f in found if f.status == "ready" and f.certain for code in f.reached}
    bases = {
        base.__name__ for cls in survey.classes(namespace).values() for base in cls.__mro__[1:]
    }

    def is_helper(candidate: Candidate, f: Found) -> bool:
        """A piece that cannot be judged alone, and is part of something that can."""
        if (f.status == "ready" and f.certain) or f.status == "error" or f.name != candidate.name:
            return False
        abstract = candidate.owner in bases or (
            f.status == "missing"
            and any(g.status == "ready" and g.top_level == f.top_level for _, g in found)
            and candidate.doubtful
        )
        return (
            abstract
            or (candidate.doubtful and f.status != "missing")
            or f.functions[0].__code__ in checked
        )

    return [f for candidate, f in found if not is_helper(candidate, f)]


def discover_object(layer: Any, given: Sequence[Any], constants: Sequence[Any] = ()) -> Found:
    """The backward pass of one object, on the caller's inputs. The object is left as it is."""
    cls = type(layer)
    namespace = {cls.__name__: cls}
    for candidate in survey.of_class(cls.__name__, cls, {}):
        for forward in candidate.forwards:
            names = [p.name for p in parameters(candidate.functions[forward])]
            choices: dict[inputs.Key, Choice] = {("self",): Choice("given", layer)}
            for k, (name, value) in enumerate(zip(names, given, strict=False)):
                fixed = k in constants or name in constants
                choices[(name,)] = Choice("value" if fixed else "given", value)
            search = Search(candidate._replace(forwards=[forward]), namespace, ())
            with _quietly():
                found = _found(search, Recipe(choices, inputs.SIZES))
            if found[0].status != "unchecked" or forward == candidate.forwards[-1]:
                return found[-1] if len(found) > 1 and found[0].certain else found[0]
    reason = f"{cls.__name__} has no backward pass. Add forward(x) and backward(dy) methods."
    return Found(cls.__name__, (), namespace, [cls.__name__], "class", "unchecked", reason)


@contextmanager
def _quietly() -> Iterator[None]:
    with Dice().borrowed(), np.errstate(all="ignore"), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        with redirect_stdout(io.StringIO()):
            yield


def _blank(candidate: Candidate, namespace: Namespace, callees: Sequence[str]) -> Found:
    callees = list(dict.fromkeys([candidate.backward, *callees]))
    functions = tuple(candidate.functions[callee] for callee in callees)
    top = [candidate.owner if "." in callee else callee for callee in [*callees[1:], callees[0]]]
    form: Any = "class" if candidate.owner else "pair" if len(callees) > 1 else "loss"
    return Found(candidate.name, functions, namespace, list(dict.fromkeys(top)), form)


def _from_example(candidate: Candidate, namespace: Namespace, all: list[Candidate]) -> list[Found]:
    """A pair with its own NAME_example(rng) is called just as the manual says."""
    name, forward = candidate.name, next(iter(candidate.forwards), "")
    spellings = [f"{name}_example", f"example_{name}"]
    spellings += ["example"] * (name == "forward" or len(all) == 1)
    example = next((s for s in spellings if inspect.isfunction(namespace.get(s))), None)
    if not example or not forward or candidate.owner:
        return []
    takes = [p.name for p in parameters(candidate.functions[forward])]
    shared = [c for c in namespace.get("CONSTANTS", []) if c in takes]
    constants = list(namespace.get(f"{name.upper()}_CONSTANTS", shared))
    backward = None if forward == candidate.backward else candidate.backward

    def planner(seed: int) -> dict[str, Any]:
        np.random.seed(seed)  # noqa: NPY002
        function = namespace[example]
        args = function(*[np.random.default_rng(seed)][: len(parameters(function))])
        return {
            "example": (forward, backward, args, constants if backward else [*range(1, len(takes))])
        }

    found = _blank(candidate, namespace, [forward])
    return [
        replace(found, cases=[f"the file's own {example}"], planners=[planner], own_example=True)
    ]


def _searched(candidate: Candidate, namespace: Namespace, calls: Sequence[Call]) -> list[Found]:
    try:
        return _found(Search(candidate, namespace, calls))
    except Exception as error:  # one odd object must not cost the rest of the file its check
        reason = f"Not checked, because the checker could not follow it ({error!r:.200})."
        return [replace(_blank(candidate, namespace, []), status="unchecked", reason=reason)]


def _found(search: Search, recipe: Recipe | None = None) -> list[Found]:
    candidate, namespace = search.candidate, search.namespace
    found = _blank(candidate, namespace, candidate.forwards[:1])
    reading = search.best() if recipe is None else search.only(recipe)
    error = reading.trial.error if reading else search.refusal.error if search.refusal else None
    backward = found.functions[0].__name__
    add = (
        f"Add a line that calls it on small arrays, or {candidate.name}_example(rng), which"
        " returns the arguments of the forward pass."
        if not candidate.owner
        else f"Add a few lines that make a small {candidate.owner} and call its forward pass."
    )
    if reading is None or not reading.fits:
        blank = [f for f in found.functions[: 1 if reading else 2] if survey.is_blank(f)]
        if (
            isinstance(error, NotImplementedError)
            or (blank and not (reading and error))
            or search.idle
        ):
            name = (blank or found.functions)[0].__name__
            return [replace(found, status="missing", reason=f"{name} has not been written yet.")]
        if reading and reading.unequal:
            reason = f"{backward} fails on {_described(reading)}, and runs only if sizes are equal."
            return [replace(found, status="error", reason=reason, error=error)]
        if not candidate.forwards or (candidate.forwards == [candidate.backward] and not error):
            reason = f"no forward pass or loss was found for {backward}. Add one beside it."
        elif reading and error:
            reason = f"{backward} raised {error!r:.200} on {_described(reading)}. {add}"
        elif error:
            reason = f"no inputs were found that its forward pass accepts ({error!s:.200}). {add}"
        else:
            reason = f"no gradient was found in what {backward} gives. Add a return of it."
        return [replace(found, status="unchecked", reason=f"Not checked, because {reason}")]

    found = _blank(candidate, namespace, [s.callee for s in reading.plan.steps if s.slot != "self"])
    found.notes = [*search.notes, *_notes(reading)]
    readings, gaps = [reading], []
    for part, other in search.variations(reading) if reading.right and not recipe else ():
        if other.trial.error and part in ("stride", "pad"):
            reason = f"{backward} fails on {_described(other)}."
            return [replace(found, status="error", reason=reason, error=other.trial.error)]
        if other.right or (other.fits and not other.doubt):
            readings.append(other)
        elif part != "axes":
            gaps.append(f"{backward} could not be read on {_described(other)}. {add}")
    for each in readings:
        found.cases.append(_described(each))
        found.planners.append(_planner(each, namespace))
        found.cautions += [c for c in each.cautions if c not in found.cautions]
        found.reached |= {code for code, _ in each.trial.lines}
    if reading.wrong and reading.doubt:
        found.certain, found.reason = False, f"Not checked, because {reading.doubt}. {add}"
    if lacking := [v.name for v in reading.unclaimed if matching.is_parameter(v.paths)]:
        gaps.append(f"no gradient was found for {', '.join(lacking)}. Add it to {backward}.")
    rest = replace(found, name=f"{found.name} (the rest)", status="unchecked", cases=[])
    return [found, *(replace(rest, reason=f"Not checked, because {gap}") for gap in gaps[:1])]


def _planner(reading: Reading, namespace: Namespace) -> Planner:
    def planner(seed: int) -> dict[str, Any]:
        drawn = inputs.draw(reading.guess.recipe, namespace, seed)
        variables = [
            v._replace(value=np.asarray(fetch({"in": drawn}, v.paths[0]), dtype=float))
            if v.paths[0][0] == "in"
            else matching.redrawn(v, seed)
            for v in reading.plan.variables
        ]
        return as_data(reading.plan._replace(inputs=drawn, variables=tuple(variables)))

    return planner


def _described(reading: Reading) -> str:
    """ "x (4, 6), stride=2"."""
    given = reading.plan.inputs
    settings = [item for value in given.values() if type(value) is dict for item in value.items()]
    return ", ".join(
        f"{name} {value.shape}" if isinstance(value, np.ndarray) else f"{name}={value!r}"
        for name, value in [*given.items(), *settings]
        if isinstance(value, np.ndarray | int | float | str) and not isinstance(value, np.generic)
        if name not in ("$", "name")
    )


def _notes(reading: Reading) -> Iterator[str]:
    plan, last = reading.plan, reading.plan.steps[-1]
    if plan.head in IMPLIED:
        yield f"It is read as the gradient of the {plan.head}, up to a positive factor."
    if plan.head == "logits":
        yield "Its upstream gradient is read as that of the logits, as a fused loss gives it."
    if plan.head == "first entry":
        yield "It is right only for an upstream gradient with one entry, as cross-entropy gives it."
    if plan.link:
        yield f"It is read as the gradient for the values before the {plan.link}."
    if reading.guess.form == "slope" and last.args[:1] == plan.outputs:
        yield "It is read as taking the output of the function, not its input."
    if reading.guess.form == "layer" and reading.unclaimed:
        yield f"It gives no gradient for {', '.join(v.name for v in reading.unclaimed)}."
