"""Finding the backward passes in a student's code, and how to call them, by trying.

    survey, traits      list what looks like a backward pass, and its likely forward passes
    inputs, offers      say what to try as arguments
    forward             finds arguments that the forward pass accepts
    wiring              proposes what backward is given, and what it is the gradient of
    reader, reading     try a proposal: `variables` takes slopes, and `matching` pairs them off
    search, evidence    pick the reading to believe, and say what it proves
    variations          tries code that is right on other settings
    found               hands it over, as a `Pair` for `judge`
    places              fits what was found in a teacher's class to a student's own names

`routine`, `store` and `trials` make the calls, and `names` holds the vocabulary. All of this runs
in the same process as the student's code.

Some conventions pass with a note. Code passes if it:

- works for one example at a time, unless it sums along an axis or divides by a length, as code for
  a batch does.
- works for one output, unless it takes the number of outputs as an argument.
- divides its parameters' gradients by the batch size, and not its input's, unless it is a pair of
  functions with examples as rows.
- updates by a positive multiple of the gradient, with momentum or weight decay, unless the multiple
  differs between parameters.
- updates with Adam, whose formula is not checked.
- has a mean loss whose gradient is not divided by the batch size, unless some layer does not divide
  its parameters' gradients by it either.
- has a gradient that is a positive multiple of its loss's, unless no function of the file takes a
  step with it.
- returns a loss for each example or entry, with the gradient of their sum or of their mean, unless
  another method of its class takes their mean, and the gradient is not that of the mean.
- has a softmax whose backward pass is the identity, unless the file's loss gives the gradient for
  the probabilities.
- has a loss of probabilities whose gradient is for the logits, unless the file's softmax or sigmoid
  has a whole backward pass too.
- names no loss, and has the gradient of a squared error or a cross-entropy, unless the file has a
  loss of its own.
"""

import io
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, redirect_stdout
from typing import Any

import numpy as np

from scratchnet.gradcheck.randomness import seeded
from scratchnet.gradcheck.student.discovery import evidence, inputs, survey, traits
from scratchnet.gradcheck.student.discovery.forward import Call
from scratchnet.gradcheck.student.discovery.found import Found, bare, from_example, from_search
from scratchnet.gradcheck.student.discovery.inputs import Choice, Recipe
from scratchnet.gradcheck.student.discovery.names import LOSS, says
from scratchnet.gradcheck.student.discovery.reading import Reading
from scratchnet.gradcheck.student.discovery.routine import pair_from
from scratchnet.gradcheck.student.discovery.search import PassSearch
from scratchnet.gradcheck.student.discovery.survey import Candidate, Namespace
from scratchnet.gradcheck.student.discovery.traits import formals
from scratchnet.gradcheck.student.discovery.wiring import inverse_of

__all__ = ["Call", "Found", "discover", "discover_called", "discover_object", "pair_from"]

SHOW_USE = "Add a training step that shows how the two are used."
HANDS_ON = (
    "it hands its gradient straight on, which is right only if the loss's gradient is for the"
    f" logits. {SHOW_USE}"
)
TWICE = (
    "its gradient is for the values before the {0}, but the file's {0} has a whole backward pass"
    f" too. {SHOW_USE}"
)


def discover(
    namespace: Namespace,
    calls: Sequence[Call] = (),
    done: Callable[[Any], bool] | None = None,
    imported: bool = False,
) -> list[Found]:
    """All that looks like a backward pass. `calls` help where trying finds nothing.

    `done` says of a function that it has been checked in another way. With `imported`, what the
    file has from the project's other files counts too.
    """
    every = survey.survey(namespace, imported)
    candidates = [c for c in every if not (done and done(c.function))]
    results: list[tuple[Candidate, list[Found]]] = []
    with _quietly():
        for candidate in candidates:
            own = from_example(candidate, namespace, len(candidates) == 1)
            results.append((candidate, [own] if own else _searched(candidate, namespace, calls)))
    wholes = [each[0] for _, each in results if _stands(each[0])]
    kept = [found for c, each in results if not _is_helper(c, each, wholes) for found in each]
    for axis in _averaged_axes(kept):
        for found in kept:
            _allow_sum(found, axis)
    return _with_halves_agreeing(kept)


def _is_helper(candidate: Candidate, each: list[Found], wholes: list[Found]) -> bool:
    """Whether it is judged as a part of something else, or gives no gradient at all."""
    found, function = each[0], candidate.function
    users = [whole for whole in wholes if whole is not found and function.__code__ in whole.reached]
    right = [reading for whole in users for reading in whole.readings if reading.right]
    is_confirmed = _stands(found) and all(r.evidence for r in found.readings[:1])
    has_only_gaps = len(each) > 1 and all(reading.right for reading in found.readings)
    if right and not evidence.unreached(right, function) and (has_only_gaps or not is_confirmed):
        return True  # it is right where the file uses it, and by itself it was misread
    if _stands(found):
        return False
    # What a loss returns beside it may be its probabilities, but only if it has no weights.
    claimed = [v for reading in found.readings for v in reading.claimed]
    may_be_one = claimed and (traits.has_products(function) or not all(v.gradient for v in claimed))
    no_gradient = candidate.doubtful and found.status != "missing" and not may_be_one
    bases = [base for cls in survey.classes(found.namespace).values() for base in cls.__mro__[1:]]
    return no_gradient or bool(users) or found.namespace.get(candidate.owner) in bases


