"""The ways to go on from a forward pass that ran: what backward is given, and what it means."""

import inspect
import itertools
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from scratchnet.gradcheck.student.discovery import inputs, names
from scratchnet.gradcheck.student.discovery.inputs import Choice, Recipe
from scratchnet.gradcheck.student.discovery.names import SETTINGS, role, says, stems
from scratchnet.gradcheck.student.discovery.plan import (
    HEADS,
    REST,
    SETTING_UP,
    Path,
    Plan,
    Step,
    class_axis,
    fetch,
    is_float,
    walk,
)
from scratchnet.gradcheck.student.discovery.survey import Candidate, attributes_read, parameters
from scratchnet.gradcheck.student.discovery.trials import Trial

MOST_WIRINGS = 24
IMPLIED = [head for head in HEADS if head.endswith(("error", "entropy"))]
UP: Path = ("up",)
LABEL: Path = ("label",)  # stands for the targets, until they have been drawn
LEFT_OUT: Path = ("default",)


class Guess(NamedTuple):
    plan: Plan  # with neither inputs nor variables
    recipe: Recipe
    doubt: int  # 0 if the names leave no other way to read it
    form: str  # "layer", "slope", "loss" or "network"


def step_of(slot: str, callee: str, wires: dict[str, Path], function: Any) -> Step:
    """A call that gives its arguments by position for as long as it can."""
    args: list[Path] = []
    for p in parameters(function):
        if p.kind == p.KEYWORD_ONLY or wires.get(p.name, LEFT_OUT) == LEFT_OUT:
            break
        args.append(wires[p.name])
    rest = [p.name for p in parameters(function)[len(args) :]]
    kwargs = {name: wires[name] for name in rest if wires.get(name, LEFT_OUT) != LEFT_OUT}
    attributes = {
        name: path for name, path in wires.items() if "." in name and slot not in SETTING_UP
    }
    return Step(slot, callee, tuple(args), kwargs | attributes)


def results(trial: Trial, slot: str) -> dict[Path, str]:
    """The arrays that a step gave, each with its name. Failing that, those that it stored."""
    result = trial.store.get(slot)
    if is_float(result) or _is_sequence(result):
        return {(slot,): trial.name(slot, result)}
    if isinstance(result, tuple | list | dict):
        items = result.items() if isinstance(result, dict) else enumerate(result)
        return {
            (slot, key): key if isinstance(key, str) else trial.name(slot, item)
            for key, item in items
            if is_float(item) or _is_sequence(item)
        }
    return stored(trial, slot)


def stored(trial: Trial, slot: str) -> dict[Path, str]:
    """The new arrays that a step left in the object, the likeliest output first."""
    before = trial.before[slot]
    new = [
        path
        for path, value in walk(trial.store["self"], ("self",))
        if not any(np.array_equal(value, old) for old in before.values())
    ]
    new.sort(key=lambda path: role(str(path[-1])) in ("prediction", "label"))
    return {path: str(path[-1]) for path in reversed(new)}


def _is_sequence(value: Any) -> bool:
    """Whether `value` is a list with one array for each step in time."""
    arrays = isinstance(value, list) and all(map(is_float, value))
    return arrays and len({np.shape(item) for item in value}) == 1


