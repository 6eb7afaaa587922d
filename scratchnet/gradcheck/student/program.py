"""A student's file, loaded and ready to answer the checker. This runs in the student's process."""

import functools
import importlib
import inspect
import io
import linecache
import traceback
from collections.abc import Callable, Iterator, Sequence
from copy import deepcopy
from dataclasses import asdict, replace
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any, NamedTuple

import numpy as np

from scratchnet.backend import get_backend, to_backend
from scratchnet.errors import InputError
from scratchnet.gradcheck.arguments import is_nested, map_arrays, signature
from scratchnet.gradcheck.judge import NO_INPUTS
from scratchnet.gradcheck.pair import Function, Pair
from scratchnet.gradcheck.randomness import seeded
from scratchnet.gradcheck.report import Finding
from scratchnet.gradcheck.student.discovery import Found, discover, pair_from
from scratchnet.gradcheck.student.discovery.places import arrangements, with_own_gradients
from scratchnet.gradcheck.student.discovery.survey import is_blank, is_own
from scratchnet.gradcheck.student.lines.forward import Departure, Example, find_departure
from scratchnet.gradcheck.student.lines.pairs import locate
from scratchnet.gradcheck.student.lines.reference import Landmarks
from scratchnet.gradcheck.student.loading import Loader
from scratchnet.gradcheck.student.problem import Complaint, call_directly
from scratchnet.gradcheck.student.shapes import about_shapes
from scratchnet.gradcheck.student.stateful import Use, behaviour_of
from scratchnet.gradcheck.student.steps.invented import train_uncalled
from scratchnet.gradcheck.student.steps.program import Run
from scratchnet.gradcheck.student.usage import Usage
from scratchnet.gradcheck.student.values import CLOSE, distance
from scratchnet.gradcheck.student.wire import Handle

PRINTED_CHARACTERS = 1000


class Printed(io.TextIOWrapper):
    """Keeps the beginning of what the student prints, and drops the rest."""

    text = ""

    def write(self, text: str) -> int:
        if len(self.text) < PRINTED_CHARACTERS:
            self.text += text[: PRINTED_CHARACTERS - len(self.text)]
        return len(text)


class Sighting(NamedTuple):
    """What the checker's process is told of a `discovery.Found`, which describes the fields."""

    number: int
    name: str
    top_level: list[str]
    status: str
    reason: str
    cases: list[str]
    certain: bool
    own_example: bool
    notes: list[str]
    cautions: list[str]
    error: dict[str, Any] | None  # the fields of a `Finding`
    use: str  # see `_use_of`


