"""Rewriting a student's code so that it tells a listener about its values and its loops.

    dz = dy * (1 - y**2)      becomes, in effect,      dz = listener.value(7, dy * (1 - y**2))

Each such place is a `Site`. With no listener the code computes what it did before. A listener can
look at a value, nudge it, or have another expression evaluated in its place. Nothing here knows
any derivative.
"""

import ast
import copy
import operator
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from types import CodeType, FrameType
from typing import Any, NamedTuple

import numpy as np

NAME = "__trace__"
_PURE_CALLS = {"str", "len", "int", "range", "format"}  # safe to evaluate a second time
_PLUMBING = {*_PURE_CALLS, "dot", "sum", "mean", "array", "zeros", "zeros_like", "reshape", "float"}


class Site(NamedTuple):
    """A place in the source. `node` and `statement` belong to the untouched syntax tree."""

    label: str
    node: ast.expr | ast.stmt
    statement: ast.stmt
    scope: ast.AST  # the function that it is in, or the module
    owner: ast.AST  # the class that it is in, or the module
    inner: bool  # it is the argument in tanh(x @ w), whose gradient a backward pass often names

    @property
    def name(self) -> str:
        """What the student calls the value, or "" if it is given no name."""
        statement = self.statement
        target = statement.targets[0] if isinstance(statement, ast.Assign) else None
        target = getattr(statement, "target", target)
        values = getattr(getattr(statement, "value", None), "elts", [])
        if isinstance(target, ast.Tuple) and self.node in values[: len(target.elts)]:
            target = target.elts[values.index(self.node)]
        return ast.unparse(target) if target and not self.inner else ""


class Listener:
    """Hears what traced code does. This one does nothing about it."""

    def statement(self, namespace: dict[str, Any]) -> None:
        """A top-level statement of the student's own file is about to run."""

    def value(self, site: int, value: Any) -> Any:
        """An expression has been evaluated. The code goes on with what this returns."""
        return value

    def written(self, site: int, target: Any) -> None:
        """`target` has been changed in place."""

    def subtraction(self, site: int, left: Any, right: Any) -> None:
        """left - right has been computed. Nearly every training step compares with a target so."""

    def loop(self, site: int, iteration: int, frame: FrameType) -> bool:
        """An iteration, counted from 0, is about to begin. True breaks the loop."""
        return False

    def loop_end(self, site: int) -> None:
        """A loop has been left, in whatever way."""

    def call(self, frame: FrameType) -> None:
        """A function has been entered."""


class Tracer:
    """What rewritten code calls. There is one, in `builtins`, since code runs in many modules."""

    def __init__(self) -> None:
        self.sites: list[Site] = []
        self.listener: Listener | None = None
        self.edited = -1  # the site at which `replacement` is evaluated instead
        self.replacement: CodeType | None = None
        self._iterations: dict[tuple[int, int], int] = {}
        self._before: Any = None

    @contextmanager
    def heard_by(self, listener: Listener | None) -> Iterator[None]:
        earlier = self.listener, self._iterations
        self.listener, self._iterations = listener, {}
        try:
            yield
        finally:
            self.listener, self._iterations = earlier

    def replace(self, site: int = -1, expression: str = "None") -> None:
        """From now on, evaluate `expression` at this site in place of what is written there."""
        self.edited, self.replacement = site, compile(expression, "<edit>", "eval")

    def edit(self) -> Any:
        frame, self.edited, site = sys._getframe(1), -1, self.edited
        assert self.replacement
        try:
            return eval(self.replacement, {"np": np, **frame.f_globals, **frame.f_locals})
        finally:
            self.edited = site

    def value(self, site: int, value: Any) -> Any:
        return value if self.listener is None else self.listener.value(site, value)

    def minus(self, site: int, left: Any, right: Any, subtract: Any = operator.sub) -> Any:
        if self.listener is not None:
            self.listener.subtraction(site, left, right)
        return subtract(left, right)

    def is_array(self, value: Any) -> bool:
        return isinstance(value, np.ndarray)

    def before(self, target: Any) -> None:
        self._before = copy.copy(target) if isinstance(target, np.ndarray | float) else None

    def written(self, site: int, target: Any, subtracted: bool) -> None:
        assert self.listener
        if subtracted and self._before is not None and np.shape(self._before) == np.shape(target):
            self.listener.subtraction(site, self._before, self._before - target)
        self.listener.written(site, target)

    def loop(self, site: int) -> bool:
        assert self.listener
        frame = sys._getframe(1)
        iteration = self._iterations.get((site, id(frame)), 0)
        self._iterations[site, id(frame)] = iteration + 1
        return self.listener.loop(site, iteration, frame)

    def loop_end(self, site: int) -> None:
        assert self.listener
        self._iterations.pop((site, id(sys._getframe(1))), None)
        self.listener.loop_end(site)

    def call(self) -> None:
        assert self.listener
        self.listener.call(sys._getframe(1))


