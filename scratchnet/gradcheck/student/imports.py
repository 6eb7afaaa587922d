"""What a student's imports get: their own neighbours, and stand-ins for what only draws or logs."""

import sys
from collections.abc import Callable, Iterator, Sequence
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path
from types import ModuleType
from typing import Any

from scratchnet.gradcheck.student.source import Piece, read_pieces

IDLE = {
    *("matplotlib", "mpl_toolkits", "seaborn", "plotly", "livelossplot"),
    *("wandb", "tensorboardX", "ipywidgets", "numba"),
}
"""Packages that no answer depends on. They are never loaded, whether installed or not."""


class Idle(ModuleType):
    """Takes any call, attribute or index, and does nothing. As a decorator it changes nothing."""

    def __init__(self, name: str = "idle") -> None:
        super().__init__(name)
        self.__path__: list[str] = []
        self.prange = range

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(name)
        return self

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return args[0] if len(args) == 1 and hasattr(args[0], "__code__") else self

    def __getitem__(self, key: Any) -> Any:
        return self

    def __setitem__(self, key: Any, value: Any) -> None:
        pass

    def __iter__(self) -> Iterator[Any]:
        return iter([self, self])  # figure, axes = plt.subplots()

    def __enter__(self) -> Any:
        return self

    def __exit__(self, *_: object) -> None:
        pass


class Importer:
    """An import hook. `run(pieces, module)` runs a neighbour as the student's own file is run."""

    def __init__(
        self,
        path: Path,
        root: Path,
        pieces: Sequence[Piece],
        run: Callable[[list[Piece], ModuleType], None],
    ) -> None:
        self.folder, self.root, self.run = path.parent, root, run
        self.supplied: list[str] = []
        self.written = {piece.module: piece for piece in pieces if piece.module}

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        loader: Any = self
        if name.partition(".")[0] in IDLE or name in self.written:
            return ModuleSpec(name, loader)
        # A file in hw/layers/ that imports hw.utils is meant to be run from above hw.
        above = [str(f.parent) for f in (self.folder, *self.folder.parents) if f.name == name]
        if path is None and name in sys.stdlib_module_names:
            return None
        spec = PathFinder.find_spec(name, path or [*sys.path, *above])
        if spec is None or not self.is_neighbour(spec):
            return None
        if spec.origin:
            spec.loader = loader
        else:  # a folder with no __init__.py
            self.supplied.append(name)
        return spec

    def is_neighbour(self, spec: ModuleSpec) -> bool:
        place = Path(spec.origin or next(iter(spec.submodule_search_locations or [""])))
        installed = Path(sys.prefix), Path(sys.base_prefix), Path(__file__).parents[2]
        if "site-packages" in place.parts or any(map(place.is_relative_to, installed)):
            return False
        return place.is_relative_to(self.root) and (place.suffix == ".py" or not spec.origin)

    def create_module(self, spec: ModuleSpec) -> ModuleType | None:
        self.supplied.append(spec.name)
        return Idle(spec.name) if spec.name.partition(".")[0] in IDLE else None

    def exec_module(self, module: ModuleType) -> None:
        if module.__name__ in self.written:
            self.run([self.written[module.__name__]], module)
        elif not isinstance(module, Idle):
            self.run(read_pieces(Path(module.__file__ or "")), module)

    def package(self) -> str:
        """The name by which the file's own folder imports, for `from .layers import *`."""
        top = self.folder
        while (top.parent / "__init__.py").exists():
            top = top.parent
        parts = self.folder.relative_to(top.parent).parts
        return ".".join(parts) if "." not in "".join(parts) else ""
