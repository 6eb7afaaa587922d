"""The rewards: real networks that train on a student's own functions."""

import importlib
import io
import sys
import textwrap
import time
from pathlib import Path
from typing import NamedTuple

import numpy as np
from tqdm import tqdm

from scratchnet import expect
from scratchnet.course.catalogue import EXERCISES
from scratchnet.course.progress import Progress
from scratchnet.course.rewards.yours import Yours
from scratchnet.errors import DivergedError, InputError

PATIENCE_SECONDS = 240


class Reward(NamedTuple):
    """The module of a reward's name has a class `Training`, with `step` and `finish`."""

    steps: int
    exercises: str  # each after those that it is built from

    @property
    def needs(self) -> list[str]:
        return self.exercises.split()


REWARDS = {
    "digits": Reward(1500, "dense relu softmax_cross_entropy momentum_step two_layer"),
    "warp": Reward(
        1000,
        "dense sigmoid elu binary_cross_entropy pair_table subnet cwnl_forward cwnl excess_bce"
        " adam_step",
    ),
    "bsconvnet": Reward(
        600,
        "dense relu softmax_cross_entropy im2col col2im conv2d max_pool batch_norm"
        " running_statistics adam_step with_negation bs_dense project fold_weights bs_conv2d"
        " bs_max_pool",
    ),
}


def claim(progress: Progress, name: str, steps: int | None, seed: int) -> tuple[str, Path]:
    """Train a reward's network. Returns what it scored, and the picture that was saved."""
    reward = REWARDS[name]
    steps = reward.steps if steps is None else steps
    expect.counts(steps=steps)
    if seed < 0:
        raise InputError(f"Expected a seed of 0 or more, got {seed}.")
    needs = [EXERCISES[need] for need in reward.needs]
    if lacking := [e for e, verdict in progress.verdicts(needs).items() if verdict != "pass"]:
        lines = [
            f"  {e.name} (lesson {e.lesson_number})" for e in EXERCISES.values() if e in lacking
        ]
        heading = f"{name} trains on your own code. These exercises have to pass first:"
        raise InputError("\n".join([heading, *lines]))

    start, losses = time.monotonic(), []
    with Yours(progress.workspace, needs) as yours, np.errstate(all="ignore"):
        module = importlib.import_module(f"{__name__}.{name}")
        training = module.Training(yours, steps, np.random.default_rng(seed))
        first_step, warned = time.monotonic(), False
        for step in tqdm(range(steps), "Training", unit="step", leave=False, disable=None):
            losses.append(float(training.step(step)))
            if not np.isfinite(losses[-1]):
                raise DivergedError(
                    f"The loss became {losses[-1]} at step {step + 1}. Training is in float32,"
                    " where exp overflows above 88. Can that happen in one of your functions?"
                )
            spent = time.monotonic() - first_step
            if not warned and spent > 5 and spent * steps / (step + 1) > PATIENCE_SECONDS:
                warned = True
                tqdm.write(_slow(yours, spent * steps / (step + 1)), sys.stderr)
        score, figure = training.finish(losses)
    picture = io.BytesIO()
    figure.savefig(picture, format="png", dpi=110)
    answers = ", ".join(reward.needs)
    took = f"{steps:,} steps took {time.monotonic() - start:.0f} s, on your answers to {answers}."
    summary = f"{score}\n{textwrap.fill(took, 88)}"
    return summary, progress.workspace.save_new("results", name, ".png", picture.getvalue())


def _slow(yours: Yours, seconds: float) -> str:
    return (
        f"At this pace, training will take {seconds / 60:.0f} minutes. The most time goes in your"
        f" {yours.slowest()}: has it a loop that NumPy could do? You can also ask for"
        " fewer --steps."
    )