TRACER = Tracer()


def traced(statement: ast.stmt, module: ast.Module, label: str) -> ast.Module:
    """A copy of a top-level statement that reports to `TRACER`, with every line where it was."""
    twin = copy.deepcopy(statement)
    originals = dict(zip(ast.walk(twin), ast.walk(statement), strict=True))
    rewritten = _Rewriter(label, originals, module).visit(ast.Module([twin], []))
    return ast.fix_missing_locations(rewritten)


def is_traced(code: CodeType) -> bool:
    return NAME in code.co_names


class _Rewriter(ast.NodeTransformer):
    def __init__(self, label: str, originals: dict[Any, Any], module: ast.Module) -> None:
        self.label, self.originals = label, originals
        self.scope: ast.AST = module
        self.owner: ast.AST = module
        self.statement: Any = None

    def site(self, node: ast.AST, inner: bool = False) -> int:
        place = self.originals[node], self.statement, self.scope, self.owner, inner
        TRACER.sites.append(Site(self.label, *place))
        return len(TRACER.sites) - 1

    def visit(self, node: Any) -> Any:
        outer = self.statement, self.scope, self.owner
        if isinstance(node, ast.stmt):
            self.statement = self.originals[node]
        if isinstance(node, ast.FunctionDef):
            self.scope = self.statement
        if isinstance(node, ast.ClassDef):
            self.owner = self.statement
        try:
            return super().visit(node)
        finally:
            self.statement, self.scope, self.owner = outer

    def watched(self, node: Any, loose: bool = False) -> Any:
        """`node`, reporting its value, or the values of its parts if it only gathers them.

        A `loose` call is a statement such as print(...) or grads.append(...).
        """
        if isinstance(node, ast.Tuple | ast.List):
            if all(isinstance(part, ast.Constant | ast.UnaryOp) for part in node.elts):
                return node
            node.elts = [self.watched(part, loose) for part in node.elts]
        elif isinstance(node, ast.Dict | ast.JoinedStr):
            node.values = [self.watched(part, loose) for part in node.values]
        elif isinstance(node, ast.Starred | ast.FormattedValue | ast.keyword | ast.DictComp):
            node.value = self.watched(node.value, loose)
        elif isinstance(node, ast.ListComp | ast.GeneratorExp):
            node.elt = self.watched(node.elt, loose)
        elif isinstance(node, ast.Constant) and not isinstance(node.value, int | float):
            pass
        else:
            site, inner = self.site(node), node
            if loose and isinstance(node, ast.Call):
                node.args = [self.watched(part, True) for part in node.args]
                node.keywords = [self.watched(part, True) for part in node.keywords]
            elif loose and isinstance(node, ast.BinOp) and isinstance(node.op, ast.Mod):
                node.right = self.watched(node.right, True)
            elif loose and isinstance(node, ast.Constant):
                return node
            else:
                inner = self.visit(node)
            template = f"{NAME}.value({site}, {NAME}.edit() if {NAME}.edited == {site} else A)"
            return _filled(template, node, A=inner)[0].value
        return node

    def visit_Assign(self, node: Any) -> Any:
        if node.value is None:
            return node
        node.value = self.watched(node.value)
        target = node.targets[0] if isinstance(node, ast.Assign) else node.target
        augmented = isinstance(node, ast.AugAssign)
        if not (augmented or isinstance(target, ast.Subscript)):
            return node
        whole = _whole_array(target)
        if whole is None:
            return node
        subtracts = augmented and isinstance(node.op, ast.Sub)
        before = _filled(f"if {NAME}.listener: {NAME}.before({whole})", node) if subtracts else []
        after = f"if {NAME}.listener: {NAME}.written({self.site(node)}, {whole}, {subtracts})"
        return [*before, node, *_filled(after, node)]

    visit_AugAssign = visit_AnnAssign = visit_Assign

    def visit_Return(self, node: ast.Return) -> ast.Return:
        node.value = node.value and self.watched(node.value)
        return node

    def visit_Expr(self, node: ast.Expr) -> ast.AST:
        if not isinstance(node.value, ast.Constant):
            node.value = self.watched(node.value, loose=True)
        return node

    def visit_Lambda(self, node: ast.Lambda) -> ast.Lambda:
        node.body = self.watched(node.body)
        return node

    def visit_BinOp(self, node: ast.BinOp) -> Any:
        self.generic_visit(node)
        if not isinstance(node.op, ast.Sub) or isinstance(node.left, ast.Constant):
            return node
        template = f"{NAME}.minus({self.site(node)}, A, B)"
        return _filled(template, node, A=node.left, B=node.right)[0].value

    def visit_Call(self, node: ast.Call) -> Any:
        name = getattr(node.func, "attr", getattr(node.func, "id", ""))
        sole = node.args[0] if len(node.args) == 1 and not node.keywords else None
        inner = (
            isinstance(sole, ast.BinOp | ast.UnaryOp | ast.Subscript | ast.Call)
            and name not in _PLUMBING
        )
        site = self.site(node.args[0], inner=True) if inner else None
        self.generic_visit(node)
        if site is not None:
            node.args[0] = _filled(f"{NAME}.value({site}, A)", node, A=node.args[0])[0].value
        if name != "subtract" or len(node.args) != 2 or node.keywords:
            return node
        template = f"{NAME}.minus({self.site(node)}, A, B, F)"
        return _filled(template, node, A=node.args[0], B=node.args[1], F=node.func)[0].value

    def visit_For(self, node: Any) -> Any:
        site = self.site(node)
        self.generic_visit(node)
        node.body[:0] = _filled(f"if {NAME}.listener and {NAME}.loop({site}): break", node)
        (guard,) = _filled(
            f"try: pass\nfinally:\n if {NAME}.listener: {NAME}.loop_end({site})", node
        )
        guard.body = [node]
        return guard

    visit_While = visit_For

    def visit_FunctionDef(self, node: ast.FunctionDef) -> ast.AST:
        self.generic_visit(node)
        at = int(ast.get_docstring(node, clean=False) is not None)
        node.body[at:at] = _filled(f"if {NAME}.listener: {NAME}.call()", node.body[0])
        return node


