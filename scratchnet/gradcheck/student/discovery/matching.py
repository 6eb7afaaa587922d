"""Finding which array each gradient belongs to, by name and by a rough numerical derivative.

This only chooses among readings of the code. The verdict comes later, from `judge`.
"""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np

from scratchnet.gradcheck.arguments import is_numeric
from scratchnet.gradcheck.student.discovery import inputs
from scratchnet.gradcheck.student.discovery import plan as plans
from scratchnet.gradcheck.student.discovery.inputs import Recipe
from scratchnet.gradcheck.student.discovery.names import PARAMETERS, is_gradient, role, says, stems
from scratchnet.gradcheck.student.discovery.plan import Path, Plan, Store, Variable, fetch, walk
from scratchnet.gradcheck.student.discovery.trials import LINES_TO_START, Bench, Trial, held
from scratchnet.gradcheck.student.discovery.wiring import IMPLIED, Guess

DIRECTIONS = 3  # two to fit a factor and a weight decay, and one to test the fit
STEP, CLOSE = 1e-6, 1e-4
COARSE_STEP, COARSE_CLOSE = 3e-3, 3e-2  # for float32
NEGLIGIBLE = 1e-8  # a slope below this is rounding
STATISTICS = r"running|moving|run|mean|var(iance)?|mu|std|mask|eps\w*"
AVERAGED = (
    "The parameters' gradients are divided by the number of examples, and the input's is not."
    " That is right only if the loss's gradient is not divided by it too."
)


class Probe(NamedTuple):
    """The outputs a small step to either side, along a few directions for each variable."""

    variable: Variable
    directions: np.ndarray  # (DIRECTIONS, size)
    sides: list[list[np.ndarray]]  # the outputs at +, -, +, -, ...
    step: float


class Claim(NamedTuple):
    path: Path
    name: Path  # as the student would write it
    returned: bool
    update: bool = False


class Fit(NamedTuple):
    """A claim is `ratio` times the gradient plus `decay` times the array; or `ratio` is NaN."""

    claim: Claim
    shaped: bool
    ratio: float = math.nan
    decay: float = 0.0
    telling: bool = False  # chance alone would not give such a fit


@dataclass
class Reading:
    """A guess that has been tried."""

    guess: Guess
    trial: Trial
    plan: Plan
    fits: dict[str, Fit] = field(default_factory=dict)
    wrong: list[str] = field(default_factory=list)
    unclaimed: list[Variable] = field(default_factory=list)
    cautions: list[str] = field(default_factory=list)
    doubt: str = ""  # why a wrong gradient may be a wrong reading
    disputed: bool = False  # it is right for a usual loss, though not for the file's
    unequal: bool = False  # backward crashes, but not if all sizes are equal

    @property
    def right(self) -> bool:
        return not self.wrong and any(fit.ratio < math.inf for fit in self.fits.values())

    @property
    def shaped(self) -> bool:
        return bool(self.fits) and all(fit.shaped for fit in self.fits.values())

    @property
    def evidence(self) -> int:
        """How many gradients agree, up to a factor, and so confirm the reading."""
        return sum(fit.telling for fit in self.fits.values())


def spelled(path: Path, store: Store) -> str:
    """self.params['W1'], for a path into the store, or for a name and indices."""
    start = 1 if path[0] in ("in", "globals") else 0
    text = str(path[start])
    for k in range(start + 1, len(path)):
        holder = fetch(store, path[:k]) if path[0] in ("self", "in", "globals") else {}
        text += f"[{path[k]!r}]" if isinstance(holder, dict | list | tuple) else f".{path[k]}"
    return text


def is_parameter(paths: Sequence[Path]) -> bool:
    """Whether names call an array a parameter, which must then have a gradient."""
    for path in paths:
        words = [
            part for part in path[1:] if isinstance(part, str) and part not in ("data", "value")
        ]
        roles = [role(word) for word in words[-2:]]
        named = roles and (roles[-1] in PARAMETERS or roles[0] == "parameters")
        if named and "cache" not in roles and not is_gradient(words):
            return True
    return False


def is_learned(variable: Variable) -> bool:
    """Whether a variable needs a gradient: a parameter, or an array of the object that may be."""
    root, *_, name = variable.paths[0]
    return is_parameter(variable.paths) or (root == "self" and role(str(name)) == "unknown")


