"""What a student's imports get: their own modules, run by the loader, and `standins`."""

import os
import sys
from collections.abc import Callable, Sequence
from importlib import import_module
from importlib.machinery import ModuleSpec, PathFinder
from importlib.util import spec_from_file_location
from pathlib import Path
from types import ModuleType
from typing import Any

from scratchnet.gradcheck.student.confinement.mirror import real_of
from scratchnet.gradcheck.student.older import RENAMED
from scratchnet.gradcheck.student.source import Piece, read_pieces
from scratchnet.gradcheck.student.standins import Idle, is_idle, is_needed_by_a_library


class Importer:
    """An import hook. `run(pieces, module)` runs a neighbour as the student's own file is run.

    Make it before the student's folders are added to `sys.path`.
    """

    def __init__(
        self,
        path: Path,
        root: Path,
        pieces: Sequence[Piece],
        run: Callable[[list[Piece], ModuleType], None],
    ) -> None:
        self.path, self.folder, self.root, self.run = path, path.parent, root, run
        self.installed = [entry for entry in sys.path if entry != str(self.folder)]
        self.own_paths: list[str] = []
        self.supplied: list[str] = []
        self.written = {piece.module: piece for piece in pieces if piece.module}

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        loader: Any = self
        if self._stands_in(name) or name in self.written or name in RENAMED:
            return ModuleSpec(name, loader)
        spec = PathFinder.find_spec(name, path) if path else self._find_top_level(name)
        if spec is None and name == "google":  # the way to google.colab
            self.supplied.append(name)
            return ModuleSpec(name, None, is_package=True)
        if spec is None or not self.is_neighbour(spec):
            return None
        if not spec.origin:  # a folder with no __init__.py
            self.supplied.append(name)
        elif spec.origin.endswith(".py"):
            spec.loader = loader
        else:  # the system loads a compiled module, and needs to know where it really is
            with open(spec.origin, "rb") as compiled:
                return spec_from_file_location(name, compiled.name)
        return spec

    def _stands_in(self, name: str) -> bool:
        """A module of the student's own may have the name of one that only draws or downloads."""
        if not is_idle(name) or name.partition(".")[0] in sys.stdlib_module_names:
            return is_idle(name)
        if is_needed_by_a_library(name):
            return False
        own = PathFinder.find_spec(name.partition(".")[0], [str(self.folder), *self.own_paths])
        return not (own and own.origin and own.origin != str(self.path) and self.is_neighbour(own))

    def _find_top_level(self, name: str) -> ModuleSpec | None:
        """As for its author, a module beside the file comes before an installed one."""
        if name in sys.stdlib_module_names:
            return None
        added = [entry for entry in sys.path if entry not in (*self.installed, str(self.root))]
        own = [str(self.folder), *map(str, added)]
        # A relative entry, such as "..", may have been meant from the file's folder.
        own += [os.path.normpath(self.folder / entry) for entry in own if not os.path.isabs(entry)]
        spec = PathFinder.find_spec(name, own)
        if spec and spec.origin and spec.origin != str(self.path):
            return spec
        around = [str(above) for above in self.folder.parents if above.is_relative_to(self.root)]
        # A file in hw/layers/ that imports hw.utils is meant to be run from above hw.
        above = [str(f.parent) for f in (self.folder, *self.folder.parents) if f.name == name]
        return PathFinder.find_spec(name, [*self.installed, *own, *around, os.getcwd(), *above])

    def is_neighbour(self, spec: ModuleSpec) -> bool:
        """Whether a module is the student's own, and not one that Python would find anyway."""
        place = Path(spec.origin or next(iter(spec.submodule_search_locations or [""])))
        pythons = Path(sys.prefix), Path(sys.base_prefix), Path(__file__).parents[2]
        if {"site-packages", "dist-packages"} & set(place.parts):
            return False
        # In a checkout, the exercises' checks are modules of the package that lie outside it.
        if any(map(place.is_relative_to, pythons)) or spec.name.startswith("scratchnet."):
            return False
        top = Path(spec.name.partition(".")[0])
        others = [entry for entry in self.installed if entry not in self.own_paths]
        on_the_path = any(place.with_suffix("").is_relative_to(entry / top) for entry in others)
        return Path(real_of(place)).is_relative_to(real_of(self.root)) or not on_the_path

    def create_module(self, spec: ModuleSpec) -> ModuleType | None:
        self.supplied.append(spec.name)
        return Idle(spec.name) if self._stands_in(spec.name) else None

    def exec_module(self, module: ModuleType) -> None:
        if module.__name__ in self.written:
            self.run([self.written[module.__name__]], module)
        elif module.__name__ in RENAMED:
            sys.modules[module.__name__] = import_module(RENAMED[module.__name__])
        elif not isinstance(module, Idle):
            self.run(read_pieces(Path(module.__file__ or "")), module)

    def package(self) -> str:
        """The name by which the file's own folder imports, for `from .layers import *`."""
        top = self.folder
        while (top.parent / "__init__.py").exists():
            top = top.parent
        parts = self.folder.relative_to(top.parent).parts
        return ".".join(parts) if "." not in "".join(parts) else ""
