"""What students are shown of one exercise's function or class, and what is kept from them."""

import ast
import builtins
import textwrap
from collections.abc import Collection, Iterable
from typing import NamedTuple

from scratchnet.errors import InputError

Definition = ast.FunctionDef | ast.ClassDef
UNWRITTEN = "raise NotImplementedError"
SET_UP = ("__init__", "__post_init__")  # they fix the names of the parameters, so they are given


class Outline(NamedTuple):
    text: str
    shown: list[ast.AST]  # the parts whose names must exist in the starter
    hidden: list[ast.AST]


def function_outline(node: ast.FunctionDef, source: str) -> Outline:
    """The signature and the docstring."""
    text = f"{_heading(node, source)}\n{_inner_indent(node)}{UNWRITTEN}"
    shown = [node.args, *node.decorator_list, *filter(None, [node.returns])]
    return Outline(text, shown, [node])


def class_outline(
    node: ast.ClassDef, source: str, checked: Collection[str], given: Collection[str]
) -> Outline:
    """The `checked` methods are to be written, with the public ones that they call.

    Any other method must be harmless, or be listed in `given` as "Class.method".
    """
    methods = {member.name: member for member in node.body if isinstance(member, ast.FunctionDef)}
    listed = [name for name in methods if f"{node.name}.{name}" in given and name not in checked]
    asked = _reached(checked, methods) - {*listed, *SET_UP}
    set_up = _reached(SET_UP, methods) - asked
    parts, hidden = list[str](), list[ast.AST]()
    shown: list[ast.AST] = [*node.bases, *node.decorator_list]
    for member in node.body[ast.get_docstring(node) is not None :]:
        name = getattr(member, "name", "")
        if isinstance(member, ast.FunctionDef) and name in asked:
            outline = function_outline(member, source)
            hidden += outline.hidden
            if name in checked or not name.startswith("_") or name in _reached(SET_UP, methods):
                parts.append(outline.text)
                shown += outline.shown
        elif name in listed or name in set_up or not computes(member):
            parts.append(_inner_indent(node) + as_written(member, source))
            shown.append(member)
        elif not name.startswith("_"):
            what = f"{node.name}.{name}" if name else f"Line {member.lineno}, in {node.name},"
            advice = f', or give it to the students with GIVEN = ["{what}"]' if name else ""
            raise InputError(f"{what} would not be graded. Remove it{advice}.")
    gap = "\n\n" if ast.get_docstring(node) else "\n"
    body = "\n\n".join(parts or [f"{_inner_indent(node)}pass"])
    return Outline(_heading(node, source) + gap + body, shown, hidden)


def computes(node: ast.AST) -> bool:
    """Whether there may be mathematics in it. A method that only passes things on has none."""

    def is_plumbing(call: ast.Call) -> bool:
        name = ast.unparse(call.func)
        zeroes = name.endswith(("zeros", "zeros_like", ".fill"))
        return zeroes or hasattr(builtins, name) or name.rpartition(".")[0] in ("self", "super()")

    return any(
        isinstance(part, ast.BinOp | ast.AugAssign | ast.Lambda)
        or (isinstance(part, ast.Call) and not is_plumbing(part))
        for part in ast.walk(node)
    )


def as_written(node: ast.stmt, source: str) -> str:
    """A statement's text from its first letter on, without a comment that follows it."""
    indent = " " * node.col_offset
    above = [f"@{ast.unparse(d)}\n{indent}" for d in getattr(node, "decorator_list", [])]
    return "".join(above) + (ast.get_source_segment(source, node) or ast.unparse(node))


def _heading(node: Definition, source: str) -> str:
    stub = ast.unparse(type(node)(**{**vars(node), "body": [ast.Pass()]}))
    text = textwrap.indent(stub.removesuffix("\n    pass"), " " * node.col_offset)
    if ast.get_docstring(node) is None:
        return text
    return f"{text}\n{_inner_indent(node)}{as_written(node.body[0], source)}"


def _inner_indent(node: Definition) -> str:
    first = node.body[0]
    return " " * (first.col_offset if first.lineno > node.lineno else node.col_offset + 4)


def _reached(start: Iterable[str], methods: dict[str, ast.FunctionDef]) -> set[str]:
    """These methods, and all that they call."""
    names = [name for name in start if name in methods]
    for name in names:  # the list grows as it is read
        used = {part.attr for part in ast.walk(methods[name]) if isinstance(part, ast.Attribute)}
        names += used.intersection(methods).difference(names)
    return set(names)
