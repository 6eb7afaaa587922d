"""Finding inputs that a forward pass, and the constructor before it, accept."""

import inspect
import itertools
import re
from collections.abc import Iterator, Sequence
from types import FunctionType, ModuleType
from typing import Any, NamedTuple

import numpy as np

from scratchnet.gradcheck.student.discovery import inputs, names, offers
from scratchnet.gradcheck.student.discovery.inputs import DEFAULT, Choice, Key, Layout, Recipe
from scratchnet.gradcheck.student.discovery.names import role, says
from scratchnet.gradcheck.student.discovery.plan import Plan, Step, fetch, walk
from scratchnet.gradcheck.student.discovery.survey import (
    Candidate,
    attributes_read,
    mentions,
    parameters,
)
from scratchnet.gradcheck.student.discovery.trials import Bench, Trial, climb, is_hopeless
from scratchnet.gradcheck.student.discovery.wiring import results, step_of

# Roles whose default would hide a mistake, or make the check slow or coarse.
OVERRIDDEN = "data", "label", "training", "dtype", "momentum", "rate", "count", "penalty"
SIZE_ROLES = "inputs", "hidden", "outputs", "sizes", "channels", "filters", "shape"
LARGE_BATCH = 16  # a recorded batch of more is cut short
LARGEST_GLOBAL = 10**6  # entries; more is a data set, too slow to copy for each run

# The cases to try, in this order, with the sizes that make each special.
NARROW = {"": {}, "single": {}, "one output": {"M": 1}, "square": inputs.SQUARE}

Table = dict[Key, list[Choice]]


class Call(NamedTuple):
    """A call that the file made. `function` may be a class. A method's `args` begin with self."""

    function: Any
    args: tuple[Any, ...]
    kwargs: dict[str, Any]


class NoLoss(Exception):
    """A backward pass that was tried as its own forward pass ran, and gave no single number."""


