"""Choosing the reading of a backward pass to believe.

Inputs are tried until the backward pass is right on some. A wrong reading is kept only after the
search has looked for something else to blame: an input of another shape or kind, a batch where one
example is meant, or several outputs where one is.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager

from scratchnet.gradcheck.student.discovery import evidence, inputs, survey, traits
from scratchnet.gradcheck.student.discovery.forward import Call, Forward, resized
from scratchnet.gradcheck.student.discovery.inputs import Choice, Recipe
from scratchnet.gradcheck.student.discovery.names import role
from scratchnet.gradcheck.student.discovery.reader import Reader
from scratchnet.gradcheck.student.discovery.reading import Reading
from scratchnet.gradcheck.student.discovery.store import fetch
from scratchnet.gradcheck.student.discovery.survey import Candidate, Namespace
from scratchnet.gradcheck.student.discovery.trials import LINES_IN_A_SEARCH, Bench, Exhausted, Trial
from scratchnet.gradcheck.student.discovery.variables import part_of

ONE_EXAMPLE = "It is right for one example at a time, not for a batch."
ONE_OUTPUT = "It is right for one output, not for several."


class PassSearch:
    def __init__(self, candidate: Candidate, namespace: Namespace) -> None:
        self.candidate, self.bench = candidate, Bench(namespace)
        self.readers = [Reader(Forward(candidate, f, self.bench)) for f in candidate.forwards]
        self.best: Reading | None = None
        self.reader: Reader  # the one that found `best`
        self.limit = ""  # ONE_EXAMPLE or ONE_OUTPUT, if `best` holds only for that
        self.is_meant = True  # whether nothing in the code speaks against that limit
        self.on_given_inputs = False  # the caller chose them all
        self.unfinished = 0  # stages that ran out of their allowance
        self.unequal = False  # backward crashes, but not if all sizes are equal
        self._crashes: list[tuple[Reader, Reading]] = []  # a stage's best reading, if it raised
        is_starter = survey.is_blank(candidate.function)
        self._share = LINES_IN_A_SEARCH // (10 if is_starter else len(self.readers) or 1)

    @property
    def is_right(self) -> bool:
        return bool(self.best and self.best.right)

    def run(self, calls: Sequence[Call]) -> None:
        """The file's own calls come first if they include the backward pass, and otherwise last."""
        code = self.candidate.function.__code__
        is_called = any(getattr(function, "__code__", None) is code for function, _, _ in calls)
        if is_called:
            for reader in self.readers:
                self.consider(reader, reader.forward.recorded(calls))
        if self.best and self.best.shaped and not self.best.doubt:
            return
        for reader in self.readers:
            if not (self.is_right or (reader is not self.readers[0] and _is_confirmed(self.best))):
                self._invent(reader)
        for reader in self.readers:
            is_read = self.best and self.best.matches and not self.best.doubt
            if not (is_called or is_read):
                self.consider(reader, reader.forward.recorded(calls))
        if self.best and not self.best.right:
            with self.allowance():
                self._call_witnesses(self.best)

    def run_on(self, recipe: Recipe) -> None:
        """Try these very inputs."""
        reader, self.on_given_inputs = self.readers[0], True
        with self.allowance():
            reader.forward.refusal = reader.forward.start(recipe)
            self._keep(reader, reader.read(recipe))

    def refusal(self) -> BaseException | None:
        """What the forward pass raised, where it got furthest."""
        trials = [reader.forward.refusal for reader in self.readers]
        return max(trials, key=Trial.progress).error if trials else None

    @contextmanager
    def allowance(self) -> Iterator[None]:
        """One stage of the search, which ends when it has done its share of the work."""
        self.bench.allowance = self._share
        try:
            yield
        except Exhausted:
            self.unfinished += 1

    def consider(self, reader: Reader, recipes: Iterable[Recipe]) -> None:
        """Keep the best reading on these recipes, if it is the best so far."""
        if not self.is_right:
            self._keep(reader, self._best_on(reader, recipes))

    def _keep(self, reader: Reader, reading: Reading | None) -> bool:
        if reading is None or (self.best and reading.credit() <= self.best.credit()):
            return False
        self.best, self.reader, self.limit = reading, reader, ""
        return True

    def _best_on(self, reader: Reader, recipes: Iterable[Recipe]) -> Reading | None:
        found: list[Reading] = []
        with self.allowance():
            for reading in filter(None, map(reader.read, recipes)):
                found.append(reading)
                if reading.right or (reading.shaped and _is_confirmed(reading)):
                    break
        found = [reading for reading in found if not _is_wrong_on_signs(reading)] or found
        best = max(found, key=Reading.credit, default=None)
        with self.allowance():
            while best and not best.right and (better := _explanation(reader, best)):
                best = better
        if best and best.trial.error:
            self._crashes.append((reader, best))
        return best

    def _invent(self, reader: Reader) -> None:
        """General inputs, and then the special ones that the code may be written for."""
        forward = reader.forward
        batches = [layout for layout in inputs.LAYOUTS if not layout.single]
        singles = [layout for layout in inputs.LAYOUTS if layout.single]
        wide = self._best_on(reader, forward.invented(batches, {}))
        self._keep(reader, wide)
        if wide is None or not (wide.matches or wide.trial.error):
            self.consider(reader, forward.invented(singles, {}))
        elif not wide.right and not _expects_a_batch(wide, forward):
            # A number has no entries to mix up, so it is only for code that refuses an array.
            singles = [layout for layout in singles if layout.data or wide.trial.error]
            single = self._best_on(reader, forward.invented(singles, {}))
            loops = single and evidence.single_round(single, self.candidate.function)
            if single and not loops and self._keep(reader, single):
                self.limit, self.is_meant = ONE_EXAMPLE, _is_for_one_example(single, forward)
        if not self.is_right and not (wide and wide.matches and wide.proposal.form == "layer"):
            self._try_one_output(reader)

    def _try_one_output(self, reader: Reader) -> None:
        layouts = list(dict.fromkeys(reader.forward.layouts))[:2] or inputs.LAYOUTS[:2]
        recipes = reader.forward.invented(layouts, {"M": 1})
        narrow = self._best_on(reader, (recipe for recipe in recipes if not _has_classes(recipe)))
        if narrow is None or not narrow.learned or _has_classes(narrow.proposal.recipe):
            return
        earlier, choices = self.best, narrow.proposal.recipe.choices.values()
        if narrow.proposal.form != "layer" and self._keep(reader, narrow) and earlier:
            is_asked_for = any(c == Choice("size", "M") or c.kind == "made" for c in choices)
            self.limit, self.is_meant = ONE_OUTPUT, not (is_asked_for and earlier.matches)

    def _call_witnesses(self, wrong: Reading) -> None:
        """Code that works on equal sizes, or on a batch of one, shows that we call it rightly."""
        recipe = wrong.proposal.origin
        for reader, crashed in self._crashes if wrong.trial.error else ():
            square = reader.read(crashed.proposal.origin.sized(inputs.SQUARE), _is_like(crashed))
            if square and square.shaped and _is_confirmed(square):
                self.best, self.unequal = crashed, True
                return
        if wrong.matches and not wrong.evidence and _expects_a_batch(wrong, self.reader.forward):
            one = self.reader.read(recipe.sized({"N": 1}))
            batch = self.reader.read(recipe, _is_like(one)) if one and one.right else None
            if one and one.evidence > 1 and batch and batch.matches:
                self.best, batch.doubt = batch, ""


