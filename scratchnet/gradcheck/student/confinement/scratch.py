"""The folder in which a student's code runs: a mirror of the author's, a home and a temp."""

import os
import re
import shutil
import site
import tempfile
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from scratchnet.backend import get_backend

PREFIX = "scratchnet-run-"

# Beyond these, the mirror holds links, so that a data set beside the file costs no time.
COPIED_FILES = 500
COPIED_BYTES = 32 * 2**20

LEVELS_UP = 2  # how far above a file its project may begin, as for ch04/net.py beside common/

KEPT_VARIABLES = "PATH|(DY)?LD_LIBRARY_PATH|PYTHONHOME|SYSTEMROOT"
KEPT_FOR_CUPY = f"{KEPT_VARIABLES}|CUDA_.*|CUPY_.*|CONDA_PREFIX"


class Scratch:
    """Made at once, and gone after `remove`.

    Attributes:
        folder: all that the code may write to.
        root: the author's folder, which the code may read, apart from what is `hidden`.
        mirror, file: the mirror of `root` inside `folder`, and the student's file in it.
    """

    def __init__(self, path: Path, root: Path, hidden: Sequence[str | os.PathLike[str]]) -> None:
        self._temporary = tempfile.TemporaryDirectory(prefix=PREFIX, ignore_cleanup_errors=True)
        self.folder, self.root = Path(self._temporary.name).resolve(), root.resolve()
        self.hidden = [Path(secret).resolve() for secret in hidden]
        if _home().is_relative_to(self.root):  # keys and passwords are kept in these
            self.hidden += [*_home().glob(".*"), _home() / "Library", _home() / "AppData"]
        self.mirror = self.folder / "work" / (self.root.name or "root")
        self.file = self.mirror / path.parent.resolve().relative_to(self.root) / path.name
        for folder in self.file.parent, self.folder / "home", self.folder / "tmp":
            folder.mkdir(parents=True)
        shutil.copyfile(path, self.file)
        self._fill(path.parent.resolve())

    def remove(self) -> None:
        self._temporary.cleanup()

    def environment(self) -> dict[str, str]:
        """What Python needs to start, and nothing of the user's."""
        kept = KEPT_FOR_CUPY if get_backend() == "cupy" else KEPT_VARIABLES
        paths = [str(Path(__file__).parents[4]), *os.getenv("PYTHONPATH", "").split(os.pathsep)]
        return {
            "CUPY_CACHE_DIR": str(_home() / ".cupy" / "kernel_cache"),
            **{name: value for name, value in os.environ.items() if re.fullmatch(kept, name)},
            **dict.fromkeys(["HOME", "USERPROFILE"], str(self.folder / "home")),
            **dict.fromkeys(["TMPDIR", "TEMP", "TMP"], str(self.folder / "tmp")),
            **dict.fromkeys(["OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS", "MKL_NUM_THREADS"], "1"),
            "PYTHONPATH": os.pathsep.join(os.path.abspath(path) for path in paths if path),
            "PYTHONUSERBASE": site.getuserbase(),
            "PYTHONHASHSEED": "0",  # the order of a set must not change a mark
            "PYTHONUTF8": "1",
            "USER": "student",
            "SCRATCHNET_BACKEND": get_backend(),
        }

    def _fill(self, first: Path) -> None:
        """Copy what is small and near the file, and link the rest."""
        queue = [folder for folder in (first, *first.parents) if folder.is_relative_to(self.root)]
        files_left, bytes_left = COPIED_FILES, COPIED_BYTES
        for folder in queue:
            for entry in sorted(_entries(folder), key=lambda path: path.suffix != ".py"):
                twin = self.mirror / entry.relative_to(self.root)
                if entry in self.hidden or entry.name.startswith(PREFIX) or twin.exists():
                    continue
                with suppress(OSError):  # unreadable, or a link on a system that allows none
                    plain = files_left > 0 and not entry.is_symlink()
                    if plain and entry.is_file() and entry.stat().st_size <= bytes_left:
                        shutil.copyfile(entry, twin)
                        files_left, bytes_left = files_left - 1, bytes_left - twin.stat().st_size
                    elif plain and _is_small_folder(entry):
                        twin.mkdir()
                        queue.append(entry)
                        files_left -= 1
                    else:
                        twin.symlink_to(entry)


def package_root(path: Path) -> Path:
    """The file's folder or, inside a package, the folder that holds the outermost package."""
    root = path.parent.resolve()
    while (root / "__init__.py").is_file() and not _is_shared(root.parent):
        root = root.parent
    return root


def project_root(path: Path) -> Path:
    """`package_root`, or a folder above it that holds a module or a `../path` that the file names.

    This trusts the file, so it is for checking one's own work and not for grading.
    """
    root, text = package_root(path), path.read_text("utf-8", "replace")
    modules = set(re.findall(r"""(?m)(?:^|")\s*(?:from|import) +\.*(\w+)""", text))
    modules = {name for name in modules if not _has_module(path.parent, name)}
    for level, above in enumerate(path.parent.resolve().parents[:LEVELS_UP], start=1):
        if _is_shared(above):
            break
        named = re.findall(rf"""['"](?:\.\./){{{level}}}(\w[\w.-]*)""", text)
        if any(_has_module(above, name) for name in modules) or any(
            os.path.exists(above / name) for name in named
        ):
            root = above if root.is_relative_to(above) else root
    return root


def _has_module(folder: Path, name: str) -> bool:
    files = [folder / f"{name}.py", *(p for p in _entries(folder / name) if p.suffix == ".py")]
    return any(map(os.path.isfile, files))


def _is_shared(folder: Path) -> bool:
    """Whether a folder holds much more than one project."""
    homes = _home(), Path(tempfile.gettempdir()).resolve()
    return any(home.is_relative_to(folder) for home in homes)


def _is_small_folder(path: Path) -> bool:
    tools = path.name.startswith((".", "__pycache__")) or (path / "pyvenv.cfg").exists()
    return path.is_dir() and not tools and len(os.listdir(path)) <= COPIED_FILES


def _entries(folder: Path) -> list[Path]:
    try:
        return sorted(folder.iterdir())
    except OSError:
        return []


def _home() -> Path:
    return Path(os.path.expanduser("~")).resolve()