def _whole_array(target: ast.expr) -> str | None:
    """Code for the array that an assignment writes into: dx for dx[i], but grads["w"] itself."""
    calls = (node.func for node in ast.walk(target) if isinstance(node, ast.Call))
    pure = all(getattr(f, "id", getattr(f, "attr", "")) in _PURE_CALLS for f in calls)
    text = ast.unparse(target)
    if not isinstance(target, ast.Subscript):
        return text if pure else None
    if any(isinstance(node, ast.Call) for node in ast.walk(target.value)) and not pure:
        return None
    holder = ast.unparse(target.value)
    return f"({holder} if {NAME}.is_array({holder}) else {text if pure else None})"


def _filled(template: str, place: ast.AST, **parts: ast.expr) -> list[Any]:
    """The statements of `template`, at the position of `place`, with `parts` put in by name."""
    return [_Filler(place, parts).visit(statement) for statement in ast.parse(template).body]


class _Filler(ast.NodeTransformer):
    def __init__(self, place: ast.AST, parts: dict[str, ast.expr]) -> None:
        self.place, self.parts = place, parts

    def visit(self, node: ast.AST) -> ast.AST:
        if isinstance(node, ast.Name) and node.id in self.parts:
            return self.parts[node.id]
        return self.generic_visit(ast.copy_location(node, self.place))
