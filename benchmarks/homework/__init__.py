"""A corpus of homework of this project's own writing, and the checker's score on it.

Each sample is right as it stands. A mistake replaces `old` by `new`, and the checker should name
that line, or one that holds a text in `blames`. A project has further `files`, and `args`.
"""

import ast
import builtins
import io
import tempfile
import tokenize
import tomllib
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from scratchnet.gradcheck.student import Limits, check_file
from scratchnet.gradcheck.student.source import Piece, parse

PARTS = "programs", "projects", "modules"
LIMITS = Limits(seconds=30)  # most samples would train for ever, if their loop were not noticed

LIBRARIES = builtins, np, np.ndarray, np.random, list, dict, str
LIBRARY_NAMES = {
    *(name for owner in LIBRARIES for name in dir(owner)),
    *("self", "axis", "keepdims", "mode", "out", "scale", "loc", "delimiter", "key"),
}
"""These keep their names, since a student's `self.size` and NumPy's `x.size` look alike."""


class Homework(NamedTuple):
    name: str
    files: dict[str, str]  # the first is the one to check
    args: list[str]
    verdict: str
    lines: set[tuple[str, int]]  # those that count as naming the mistake, with their files


def corpus(part: str) -> Iterator[Homework]:
    """Each sample, followed by its wrong twins."""
    text = Path(__file__).with_name(f"{part}.toml").read_text("utf-8")
    for sample in tomllib.loads(text)["sample"]:
        files = {sample.get("path", "main.py"): sample["code"], **sample.get("files", {})}
        right = Homework(sample["name"], files, sample.get("args", []), "pass", set())
        yield right
        for number, mistake in enumerate(sample.get("mistake", []), start=1):
            yield _with_mistake(right._replace(name=f"{right.name}-{number}"), mistake)


def _with_mistake(right: Homework, mistake: dict[str, Any]) -> Homework:
    (path,) = [path for path, code in right.files.items() if mistake["old"] in code]
    before, after = right.files[path].split(mistake["old"])
    files = right.files | {path: before + mistake["new"] + after}
    first = before.count("\n") + 1
    lines = {(Path(path).name, first + k) for k in range(mistake["new"].count("\n") + 1)}
    for path, code in files.items():
        for number, line in enumerate(code.splitlines(), start=1):
            if any(text in line for text in mistake.get("blames", [])):
                lines.add((Path(path).name, number))
    return right._replace(files=files, verdict=mistake.get("verdict", "fail"), lines=lines)


def with_meaningless_names(homework: Homework) -> Homework:
    """The same code, with n0, n1 and so on for all that its author has named."""
    code = {path: text for path, text in homework.files.items() if path.endswith(".py")}
    trees = [parse(Piece(path, None, text))[0] for path, text in code.items()]
    nodes = [node for tree in trees for node in ast.walk(tree)]
    modules = {Path(path).stem for path in code}
    own = sorted(set(filter(None, map(_defined_by, nodes))) - LIBRARY_NAMES - modules)
    names = {name: f"n{number}" for number, name in enumerate(own) if not name.startswith("__")}
    renamed = {path: _renamed(text, names) for path, text in code.items()}
    return homework._replace(files=homework.files | renamed)


def _defined_by(node: ast.AST) -> str:
    match node:
        case ast.FunctionDef(name=name) | ast.ClassDef(name=name) | ast.arg(arg=name):
            return name
        case ast.Name(name, ast.Store()) | ast.Attribute(_, name, ast.Store()):
            return name
    return ""


def _renamed(code: str, names: dict[str, str]) -> str:
    lines = code.splitlines(keepends=True)
    for token in reversed(list(tokenize.generate_tokens(io.StringIO(code).readline))):
        if token.type == tokenize.NAME and token.string in names:
            (row, start), (_, end) = token.start, token.end
            lines[row - 1] = lines[row - 1][:start] + names[token.string] + lines[row - 1][end:]
    return "".join(lines)


def write(homework: Homework, folder: Path) -> Path:
    """Save its files, and return the one to check."""
    for path, text in homework.files.items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_text(text, "utf-8")
    return folder / next(iter(homework.files))


def outcome(homework: Homework) -> str:
    """ "right", "not checked" or "wrong verdict". For a mistake, "right" says which line."""
    with tempfile.TemporaryDirectory() as folder:
        result = check_file(write(homework, Path(folder)), limits=LIMITS, args=homework.args)
    if result.verdict in ("inconclusive", "missing"):
        return "not checked"
    if result.verdict != homework.verdict:
        return "wrong verdict"
    if result.verdict == "pass":
        return "right"
    first = result.diagnosis[0]
    if first.line is None:
        return "no line"
    return "right line" if (first.file, first.line) in homework.lines else "another line"