def redrawn(variable: Variable, seed: int) -> Variable:
    """Parameters start as zeros, ones or tiny numbers, which hide mistakes."""
    path = variable.paths[0]
    if path[0] == "in" or (role(str(path[-1])) == "data" and variable.value.any()):
        return variable
    rng = np.random.default_rng([seed, *variable.name.encode()])
    return variable._replace(value=np.asarray(inputs.ARRAYS["weights"](rng, variable.value.shape)))


def with_variables(plan: Plan, recipe: Recipe, trial: Trial) -> Plan:
    """The plan, with every array that may have a gradient."""
    steps = [step for step in plan.steps if step.slot not in plans.SETTING_UP]
    used = {path[1] for s in steps for path in [*s.args, *s.kwargs.values()] if len(path) > 1}
    start, now = trial.before[steps[0].slot], dict(held(trial.store))
    later = {p: v for p, v in now.items() if p[0] == "self" and is_parameter([p]) and np.ndim(v)}
    lazy = bool(later) and not any(is_parameter([path]) for path in start)
    groups: dict[Any, list[Path]] = {}
    for path, value in (start | later if lazy else start).items():
        if path[0] == "in":
            kind = (recipe.choices.get(path[1:3]) or recipe.choices[path[1:2]]).kind
            given = kind == "given" and role(path[1]) not in ("label", "mask", "settings")
            if path[1] not in used or not (kind in inputs.DIFFERENTIABLE or given):
                continue
            if given and not (value.ndim or is_parameter([path])):
                continue
        elif role(str(path[-1])) == "label" or not (value.ndim or is_parameter([path])):
            continue
        if not says(str(path[-1]), STATISTICS):
            shared = path[0] != "in" and isinstance(now.get(path), np.ndarray)
            groups.setdefault(id(now[path]) if shared else path, []).append(path)
    variables = []
    for paths in groups.values():
        aliases = tuple(p for p in paths if np.array_equal(start.get(p, 0), start.get(paths[0], 0)))
        value = np.asarray(start.get(paths[0], now.get(paths[0])), dtype=float)
        variables.append(redrawn(Variable(spelled(paths[0], trial.store), aliases, value), 0))
    return plan._replace(variables=tuple(variables), lazy=lazy)


def probe(bench: Bench, plan: Plan) -> list[Probe]:
    """A probe for each variable that the outputs depend on."""
    rng, values = np.random.default_rng(0), [variable.value for variable in plan.variables]

    def at(index: int, change: np.ndarray) -> list[np.ndarray]:
        bench.spend(LINES_TO_START)
        moved = [*values[:index], values[index] + change.reshape(values[index].shape)]
        store = plans.run(plan, bench.namespace, [*moved, *values[index + 1 :]])
        return plans.outputs(plan, store)

    here, probes = plans.outputs(plan, plans.run(plan, bench.namespace)), []
    for index, variable in enumerate(plan.variables):
        directions = rng.standard_normal((DIRECTIONS, variable.value.size))
        if all(map(np.array_equal, here, at(index, COARSE_STEP * directions[0]))):
            continue
        for step in STEP, COARSE_STEP:
            sides = [at(index, sign * step * d) for d in directions for sign in (1, -1)]
            y, *ends = (np.concatenate([a.ravel() for a in each]) for each in [here, *sides])
            bend = np.linalg.norm(np.add(ends[::2], ends[1::2]) - 2 * y)
            if bend < CLOSE * np.linalg.norm(np.subtract(ends[::2], ends[1::2])):
                break
        probes.append(Probe(variable, directions, sides, step))
    return probes


def find_claims(plan: Plan, trial: Trial) -> list[Claim]:
    """What backward returned, then what it stored or changed, then gradients it left alone."""
    result, before = trial.store.get("backward"), trial.before["backward"]
    claims = []
    for path, value in walk(result, ("backward",), wanted=is_numeric):
        names = [
            trial.name("backward", fetch(trial.store, path[: k + 1])) for k in range(len(path))
        ]
        keyed = any(isinstance(key, str) for key in path[1:])
        k = next((k for k, name in enumerate(names) if name and (k or len(path) == 1)), 0)
        name = (names[k], *path[k + 1 :]) if names[k] else path[1:] * keyed
        if path not in plan.outputs and not isinstance(value, bool):
            claims.append(Claim(path, name, True))
    variables = {path for variable in plan.variables for path in variable.paths}
    unchanged = []
    for path, value in held(trial.store):
        name = path
        if path[0] == "in" and len(path) == 2 and path not in variables:
            continue
        if path in before and np.array_equal(before[path], value):
            unchanged += [Claim(path, name, False)] * (
                is_gradient(path[1:]) and path not in variables
            )
        elif path not in variables:
            claims.append(Claim(path, name, False))
        elif path[0] != "in" or is_parameter([path]):
            claims.append(Claim(path, name, False, update=True))
    return claims + unchanged


