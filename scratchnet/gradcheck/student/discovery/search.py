"""The search for one backward pass: inputs that forward accepts, then a reading that holds."""

import itertools
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from types import FunctionType, ModuleType
from typing import Any, NamedTuple

import numpy as np

from scratchnet.gradcheck.student.discovery import inputs, matching, names, survey
from scratchnet.gradcheck.student.discovery import plan as plans
from scratchnet.gradcheck.student.discovery.inputs import DEFAULT, Choice, Key, Layout, Recipe
from scratchnet.gradcheck.student.discovery.matching import Probe, Reading
from scratchnet.gradcheck.student.discovery.names import role, says
from scratchnet.gradcheck.student.discovery.plan import Plan, fetch, is_float, walk
from scratchnet.gradcheck.student.discovery.survey import Candidate, Namespace, mentions, parameters
from scratchnet.gradcheck.student.discovery.trials import Bench, Exhausted, Trial, climb
from scratchnet.gradcheck.student.discovery.wiring import IMPLIED, Guess, Wiring, results, step_of

# Roles whose default would hide a mistake, or make the check slow or coarse.
OVERRIDDEN = "data", "label", "training", "dtype", "momentum", "rate", "count", "penalty"
SIZE_ROLES = "inputs", "hidden", "outputs", "sizes", "channels", "filters", "shape"
# Once a reading holds, these settings are changed too, one after another.
VARIED: dict[str, tuple[Any, ...]] = {
    "stride": (2, 1),
    "pad": (1, 0),
    "penalty": (0.3,),
    "chance": (0.7,),
}
BATCHES = r"^(axis|keepdims|mean|arange|N|m)$|[Bb]atch|\(N,"


class Call(NamedTuple):
    """A call that the file made. `function` may be a class. A method's `args` begin with self."""

    function: Any
    args: tuple[Any, ...]
    kwargs: dict[str, Any]