class Forward:
    """One of the functions that may be a candidate's forward pass."""

    def __init__(self, candidate: Candidate, callee: str, bench: Bench) -> None:
        self.candidate, self.callee, self.bench = candidate, callee, bench
        self.function = candidate.functions[callee]
        self.title = names.snake(f"{candidate.owner}_{callee.removeprefix('self.')}")
        self.refusal = Trial()  # the furthest that it got, on inputs that it did not accept
        self.mending = True  # whether inputs that fail are worth mending
        self._ran: list[Layout] = []
        self._owner: Any = bench.namespace.get(candidate.owner)
        init = self._owner and self._owner.__init__
        self._init: Any = init if isinstance(init, FunctionType) else lambda: None
        self._offers = offers.Offers(candidate, self.function, bench.namespace)
        backward = candidate.functions[candidate.backward]
        self._read = attributes_read(self.function) + attributes_read(backward)
        self._alone = callee == candidate.backward and not candidate.flag
        partners = {name.split(".")[-1] for name in [*candidate.forwards, *candidate.losses]}
        self._replays = self._alone or bool(partners & set(backward.__code__.co_names))
        self._shared = self._globals([self.function, backward, *self._offers.methods])

    def accepted(self, narrow: str) -> Iterator[Recipe]:
        """Recipes on which it runs: general ones, or those of a special case in `NARROW`."""
        sizes = inputs.SIZES | (inputs.CONVOLUTION if "conv" in self.title else {})
        layouts = sorted(inputs.LAYOUTS, key=lambda a: not re.search(a.hint or "^$", self.title))
        layouts = [layout for layout in layouts if layout.single == (narrow == "single")]
        if narrow == "single" and self._ran:
            layouts = [a for a in layouts if a.data and re.search(a.hint, self.title)]
        elif narrow and self._ran:
            layouts = self._ran[:2] + [a for a in self._ran[2:] if a.single and narrow == "square"]
        for _, alike in itertools.groupby(layouts, lambda layout: len(layout.data.split())):
            tables = {a: self._table(a) for a in alike}
            first = {
                a: self.start(self._first(t, sizes | NARROW[narrow])) for a, t in tables.items()
            }
            for layout in sorted(first, key=lambda a: bool(first[a].error)):
                mend = self.mending or len(layout.data.split()) < 3
                for recipe in self._mended(tables[layout], layout, sizes | NARROW[narrow], mend):
                    self._ran += [layout] * (layout not in self._ran)
                    yield recipe
            if is_hopeless(self.refusal.error) and not self._ran:
                return

    def recorded(self, calls: Sequence[Call]) -> Iterator[Recipe]:
        """Recipes that hold the arguments of the file's own calls."""
        given: dict[str, Any] = {}
        for function in self._init, self.function:
            for callee, args, kwargs in calls:
                if self._owner and callee is self._owner:
                    callee, args = self._init, (None, *args)
                elif self._owner and not (args and type(args[0]) is self._owner):
                    continue
                if getattr(callee, "__code__", None) is function.__code__:
                    names_ = ["self"] * bool(self._owner) + [p.name for p in parameters(function)]
                    given |= dict(zip(names_, args, strict=False)) | kwargs
                    if function is self._init:
                        del given["self"]
                    break
        data = [v for k, v in given.items() if role(k) == "data" and isinstance(v, np.ndarray)]
        batches = (
            [n for n in data[0].shape[:1] + data[0].shape[-1:] if n > LARGE_BATCH] if data else []
        )
        for batch in [*batches, 0] if given else []:
            fixed = {(k,): [Choice("given", _shortened(k, v, batch))] for k, v in given.items()}
            for layout in inputs.LAYOUTS:
                found = list(self._mended(self._table(layout) | fixed, layout, inputs.SIZES))
                yield from found
                if found or all((p.name,) in fixed for p in parameters(self.function)):
                    break

    def plan(self, recipe: Recipe) -> Plan:
        """The constructor and the forward pass."""
        drawn = inputs.draw(recipe, self.bench.namespace, 0)
        wires = {name: ("in", name) for name in drawn if name != self.candidate.flag}
        steps = [
            step_of("backward" if self._alone else "forward", self.callee, wires, self.function)
        ]
        if "()" in drawn:
            steps.insert(0, Step("setup", drawn["()"], (), {}))
        if self._owner and "self" not in drawn:
            wires |= {name[:-1]: wires[name] for name in drawn if name.endswith("_")}
            steps.insert(0, step_of("self", self.candidate.owner, wires, self._init))
        return Plan(tuple(steps), drawn, shared=self._shared, replays=self._replays)

    def start(self, recipe: Recipe) -> Trial:
        """Run the forward pass. It has to give something, and all of that finite."""
        try:
            plan = self.plan(recipe)
        except Exception as error:  # in the file's own function that makes parameters
            return Trial(error=error)
        trial = self.bench.attempt(plan, [])
        if not trial.error:
            found = [fetch(trial.store, path) for path in results(trial, plan.steps[-1].slot)]
            holder = trial.store["self"]
            empty = [k for k in self._read if _is_empty(getattr(holder, k, 0))]
            if empty and says(empty[0], names.LAYERS):
                trial.error = AttributeError("it holds no layers", name=empty[0], obj=holder)
            elif self._alone and not any(np.size(value) == 1 for value in found):
                trial.error = NoLoss()
            elif not found:
                trial.error = ValueError("it gives no array of floats")
            elif not all(np.isfinite(value).all() for value in found):
                trial.error = ValueError("it gives NaN or infinity")
        return trial

    def _first(self, table: Table, sizes: dict[str, int]) -> Recipe:
        first = {key: choices[0] for key, choices in table.items()}
        for key in [key for key in table if role(key[0]) == "settings"]:
            for word in self._offers.words if first[key].kind == "dict" else ():
                if role(word) in ("stride", "pad") and len(word) > 1:  # it may be read with get()
                    first[*key, word] = inputs.options(role(word), inputs.LAYOUTS[0])[0]
        return Recipe(first, sizes)

    def _mended(
        self, table: Table, layout: Layout, sizes: dict[str, int], mend: bool = True
    ) -> Iterator[Recipe]:
        def options(key: Key) -> list[Choice]:
            return table.get(key) or self._offers.choices(key[-1], role(key[-1]), layout)

        first = self._first(table, sizes)
        recipe, trial = climb(first, self.start, options, mend)
        if trial.error:
            self.refusal = max(trial, self.refusal, key=Trial.progress)
            return
        yield recipe
        # It also accepts much that it is not meant for: other targets, ranges and parts.
        others = [recipe]
        for key, choice in recipe.choices.items():
            if first.choices.get(key, choice).kind == "shares":
                others = [r.choosing(key, c) for r in others for c in options(key)[:4]]
            elif choice.kind == "part":
                others += [recipe.choosing(key, c) for c in options(key) if c.kind == "part"]
        for key in [key for key in recipe.choices if role(key[-1]) == "label"][:1]:
            others = [r.choosing(key, c) for c in options(key) for r in others]
        yield from (other for other in others if not self.start(other).error)

    def _table(self, layout: Layout) -> Table:
        """The choices for each argument of the forward pass and of the constructor."""
        table: Table = {}

        def add(key: str, p: inspect.Parameter, choices: list[Choice], overridden: bool) -> None:
            if p.default is not p.empty:
                choices = [*choices, DEFAULT] if overridden else [DEFAULT, *choices]
            table.setdefault((key,), choices)

        needed = [p for p in parameters(self.function) if p.name != self.candidate.flag]
        words = " ".join(mentions(self.function))
        logs = re.search(r"\blog", words) and not re.search("exp|softmax|sigmoid", words)
        for p, part in zip(needed, _input_roles([p.name for p in needed]), strict=True):
            part = "window" if part == "outputs" and "pool" in self.title else part
            choices = self._offers.choices(p.name, part, layout)
            if part in ("data", "prediction") and logs and says(self.title, names.LOSS):
                kinds = "shares", "column shares", "unit"
                choices = [*(Choice(kind, layout.data) for kind in kinds), *choices]
            add(p.name, p, choices, part in OVERRIDDEN)
        needed = parameters(self._init)
        for p, part in zip(needed, inputs.size_roles([p.name for p in needed]), strict=True):
            part = (
                "window" if part in (*SIZE_ROLES[:3], "weight") and "pool" in self.title else part
            )
            choices = self._offers.choices(p.name, part, layout)
            if part in SIZE_ROLES and re.search("^[xy]$|train|data|label|target", p.name.lower()):
                choices = [*self._offers.choices(p.name, role(p.name), layout), *choices]
            large = type(p.default) in (int, tuple, list) and role(p.name) in SIZE_ROLES
            clash = (p.name,) in table and part in SIZE_ROLES  # Dense(inputs, ...), forward(inputs)
            add(p.name + "_" * clash, p, choices, part in OVERRIDDEN or large)
        if setups := self._offers.setups():
            table[("()",)] = [DEFAULT, *setups]  # not an argument: a method to call first
        return table

    def _globals(self, reached: list[FunctionType]) -> tuple[str, ...]:
        """The global parameters and generators that these functions, or those they call, use."""
        for function in reached:
            callees = map(self.candidate.functions.get, function.__code__.co_names)
            reached += [callee for callee in callees if callee and callee not in reached]
        namespace = self.bench.namespace
        used = [name for f in reached if f.__globals__ is namespace for name in _global_names(f)]
        return tuple(name for name in dict.fromkeys(used) if _is_state(namespace.get(name)))


