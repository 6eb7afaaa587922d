"""Mistakes in a local slope: at ties, on one side of a threshold, or at the wrong value."""

from collections.abc import Iterator
from itertools import permutations

import numpy as np

from scratchnet.gradcheck.diagnosis.case import Case
from scratchnet.gradcheck.report import Finding
from scratchnet.gradcheck.words import place

SHARE = "Give the gradient to one winner (argmax), or divide it among them."


def ties(case: Case) -> Finding | None:
    """Every slope is valid by itself, but those of a tied group do not add up."""
    shared = case.jacobians.badly_shared
    if case.wrong.any() or not shared[case.variable.part].any():
        return None
    entry, output = np.argwhere(shared[case.variable.part])[0]
    group = shared[:, output]
    full = np.abs(case.jacobians.slopes.high - case.jacobians.slopes.low)[group, output]
    shares = np.abs(case.jacobians.claimed[group, output]) / full
    got = "gets the whole gradient" if shares.min() > 0.999 else "gets a share that does not add up"
    got = "gets nothing" if shares.max() < 1e-3 else got
    return Finding(
        "ties",
        f"{case.d} is wrong only where values are tied, as at"
        f" {place(case.name, case.shape, entry)} = {case.x[entry]:.4g}. Each of the tied entries"
        f" {got}, but together they must get dout exactly once. {SHARE}",
    )


def at_kinks(case: Case) -> Finding | None:
    """Right beside a kink, but not on it."""
    kinked = case.jacobians.slopes.kinked[case.variable.part]
    if (case.wrong & ~kinked).any():
        return None
    entry, output = np.argwhere(case.wrong)[0]
    low, high, _ = (array[case.variable.part][entry, output] for array in case.jacobians.slopes)
    return Finding(
        "wrong_branch",
        f"{case.d} is wrong only exactly at a kink. At {place(case.name, case.shape, entry)} ="
        f" {case.x[entry]:.4g} any slope from {low:.3g} to {high:.3g} would do, but yours is"
        f" {case.claimed[entry, output]:.3g}. Do both branches, or neither, claim that point?",
    )


def skipped_zeros(case: Case) -> Finding | None:
    """Entries that are zero get no gradient, and all the others get the right one."""
    wrong = case.wrong_entries
    if case.x[wrong].any() or case.claimed_links[wrong].any() or not case.x.any():
        return None
    return Finding(
        "wrong_branch",
        f"{case.d} is 0 where {case.name} is 0, and right elsewhere. An entry that is zero still"
        " has a gradient: raising it would change the output.",
    )


def wrong_variable(case: Case) -> Finding | None:
    """The slope's formula is right, but is given the output for the input, or vice versa."""
    x = case.name
    if case.y.size == case.x.size and case.distinct(case.true[case.links]).size > 2:
        swapped = case.with_values(case.y)
        if case.repaired_at(swapped):
            return Finding(
                "wrong_variable",
                f"{case.d} would be right if {x} were the output. Your formula for the slope is"
                f" one in terms of the output, but you give it {x}. Cache the output instead.",
            )
        if _is_gradient_at(case, swapped):
            return Finding(
                "wrong_variable",
                f"{case.d} uses the slope at the output, f'(f({x})), instead of f'({x}). Did you"
                " apply the function again to a value that had been through it already?",
            )
    ratios = case.distinct(case.ratios)
    for activation, mixed_up in _mix_ups(case.y):
        chance = min(1.0, 4 * mixed_up.size * case.precision)
        found = int(case.among(ratios[np.abs(ratios - 1) > 1e-2], mixed_up).sum())
        if found >= max(2, min(4, ratios.size)) + 3 * chance * ratios.size:
            return Finding(
                "wrong_variable",
                f"{case.d} is off by the very factor that comes of taking the slope of {activation}"
                " at its output instead of its input, or the other way round. Which of the two"
                " does your formula need, and which is in the cache?",
            )
    return None


