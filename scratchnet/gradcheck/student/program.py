"""A student's file, loaded and ready to answer the checker. This runs in the student's process."""

import importlib
import inspect
import io
import traceback
from copy import deepcopy
from dataclasses import asdict
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np

from scratchnet.backend import get_backend, to_backend
from scratchnet.errors import InputError
from scratchnet.gradcheck.pair import Function, Pair
from scratchnet.gradcheck.report import Finding
from scratchnet.gradcheck.student.loading import Loader
from scratchnet.gradcheck.student.problem import Complaint, call_directly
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


class Program:
    """Each public method is a request that the checker can make."""

    def __init__(self) -> None:
        self.loader: Loader | None = None
        self.module = ModuleType("submission")
        self.kept: list[Any] = []
        self.pair: Pair | None = None

    def serve(self, method: Function, args: list[Any]) -> tuple[str, Any]:
        """("ok", the result), or else a verdict and what went wrong."""
        try:
            return "ok", method(*args)
        except (Exception, SystemExit) as error:
            finding = self.explain(error)
            return finding.kind, asdict(finding)

    def load(self, file: str, root: str = "") -> dict[str, Any]:
        """Run the file, and describe the functions that it leaves behind."""
        self.loader = Loader(Path(file), Path(root) if root else None)
        self.loader.load()
        self.module = self.loader.module
        functions = {
            name: {"parameters": parameters_of(value), "borrowed": _in_library(value)}
            for name, value in vars(self.module).items()
            if callable(value)
        }
        constants = {
            name: [value] if isinstance(value, str) else list(value)
            for name, value in vars(self.module).items()
            if name.endswith("CONSTANTS") and isinstance(value, str | list | tuple | set)
        }
        failures = [[asdict(finding), names] for finding, names in self.loader.failures]
        return {"functions": functions, "constants": constants, "failures": failures[:100]}

    def call(self, name: str, args: list[Any], cache: bool) -> Any:
        """Call a function. With `cache`, the last of its results stays here."""
        with np.errstate(all="ignore"):
            result = getattr(self.module, name)(*_on_the_backend(args))
        if not cache:
            return result
        if not isinstance(result, tuple) or len(result) < 2:
            raise InputError(f"Expected {name} to return (output, cache).")
        return *result[:-1], self.keep(result[-1])

    def example(self, name: str, seed: int) -> Handle:
        """Call the student's example function. The arguments stay here."""
        function = getattr(self.module, name)
        np.random.seed(seed)  # noqa: NPY002
        return self.keep(function(*[np.random.default_rng(seed)][: len(parameters_of(function))]))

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
                results = call(getattr(self.module, name), *given)
        except Complaint as complaint:
            return None, False, str(complaint)
        return results, distance(given, args) > CLOSE, ""

    def open_pair(self, forward: str, backward: str | None, args: Any, constants: Any) -> None:
        """Choose the pair that `ask_pair` is about. Its backward pass need not exist yet."""
        back = _taking_dy(getattr(self.module, backward, _unwritten)) if backward else None
        self.pair = Pair(getattr(self.module, forward), back, _on_the_backend(args), constants)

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
        return self.loader.explain(error) if self.loader else Finding("error", str(error))

    def locate(self, frames: list[traceback.FrameSummary]) -> Finding:
        """The innermost of the frames that is the student's."""
        return self.loader.locate("", frames) if self.loader else Finding("error", "")


def _on_the_backend(value: Any) -> Any:
    """Host arrays, also inside lists, tuples and dicts, go where `--backend` says."""
    if get_backend() == "numpy":
        return value
    if type(value) in (list, tuple):
        return type(value)(map(_on_the_backend, value))
    if type(value) is dict:
        return {key: _on_the_backend(item) for key, item in value.items()}
    return to_backend(value) if isinstance(value, np.ndarray) else value


def parameters_of(function: Function) -> list[tuple[str, bool]]:
    """The name of each positional parameter, and whether it is required."""
    try:
        parameters = inspect.signature(function).parameters.values()
    except (TypeError, ValueError):
        return []
    return [
        ("*" if p.kind == p.VAR_POSITIONAL else p.name, p.default is p.empty)
        for p in parameters
        if p.kind not in (p.KEYWORD_ONLY, p.VAR_KEYWORD)
    ]


def _in_library(function: Any) -> bool:
    return str(getattr(function, "__module__", "")).startswith("scratchnet.")


def _unwritten(dy: Any, cache: Any) -> Any:
    raise NotImplementedError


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
