"""Finding which array each gradient belongs to, by name and by a rough numerical derivative.

This only chooses among readings of the code. The verdict comes later, from `judge`.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from scratchnet.gradcheck.arguments import is_numeric
from scratchnet.gradcheck.numeric.quick import agrees, factor_between
from scratchnet.gradcheck.student.discovery.names import DATA, is_gradient, role, stems
from scratchnet.gradcheck.student.discovery.routine import Operand, Routine, gradient
from scratchnet.gradcheck.student.discovery.store import Path, Store, fetch, held, is_float, walk
from scratchnet.gradcheck.student.discovery.trials import Trial
from scratchnet.gradcheck.student.discovery.variables import (
    CLOSE,
    Response,
    is_parameter,
    is_statistic,
    part_of,
)

NEGLIGIBLE = 1e-8  # a slope below this is rounding


class Claim(NamedTuple):
    """Something that the backward pass leaves behind, and that may be a gradient."""

    path: Path
    name: Path  # as the student would write it
    update: bool = False

    @property
    def returned(self) -> bool:
        return self.path[0] == "backward"


class Match(NamedTuple):
    """A claim is `ratio` times the gradient plus `decay` times the array; or `ratio` is NaN."""

    claim: Claim
    shaped: bool
    ratio: float = math.nan  # infinite if both are zero
    decay: float = 0.0
    telling: bool = False  # chance alone would not give such a match

    @property
    def is_exact(self) -> bool:
        """Whether the claim is the gradient itself."""
        return self.ratio in (1, math.inf) and not self.decay


def find_claims(routine: Routine, trial: Trial) -> list[Claim]:
    """What backward returned, then what it stored or changed, then gradients it left alone."""
    claims, unchanged = [], []
    returned = walk(trial.store["backward"], ("backward",), lambda v: is_numeric(v) or is_float(v))
    for path, value in returned:
        if path not in routine.outputs and not isinstance(value, bool):
            claims.append(Claim(path, _returned_name(path, trial)))
    variables = {path for variable in routine.variables for path in variable.paths}
    before = trial.before["backward"]
    for path, value in held(trial.store).items():
        is_argument = path[0] == "in" and len(path) == 2
        if path in before and np.array_equal(before[path], value):
            if is_gradient(path[1:]) and not is_argument and path not in variables:
                unchanged.append(Claim(path, path))
        elif path not in variables and not is_argument:
            claims.append(Claim(path, path))
        elif path in variables and not (is_argument and role(path[1]) in DATA):
            claims.append(Claim(path, path, update=True))
    return claims + unchanged


def _returned_name(path: Path, trial: Trial) -> Path:
    """The local variable that holds a result or its container, and the keys from there on."""
    for end in [*range(2, len(path) + 1), 1]:
        if name := trial.name(path[:end]):
            return name, *path[end:]
    return path[1:] if any(isinstance(key, str) for key in path[1:]) else ()


def match(routine: Routine, trial: Trial, response: Response, claim: Claim) -> Match:
    """How a claim compares with the slopes of a variable."""
    found, value = compared(routine, trial.store, response, claim), response.variable.value
    raw = np.asarray(fetch(trial.store, claim.path), dtype=float)
    may_be_new_value = claim.returned and raw.shape == value.shape and not is_gradient(claim.name)
    if may_be_new_value and found.ratio != 1 and is_parameter(response.variable):
        is_near = np.linalg.norm(raw - value) < 0.5 * np.linalg.norm(value)
        return compared(routine, trial.store, response, claim._replace(update=bool(is_near)))
    return found


def compared(routine: Routine, store: Store, response: Response, claim: Claim) -> Match:
    """The same, for a claim that is taken as it stands."""
    variable, directions, slopes, closeness = response
    value = variable.value
    try:
        variable = variable._replace(source=claim.path, update=claim.update)
        found = gradient(routine, variable, store)
    except ValueError:
        return Match(claim, shaped=False)
    if found.squeeze().shape != value.squeeze().shape:
        return Match(claim, shaped=False)
    claimed = directions @ found.ravel()
    if np.abs([claimed, slopes]).max() < NEGLIGIBLE:  # such as that of a bias before a batch norm
        return Match(claim, True, math.inf)
    if agrees(claimed, slopes, closeness):
        return Match(claim, True, 1.0, telling=True)
    ratio = factor_between(claimed, slopes)
    if ratio and agrees(claimed, ratio * slopes, closeness):
        return Match(claim, True, ratio, telling=bool(np.ptp(found)))  # any two constants would do
    if value.size >= len(directions) and closeness == CLOSE and np.isfinite(claimed).all():
        decaying = directions @ value.ravel()
        ratio, decay = np.linalg.lstsq(np.transpose([slopes, decaying]), claimed)[0]
        if abs(ratio) > NEGLIGIBLE and agrees(claimed - decay * decaying, ratio * slopes, CLOSE):
            return Match(claim, True, ratio, decay, telling=part_of(variable) not in DATA)
    return Match(claim, True)


def assign(form: str, variables: list[Operand], table: list[list[Match]]) -> dict[str, Match]:
    """For each variable, the claim that is meant for it. `table` has a row for each variable."""
    claims = [each.claim for each in table[0]]
    ties = _ties(form, variables, table)
    has_parameters = any(map(is_parameter, variables))

    def is_due(v: Operand) -> bool:
        """Whether the backward pass can be expected to give its gradient."""
        if is_parameter(v) or (v is variables[0] and not has_parameters and v.paths[0][0] == "in"):
            return True
        is_setting = is_statistic(v) or (v.value.ndim == 0 and v.paths[0][0] == "self")
        return not is_setting and (form == "layer" or part_of(v) not in DATA)

    def is_open(v: Operand, k: int) -> bool:
        has_its_own = part_of(v) not in DATA and any(v.name in tie for tie in ties)
        return v.name in ties[k] or not (ties[k] or has_its_own)

    def is_spare(v: Operand, k: int) -> bool:
        named = is_gradient(claims[k].name)
        is_wanted = is_due(v) or (form == "loss" and claims[k].returned and named)
        return (claims[k].returned or named) and not ties[k] and is_wanted

    # From the surest way to tell to the weakest.
    rules: list[Callable[[Operand, int, Match], bool]] = [
        lambda v, k, m: is_open(v, k) and m.ratio == 1,
        lambda v, k, m: is_open(v, k) and m.telling and (v.name in ties[k] or is_due(v)),
        lambda v, k, m: v.name in ties[k] and (m.claim.returned or is_parameter(v)),
        lambda v, k, m: is_spare(v, k) and m.shaped and m.claim.returned,
        lambda v, k, m: v.name in ties[k],
        lambda v, k, m: is_spare(v, k) and m.shaped,
        lambda v, k, m: is_spare(v, k) and _is_whole(m.claim) and form != "network",
    ]
    chosen: dict[str, int] = {}
    for rule in rules:
        for variable, row in zip(variables, table, strict=True):
            free = [k for k in range(len(row)) if k not in chosen.values()]
            if taken := [k for k in free if rule(variable, k, row[k])]:
                chosen.setdefault(variable.name, taken[0])
    rows = {variable.name: row for variable, row in zip(variables, table, strict=True)}
    matches = {name: row[chosen[name]] for name, row in rows.items() if name in chosen}
    updates = {name: m for name, row in rows.items() for m in row if m.claim.update and m.telling}
    one_goes_uphill = len({each.ratio > 0 for each in updates.values()}) > 1
    return matches | updates if one_goes_uphill else matches


def _is_whole(claim: Claim) -> bool:
    """Whether it is the result itself, or an item of that."""
    return claim.returned and len(claim.path) <= 2


def _ties(form: str, variables: list[Operand], table: list[list[Match]]) -> list[list[str]]:
    """For each claim, the variables that its name, or else its place, says that it is for."""
    claims = [each.claim for each in table[0]]
    ties = [[v.name for v in variables if _is_for(claim, v)] for claim in claims]
    returned = [k for k, claim in enumerate(claims) if _is_whole(claim)]
    arguments = [
        j for j, v in enumerate(variables) if v.paths[0][0] == "in" and len(v.paths[0]) == 2
    ]
    if form == "layer" and len(returned) == len(arguments) and not any(ties[k] for k in returned):
        places = list(zip(arguments, returned, strict=True))
        if all(table[j][k].shaped for j, k in places):
            for j, k in places:
                ties[k] = [variables[j].name]
    return ties


def _is_for(claim: Claim, variable: Operand) -> bool:
    if claim.update:
        return claim.path in variable.paths
    if not (claim.returned or is_gradient(claim.name)):
        return False
    return is_named_for(claim.name if claim.returned else claim.name[1:], variable)


def is_named_for(name: Path, variable: Operand) -> bool:
    """Whether a gradient of this name is the variable's, as grads["w"] is self.weight's."""
    own = {stem for path in variable.paths for stem in stems(path[1:])}
    return bool(own & stems(name, gradient=True))
