"""Which lines of a backward pass are right, and which may be wrong.

Nudging a value of the forward pass gives its true gradient. A value of the backward pass that
equals such a gradient is right, and so is all that it was computed from. What is left over, and
reaches a wrong gradient, is suspect.
"""

import ast
import re
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from scratchnet.gradcheck.student.lines.recording import (
    Event,
    Experiment,
    Nudge,
    Outcome,
    direction,
)
from scratchnet.gradcheck.student.tracing import TRACER

MOST_FORWARD_VALUES = 40  # each costs two more passes
STEP, AGREEMENT = 1e-7, 1e-3  # one-sided differences: quick, and good to some four digits
EXACTLY = 1e-5  # among many single numbers, some agree to four digits by chance


class Suspects(NamedTuple):
    """Sites, each list in the order in which they run."""

    unproven: list[int]  # they reach a wrong gradient, and nothing that is right
    others: list[int]  # they reach a wrong gradient, and also something that is right
    widest: set[int]  # of the unproven, those that reach the most wrong gradients
    meant: set[int]  # they are named as the gradient of a forward value, but are not
    right: list[str]  # the names of the values that are true gradients


def find_suspects(experiment: Experiment, verdicts: Mapping[str, str]) -> Suspects:
    """`verdicts` has "pass" or "fail" for the gradients that the experiment gives."""
    base = experiment(None)
    sizes = {event: float(np.abs(array).sum()) for event, array in base.values.items()}
    plain = experiment(Nudge(-1, None, 0.0))
    forward, reach, moved = [], {}, {}
    for site in dict.fromkeys(site for site, _ in base.values):
        size = max(_size(array) for event, array in base.values.items() if event[0] == site)
        nudged = experiment(Nudge(site, None, 0.1 * size, site))
        if nudged.loss != plain.loss and np.isfinite(nudged.loss):
            forward.append(site)
            continue
        reach[site] = {event for event in sizes if nudged.values.get(event) != plain.values[event]}
        moved[site] = {
            name
            for name, gradient in base.gradients.items()
            if name in nudged.gradients and not _same(gradient, nudged.gradients[name])
        }

    backward = [event for event in base.values if event[0] in reach and computes(event[0])]
    inputs = [event for event in base.values if event[0] in forward]
    true, unmatched = _true_gradients(
        experiment, base, inputs, backward, "pass" in verdicts.values()
    )
    wrong = {name for name, verdict in verdicts.items() if verdict == "fail"}
    right = {name for name, verdict in verdicts.items() if verdict == "pass"}
    reaching = [site for site in reach if moved[site] & wrong and not TRACER.sites[site].inner]
    # A site in a loop may be right the first time round, when what it gets wrong is still zero.
    unproven = [site for site in reaching if not (moved[site] & right or reach[site] & set(true))]
    if widest := max((moved[site] & wrong for site in unproven), key=len, default=None):
        unproven.sort(key=lambda site: (_only_fetches(site), moved[site] & wrong != widest))
    # A slope such as ds = s * (1 - s) is named like a gradient, but carries none.
    carriers = {event[0] for site, _ in true for event in reach[site]} if true else set(unproven)
    named = [site for site in unproven if site in carriers and _is_named_for(site, unmatched)]

    def fed(site: int, other: int) -> bool:
        """In a loop, a line may be wrong only through what a later one handed back to it."""
        return other > site and computes(other) and any(s == site for s, _ in reach[other])

    names = [TRACER.sites[site].name for site, _ in true]
    return Suspects(
        unproven,
        [*_indices(unproven, base), *(site for site in reaching if site not in unproven)],
        {site for site in unproven if moved[site] & wrong == widest},
        {site for site in named if not any(fed(site, other) for other in unproven)},
        [name for name in dict.fromkeys(names) if name and not re.search(r"[:(<{,]", name)],
    )


