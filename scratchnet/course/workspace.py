"""A student's folder of lessons and answers.

This layout is version 1 of a stored format, which every later release must open:

    scratchnet-workspace.json       {"version": 1}, which marks the folder
    exercises/LESSON/NAME.py        the answers
    lessons/, notebooks/            the text, in two forms
    backups/NAME-1.py, ...          what `reset` replaced
    results/                        the pictures from `learn train`
    .scratchnet/                    hints shown and verdicts found; it is safe to delete
"""

import itertools
import json
import os
from contextlib import suppress
from pathlib import Path
from typing import Any, Self

from scratchnet.course.catalogue import EXERCISES, Exercise
from scratchnet.errors import InputError
from scratchnet.files import atomic_write, write_text

MARKER = "scratchnet-workspace.json"
VERSION = 1

README = """\
# Your scratchnet workspace

Read a lesson in `lessons/`, or run it from `notebooks/`. Then write its exercises, which are
ordinary Python files in `exercises/`. These commands work from any folder in here.

| Command | What it does |
|---|---|
| `scratchnet learn status` | shows your progress, and what is next |
| `scratchnet learn check [NAME]` | checks an answer; with `--watch`, each time you save |
| `scratchnet learn hint [NAME]` | gives one more hint each time |
| `scratchnet learn solution [NAME]` | prints an answer, and leaves your file alone |
| `scratchnet learn reset [NAME]` | starts again, keeping your old file in `backups/` |
| `scratchnet learn train digits` | trains a network on your code; later `warp` and `bsconvnet` |

To hand your work in, send this whole folder.
"""


class Workspace:
    """An existing workspace. Raises InputError if its marker is damaged or of a newer format."""

    def __init__(self, root: str | os.PathLike[str]) -> None:
        self.root = Path(root).absolute()
        marker = self.root / MARKER
        version = _read_json(marker).get("version")
        if type(version) is not int or version < 1:
            raise InputError(
                f"{marker} is damaged. Delete that one file and run `scratchnet learn init` on its"
                " folder, which leaves your answers as they are."
            )
        if version > VERSION:
            raise InputError(
                f"{self.root} is a workspace of version {version}, but this scratchnet reads only"
                f" up to version {VERSION}. Upgrade scratchnet."
            )

    @classmethod
    def find(cls, start: str | os.PathLike[str] = ".") -> Self:
        """The workspace that is, or holds, this folder."""
        if not Path(start).is_dir():
            raise InputError(f"Expected a workspace, but there is no folder {start}.")
        if root := _enclosing(Path(start)):
            return cls(root)
        raise InputError(
            f"{Path(start).resolve()} is not in a workspace. Go to yours, name it with"
            " --workspace DIR, or make one with `scratchnet learn init DIR`."
        )

    @classmethod
    def create(cls, folder: str | os.PathLike[str]) -> tuple[Self, list[Path]]:
        """Make a workspace, or add what one lacks. Also returns the files that were added."""
        root = Path(folder).resolve()
        if root.exists() and not root.is_dir():
            raise InputError(f"Expected a folder for the workspace, but {folder} is a file.")
        if (outer := _enclosing(root)) not in (None, root):
            raise InputError(
                f"{root} would be inside the workspace {outer}. To add what that one lacks, run"
                " `scratchnet learn init` on it. For a second workspace, choose another place."
            )
        files = {"README.md": README}
        files |= {f"lessons/{path.name}": path.read_text("utf-8") for path in lesson_files()}
        files |= {exercise.file: exercise.starter for exercise in EXERCISES.values()}
        added = [root / MARKER] if add_file(root / MARKER, f'{{"version": {VERSION}}}\n') else []
        workspace = cls(root)
        added += [root / name for name, text in files.items() if add_file(root / name, text)]
        return workspace, added

    def path(self, exercise: Exercise) -> Path:
        return self.root / exercise.file

    def untouched(self, exercise: Exercise) -> bool:
        return exercise.is_starter(self.path(exercise))

    def reset(self, exercise: Exercise) -> Path | None:
        """Put the starter back. Returns the copy of the old file, if there was work to keep."""
        path, backup = self.path(exercise), None
        if path.exists() and not self.untouched(exercise):
            backup = self.save_new("backups", exercise.name, ".py", path.read_bytes())
        write_text(path, exercise.starter)
        return backup

    def save_new(self, folder: str, stem: str, suffix: str, content: bytes) -> Path:
        """Write folder/STEM-N.SUFFIX, with the first N that is free."""
        paths = (self.root / folder / f"{stem}-{n}{suffix}" for n in itertools.count(1))
        path = next(path for path in paths if not os.path.lexists(path))
        with atomic_write(path) as file:
            file.write(content)
        return path

    def recall(self, topic: str) -> dict[str, Any]:
        """What `remember` stored, or nothing if that is lost. A student can edit it."""
        with suppress(OSError):
            return _read_json(self.root / ".scratchnet" / f"{topic}.json")
        return {}

    def remember(self, topic: str, entries: dict[str, Any]) -> None:
        """Add to a store of conveniences. A read-only workspace does without them."""
        with suppress(OSError):
            text = json.dumps(self.recall(topic) | entries, indent=1)
            write_text(self.root / ".scratchnet" / f"{topic}.json", text)


def lesson_files() -> list[Path]:
    """The lessons: inside an installed package, or at the root of a checkout."""
    here = Path(__file__).parent
    for folder in here / "lessons", here.parents[1] / "lessons":
        if files := sorted(folder.glob("*.md")):
            return files
    raise InputError("This copy of scratchnet has no lessons. Install it again, from a full clone.")


def add_file(path: Path, text: str) -> bool:
    """Write a file unless something has that name, and say whether it was written."""
    if os.path.lexists(path):
        return False
    write_text(path, text)
    return True


def _enclosing(folder: Path) -> Path | None:
    folder = folder.resolve()
    return next((f for f in [folder, *folder.parents] if (f / MARKER).is_file()), None)


def _read_json(path: Path) -> dict[str, Any]:
    try:
        with path.open("rb") as file:
            content = json.loads(file.read(2**20))
    except (ValueError, RecursionError):
        return {}
    return content if isinstance(content, dict) else {}