def discover_object(layer: Any, given: Sequence[Any], constants: Sequence[Any] = ()) -> Found:
    """The backward pass of one object, on the caller's inputs. The object is left as it is."""
    name, results = type(layer).__name__, []
    namespace = {name: type(layer)}
    for candidate in survey.of_class(name, type(layer), {}):
        for forward in candidate.forwards:
            choices: dict[inputs.Key, Choice] = {("self",): Choice("given", layer)}
            needed = formals(candidate.functions[forward])
            for k, (p, value) in enumerate(zip(needed, given, strict=False)):
                fixed = k in constants or p.name in constants
                choices[(p.name,)] = Choice("value" if fixed else "given", value)
            search = PassSearch(candidate._replace(forwards=[forward]), namespace)
            with _quietly():
                search.run_on(Recipe(choices, inputs.SIZES, inputs.LAYOUTS[0]))
                found, *gaps = from_search(search, vary=False)
            results.append(gaps[0] if gaps else found)
            if _stands(found):
                return results[-1]
    nothing = Found(name, (), namespace, [name], "class")
    return results[0] if results else nothing.unchecked(f"{name} has no backward method. Add one.")


def discover_called(namespace: Namespace, name: str, settings: Any, given: Any) -> Found:
    """The backward pass of a class, made with `settings`, whose forward pass gets `given`."""
    owner = namespace[name]
    for candidate in survey.of_class(name, owner, survey.own_functions(namespace)):
        for forward in candidate.forwards[:1]:
            values = _by_name(owner.__init__, settings)
            values |= _by_name(candidate.functions[forward], given)
            search = PassSearch(candidate._replace(forwards=[forward]), namespace)
            search.on_given_inputs = True
            with _quietly():
                search.consider(search.readers[0], search.readers[0].forward.holding(values))
                return from_search(search, vary=False)[0]
    return Found(name, (), namespace, [name], "class").unchecked("it has no forward pass.")


def _by_name(method: Any, given: Any) -> dict[str, Any]:
    if isinstance(given, dict):
        return dict(given)
    return dict(zip([p.name for p in formals(method)], given, strict=False)) if given else {}


def _searched(candidate: Candidate, namespace: Namespace, calls: Sequence[Call]) -> list[Found]:
    try:
        search = PassSearch(candidate, namespace)
        search.run(calls)
        return from_search(search)
    except Exception as error:  # one odd object must not cost the rest of the file its check
        because = f"the checker could not follow it ({error!r:.200})."
        return [bare(candidate, namespace, []).unchecked(because)]


def _stands(found: Found) -> bool:
    return found.status in ("error", "broken") or (found.status == "ready" and found.certain)


def _averaged_axes(all_found: list[Found]) -> set[int]:
    """The axes, of 0 and -1, by whose length every layer divides its parameters' gradients."""
    readings = [reading for found in all_found for reading in found.readings[:1]]
    each_axes = [
        {axis for axis in (0, -1) if np.isclose(r.outputs[0].shape[axis] * variable.factor, 1)}
        for r in readings
        if r.proposal.form == "layer" and r.right and r.outputs[0].ndim > 1
        for variable in r.learned
        if not variable.update
    ]
    return set.intersection(*each_axes) if each_axes else set()


def _allow_sum(found: Found, axis: int) -> None:
    """Where the layers divide by the number of examples, a loss's gradient need not."""
    for reading in found.readings:
        if reading.proposal.form == "loss" and len(reading.matches) == 1:
            first, *rest = reading.routine.variables
            count = first.value.shape[axis] if first.value.ndim else 1
            if count > 1 and np.isclose(count, reading.matches[first.name].ratio):
                variables = first._replace(factor=count), *rest
                reading.routine = reading.routine._replace(variables=variables)
                found.cautions = ["It leaves the division by the number of examples to the layers."]


def _with_halves_agreeing(all_found: list[Found]) -> list[Found]:
    """An activation and a loss may be fused, but the file's two halves have to agree on that."""
    right = [f.readings[0] for f in all_found if f.readings and f.readings[0].right]
    has_fused_loss = any(reading.routine.link for reading in right)
    has_whole_loss = any(map(_is_whole_loss, right))
    whole_activations = {_activation(reading) for reading in right}
    checked = []
    for found in all_found:
        routine = found.readings[0].routine if found.readings and found.cases else None
        head, link = (routine.head, routine.link) if routine else ("", "")
        is_lone_half = head in ("logits", "log-odds") and not has_fused_loss
        has_other_loss = any(says(name, LOSS) for name in found.namespace) and not has_whole_loss
        undoing_head = "log-odds" if link == "sigmoid" else "logits"
        if is_lone_half and head == "log-odds" and has_other_loss:
            found = found.unchecked(HANDS_ON)
        elif is_lone_half and (has_whole_loss or head == "log-odds"):
            for reading in found.readings:  # so that it is judged as the whole that it has to be
                reading.routine = reading.routine._replace(head="")
            found.notes = []
        elif link and undoing_head in whole_activations:
            found = found.unchecked(TWICE.format(link.split()[0]))
        checked.append(found)
    return checked


def _is_whole_loss(reading: Reading) -> bool:
    """Whether it is a loss of probabilities, with the gradient for those."""
    kinds = {choice.kind for choice in reading.proposal.recipe.choices.values()}
    is_loss = reading.proposal.form == "loss" and not reading.routine.link
    return is_loss and not kinds.isdisjoint(inputs.PROBABILITIES)


def _activation(reading: Reading) -> str:
    """For a softmax or a sigmoid with a whole backward pass, the head that undoes it."""
    if reading.routine.head or reading.learned:
        return ""
    return inverse_of(reading.outputs[0])


@contextmanager
def _quietly() -> Iterator[None]:
    no_warnings = warnings.catch_warnings(action="ignore")
    with seeded(), np.errstate(all="ignore"), redirect_stdout(io.StringIO()), no_warnings:
        yield
