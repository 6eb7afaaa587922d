"""Explaining wrong values: the smallest input that shows them, and the line that causes them."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from typing import Any

import numpy as np

from scratchnet.gradcheck.arguments import is_numeric, map_arrays, walk
from scratchnet.gradcheck.report import Finding
from scratchnet.gradcheck.student import values
from scratchnet.gradcheck.student.lines.forward import Departure
from scratchnet.gradcheck.student.lines.reference import Landmarks, landmarks_of
from scratchnet.gradcheck.student.problem import Problem, WorkedExample
from scratchnet.gradcheck.student.process import StudentError, StudentProcess, received
from scratchnet.gradcheck.student.recording.operations import is_real
from scratchnet.gradcheck.student.source import read_pieces
from scratchnet.gradcheck.words import listed

MOST_SHOWN = 60  # numbers, of the inputs and the output together
MOST_LISTED = 4  # lines. A longer list is no help
CALMER = 0.001  # inputs that overflow are some hundreds in size, so this brings them below 1

Args = tuple[Any, ...]
Request = Callable[[Args], list[Any]]
"""For some arguments, the request that calls the student's function on them, and its own."""


class WrongValues:
    """Experiments on an answer that has gone wrong on `case`."""

    def __init__(
        self, process: StudentProcess, problem: Problem, request: Request, case: WorkedExample
    ) -> None:
        self.process, self.problem, self.request, self.case = process, problem, request, case
        self._takes_other_inputs = not (problem.recorded or problem.planned or problem.stateful)

    def describe(self, yours: Any) -> str:
        """How the student's results differ from the right ones."""
        difference = self.problem.describe(yours, self.case.results[0])
        if self._overflows(yours):
            difference += " Smaller numbers come out right, so something overflows, as exp can."
        return difference

    def explain(self, opening: str, names: list[str], yours: Any) -> Finding:
        """`names` are those of the arguments."""
        self.process.renew()  # the search has time of its own, so that it costs no mark
        smallest, yours = self._smallest(yours)
        found = self._at_its_line(smallest)
        sentences = [opening, found.message]
        if smallest is not self.case:
            listing = _listing(names, smallest, yours)
            sentences.append(f"This is the smallest input that was seen to go wrong:{listing}")
        return replace(found, message=" ".join(filter(None, sentences)))

    def behind_a_crash(self, crash: Finding) -> Finding:
        """The line that an edit shows to be the cause, which need not be the one that crashed."""
        self.process.renew()
        return self._at_its_line(self._smallest(crash)[0])

    def _smallest(self, yours: Any) -> tuple[WorkedExample, Any]:
        """Shorter axes and then rounder numbers, for as long as it goes wrong in the same way."""
        best, symptom = (self.case, yours), _symptom(yours, self.case)
        if not self._takes_other_inputs:
            return best

        def goes_wrong(args: Args) -> bool:
            nonlocal best
            tried = self._try(args)
            if tried is None or _symptom(tried[1], tried[0]) != symptom:
                return False
            best = tried
            return True

        # Axes of one length stay so, since the function may need them to be equal.
        sizes = {size: size for size in sorted(_sizes(self.case.args), reverse=True)}
        for size in [*sizes, *sizes]:  # an image can shrink further once its kernel has
            for shorter in range(1, min(sizes[size], 6)):
                if goes_wrong(_cut(self.case.args, sizes | {size: shorter})):
                    sizes[size] = shorter
                    break
        for digits in 0, 1, 2:
            if goes_wrong(_rounded(best[0].args, digits)):
                break
        return best

    def _try(self, args: Args) -> tuple[WorkedExample, Any] | None:
        """The right results and the student's, or their crash. None if the reference refuses."""
        with suppress(Exception), np.errstate(all="ignore"):
            case = self.problem.solve(args)
            if all(a.size and np.isfinite(a).all() for a in _arrays(case.results[0])):
                return case, self._results(args)
        return None

    def _results(self, args: Args) -> Any:
        try:
            return self.process.request("results", *self.request(args))
        except StudentError as error:
            return error.finding

    def _overflows(self, yours: Any) -> bool:
        if not self._takes_other_inputs or _is_finite(yours):
            return False
        tried = self._try(map_arrays(lambda a: CALMER * a if is_real(a) else a, self.case.args))
        return tried is not None and _symptom(tried[1], tried[0]) is None

    def _at_its_line(self, smallest: WorkedExample) -> Finding:
        cases = [smallest, self.case, *self.problem.cases]
        examples = [[self.request(case.args), case.results] for case in cases]
        landmarks = Landmarks([], [])
        with suppress(Exception):  # a self-check has no reference, and then only edits are tried
            landmarks = landmarks_of(lambda: self.problem.solve(self.case.args))
        with suppress(StudentError, TypeError, ValueError), self._discreet() as process:
            departure = Departure(*process.request("find_departure", examples, landmarks))
            if process is not self.process:
                departure = _in_own_words(departure, process)
            return _told(departure)
        return Finding("wrong_value", "")

    @contextmanager
    def _discreet(self) -> Iterator[StudentProcess]:
        """A process that may be shown the reference's values. What it prints is never read."""
        if not self.problem.solution_file or type(self.process) is not StudentProcess:
            yield self.process
            return
        other = StudentProcess(self.process.path, self.process.limits, self.process.root)
        other.source = self.process.source
        with other:
            yield other


