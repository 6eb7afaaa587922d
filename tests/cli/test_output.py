"""Commands whose reader has gone."""

import os
import subprocess
import sys

import numpy as np
import pytest


@pytest.mark.parametrize(
    ("arguments", "status"), [("train bsnet --data own.npz --steps 2", 0), ("data info nowhere", 2)]
)
def test_a_closed_pipe_changes_neither_the_work_nor_the_status(arguments, status, tmp_path):
    np.savez(tmp_path / "own.npz", x=np.random.default_rng(0).random((20, 4, 4)), y=[0, 1] * 10)
    reader, writer = os.pipe()
    os.close(reader)
    command = [sys.executable, "-m", "scratchnet", *arguments.split()]
    with open(writer, "wb") as pipe:
        assert subprocess.run(command, cwd=tmp_path, stdout=pipe, stderr=pipe).returncode == status
    assert (tmp_path / "runs/bsnet/metrics.json").exists() == (status == 0)