def _true_gradients(
    experiment: Experiment,
    base: Outcome,
    forward: list[Event],
    backward: list[Event],
    any_right: bool,
) -> tuple[list[Event], set[str]]:
    """The backward values that are gradients of forward ones, and the names of those with none."""
    shapes = {np.squeeze(base.values[event]).shape for event in backward}
    wanted = [event for event in forward if np.squeeze(base.values[event]).shape in shapes]
    factors: dict[Event, tuple[float, str]] = {}
    tried = set()
    for event in wanted[::-1][:MOST_FORWARD_VALUES]:
        value = base.values[event]
        step = STEP * _size(value)
        losses = [experiment(Nudge(*event, step, seed)).loss for seed in (1, 2)]
        slopes = (np.array(losses) - base.loss) / step
        along = np.array([direction(seed, value.shape).ravel() for seed in (1, 2)])
        tried.add(TRACER.sites[event[0]].name)
        for other in backward:
            array = base.values[other]
            if np.squeeze(array).shape != np.squeeze(value).shape or not slopes.any():
                continue
            claimed = along @ array.ravel()
            factor = claimed @ slopes / (slopes @ slopes)
            # One number is a multiple of any other, so only a plain factor shows anything.
            telling = array.size > 1 or np.isclose(abs(factor), [0.5, 1, 2], EXACTLY).any()
            gap = np.abs(claimed - factor * slopes).max()
            if telling and gap < AGREEMENT * np.linalg.norm(array):
                factors.setdefault(other, (abs(factor), TRACER.sites[event[0]].name))
    # The first may leave out a constant, such as 1 / N. The others must do the same, or not.
    found = [event for event in backward if event in factors]
    allowed = [1, *([factors[event][0] for event in found[:1]] if any_right else [0.5, 2])]
    true = [event for event in found if np.isclose(factors[event][0], allowed, AGREEMENT).any()]
    return true, tried - {factors[event][1] for event in true}


def _indices(sites: list[int], base: Outcome) -> list[int]:
    """The lines that give these ones their indices, counts and masks, which cannot be nudged."""
    floats = {site for site, _ in base.values}
    read = {
        (TRACER.sites[site].scope, node.id)
        for site in sites
        for node in ast.walk(TRACER.sites[site].statement)
        if isinstance(node, ast.Name)
    }
    others = sorted(site for site in base.visited if site not in floats)
    return [s for s in others if (TRACER.sites[s].scope, TRACER.sites[s].name) in read]


def _is_named_for(site: int, names: set[str]) -> bool:
    """Whether the site's name promises the gradient of one of these, as dz1 does for z1."""

    def bare(name: str) -> str:
        return name.removeprefix("self.").replace("_", "").lower()

    own = bare(TRACER.sites[site].name)
    prefixes = "d", "grad", "delta", "dld", "dl"
    for name in filter(None, names):
        if own in [prefix + bare(name) for prefix in prefixes] or own == bare(name) + "grad":
            return True
    return False


def computes(site: int) -> bool:
    """Whether a site works something out, and does not only fetch, copy or clear it."""
    node = TRACER.sites[site].node
    if isinstance(node, ast.Call):
        name = getattr(node.func, "attr", getattr(node.func, "id", ""))
        return not name.startswith(("zeros", "empty", "copy", "append", "insert", "get"))
    return isinstance(node, ast.BinOp | ast.UnaryOp | ast.IfExp | ast.stmt)


def _only_fetches(site: int) -> bool:
    """As `x = cache[0]` does. `dz = dy` computes nothing either, but may lack a factor."""
    return not computes(site) and not re.match(r"(self\.)?(d|grad)", TRACER.sites[site].name)


def _size(array: np.ndarray) -> float:
    return float(np.sqrt(np.mean(np.nan_to_num(array) ** 2))) or 1.0


def _same(a: object, b: object) -> bool:
    if isinstance(a, np.ndarray | np.number) and isinstance(b, np.ndarray | np.number):
        return np.array_equal(a, b, equal_nan=True)
    return type(a) is type(b)