def wrong_array(case: Case) -> Finding | None:
    """One array stands where another of the same shape belongs."""
    arrays = {"the output": case.y.reshape(case.y_shape), case.name: case.x.reshape(case.shape)}
    if len(case.subject.values) > 1:
        ends = np.cumsum([value.size for value in case.subject.values])
        for k, (part, like) in enumerate(
            zip(np.split(case.y, ends), case.subject.values, strict=False)
        ):
            arrays[f"output {k}"] = part.reshape(like.shape)
    ratios = case.distinct(case.ratios)
    for (used, a), (needed, b) in permutations((arrays | case.arrays).items(), 2):
        if a.shape == b.shape and ratios.size > 2 and case.among(ratios, a / b).all():
            return Finding("wrong_variable", f"{case.d} uses {used} where it needs {needed}.")
    return None


def raw_array(case: Case) -> Finding | None:
    """Backward's slopes are the entries of an argument, and the true ones are something else."""
    claimed, true = (case.distinct(a[case.sharp]) for a in (case.claimed, case.true))
    for name, array in (case.arrays | {"the output": case.y}).items():
        plain = case.same_links and claimed.size > 3 and array.size == case.y.size
        if plain and case.among(claimed, array).all() and not case.among(true, array).all():
            return Finding(
                "wrong_variable",
                f"{case.d} multiplies dout by {name} itself, but the true slopes are other"
                " numbers. Do you need an intermediate value of forward instead?",
            )
    return None


def threshold(case: Case) -> Finding | None:
    """All the wrong slopes lie on one side of a threshold, and the others are right."""
    entries, outputs = case.wrong_entries, case.wrong_outputs
    # An error that only fades below the tolerance, as a unit saturates, has no threshold.
    errors = np.abs(case.residual / case.tolerance).max(axis=1)
    if errors[entries].min() < (10 if case.point.noise.coarse else 300):
        return None
    keys = list(_keys(case, entries)) if case.one_to_one or _is_activation(case) else []
    # Where the function is flat, a slope of zero is too easy to get right to prove anything.
    if case.links[:, ~outputs].any():
        keys.append(("the output", case.y, outputs))
    if not case.links[:, outputs].any() and not case.y[outputs].any() and not outputs.all():
        return Finding(
            "wrong_branch",
            f"{case.d} is wrong only where the output is 0 and does not move.{_sample(case)}"
            " Is a mask left out, such as that of a ReLU, a hinge or dropout?",
        )
    for name, key, wrong in keys:
        count = min(wrong.sum(), (~wrong).sum())
        if (
            count == 0
            or np.unique(key).size < 3
            or (count == 1 and key.size < 8 and name != case.name)
        ):
            continue
        for side, low, high in ("above", ~wrong, wrong), ("below", wrong, ~wrong):
            if key[low].max() < key[high].min():
                edge = _roundest(key[low].max(), key[high].min(), side)
                return Finding(
                    "wrong_branch",
                    f"{case.d} is wrong only where {name} is {edge}, and right elsewhere."
                    f"{_sample(case)} Check the mask, and the slope of that branch.",
                )
    return None


def swapped_branches(case: Case) -> Finding | None:
    """The function is made of a few straight pieces, and backward picks the wrong ones."""
    disjoint = case.claimed_links.any() and not (case.links & case.claimed_links).any()
    dead, claimed_dead = ~case.links.any(axis=0), ~case.claimed_links.any(axis=0)
    inverted = disjoint and dead.any() and np.array_equal(dead, ~claimed_dead)
    if not (inverted or case.repaired_at(case.with_values(-case.x))):
        return None
    return Finding(
        "wrong_branch",
        f"{case.d} is wrong on both sides of a threshold.{_sample(case)} Is a mask or a"
        " comparison the wrong way round?",
    )


