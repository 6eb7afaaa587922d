"""The training loop, which can be stopped at any moment and taken up again."""

import time
from pathlib import Path
from typing import Any

import numpy as np
from tqdm import tqdm

from scratchnet.errors import DivergedError
from scratchnet.training.checkpoint import save_checkpoint
from scratchnet.training.job import Job

CHECKPOINT_SECONDS = 5.0
BAR = "{percentage:3.0f}%|{bar}| step {n}/{total}, {remaining} left{postfix}"


def run_steps(job: Job, checkpoint: Path, notes: dict[str, Any], progress: bool) -> None:
    """Take the remaining steps. `notes` gathers the history and the time, and is checkpointed."""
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
        for step in range(first, job.steps):
            try:
                figures, grads = job.gradient(step)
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
    validation = job.validate()
    row = {f"validation_{name}": value for name, value in validation.items()}
    notes["history"].append({"step": job.optimizer.steps} | means | row)
    return "validation " + ", ".join(f"{name} {value:.3f}" for name, value in validation.items())
