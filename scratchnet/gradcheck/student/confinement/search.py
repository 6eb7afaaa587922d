"""Looking in the project for data that is not where the code says: on Kaggle, say, or in Drive."""

import operator
import os
import re
from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property
from itertools import islice, takewhile
from pathlib import Path

MAX_ENTRIES = 300_000  # a "project" with more than this is somebody's whole disk
MAX_NOTES = 5

HOSTED = r"(/kaggle|\.\.)/input(/[^/.]+)?|/kaggle/working|/content(/g?drive(/My ?Drive)?)?"
"""The folders in which Kaggle and Colab keep a notebook's files. The project stands for them."""

NOT_DATA = r"\..*|__\w+__.*|.*\.(py|pyc|pyd|so)"
"""Settings and modules, which libraries and imports try in many places."""


def walk(root: str | Path) -> Iterator[str]:
    """A project's files and folders, the shallow ones first, without those of its tools."""
    folders = [str(root)]
    for folder in folders:
        try:
            entries = sorted(os.scandir(folder), key=lambda entry: entry.name)
        except OSError:
            continue
        for entry in entries:
            if entry.name.startswith(".") or (entry.is_dir() and _belongs_to_a_tool(entry.path)):
                continue
            yield entry.path
            if entry.is_dir() and not _leads_back(entry):
                folders.append(entry.path)


class Search:
    """`notes` tells the user of each folder in which something was found."""

    def __init__(self, root: str, folder: str) -> None:
        self.root, self.folder = root, folder
        self.notes: dict[str, str] = {}

    def find(self, path: str, real: str) -> str | None:
        """`path` is as the code spells it, and `real` is absolute."""
        found = self._by_name(real)
        if not found and re.fullmatch(HOSTED, path.replace("\\", "/").rstrip("/")):
            found = self.root
        if found:
            self.note(path, found)
        return found

    def note(self, path: str, found: str) -> None:
        if len(self.notes) < MAX_NOTES:
            note = f"{path} is not there, so {found} was used in its place."
            self.notes.setdefault(found if os.path.isdir(found) else os.path.dirname(found), note)

    def _by_name(self, real: str) -> str | None:
        """Of several namesakes, the one whose path ends most alike, and then the nearest."""
        parent, name = os.path.split(real)
        if not name:
            return None
        if re.fullmatch(NOT_DATA, name):
            folder = self._by_name(parent)
            beside = folder and os.path.join(folder, name)
            return beside if beside and os.path.lexists(beside) else None
        wanted, here = _parts(real), _parts(self.folder)

        def likeness(candidate: str) -> tuple[int, int]:
            parts = _parts(candidate)
            return _shared(parts[::-1], wanted[::-1]), _shared(parts, here)

        return max(self._index.get(name.casefold(), []), key=likeness, default=None)

    @cached_property
    def _index(self) -> dict[str, list[str]]:
        index = defaultdict(list)
        for path in [self.root, *islice(walk(self.root), MAX_ENTRIES)]:
            index[os.path.basename(path).casefold()].append(path)
        return index


def _parts(path: str) -> list[str]:
    return path.casefold().split(os.sep)


def _shared(first: list[str], second: list[str]) -> int:
    """The number of parts with which both begin."""
    return sum(takewhile(bool, map(operator.eq, first, second)))


def _belongs_to_a_tool(folder: str) -> bool:
    if os.path.basename(folder) in ("__pycache__", "__MACOSX", "site-packages", "node_modules"):
        return True
    return any(os.path.exists(os.path.join(folder, mark)) for mark in ("pyvenv.cfg", "conda-meta"))


def _leads_back(entry: os.DirEntry[str]) -> bool:
    """Whether this is a link to a folder that we came through."""
    if not entry.is_symlink():
        return False
    target = os.path.realpath(entry.path)
    return any(above.resolve().is_relative_to(target) for above in Path(entry.path).parents)
