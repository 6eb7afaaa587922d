"""The lessons as Jupyter notebooks."""

import os
import re
from importlib.util import find_spec
from pathlib import Path

from scratchnet.course.workspace import add_file, lesson_files
from scratchnet.errors import InputError

NEEDS_JUPYTEXT = (
    "Making notebooks needs Jupytext. Run `pip install jupytext jupyterlab`, or"
    ' `pip install ".[notebooks]"` in your clone of scratchnet'
)


def can_export() -> bool:
    return find_spec("jupytext") is not None


def export_notebooks(folder: str | os.PathLike[str]) -> tuple[list[Path], list[Path]]:
    """Write each lesson that has no notebook in `folder` yet. Returns (written, left alone)."""
    if not can_export():
        raise InputError(f"{NEEDS_JUPYTEXT}.")
    if os.path.lexists(folder) and not Path(folder).is_dir():
        raise InputError(f"Expected a folder for the notebooks, but {folder} is a file.")
    written, kept = [], []
    for lesson in lesson_files():
        path = Path(folder) / f"{lesson.stem}.ipynb"
        if not os.path.lexists(path) and add_file(path, to_notebook(lesson.read_text("utf-8"))):
            written.append(path)
        else:
            kept.append(path)
    return written, kept


def to_notebook(lesson: str) -> str:
    """A lesson's Markdown as the text of an .ipynb file."""
    import jupytext  # type: ignore[import-untyped]

    notebook = jupytext.reads(lesson, fmt="md")
    notebook.metadata.pop("jupytext", None)  # so that Jupyter pairs it with no other file
    for cell in notebook.cells:
        if cell.cell_type == "markdown":
            # Jupyter shows a fenced math block as code.
            text = re.sub(r"^```math\n(.*?)\n```$", r"$$\n\1\n$$", cell.source, flags=re.M | re.S)
            cell.source = re.sub(r"\]\((\w+)\.md\)", r"](\1.ipynb)", text)
    return str(jupytext.writes(notebook, fmt="ipynb"))
