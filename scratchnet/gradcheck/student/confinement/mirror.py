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
from pathlib import Path
from typing import NamedTuple

from scratchnet.gradcheck.student.confinement.search import Search

SCRATCH_PREFIX = "scratchnet-run-"
TWIN = re.compile(rf".*?{SCRATCH_PREFIX}\w+[/\\]drive([0-9a-f]*)(.*)", re.DOTALL)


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


def real_of(path: str | Path) -> str:
    """The absolute path or, if that is a twin, the one that it stands for."""
    absolute = os.path.abspath(path)
    if twin := TWIN.match(absolute):
        return bytes.fromhex(twin[1]).decode() + (twin[2] or os.sep)
    return absolute


class Folders:
    """`path in folders` if it is one of them, or lies below one. It is far quicker than pathlib."""

    def __init__(self, *folders: str | Path) -> None:
        self._prefixes = tuple(os.path.normcase(os.path.join(folder, "")) for folder in folders)

    def __contains__(self, path: str) -> bool:
        return os.path.normcase(path + os.sep).startswith(self._prefixes)

    def add(self, folder: str) -> None:
        self._prefixes += Folders(folder)._prefixes


class Mirror:
    """Turns each path that the code names into the one to hand to the system."""

    def __init__(self, places: Places, untouched: Iterable[Path], split: Iterable[Path]) -> None:
        """Python's own folders are `untouched`. Those in `split` cannot be listed later."""
        self.places, self.search = places, Search(places.root, places.folder)
        self.root, self.untouched = Folders(places.root), Folders(places.scratch, *untouched)
        # The project may itself lie in a hidden folder.
        secrets = [secret for secret in places.hidden if places.root not in Folders(secret)]
        self.hidden, self.removed = Folders(places.scratch, *secrets), Folders()
        self.start = real_of(os.curdir)
        self.listings = {str(f): os.listdir(f) for f in split if os.access(f, os.R_OK)}

    def covers(self, path: str) -> bool:
        """Other paths reach the system as they are, where the guards decide on them."""
        if TWIN.match(os.path.join(os.getcwd(), path)):
            return True
        return self.places.as_author and os.path.abspath(path) not in self.untouched

    def read(self, path: str, asking: bool = False) -> str:
        """`asking` says that the code only wants to know whether the path is there."""
        real = self._find(path, asking)
        if real in self.removed:
            return self._twin(real)
        if stored := self._stored(real):
            return stored
        # The guard says why a hidden file is refused. Other errors keep the code's own spelling.
        return real if self.places.as_author and real in self.hidden and not asking else path

    def write(self, path: str, keep: bool = False) -> str:
        """With `keep`, the code adds to what the file holds, or changes a part of it."""
        real = self._find(path, asking=True) if keep else self._place(path)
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

    def enter(self, path: str) -> str:
        """The folder to change to. For one on the author's other computer, it is the file's."""
        real = self._find(path)
        if self.places.as_author and not self._stored(real):
            real = self.places.folder
            self.search.note(path, real)
        return self.write(self._twin(real)) if self._stored(real) else path

    def names_in(self, path: str) -> list[str]:
        real = self._find(path)
        if path == os.curdir and real == self.start and real not in self.root:
            real = self.places.folder  # what glob("*.csv") means, if the check began elsewhere
        if not self._stored(real):
            return os.listdir(self.read(path))  # which raises the right error
        twin = self._twin(real)
        names = os.listdir(twin) if os.path.lexists(twin) else []
        if self._shows(real):
            listed = self.listings[real] if real in self.listings else os.listdir(real)
            names += [name for name in listed if not self._hides(os.path.join(real, name))]
        return list(dict.fromkeys(names))

    def copy(self, path: str) -> str:
        """The twin, filled with all that the code sees in that file or folder."""
        if os.path.isdir(self.read(path, asking=True)):
            for name in self.names_in(path):
                self.copy(os.path.join(path, name))
        return self.write(path, keep=True)

    def remove(self, path: str) -> bool:
        """From now on the file or folder seems to be gone. False if it was never there."""
        real = self._place(path)
        twin, was_there = self._twin(real), bool(self._stored(real))
        if os.path.isdir(twin) and not os.path.islink(twin):
            shutil.rmtree(twin)
        elif os.path.lexists(twin):
            os.remove(twin)
        if self._shows(real):
            self.removed.add(real)
        return was_there

    def portable(self, path: str) -> str:
        """A path that was written on Windows, as this system would read it."""
        if os.sep == "\\" or not self.places.as_author:
            return path
        return re.sub(r"^(?=[A-Za-z]:/)", "/", path.replace("\\", "/"))

    def _readings(self, path: str) -> list[str]:
        """A relative path starts from the current folder, or the file's, or the project's."""
        path = self.portable(path)
        if path in Folders(os.getcwd()):  # it was made absolute, with os.path.abspath say
            path = os.path.relpath(path)
        starts = [real_of(os.curdir)]
        if self.places.as_author and not os.path.isabs(path):
            starts += [self.places.folder, self.places.root]
        return [real_of(os.path.join(start, path)) for start in starts]

    def _place(self, path: str) -> str:
        """The real path of what is there, or else of that name in its folder, wherever that is."""
        readings = self._readings(path)
        if found := next(filter(self._stored, readings), None):
            return found
        parent, name = os.path.split(os.path.normpath(self.portable(path)))
        if self.places.as_author and parent and name:
            return os.path.normpath(os.path.join(self._find(parent, asking=True), name))
        return readings[0]

    def _find(self, path: str, asking: bool = False) -> str:
        """`_place` or, if nothing is there, something of that name in the project."""
        real, readings = self._place(path), self._readings(path)
        # `if os.path.exists("weights.npy")` must not be answered with some other folder's weights.
        parents = [
            os.path.dirname(each) for each in readings if self._stored(os.path.dirname(each))
        ]
        is_relative = len(readings) > 1
        is_answered = asking and any(is_relative or parent in self.root for parent in parents)
        if self.places.as_author and not (is_answered or self._stored(real) or self._hides(real)):
            real = self.search.find(os.path.normpath(self.portable(path))) or real
        if not asking and real not in readings and self._stored(real) == real:
            self.search.note(readings[0] if TWIN.match(path) else path, real)
        return real

    def _twin(self, real: str) -> str:
        return twin_of(self.places.scratch, real)

    def _stored(self, real: str) -> str | None:
        """Where the contents are: in the twin, in the real file, or nowhere."""
        if os.path.lexists(twin := self._twin(real)):
            return twin
        return real if self._shows(real) else None

    def _shows(self, real: str) -> bool:
        allowed = self.places.as_author or real in self.root
        return allowed and not self._hides(real) and os.path.lexists(real)

    def _hides(self, real: str) -> bool:
        return real in self.hidden or real in self.removed
