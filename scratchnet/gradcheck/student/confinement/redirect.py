"""Sending every use of a path through the `Mirror`.

Python's own functions for files are replaced in every module that holds them. That covers all
that is built on them: imports, pathlib, glob, gzip, NumPy, pandas, SciPy and Pillow. Libraries
that open files in C are listed in `LIBRARIES`.
"""

import errno
import glob
import itertools
import os
import shutil
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache, partial, update_wrapper
from types import ModuleType
from typing import Any, Self

from scratchnet.gradcheck.student.confinement.mirror import Mirror
from scratchnet.gradcheck.student.standins import after_import

Function = Callable[..., Any]
WRITING = os.O_WRONLY | os.O_RDWR | os.O_CREAT | os.O_TRUNC | os.O_APPEND

LIBRARIES: dict[str, dict[str, str | None]] = {
    "numpy.lib._datasource": {"open": None},
    "h5py._hl.files": {"make_fid": None},
    "cv2": {"imread": "r", "VideoCapture": "r", "CascadeClassifier": "r", "imwrite": "w"},
    "polars": {"read_csv": "r", "read_parquet": "r"},
    "torch.serialization": {"_open_zipfile_writer": "w"},
    "sqlite3": {"connect": "a"},
}
"""The mode in which each function opens its file, or None if it takes one as `open` does."""

ASKING = "stat lstat access readlink listxattr getxattr"  # in os, on the systems that have them
PATH_KEYWORDS = "file", "path", "name", "filename", "src"
OTHER_BEGINNINGS = "dir_fd", "src_dir_fd", "dst_dir_fd", "opener"  # the path is not the whole story


class _Thread(threading.local):
    direct = False


_thread = _Thread()


@contextmanager
def directly() -> Iterator[None]:
    """In this block, paths mean what they say."""
    before, _thread.direct = _thread.direct, True
    try:
        yield
    finally:
        _thread.direct = before


def redirect(mirror: Mirror | None) -> None:
    """From now on, this process sees the files through `mirror`, or with None as they are."""
    files = _replace_functions()
    files.is_on = mirror is not None
    if mirror:
        files.mirror = mirror


@cache
def _replace_functions() -> "Files":
    files = Files()
    asking = [getattr(os, name) for name in ASKING.split() if hasattr(os, name)]
    if sys.platform == "win32":  # where these do not call os.stat, and shutil would copy in C
        asking += [os.path.exists, os.path.lexists, os.path.isfile, os.path.isdir, os.path.islink]
        vars(sys.modules["_winapi"]).pop("CopyFile2", None)
    handlers: dict[Any, Function] = {
        open: files.open,
        os.open: files.open_descriptor,
        os.listdir: files.listdir,
        os.scandir: files.scandir,
        os.chdir: files.chdir,
        os.mkdir: partial(files.open_as, "w"),
        os.rmdir: files.rmdir,
        **dict.fromkeys(asking, files.ask),
        **dict.fromkeys([os.chmod, os.utime, os.truncate], partial(files.open_as, "r+")),
        **dict.fromkeys([os.remove, os.unlink, shutil.rmtree], files.remove),
        **dict.fromkeys([os.rename, os.replace], files.rename),
        shutil.copyfile: files.copy,
        glob.iglob: files.glob,
    }
    replacements = {id(f): Redirected(files, f, handler) for f, handler in handlers.items()}
    # From Python 3.13 on, pathlib's glob keeps its own references in a class.
    for holder in [*sys.modules.values(), getattr(glob, "_StringGlobber", glob)]:
        for name, value in list(getattr(holder, "__dict__", {}).items()):  # a module may be None
            function = value.__func__ if type(value) is staticmethod else value
            if id(function) in replacements:
                setattr(holder, name, replacements[id(function)])
    for library in LIBRARIES:
        after_import(library, partial(_redirect_library, files))
    return files


def _redirect_library(files: "Files", module: ModuleType) -> None:
    for name, mode in LIBRARIES[module.__name__].items():
        if function := getattr(module, name, None):
            handler = partial(files.open_in_c, mode)
            setattr(module, name, Redirected(files, function, handler, announced=False))


class Redirected:
    """Stands for a function whose first argument is a path.

    It is no plain function, since that would become a method when a class keeps it.
    """

    def __init__(
        self, files: "Files", function: Function, handler: Function, announced: bool = True
    ) -> None:
        """A function that is not `announced` to the audit hook is handled for any path."""
        update_wrapper(self, function, updated=())
        self.files, self.function, self.handler = files, function, handler
        self.announced = announced

    def __call__(self, *args: Any, **options: Any) -> Any:
        is_direct = _thread.direct or not self.files.is_on
        if is_direct or any(options.get(key) for key in OTHER_BEGINNINGS):
            return self.function(*args, **options)
        args = args or tuple(options.pop(key) for key in PATH_KEYWORDS if key in options)
        if not args and self.function.__name__ in ("listdir", "scandir"):
            args = (os.curdir,)
        is_path = args and isinstance(args[0], str | bytes | os.PathLike) and args[0]
        with directly():
            if is_path and (not self.announced or self.files.mirror.covers(os.fsdecode(args[0]))):
                return self.handler(self.function, *args, **options)
            return self.function(*args, **options)