class Program:
    """Each public method is a request that the checker can make."""

    def __init__(self) -> None:
        self.loader: Loader | None = None
        self.run: Run | None = None
        self.module = ModuleType("submission")
        self.kept: list[Any] = []
        self.found: list[Found] = []
        self.pair: Pair | None = None

    def serve(self, method: Function, args: list[Any]) -> tuple[str, Any]:
        """("ok", the result), or else a verdict and what went wrong."""
        try:
            return "ok", method(*args)
        except (Exception, SystemExit) as error:
            finding = self.explain(error)
            return finding.kind, asdict(finding)

    def load(
        self, file: str, root: str = "", watched: bool = False, args: Sequence[str] = ()
    ) -> dict[str, Any]:
        """Run the file, and describe the functions that it leaves behind.

        If it is `watched`, it runs as the main program, and its training steps are checked.
        """
        self.loader = Loader(Path(file), Path(root) if root else None, args)
        if watched:
            self.run = Run(self.loader)
        else:
            self.loader.load()
        self.module = self.loader.module
        return self.contents()

    def amend(self, code: str) -> dict[str, Any]:
        """Run some more code after the file, in the place of any that was run so before."""
        assert self.loader
        self.loader.amend(code)
        return self.contents()

    def adopt(self, namespace: dict[str, Any]) -> None:
        """Take the definitions of a running notebook, in the place of a file's."""
        self.module = type("Notebook", (), {})()
        self.module.__dict__ = namespace

    def contents(self) -> dict[str, Any]:
        """The signature of each function and class."""
        functions = {
            name: {"parameters": parameters_of(value), "borrowed": _in_library(value)}
            for name, value in vars(self.module).items()
            if callable(value)
        }
        skipped = self.loader.failures[:100] if self.loader else []
        if self.run:
            own = self.run.watcher.own_failures
            skipped = skipped[:own] + [each for each in skipped[own:] if each.is_a_definition]
        failures = [[asdict(each.finding), each.names] for each in skipped]
        return {"functions": functions, "failures": failures}

    def find(self) -> list[Sighting]:
        """Search for backward passes, and for the way to call each."""
        run, namespace = self.run, vars(self.module)
        self.found = _discovered(run, namespace) if run else discover(namespace)
        sightings = []
        for number, found in enumerate(self.found):
            fields = {key: value for key, value in vars(found).items() if key in Sighting._fields}
            fields["error"] = asdict(self.explain(found.error)) if found.error else None
            sightings.append(Sighting(number, **fields, use=_use_of(found, run)))
        return sightings

    def steps(self) -> list[dict[str, Any]]:
        """The reports on the program's training steps, and on training code that did not run."""
        if self.run is None:
            return []
        covered = {code for found in self.found for code in found.reached}
        covered.update(function.__code__ for found in self.found for function in found.functions)
        return [report.to_dict(show_fix=True) for report in self.run.reports(covered)]

    def find_line(self, finding: dict[str, Any], verdicts: dict[str, str]) -> dict[str, Any]:
        """A finding on the open pair, with its line."""
        assert self.pair
        return asdict(locate(Finding(**finding), self.pair, verdicts))

    def find_departure(self, examples: list[Any], landmarks: Any) -> Departure:
        """Where a forward pass goes wrong. An example is a request and its right results."""
        opened = [Example(self._caller(*request), results) for request, results in examples]
        return find_departure(opened, Landmarks(*landmarks))

    def results(self, request: str, *args: Any) -> Any:
        """What the function gives that a request tries, or the forward pass that it opens."""
        return self._caller(request, *args)()

    def _caller(self, request: str, *args: Any) -> Callable[[], Any]:
        if request in ("try_function", "try_class"):
            return lambda: getattr(self, request)(*args)[0]
        getattr(self, request)(*args)
        assert self.pair
        return functools.partial(self.pair.values, NO_INPUTS)

    def call(self, name: str, args: list[Any], cache: bool) -> Any:
        """Call a function. With `cache`, the last of its results stays here."""
        with np.errstate(all="ignore"):
            result = getattr(self.module, name)(*_on_the_backend(args))
        if not cache:
            return result
        if not isinstance(result, tuple) or len(result) < 2:
            raise InputError(f"Expected {name} to return (output, cache).")
        return *result[:-1], self.keep(result[-1])

    def try_function(self, name: str, args: Any, home: Any) -> tuple[Any, bool, str]:
        """A function's results, whether it changed `args`, and any complaint.

        `home` says where to find the problem, if it has a `call` of its own.
        """
        call = call_directly
        if home:
            module, problems, position = home
            call = getattr(importlib.import_module(module), problems)[position].call
        given = deepcopy(args) if home else _on_the_backend(deepcopy(args))
        try:
            with np.errstate(all="ignore"):
                results = call(self._written(name), *given)
        except Complaint as complaint:
            return None, False, str(complaint)
        return results, distance(given, args) > CLOSE, ""

    def try_class(self, name: str, args: Any, arrangement: int) -> tuple[Any, bool, str]:
        """The same for a class with state."""
        use = Use(*args)
        if use.plan:
            use = use._replace(plan=arrangements(use.plan, vars(self.module))[arrangement])
        with np.errstate(all="ignore"):
            return behaviour_of(getattr(self.module, name), use)

    def open_pair(self, forward: str, backward: str | None, args: Any, constants: Any) -> None:
        """Choose the pair that `ask_pair` is about. Its backward pass need not exist yet."""
        back = _taking_dy(self._written(backward)) if backward else None
        self.pair = Pair(self._written(forward), back, _on_the_backend(args), constants)

    def _written(self, name: str) -> Function:
        """The function, or for an unfilled starter one that says so when it is called."""
        function = getattr(self.module, name, None)
        if function is not None and not (inspect.isfunction(function) and is_blank(function)):
            return function

        def starter(*args: Any) -> Any:
            result = function and function(*args)
            first = result[0] if isinstance(result, tuple) and result else result
            if first is None and not (name.endswith("backward") and is_nested(result)):
                raise NotImplementedError(f"{name} has not been written yet.")
            return result

        return functools.wraps(function)(starter) if function else starter

    def open_plan(self, plan: dict[str, Any], spellings: dict[str, str], arrangement: int) -> int:
        """The same for a teacher's plan. `spellings` gives the student's word for each name.

        Returns the number of ways in which the parameters can be matched with the student's own.
        """
        namespace = vars(self.module)
        namespace |= {name: namespace[own] for name, own in spellings.items() if own in namespace}
        if "example" in plan:
            self.open_pair(*plan["example"])
            return 1
        plans = arrangements(plan, namespace)
        self.pair = pair_from(with_own_gradients(plans[arrangement], namespace), namespace)
        return len(plans)

    def open_found(self, number: int, case: int, seed: int) -> None:
        """The same for one draw of something that `find` has found."""
        if not self.found:  # the process has been started anew
            self.find()
        with seeded():
            plan = self.found[number].plan(case, seed)
        if "example" in plan:
            self.open_pair(*plan["example"])
        else:
            self.pair = pair_from(plan, vars(self.module))
        self.ask_pair("find_generators", [])

    def ask_pair(self, method: str, args: list[Any]) -> Any:
        return getattr(self.pair, method)(*args)

    def usage(self, request: str, args: list[Any]) -> dict[str, list[str]]:
        """What runs during another request."""
        return Usage().of(lambda: getattr(self, request)(*args))

    def keep(self, value: Any) -> Handle:
        self.kept.append(value)
        return Handle(len(self.kept) - 1, type(value).__name__)

    def explain(self, error: BaseException) -> Finding:
        """What went wrong, and at which of the student's own lines."""
        if self.loader:
            return self.loader.explain(error)
        kind = "missing" if isinstance(error, NotImplementedError) else "error"
        what = about_shapes(error) or f"{type(error).__name__}: {error}"
        found = Finding(kind, what, exception=type(error).__name__)
        for frame, line in traceback.walk_tb(error.__traceback__):
            if is_own(frame.f_code):  # a running notebook's cells have no numbers, only lines
                source = linecache.getline(frame.f_code.co_filename, line).strip()
                found = replace(found, line=line, source=source or None)
        return found

    def locate(self, frames: list[traceback.FrameSummary]) -> Finding:
        """The innermost of the frames that is the student's."""
        return self.loader.locate("", frames) if self.loader else Finding("error", "")


