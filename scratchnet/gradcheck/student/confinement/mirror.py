"""The author's files as the code sees them: all there to read, and changed only in scratch.

Each real path has a twin in the scratch folder: /home/ana/hw/w.npy has
SCRATCH/drive/home/ana/hw/w.npy. The code runs in the twin of its folder, which starts empty.
A read goes to the twin if the code has written one, and otherwise to the real file. A write goes
to the twin. So no data is copied or linked, and a library that writes behind Python's back, to a
path that it made from the working folder or from `__file__`, still writes in scratch.
"""

import os
import re
import shutil
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from scratchnet.gradcheck.student.confinement.search import Search


class Places(NamedTuple):
    """Where a student's process may go. All of these are real, absolute paths."""

    scratch: str
    root: str  # the project's folder
    folder: str  # the file's
    hidden: list[str]
    as_author: bool  # it may read outside `root` too, and data is looked for


def twin_of(scratch: str | Path, real: str | Path) -> str:
    """The drive, which only Windows has, is spelled in letters that a folder's name may hold."""
    drive, rest = os.path.splitdrive(real)
    return os.path.normpath(os.path.join(scratch, "drive") + drive.encode().hex() + rest)


def prefixes(paths: Iterable[str | Path]) -> tuple[str, ...]:
    return tuple(os.path.normcase(os.path.join(path, "")) for path in paths)


def within(path: str, folders: tuple[str, ...]) -> bool:
    """Whether `path` is, or lies below, one of the `prefixes`."""
    return os.path.normcase(path + os.sep).startswith(folders)


