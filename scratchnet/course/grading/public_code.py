"""Noticing answers that are, statement for statement, the library's or the course's solution."""

import ast
import functools
from collections.abc import Collection, Iterator
from contextlib import suppress
from pathlib import Path

import scratchnet
from scratchnet.course.catalogue import EXERCISES
from scratchnet.errors import InputError
from scratchnet.gradcheck.student.source import Piece, parse, read_pieces

# Honest answers to short exercises do coincide. This many names, numbers and operations in one
# answer is about three lines' worth; the second is for all of a student's answers together.
SUSPICIOUS_SIZE = 20
SUSPICIOUS_TOTAL = 100


def bodies(path: Path, names: Collection[str] | None = None) -> dict[str, int]:
    """The size of each function in a file, under its code without comments, layout or docstring.

    With `names`, only those top-level functions and classes count.
    """
    with suppress(InputError, RecursionError):
        return _bodies(read_pieces(path), names)
    return {}


def starter_bodies(name: str) -> dict[str, int]:
    """The same for the starter of one of the course's exercises."""
    return _bodies([Piece(name, None, EXERCISES[name].starter)])


def copied_size(found: dict[str, int]) -> int:
    """How much of these functions is public."""
    return sum(size for body, size in found.items() if body in _public())


def copy_notes(sizes: dict[str, int]) -> list[str]:
    """The reasons for review, given `copied_size` for each of a student's answers."""
    least = 1 if sum(sizes.values()) >= SUSPICIOUS_TOTAL else SUSPICIOUS_SIZE
    names = [name for name, size in sizes.items() if size >= least]
    sentence = "a function is the same as the course's solution or the library's, which are public."
    return [f"{', '.join(names)}: {sentence}"] if names else []


@functools.cache
def _public() -> frozenset[str]:
    root = Path(scratchnet.__file__).parent
    files = [
        path for part in ("ops", "fast", "layers", "optim") for path in root.glob(f"{part}/*.py")
    ]
    texts = [path.read_text("utf-8") for path in files] + [e.solution for e in EXERCISES.values()]
    given = {body for name in EXERCISES for body in starter_bodies(name)}
    return frozenset(_bodies([Piece("", None, text) for text in texts]).keys() - given)


def _bodies(pieces: list[Piece], names: Collection[str] | None = None) -> dict[str, int]:
    found = {}
    for function in (f for piece in pieces for f in _functions(parse(piece)[0], names)):
        code = ast.Module(function.body[ast.get_docstring(function) is not None :], [])
        found[ast.dump(code)] = sum(isinstance(node, ast.expr) for node in ast.walk(code))
    return found


def _functions(tree: ast.Module, names: Collection[str] | None) -> Iterator[ast.FunctionDef]:
    for node in tree.body:
        if isinstance(node, ast.FunctionDef | ast.ClassDef) and (
            names is None or node.name in names
        ):
            inside = node.body if isinstance(node, ast.ClassDef) else [node]
            yield from (item for item in inside if isinstance(item, ast.FunctionDef))
