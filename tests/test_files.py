"""Writing files on a disk that is full, or beside a program that holds them."""

import errno
import os
import subprocess
import sys

import pytest

from scratchnet import files
from scratchnet.errors import InputError


@pytest.fixture
def path(tmp_path, monkeypatch):
    monkeypatch.setattr("time.sleep", lambda seconds: None)
    files.write_text(tmp_path / "checkpoint.npz", "old")
    return tmp_path / "checkpoint.npz"


def held_for(tries, monkeypatch):
    """As Windows behaves while another program has the target open."""
    refusals, replace = [None] * tries, os.replace

    def held(source, target):
        if refusals:
            refusals.pop()
            raise PermissionError(errno.EACCES, "Access is denied", str(source), None, str(target))
        replace(source, target)

    monkeypatch.setattr(os, "replace", held)


def test_a_file_that_is_held_for_a_moment_is_waited_for(path, monkeypatch):
    held_for(4, monkeypatch)
    files.write_text(path, "new")
    assert path.read_text() == "new" and os.listdir(path.parent) == [path.name]


@pytest.mark.parametrize("cause", ["Access is denied", "No space left"])
def test_a_failure_names_the_file_and_keeps_the_old_one(path, monkeypatch, cause):
    def full(descriptor):
        raise OSError(errno.ENOSPC, "No space left on device")

    held_for(100, monkeypatch)
    if "space" in cause:
        monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(OSError, match=cause) as error:
        files.write_text(path, "new")
    assert error.value.filename == str(path)
    assert path.read_text() == "old" and os.listdir(path.parent) == [path.name]


HOLDING = """
import pathlib, sys
from scratchnet.files import exclusive
with exclusive(pathlib.Path(sys.argv[1]), ""):
    print(flush=True)
    input()
"""


def test_a_lock_keeps_another_process_out_until_its_holder_dies(tmp_path):
    command, pipe = [sys.executable, "-c", HOLDING, tmp_path / ".lock"], subprocess.PIPE
    with subprocess.Popen(command, stdin=pipe, stdout=pipe) as holder:
        holder.stdout.readline()
        with pytest.raises(InputError, match="Another run"), files.exclusive(command[-1], "it"):
            pass
        holder.kill()
    with files.exclusive(tmp_path / ".lock", "it"):
        pass
    assert not os.listdir(tmp_path)
