"""Writing files so that a crash leaves the old version or the new one, never half of either."""

import os
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from scratchnet.errors import InputError

WAITS = (0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1, 2, 4)
"""Seconds between tries. Windows cannot replace a file while a scanner or a viewer has it open."""


@contextmanager
def atomic_write(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """Open a binary file that takes the name `path` only once it is complete."""
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.{uuid.uuid4().hex[:8]}.partial")
    try:
        with partial.open("wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        _replace(partial, path)
    except OSError as error:
        # A failed write, as on a full disk, names no file, and the others name the partial one.
        if error.errno and error.filename in (None, str(partial)):
            raise OSError(error.errno, error.strerror, str(path)) from error
        raise
    finally:
        with suppress(OSError):
            partial.unlink()


def write_text(path: str | os.PathLike[str], text: str) -> None:
    """Write UTF-8 text atomically."""
    with atomic_write(path) as file:
        file.write(text.encode())


@contextmanager
def exclusive(lock: Path, name: object) -> Iterator[None]:
    """Keep other processes away from `name` meanwhile. The system frees a killed one's lock."""
    from filelock import FileLock, Timeout  # slow to import

    lock.parent.mkdir(parents=True, exist_ok=True)
    try:
        held = FileLock(lock, timeout=0).acquire()
    except Timeout:
        raise InputError(
            f"Another run is writing to {name} right now. Wait for it, or write somewhere else."
        ) from None
    with held:
        try:
            yield
        finally:
            with suppress(OSError):
                lock.unlink()


def _replace(source: Path, target: Path) -> None:
    for seconds in WAITS:
        with suppress(PermissionError):
            return os.replace(source, target)
        time.sleep(seconds)
    os.replace(source, target)