class Mirror:
    """Turns each path that the code names into the one to hand to the system."""

    def __init__(self, places: Places, untouched: Iterable[Path], split: Iterable[Path]) -> None:
        """Python's own folders are `untouched`. Those in `split` cannot be listed later."""
        self.places, self.search = places, Search(places.root, places.folder)
        self.scratch, self.root = prefixes([places.scratch]), prefixes([places.root])
        self.twins = re.compile(re.escape(twin_of(places.scratch, "")) + "([0-9a-f]*)(.*)", re.S)
        self.untouched = prefixes(untouched) + self.scratch
        # The project may itself lie in a hidden folder.
        self.hidden = prefixes(p for p in places.hidden if not within(places.root, prefixes([p])))
        self.removed: tuple[str, ...] = ()
        self.moved: dict[str, str] = {}  # where the code's writes went, if not where it said
        self.start = self._real(os.curdir)
        self.listings: dict[str, list[str]] = {}
        for folder in split:
            with suppress(OSError):
                self.listings[str(folder)] = os.listdir(folder)

    def covers(self, path: str) -> bool:
        """Other paths reach the system as they are, where the guards decide on them."""
        absolute = os.path.abspath(path)
        if self.twins.match(absolute):
            return True
        return self.places.as_author and not within(absolute, self.untouched)

    def read(self, path: str, asking: bool = False) -> str:
        """`asking` says that the code only wants to know whether the path is there."""
        if found := self._find(path, asking):
            return self._stored(found) or path
        real = self._real(path)
        return self._twin(real) if within(real, self.removed) else path

    def write(self, path: str, keep: bool = False) -> str:
        """With `keep`, the code adds to what the file holds, or changes a part of it."""
        real = (keep and self._find(path, asking=True)) or self._destination(path)
        twin, stored = self._twin(real), self._stored(real)
        if stored and not (os.path.isfile(stored) or os.path.isdir(stored)):
            return stored  # a device, such as /dev/stdout
        # The author's folder for results is often not handed on with the code.
        if self.places.as_author or self._stored(os.path.dirname(real)):
            os.makedirs(os.path.dirname(twin), exist_ok=True)
        if stored == real and os.path.isdir(real):
            os.makedirs(twin, exist_ok=True)
        elif stored == real and keep:
            shutil.copyfile(real, twin)
        return twin

    def make_folder(self, path: str) -> str:
        """For a folder that is there, the system then says so."""
        found = self._find(path, asking=True)
        return self.write(self._twin(found) if found else path)

    def enter(self, path: str) -> str:
        """The folder to change to. For one on the author's other computer, it is the file's."""
        found = self._find(path)
        if not found and self.places.as_author:
            found = self.places.folder
            self.search.note(path, found)
        return self.write(self._twin(found)) if found else path

    def names_in(self, path: str) -> list[str]:
        real = self._find(path)
        if path == os.curdir and real == self.start and not within(self.start, self.root):
            real = self.places.folder  # what glob("*.csv") means, if the check began elsewhere
        if not real:
            return os.listdir(self.read(path))  # which raises the right error
        twin = self._twin(real)
        names = os.listdir(twin) if os.path.lexists(twin) else []
        if self._shows(real) and os.path.lexists(real):
            listed = self.listings[real] if real in self.listings else os.listdir(real)
            names += [name for name in listed if self._shows(os.path.join(real, name))]
        return list(dict.fromkeys(names))

    def copy(self, path: str) -> str:
        """The twin, filled with all that the code sees in that file or folder."""
        if os.path.isdir(self.read(path, asking=True)):
            for name in self.names_in(path):
                self.copy(os.path.join(path, name))
        return self.write(path, keep=True)

    def remove(self, path: str) -> bool:
        """From now on the file or folder seems to be gone. False if it was never there."""
        real = self._find(path, asking=True)
        if not real:
            return False
        twin = self._twin(real)
        if os.path.isdir(twin) and not os.path.islink(twin):
            shutil.rmtree(twin)
        elif os.path.lexists(twin):
            os.remove(twin)
        if os.path.lexists(real):
            self.removed += prefixes([real])
        return True

    def portable(self, path: str) -> str:
        """A path that was written on Windows, as this system would read it."""
        if os.sep == "\\" or not self.places.as_author:
            return path
        return re.sub(r"^(?=[A-Za-z]:/)", "/", path.replace("\\", "/"))

    def _find(self, path: str, asking: bool = False) -> str | None:
        """The real path of what the code means, if that or its twin exists."""
        real = self._real(path)
        if not self.places.as_author:
            return real if self._stored(real) else None
        readings = self._readings(path)
        for candidate in readings:
            if self._stored(candidate):
                return candidate
        if within(real, self.hidden + self.removed):
            return None
        # `if os.path.exists("weights.npy")` must not be answered with some other folder's weights.
        parents = [os.path.dirname(candidate) for candidate in readings]
        if asking and any(within(p, self.root) and self._stored(p) for p in parents):
            return None
        found = self.search.find(path, real)
        return found if found and self._stored(found) else None

    def _readings(self, path: str) -> list[str]:
        """A relative path starts from the current folder, or the file's, or the project's."""
        real = self._real(path)
        readings = [self.moved.get(real, real)]
        path = self.portable(path)
        if within(path, prefixes([os.getcwd()])):
            path = os.path.relpath(path)
        if not os.path.isabs(path):
            starts = self.places.folder, self.places.root
            readings += [os.path.normpath(os.path.join(start, path)) for start in starts]
        return readings

    def _destination(self, path: str) -> str:
        """A new file goes into its folder, wherever that is found."""
        real = self._real(path)
        parent = os.path.dirname(self.portable(path).rstrip("/" + os.sep))
        if self.places.as_author and parent and (found := self._find(parent, asking=True)):
            self.moved[real] = os.path.join(found, os.path.basename(real))
        return self.moved.get(real, real)

    def _real(self, path: str) -> str:
        absolute = os.path.abspath(self.portable(path))
        if twin := self.twins.match(absolute):
            return bytes.fromhex(twin[1]).decode() + (twin[2] or os.sep)
        return absolute

    def _twin(self, real: str) -> str:
        return twin_of(self.places.scratch, real)

    def _stored(self, real: str) -> str | None:
        """Where the contents are: in the twin, in the real file, or nowhere."""
        if os.path.lexists(twin := self._twin(real)):
            return twin
        return real if self._shows(real) and os.path.lexists(real) else None

    def _shows(self, real: str) -> bool:
        allowed = self.places.as_author or within(real, self.root)
        return allowed and not within(real, self.hidden + self.removed + self.scratch)
