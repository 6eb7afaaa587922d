"""Training under mpiexec, with real processes."""

import json
import os
import shutil
import subprocess
import sys
import sysconfig

import numpy as np
import pytest

import scratchnet
from scratchnet import backend, data
from scratchnet.cli.main import main
from tests.twins import assert_same

MPIEXEC = shutil.which("mpiexec", path=sysconfig.get_path("scripts"))
needs_mpi = pytest.mark.skipif(not MPIEXEC, reason="the mpi extra is not installed")

GRADIENTS = """
import numpy as np
from scratchnet import data
from scratchnet.training import launched_team
from scratchnet.training.job import Settings
from scratchnet.training.run import JOBS

team, digits = launched_team(), data.load("digits")
with team.at_work():
    for model, options in [
        ("cwnl", {"cases": 7}),
        ("cwnl", {"cases": 3, "recipe": "paper"}),
        ("conv-warp", {"cases": 33}),
        ("bsconvnet", {"cases": 5, "variant": "no-batch-norm"}),
    ]:
        shared, alone = (JOBS[model][0](Settings(model, "", **options), digits) for _ in "12")
        figures, grads = team.gradient(shared, 0)
        if team.rank == 0:
            expected_figures, expected = alone.gradient(0)
            np.testing.assert_allclose([*figures.values()], [*expected_figures.values()], 1e-5)
            for name, grad in expected.items():
                np.testing.assert_allclose(grads[name], grad, atol=1e-4 * abs(grad).max())
            print(model, "agrees")
"""

FAILING = """
import os, sys
from scratchnet.cli.main import main
from scratchnet.training.classify import ClassifyJob

gradient = ClassifyJob.gradient
def fail(self, step, share):
    if step == 3 and os.environ["PMI_RANK"] == sys.argv[1]:
        raise MemoryError("this one ran out")
    return gradient(self, step, share)
ClassifyJob.gradient = fail
main("train bsnet --data own.npz --steps 8 --out shared --resume".split())
"""


def mpiexec(*arguments):
    command = [MPIEXEC, "-n", "2", sys.executable, *arguments]
    return subprocess.run(command, capture_output=True, text=True, timeout=120)


@pytest.fixture(autouse=True)
def small(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    digits = data.load("digits").train
    np.savez("own.npz", images=digits.images[:101, :, 2:26:3, 2:26:3], labels=digits.labels[:101])


@needs_mpi
def test_uneven_shares_give_the_single_processs_gradient():
    result = mpiexec("-c", GRADIENTS)
    assert (result.returncode, result.stdout.count("agrees")) == (0, 4), result.stderr


@needs_mpi
@pytest.mark.parametrize("rank", "01")
def test_one_failing_process_ends_the_job(rank):
    result = mpiexec("-c", FAILING, rank)
    assert result.returncode == 2 and f"process {rank}: error: this one ran out" in result.stderr
    assert os.listdir("shared") == ["checkpoint.npz"]


@needs_mpi
def test_two_processes_write_one_run_that_ends_where_one_process_does(tmp_path):
    arguments = ["train", "bsnet", "--data", "own.npz", "--steps", "8"]
    result = mpiexec("-m", "scratchnet", *arguments)
    assert (result.returncode, result.stdout.count("unseen images")) == (0, 1), result.stderr
    assert main([*arguments, "--out", "alone"]) == 0
    assert os.listdir("runs") == ["bsnet"]
    folders = tmp_path / "runs/bsnet", tmp_path / "alone"
    assert [json.loads((f / "metrics.json").read_text())["processes"] for f in folders] == [2, 1]
    assert_same(*(scratchnet.load(f / "model.npz").params.values() for f in folders), 1e-5)


def test_without_mpi4py_nothing_trains_twice(monkeypatch, capsys):
    monkeypatch.setenv("OMPI_COMM_WORLD_SIZE", "2")
    monkeypatch.setitem(sys.modules, "mpi4py", None)
    assert main(["train", "cwnl"]) == 2
    assert ".[mpi]" in capsys.readouterr().err and os.listdir() == ["own.npz"]


def test_processes_are_dealt_round_the_gpus(standin):
    scratchnet.set_backend("cupy")
    for process, gpu in (1, 1), (2, 0):
        backend.choose_gpu(process)
        assert standin.cuda.runtime.in_use == gpu
