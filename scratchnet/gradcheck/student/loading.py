"""Running a student's file as it comes. This happens in the student's process.

Each top-level statement runs by itself. One that fails is noted and skipped, so it costs nothing
unless an answer needs it.
"""

import __future__

import ast
import builtins
import io
import linecache
import os
import sys
import threading
import time
import traceback
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, redirect_stdout, suppress
from dataclasses import replace
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any, NamedTuple

import numpy as np

from scratchnet.errors import InputError
from scratchnet.gradcheck.randomness import seed, seeded
from scratchnet.gradcheck.report import Finding
from scratchnet.gradcheck.student import older
from scratchnet.gradcheck.student.imports import Importer
from scratchnet.gradcheck.student.recording.hooks import HOOKS, Listener, Loop
from scratchnet.gradcheck.student.recording.rewriting import NAME, rewritten
from scratchnet.gradcheck.student.recording.tape import Tape
from scratchnet.gradcheck.student.shapes import about_shapes
from scratchnet.gradcheck.student.source import (
    Piece,
    is_python_2,
    names_in,
    parse,
    place,
    read_pieces,
)
from scratchnet.gradcheck.student.standins import Idle

# Seconds of CPU for the loops of one statement. Once a loop has been cut, what follows is taken to
# be more training or testing, and gets less.
FIRST_PATIENCE, LATER_PATIENCE = 1.5, 0.15

SUPPLIED = {"get_ipython": Idle(), "display": Idle(), NAME: HOOKS}
"""Built-in names of notebooks, and the one that rewritten code reports to."""


class Enough(BaseException):
    """Ends the top-level statement that is running. The next one runs as usual."""


class Failure(NamedTuple):
    """A top-level statement that could not run."""

    finding: Finding
    names: list[str]  # what it was to define
    statement: ast.stmt | None = None
    leaves_stale: bool = False  # a variable that it was to change goes on with its old value

    @property
    def is_a_definition(self) -> bool:
        return isinstance(self.statement, ast.FunctionDef | ast.ClassDef | None)


class Patience(Listener):
    """For a file of which only the definitions are wanted: ends loops that have had their time."""

    def __init__(self) -> None:
        self.running: list[Loop] = []
        self.cut = False
        self.deadline = 0.0

    def statement(self, node: ast.stmt | None) -> None:
        self.deadline = time.process_time() + (LATER_PATIENCE if self.cut else FIRST_PATIENCE)

    def enter(self, loop: Loop) -> None:
        loop.followed = True
        self.running.append(loop)

    def iteration(self, loop: Loop) -> None:
        if time.process_time() > self.deadline:
            for each in self.running:
                each.ended = True
            self.cut, self.deadline = True, time.process_time() + LATER_PATIENCE

    def leave(self, loop: Loop, error: BaseException | None) -> None:
        self.running.remove(loop)


class Statement(NamedTuple):
    node: ast.stmt
    code: CodeType
    condition: CodeType | None  # the test of the top-level `if` that it stands under


