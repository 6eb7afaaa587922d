"""Trying the ways to read a backward pass, on inputs that its forward pass accepts."""

from typing import Any

import numpy as np

from scratchnet.gradcheck.student.discovery import inputs, matching, names
from scratchnet.gradcheck.student.discovery import plan as plans
from scratchnet.gradcheck.student.discovery.forward import Forward
from scratchnet.gradcheck.student.discovery.inputs import Choice, Recipe
from scratchnet.gradcheck.student.discovery.matching import Probe, Reading, is_learned
from scratchnet.gradcheck.student.discovery.names import is_gradient, role, says
from scratchnet.gradcheck.student.discovery.plan import Path, Plan, fetch, walk
from scratchnet.gradcheck.student.discovery.survey import mentions
from scratchnet.gradcheck.student.discovery.trials import Trial, fingerprint
from scratchnet.gradcheck.student.discovery.wiring import IMPLIED, Guess, Wiring

UPSTREAM_OF_A_NUMBER = 1.7  # not 1, which would hide a backward pass that ignores it


def credit(reading: Reading) -> tuple[Any, ...]:
    """Sorts readings from the least credible to the most."""
    agreeing = len(reading.fits) - len(reading.wrong)
    named = not reading.guess.doubt
    return (
        reading.right,
        reading.evidence,
        reading.disputed,
        agreeing,
        named,
        bool(reading.fits),
        reading.shaped,
    )


class Reader:
    def __init__(self, forward: Forward) -> None:
        self.forward, self.bench, self.candidate = forward, forward.bench, forward.candidate
        self.idle = False  # the output was zero, whatever the inputs, as in a starter
        self._probes: dict[str, list[Probe]] = {}
        self._readings: dict[str, Reading | None] = {}
        backward = self.candidate.functions[self.candidate.backward]
        self._scale = 0.01 if "clip" in mentions(backward) else 1.0  # so that nothing is clipped
        self._trains = any(
            backward.__name__ in f.__code__.co_names and not says(f.__name__, r"tests?|\w*check\w*")
            for f in self.candidate.functions.values()
            if f is not backward
        )

    def read(self, recipe: Recipe) -> Reading | None:
        """The first reading under which backward is right, or else the most credible."""
        plan = self.forward.plan(recipe)
        key = fingerprint(plan)
        if key not in self._readings:
            self._readings[key] = None
            wiring = Wiring(self.candidate, plan, recipe, self.forward.start(recipe))
            tried: list[Reading] = []
            for guess in wiring.guesses():
                confirmed = [r for r in tried if r.evidence]
                if any(r.guess.doubt + 1 < guess.doubt for r in confirmed):
                    continue
                if guess.plan.head in IMPLIED and any(
                    r.plan.head not in IMPLIED for r in confirmed
                ):
                    continue  # the file's own loss has the last word
                reading = self._assess(guess)
                if reading and not _is_far_fetched(reading) and not _disputes(reading, tried):
                    tried.append(reading)
                if reading and reading.right:
                    break
            if tried:
                best = max(tried, key=credit)
                self._readings[key] = max([best, *self._reshaped(best)], key=credit)
        return self._readings[key]

    def _reshaped(self, reading: Reading) -> list[Reading]:
        """A gradient of another shape may show that forward took our array only by broadcasting.

        Not so for the data or a bias, where a wrong shape is the usual mistake.
        """
        for k, variable in enumerate(reading.plan.variables):
            fit, (root, *key) = reading.fits.get(variable.name), variable.paths[0]
            part = role(str(key[-1]))
            kept = part in ("bias", "scale") or (k == 0 and part != "state")
            if fit and not fit.shaped and root == "in" and not kept:
                shape = np.shape(fetch(reading.trial.store, fit.claim.path))
                choice = Choice("real", " ".join(map(str, shape)))
                recipe = reading.guess.recipe.choosing(tuple(key), choice)
                ours = reading.guess.recipe.choices.get(tuple(key), choice).kind != "given"
                if (
                    ours
                    and len(shape) >= variable.value.ndim
                    and not self.forward.start(recipe).error
                ):
                    other = self.read(recipe)
                    return [other] if other else []
        return []

    def _assess(self, guess: Guess) -> Reading | None:
        """Run a guess, and compare what backward gives with a rough numerical derivative."""
        plan = guess.plan._replace(inputs=inputs.draw(guess.recipe, self.bench.namespace, 0))
        start = self.bench.attempt(plan, None if plans.takes_upstream(plan) else [])
        if start.error:
            return Reading(guess, start, plan) if start.slot == "backward" else None
        if plan.outputs[0][0] in ("loss", "backward"):
            if not (loss := _loss(start, plan.outputs[0][0])):
                return None
            plan = plan._replace(outputs=(loss,))
        plan = matching.with_variables(plan, guess.recipe, start)
        try:
            probes = self._probed(plan, start)
            upstream, slopes = _slopes(plan, probes, self._scale)
        except Exception:  # this guess does not survive a small change of its inputs
            return None
        plan = plan._replace(variables=tuple(probe.variable for probe in probes))
        trial = self.bench.attempt(plan, upstream if plans.takes_upstream(plan) else [])
        reading = Reading(guess, trial, plan)
        if not trial.error and (claims := matching.find_claims(plan, trial)):
            table = {
                p.variable.name: [matching.fit(plan, trial, p, s, c, upstream[0]) for c in claims]
                for p, s in zip(probes, slopes, strict=True)
            }
            reading.fits = matching.assign(guess.form, table, list(plan.variables))
            matching.settle(reading, upstream[0], bool(self.candidate.owner), self._trains)
            reading.doubt = reading.doubt or self._doubt(reading, upstream) if reading.wrong else ""
        return reading

    def _probed(self, plan: Plan, start: Trial) -> list[Probe]:
        steps = plan.steps if plan.outputs[0][0] == "backward" else plan.steps[:-1]
        plan = plan._replace(head="", steps=steps)
        key = fingerprint(plan)
        if key not in self._probes:
            self._probes[key] = []
            self._probes[key] = matching.probe(self.bench, plan)
            flat = bool(plan.variables) and not self._probes[key] and steps[-1].slot == "backward"
            self.idle |= flat and not np.any(fetch(start.store, plan.outputs[0]))
        return self._probes[key]

    def _doubt(self, reading: Reading, upstream: list[Any]) -> str:
        """Why gradients that differ may be no mistake of the student's. Empty if they must be."""
        plan, guess, fits = reading.plan, reading.guess, reading.fits
        updates = [name for name in fits if fits[name].claim.update]
        learned = [fits[v.name] for v in plan.variables if v.source and v.paths[0][0] != "in"]
        unconfirmed = set(updates) & set(reading.wrong) and not any(
            fits[n].telling for n in updates
        )
        if unconfirmed and not (guess.form == "layer" and self._is_linear(reading, upstream)):
            return "its update is not a plain step down the gradient"
        uphill = learned and all(fit.ratio < 0 for fit in learned)
        if uphill and (guess.form == "layer" if updates else plan.head in IMPLIED or self._trains):
            return "every parameter's gradient has the opposite sign, which may be on purpose"
        if any(choice.kind == "part" for choice in guess.recipe.choices.values()):
            return "it was not right with the parts of the file that were given to it"
        if reading.evidence:
            return ""
        rivals = [f for f in self.candidate.forwards if says(f, names.LOSS)]
        if len(rivals) > 1 and self.forward.callee in rivals:
            return "it is not clear which loss it differentiates"
        if self.candidate.doubtful and not any(is_gradient(f.claim.name) for f in fits.values()):
            return "it is not clear that what it returns beside the loss is a gradient"
        if guess.form == "network" and (guess.doubt or any(map(is_learned, reading.unclaimed))):
            return "it is not clear which loss it differentiates"
        if guess.doubt > 1 or not (reading.shaped or guess.form == "layer"):
            return "it is not clear what its arguments stand for"
        if guess.form == "loss" and plan.variables[0].value.ndim > 2:
            return "its forward pass refuses a plain batch"
        several = len(plan.steps[-1].args) > 1 and not self.candidate.flag
        if guess.form == "slope" and (len(plan.variables) > 1 or several):
            return "it is not clear what it is the derivative of"
        return ""

    def _is_linear(self, reading: Reading, upstream: list[Any]) -> bool:
        """Whether twice the upstream gradient makes twice the update, unlike with Adam."""
        twice = self.bench.attempt(reading.plan, [2 * dy for dy in upstream])
        return not twice.error and all(
            np.allclose(
                2 * (v.value - fetch(reading.trial.store, v.source)),
                v.value - fetch(twice.store, v.source),
            )
            for v in reading.plan.variables
            if v.update and v.source and reading.fits[v.name].shaped
        )


