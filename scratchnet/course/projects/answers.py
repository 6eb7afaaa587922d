"""A student's answers, loaded into this process and joined to each other.

A starter imports the library's version of each earlier piece. Here those imports are given the
student's own version, so that the network is theirs all the way down.
"""

import builtins
import functools
import os
import sys
import time
import traceback
from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import ExitStack, redirect_stdout
from types import ModuleType
from typing import Any, Self

from scratchnet import ops
from scratchnet.course import given
from scratchnet.course.catalogue import Exercise
from scratchnet.course.workspace import Workspace
from scratchnet.errors import InputError
from scratchnet.gradcheck.student.source import read_pieces

LIBRARY = ops, ops.boolean, given


class Answers:
    """Inside `with`, each function of the exercises is an attribute: `answers.dense_forward`."""

    def __init__(self, workspace: Workspace, exercises: Sequence[Exercise]) -> None:
        self._paths = {exercise: workspace.path(exercise) for exercise in exercises}
        self._functions: dict[str, Callable[..., Any]] = {}
        self._seconds: dict[str, float] = defaultdict(float)
        self._inside = ""  # the function that is running

    def __getattr__(self, name: str) -> Callable[..., Any]:
        if name not in self._functions:
            raise AttributeError(name)
        return self._functions[name]

    def __enter__(self) -> Self:
        with ExitStack() as stack:
            stack.push(self._explain)
            # A print left over from debugging would run thousands of times.
            nowhere = stack.enter_context(open(os.devnull, "w", encoding="utf-8"))
            stack.enter_context(redirect_stdout(nowhere))
            stack.callback(setattr, sys, "breakpointhook", sys.breakpointhook)
            sys.breakpointhook = lambda *args, **options: None  # and a debugger would wait unseen
            for exercise, path in self._paths.items():
                sys.path.append(str(path.parent))
                stack.callback(sys.path.remove, str(path.parent))
                self._load(exercise)
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *details: Any) -> None:
        self._stack.__exit__(*details)

    def slowest(self) -> str:
        """The function that has taken the most time, apart from that in the ones that it calls."""
        return max(self._functions, key=lambda name: self._seconds[name])

    def _load(self, exercise: Exercise) -> None:
        path, earlier = self._paths[exercise], dict(self._functions)

        def substituting_import(name: str, *args: Any, **options: Any) -> Any:
            return _substitute(builtins.__import__(name, *args, **options), earlier)

        module = sys.modules[f"your_{exercise.name}"] = ModuleType(f"your_{exercise.name}")
        namespace, module.__file__ = vars(module), str(path)
        namespace["__builtins__"] = vars(builtins) | {"__import__": substituting_import}
        exec(compile(read_pieces(path)[0].code, path, "exec", dont_inherit=True), namespace)
        for stage in exercise.stages:
            for name in stage.functions:
                if name not in self._functions:  # cwnl.py only imports its forward pass
                    self._functions[name] = self._timed(name, namespace[name])

    def _timed(self, name: str, function: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(function)
        def timed(*args: Any, **options: Any) -> Any:
            caller, self._inside, start = self._inside, name, time.perf_counter()
            result = function(*args, **options)
            seconds, self._inside = time.perf_counter() - start, caller
            self._seconds[name] += seconds
            self._seconds[caller] -= seconds
            return result

        return timed

    def _explain(self, _: Any, error: BaseException | None, trace: Any) -> None:
        """Turn an error in the student's code into a message that points at their line."""
        files = {str(path): exercise.file for exercise, path in self._paths.items()}
        frames = [frame for frame in traceback.extract_tb(trace) if frame.filename in files]
        if frames and isinstance(error, Exception | SystemExit):
            where = f"{files[frames[-1].filename]}, line {frames[-1].lineno}"
            raise InputError(
                f"Training stopped at {where}: {type(error).__name__}: {error}\n"
                f"    {frames[-1].line}\n"
                "Training uses larger arrays than the check does, in float32, and your own earlier"
                " functions and their caches in the place of the imported ones."
            ) from error


class _Module:
    """One of the library's modules, seen with the student's functions in it."""

    def __init__(self, module: ModuleType, functions: dict[str, Any]) -> None:
        self._module, self._functions = module, functions

    def __getattr__(self, name: str) -> Any:
        value = getattr(self._module, name)
        if name in self._functions and any(value is getattr(m, name, None) for m in LIBRARY):
            return self._functions[name]
        return _substitute(value, self._functions)

    @property
    def __all__(self) -> list[str]:
        public = [name for name in vars(self._module) if not name.startswith("_")]
        return getattr(self._module, "__all__", public)


def _substitute(value: Any, functions: dict[str, Any]) -> Any:
    ours = isinstance(value, ModuleType) and value.__name__.partition(".")[0] == "scratchnet"
    return _Module(value, functions) if ours else value
