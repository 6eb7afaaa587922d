"""Landlock, with which a Linux process gives up rights for itself and all that it starts.

The numbers are those of linux/landlock.h. Each version of Landlock knows more rights.
"""

import ctypes
import os
import struct
import sys
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

CREATE_RULESET, ADD_RULE, RESTRICT_SELF = 444, 445, 446  # system calls
ASK_VERSION, PATH_BENEATH, NO_NEW_PRIVILEGES = 1, 1, 38

EXECUTE, WRITE_FILE, READ_FILE, READ_FOLDER = 1, 2, 4, 8
MAKE_DEVICES = 1 << 6 | 1 << 11
TRUNCATE, CONTROL_DEVICE = 1 << 14, 1 << 15
OF_A_FILE = WRITE_FILE | READ_FILE | TRUNCATE | CONTROL_DEVICE  # the other rights are a folder's
NUMBER_OF_RIGHTS = {1: 13, 2: 14, 3: 15, 4: 15}  # and 16 from version 5 on

TCP_VERSION, BIND_AND_CONNECT = 4, 0b11
SCOPE_VERSION, SIGNALS_AND_ABSTRACT_SOCKETS = 6, 0b11


def version() -> int:
    """Landlock's version on this system, or 0 if it has none."""
    if sys.platform != "linux":
        return 0
    try:
        return _call(CREATE_RULESET, None, 0, ASK_VERSION)
    except OSError:
        return 0


def usable_version(readable: Sequence[Path]) -> int:
    """`version`, or 0 if something that Landlock was told to allow could then not be read.

    Some file systems, such as WSL2's /mnt/c, forget what they were granted. There is no way back
    from Landlock, but it binds one thread at a time, so a spare thread tries it.
    """
    if known := version():
        paths = list(filter(_can_read, readable))
        with ThreadPoolExecutor(1) as spare:
            spare.submit(restrict, known, paths, []).result()
            if not all(spare.map(_can_read, paths)):
                return 0
    return known


def _can_read(path: Path) -> bool:
    with suppress(OSError):
        if path.is_dir() or path.is_file():  # opening a pipe or a device may block
            os.close(os.open(path, os.O_RDONLY))
            return True
    return False


def restrict(known: int, readable: Sequence[Path], writable: Sequence[Path]) -> None:
    """Give up everything but these files and folders. `known` is Landlock's version."""
    rights = 2 ** NUMBER_OF_RIGHTS.get(known, 16) - 1
    network = BIND_AND_CONNECT if known >= TCP_VERSION else 0
    scopes = SIGNALS_AND_ABSTRACT_SOCKETS if known >= SCOPE_VERSION else 0
    handled = struct.pack("=QQQ", rights, network, scopes)
    ruleset = _call(CREATE_RULESET, handled, len(handled), 0)
    try:
        for path in readable:
            _allow(ruleset, path, READ_FILE | READ_FOLDER)
        for path in writable:
            _allow(ruleset, path, rights & ~(EXECUTE | MAKE_DEVICES))
        ctypes.CDLL(None).prctl(NO_NEW_PRIVILEGES, *map(ctypes.c_ulong, (1, 0, 0, 0)))
        _call(RESTRICT_SELF, ruleset, 0)
    finally:
        os.close(ruleset)


def _allow(ruleset: int, path: Path, rights: int) -> None:
    assert sys.platform == "linux"
    with suppress(OSError):  # what cannot be opened now stays forbidden
        descriptor = os.open(path, os.O_PATH)
        try:
            rule = struct.pack("=Qi", rights if path.is_dir() else rights & OF_A_FILE, descriptor)
            _call(ADD_RULE, ruleset, PATH_BENEATH, rule, 0)
        finally:
            os.close(descriptor)


def _call(*args: int | bytes | None) -> int:
    words = [ctypes.c_long(arg) if isinstance(arg, int) else arg for arg in args]
    result = int(ctypes.CDLL(None, use_errno=True).syscall(*words))
    if result < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return result
