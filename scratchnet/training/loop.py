"""The training loop, which can be stopped at any moment and taken up again."""

import dataclasses
import time
from pathlib import Path
from typing import Any

import numpy as np
from tqdm import tqdm

from scratchnet.data import Dataset
from scratchnet.errors import DivergedError, InputError
from scratchnet.training.archive import open_archive
from scratchnet.training.checkpoint import restore_checkpoint, save_checkpoint
from scratchnet.training.folder import CHECKPOINT
from scratchnet.training.job import Job, Settings
from scratchnet.training.team import Team

CHECKPOINT_SECONDS = 5.0
BAR = "{percentage:3.0f}%|{bar}| step {n}/{total}, {remaining} left{postfix}"


def fit(
    job: Job, settings: Settings, dataset: Dataset, folder: Path, progress: bool, team: Team
) -> dict[str, Any]:
    """Take whatever steps the folder's checkpoint lacks. Returns its notes: history and seconds."""
    checkpoint = folder / CHECKPOINT
    notes: dict[str, Any] = {"seconds": 0.0, "history": [], "unreported": []}
    if checkpoint.exists():
        with open_archive(checkpoint) as (header, _):
            began_on = header["notes"]["fingerprint"]
        if began_on != dataset.fingerprint:
            raise InputError(f"The run in {folder} began on other data than {settings.data} holds.")
        notes = restore_checkpoint(checkpoint, job.model, job.optimizer, job.rng)
        for unfinished in folder.glob(f".{CHECKPOINT}.*.partial"):  # left by a kill
            unfinished.unlink()
    notes |= {"fingerprint": dataset.fingerprint, "settings": dataclasses.asdict(settings)}
    if job.optimizer.steps < job.steps:
        _take_steps(job, checkpoint, notes, progress, team)
    return notes


def _take_steps(
    job: Job, checkpoint: Path, notes: dict[str, Any], progress: bool, team: Team
) -> None:
    began = time.perf_counter() - notes["seconds"]

    def save() -> float:
        notes["seconds"] = time.perf_counter() - began
        save_checkpoint(checkpoint, job.model, job.optimizer, job.rng, notes)
        return time.perf_counter()

    first = job.optimizer.steps
    saved_at = save()
    bar = tqdm(
        total=job.steps,
        initial=first,
        bar_format=BAR,
        smoothing=0.05,
        mininterval=0.5,
        disable=not progress,
    )
    with bar, np.errstate(all="ignore"):  # an overflow is reported once, by the loss
        if first == 0:
            job.start()
            bar.unpause()
        plan = {name: notes[name] for name in ("settings", "fingerprint")}
        team.announce(plan | {"first": first, "rng": job.rng.bit_generator.state})
        for step in range(first, job.steps):
            try:
                figures, grads = team.gradient(job, step)
            except DivergedError as error:
                raise DivergedError(f"Training stopped at step {step + 1}. {error}") from error
            job.optimizer.step(grads)
            notes["unreported"].append(figures)
            if (step + 1) % job.report_every == 0 or step + 1 == job.steps:
                bar.set_postfix_str(_report(job, notes), refresh=False)
            bar.update()
            if time.perf_counter() - saved_at >= CHECKPOINT_SECONDS:
                saved_at = save()
    save()


def _report(job: Job, notes: dict[str, Any]) -> str:
    """Add a row to the history, and return the validation figures as text."""
    batches, notes["unreported"] = notes["unreported"], []
    means = {f"train_{k}": float(np.mean([batch[k] for batch in batches])) for k in batches[0]}
    validation = job.validate(notes["history"])
    row = {f"validation_{name}": value for name, value in validation.items()}
    notes["history"].append({"step": job.optimizer.steps} | means | row)
    return "validation " + ", ".join(f"{name} {value:.3f}" for name, value in validation.items())
