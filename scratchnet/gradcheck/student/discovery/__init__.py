"""Finding the backward passes in a student's code, and how to call them, by trying.

    survey            lists what looks like a backward pass, and its likely forward passes
    inputs, offers    say what to try as arguments
    forward           finds arguments that the forward pass accepts, through `trials`
    wiring            lists what backward may be given, and what it may be the gradient of
    reading           tries those, and `matching` finds the array that each gradient belongs to
    search            picks the reading to believe
    found, plan       hand it over, as a `Pair` for `judge`

`names` holds the vocabulary. All of this runs in the same process as the student's code.
"""

import io
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, redirect_stdout
from typing import Any

import numpy as np

from scratchnet.gradcheck.randomness import Dice
from scratchnet.gradcheck.student.discovery import inputs, survey
from scratchnet.gradcheck.student.discovery.forward import Call
from scratchnet.gradcheck.student.discovery.found import Found, bare, from_example, from_search
from scratchnet.gradcheck.student.discovery.inputs import Choice, Recipe
from scratchnet.gradcheck.student.discovery.matching import AVERAGED
from scratchnet.gradcheck.student.discovery.names import LOSS, says
from scratchnet.gradcheck.student.discovery.plan import pair_from
from scratchnet.gradcheck.student.discovery.search import Search
from scratchnet.gradcheck.student.discovery.survey import Candidate, Namespace

__all__ = ["Call", "Found", "discover", "discover_object", "pair_from"]


def discover(
    namespace: Namespace, calls: Sequence[Call] = (), done: Callable[[Any], bool] | None = None
) -> list[Found]:
    """All that looks like a backward pass. `calls` help where trying finds nothing.

    `done` says of a function that it has been checked in another way.
    """
    candidates, pairs = survey.survey(namespace), []
    candidates = [c for c in candidates if not (done and done(c.functions[c.backward]))]
    with _quietly():
        for candidate in candidates:
            own = from_example(candidate, namespace, len(candidates) == 1)
            each = [own] if own else _searched(candidate, namespace, calls)
            pairs += [(candidate, found) for found in each]
    checked = {code for _, found in pairs if _stands(found) for code in found.reached}
    bases = {b.__name__ for cls in survey.classes(namespace).values() for b in cls.__mro__[1:]}

    def is_helper(candidate: Candidate, found: Found) -> bool:
        """Whether it cannot be judged alone, and is part of something else or no gradient."""
        if _stands(found) or found.name != candidate.name:
            return False
        unnamed = any(not v.gradient for r in found.readings for v in r.plan.variables if v.source)
        no_gradient = candidate.doubtful and found.status != "missing" and not unnamed
        return no_gradient or candidate.owner in bases or found.functions[0].__code__ in checked

    kept = [found for candidate, found in pairs if not is_helper(candidate, found)]
    if any(AVERAGED in found.cautions for found in kept):
        for found in kept:
            _allow_sum(found)
    return _agreeing(kept)


def discover_object(layer: Any, given: Sequence[Any], constants: Sequence[Any] = ()) -> Found:
    """The backward pass of one object, on the caller's inputs. The object is left as it is."""
    name, results = type(layer).__name__, []
    namespace = {name: type(layer)}
    for candidate in survey.of_class(name, type(layer), {}):
        for forward in candidate.forwards:
            choices: dict[inputs.Key, Choice] = {("self",): Choice("given", layer)}
            needed = survey.parameters(candidate.functions[forward])
            for k, (p, value) in enumerate(zip(needed, given, strict=False)):
                fixed = k in constants or p.name in constants
                choices[(p.name,)] = Choice("value" if fixed else "given", value)
            search = Search(candidate._replace(forwards=[forward]), namespace)
            with _quietly():
                search.run_on(Recipe(choices, inputs.SIZES))
                found, *gaps = from_search(search, vary=False)
            results.append(gaps[0] if gaps and found.readings[0].right else found)
            if _stands(found):
                return results[-1]
    nothing = Found(name, (), namespace, [name], "class")
    return results[0] if results else nothing.unchecked(f"{name} has no backward method. Add one.")


def _searched(candidate: Candidate, namespace: Namespace, calls: Sequence[Call]) -> list[Found]:
    try:
        search = Search(candidate, namespace)
        search.run(calls)
        return from_search(search)
    except Exception as error:  # one odd object must not cost the rest of the file its check
        because = f"the checker could not follow it ({error!r:.200})."
        return [bare(candidate, namespace, []).unchecked(because)]


def _stands(found: Found) -> bool:
    return found.status == "error" or (found.status == "ready" and found.certain)


def _allow_sum(found: Found) -> None:
    """Where the layers divide by the number of examples, a loss's gradient need not."""
    for reading in found.readings:
        variable = reading.plan.variables[0]
        ratio = reading.fits[variable.name].ratio if variable.name in reading.fits else 1
        sizes = [n for n in variable.value.shape if n > 1 and np.isclose(n, ratio)]
        if reading.guess.form == "loss" and len(reading.fits) == 1 and sizes:
            variables = variable._replace(factor=sizes[0]), *reading.plan.variables[1:]
            reading.plan = reading.plan._replace(variables=variables)
            found.cautions = ["It leaves the division by the number of examples to the layers."]


def _agreeing(all_found: list[Found]) -> list[Found]:
    """An activation and a loss may be fused, but the file's two halves have to agree on that."""
    read = [(f, f.readings[0]) for f in all_found if f.readings and f.readings[0].right]
    fused = any(r.plan.link for _, r in read)
    separate = any(
        not r.plan.link and says(f.name, LOSS)
        for f, r in read
        if any(c.kind in inputs.PROBABILITIES for c in r.guess.recipe.choices.values())
    )
    for found, reading in read:
        link = reading.plan.link.partition(" ")[0]
        whole = [f.name for f, r in read if link and link in f.name.lower() and not r.plan.head]
        softmax = reading.plan.head == "logits" and (fused or not separate)
        unpaired = reading.plan.head in ("logits", "log-odds") and not (softmax or fused)
        if unpaired and not separate and any(says(name, LOSS) for name in found.namespace):
            other = found.unchecked(
                "it hands its gradient straight on, which is right only if the loss's gradient is"
                " for the logits. Add a training step that shows how the two are used."
            )
            all_found = [other if each is found else each for each in all_found]
        elif unpaired:
            reading.plan, found.notes = reading.plan._replace(head=""), []
        elif whole and whole != [found.name]:
            because = f"its gradient is for the values before the {link}, but {whole[0]} also"
            advice = "Add a training step that shows how the two are used."
            other = found.unchecked(f"{because} has a backward pass. {advice}")
            all_found = [other if each is found else each for each in all_found]
    return all_found


@contextmanager
def _quietly() -> Iterator[None]:
    with Dice().borrowed(), np.errstate(all="ignore"), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        with redirect_stdout(io.StringIO()):
            yield
