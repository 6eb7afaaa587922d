"""Finding the students in a folder, and copying their work to where it can do no harm."""

import os
import shutil
import tempfile
import unicodedata
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from scratchnet.errors import InputError
from scratchnet.gradcheck.student.source import SUFFIXES

MAX_BYTES = 100 * 2**20
MAX_FILES = 2000


class Submission(NamedTuple):
    student: str
    path: Path  # one file, or the student's folder


def find_submissions(folder: str | os.PathLike[str]) -> tuple[list[Submission], list[str]]:
    """One submission for each file or folder inside, and the names of the files left out."""
    folder = Path(folder)
    if not folder.is_dir():
        raise InputError(
            f"Expected a folder with one file or one folder for each student, but {folder} is"
            " not a folder. Unpack an archive first; for a single file, use scratchnet check."
        )
    paths, ignored = [], []
    for path in sorted(folder.iterdir(), key=lambda path: (path.name.casefold(), path.name)):
        if _is_clutter(path) or _is_earlier_result(path):
            continue
        if path.is_dir() or is_code(path):
            paths.append(path)
        else:
            ignored.append(path.name)
    if not paths:
        raise InputError(f"Found no .py file, notebook or student's folder in {folder}.")
    names = [unicodedata.normalize("NFC", p.name if p.is_dir() else p.stem) for p in paths]
    counts = Counter(names)
    students = [name if counts[name] == 1 else p.name for name, p in zip(names, paths, strict=True)]
    return list(map(Submission, students, paths)), ignored


def is_code(path: Path) -> bool:
    """Whether this is the name of a .py file or a notebook."""
    return path.suffix.lower() in SUFFIXES


@contextmanager
def private_copy(path: Path) -> Iterator[Path]:
    """A temporary folder that holds this submission and nobody else's."""
    root = path if path.is_dir() else path.parent
    files, size = [], 0
    for file in _files(path) if path.is_dir() else [path]:
        files.append(file)
        size += file.stat().st_size
        if size > MAX_BYTES or len(files) > MAX_FILES:
            raise InputError(
                f"{path.name} holds more than {MAX_BYTES >> 20} MB or {MAX_FILES} files."
                " Hand in the code without data sets or outputs."
            )
    with tempfile.TemporaryDirectory(prefix="scratchnet-", ignore_cleanup_errors=True) as name:
        for file in files:
            target = Path(name, file.relative_to(root))
            target.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(file, target)
        yield Path(name)


def _files(folder: Path) -> Iterator[Path]:
    """Links are left behind, since one could lead to somebody else's answer."""
    for path in sorted(folder.iterdir()):
        if not path.is_symlink() and not _is_clutter(path):
            yield from _files(path) if path.is_dir() else [path] * path.is_file()


def _is_clutter(path: Path) -> bool:
    hidden = path.name.startswith(".") or path.name in ("__pycache__", "__MACOSX")
    return hidden or os.path.exists(path / "pyvenv.cfg")


def _is_earlier_result(path: Path) -> bool:
    return os.path.exists(path / "grades.json") and not any(map(is_code, path.rglob("*")))
