"""Listing what looks like a backward pass, with the functions that may be its forward pass.

Nothing is run here.
"""

import ast
import dis
import inspect
import itertools
import re
from collections.abc import Iterator, Mapping
from functools import lru_cache
from textwrap import indent
from types import CodeType, FunctionType
from typing import Any, NamedTuple

from scratchnet.gradcheck.student.discovery import names
from scratchnet.gradcheck.student.discovery.names import says, subject

Namespace = dict[str, Any]
MOST_PARTNERS = 3  # forward passes, or losses, tried for one backward pass


class Candidate(NamedTuple):
    """A method goes by "self.NAME", and a function by its name in the namespace."""

    name: str
    owner: str  # the class, or ""
    backward: str
    forwards: list[str]  # best first; the backward pass itself if it may return its own loss
    losses: list[str]
    functions: Mapping[str, FunctionType]  # all that the names above can stand for
    flag: str = ""  # the argument that turns the forward pass into its derivative
    doubtful: bool = False  # only its name suggests that it works out a gradient


def survey(namespace: Namespace) -> list[Candidate]:
    """The candidates among the file's own functions and classes."""
    home, functions = namespace.get("__name__"), _own_functions(namespace)
    found = [c for c in of_functions(namespace) if functions[c.backward].__module__ == home]
    for name, cls in classes(namespace).items():
        if cls.__module__ == home and cls.__name__ == name:
            found += of_class(name, cls, functions)
    return found


def of_functions(namespace: Namespace) -> list[Candidate]:
    """The candidates among the functions that the student wrote, in this file or beside it."""
    return list(_candidates("", _own_functions(namespace)))


def _own_functions(namespace: Namespace) -> dict[str, FunctionType]:
    return {name: f for name, value in namespace.items() if (f := _function(value)) and is_own(f)}


def of_class(name: str, cls: type, functions: Mapping[str, FunctionType]) -> list[Candidate]:
    """The candidates among the methods of one class."""
    members = {k: v for base in reversed(cls.__mro__) for k, v in vars(base).items()}
    methods = {f"self.{k}": f for k, v in members.items() if (f := _function(v))}
    found = list(_candidates(name, {**functions, **methods}))
    alone = len(found) == 1
    return [c._replace(name=name if alone else name + c.backward[4:]) for c in found]


def classes(namespace: Namespace) -> dict[str, type]:
    """The classes that the student wrote, in this file or beside it."""
    return {
        name: value
        for name, value in namespace.items()
        if isinstance(value, type)
        and any((f := _function(v)) and is_own(f) for b in value.__mro__ for v in vars(b).values())
    }


def is_own(function: FunctionType | CodeType) -> bool:
    """Whether this is the student's code, and not that of a library or of Python."""
    code = function if isinstance(function, CodeType) else function.__code__
    return not code.co_filename.startswith(_LIBRARIES) and "-packages" not in code.co_filename


_LIBRARIES = (inspect.__file__.removesuffix("inspect.py"), __file__.split("gradcheck")[0], "<froz")


@lru_cache(1024)
def parameters(function: Any) -> list[inspect.Parameter]:
    """The arguments that a caller gives by name or position. A method's `self` is not one."""
    given = list(inspect.signature(function).parameters.values())
    given = given[bool(given) and given[0].name in ("self", "cls", "this") :]
    return [p for p in given if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)]


@lru_cache(1024)
def mentions(function: FunctionType) -> list[str]:
    """The names and the strings in a function's code."""
    found: list[Any] = []
    for code in _codes(function.__code__):
        found += [*code.co_names, *code.co_varnames]
        for constant in code.co_consts:
            found += (
                sorted(constant, key=str) if type(constant) in (tuple, frozenset) else [constant]
            )
    return list(dict.fromkeys(word for word in found if isinstance(word, str)))


@lru_cache(1024)
def calculates(function: FunctionType) -> bool:
    """Whether a function multiplies, as every backward pass does that does not just delegate."""
    steps = [step for code in _codes(function.__code__) for step in dis.get_instructions(code)]
    return any(
        step.argrepr in ("*", "@", "/", "*=", "/=") or step.argval in ("dot", "matmul", "multiply")
        for step in steps
        if not isinstance(step.argval, CodeType)
    )


@lru_cache(1024)
def is_blank(function: FunctionType) -> bool:
    """Whether a function does no arithmetic and calls nothing, like an unfilled starter."""
    try:
        nodes = list(ast.walk(ast.parse("if True:\n" + indent(inspect.getsource(function), " "))))
    except (OSError, SyntaxError):
        return False
    refuses = any(name.startswith("NotImplemented") for name in function.__code__.co_names)
    work = (ast.BinOp,) if refuses else (ast.BinOp, ast.AugAssign, ast.Call, ast.Compare)
    return not any(isinstance(node, work) for node in nodes)


@lru_cache(1024)
def attributes_read(function: FunctionType) -> list[str]:
    """The attributes of self that a method reads and does not set."""
    pairs = itertools.pairwise(dis.get_instructions(function))
    uses = [step for holder, step in pairs if holder.argval == "self" and "_ATTR" in step.opname]
    stored = {step.argval for step in uses if step.opname == "STORE_ATTR"}
    return list(dict.fromkeys(step.argval for step in uses if step.argval not in stored))