class Loader:
    """Holds a student's file, and can run it any number of times."""

    def __init__(self, path: Path, root: Path | None = None, args: Sequence[str] = ()) -> None:
        self.path, self.pieces = path, read_pieces(path)
        self.module = ModuleType("submission")
        self.modules: list[ModuleType] = []  # the file's own, and those of its project
        self.is_python_2 = False
        self.input: Callable[..., str] = input
        self.failures: list[Failure] = []
        self.trees: dict[str, ast.Module] = {}  # of every piece that has run, by label
        self.unreadable: list[tuple[Finding, str]] = []  # each syntax error, with its block
        self._unamended: dict[str, Any] = {}
        self._compiled: dict[Piece, tuple[list[Statement], list[Failure]]] = {}
        self._importer = Importer(path, root or path.parent, self.pieces, self._run_pieces)
        sys.meta_path.insert(0, self._importer)
        # These come last, so that a random.py beside the file shadows nothing.
        sys.path += [str(path.parent), str(root or path.parent)]
        # A program may look for its folder in the first entry, from which nothing is imported.
        sys.path.insert(0, first := f"{path.parent}{os.sep}")
        sys.path_importer_cache[first] = None
        sys.argv = [str(path), *args]
        older.supply_numpy()

    def follow_python_path(self) -> None:
        """Take the modules on PYTHONPATH for the student's own, unless pip has put them there."""
        folders = os.getenv("PYTHONPATH", "").split(os.pathsep)
        self._importer.own_paths = [f for f in folders if not any(Path(f).glob("*.dist-info"))]

    def close(self) -> None:
        """Take back what was put into NumPy and `sys.modules`, in a process that goes on."""
        older.withdraw_numpy()
        for name in self._importer.supplied:
            sys.modules.pop(name, None)

    def load(
        self, listener: Listener | None = None, as_main: bool = False, tape: Tape | None = None
    ) -> None:
        """Run the file into a new `module`. It draws the same random numbers every time."""
        self.module, self.failures = ModuleType("__main__" if as_main else "submission"), []
        self.module.__file__, self.module.__package__ = str(self.path), self._importer.package()
        sys.modules["submission"] = sys.modules[self.module.__name__] = self.module
        seed()
        quiet = warnings.catch_warnings(action="ignore")
        heard = HOOKS.heard_by(listener or Patience(), tape)
        with heard, quiet, np.errstate(all="ignore"), _awake():
            self._run_pieces(self.pieces, self.module)

    def amend(self, code: str) -> None:
        """Run `code` as one more cell. The names that an earlier one bound are put back first."""
        namespace = vars(self.module)
        self._unamended = self._unamended or dict(namespace)
        namespace.clear()
        namespace.update(self._unamended)
        with HOOKS.heard_by(Patience(), None), np.errstate(all="ignore"), _awake():
            self._run_pieces([Piece("the amended file", None, code)], self.module)

    @contextmanager
    def aside(self) -> Iterator[None]:
        """A load in this block runs the neighbouring files anew too, and is forgotten after it."""
        module, failures, modules = self.module, self.failures, self.modules
        names = {each.__name__ for each in modules} | {"submission"}
        imported = {name: sys.modules.pop(name) for name in names & sys.modules.keys()}
        self.modules = []
        try:
            with seeded(), redirect_stdout(io.StringIO()):
                yield
        finally:
            self.module, self.failures, self.modules = module, failures, modules
            sys.modules.update(imported)

    def statements_from(self, first: ast.stmt | None) -> list[ast.stmt]:
        """The file's own top-level statements from `first` on, or all of them."""
        compiled = (self._compile(piece)[0] for piece in self.pieces)
        nodes = [statement.node for statements in compiled for statement in statements]
        return nodes[nodes.index(first) :] if first in nodes else nodes

    def why_undefined(self, name: str) -> Finding | None:
        """The failure of the last statement that was to define `name`, if there is one."""
        return next((f.finding for f in reversed(self.failures) if name in f.names), None)

    def explain(self, error: BaseException) -> Finding:
        """What went wrong, and at which of the student's own lines."""
        frames = traceback.extract_tb(error.__traceback__)
        what = f"{type(error).__name__}: {error}".removesuffix(": ")
        if isinstance(error, NameError) and (cause := self.why_undefined(error.name or "")):
            first = cause.message.partition(" That is why ")[0].rstrip(".")
            return replace(cause, message=f"{first}. That is why {error.name} is not defined.")
        if isinstance(error, SyntaxError) and error.filename:
            frames.append(traceback.FrameSummary(error.filename, error.lineno, "<module>"))
            what = f"{type(error).__name__}: {error.msg}"
        elif isinstance(error, SystemExit) and self.module.__name__ == "__main__":
            what = "The code calls exit() here. --verbose shows what it printed."
        elif isinstance(error, SystemExit):
            what = 'The code calls exit(). Move it under: if __name__ == "__main__":'
        elif isinstance(error, EOFError) and "reading a line" in str(error):
            what = "The code waits for input(), but nobody is there to type. Remove it."
        elif isinstance(error, MemoryError):
            what = f"The code ran out of memory. {error}"
        elif isinstance(error, InputError):
            what = str(error)
        elif shapes := about_shapes(error, self.trees):
            what = shapes
        kind = "missing" if isinstance(error, NotImplementedError) else "error"
        found = self.locate(what.strip()[:1000], frames)
        return replace(found, kind=kind, exception=type(error).__name__)

    def locate(self, what: str, frames: Sequence[traceback.FrameSummary]) -> Finding:
        """An error that says `what`, at the innermost of the frames that is the student's."""
        for frame in reversed(frames):
            if frame.filename in self.trees:
                return Finding("error", what, **place(frame.filename, frame.lineno or 1))
        return Finding("error", what)

    def _run_pieces(self, pieces: list[Piece], module: ModuleType) -> None:
        namespace = vars(module)
        self.modules.append(module)
        self.is_python_2 |= any(map(is_python_2, pieces))
        supplied = older.built_ins(self.is_python_2) | SUPPLIED
        supplied["input"] = supplied["raw_input"] = lambda *prompt: self.input(*prompt)
        namespace["__builtins__"] = vars(builtins) | supplied
        self._import_early(pieces, namespace)
        for piece in pieces:
            statements, unreadable = self._compile(piece)
            self.failures += unreadable
            taken: dict[CodeType, bool] = {}
            for node, code, condition in statements:
                listener = HOOKS.listener if module is self.module else None
                if listener and listener.skips(node):
                    continue
                if listener:
                    listener.statement(node)
                try:
                    if condition and condition not in taken:
                        taken[condition] = False
                        taken[condition] = bool(eval(condition, namespace))
                    if not condition or taken[condition]:
                        exec(code, namespace)
                except Enough:
                    continue
                except (Exception, SystemExit) as error:
                    is_stale = _changes_a_value(node, namespace)
                    failure = Failure(self.explain(error), names_bound(node), node, is_stale)
                    self.failures.append(failure)

    def _import_early(self, pieces: list[Piece], namespace: dict[str, Any]) -> None:
        """A notebook's author may have run a later cell's `import pandas as pd` first."""
        used: set[str] = set()
        for piece in pieces if len(pieces) > 1 else ():
            for node, code, _ in self._compile(piece)[0]:
                if isinstance(node, ast.Import) and used.intersection(names_bound(node)):
                    with suppress(Exception):
                        exec(code, namespace)
                if not isinstance(node, ast.FunctionDef | ast.ClassDef):
                    used.update(part.id for part in ast.walk(node) if isinstance(part, ast.Name))
                used.difference_update(names_bound(node))

    def _compile(self, piece: Piece) -> tuple[list[Statement], list[Failure]]:
        if piece not in self._compiled:
            label = piece.label
            if label in self.trees:  # two neighbours of one name, such as __init__.py
                label = f"{len(self.trees)}/{label}"
            linecache.cache[label] = (0, None, piece.code.splitlines(keepends=True), label)
            self.trees[label], unreadable = parse(piece)
            failures = []
            for error, text in unreadable:
                error.filename = label
                failures.append(Failure(self.explain(error), names_in(text)))
                self.unreadable.append((failures[-1].finding, text))
            self._compiled[piece] = list(_statements(self.trees[label], label)), failures
        return self._compiled[piece]