def fit(plan: Plan, trial: Trial, probe: Probe, slopes: np.ndarray, claim: Claim, dy: Any) -> Fit:
    """How a claim compares with the slopes of a variable."""
    value = probe.variable.value
    raw = np.asarray(fetch(trial.store, claim.path), dtype=float)
    if claim.returned and raw.shape == value.shape and not is_gradient(claim.name):
        near = np.linalg.norm(raw - value) < 0.5 * np.linalg.norm(value)
        claim = claim._replace(update=bool(near and is_parameter(probe.variable.paths)))
    variable = probe.variable._replace(source=claim.path, update=claim.update)
    try:
        gradient = plans.gradient(plan, variable, trial.store, value, dy)
    except ValueError:
        return Fit(claim, False)
    if gradient.shape != value.shape and gradient.squeeze().shape != value.squeeze().shape:
        return Fit(claim, False)
    claimed = probe.directions @ gradient.ravel()
    close = CLOSE if probe.step == STEP else COARSE_CLOSE
    if not np.isfinite([claimed, slopes]).all():
        return Fit(claim, True)
    if np.abs([claimed, slopes]).max() < NEGLIGIBLE:  # such as that of a bias before a batch norm
        return Fit(claim, True, math.inf)
    decaying = [[slopes, probe.directions @ value.ravel()]] * (probe.step == STEP)
    for terms in [slopes], *decaying:
        basis = np.transpose(terms)
        ratio, *decay = np.linalg.lstsq(basis, claimed)[0]
        error = np.linalg.norm(claimed - basis @ [ratio, *decay])
        if error < close * abs(ratio) * np.linalg.norm(slopes) and value.size >= 2 * len(terms) - 1:
            ratio = 1.0 if abs(ratio - 1) < close else ratio
            return Fit(claim, True, ratio, sum(decay), telling=value.size > 1 or ratio == 1)
    return Fit(claim, True)


def assign(form: str, table: dict[str, list[Fit]], variables: list[Variable]) -> dict[str, Fit]:
    """For each variable, the claim that is meant for it. `table` holds every claim's fit."""
    claims = [fit.claim for fit in table[variables[0].name]]
    ties = [[v.name for v in variables if _names(claim, v)] for claim in claims]
    returned = [k for k, c in enumerate(claims) if c.returned and len(c.path) <= 2]
    in_order = [v for v in variables if v.paths[0][0] == "in" and len(v.paths[0]) == 2]
    if form == "layer" and len(returned) == len(in_order) and not any(ties[k] for k in returned):
        places = list(zip(returned, in_order, strict=True))
        if all(table[variable.name][k].shaped for k, variable in places):
            for k, variable in places:
                ties[k] = [variable.name]

    def needed(variable: Variable) -> bool:
        root, *_, name = variable.paths[0]
        first = variable is variables[0] and not any(is_parameter(v.paths) for v in variables)
        data = role(str(name)) in ("data", "label", "state", "prediction")
        return (
            is_parameter(variable.paths) or form == "layer" or not data or (first and root == "in")
        )

    def open_to(variable: Variable, k: int) -> bool:
        named = is_parameter(variable.paths) and any(variable.name in tie for tie in ties)
        return variable.name in ties[k] or not (ties[k] or named)

    def offered(variable: Variable, k: int) -> bool:
        gradient = claims[k].returned or (is_gradient(claims[k].name))
        spare = form == "loss" and claims[k].returned and is_gradient(claims[k].name)
        return gradient and not ties[k] and (needed(variable) or spare)

    # From the surest way to tell to the weakest.
    rules = [
        lambda v, k, f: open_to(v, k) and f.ratio == 1 and not f.decay,
        lambda v, k, f: open_to(v, k) and f.telling and (v.name in ties[k] or needed(v)),
        lambda v, k, f: v.name in ties[k] and (claims[k].returned or is_parameter(v.paths)),
        lambda v, k, f: offered(v, k) and f.shaped and claims[k].returned,
        lambda v, k, f: v.name in ties[k],
        lambda v, k, f: offered(v, k) and f.shaped,
        lambda v, k, f: offered(v, k) and k in returned and form != "network",
    ]
    chosen: dict[str, int] = {}
    for rule in rules:
        for variable in variables:
            for k, each in enumerate(table[variable.name]):
                free = variable.name not in chosen and k not in chosen.values()
                if free and rule(variable, k, each):
                    chosen[variable.name] = k
    fits = {v.name: table[v.name][chosen[v.name]] for v in variables if v.name in chosen}
    updates = {name: f for name, row in table.items() for f in row if f.claim.update and f.telling}
    if len({f.ratio > 0 for f in updates.values()}) > 1:  # right gradients, one applied uphill
        fits |= updates
    return fits