def _codes(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _codes(constant)


def _function(value: Any) -> FunctionType | None:
    value = value.__func__ if isinstance(value, staticmethod | classmethod) else value
    value = inspect.unwrap(value) if isinstance(value, FunctionType) else None
    return value if isinstance(value, FunctionType) else None  # IPython wraps the built-in open


def _short(callee: str) -> str:
    return callee.removeprefix("self.")


def _candidates(owner: str, functions: Mapping[str, FunctionType]) -> Iterator[Candidate]:
    scope = [k for k in functions if k.startswith("self.") == bool(owner)]
    usable = [k for k in functions if not says(_short(k), names.NOT_A_PASS)]
    kinds = {k: _kind(k, functions) if k in usable else "" for k in functions}
    passes = {_short(k) for k in functions if kinds[k] in ("backward", "both")}
    plain = [k for k in usable if kinds[k] in ("", "flag", "both", "maybe both")]
    for callee in scope:
        function, kind, short = functions[callee], kinds[callee], _short(callee)
        delegates = bool(set(function.__code__.co_names) & (passes - {short}))
        trains = any(names.role(p.name) in ("count", "rate") for p in parameters(function))
        if owner and kind == "training" and any(kinds[k] == "backward" for k in scope):
            continue
        if not kind or (delegates and kind != "backward" and (trains or kind == "training")):
            continue
        others = [k for k in plain if k != callee]
        losses = [k for k in others if says(_short(k), names.LOSS)]
        losses.sort(key=lambda k: (k not in scope, -len(subject(_short(k)) & subject(short))))
        forwards = _forwards(short, [k for k in others if k in scope], kind)
        forwards = {"both": [callee, *forwards], "flag": [callee], "maybe both": [callee]}.get(
            kind, forwards
        )
        if kind == "both" and says(short, names.LOSS):
            forwards = [callee]
        if kind == "training" or (kind == "backward" and not forwards):
            forwards.append(callee)
        name = re.sub(rf"(^|_)({names.BACKWARD})(?=_|$)", "", short).strip("_")
        flag = _flag(function) if kind == "flag" else ""
        doubtful = kind == "maybe both" or (
            kind == "slope" and not forwards and not calculates(function)
        )
        losses = losses[:MOST_PARTNERS]
        name = name or ("forward" if short == "backward" else short)
        yield Candidate(name, owner, callee, forwards, losses, functions, flag, doubtful)


def _kind(callee: str, functions: Mapping[str, FunctionType]) -> str:
    """ "backward", "slope", "both" (loss and gradients), "training", "flag", or "" for none."""
    function, short = functions[callee], _short(callee)
    code = function.__code__
    own = code.co_varnames[code.co_argcount :] + code.co_cellvars
    gradients = [name for name in own if re.match(r"d[A-Z_]|d[a-z]{1,3}\d*$|.*(grad|delta)", name)]
    has_loss = any(says(name, names.LOSS + "|j") for name in [short, *own])
    if says(short, names.BACKWARD):
        return "both" if says(short, names.FORWARD) else "backward"
    if _flag(function):
        return "flag"
    if says(short, "get") and not (calculates(function) or parameters(function)):
        return ""
    if says(short, names.SLOPE) or (short[0] == "d" and callee.replace("d", "", 1) in functions):
        return "both" if says(short, "and") or (has_loss and gradients) else "slope"
    if says(short, names.FORWARD):
        return ""
    if says(short, names.TRAIN):
        taught = any(names.role(word) in ("label", "rate") for word in mentions(function))
        return "training" if taught and calculates(function) else ""
    steps = [step.opname for step in dis.get_instructions(code)]
    several = ("BUILD_TUPLE", "RETURN_VALUE") in itertools.pairwise(steps)
    if has_loss and [name for name in gradients if name not in ("dim", "data", "diff", "dist")]:
        return "both" if several else "maybe both"
    return "maybe both" if several and says(short, names.LOSS) else ""


def _flag(function: FunctionType) -> str:
    flags = [p for p in parameters(function)[1:] if p.default is False]
    return next((p.name for p in flags if says(p.name, f"{names.SLOPE}|{names.BACKWARD}")), "")


def _forwards(backward: str, others: list[str], kind: str) -> list[str]:
    """Those with the same subject, then those with part of it, then any that predicts."""
    about = subject(backward) | ({names.snake(backward)[1:]} if backward[0] == "d" else set())
    ranked = []
    for callee in others:
        short = _short(callee)
        words, forward = subject(short), says(short, names.FORWARD)
        if words and words <= about:
            ranked.append((0, -len(words), not forward, callee))
        elif forward and not words:
            ranked.append((1, 0, False, callee))
        elif says(short, names.LOSS):
            ranked.append((2, 0, False, callee))
        elif forward or says(short, names.PREDICT):
            ranked.append((3, 0, not forward, callee))
    ranked.sort(key=lambda rank: rank[:3])
    if ranked and ranked[0][0] == 0 and kind != "training":
        ranked = [rank for rank in ranked if rank[:2] == ranked[0][:2]]
    return [rank[-1] for rank in ranked[:MOST_PARTNERS]]