def _is_like(model: Reading) -> Callable[[Reading], bool]:
    def outline(reading: Reading) -> tuple[object, ...]:
        routine, choices = reading.proposal.routine, reading.proposal.recipe.choices
        return routine.steps, routine.outputs, routine.head, [c.kind for c in choices.values()]

    return lambda reading: outline(reading) == outline(model)


def _is_wrong_on_signs(reading: Reading) -> bool:
    """Targets of 1 and -1 add up to 0. That cancels terms, and makes a mistake look simpler."""
    choices = reading.proposal.recipe.choices.values()
    return not reading.right and any(choice.kind == "signs" for choice in choices)


def _has_classes(recipe: Recipe) -> bool:
    return any(choice.kind in inputs.CLASSES for choice in recipe.choices.values())


def _is_confirmed(reading: Reading | None) -> bool:
    return bool(reading and reading.evidence and not reading.doubt)


def _expects_a_batch(wide: Reading, forward: Forward) -> bool:
    """Whether the code shows that it is for a batch, so that one example would only hide things."""
    if traits.is_for_two_classes(forward.function) and not wide.learned:
        return False  # each entry of a vector is an example, and len(y) counts them
    is_scaled = wide.shaped and any(wide.matches[name].telling for name in wide.wrong)
    return is_scaled or traits.handles_a_batch(forward.candidate.function)