def hidden_branch(case: Case) -> Finding | None:
    """Backward becomes right when every unit inside the function is switched on."""
    x = case.point.x
    if not (x < 0).any() or case.ratio_at(0.3 * np.abs(x)) not in (0, 1):
        return None
    if case.ratio_at(0.11 * np.abs(x)) == 0:
        return Finding(
            "wrong_branch",
            f"{case.d} becomes zero if all the arguments are made positive, although the true"
            " gradient does not. Is the mask of a ReLU the wrong way round?",
        )
    # It must be the signs that matter, and not the smaller size.
    if case.ratio_at(0.3 * x) != 1:
        return Finding(
            "wrong_branch",
            f"{case.d} is wrong here, but right if all the arguments are made positive. Is there a"
            " ReLU, a maximum or an absolute value whose other side backward gets wrong?",
        )
    return None


def _is_gradient_at(case: Case, x: np.ndarray) -> bool:
    """Whether backward's gradient is the true one of the point x."""
    again = case.subject.outputs(x[None])[0]
    if not np.isfinite(again).all() or case.close(again, case.y):  # as for a normalisation
        return False
    direction = np.zeros((1, x.size))
    direction[0, case.variable.part] = move = case.subject.rng.standard_normal(case.x.size)
    point = case.subject.point(x)
    slopes = point.slopes(direction, np.array([2.0**-4 if point.noise.coarse else 2.0**-12]))
    return case.close(move @ case.claimed, slopes.middle[0])


def _mix_ups(y: np.ndarray) -> Iterator[tuple[str, np.ndarray]]:
    """claimed / true for each way to confuse input and output, if y came out of an activation."""
    yield "tanh", np.stack([1 - np.tanh(y) ** 2, 1 - np.arctanh(y) ** 2]) / (1 - y**2)
    again, z = 1 / (1 + np.exp(-y)), np.log(y / (1 - y))
    yield "the sigmoid", np.stack([again * (1 - again), z * (1 - z)]) / (y * (1 - y))
    yield "softplus", again / -np.expm1(-y)
    yield "tanh", (1 - y**2) / (1 - np.tanh(y) ** 2)  # where its input is an output, as in an LSTM


def _is_activation(case: Case) -> bool:
    return case.y.size == case.x.size and not (case.links & ~np.eye(case.x.size, dtype=bool)).any()


def _keys(case: Case, wrong: np.ndarray) -> Iterator[tuple[str, np.ndarray, np.ndarray]]:
    """The quantities that a piecewise function is likely to compare with a threshold."""
    quantities = {case.name: case.x}
    for name, other in case.arrays.items():
        if other.shape == case.shape:
            quantities |= {
                name: other.ravel(),
                f"{case.name} - {name}": case.x - other.ravel(),
                f"{case.name} * {name}": case.x * other.ravel(),
            }
    for name, key in quantities.items():
        yield name, key, wrong
    for name, key in quantities.items():
        yield f"|{name}|", np.abs(key), wrong
    if wrong.any() and not wrong.all():
        for middle in case.x[~wrong], case.x[wrong]:
            if middle.size > 3:
                centre = (middle.min() + middle.max()) / 2
                yield f"|{case.name} - {centre:.2g}|", np.abs(case.x - centre), wrong


def _roundest(low: float, high: float, side: str) -> str:
    """ "above 0": the simplest number between the two groups."""
    for digits in range(-6, 13):
        edge = round((low + high) / 2, digits) + 0.0
        if low <= edge <= high:
            inclusive = edge == (high if side == "above" else low)
            return f"{edge:g} or {side}" if inclusive else f"{side} {edge:g}"
    return f"{side} {low:g}"


def _sample(case: Case) -> str:
    entry, output = np.unravel_index(np.abs(case.residual).argmax(), case.residual.shape)
    true = case.true[entry, output] if case.links[entry, output] else 0
    return (
        f" At {place(case.name, case.shape, int(entry))} = {case.x[entry]:.3g} your slope is"
        f" {case.claimed[entry, output] + 0.0:.3g} and the true one is {true:.3g}."
    )
