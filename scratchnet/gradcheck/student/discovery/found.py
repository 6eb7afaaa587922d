"""What discovery hands back for one backward pass, and how a search's result is put in words."""

import inspect
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from types import CodeType
from typing import Any, Literal

import numpy as np

from scratchnet.gradcheck.pair import Pair
from scratchnet.gradcheck.student.discovery import inputs, matching, survey
from scratchnet.gradcheck.student.discovery.forward import NoLoss
from scratchnet.gradcheck.student.discovery.matching import Reading
from scratchnet.gradcheck.student.discovery.names import LOSS, says
from scratchnet.gradcheck.student.discovery.plan import SETTING_UP, as_data, fetch, pair_from
from scratchnet.gradcheck.student.discovery.search import Search
from scratchnet.gradcheck.student.discovery.survey import Candidate, Namespace, parameters
from scratchnet.gradcheck.student.discovery.trials import is_unwritten
from scratchnet.gradcheck.student.discovery.wiring import IMPLIED

Planner = Callable[[int], dict[str, Any]]
HEAD_NOTES = {
    "logits": "Its upstream gradient is read as that of the logits, as a fused loss gives it.",
    "log-odds": "Its upstream gradient is read as that of the logits, as a fused loss gives it.",
    "first entry": "It is right for an upstream gradient with one entry, as cross-entropy's is.",
    **{h: f"It is read as the gradient of the {h}, up to a positive factor." for h in IMPLIED},
}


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
    readings: list[Reading] = field(default_factory=list, repr=False)

    def plan(self, case: int = 0, seed: int = 0) -> dict[str, Any]:
        """A draw of one case, as plain data for `pair_from`."""
        return self.planners[case](seed)

    def pair(self, case: int = 0, seed: int = 0) -> Pair:
        """A draw of one case. It looks the student's functions up each time that it calls them."""
        return pair_from(self.plan(case, seed), self.namespace)

    @property
    def reached(self) -> set[CodeType]:
        """The code that a check of it runs."""
        return {code for reading in self.readings for code, _ in reading.trial.lines}

    def unchecked(self, because: str) -> "Found":
        """The same, with a reason in place of its cases."""
        return replace(self, status="unchecked", reason=f"Not checked, because {because}", cases=[])


def bare(candidate: Candidate, namespace: Namespace, callees: Sequence[str]) -> Found:
    """A `Found` for a candidate and the functions that it is checked with."""
    callees = list(dict.fromkeys([candidate.backward, *callees]))
    functions = tuple(candidate.functions[callee] for callee in callees)
    top = [candidate.owner if "." in callee else callee for callee in [*callees[1:], callees[0]]]
    form: Any = "class" if candidate.owner else "pair" if len(callees) > 1 else "loss"
    return Found(candidate.name, functions, namespace, list(dict.fromkeys(top)), form)


def from_example(candidate: Candidate, namespace: Namespace, alone: bool) -> Found | None:
    """A pair or a loss with its own NAME_example(rng) is called just as the manual says."""
    name, forward = candidate.name, next(iter(candidate.forwards), "")
    spellings = [f"{name}_example", f"example_{name}"] + ["example"] * (name == "forward" or alone)
    example = next((s for s in spellings if inspect.isfunction(namespace.get(s))), None)
    if not example or not forward or candidate.owner or candidate.flag:
        return None
    takes = [p.name for p in parameters(candidate.functions[forward])]
    shared = [c for c in namespace.get("CONSTANTS", []) if c in takes]
    constants = list(namespace.get(f"{name.upper()}_CONSTANTS", shared))
    backward = None if forward == candidate.backward else candidate.backward

    def planner(seed: int) -> dict[str, Any]:
        np.random.seed(seed)  # noqa: NPY002
        function = namespace[example]
        args = function(*[np.random.default_rng(seed)][: len(parameters(function))])
        return {"example": (forward, backward, args, constants)}

    found = bare(candidate, namespace, [forward])
    return replace(found, cases=[f"the file's own {example}"], planners=[planner], own_example=True)


