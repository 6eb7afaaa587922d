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

HOSTED = r"(/kaggle|\.\.)/input(/[^/.]+)?|/content(/g?drive(/My ?Drive)?)?"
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

    def find(self, path: str) -> str | None:
        """Of several namesakes, the one whose path ends most alike, and then the nearest."""
        name, wanted, here = os.path.basename(path), _parts(path), _parts(self.folder)

        def likeness(candidate: str) -> tuple[int, int]:
            parts = _parts(candidate)
            return _shared(parts[::-1], wanted[::-1]), _shared(parts, here)

        if not re.fullmatch(NOT_DATA, name) and name.casefold() in self._index:
            return max(self._index[name.casefold()], key=likeness)
        return self.root if re.fullmatch(HOSTED, path.replace(os.sep, "/")) else None

    def note(self, path: str, found: str) -> None:
        is_told = any(found.startswith(folder + os.sep) for folder in self.notes)
        if len(self.notes) < MAX_NOTES and not is_told:
            note = f"{path} is not there, so {found} was used in its place."
            self.notes.setdefault(found if os.path.isdir(found) else os.path.dirname(found), note)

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
