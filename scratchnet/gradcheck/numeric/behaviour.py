"""Checks that need no derivative: is each gradient there, finite, and the same every time?"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from scratchnet.gradcheck.arguments import Leaf, is_mask
from scratchnet.gradcheck.matching import ABSENT, DATA
from scratchnet.gradcheck.numeric.subject import Subject, Varied, fits
from scratchnet.gradcheck.report import Finding
from scratchnet.gradcheck.words import listed, place

SETTING, UNUSED = "a setting", "the output does not depend on it"
MODES = "train", "test", "eval"

STALE = (
    "the same forward and backward calls are made again. Is there an array that outlives the call,"
    " and is added to without being set to zero first?"
)
DRAWS = (
    "the random numbers change between forward and backward, so backward draws its own. It must"
    " use the very mask or noise that forward used."
)
TWICE = (
    "backward is called twice after one forward pass. Does backward change, in place, something"
    " that forward kept?"
)
SHARED = (
    "forward is called on another input in between. So forward keeps something outside the cache,"
    " in an attribute or a global variable, and the layer cannot be used twice in one network."
)


class Fault(NamedTuple):
    finding: Finding
    leaves: list[int]  # the leaves that fail because of it
    note: str
    spoils: bool = False  # their gradients are not worth comparing
    habit: str | None = None  # the kind of caution that it is, unless the check is strict


def is_missing(gradient: Any) -> bool:
    """Whether backward gave nothing at all for a leaf."""
    return gradient is None or (isinstance(gradient, str) and gradient in (ABSENT, DATA))


def reasons_to_skip(leaves: list[Leaf], gradients: list[Any]) -> list[str | None]:
    """For each leaf, why it needs no gradient, or None if it must have one."""
    # A dict such as {"mode": "test", "running_mean": ...} holds settings, if it gets no gradient.
    modal = {a.path[0] for a in leaves if isinstance(a.value, str) and a.value in MODES}
    answered = {a.path[0] for a, g in zip(leaves, gradients, strict=True) if not is_missing(g)}
    return [
        SETTING if leaf.path[0] in modal - answered else _reason_to_skip(leaf, gradient)
        for leaf, gradient in zip(leaves, gradients, strict=True)
    ]


def _reason_to_skip(leaf: Leaf, gradient: Any) -> str | None:
    if leaf.kind == "setting" or (leaf.kind == "number" and is_missing(gradient)):
        return SETTING
    if leaf.kind == "constant":
        return "a constant"
    if leaf.value.size == 0:
        return "empty"
    if leaf.kind == "integers":
        if fits(gradient, leaf.value.shape) and gradient.any():
            return None
        return "integers" if leaf.value.ndim else SETTING
    if isinstance(gradient, str) and gradient == DATA:
        return "data: it is given no gradient"
    if gradient is None and leaf.path[0] > 0 and len(leaf.path) == 1 and is_mask(leaf.value):
        return "labels or a mask"
    return None


def is_unused(subject: Subject, variable: Varied) -> bool:
    """Whether the output ignores an array, as batch norm's in training ignores the running mean."""
    x, rng = subject.x, subject.rng
    points = np.stack([x, x + rng.uniform(0.1, 0.5, x.size), x - rng.uniform(0.1, 0.5, x.size)])
    moved = points.copy()
    moved[:, variable.part] += rng.uniform(0.5, 2, (3, variable.size))
    return np.array_equal(subject.outputs(points), subject.outputs(moved), equal_nan=True)


def form_faults(subject: Subject, gradients: list[Any]) -> Iterator[Fault]:
    """Gradients that are missing or not finite. Wrong shapes are left to the diagnosis."""
    for variable in subject.variables:
        gradient, name, blamed = gradients[variable.index], variable.gradient, [variable.index]
        if is_missing(gradient):
            advice = "Return one for each argument of forward, in the same order."
            if variable.name.startswith("self."):
                advice = "Every parameter needs one."
            message = f"backward gives no gradient for {variable.name}. {advice}"
            yield Fault(Finding("missing_term", message), blamed, "no gradient", spoils=True)
        elif isinstance(gradient, str):
            message = (
                f"Expected a gradient of shape {variable.shape} for {variable.name}, but backward"
                f" returned a value of type {gradient} in its place, or in that of its container."
            )
            yield Fault(Finding("shape", message), blamed, "not an array", spoils=True)
        elif not np.isfinite(gradient).all():
            finding = non_finite(subject.x, variable, gradient)
            yield Fault(finding, blamed, "not finite", spoils=True)
        elif fits(gradient, variable.shape) and gradient.shape != variable.shape:
            message = (
                f"{name} has shape {gradient.shape} and {variable.name} has {variable.shape}. An"
                " update broadcasts, but a gradient should have exactly the shape of its array."
            )
            yield Fault(Finding("shape", message), blamed, "wrong shape", habit="loose_shape")