@contextmanager
def _awake() -> Iterator[None]:
    """While the file loads, time.sleep returns at once in this thread."""
    sleep, loading = time.sleep, {threading.get_ident()}
    time.sleep = lambda seconds: None if threading.get_ident() in loading else sleep(seconds)
    try:
        yield
    finally:
        time.sleep = sleep
        loading.clear()


def _statements(tree: ast.Module, label: str) -> Iterator[Statement]:
    """Each top-level statement, rewritten. Those under `if __name__ == ...` count as top-level."""
    flags = __future__.annotations.compiler_flag  # they are lazy, as from Python 3.14 on
    for node in tree.body:
        condition, body = None, [node]
        if isinstance(node, ast.If) and not node.orelse:
            condition, body = compile(ast.Expression(node.test), label, "eval"), node.body
        if isinstance(node, ast.Import):  # import pandas, numpy: one must not cost the other
            body = [ast.copy_location(ast.Import([alias]), node) for alias in node.names]
        for part in body:
            code = compile(rewritten(part, tree, label), label, "exec", flags, dont_inherit=True)
            if isinstance(part, ast.ImportFrom) and part.module == "__future__":
                flags |= code.co_flags
            yield Statement(part, code, condition)


def _changes_a_value(statement: ast.stmt, namespace: dict[str, Any]) -> bool:
    """As x = f(x), x[0] = 1 and x.dropna(inplace=True) do."""
    if isinstance(statement, ast.Assign | ast.AugAssign):
        names = names_bound(statement)
        return not names or any(name in namespace for name in names)
    return isinstance(statement, ast.Expr) and "inplace=True" in ast.unparse(statement)


def names_bound(statement: ast.AST) -> list[str]:
    if isinstance(statement, ast.FunctionDef | ast.ClassDef):
        return [statement.name]
    if isinstance(statement, ast.alias):
        return [(statement.asname or statement.name).partition(".")[0]]
    if isinstance(statement, ast.Name) and isinstance(statement.ctx, ast.Store):
        return [statement.id]
    return [name for part in ast.iter_child_nodes(statement) for name in names_bound(part)]
