"""Reading a project without running it: where it begins, and which files its author runs."""

import ast
import os
import re
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import Path

from scratchnet.errors import InputError
from scratchnet.gradcheck.student.confinement.scratch import home
from scratchnet.gradcheck.student.confinement.search import walk
from scratchnet.gradcheck.student.source import SUFFIXES, parse, read_pieces

LEVELS_UP = 2  # how far above a file its project may begin, as for ch04/net.py beside common/
CODE_FOLDERS = "src", "source", "code", "scripts", "notebooks"
MAX_FILES = 200  # more than any one piece of coursework has

LEARNING = r"back(?!g)|bprop|bwd|grad(?!e)|deriv|prime|(?<![a-z])(train|fit|learn|sgd)"
"""Words in the names of functions that have to do with learning."""

PREPARING = r"load|read|plot|show|split|transform|data|image|label"
"""Words that take the hint back, as in load_training_data and fit_transform."""


@dataclass(eq=False)
class Source:
    """One of a project's files."""

    path: Path
    tree: ast.Module | None  # None if it cannot be read
    imports: list["Source"] = field(default_factory=list, repr=False)
    is_program: bool = True  # it has a main part, or no other file imports it

    def reach(self) -> list["Source"]:
        """This file, and all that it imports, directly or not."""
        found = [self]
        for source in found:
            found += [module for module in dict.fromkeys(source.imports) if module not in found]
        return found

    def nodes(self) -> Iterator[ast.AST]:
        return ast.walk(self.tree) if self.tree else iter([])

    def defines(self, title: str) -> bool:
        """Whether it holds what a report is called after: "Dense.backward", say, or "relu"."""
        name = title.partition(".")[0]
        definitions = (n for n in self.nodes() if isinstance(n, ast.FunctionDef | ast.ClassDef))
        return title != self.path.name and any(
            node.name in (name, f"{name}_backward") for node in definitions
        )

    def may_learn(self) -> bool:
        """Whether anything in the file itself looks like training or like a backward pass."""
        if self.tree is None:
            return True
        # model.fit(...) says nothing if the model is some library's.
        nodes = [node for source in self.reach() for node in source.nodes()]
        names = {node.name for node in nodes if isinstance(node, ast.FunctionDef)}
        learning = {name for name in names if re.search(LEARNING, name.lower())}
        learning = {name for name in learning if not re.search(PREPARING, name.lower())}
        return any(_hints_at_learning(node, learning) for node in self.nodes())


def sources_in(folder: Path) -> list[Source]:
    """The folder's Python files and notebooks, if not empty, each with those that it imports."""
    paths = [Path(path) for path in walk(folder) if path.lower().endswith(SUFFIXES)]
    paths = [path for path in paths if path.is_file()]
    if not paths:
        raise InputError(f"{folder} holds no .py file and no notebook.")
    if len(paths) > MAX_FILES:
        raise InputError(
            f"{folder} holds {len(paths):,} Python files and notebooks, which is more than one"
            " project. Give the folder of one, or the file that you run."
        )
    sources = [Source(path, _tree(path)) for path in paths]
    modules = [source for source in sources if source.path.suffix == ".py"]
    for source in sources:
        for name in _imported_names(source):
            named = [m for m in modules if _dotted(m.path).endswith(f".{name}") and m is not source]
            if named:
                nearest = max(named, key=lambda m: _closeness(m.path, source.path))
                source.imports.append(nearest)
                nearest.is_program = any(map(_is_main, nearest.nodes()))
    return [source for source in sources if source.tree is None or source.tree.body]


def package_root(path: Path) -> Path:
    """The file's folder or, inside a package, the folder that holds the outermost package."""
    root = path.parent.resolve()
    while (root / "__init__.py").is_file() and not _is_shared(root.parent):
        root = root.parent
    return root


def project_root(path: Path) -> Path:
    """The outermost folder that there is reason to count as the project of the file.

    This trusts the file, so it is for checking one's own work and not for grading.
    """
    folder, text = path.parent.resolve(), path.read_text("utf-8", "replace")
    around = [above for above in (folder, *folder.parents) if not _is_shared(above)]
    roots = [package_root(path), *[above for above in around if (above / ".git").exists()][:1]]
    roots += [above for above in around if above == Path.cwd().resolve()]
    modules = set(re.findall(r"""(?m)(?:^|")\s*(?:from|import) +\.*(\w+)""", text))
    named = set(re.findall(r"""['"](?:\.\.?/)*(\w[\w.-]*)/""", text))
    named |= set(re.findall(r"""['"](?:\.\./)+(\w[\w.-]*)""", text))
    modules = {name for name in modules if not _has_module(folder, name)}
    named = {name for name in named if not os.path.exists(folder / name)}
    for below, above in pairwise(around[: LEVELS_UP + 1]):
        holds_a_module = any(_has_module(above, name) for name in modules)
        holds_data = any(os.path.exists(above / name) for name in named)
        if holds_a_module or holds_data or below.name.lower() in CODE_FOLDERS:
            roots.append(above)
    return min(roots, key=lambda root: len(root.parts))


def _has_module(folder: Path, name: str) -> bool:
    return os.path.isfile(folder / f"{name}.py") or any(folder.glob(f"{name}/*.py"))


def _is_shared(folder: Path) -> bool:
    """Whether a folder holds much more than one project."""
    homes = home(), Path(tempfile.gettempdir()).resolve()
    return any(place.is_relative_to(folder) for place in homes)


def _tree(path: Path) -> ast.Module | None:
    try:
        return ast.Module([s for piece in read_pieces(path) for s in parse(piece)[0].body], [])
    except (InputError, OSError):
        return None


def _imported_names(source: Source) -> Iterator[str]:
    """`from a.b import c` may load a, a.b and a.b.c."""
    for node in source.nodes():
        if isinstance(node, ast.Import | ast.ImportFrom):
            package = (getattr(node, "module", None) or "").split(".")
            for alias in node.names:
                parts = [part for part in [*package, *alias.name.split(".")] if part]
                yield from (".".join(parts[: k + 1]) for k in range(len(parts)))


def _is_main(node: ast.AST) -> bool:
    return isinstance(node, ast.Constant) and node.value == "__main__"


def _dotted(path: Path) -> str:
    return ".".join(path.with_suffix("").parts).removesuffix(".__init__")


def _closeness(module: Path, importer: Path) -> tuple[int, int]:
    return len(Path(os.path.commonpath([module, importer])).parts), -len(module.parts)


def _hints_at_learning(node: ast.AST, functions: set[str]) -> bool:
    match node:
        case ast.FunctionDef(name=name) | ast.Call(ast.Name(name) | ast.Attribute(_, name)):
            return name in functions
        case ast.AugAssign(_, ast.Add() | ast.Sub(), step):  # w -= rate * gradient
            return isinstance(step, ast.BinOp | ast.Call) and _multiplies(step)
        case ast.Assign([target], ast.BinOp(old, ast.Add() | ast.Sub(), step)):
            return ast.unparse(target) == ast.unparse(old) and _multiplies(step)
    return False


def _multiplies(expression: ast.AST) -> bool:
    return bool(re.search(r"[*@]|dot|outer|matmul|multiply", ast.unparse(expression)))