class Search:
    """`readings()` gives a reading for each kind of input, or one that says what went wrong."""

    def __init__(self, candidate: Candidate, namespace: Namespace, calls: Sequence[Call]) -> None:
        self.candidate, self.namespace, self.calls = candidate, namespace, calls
        self.bench = Bench(namespace)
        self.backward = candidate.functions[candidate.backward]
        self.forward = ""  # the one of `candidate.forwards` that is being tried
        self.refusal: Trial | None = None  # the furthest that forward got, if it never ran
        self.idle = False  # forward ran, and its output depends on nothing
        self._sure = False  # there is a credible reading, so no more inputs need mending
        self.notes: list[str] = []
        self._trials: dict[str, Trial] = {}
        self._probes: dict[str, list[Probe]] = {}
        self._read: dict[str, Reading | None] = {}
        owner = namespace.get(candidate.owner)
        self._init: Any = owner.__init__ if owner else None
        self._init = self._init if isinstance(self._init, FunctionType) else lambda: None
        self._code = [f for k, f in candidate.functions.items() if k.startswith("self.")]
        short = candidate.backward.split(".")[-1]
        self._trains = any(
            short in f.__code__.co_names and not says(f.__name__, "tests?|check[a-z]*|gradcheck")
            for f in candidate.functions.values()
            if f is not self.backward
        )

    # Which reading to believe

    def best(self) -> Reading | None:
        """The first reading under which backward is right, or else the most credible."""
        best: Reading | None = None
        with suppress(Exhausted):
            for forward in self.candidate.forwards:
                self.forward = forward
                for narrow, recipe in self._accepted():
                    if (
                        best
                        and best.shaped
                        and best.evidence
                        and not best.doubt
                        and narrow in ("", "square")
                    ):
                        continue
                    reading = self.read(recipe)
                    if reading is None:
                        continue
                    if best and best.plan.steps[:-1] and _forward(best) == self.forward:
                        narrow = narrow or "fewer axes" * (_axes(reading) < _axes(best))
                        if narrow and not self._may_narrow(narrow, reading, best):
                            continue
                    if reading.right:
                        if narrow == "single" and best:
                            self.notes.append("It is right for one example at a time, not a batch.")
                        return reading
                    best = max(best or reading, reading, key=_credit)
                    self._sure = bool(
                        best.fits and not best.doubt and (best.evidence or best.shaped)
                    )
                if best and best.evidence:
                    break
        return best

    def only(self, recipe: Recipe) -> Reading | None:
        """The best reading on these very inputs."""
        self.forward = self.candidate.forwards[0]
        with suppress(Exhausted):
            self.refusal = self._start(recipe)
            return None if self.refusal.error else self.read(recipe)
        return None

    def _may_narrow(self, narrow: str, reading: Reading, wide: Reading) -> bool:
        """Whether special inputs may speak for code that is wrong on general ones."""
        if not wide.fits and not wide.trial.error:
            return True
        if narrow == "square":
            if wide.trial.error and reading.fits and wide.guess.doubt == 0 and not wide.doubt:
                wide.unequal = True
            return False
        if narrow == "fewer axes":
            return bool(wide.trial.error) and not re.search(inputs.IMAGES, self._title())
        form, binary = reading.guess.form, re.search("binary|bce|logistic|log_?loss", self._title())
        learns = any(matching.is_parameter(v.paths) for v in reading.plan.variables)
        if narrow == "one output":
            indexed = any(choice.kind == "index" for choice in wide.guess.recipe.choices.values())
            return form != "layer" and learns and not (indexed and wide.evidence)
        if binary and not learns:
            return True
        words = [*mentions(self.backward), *mentions(self.candidate.functions[self.forward])]
        scaled = any(wide.fits[name].telling for name in wide.wrong)
        paired = form == "layer" and learns and not self.candidate.owner and wide.fits
        if not (scaled or paired or any(re.search(BATCHES, word) for word in words)):
            return True
        if reading.right and wide.trial.error:
            wide.doubt = "backward is right for one example, and fails on a batch"
        return False

    def variations(self, reading: Reading) -> Iterator[tuple[str, Reading]]:
        """Readings on other settings and on more axes, wherever these make a difference."""
        self.forward, self.bench = _forward(reading), Bench(self.namespace)
        recipe, seen = reading.guess.recipe, [self._values(reading)]
        changes = [
            (role(key[-1]), key, Choice("value", value))
            for key in recipe.choices
            for value in VARIED.get(role(key[-1])) or self._words(key)
            if recipe.choices[key].kind in ("value", "default")
        ]
        for key, choice in recipe.choices.items():
            if choice == Choice("real", "N D") and recipe.sizes["D"] == 6 and len(seen[0]) == 1:
                changes.insert(0, ("axes", key, Choice("real", "N 2 3")))
                break
            if choice == Choice("real", "") and role(key[-1]) == "data":
                changes += [("number", key, Choice("number", x)) for x in (-1.3, 0.7)]
        with suppress(Exhausted):
            for part, key, choice in changes:
                other = recipe.choosing(key, choice)
                trial = self._start(other)
                if trial.error or not (found := self.read(other)):
                    continue
                if part == "axes":  # they count only if forward flattens them on purpose
                    if [np.shape(y) for y in self._values(found)] == [y.shape for y in seen[0]]:
                        yield part, found
                elif not any(_equal(self._values(found), earlier) for earlier in seen):
                    seen.append(self._values(found))
                    yield part, found
                    recipe = other if found.right and part != "option" else recipe

    def _values(self, reading: Reading) -> list[np.ndarray]:
        plan = reading.plan._replace(head="")
        with suppress(Exception):
            return plans.outputs(plan, plans.run(plan, self.namespace))
        return []

    # Inputs that forward accepts

    def _title(self) -> str:
        return f"{self.candidate.owner} {self.forward}".lower()

    def _accepted(self) -> Iterator[tuple[str, Recipe]]:
        """Recipes on which forward runs, each with the way in which it is special, if any."""
        title = self._title()
        ran: list[Layout] = []
        sizes = inputs.SIZES | (inputs.CONVOLUTION if "conv" in title else {})
        layouts = sorted(inputs.LAYOUTS, key=lambda a: not (a.hint and re.search(a.hint, title)))
        layouts.sort(key=lambda layout: layout.single)
        tables = {"": sizes, "one output": sizes | {"M": 1}, "square": sizes | inputs.SQUARE}
        for narrow, table in tables.items():
            tried = ran[:2] if narrow and ran else layouts
            for _, alike in itertools.groupby(tried, lambda a: (a.single, len(a.data.split()))):
                first = {a: self._start(self._first(a, table, {})[0]) for a in alike}
                for layout in sorted(first, key=lambda a: bool(first[a].error)):
                    for recipe in self._mended(layout, table, {}) if layout.data or not ran else ():
                        ran += [layout] * (layout not in ran)
                        yield narrow or "single" * layout.single, recipe
            if not narrow:
                for given in self._recorded():
                    for layout in layouts:
                        yield from (("", recipe) for recipe in self._mended(layout, table, given))

    def _first(
        self, layout: Layout, sizes: dict[str, int], given: dict[str, Any]
    ) -> tuple[Recipe, Callable[[Key], list[Choice]]]:
        """The likeliest recipe for a layout, and what else each argument may be."""
        table = self._options(layout)
        table |= {(name,): [Choice("given", value)] for name, value in given.items()}

        def options(key: Key) -> list[Choice]:
            return table.get(key) or self._for(key[-1], role(key[-1]), layout)

        first = {key: choices[0] for key, choices in table.items()}
        for key in [key for key, choice in first.items() if choice.kind == "dict"]:
            asked = [w for w in self._mentioned() if role(w) in ("stride", "pad") and len(w) > 1]
            first |= {
                (*key, word): options((word,))[0] for word in asked if role(*key) == "settings"
            }
        return Recipe(first, sizes), options

    def _mended(self, layout: Layout, sizes: dict[str, int], given: Any) -> Iterator[Recipe]:
        first, options = self._first(layout, sizes, given)
        recipe, trial = (
            (first, self._start(first)) if self._sure else climb(first, self._start, options)
        )
        if trial.error:
            self.refusal = max(self.refusal or trial, trial, key=Trial.progress)
            return
        yield recipe
        # Forward also accepts much that it is not meant for: other targets, other ranges.
        targets = [key for key in recipe.choices if role(key[-1]) == "label"]
        data = [key for key, choice in first.choices.items() if choice.kind == "shares"]
        for key in targets[:1]:
            for choice in options(key):
                others = [recipe.choosing(k, c) for k in data for c in options(k)[:4]] or [recipe]
                tried = [other.choosing(key, choice) for other in others]
                yield from (other for other in tried if not self._start(other).error)

    def _options(self, layout: Layout) -> dict[Key, list[Choice]]:
        """The choices for each argument of the forward pass and of the constructor."""
        function = self.candidate.functions[self.forward]
        needed = [p for p in parameters(function) if p.name != self.candidate.flag]
        roles = [role(p.name) for p in needed]
        if needed and not {"data", "prediction"} & set(roles):  # such as (y, t), or (p, y)
            vague = [k for k, p in enumerate(needed) if p.name in ("y", "p") or len(needed) == 1]
            vague += [k for k, part in enumerate(roles) if part in ("unknown", "upstream")]
            roles = ["data" if [k] == vague[:1] else part for k, part in enumerate(roles)]
        table: dict[Key, list[Choice]] = {}
        for p, part in zip(needed, roles, strict=True):
            part = "window" if part == "outputs" and "pool" in self._title() else part
            choices = self._for(p.name, part, layout)
            words = " ".join(mentions(function))
            logs = re.search(r"\blog", words) and not re.search("exp|softmax|sigmoid", words)
            if (
                part in ("data", "prediction")
                and logs
                and says(self._title().replace(" ", "_").replace(".", "_"), names.LOSS)
            ):
                kinds = "shares", "column shares", "unit"
                choices = [*(Choice(kind, layout.data) for kind in kinds), *choices]
            table[(p.name,)] = _with_default(p, choices, part in OVERRIDDEN)
        needed = parameters(self._init)
        for p, part in zip(needed, inputs.size_roles([p.name for p in needed]), strict=True):
            part = "window" if part in SIZE_ROLES[:3] and "pool" in self._title() else part
            choices = self._for(p.name, part, layout)
            if re.search("^[xy]$|train|data|label|target", p.name.lower()) and part in SIZE_ROLES:
                choices = [*self._for(p.name, role(p.name), layout), *choices]
            large = type(p.default) in (int, tuple, list) and role(p.name) in SIZE_ROLES
            table.setdefault((p.name,), _with_default(p, choices, part in OVERRIDDEN or large))
        return table

    def _for(self, name: str, part: str, layout: Layout) -> list[Choice]:
        """The usual choices, after those that the file itself offers."""
        words = [Choice("value", word) for word in self._words((name,))]
        made = [
            Choice("made", callee)
            for callee in self.candidate.functions
            if "." not in callee and says(callee, "init[a-z]*|inicializa[a-z]*|create|build|make")
        ]
        offered = made * (part in ("parameters", "weight") and len(name) > 2)
        parts = [Choice("value", value) for value in self._parts(name)]
        usual = inputs.options(part, layout)
        return [*words, *offered, *usual[:1], *parts, *usual[1:]]

    def _parts(self, name: str) -> list[Any]:
        """The file's own activations and losses, for an argument that seems to want one."""
        simple = [
            key
            for key, cls in survey.classes(self.namespace).items()
            if key != self.candidate.owner
            and any(
                survey.calculates(c.functions[c.backward]) for c in survey.of_class(key, cls, {})
            )
            and all(p.default is not p.empty for p in parameters(cls))
        ]
        losses = [key for key in simple if says(key, names.LOSS)]
        if says(name, f"{names.LOSS}|criterion"):
            return [{"$": kind, "name": key} for kind in ("instance", "name") for key in losses[:2]]
        layers = [{"$": "instance", "name": key} for key in simple if key not in losses][:3]
        if says(name, "layers|modules|operations"):
            return [layers] * bool(layers)
        return layers[:1] if says(name, "act[a-z]*|nonlinearity") else []

    def _mentioned(self) -> list[str]:
        functions = [self.candidate.functions[self.forward], self.backward, *self._code]
        constants = [c for f in functions for c in f.__code__.co_consts if isinstance(c, str)]
        return [word for word in dict.fromkeys(constants) if word.isidentifier()]

    def _words(self, key: Key) -> list[str]:
        """The strings that the code may compare an option with."""
        words = self._mentioned() if role(key[-1]) == "option" else []
        unfit = "test|eval[a-z]*|infer[a-z]*|predict|constant|running|" + key[-1]
        usable = [w for w in words if not says(w, unfit) and role(w) in ("unknown", "training")]
        return usable[:6] + ["test"] * bool(words and "test" in mentions(self.backward))

    def _recorded(self) -> Iterator[dict[str, Any]]:
        """Arguments from the file's own calls, by name, with a large batch cut short."""
        owner = self.namespace.get(self.candidate.owner)
        given: dict[str, Any] = {}
        wanted = [self._init, self.candidate.functions[self.forward]]
        for function in wanted:
            for call in self.calls:
                args = list(call.args)
                target = self._init if owner and call.function is owner else call.function
                if getattr(target, "__code__", None) is function.__code__:
                    if owner and call.function is not owner:
                        if type(args[0]) is not owner:
                            continue
                        given |= {"self": args[0]} if function is not self._init else {}
                        args = args[1:]
                    given |= dict(zip((p.name for p in parameters(function)), args, strict=False))
                    given |= call.kwargs
                    break
        data = [v for k, v in given.items() if np.ndim(v) > 1 if role(k) == "data"]
        for size in [n for n in data[0].shape[:: data[0].ndim - 1] if n > 16] if data else []:
            yield {
                k: _shortened(v, size) if role(k) not in names.PARAMETERS else v
                for k, v in given.items()
            }
        yield from [given] * bool(given)

    def _plan(self, recipe: Recipe) -> Plan:
        """The constructor and the forward pass."""
        candidate, drawn = self.candidate, inputs.draw(recipe, self.namespace, 0)
        wires = {name: ("in", name) for name in drawn if name != candidate.flag}
        alone = self.forward == candidate.backward and not candidate.flag
        function = candidate.functions[self.forward]
        steps = [step_of("backward" if alone else "forward", self.forward, wires, function)]
        if candidate.owner and "self" not in drawn:
            steps.insert(0, step_of("self", candidate.owner, wires, self._init))
        reached = [function, self.backward, *self._code]
        for each in reached:
            callees = [candidate.functions.get(name) for name in each.__code__.co_names]
            reached += [callee for callee in callees if callee and callee not in reached]
        shared = {
            name: None
            for each in reached
            for name in mentions(each)
            if each.__globals__ is self.namespace and _is_state(self.namespace.get(name))
        }
        called = [name.split(".")[-1] for name in [*candidate.forwards, *candidate.losses]]
        replays = alone or bool(set(called) & set(self.backward.__code__.co_names))
        return Plan(tuple(steps), drawn, shared=tuple(shared), replays=replays)

    def _start(self, recipe: Recipe) -> Trial:
        """Run the forward pass. It has to give something, and all of that finite."""
        try:
            plan = self._plan(recipe)
        except Exception as error:  # in the file's own function that makes parameters
            return Trial(error=error)
        key = _key(plan, recipe)
        if key not in self._trials:
            trial = self._trials[key] = self.bench.attempt(plan, [])
            if not trial.error:
                found = [fetch(trial.store, path) for path in results(trial, plan.steps[-1].slot)]
                if not found:
                    trial.error = ValueError("it gives no array of floats")
                elif not all(np.isfinite(value).all() for value in found):
                    trial.error = ValueError("it gives NaN or infinity")
        return self._trials[key]

    # Readings of one set of inputs

    def read(self, recipe: Recipe) -> Reading | None:
        """The best reading of backward, on inputs that forward accepts."""
        plan = self._plan(recipe)
        key = _key(plan, recipe)
        if key not in self._read:
            self._read[key] = None
            tried: list[Reading] = []
            for guess in Wiring(self.candidate, plan, recipe, self._start(recipe)).guesses():
                own_loss = [r for r in tried if r.fits and r.plan.head not in IMPLIED]
                if guess.plan.head in IMPLIED and any(r.evidence for r in own_loss):
                    continue
                if any(r.evidence and r.guess.doubt + 1 < guess.doubt for r in tried):
                    continue
                if reading := self._assess(guess):
                    tried.append(reading)
                    if reading.right:
                        break
            self._read[key] = max(tried, key=_credit, default=None)
        return self._read[key]

    def _attempt(self, plan: Plan, recipe: Recipe, upstream: list[Any] | None) -> Trial:
        variables = [v.name for v in plan.variables]
        key = repr(
            (
                _key(plan, recipe),
                variables,
                plan.link,
                plans.takes_upstream(plan) and (plan.outputs, plan.head),
                upstream is None,
            )
        )
        if key not in self._trials:
            self._trials[key] = self.bench.attempt(
                plan, upstream and [np.copy(dy)[()] for dy in upstream]
            )
        return self._trials[key]

    def _assess(self, guess: Guess) -> Reading | None:
        """Run a guess, and compare what backward gives with a rough numerical derivative."""
        recipe = guess.recipe
        plan = guess.plan._replace(inputs=inputs.draw(recipe, self.namespace, 0))
        start = self._attempt(plan, recipe, None if plans.takes_upstream(plan) else [])
        if start.error:
            return Reading(guess, start, plan) if start.slot == "backward" else None
        if plan.outputs[0][0] in ("loss", "backward"):
            slot = plan.outputs[0][0]
            found = [p for p, v in walk(start.store[slot], (slot,)) if np.size(v) == 1]
            found = [
                p
                for p in found
                if not names.is_gradient(
                    [start.name(slot, fetch(start.store, p)).replace("err", ""), *p[1:]]
                )
            ]
            found.sort(
                key=lambda p: (
                    not says(
                        f"{p[-1]}_{start.name(slot, fetch(start.store, p))}", names.LOSS + "|j"
                    )
                )
            )
            if not found or (guess.form == "network" and slot == "backward" and len(found[0]) > 2):
                return None
            plan = plan._replace(outputs=(found[0],))
        variables, lazy = matching.find_variables(guess, start)
        plan = plan._replace(variables=tuple(variables), lazy=lazy)
        measured = plan._replace(head="")
        if plan.outputs[0][0] != "backward":
            measured = measured._replace(steps=plan.steps[:-1])
        key = repr((_key(measured, recipe), plan.outputs, plan.link, [v.name for v in variables]))
        try:
            if key not in self._probes:
                self._probes[key] = []
                self._probes[key] = matching.probe(self.bench, measured, len(start.lines))
            probes = self._probes[key]
            self.idle |= (
                bool(variables) and not probes and not np.any(fetch(start.store, plan.outputs[0]))
            )
            target = plan.inputs[plan.label[1]] if plan.label else None
            head = plans.HEADS.get(plan.head)
            sides = [[[head(y[0], target)] if head else y for y in p.sides] for p in probes]
            rng = np.random.default_rng(1)
            upstream = [
                rng.standard_normal(np.shape(y)) if np.size(y) > 1 else np.full(np.shape(y), 1.7)
                for y in sides[0][0]
            ]
        except Exception:
            return None
        totals = np.array([[sum(map(np.vdot, upstream, y)) for y in each] for each in sides])
        if not np.isfinite(totals).all():
            return None
        plan = plan._replace(variables=tuple(p.variable for p in probes))
        trial = self._attempt(plan, recipe, upstream if plans.takes_upstream(plan) else [])
        reading = Reading(guess, trial, plan)
        if trial.error or not (claims := matching.find_claims(plan, trial)):
            return reading
        table = {
            p.variable.name: [
                matching.fit(plan, trial, p, (t[::2] - t[1::2]) / (2 * p.step), claim, upstream[0])
                for claim in claims
            ]
            for p, t in zip(probes, totals, strict=True)
        }
        reading.fits = matching.assign(guess.form, table, list(plan.variables))
        matching.settle(reading, upstream[0], bool(self.candidate.owner), self._trains)
        reading.doubt = self._doubt(reading, upstream)
        return reading

    def _doubt(self, reading: Reading, upstream: list[Any]) -> str:
        """Why gradients that differ may be no mistake of the student's. Empty if they must be."""
        plan, guess, fits = reading.plan, reading.guess, reading.fits
        updates = [name for name in fits if fits[name].claim.update]
        learned = [fits[v.name] for v in plan.variables if v.source and v.paths[0][0] != "in"]
        if set(updates) & set(reading.wrong) and not any(fits[name].telling for name in updates):
            twice = self.bench.attempt(plan, [2 * dy for dy in upstream])
            linear = (
                guess.form == "layer"
                and not twice.error
                and all(
                    np.allclose(
                        *(
                            k * (v.value - fetch(t.store, v.source))
                            for k, t in ((2, reading.trial), (1, twice))
                        )
                    )
                    for v in plan.variables
                    if v.update and v.source and fits[v.name].shaped
                )
            )
            if not linear:
                return "its update is not a plain step down the gradient"
        uphill = learned and all(f.ratio < 0 for f in learned)
        if uphill and (guess.form == "layer" if updates else plan.head in IMPLIED or self._trains):
            return "every parameter's gradient has the opposite sign, which may be on purpose"
        if reading.evidence:
            return ""
        if plan.head in IMPLIED or (guess.form == "network" and plan.outputs[0][0] == "loss"):
            return "it is not clear which loss it differentiates"
        if guess.doubt or "'$'" in repr(plan.inputs).replace("'$': 'sampler'", ""):
            return "it is not clear what its arguments stand for"
        if guess.form == "slope" and (len(plan.variables) > 1 or not reading.shaped):
            return "it is not clear what it is the derivative of"
        return ""


