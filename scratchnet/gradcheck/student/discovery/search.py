"""Choosing the reading of a backward pass to believe, and the inputs to judge it on."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from scratchnet.gradcheck.student.discovery import inputs, offers, survey
from scratchnet.gradcheck.student.discovery import plan as plans
from scratchnet.gradcheck.student.discovery.forward import NARROW, Call, Forward
from scratchnet.gradcheck.student.discovery.inputs import Choice, Recipe
from scratchnet.gradcheck.student.discovery.matching import Reading, is_parameter
from scratchnet.gradcheck.student.discovery.names import role
from scratchnet.gradcheck.student.discovery.reading import Reader, credit
from scratchnet.gradcheck.student.discovery.survey import Candidate, Namespace, mentions
from scratchnet.gradcheck.student.discovery.trials import LINES_IN_A_SEARCH, Bench, Exhausted, Trial

# Once a reading holds, these settings are changed too, one after another.
VARIED = {"stride": (2, 1), "pad": (1, 0), "penalty": (0.3,), "chance": (0.7,)}
BATCHES = r"^(axis|keepdims|mean|arange|N|m)$|[Bb]atch|\(N,"  # in code that expects a batch


class Search:
    def __init__(self, candidate: Candidate, namespace: Namespace) -> None:
        self.candidate, self.bench = candidate, Bench(namespace)
        self.backward = candidate.functions[candidate.backward]
        self.readers = [Reader(Forward(candidate, f, self.bench)) for f in candidate.forwards]
        self.best: Reading | None = None
        self.single = False  # it is right for one example, and not for a batch
        self._reader: Reader  # the one that found `best`

    def run(self, calls: Sequence[Call]) -> None:
        """Try our own inputs. Unless that settles it, try those of the file's own calls."""
        share = 10 if survey.is_blank(self.backward) else len(self.readers)
        for reader in self.readers:
            for narrow in NARROW:
                self.bench.allowance = LINES_IN_A_SEARCH // share // (3 if NARROW[narrow] else 1)
                with suppress(Exhausted):
                    for recipe in reader.forward.accepted(narrow) if self._is_open(narrow) else ():
                        if self._consider(reader, recipe, narrow):
                            return
            if self.best and self.best.evidence and not self.best.doubt:
                return
        self.bench.allowance = LINES_IN_A_SEARCH // 2
        with suppress(Exhausted):
            for reader in self.readers if not self._is_sure() else ():
                for recipe in reader.forward.recorded(calls):
                    if self._consider(reader, recipe, "recorded"):
                        return

    def run_on(self, recipe: Recipe) -> None:
        """Try these very inputs."""
        reader = self.readers[0]
        with suppress(Exhausted):
            reader.forward.refusal = reader.forward.start(recipe)
            if not reader.forward.refusal.error:
                self._consider(reader, recipe, "")

    def refusal(self) -> BaseException | None:
        """What the forward pass raised, where it got furthest."""
        trials = [reader.forward.refusal for reader in self.readers]
        return max(trials, key=Trial.progress).error if trials else None

    def _is_sure(self) -> bool:
        best = self.best
        sure = best and best.fits and not best.doubt and (best.evidence or best.shaped)
        return bool(sure or (best and best.unequal))

    def _is_open(self, narrow: str) -> bool:
        """Whether inputs of this kind could still change the result."""
        best = self.best
        confirmed = best and best.shaped and best.evidence and not best.doubt
        return not (confirmed and narrow == "") and not (best and best.fits and narrow == "square")

    def _consider(self, reader: Reader, recipe: Recipe, narrow: str) -> bool:
        """Keep the reading on `recipe` if it is the best so far. True if backward is right."""
        best = self.best
        reading = reader.read(recipe) if self._is_open(narrow) else None
        if reading is None:
            return False
        if best and reader is self._reader and (best.fits or best.trial.error):
            narrow = narrow or "fewer axes" * (_axes(reading) < _axes(best))
            if narrow and not self._may_narrow(narrow, reading, best):
                return False
        if best is None or credit(reading) > credit(best):
            self.best, self._reader = reading, reader
            reader.forward.mending = not self._is_sure()
        if reading.right and narrow == "single" and best:
            self.single = True
        return reading.right

    def _may_narrow(self, narrow: str, reading: Reading, wide: Reading) -> bool:
        """Whether special inputs may speak for code that is not right on general ones."""
        forward, form = self._reader.forward, reading.guess.form
        learns = any(is_parameter(variable.paths) for variable in reading.plan.variables)
        if narrow == "recorded" or (
            wide.fits and wide.doubt and not wide.evidence and narrow != "square"
        ):
            return True
        if narrow == "square":
            same = wide.plan.steps == reading.plan.steps
            crashed = wide.trial.error and same and not wide.doubt
            wide.unequal |= bool(crashed and reading.evidence and not reading.doubt)
            return False
        if narrow == "fewer axes":
            return not re.search(inputs.IMAGES, forward.title)
        if narrow == "one output":
            classes = any(choice.kind == "index" for choice in wide.guess.recipe.choices.values())
            return form != "layer" and learns and not (classes and wide.evidence)
        if re.search("binary|bce|logistic|log_?loss", forward.title) and not learns:
            return True
        whole = wide.shaped and not any(is_parameter(v.paths) for v in wide.unclaimed)
        scaled = whole and any(wide.fits[name].telling for name in wide.wrong)
        paired = form == "layer" and learns and not self.candidate.owner and wide.fits
        words = [*mentions(self.backward), *mentions(forward.function)]
        if not (scaled or paired or any(re.search(BATCHES, word) for word in words)):
            return True
        if reading.right and wide.trial.error:
            wide.doubt = "it is right for one example, and fails on a batch"
        return False

    def variations(self) -> Iterator[tuple[str, Reading]]:
        """Readings on other settings and on more axes, wherever these make a difference."""
        assert self.best
        reader, recipe, seen = self._reader, self.best.guess.recipe, [self._outputs(self.best)]
        for part, change in self._changes(recipe):
            self.bench.allowance = LINES_IN_A_SEARCH
            other = Recipe(recipe.choices | change.choices, recipe.sizes | change.sizes)
            with suppress(Exhausted):
                if reader.forward.start(other).error or not (reading := reader.read(other)):
                    continue
                outputs = self._outputs(reading)
                if part == "axes":  # they count only if forward flattens them on purpose
                    if [y.shape for y in outputs] == [y.shape for y in seen[0]]:
                        yield part, reading
                elif not any(all(map(np.array_equal, outputs, earlier)) for earlier in seen):
                    seen.append(outputs)
                    yield part, reading
                    recipe = other if reading.right and part not in ("option", "kernel") else recipe

    def _changes(self, recipe: Recipe) -> Iterator[tuple[str, Recipe]]:
        words = offers.Offers(self.candidate, self._reader.forward.function, {}).options
        data = [key for key in recipe.choices if role(key[-1]) == "data"][:1]
        if recipe.sizes["K"] == inputs.CONVOLUTION["K"]:  # an even kernel has no middle
            yield "kernel", Recipe({}, {"K": 4, "H": 4, "W": 6})
        for key, choice in recipe.choices.items():
            part, choices = role(key[-1]), []
            if key in data and choice == Choice("real", "N D") and recipe.sizes["D"] == 6:
                part, choices = "axes", [Choice("real", "N 2 3")]
            elif key in data and choice == Choice("real", ""):
                part, choices = "number", [Choice("number", x) for x in (-1.3, 0.7)]
            elif choice.kind in ("value", "default"):
                values: Sequence[Any] = VARIED.get(part) or words(key[-1])
                if isinstance(choice.spec, tuple):
                    values = [(value, value) for value in values]
                choices = [Choice("value", value) for value in values]
            yield from ((part, Recipe({key: each}, {})) for each in choices)

    def _outputs(self, reading: Reading) -> list[np.ndarray]:
        plan = reading.plan._replace(head="")
        with suppress(Exception):
            return plans.outputs(plan, plans.run(plan, self.bench.namespace))
        return []


def _axes(reading: Reading) -> int:
    given = reading.plan.inputs.items()
    return max((np.ndim(v) for k, v in given if plans.is_float(v) and role(k) == "data"), default=0)
