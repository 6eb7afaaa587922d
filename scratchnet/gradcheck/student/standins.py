"""Stand-ins for what only draws, logs or opens a window, so that it cannot stop a program."""

import os
import sys
from collections.abc import Callable, Iterator
from importlib import import_module
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np

from scratchnet.gradcheck.randomness import seed

IDLE = (
    *("matplotlib", "mpl_toolkits", "pylab", "seaborn", "plotly", "livelossplot"),
    *("wandb", "tensorboardX", "ipywidgets", "numba", "google.colab", "kagglehub"),
    *("tkinter", "Tkinter", "customtkinter", "turtle", "PIL.ImageTk", "PIL.ImageShow"),
    *("PyQt5", "PyQt6", "PySide2", "PySide6", "winsound"),
)
"""Packages that no answer depends on. They are never loaded, whether installed or not."""

PLOTTING = """
axis bar clf close cm colorbar contour contourf draw figure gca gcf grid hist imread imshow ion
ioff legend matshow pause plot plt rcParams savefig scatter semilogy show subplot subplots suptitle
text tight_layout title xlabel xlim xticks ylabel ylim yticks
"""
"""What `import *` is usually meant to bring."""

WINDOWS = """
imshow namedWindow resizeWindow moveWindow destroyWindow destroyAllWindows setMouseCallback
createTrackbar startWindowThread waitKey waitKeyEx
"""
NO_KEY = -1
WORKER_OPTIONS = "num_workers", "persistent_workers", "prefetch_factor", "timeout"


class Idle(ModuleType):
    """Takes any call, attribute or index, and does nothing. As a decorator it changes nothing."""

    def __init__(self, name: str = "idle") -> None:
        super().__init__(name)
        self.__path__: list[str] = []
        self.prange, self.imread, self.upload = range, imread, Uploads
        self.dataset_download = lambda name, **_: f"/kaggle/input/{name.rpartition('/')[2]}"
        self.__all__ = PLOTTING.split()
        if name.endswith("pylab"):  # which is also a way to import NumPy
            shared = {key: getattr(m, key) for m in (np.random, np.linalg, np) for key in m.__all__}
            for key in "max", "min", "abs", "round", "bool", "pow":  # these stay Python's
                shared.pop(key, None)
            vars(self).update(shared, np=np)
            self.__all__ += ["np", *shared]

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(name)
        return self

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return args[0] if len(args) == 1 and hasattr(args[0], "__code__") else self

    def __mro_entries__(self, bases: Any) -> tuple[type, ...]:
        return (Window,)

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


class Window:
    """What a class gets for its base, if it is derived from something idle such as tk.Tk."""

    def __init__(self, *args: Any, **options: Any) -> None:
        pass

    def __getattr__(self, name: str) -> Any:
        return getattr(Idle(), name)


class Uploads(dict[str, bytes]):
    """What Colab's files.upload() returns, if the user picks the files that are then asked for."""

    def __missing__(self, name: str) -> bytes:
        return Path(name).read_bytes()


def is_idle(module: str) -> bool:
    return any(f"{module}.".startswith(f"{package}.") for package in IDLE)


def is_needed_by_a_library(module: str) -> bool:
    """A student's functions run as well without Numba, but librosa's do not."""
    is_real = not isinstance(sys.modules.get("numba"), Idle)
    return module.partition(".")[0] == "numba" and is_real and "librosa" in sys.modules


def imread(fname: Any, format: str | None = None) -> np.ndarray:
    """Matplotlib's: a PNG gives floats from 0 to 1, and any other picture its own integers."""
    from PIL import Image

    with Image.open(fname) as image:
        is_plain = image.mode in ("RGB", "RGBA", "L", "I;16", "1")
        pixels = np.array(image if is_plain else image.convert("RGBA"))
        if image.format != "PNG":
            return pixels
    brightest = 1 if pixels.dtype == bool else np.iinfo(pixels.dtype).max
    return np.divide(pixels, brightest, dtype=np.float32)


def close_windows(as_author: bool) -> None:
    """For good, disarm what would show something, in libraries that are needed for more."""
    no_windows = dict.fromkeys(WINDOWS.split(), lambda *_, **__: NO_KEY)
    after_import("cv2", lambda cv2: vars(cv2).update(no_windows))
    # Matplotlib would have loaded this, and programs that only `import PIL` rely on it.
    after_import("PIL", lambda _: import_module("PIL.Image"))
    os.environ.update(SDL_VIDEODRIVER="dummy", SDL_AUDIODRIVER="dummy")  # for pygame
    # Its init() puts float32 functions in the place of np.dot and others, which hides them.
    after_import("nnfs", lambda nnfs: vars(nnfs).update(init=lambda *_, **__: seed()))
    if as_author:  # os.system("cls") fails quietly, as a command that is not there does
        vars(os).update(system=lambda command: 1)
        after_import("torch.utils.data", _without_workers)


def _without_workers(data: ModuleType) -> None:
    """No process can be started, and a DataLoader gives the same batches without any."""
    make = data.DataLoader.__init__

    def made(self: object, *args: Any, **options: Any) -> None:
        make(self, *args, **{k: v for k, v in options.items() if k not in WORKER_OPTIONS})

    data.DataLoader.__init__ = made


def after_import(name: str, change: Callable[[ModuleType], object]) -> None:
    """Call `change` on the module, now if it is loaded and otherwise as soon as it is."""
    if name in sys.modules:
        change(sys.modules[name])
    elif _CHANGES not in sys.meta_path:
        sys.meta_path.insert(0, _CHANGES)
    _CHANGES.waiting.setdefault(name, []).append(change)


class _Changes:
    """The import hook of `after_import`."""

    def __init__(self) -> None:
        self.waiting: dict[str, list[Callable[[ModuleType], object]]] = {}

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        spec = PathFinder.find_spec(name, path) if name in self.waiting else None
        if spec is None or spec.loader is None:
            return None
        execute = spec.loader.exec_module

        def execute_and_change(module: ModuleType) -> None:
            changes = self.waiting.pop(name, [])  # cv2 imports itself again while it loads
            execute(module)
            for change in changes:
                change(sys.modules[name])

        vars(spec.loader).update(exec_module=execute_and_change)
        return spec


_CHANGES = _Changes()