def _is_far_fetched(reading: Reading) -> bool:
    """A reading other than the plain one has to be right, or be confirmed by a parameter."""
    plan = reading.plan
    if reading.right or not (plan.link or plan.head not in ("", "sum", "mean")):
        return False
    learns = any(map(is_learned, plan.variables))
    return not ((learns and (reading.evidence or plan.head in IMPLIED)) or reading.trial.error)


def _disputes(reading: Reading, tried: list[Reading]) -> bool:
    """Whether backward is right for a usual loss, but the file has another. That casts doubt."""
    if not (reading.right and reading.plan.head in IMPLIED):
        return False
    own = [r for r in tried if r.shaped and r.plan.outputs[0][0] == "loss"]
    for other in own:
        loss = other.plan.steps[-2].callee
        other.disputed = True
        other.doubt = f"it is the gradient of the {reading.plan.head}, and not of {loss}"
    return any(not says(r.plan.steps[-2].callee, "error|mae") for r in own)


def _loss(trial: Trial, slot: str) -> Path | None:
    """Where the loss is, among what a step returned."""
    numbers = {
        path: f"{path[-1]}_{trial.name(slot, value)}"
        for path, value in walk(trial.store[slot], (slot,))
        if np.size(value) == 1 and len(path) <= 2
        if not is_gradient([trial.name(slot, value).replace("err", ""), *path[1:]])
    }
    return min(numbers, key=lambda path: not says(numbers[path], names.LOSS + "|j"), default=None)


def _slopes(
    plan: Plan, probes: list[Probe], scale: float
) -> tuple[list[np.ndarray], list[np.ndarray]]:
    """A random upstream gradient, and the slopes under it along each probe's directions."""
    target = plan.inputs[plan.label[1]] if plan.label else None
    head = plans.HEADS.get(plan.head)
    sides = [[[head(y[0], target)] if head else y for y in probe.sides] for probe in probes]
    rng = np.random.default_rng(1)
    upstream = [
        scale * rng.standard_normal(y.shape)
        if y.size > 1
        else np.full(y.shape, UPSTREAM_OF_A_NUMBER)
        for y in map(np.asarray, sides[0][0])
    ]
    totals = np.array([[sum(map(np.vdot, upstream, y)) for y in each] for each in sides])
    if not np.isfinite(totals).all():
        raise ValueError("These outputs are not ones that this loss takes.")
    return upstream, [
        (t[::2] - t[1::2]) / (2 * p.step) for p, t in zip(probes, totals, strict=True)
    ]
