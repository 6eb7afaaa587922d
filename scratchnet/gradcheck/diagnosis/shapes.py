"""Mistakes with axes: a gradient of the wrong shape, or a sum along the wrong axis."""

from collections.abc import Iterator
from itertools import combinations, permutations

import numpy as np

from scratchnet.gradcheck.diagnosis.case import Case
from scratchnet.gradcheck.diagnosis.order import out_of_order
from scratchnet.gradcheck.numeric.entrywise import Jacobians
from scratchnet.gradcheck.numeric.subject import Subject, Variable
from scratchnet.gradcheck.report import Finding
from scratchnet.gradcheck.words import gradient_name


def wrong_shape(
    subject: Subject, variable: Variable, gradient: np.ndarray, jacobians: Jacobians | None
) -> Finding:
    """Say what would repair `gradient`, which backward gave for the subject's upstream."""
    name = gradient_name(variable.name)
    start = (
        f"{name} has shape {gradient.shape}, but {variable.name} has shape {variable.shape}, and"
        " a gradient has exactly the shape of its array."
    )
    if gradient.size == 0:
        return Finding("shape", f"{start} It is empty: is there a slice [p:-p] with p = 0?")
    if jacobians is None:
        return Finding("shape", start)
    slopes = jacobians.slopes
    everything = slopes.middle @ subject.dy
    slack = (jacobians.tolerance + slopes.high - slopes.low) @ np.abs(subject.dy)

    def is_true(candidate: np.ndarray, of: Variable = variable) -> bool:
        gaps = (
            np.abs(candidate.ravel() - everything[of.part]) if candidate.size == of.size else np.inf
        )
        return bool(np.all(gaps <= 3 * slack[of.part] + 1e-5 * np.abs(everything[of.part]).max()))

    for repair, candidate in _repairs(gradient, variable.shape):
        if is_true(candidate):
            return Finding("shape", f"{start} {repair.format(d=name, x=variable.name)}")
    for other in subject.variables:
        if other.shape == gradient.shape and is_true(gradient, other):
            return out_of_order(variable.name, other.name)
    true = everything[variable.part].reshape(variable.shape)
    for axes in _subsets(true.ndim):
        total = true.sum(axis=axes).ravel()
        if total.size == gradient.size and np.allclose(total, gradient.ravel(), rtol=1e-4):
            return Finding("shape", f"{start} You summed over {_axes(axes)}, which must stay.")
    return Finding("shape", f"{start} Check which axes you sum over, and the order of products.")


def wrong_axis(case: Case) -> Finding | None:
    """The shape is right only because two axes happen to be equally long."""
    if not (case.claimed_links & ~case.links).any():
        return None
    dy = case.subject.dy
    if (case.links.sum(axis=0) <= 1).all():  # the array is broadcast, so its gradient is a sum
        terms = (case.true.sum(axis=0) * dy).reshape(case.y_shape)
        for axes in _subsets(terms.ndim):
            total = terms.sum(axis=axes).ravel()
            if total.size == case.x.size and case.close(case.claimed @ dy, total):
                return Finding(
                    "shape",
                    f"{case.d} is summed over {_axes(axes)}, and has the right shape only by"
                    f" chance. Sum over the axes along which {case.name} was broadcast.",
                )
    if case.shape == case.y_shape and len(case.shape) > 1:
        true, claimed = _mixed_axes(case, case.links), _mixed_axes(case, case.claimed_links)
        if true and set(claimed) - set(true) and case.claimed_links.diagonal().mean() > 0.9:
            return Finding(
                "shape",
                f"Forward mixes the entries of {case.name} along {_axes(true)}, but {case.d} mixes"
                f" them along {_axes(claimed)}. Check the axis of each sum and mean, and keepdims.",
            )
    return None


def mixed_rows(case: Case) -> Finding | None:
    """Forward keeps the rows apart, and backward does not."""
    shared = range(min(len(case.shape), len(case.y_shape)))
    for axis in (k for k in shared if case.shape[k] == case.y_shape[k] > 1):
        rows = np.indices(case.shape)[axis].reshape(-1, 1)
        across = rows != np.indices(case.y_shape)[axis].ravel()
        own_too = (case.claimed_links & case.links).sum() > 0.9 * case.links.sum()
        if own_too and (case.invented & across).any() and not (case.links & across).any():
            return Finding(
                "shape",
                f"Forward treats each index along axis {axis} separately, but {case.d} mixes them."
                " Check the axis of each sum and mean, and keepdims.",
            )
    return None


def _repairs(gradient: np.ndarray, shape: tuple[int, ...]) -> Iterator[tuple[str, np.ndarray]]:
    yield "The values are right: reshape it, or check keepdims.", gradient
    if gradient.ndim == len(shape) <= 5:
        for order in permutations(range(gradient.ndim)):
            how = "Its transpose" if gradient.ndim == 2 else f"{{d}}.transpose{order}"
            yield f"{how} would be right.", gradient.transpose(order)
        margins = [(have - want) // 2 for have, want in zip(gradient.shape, shape, strict=True)]
        if min(margins, default=0) >= 0:
            inside = tuple(slice(m, m + n) for m, n in zip(margins, shape, strict=True))
            yield "Its middle is right: cut the padding off again.", gradient[inside]
    for axes in _subsets(gradient.ndim):
        repair = f"Summed over {_axes(axes)} it would be right: {{x}} is used all along there."
        yield repair, gradient.sum(axis=axes)
    if gradient.ndim <= len(shape) and gradient.size:
        for axes in _subsets(len(shape)):
            kept = [1 if k in axes else n for k, n in enumerate(shape)]
            if np.prod(kept) == gradient.size:
                copies = np.broadcast_to(gradient.reshape(kept), shape)
                yield f"Repeated along {_axes(axes)} it would be right.", copies


def _mixed_axes(case: Case, links: np.ndarray) -> tuple[int, ...]:
    entries, outputs = (np.unravel_index(index, case.shape) for index in np.nonzero(links))
    return tuple(k for k in range(len(case.shape)) if (entries[k] != outputs[k]).any())


def _subsets(ndim: int) -> list[tuple[int, ...]]:
    return [axes for k in range(min(ndim, 6)) for axes in combinations(range(ndim), k + 1)]


def _axes(axes: tuple[int, ...]) -> str:
    return f"axis {axes[0]}" if len(axes) == 1 else f"axes {axes}"