def _global_names(function: FunctionType) -> list[str]:
    return [name for name in mentions(function) if name not in function.__code__.co_varnames]


def _input_roles(arguments: list[str]) -> list[str]:
    """The roles of a forward pass's arguments. In (y, t) or (p, y), one has to be the data."""
    roles = [role(name) for name in arguments]
    if not {"data", "prediction"} & set(roles):
        vague = [k for k, name in enumerate(arguments) if name in ("y", "p") or len(roles) == 1]
        vague += [k for k, part in enumerate(roles) if part in ("unknown", "upstream")]
        for k in vague[:1]:
            roles[k] = "data"
    for k, name in enumerate(arguments):
        if roles[k] == "data" and "data" in roles[:k] and says(name, "prev"):  # (xt, a_prev)
            roles[k] = "state"
    return roles


def _shortened(name: str, value: Any, batch: int) -> Any:
    if not isinstance(value, np.ndarray) or role(name) in names.PARAMETERS:
        return value
    return value[tuple(slice(5 if size == batch else None) for size in value.shape)]


def _is_empty(value: Any) -> bool:
    return isinstance(value, list) and not value


def _is_state(value: Any) -> bool:
    if isinstance(value, type | ModuleType):
        return False
    generator = isinstance(value, np.random.Generator | np.random.RandomState)
    return generator or 0 < sum(np.size(array) for _, array in walk(value, ())) < LARGEST_GLOBAL