def _in_own_words(departure: Departure, process: StudentProcess) -> Departure:
    """Only what the student's file holds comes back from a process that has seen a solution."""
    text = "\n".join(piece.code for piece in read_pieces(process.source))
    places = [
        {"file": process.path.name, "cell": at.cell, "line": at.line, "source": at.source}
        for at in map(received, departure.places)
        if at.file == process.path.name and at.source and at.source in text
    ]
    if len(places) < len(departure.places):
        return Departure()
    part = departure.part if departure.part in text else ""
    return Departure(places, departure.experiment, part, [n for n in departure.right if n in text])


def _told(departure: Departure) -> Finding:
    places = [received(place) for place in departure.places]
    if not 0 < len(places) <= MOST_LISTED:
        return Finding("wrong_value", "")
    right = [f"`{name}`"[:40] for name in departure.right]
    message = f"{listed(right)} {'are' if right[1:] else 'is'} right. " if right else ""
    lines = listed([str(at.line) for at in places])
    if departure.experiment == "edits" and places[1:]:
        message += f"Lines {lines} share a mistake: one small change of both makes it right."
    elif places[1:]:
        either = lines.replace(" and ", " or ")
        return Finding("wrong_value", f"{message}The mistake is on line {either}.")
    elif departure.experiment == "values":
        message += f"Line {lines} gives a wrong value: with the right one, the output is right."
    else:
        part = f", at `{departure.part[:60]}`" if departure.part else ""
        message += f"The mistake is on line {lines}{part}: a small change there makes it right."
    fix = departure.fix and str(departure.fix)[:2000]
    return replace(places[0], kind="wrong_value", message=message, fix=fix)


def _symptom(yours: Any, case: WorkedExample) -> str | None:
    """How the results are wrong, or None if they are right."""
    if isinstance(yours, Finding):
        return f"{yours.exception} at {yours.location}"
    if min(values.distance(yours, right) for right in case.results) <= values.CLOSE:
        return None
    if [a.shape for a in _arrays(yours)] != [a.shape for a in _arrays(case.results[0])]:
        return "shape"
    return "values" if _is_finite(yours) else "not finite"


def _is_finite(value: Any) -> bool:
    return all(np.isfinite(array).all() for array in _arrays(value))


def _arrays(value: Any) -> list[np.ndarray]:
    return [np.asarray(leaf) for _, leaf in walk(value) if is_numeric(leaf)]


def _sizes(args: Args) -> set[int]:
    """The lengths of the axes. None can change if an argument such as `x_shape` may repeat one."""
    if any(isinstance(arg, tuple) and all(type(n) is int for n in arg) for arg in args):
        return set()
    return {size for array in _arrays(args) for size in array.shape}


def _cut(args: Args, sizes: dict[int, int]) -> Args:
    return map_arrays(lambda a: a[tuple(slice(sizes[size]) for size in a.shape)].copy(), args)


def _rounded(args: Args, digits: int) -> Args:
    return map_arrays(lambda a: a.round(digits) + 0.0 if is_real(a) else a, args)  # and no -0


def _listing(names: list[str], case: WorkedExample, yours: Any) -> str:
    """Lines with the arguments and both results, or with only the shapes if those are large."""
    right = case.results[0]
    if sum(array.size for array in _arrays([case.args, right])) > MOST_SHOWN:
        return f"\n    {values.summary(names, case.args)}"
    digits = 4 if values.distance(yours, right) > 0.01 else 8
    rows = [
        f"{name} = {_numbers(arg, digits)}" for name, arg in zip(names, case.args, strict=False)
    ]
    for label, result in ("yours:", yours), ("right:", right):
        alone = isinstance(result, list) and len(result) == 1
        rows.append(f"{label} {_numbers(result[0] if alone else result, digits)}"[:600])
    return "".join(f"\n    {row}" for row in rows)


def _numbers(value: Any, digits: int) -> str:
    """As Python would be typed, on one line."""
    if isinstance(value, list | tuple) or np.ndim(value):
        return f"[{', '.join(_numbers(part, digits) for part in value[:MOST_SHOWN])}]"
    return f"{value:.{digits}g}" if is_real(value) else str(value)
