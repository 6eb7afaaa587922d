"""The run in unfinished/ can be taken up by today's recipe. Its data is not needed for that."""

from pathlib import Path

import numpy as np

from scratchnet.data import Dataset, Split
from scratchnet.training import restore_checkpoint
from scratchnet.training.job import run_notes
from scratchnet.training.run import make_job


def test_the_checkpoint_fits_its_recipe():
    path = Path(__file__).parents[2] / "unfinished/bsconvnet-paper/checkpoint.npz"
    notes, blank = run_notes(path), Split(np.zeros((20, 3, 32, 32), "f"), np.arange(20) % 10)
    job = make_job(notes["settings"], Dataset("blank", blank, blank, tuple("0123456789"), ""))
    optimizer = job.arguments["optimizer"]
    restore_checkpoint(path, job.model, optimizer, job.rng)
    assert optimizer.steps >= notes["history"][-1]["step"] > 0
    assert job.arguments["seed"] == notes["seed"]