def _names(claim: Claim, variable: Variable) -> bool:
    if claim.update:
        return claim.path in variable.paths
    named = claim.returned or is_gradient(claim.name) or re.match("g[A-Za-z]$", str(claim.name[-1]))
    name = claim.name if claim.returned else claim.name[1:]
    own = {stem for path in variable.paths for stem in stems(path[1:])}
    return bool(named) and bool(own & stems(name, gradient=True))


def settle(reading: Reading, dy: np.ndarray, own_object: bool, trains: bool) -> None:
    """Take out the factors that are no mistake, and list the gradients that still differ."""
    plan, fits, form = reading.plan, reading.fits, reading.guess.form
    by_name = {variable.name: variable for variable in plan.variables}
    learned = [n for n in fits if is_parameter(by_name[n].paths) or by_name[n].paths[0][0] != "in"]
    updates = [name for name in learned if fits[name].claim.update]
    implied = plan.head in IMPLIED
    one_target = any(role(name) == "label" and np.size(v) == 1 for name, v in plan.inputs.items())
    factors = dict.fromkeys(fits, 1.0)
    for group in updates, [name for name in learned if name not in updates]:
        ratios = [fits[name].ratio for name in group if 0 < fits[name].ratio < math.inf]
        if not ratios:
            continue
        common = _simple(max(ratios, key=lambda r: sum(_same(r, other) for other in ratios)))
        if one_target and not _is_round(max(ratios)):  # there, any two losses differ by a factor
            reading.doubt = "it is not clear which loss it differentiates" * implied
            continue
        batches = dy.shape[-1:] + dy.shape[:1] * own_object
        averaged = form == "layer" and _same(fits[group[0]].ratio, common)
        if group is updates or implied:
            factors |= dict.fromkeys(group, common)
        elif (
            averaged and dy.ndim > 1 and common != 1 and any(_same(1 / n, common) for n in batches)
        ):
            factors |= dict.fromkeys(group, common)
            reading.cautions.append(AVERAGED)
        elif trains and common != 1 and plan.outputs[0][0] != "backward" and form != "layer":
            factors |= dict.fromkeys(group, common)
            reading.cautions.append(
                f"Every gradient is {common:.4g} times that of the loss, which only changes the"
                " learning rate."
            )
    variables = []
    for name, each in fits.items():
        if name not in learned and learned and form == "network" and 0 < each.ratio < math.inf:
            factors[name] = _simple(each.ratio)
        decays = bool(each.decay) and (name in updates or implied or form == "layer")
        decay = _simple(each.decay) if decays and name in learned else 0.0
        if decay:
            reading.cautions.append(f"{name} also decays, which the forward pass does not show.")
        fine = _same(each.ratio, factors[name]) or each.ratio == math.inf
        reading.wrong += [name] * (not fine or bool(each.decay and not decay))
        called = spelled(each.claim.name, reading.trial.store) if each.claim.name else ""
        variables.append(
            by_name[name]._replace(
                source=each.claim.path,
                gradient=f"the update of {name}" if each.claim.update else called,
                update=each.claim.update,
                factor=factors[name],
                decay=decay,
            )
        )
    reading.unclaimed = [variable for variable in plan.variables if variable.name not in fits]
    unclaimed = [variable._replace(source=None) for variable in reading.unclaimed]
    reading.plan = plan._replace(variables=(*variables, *unclaimed))


def _same(a: float, b: float) -> bool:
    return abs(a - b) <= 10 * CLOSE * abs(b)


def _is_round(factor: float) -> bool:
    """Whether a measured factor, or its inverse, is one that a person would write."""
    return any(math.isclose(f, float(f"{f:.3g}"), rel_tol=1e-6) for f in (factor, 1 / factor))


def _simple(factor: float) -> float:
    """A measured factor without its error, if it is near one such as 0.03 / 4."""
    scale = 10.0 ** math.floor(math.log10(abs(factor)))
    simple = float(Fraction(factor / scale).limit_denominator(200)) * scale
    return simple if abs(simple - factor) < 1e-5 * abs(factor) else factor