class Files:
    """Each method does the work of the `function` that it is given, on a path in the mirror."""

    mirror: Mirror
    is_on = False

    def ask(self, function: Function, path: Any, *args: Any, **options: Any) -> Any:
        return function(self.mirror.read(os.fsdecode(path), asking=True), *args, **options)

    def open(self, function: Function, path: Any, *args: Any, **options: Any) -> Any:
        return self.open_as(_mode(args, options), function, path, *args, **options)

    def open_as(
        self, mode: str, function: Function, path: Any, /, *args: Any, **options: Any
    ) -> Any:
        return function(self._place(path, mode), *args, **options)

    def open_descriptor(
        self, function: Function, path: Any, flags: int, *args: Any, **options: Any
    ) -> Any:
        mode = "w" if flags & os.O_TRUNC else "a" if flags & WRITING else "r"
        return function(self._place(path, mode), flags, *args, **options)

    def open_in_c(
        self, mode: str | None, function: Function, path: Any, /, *args: Any, **options: Any
    ) -> Any:
        """C tells the audit hook nothing, so this does."""
        mode = mode or _mode(args, options)
        if path != ":memory:":
            path = self._place(path, mode)
        sys.audit("open", path, mode, os.O_WRONLY if _writes(mode) else os.O_RDONLY)
        return function(path, *args, **options)

    def listdir(self, _: Function, path: Any) -> list[Any]:
        return [_like(path, name) for name in self.mirror.names_in(os.fsdecode(path))]

    def scandir(self, function: Function, path: Any) -> "Entries":
        return Entries(Entry(path, name) for name in self.listdir(function, path))

    def glob(self, function: Function, pattern: Any, **options: Any) -> Any:
        """As a generator, this runs after `directly` has ended, and so sees the mirror."""
        yield from function(_like(pattern, self.mirror.portable(os.fsdecode(pattern))), **options)

    def chdir(self, function: Function, path: Any) -> None:
        function(self.mirror.enter(os.fsdecode(path)))

    def rmdir(self, function: Function, path: Any) -> None:
        if self.listdir(function, path):
            raise OSError(errno.ENOTEMPTY, os.strerror(errno.ENOTEMPTY), path)
        self.remove(function, path)

    def remove(self, _: Function, path: Any, ignore_errors: bool = False, **__: Any) -> None:
        if not self.mirror.remove(os.fsdecode(path)) and not ignore_errors:
            raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), path)

    def copy(self, function: Function, path: Any, dst: Any, **options: Any) -> Any:
        """Two paths on another computer may stand for one file here, which shutil would refuse."""
        source, target = self._place(path, "r"), self._place(dst, "w")
        if source != target:
            function(source, target, **options)
        return dst

    def rename(self, function: Function, path: Any, dst: Any) -> None:
        source, target = self.mirror.copy(os.fsdecode(path)), self._place(dst, "w")
        function(source, target)
        if source != os.fsdecode(target):
            self.mirror.remove(os.fsdecode(path))

    def _place(self, path: Any, mode: str) -> Any:
        if not self.mirror.covers(os.fsdecode(path)):
            return path
        if _writes(mode):
            return _like(path, self.mirror.write(os.fsdecode(path), keep="w" not in mode))
        return _like(path, self.mirror.read(os.fsdecode(path)))


class Entry:
    """What os.scandir yields, for a name that may be the twin's or the real folder's."""

    def __init__(self, folder: Any, name: Any) -> None:
        self.name, self.path = name, os.path.join(folder, name)

    def __fspath__(self) -> Any:
        return self.path

    def is_dir(self, follow_symlinks: bool = True) -> bool:
        return os.path.isdir(self.path) and (follow_symlinks or not self.is_symlink())

    def is_file(self, follow_symlinks: bool = True) -> bool:
        return os.path.isfile(self.path) and (follow_symlinks or not self.is_symlink())

    def is_symlink(self) -> bool:
        return os.path.islink(self.path)

    def is_junction(self) -> bool:
        return False

    def stat(self, follow_symlinks: bool = True) -> os.stat_result:
        return os.stat(self.path, follow_symlinks=follow_symlinks)


class Entries(itertools.chain[Entry]):
    """What os.scandir returns: an iterator that can be closed."""

    def __enter__(self) -> Self:
        return self

    def close(self, *_: object) -> None:
        pass

    __exit__ = close


def _mode(args: tuple[Any, ...], options: dict[str, Any]) -> str:
    return str(args[0] if args else options.get("mode", "r"))


def _writes(mode: str) -> bool:
    return any(letter in mode for letter in "wax+")


def _like(given: Any, path: str) -> str | bytes:
    return os.fsencode(path) if isinstance(given, bytes) else path