def from_search(search: Search, vary: bool = True) -> list[Found]:
    """What a search found. A second item tells of a part of it that cannot be checked."""
    candidate, namespace, best = search.candidate, search.bench.namespace, search.best
    if best is None or not best.fits:
        return [_unread(search)]
    found = bare(
        candidate, namespace, [s.callee for s in best.plan.steps if s.slot not in SETTING_UP]
    )
    backward, gaps = search.backward.__name__, []
    found.readings, found.notes = [best], list(_notes(best))
    if search.single and says(found.name, LOSS):  # dividing by len(y) for y.size looks just so
        gaps.append(
            f"{backward} is right for a vector, but not for the batch that its forward pass also"
            " accepts. Mend that, or add a training step that shows how it is used."
        )
    elif search.single:
        found.notes.append("It is right for one example at a time, not for a batch.")
    for part, other in search.variations() if best.right and vary else ():
        if other.trial.error and part in ("stride", "pad"):
            reason = f"{backward} fails on {_described(other)}."
            return [replace(found, status="error", reason=reason, error=other.trial.error)]
        confirmed = part != "option" and other.plan.steps[-1:] == best.plan.steps[-1:]
        if other.right or (other.fits and (confirmed or not other.doubt)):
            found.readings.append(other)
        elif part not in ("axes", "kernel"):  # code may well be for odd kernels alone
            gaps.append(
                f"{backward} could not be read on {_described(other)}. {_advice(candidate)}"
            )
    found.cases = [_described(reading) for reading in found.readings]
    found.planners = [_planner(reading, namespace) for reading in found.readings]
    found.cautions = list(dict.fromkeys(c for reading in found.readings for c in reading.cautions))
    if best.doubt:
        found.certain = False
        found.reason = f"Not checked, because {best.doubt}. {_advice(candidate)}"
    if lacking := [v.name for v in best.unclaimed if matching.is_learned(v)]:
        gaps.append(f"no gradient was found for {', '.join(lacking)}. Add it to {backward}.")
    return [found, *(replace(found, name=f"{found.name} (in part)").unchecked(g) for g in gaps[:1])]


def _unread(search: Search) -> Found:
    """Why there is no gradient to judge."""
    candidate, best, backward = search.candidate, search.best, search.backward.__name__
    found = bare(candidate, search.bench.namespace, candidate.forwards[:1])
    error = best.trial.error if best else search.refusal()
    blank = [f for f in found.functions[: 1 if best else 2] if survey.is_blank(f)]
    idle = any(reader.idle for reader in search.readers)
    if is_unwritten(error) or idle or (blank and not (best and error)):
        name = (blank or found.functions)[0].__name__
        return replace(found, status="missing", reason=f"{name} has not been written yet.")
    if best and best.unequal:
        reason = f"{backward} fails on {_described(best)}, and runs only if sizes are equal."
        return replace(found, status="error", reason=reason, error=error)
    if best and error:
        because = best.doubt or f"{backward} raised {error!r:.200} on {_described(best)}"
    elif isinstance(error, NameError | ImportError):
        return found.unchecked(f"its forward pass cannot run: {error}. Add what is lacking.")
    elif best:
        return found.unchecked(f"{backward} gives no gradient. Add a return of its gradients.")
    elif error and not isinstance(error, NoLoss):
        what = "it" if candidate.forwards[0] == candidate.backward else "its forward pass"
        because = f"no inputs were found that {what} accepts ({error!s:.200})"
    else:
        return found.unchecked(f"no forward pass or loss was found for {backward}. Add one.")
    return found.unchecked(f"{because}. {_advice(candidate)}")


def _advice(candidate: Candidate) -> str:
    lines = "its forward and backward passes as they are meant"
    if candidate.owner:
        return f"Add a few lines that make a small {candidate.owner} and call {lines}."
    example = "example" if candidate.name == "forward" else f"{candidate.name}_example"
    return f"Add a few lines that call {lines}, or {example}(rng), which returns the arguments."


def _planner(reading: Reading, namespace: Namespace) -> Planner:
    """Makes the plan of a reading on a new draw of its inputs and parameters."""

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
    settings = [v for v in given.values() if type(v) is dict and "$" not in v]
    parts = [
        f"{name} {value.shape}"
        if isinstance(value, np.ndarray)
        else f"{name.rstrip('_')}={value!r}"
        for each in [given, *settings]
        for name, value in each.items()
        if type(value) in (np.ndarray, int, float, str) and name != "()"
    ]
    return ", ".join(dict.fromkeys(parts))


def _notes(reading: Reading) -> Iterator[str]:
    plan = reading.plan
    if plan.head in HEAD_NOTES:
        yield HEAD_NOTES[plan.head]
    if plan.link:
        yield f"It is read as the gradient for the values before the {plan.link}."
    if reading.guess.form == "slope" and plan.steps[-1].args[:1] == plan.outputs:
        yield "It is read as taking the output of the function, not its input."
    if reading.guess.form == "layer" and reading.unclaimed:
        yield f"It gives no gradient for {', '.join(v.name for v in reading.unclaimed)}."
