"""A student's file in a process of its own, seen from the checker's side."""

import os
import signal
import subprocess
import sys
import tempfile
import threading
import time
import weakref
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, Self

from scratchnet.backend import get_backend
from scratchnet.errors import InputError, ScratchnetError
from scratchnet.gradcheck.arguments import Leaf
from scratchnet.gradcheck.report import Verdict
from scratchnet.gradcheck.student import wire

GRACE = 3.0  # seconds for a process to stop by itself, before it is killed
START_UP = 60.0  # seconds for Python and NumPy to load, which are not the student's


@dataclass(frozen=True)
class Limits:
    """`seconds` is for loading the file, and again for each function or pair that is checked."""

    seconds: float = 20.0
    megabytes: int = 2048

    def __post_init__(self) -> None:
        if not (0 < self.seconds <= 86400 and 256 <= self.megabytes <= 2**30):
            raise InputError(
                "Expected a time limit from 0 to 86400 seconds and at least 256 MB of memory,"
                f" got {self.seconds:g} s and {self.megabytes} MB."
            )


class StudentError(ScratchnetError):
    """The student's code could not run ("error") or has not been written ("missing")."""

    def __init__(self, message: str, verdict: Verdict = "error") -> None:
        super().__init__(message)
        self.verdict = verdict


class Signature(NamedTuple):
    parameters: list[tuple[str, bool]]  # each positional one's name, and whether it is required
    borrowed: bool  # it is one of the library's own functions, imported


class StudentProcess:
    """Use as a context manager. Entering loads the file, or raises StudentError.

    Attributes:
        functions: the signature of each function that the file defines or imports.
        constants: its lists whose names end in CONSTANTS.
        skipped: what went wrong in each notebook cell that failed harmlessly.
        printed: the beginning of what the code has printed.
    """

    def __init__(self, path: str | os.PathLike[str], limits: Limits | None = None) -> None:
        self.path, self.limits = Path(path).absolute(), limits or Limits()
        self.functions: dict[str, Signature] = {}
        self.constants: dict[str, list[Any]] = {}
        self.skipped: list[str] = []
        self.printed = ""
        self._process: subprocess.Popen[bytes] | None = None
        self._end = StudentError("The student's process is not running.")
        self._seconds_left = 0.0

    def __enter__(self) -> Self:
        self._scratch = tempfile.TemporaryDirectory(
            prefix="scratchnet-", ignore_cleanup_errors=True
        )
        try:
            self.renew()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self._stop()
        self._scratch.cleanup()

    def renew(self) -> None:
        """Grant a new time allowance, and load the file again if its process has ended."""
        if self._process is None:
            self._process = _start(self._scratch.name, self.limits)
            self._kill = weakref.finalize(self, _kill, self._process)  # also runs after Ctrl-C
            self._seconds_left = START_UP
            self.request("keep", None)
            self._seconds_left = self.limits.seconds
            loaded = self.request("load", str(self.path))
            self.functions = {name: Signature(**f) for name, f in loaded["functions"].items()}
            self.constants, self.skipped = loaded["constants"], list(map(str, loaded["skipped"]))
        self._seconds_left = self.limits.seconds

    def call(self, name: str, *args: Any, cache: bool = False) -> Any:
        """Call one of the student's functions, with arrays, numbers, strings, lists and dicts.

        Any other object in the result stays in the student's process, and so does the last result
        if `cache` is set. A `Handle` comes back in its place, and can be passed to a later call.
        """
        self.require(name)
        return self.request("call", name, list(args), cache)

    def require(self, name: str) -> None:
        """Raise StudentError unless the student has written this function."""
        if name not in self.functions:
            raise StudentError(f"{self.path.name} does not define {name}.", "missing")
        if self.functions[name].borrowed:
            raise StudentError(f"{name} is imported from scratchnet. Write your own.", "missing")

    def request(self, method: str, *args: Any) -> Any:
        """Run a method of `Program` in the student's process."""
        process = self._process
        if process is None:
            raise self._end
        assert process.stdin and process.stdout
        message, start = wire.encode([method, args, self._seconds_left]), time.monotonic()
        executioner = threading.Timer(self._seconds_left + GRACE, _kill, [process])
        executioner.daemon = True
        executioner.start()
        try:
            process.stdin.write(message)
            process.stdin.flush()
            status, value, printed = wire.read(process.stdout)
            self.printed = str(printed)[:2000]
        except (EOFError, OSError, ValueError, TypeError):
            status, value = "ended", ""
        finally:
            executioner.cancel()
        self._seconds_left -= time.monotonic() - start
        if status == "timeout" or self._seconds_left < 0:
            self._stop()
            self._end = StudentError(
                f"The code did not finish within {self.limits.seconds:g} s. Is there a loop that"
                f" never ends? {value if status == 'timeout' else ''}".strip()
            )
            raise self._end
        if status == "ended":
            with suppress(subprocess.TimeoutExpired):
                process.wait(0.5)
            self._stop()
            self._end = StudentError(
                f"The code ended or crashed its Python process (exit status {process.returncode})."
                f" It may use at most {self.limits.megabytes} MB of memory."
            )
            raise self._end
        if status != "ok":
            raise StudentError(str(value)[:2000], "missing" if status == "missing" else "error")
        return value

    def _stop(self) -> None:
        if process := self._process:
            self._process = None
            self._kill()
            with suppress(OSError), process:  # leaving closes the pipes and waits
                pass


class RemotePair:
    """A `Pair` in the student's process, with the same methods."""

    def __init__(
        self, process: StudentProcess, forward: str, backward: str | None, args: Any, constants: Any
    ) -> None:
        self._process = process
        process.request("open_pair", forward, backward, args, list(constants))

    def leaves(self) -> list[Leaf]:
        leaves = self._process.request("ask_pair", "leaves", [])
        return [Leaf(str(name)[:80], *rest) for name, *rest in leaves]

    def __getattr__(self, method: str) -> Any:
        return lambda *args: self._process.request("ask_pair", method, list(args))


def _start(folder: str, limits: Limits) -> "subprocess.Popen[bytes]":
    library = str(Path(__file__).absolute().parents[3])
    environment = os.environ | {
        "PYTHONPATH": os.pathsep.join(filter(None, [library, os.environ.get("PYTHONPATH")])),
        "MPLBACKEND": "agg",
        "SCRATCHNET_BACKEND": get_backend(),
        **dict.fromkeys(["OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS", "MKL_NUM_THREADS"], "1"),
        **dict.fromkeys(["TMPDIR", "TEMP", "TMP"], folder),
    }
    program = (
        "import sys; from scratchnet.gradcheck.student.child import main;"
        " sys.dont_write_bytecode = True; main()"
    )
    return subprocess.Popen(
        [sys.executable, "-P", "-c", program, str(limits.megabytes)],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        cwd=folder,
        env=environment,
        start_new_session=True,  # a process group of its own, except on Windows
    )


def _kill(process: "subprocess.Popen[bytes]") -> None:
    """End the process and, except on Windows, any that it started."""
    if sys.platform != "win32":
        with suppress(OSError):
            os.killpg(process.pid, signal.SIGKILL)
    process.kill()