def _discovered(run: Run, namespace: dict[str, Any]) -> list[Found]:
    """The backward passes that no training step has gone through."""
    # A function that has an example of its own is meant to be checked on that too.
    done = None if run.watcher.code.has_examples else run.has_checked
    found = discover(namespace, run.calls(), done)
    if not (found or run.watcher.watched or run.crash):  # the file only drives the others
        for module in run.loader.modules:
            namespace |= {k: v for k, v in vars(module).items() if k not in namespace}
        found = discover(namespace, run.calls(), imported=True)
    if not run.watcher.watched and any(f.status == "unchecked" or not f.certain for f in found):
        with np.errstate(all="ignore"):
            train_uncalled(run.watcher, methods=True)
    return [each for each in found if each.own_example or not run.has_checked(each.functions[0])]


def _use_of(found: Found, run: Run | None) -> str:
    """ "unused" by the program's training, "called" outside it, "awaited" by it, or "" for none."""
    if run is None or found.own_example:
        return ""
    if run.has_trained:
        return "called" if run.has_called(found.functions[0]) else "unused"
    if run.is_held_up():
        return "awaited" if any(map(run.mentions, found.top_level)) else "unused"
    return ""


def _on_the_backend(value: Any) -> Any:
    """Host arrays, also inside lists, tuples and dicts, go where `--backend` says."""
    return value if get_backend() == "numpy" else map_arrays(to_backend, value)


def parameters_of(function: Function) -> list[tuple[str, bool]]:
    """The name of each positional parameter, and whether it is required."""
    return [
        ("*" if p.kind == p.VAR_POSITIONAL else p.name, p.default is p.empty)
        for p in signature(function)
        if p.kind not in (p.KEYWORD_ONLY, p.VAR_KEYWORD)
    ]


def names_used(value: Any) -> Iterator[str]:
    """The global names in a function's code, or in a class's bases and methods."""
    if isinstance(value, CodeType):
        yield from value.co_names
        parts = list(value.co_consts)
    elif inspect.isclass(value):
        yield from (base.__name__ for base in value.__bases__)
        parts = [part for part in vars(value).values() if not inspect.isclass(part)]
    else:
        parts = [value.__code__] if hasattr(value, "__code__") else []
        parts += [value.__wrapped__] if hasattr(value, "__wrapped__") else []
    for part in parts:
        yield from names_used(part)


def _in_library(function: Any) -> bool:
    return str(getattr(function, "__module__", "")).startswith("scratchnet.")


def _taking_dy(backward: Function) -> Function:
    """A loss's backward may take the cache alone, since nothing comes after a loss."""
    parameters = parameters_of(backward)
    if len(parameters) != 1 or parameters[0][0] == "*":
        return backward

    def scaled(dy: Any, cache: Any) -> Any:
        if np.ndim(dy):
            raise InputError(f"Expected {backward.__name__} to take (dy, cache).")
        result = backward(cache)
        parts = result if isinstance(result, tuple) else (result,)
        return tuple(None if part is None else float(dy) * part for part in parts)

    return scaled
