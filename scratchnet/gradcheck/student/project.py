"""Reading a project without running it: where it begins, and which files its author runs."""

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
from scratchnet.gradcheck.student.source import SUFFIXES, names_in, read_pieces

LEVELS_UP = 2  # how far above a file its project may begin, as for ch04/net.py beside common/
CODE_FOLDERS = "src", "source", "code", "scripts", "notebooks"
MAX_FILES = 200  # more than any one piece of coursework has

LEARNING = r"back(?!g)|bprop|bwd|grad(?!e)|deriv|prime|(?<![a-z])(train|fit|learn|sgd)"
"""Words in the names of functions that have to do with learning."""

PREPARING = r"load|read|plot|show|split|transform|data|image|label"
"""Words that take the hint back, as in load_training_data and fit_transform."""

UPDATE = r"(?m)(?:[-+]=|^\s*(\S+) *= *\1 *[-+]).*(?:[*@]|dot|outer|matmul|multiply)"
"""w -= rate * gradient, or w = w - rate * gradient, whatever the names."""

IMPORT = r"(?m)^[ \t]*(?:from +([\w.]+) +)?import +(\([^)]*|[^#\n]*)"


@dataclass(eq=False)
class Source:
    """One of a project's files. Its text only decides the order of the runs, and which matter."""

    path: Path
    code: str | None  # None if it cannot be read
    imports: list["Source"] = field(default_factory=list, repr=False)
    is_program: bool = True  # it has a main part, or no other file imports it

    def reach(self) -> list["Source"]:
        """This file, and all that it imports, directly or not."""
        found = [self]
        for source in found:
            found += [module for module in source.imports if module not in found]
        return found

    def defines(self, title: str) -> bool:
        """Whether it holds what a report is called after: "Dense.backward", say, or "relu"."""
        name, defined = title.partition(".")[0], names_in(self.code or "")
        return title != self.path.name and (name in defined or f"{name}_backward" in defined)

    def may_learn(self) -> bool:
        """Whether anything in the file itself looks like training or like a backward pass."""
        if self.code is None or re.search(UPDATE, self.code):
            return True
        # model.fit(...) says nothing if the model is some library's.
        defined = {name for source in self.reach() for name in names_in(source.code or "")}
        used = [name.lower() for name in re.findall(r"\b(\w+)\(", self.code) if name in defined]
        return any(re.search(LEARNING, name) and not re.search(PREPARING, name) for name in used)


def sources_in(folder: Path) -> list[Source]:
    """The folder's Python files and notebooks, if not empty, each with those that it imports."""
    paths = [Path(path) for path in walk(folder) if path.lower().endswith(SUFFIXES)]
    sources = [Source(path, _code(path)) for path in paths[:MAX_FILES] if path.is_file()]
    if not sources:
        raise InputError(f"{folder} holds no .py file and no notebook.")
    if len(paths) > MAX_FILES:
        raise InputError(
            f"{folder} holds {len(paths):,} Python files and notebooks, which is more than one"
            " project. Give the folder of one, or the file that you run."
        )
    modules = [source for source in sources if source.path.suffix == ".py"]
    own = {part for module in modules for part in module.path.with_suffix("").parts}
    for source in sources:
        for name in dict.fromkeys(_imported_names(source.code or "", own)):
            if named := [m for m in modules if _module_name(m.path) == name and m is not source]:
                nearest = max(named, key=lambda m: _closeness(m.path, source.path))
                source.imports.append(nearest)
                nearest.is_program = "__main__" in (nearest.code or "")
    return [source for source in sources if source.code != ""]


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


def _code(path: Path) -> str | None:
    try:
        return "\n".join(piece.code for piece in read_pieces(path)).strip()
    except (InputError, OSError):
        return None


def _imported_names(code: str, own: set[str]) -> Iterator[str]:
    """`from a.b import c` may load a, b and c, if a is one of the project's `own` names."""
    for package, names in re.findall(IMPORT, code):
        for name in names.split(","):
            parts = re.findall(r"\w+", f"{package} {name.partition(' as ')[0]}")
            if package.startswith(".") or own.intersection(parts[:1]):
                yield from parts


def _module_name(path: Path) -> str:
    return path.parent.name if path.stem == "__init__" else path.stem


def _closeness(module: Path, importer: Path) -> tuple[int, int]:
    return len(Path(os.path.commonpath([module, importer])).parts), -len(module.parts)