class Wiring:
    """`trial` is the run of `plan`, whose last step is the forward pass."""

    def __init__(self, candidate: Candidate, plan: Plan, recipe: Recipe, trial: Trial) -> None:
        self.candidate, self.plan, self.recipe, self.trial = candidate, plan, recipe, trial
        first = plan.steps[-1]
        self.slot = first.slot
        self.results = results(trial, first.slot)
        self.given = [path for path in [*first.args, *first.kwargs.values()] if path[0] == "in"]
        kinds = {key[0]: choice.kind for key, choice in recipe.choices.items() if len(key) == 1}
        self.labels = [
            ("in", name)
            for name, kind in kinds.items()
            if kind not in (*inputs.DIFFERENTIABLE, "size", "default") and role(name) == "label"
        ]
        self.data = [p for p in self.given if p not in self.labels and is_float(self._at(p))]
        self.scalars = [path for path in self.results if np.size(self._at(path)) == 1]
        named = says(candidate.owner + "_" + first.callee.split(".")[-1], names.LOSS)
        self.is_loss = named or bool(self.scalars and set(self.labels) & set(self.given))

    def _at(self, path: Path) -> Any:
        return fetch(self.trial.store, path)

    def guesses(self) -> Iterator[Guess]:
        """The likeliest first."""
        if self.slot == "backward":
            for path in self.scalars:
                yield Guess(self.plan._replace(outputs=(path,)), self.recipe, 0, "loss")
            return
        for doubt, wires in self._wirings(self.candidate.backward, backward=True):
            used = list(wires.values())
            if UP in used:
                yield from self._layers(doubt, wires)
            elif (self.scalars and (self.labels or self.is_loss)) or (self.is_loss and self.labels):
                yield from self._losses(doubt, wires)
            elif LABEL in used or self.labels:
                yield from self._networks(doubt, wires)
            elif not any(role(name) == "upstream" for name in wires if wires[name] == LEFT_OUT):
                plan, recipe = self._with("backward", self.candidate.backward, wires)
                yield Guess(plan._replace(outputs=(*self.results,)[:1]), recipe, doubt, "slope")

    def _wirings(self, callee: str, backward: bool) -> list[tuple[int, dict[str, Path]]]:
        needed = parameters(self.candidate.functions[callee])
        ways: list[tuple[int, dict[str, Path]]] = [(0, {})]
        for parameter in needed:
            sources = self._sources(parameter, backward, len(needed) == 1)
            ways = [
                (doubt + more, wires | {parameter.name: path})
                for (doubt, wires), (more, path) in itertools.product(ways, sources)
                if path in (UP, LEFT_OUT) or path not in wires.values()
            ]
            ways = sorted(ways, key=lambda way: way[0])[:MOST_WIRINGS]
        return [(doubt, wires | self._unset(callee)) for doubt, wires in ways]

    def _unset(self, callee: str) -> dict[str, Path]:
        """Attributes that a method needs, and that only a training loop would have set."""
        wires: dict[str, Path] = {}
        for name in attributes_read(self.candidate.functions[callee]):
            if getattr(self.trial.store["self"], name, None) is None:
                sources = dict.fromkeys(SETTINGS, ("in", name)) | {"label": LABEL}
                sources |= {"data": self.data[0]} if self.data else {}
                wires |= {f"self.{name}": sources[role(name)]} if role(name) in sources else {}
        return wires

    def _sources(self, p: inspect.Parameter, backward: bool, only: bool) -> list[tuple[int, Path]]:
        """Where an argument may come from, each with the doubt that it adds."""
        part, own, optional = role(p.name), ("in", p.name), p.default is not p.empty
        part = "upstream" if p.name == "g" and own not in self.given else part
        out = [*self.results][:1]
        label = self.labels[0] if self.labels else LABEL
        known = self.recipe.choices.get((p.name,), inputs.DEFAULT).kind != "default"
        slope = (backward and only and part != "upstream") or self.candidate.flag
        if p.name == self.candidate.flag:
            return [(0, own)]
        if known and own in self.data and slope:  # sigmoid_prime(x) is often given sigmoid(x)
            return [(0, own), *((0, path) for path in out), *[(2, UP)] * (not self.candidate.flag)]
        if known and (own in self.given or part not in ("data", "prediction", "upstream")):
            return [(0, own)]
        if part in SETTINGS and not (part == "chance" and not optional and not backward):
            return [(0, own), *((2, path) for path in out if part == "chance")]
        if optional and part not in ("upstream", "label", "cache", "data"):
            return [(0, LEFT_OUT)]

        result = self.trial.store[self.slot]
        pieces: list[Path] = [(self.slot,)] * (result is not None)
        if isinstance(result, tuple | list) and len(result) > 1:
            pieces = [*((self.slot, k) for k in range(len(result))), (self.slot, REST)]
            pieces += [(self.slot,)]
        named = [
            path for path in pieces if p.name == self.trial.name(self.slot, self._at(path))
        ] or [path for path, name in self.results.items() if name == p.name]
        last = [(self.slot, len(result) - 1)] if len(pieces) > 1 else []
        likely = {
            "upstream": [UP, *[LEFT_OUT] * optional] if backward else out,
            "cache": last or [*self.data[:1], *out],
            "label": [label],
            "prediction": self.data[:1] if self.is_loss else out,
            "data": [*self.data[:1], *out] if backward else out,
        }.get(part, [])
        if part == "upstream" and self.is_loss:  # a loss's upstream gradient is 1
            likely = (
                [LEFT_OUT]
                if optional
                else [UP, *self.data[:1], *out, *[*stored(self.trial, self.slot)][:1]]
            )
            likely += [own] * bool(self.candidate.owner and not optional)
        if part == "label" and not self.is_loss:
            named = [*named, label]
        likely = named or likely
        others = [
            *[UP] * backward,
            *pieces,
            *self.results,
            *self.given,
            label,
            *[LEFT_OUT] * optional,
        ]
        rest = [path for path in dict.fromkeys(others) if path not in likely]
        if (part == "upstream" and backward and not self.is_loss) or (named and part != "label"):
            rest = []
        return [*((0, path) for path in likely), *((2 if likely else 1, path) for path in rest)]

    def _with(
        self,
        slot: str,
        callee: str,
        wires: dict[str, Path],
        start: tuple[Plan, Recipe] | None = None,
    ) -> tuple[Plan, Recipe]:
        """The plan with one more step, and the recipe with the settings that this needs."""
        plan, recipe = start or (self.plan, self.recipe)
        wires = dict(wires)
        for key, path in wires.items():
            name = key.removeprefix("self.")
            if path == LABEL:  # a layer that can also be the last one
                shape = " ".join(map(str, np.shape(self._at(next(iter(self.results))))))
                recipe = recipe.choosing((name,), inputs.labels(shape, False)[0])
                wires[key] = ("in", name)
            elif (
                path == ("in", name)
                and recipe.choices.get((name,), inputs.DEFAULT).kind == "default"
            ):
                choice = inputs.options(role(name), inputs.LAYOUTS[0])[0]
                fixed = name == self.candidate.flag or role(name) == "upstream"
                recipe = recipe.choosing((name,), Choice("value", 1) if fixed else choice)
        step = step_of(slot, callee, wires, self.candidate.functions[callee])
        steps = sorted([*plan.steps, step], key=lambda step: step.slot == "backward")
        return plan._replace(steps=tuple(steps)), recipe

    def _layers(self, doubt: int, wires: dict[str, Path]) -> Iterator[Guess]:
        ups = [name for name, path in wires.items() if path == UP]
        free = {p: n for p, n in self.results.items() if p not in wires.values() or len(p) == 1}
        choices = sorted(
            itertools.permutations([*free][:4], len(ups)),
            key=lambda paths: (
                -sum(
                    bool(stems([free[path]]) & stems([name], gradient=True))
                    for path, name in zip(paths, ups, strict=True)
                )
            ),
        )
        wires = wires | {name: ("up", k) for k, name in enumerate(ups)}
        result = self.trial.store[self.slot]
        if isinstance(result, tuple) and isinstance(result[0], tuple) and len(ups) == 1:
            choices = [tuple((self.slot, 0, k) for k in range(len(result[0])))]
            wires[ups[0]] = UP
        plan, recipe = self._with("backward", self.candidate.backward, wires)
        for paths in choices[:1]:
            plan = plan._replace(outputs=paths, upstream=ups[0])
            y = np.asarray(self._at(paths[0]))
            yield Guess(
                plan, recipe, doubt + (len(free) > len(paths) and paths[0][0] == "self"), "layer"
            )
            if y.size > 1 and class_axis(y) is None and 0 < y.min() < y.max() < 1:
                yield Guess(plan._replace(head="log-odds"), recipe, doubt + 3, "layer")
            elif class_axis(y) is not None:
                for head in ["logits", "first entry"][: 1 + (y.ndim == 1)]:
                    yield Guess(plan._replace(head=head), recipe, doubt + 3, "layer")

    def _losses(self, doubt: int, wires: dict[str, Path]) -> Iterator[Guess]:
        if LABEL in wires.values():
            return
        plan, recipe = self._with("backward", self.candidate.backward, wires)
        plan = plan._replace(outputs=(*self.scalars, *self.results)[:1])
        kind = recipe.choices[self.data[0][1:]].kind if self.data else ""
        link = {"shares": "softmax", "column shares": "softmax of each column", "unit": "sigmoid"}
        y, x = (
            np.shape(self._at(plan.outputs[0])),
            np.shape(self._at(self.data[0])) if self.data else (),
        )
        each = np.prod(y) in (np.prod(x), *x)  # a loss for each entry, or for each example
        for head in [""] if self.scalars else ["mean", "sum"] * bool(each):
            yield Guess(plan._replace(head=head), recipe, doubt, "loss")
            if kind in link:
                yield Guess(plan._replace(head=head, link=link[kind]), recipe, doubt + 3, "loss")

    def _networks(self, doubt: int, wires: dict[str, Path]) -> Iterator[Guess]:
        """Backward is given targets. The loss is its own, one of the file's, or a usual one."""
        name = next((name for name, path in wires.items() if path == LABEL), "")
        label = ("in", name.removeprefix("self.")) if name else self.labels[0]
        leaves = [path for path, _ in walk(self.trial.store[self.slot], (self.slot,))]
        outs = list(dict.fromkeys([*[*self.results][:1], *[*self.results][-1:], *leaves[-1:]]))
        implied = []
        for out in outs:
            shape = " ".join(map(str, np.shape(self._at(out))))
            columns = np.shape(self._at(out))[-1:] in ((self.recipe.sizes["N"],), (1,))
            targets = [*inputs.labels(shape, columns), *inputs.labels(shape, not columns)[:2]]
            for choice in dict.fromkeys(targets) if name else [self.recipe.choices[label[1:]]]:
                start = self.plan._replace(label=label), self.recipe.choosing(label[1:], choice)
                start = self._with("backward", self.candidate.backward, _told(wires, label), start)
                plan, recipe = start
                yield Guess(plan._replace(outputs=(("backward",),)), recipe, doubt, "network")
                for loss in self.candidate.losses:
                    for more, ways in self._wirings(loss, backward=False)[:3]:
                        scored, told = self._with("loss", loss, _told(ways, label), start)
                        yield Guess(
                            scored._replace(outputs=(("loss",),)), told, doubt + more, "network"
                        )
                implied += [(plan._replace(outputs=(out,), head=head), recipe) for head in IMPLIED]
        yield from (Guess(plan, recipe, doubt + 1, "network") for plan, recipe in implied)


def _told(wires: dict[str, Path], label: Path) -> dict[str, Path]:
    return {name: label if path == LABEL else path for name, path in wires.items()}
