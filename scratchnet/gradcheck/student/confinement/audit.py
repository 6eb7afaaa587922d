"""Stopping accidents from within Python, which announces each use of a file or a socket.

Code written in C announces nothing, so this is no defence against somebody who is trying.
"""

import errno
import os
import shutil
import sys
import traceback
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NoReturn

WRITING = os.O_WRONLY | os.O_RDWR | os.O_CREAT | os.O_TRUNC | os.O_APPEND

NETWORK = "bind connect sendto sendmsg getaddrinfo gethostbyname gethostbyaddr getnameinfo"
PROGRAMS = "subprocess.Popen os.system os.exec os.spawn os.posix_spawn os.startfile"
CHANGE_CONTENT = "os.truncate os.chmod os.chown os.utime os.chflags os.setxattr os.removexattr"


class Guard:
    """An audit hook. It also turns a link in the scratch folder into a copy before a write."""

    def __init__(
        self, scratch: Path, readable: Sequence[Path], writable: Sequence[Path], trusted: set[str]
    ) -> None:
        """The packages in `trusted` may do as they please."""
        self.scratch, self.trusted = scratch, trusted
        self.writable = _prefixes(writable)
        self.readable = _prefixes(readable) + self.writable

    def install(self) -> None:
        """Nothing can remove it afterwards."""
        handlers: dict[str, Callable[..., None]] = {
            "open": self.open,
            "os.listdir": self.read,
            "os.scandir": self.read,
            "os.chdir": self.unshare,
            "os.mkdir": lambda path, *_: self.make_folder(path),
            "os.remove": lambda path, _: self.change_entry(path),
            "os.rmdir": lambda path, _: self.change_entry(path),
            "os.rename": lambda old, new, *_: self.change_entry(old, new),
            "os.symlink": lambda _, new, __: self.change_entry(new),
            "os.link": self.link,
            "shutil.rmtree": lambda path, *_: self.write(path),
            "sqlite3.connect": self.write,
            "os.kill": self.signal,
            "os.killpg": self.signal,
            **dict.fromkeys(CHANGE_CONTENT.split(), lambda path, *_: self.write(path)),
            **dict.fromkeys([f"socket.{name}" for name in NETWORK.split()], _no_network),
            **dict.fromkeys(PROGRAMS.split(), _no_programs),
        }

        def hook(event: str, args: tuple[Any, ...]) -> None:
            if event in handlers and not (self.trusted and _caller() in self.trusted):
                handlers[event](*args)

        sys.addaudithook(hook)

    def open(self, path: Any, _: Any, flags: int) -> None:
        if flags & WRITING:
            self.write(path, keep=not flags & os.O_TRUNC)
        else:
            self.read(path)

    def read(self, path: Any) -> None:
        # A file that is not there gets the usual error, which says more.
        if not _inside(path or ".", self.readable) and os.path.exists(path):
            _refuse("Code that is being checked can read only its own folder", path)

    def write(self, path: Any, keep: bool = True) -> None:
        self.unshare(path, keep)
        if not _inside(path, self.writable):
            _refuse("Code that is being checked can write only in its scratch folder", path)

    def change_entry(self, *paths: Any) -> None:
        """Making, removing or renaming a name is a write to the folder that holds it."""
        for path in paths:
            self.write(os.path.dirname(os.path.abspath(path)))

    def make_folder(self, path: Any) -> None:
        if not os.path.lexists(path):
            self.change_entry(path)

    def link(self, old: Any, new: Any, *_: Any) -> None:
        self.write(old)  # the new name would be a way to write to it
        self.change_entry(new)

    def signal(self, process: int, _: int) -> None:
        if process not in (0, os.getpid()) and (
            sys.platform == "win32" or process < 0 or os.getpgid(process) != os.getpgrp()
        ):
            _refuse("Code that is being checked cannot signal other programs")

    def unshare(self, path: Any, keep: bool = True) -> None:
        """Replace each link on the way to `path` that leads out of the scratch folder."""
        if isinstance(path, int):
            return
        path = Path(os.path.abspath(os.fsdecode(path)))
        for step in [*reversed(path.parents), path]:
            if not (step.is_relative_to(self.scratch) and step.is_symlink()):
                continue
            original = step.resolve()
            if original.is_relative_to(self.scratch) or not _inside(original, self.readable):
                continue
            step.unlink()
            if original.is_dir():
                step.mkdir()
                for entry in original.iterdir():
                    (step / entry.name).symlink_to(entry)
            elif keep and original.is_file():
                shutil.copyfile(original, step)


def _caller() -> str:
    """The package on whose behalf the standard library is working."""
    for frame, _ in traceback.walk_stack(sys._getframe(2)):
        package = str(frame.f_globals.get("__name__")).partition(".")[0]
        if package not in sys.stdlib_module_names:
            return package
    return ""


def _prefixes(paths: Sequence[Path]) -> tuple[str, ...]:
    return tuple(os.path.normcase(os.path.join(path, "")) for path in paths)


def _inside(path: Any, prefixes: tuple[str, ...]) -> bool:
    if isinstance(path, int):  # a file that is open already
        return True
    real = os.path.realpath(os.fsdecode(path))
    return os.path.normcase(os.path.join(real, "")).startswith(prefixes)


def _no_network(*_: Any) -> None:
    _refuse("Code that is being checked cannot use the network")


def _no_programs(*_: Any) -> None:
    _refuse("Code that is being checked cannot start other programs")


def _refuse(reason: str, *path: Any) -> NoReturn:
    """The error is the one that Landlock would cause, which libraries know how to survive."""
    raise PermissionError(errno.EACCES, reason, *map(os.fspath, path))
