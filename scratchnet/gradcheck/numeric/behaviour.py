"""Checks that need no derivative: is each gradient there, finite, and the same every time?"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from scratchnet.gradcheck.arguments import ABSENT, Leaf
from scratchnet.gradcheck.numeric.subject import Subject, Variable, fits
from scratchnet.gradcheck.report import Finding
from scratchnet.gradcheck.words import gradient_name, listed, place


class Fault(NamedTuple):
    finding: Finding
    leaves: list[int]  # the leaves that fail because of it
    note: str
    spoils: bool = True  # their gradients are not worth comparing


def reason_to_skip(leaf: Leaf, gradient: Any) -> str | None:
    """Why this leaf needs no gradient, or None if it must have one."""
    given = isinstance(gradient, np.ndarray)
    if leaf.kind == "setting" or (leaf.kind == "number" and not given):
        return "a setting"
    if leaf.kind == "constant":
        return "a constant"
    if leaf.value.size == 0:
        return "empty"
    if leaf.kind == "integers":
        return None if fits(gradient, leaf.value.shape) and gradient.any() else "integers"
    if gradient is None and leaf.path[0] > 0 and len(leaf.path) == 1 and _is_mask(leaf.value):
        return "labels or a mask"
    return None


def _is_mask(value: np.ndarray) -> bool:
    """Two values, such as 0 and 1, in any pattern but that of a weight matrix's usual start."""
    if value.ndim == 2 and np.array_equal(value, np.eye(*value.shape)):
        return False
    distinct = np.unique(value).tolist()
    return distinct in ([0, 1], [-1, 1]) or (distinct[1:] == [0] and distinct[0] <= -1e4)


def form_faults(subject: Subject, gradients: list[Any]) -> Iterator[Fault]:
    """Gradients that are missing or not finite. Wrong shapes are left to the diagnosis."""
    for variable in subject.variables:
        gradient, name = gradients[variable.index], gradient_name(variable.name)
        if gradient is None or (isinstance(gradient, str) and gradient == ABSENT):
            argument = variable.name.partition("[")[0]
            message = (
                f"backward gives no gradient for {variable.name}. Return one for each argument of"
                f" forward, in the same order. If {argument} is data that needs none, declare it:"
                f" constants=[{argument!r}] in a call, CONSTANTS = [{argument!r}] in a file."
            )
            yield Fault(Finding("missing_term", message), [variable.index], "no gradient")
        elif isinstance(gradient, str):
            message = (
                f"{name} should be an array of shape {variable.shape}, but backward returned"
                f" a {gradient} in its place."
            )
            yield Fault(Finding("shape", message), [variable.index], "not an array")
        elif not np.isfinite(gradient).all():
            yield non_finite(subject, variable, gradient)


def non_finite(subject: Subject, variable: Variable, gradient: np.ndarray) -> Fault:
    """The fault of a gradient that holds NaN or infinity."""
    bad = np.flatnonzero(~np.isfinite(gradient))
    name, first = gradient_name(variable.name), int(bad[0])
    message = (
        f"{name} is NaN or infinite in {bad.size} of {gradient.size} entries, although the"
        " output is finite."
    )
    if fits(gradient, variable.shape):
        value = subject.x[variable.part][first]
        message += (
            f" The first is where {place(variable.name, variable.shape, first)} = {value:.4g}."
        )
    message += (
        " Does backward take exp of a large number, or divide by zero? Writing the slope in"
        " terms of the output often avoids both."
    )
    return Fault(Finding("non_finite", message), [variable.index], "not finite")


def state_faults(subject: Subject, seen: dict[str, Any]) -> Iterator[Fault]:
    """What `Pair.observe` saw that a pure function would not have done."""
    everything = [variable.index for variable in subject.variables]
    advice = "Work on a copy: `a *= b` and `a[mask] = 0` change the array that a refers to."

    for who in "forward", "backward":
        changed = seen[f"{who} changed"]
        if changed:
            names = listed([subject.leaves[k].name for k in changed])
            message = f"{who} changes {names} in place, and the caller still needs it. {advice}"
            blamed = [k for k in changed if k in everything] or everything
            yield Fault(Finding("state", message), blamed, "changed in place", spoils=False)
            return
    for key, what in ("dy", "the upstream gradient"), ("y", "the output of forward"):
        if seen[f"{key} changed"]:
            message = f"backward changes {what} in place, and other layers may need it. {advice}"
            yield Fault(Finding("state", message), everything, f"{key} is changed", spoils=False)
            return

    again = _differing(subject, seen["first"], seen["same cache"])
    fresh = _differing(subject, seen["first"], seen["fresh cache"])
    later = _differing(subject, seen["first"], seen["after another"])
    if fresh:
        story = (
            "is different when the same forward and backward calls are made again. Is there an"
            " array that outlives the call, and is added to without being set to zero first?"
        )
    elif again:
        story = (
            "is different when backward is called twice with the same cache. Does backward draw"
            " new random numbers, or change the cache in place? It must use the very mask and"
            " values that forward used."
        )
    elif later:
        story = (
            "is different when forward is called on another input in between, as happens to a"
            " layer that is used twice. Does forward keep something in a global variable, an"
            " attribute or a reused array? All that backward needs belongs in the cache."
        )
    else:
        return
    variables = fresh or again or later
    message = f"{gradient_name(variables[0].name)} {story}"
    yield Fault(Finding("state", message), [v.index for v in variables], "a second call differs")


def _differing(subject: Subject, first: list[Any], second: list[Any]) -> list[Variable]:
    arrays = [(v, first[v.index]) for v in subject.variables]
    arrays = [(v, a) for v, a in arrays if isinstance(a, np.ndarray) and np.isfinite(a).all()]
    largest = max((float(np.abs(a, dtype=float).max(initial=0)) for _, a in arrays), default=0.0)
    return [v for v, a in arrays if not repeats(a, second[v.index], largest)]


def repeats(first: np.ndarray, second: Any, largest: float = 0.0) -> bool:
    """Whether a second call gave the same array. On a GPU the last digits may vary."""
    if not fits(second, first.shape):
        return False
    eps = np.finfo(first.dtype).eps if first.dtype.kind == "f" else 0.0
    largest = max(largest, np.abs(first[np.isfinite(first)], dtype=float).max(initial=0))
    return bool(np.allclose(first, second, rtol=0, atol=100 * eps * largest, equal_nan=True))
