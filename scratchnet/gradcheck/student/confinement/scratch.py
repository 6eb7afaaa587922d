"""The folder that a student's code may write to, and the environment in which it starts."""

import os
import re
import site
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

from scratchnet.backend import get_backend
from scratchnet.gradcheck.student.confinement.mirror import SCRATCH_PREFIX, Places, twin_of

KEPT_VARIABLES = "PATH|(DY)?LD_LIBRARY_PATH|PYTHONHOME|SYSTEMROOT"
KEPT_FOR_CUPY = f"{KEPT_VARIABLES}|CUDA_.*|CUPY_.*|CONDA_PREFIX"


class Scratch:
    """Made at once, and gone after `remove`.

    Attributes:
        places: where the code may go.
        file, root, start, home: the twins, as `mirror` calls them, of the student's file and
            project, of the folder in which the code starts, and of its home.
    """

    def __init__(
        self, path: Path, root: Path, hidden: Sequence[str | os.PathLike[str]], as_author: bool
    ) -> None:
        self._temporary = tempfile.TemporaryDirectory(
            "", SCRATCH_PREFIX, ignore_cleanup_errors=True
        )
        self.folder, beside = Path(self._temporary.name).resolve(), path.parent.resolve()
        secrets = [Path(secret) for secret in hidden]
        if as_author or home().is_relative_to(root):  # keys and passwords are kept in these
            private = *home().glob(".*"), home() / "Library", home() / "AppData"
            secrets += [entry for entry in private if os.path.realpath(entry) != str(root)]
        if as_author:
            secrets.append(Path("/proc"))  # other programs' environments
        resolved = [os.path.realpath(secret) for secret in secrets]
        self.places = Places(str(self.folder), str(root), str(beside), resolved, as_author)
        self.file, self.root = self._twin(beside) / path.name, self._twin(root)
        self.start = self._twin(Path.cwd().resolve() if as_author else beside)
        self.home = self._twin(home()) if as_author else self.folder / "home"
        for folder in self.file.parent, self.start, self.home, self.folder / "tmp":
            folder.mkdir(parents=True, exist_ok=True)

    def remove(self) -> None:
        self._temporary.cleanup()

    def environment(self) -> dict[str, str]:
        """What Python needs to start, and nothing of the user's."""
        kept = KEPT_FOR_CUPY if get_backend() == "cupy" else KEPT_VARIABLES
        paths = [str(Path(__file__).parents[4]), *os.getenv("PYTHONPATH", "").split(os.pathsep)]
        # On Windows, open() takes text to be in the author's code page, and so their data may be.
        own_code_page = self.places.as_author and sys.platform == "win32"
        return {
            "CUPY_CACHE_DIR": str(home() / ".cupy" / "kernel_cache"),
            **{name: value for name, value in os.environ.items() if re.fullmatch(kept, name)},
            **dict.fromkeys(["HOME", "USERPROFILE"], str(self.home)),
            **dict.fromkeys(["TMPDIR", "TEMP", "TMP"], str(self.folder / "tmp")),
            **dict.fromkeys(["OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS", "MKL_NUM_THREADS"], "1"),
            "PYTHONPATH": os.pathsep.join(os.path.abspath(path) for path in paths if path),
            "PYTHONUSERBASE": site.getuserbase(),
            "PYTHONHASHSEED": "0",  # the order of a set must not change a mark
            "PYTHONUTF8": str(sys.flags.utf8_mode) if own_code_page else "1",
            "USER": "student",
            "SCRATCHNET_BACKEND": get_backend(),
        }

    def _twin(self, real: Path) -> Path:
        return Path(twin_of(self.folder, real))


def home() -> Path:
    return Path(os.path.expanduser("~")).resolve()
