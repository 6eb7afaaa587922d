"""The runs in unfinished/ can be taken up by today's recipes. Their data is not needed for that."""

from pathlib import Path

import numpy as np
import pytest

from scratchnet.data import Dataset, Split
from scratchnet.training import restore_checkpoint
from scratchnet.training.job import run_notes
from scratchnet.training.run import make_job


@pytest.mark.parametrize(
    ("name", "shape"), [("bsconvnet-paper", (3, 32, 32)), ("cwnl-paper", (1, 28, 28))]
)
def test_the_checkpoint_fits_its_recipe(name, shape):
    path = Path(__file__).parents[2] / "unfinished" / name / "checkpoint.npz"
    notes, blank = run_notes(path), Split(np.zeros((20, *shape), "f"), np.arange(20) % 10)
    job = make_job(notes["settings"], Dataset("blank", blank, blank, tuple("0123456789"), ""))
    optimizer = job.arguments["optimizer"]
    restore_checkpoint(path, job.model, optimizer, job.rng)
    assert optimizer.steps >= notes["history"][-1]["step"] > 0
    assert job.arguments["seed"] == notes["seed"]