def _is_for_one_example(single: Reading, forward: Forward) -> bool:
    """Whether nothing suggests a batch. A pair of functions on rows nearly always gets one."""
    if traits.is_for_two_classes(forward.function) and not single.learned:
        return True
    on_rows = single.proposal.recipe.layout.data == "1 D" and not forward.candidate.owner
    return not (traits.handles_a_batch(forward.function) or (on_rows and single.learned))


def _explanation(reader: Reader, wrong: Reading) -> Reading | None:
    """A better reading on nearly the same inputs, which shows that the inputs were to blame."""
    for other in filter(None, map(reader.read, _neighbours(reader.forward, wrong))):
        is_better = other.credit() > wrong.credit() and (other.evidence or not wrong.matches)
        if is_better and not _hides(other, wrong, reader.forward):
            return other
    return None


def _neighbours(forward: Forward, wrong: Reading) -> Iterator[Recipe]:
    """The forward pass accepts much that it is not meant for, since NumPy broadcasts."""
    recipe = as_claimed = wrong.proposal.origin
    for variable in wrong.claimed:
        each, key = wrong.matches[variable.name], variable.paths[0][1:]
        if not each.shaped and recipe.choices.get(key, inputs.DEFAULT).kind in inputs.PLAIN:
            shape = inputs.pattern(fetch(wrong.trial.store, each.claim.path))
            as_claimed = as_claimed.choosing(key, recipe.choices[key]._replace(spec=shape))
    yield as_claimed
    for key, choice in list(recipe.choices.items())[1:]:
        if role(key[-1]) == "data" and choice.spec == recipe.layout.data:
            continue
        options = [c for c in forward.options(recipe, key) if c.kind not in inputs.PROBABILITIES]
        if choice.kind in inputs.ARRAYS or choice.kind == "index":
            yield from (recipe.choosing(key, other) for other in options)
        elif choice.kind == "size":  # it may be no size, but a rate
            yield from (recipe.choosing(key, other) for other in options if other.kind == "value")
    if wrong.trial.error:
        yield from resized(recipe, wrong.trial)


def _hides(other: Reading, wrong: Reading, forward: Forward) -> bool:
    """Whether `other` looks better only because its inputs ask less of the code."""
    if len(other.matches) < len(wrong.matches):
        return True
    if _is_wrong_on_signs(other):
        return True
    is_layer = wrong.matches and wrong.proposal.form == "layer"
    if is_layer and other.outputs[0].shape != wrong.outputs[0].shape:
        return True
    if forward.is_entrywise:
        return False
    before = wrong.proposal.recipe.choices
    return any(
        part_of(v) in ("bias", "scale") and evidence.is_broadcast(v, other)
        for v in other.claimed
        if before.get(v.paths[0][1:]) != other.proposal.recipe.choices.get(v.paths[0][1:])
    )