def non_finite(x: np.ndarray, variable: Varied, gradient: np.ndarray) -> Finding:
    """The finding on a gradient that holds NaN or infinity at the inputs x."""
    bad = np.flatnonzero(~np.isfinite(gradient))
    message = (
        f"{variable.gradient} is NaN or infinite in {bad.size} of {gradient.size} entries,"
        " although the output is finite."
    )
    if fits(gradient, variable.shape):
        where = place(variable.name, variable.shape, bad[0])
        message += f" The first is where {where} = {x[variable.part][bad[0]]:.4g}."
    message += (
        " Does backward take exp of a large number, or divide by zero? Writing the slope in"
        " terms of the output often avoids both."
    )
    return Finding("non_finite", message)


def state_faults(
    subject: Subject, seen: dict[str, Any], reasons: list[str | None]
) -> Iterator[Fault]:
    """What `Pair.observe` saw that a pure function would not have done."""
    everything = [variable.index for variable in subject.variables]
    advice = "Work on a copy: `a *= b` and `a[mask] = 0` change the array that a refers to."

    for who in "forward", "backward":
        # Running statistics are there to be changed.
        if changed := [k for k in seen[f"{who} changed"] if reasons[k] not in (SETTING, UNUSED)]:
            names = listed([subject.leaves[k].name for k in changed])
            message = f"{who} changes {names} in place, and the caller still needs it. {advice}"
            blamed = [k for k in changed if k in everything] or everything
            yield Fault(Finding("state", message), blamed, "changed in place")
            return
    if seen["dy changed"]:
        message = f"backward changes {subject.dy_name} in place, and other layers may need it."
        finding = Finding("state", f"{message} {advice}")
        yield Fault(finding, everything, "changed in place", habit="changes_upstream")
    if seen["y changed"]:
        message = "backward changes the output of forward in place, and other layers may need it."
        yield Fault(Finding("state", f"{message} {advice}"), everything, "the output is changed")
        return

    # An object that keeps what backward needs, as in self.x, is made for one call of each in turn.
    habit = "keeps_state" if seen["one object"] else None
    for key, story, kind in [
        ("fresh cache", STALE, None),
        ("other dice", DRAWS, None),
        ("same cache", TWICE, habit),
        ("after another", SHARED, habit),
    ]:
        if variables := _differing(subject, seen["first"], seen[key]):
            finding = Finding("state", f"{variables[0].gradient} is different when {story}")
            yield Fault(finding, [v.index for v in variables], "a second call differs", habit=kind)
            return


def _differing(subject: Subject, first: list[Any], second: list[Any]) -> list[Varied]:
    arrays = [(v, first[v.index]) for v in subject.variables]
    arrays = [(v, a) for v, a in arrays if isinstance(a, np.ndarray) and np.isfinite(a).all()]
    largest = max((float(np.abs(a, dtype=float).max(initial=0)) for _, a in arrays), default=0.0)
    return [v for v, a in arrays if not repeats(a, second[v.index], largest)]


def repeats(first: np.ndarray, second: Any, largest: float = 0.0) -> bool:
    """Whether a second call gave the same array. On a GPU the last digits may vary."""
    if not isinstance(second, np.ndarray) or second.shape != first.shape:
        return False
    eps = np.finfo(first.dtype).eps if first.dtype.kind == "f" else 0.0
    largest = max(largest, np.abs(first[np.isfinite(first)], dtype=float).max(initial=0))
    return bool(np.allclose(first, second, rtol=0, atol=100 * eps * largest, equal_nan=True))