def _credit(reading: Reading) -> tuple[Any, ...]:
    right = len(reading.fits) - len(reading.wrong)
    sure = not reading.guess.doubt
    return reading.right, reading.evidence, right, sure, bool(reading.fits), reading.shaped


def _forward(reading: Reading) -> str:
    return next(step.callee for step in reading.plan.steps if step.slot != "self")


def _axes(reading: Reading) -> int:
    given = reading.plan.inputs
    return max(
        (np.ndim(v) for k, v in given.items() if is_float(v) and role(k) == "data"), default=0
    )


def _equal(first: list[np.ndarray], second: list[np.ndarray]) -> bool:
    return len(first) == len(second) and all(map(np.array_equal, first, second))


def _with_default(parameter: Any, choices: list[Choice], overridden: bool) -> list[Choice]:
    if parameter.default is parameter.empty:
        return choices
    return [*choices, DEFAULT] if overridden else [DEFAULT, *choices]


def _shortened(value: Any, size: int) -> Any:
    if not isinstance(value, np.ndarray):
        return value
    return value[tuple(slice(5 if n == size else None) for n in value.shape)]


def _is_state(value: Any) -> bool:
    """Whether a global variable is one that a run may change: parameters, or a generator."""
    if isinstance(value, np.random.Generator | np.random.RandomState):
        return True
    if isinstance(value, type | ModuleType):
        return False
    return 0 < sum(np.size(array) for _, array in walk(value, ())) < 10**6


def _key(plan: Plan, recipe: Recipe) -> str:
    """The same for two plans that make the same calls on the same inputs."""
    used = {
        path[1] for s in plan.steps for path in [*s.args, *s.kwargs.values()] if path[0] == "in"
    }

    def outline(value: Any) -> Any:
        if isinstance(value, dict | list | tuple):
            items = value.items() if isinstance(value, dict) else enumerate(value)
            return [(key, outline(item)) for key, item in items]
        if isinstance(value, np.ndarray):
            return value.shape, value.ravel()[:16].tobytes()
        return value if isinstance(value, int | float | str | None) else id(value)

    return repr(
        (plan.steps, outline({k: v for k, v in plan.inputs.items() if k in used | {"self"}}))
    )
