"""Reading a student's .py file or notebook as pieces of Python."""

import json
import re
from importlib.util import decode_source
from pathlib import Path
from typing import NamedTuple

from scratchnet.errors import InputError

SUFFIXES = (".py", ".ipynb")
MAX_BYTES = 50 * 2**20
PYTHON_CELL_MAGICS = ("%%time", "%%capture", "%%writefile")


class Piece(NamedTuple):
    label: str  # "dense.py", or "lab.ipynb, cell 3"
    code: str


def read_pieces(path: Path) -> list[Piece]:
    """A file's code: all of it at once, or a notebook's code cells without their magics."""
    if path.suffix.lower() not in SUFFIXES or not path.is_file():
        problem = "is not a .py or .ipynb file" if path.exists() else "does not exist"
        raise InputError(f"{path} {problem}.")
    if path.stat().st_size > MAX_BYTES:
        raise InputError(f"{path.name} is over {MAX_BYTES >> 20} MB. Clear its outputs or data.")
    if path.suffix.lower() == ".ipynb":
        return _cells(path)
    try:
        code = decode_source(path.read_bytes())
    except (SyntaxError, UnicodeError):
        code = "\0"
    if "\0" in code:
        raise InputError(f"{path.name} is not UTF-8 text. Save it with the encoding UTF-8.")
    return [Piece(path.name, code)]


def defined_names(path: Path) -> list[str]:
    """The functions that a file appears to define, found without running or even parsing it."""
    code = "\n".join(piece.code for piece in read_pieces(path))
    return [a or b for a, b in re.findall(r"^(?:def +(\w+)|(\w+ward) *=)", code, re.MULTILINE)]


def _cells(path: Path) -> list[Piece]:
    try:
        cells = json.loads(path.read_bytes())["cells"]
        return [
            Piece(f"{path.name}, cell {number}", _without_magics("".join(cell["source"])))
            for number, cell in enumerate(cells, start=1)
            if cell["cell_type"] == "code"
        ]
    except (ValueError, KeyError, TypeError, RecursionError) as error:
        raise InputError(
            f"{path.name} is not a Jupyter notebook, or is damaged ({error!r})."
            " Open it in Jupyter and save it again."
        ) from error


def _without_magics(code: str) -> str:
    """Blank out IPython's own commands, keeping the numbers of the lines."""
    if code.lstrip().startswith("%%") and not code.lstrip().startswith(PYTHON_CELL_MAGICS):
        return ""
    return re.sub(r"^([ \t]*)(?:%%?[A-Za-z]|![^=]).*$", r"\1pass", code, flags=re.MULTILINE)
