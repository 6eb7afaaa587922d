"""`train`: from a model's name to a folder with the trained model, its figures and its metrics."""

import dataclasses
import json
import sys
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

from scratchnet import data as datasets
from scratchnet import expect
from scratchnet.data.catalog import standard_name
from scratchnet.errors import CheckpointError, InputError
from scratchnet.files import write_text
from scratchnet.training import folder as folders
from scratchnet.training.archive import PathLike, open_archive
from scratchnet.training.checkpoint import restore_checkpoint
from scratchnet.training.classify import NETWORKS, ClassifyJob
from scratchnet.training.job import Job, Settings
from scratchnet.training.loop import run_steps
from scratchnet.training.saving import save
from scratchnet.training.warp import WarpJob

RECIPES = ("quick", "paper")

JOBS: dict[str, tuple[Callable[[Settings, datasets.Dataset], Job], str]] = {
    "cwnl": (WarpJob, "digits"),
    **dict.fromkeys(NETWORKS, (ClassifyJob, "cifar10")),
}
"""For each model's name, its job and its default data."""


def train(
    model: str,
    *,
    recipe: str | None = None,
    data: PathLike | None = None,
    seed: int | None = None,
    steps: int | None = None,
    epochs: int | None = None,
    out: PathLike | None = None,
    resume: bool = False,
    progress: bool = True,
) -> tuple[Path, dict[str, Any]]:
    """Do what `scratchnet train` does, on the current backend. Returns the folder and the metrics.

    When resuming, a setting left as None keeps the value that the run began with.
    """
    if model not in JOBS:
        raise InputError(f"Unknown model {model!r}. Choose from {list(JOBS)}.")
    make_job, default_data = JOBS[model]
    given: dict[str, Any] = {
        "recipe": recipe,
        "data": _source(data),
        "seed": seed,
        "steps": steps,
        "epochs": epochs,
    }
    given = {"model": model} | {name: value for name, value in given.items() if value is not None}

    folder = Path(out) if out is not None else folders.latest_folder(model) if resume else None
    if resume and folder and (folder / folders.CHECKPOINT).exists():
        with open_archive(folder / folders.CHECKPOINT) as (header, _):
            notes: dict[str, Any] = header["notes"]
            began, began_on = Settings(**notes["settings"]), notes["fingerprint"]
        settings = _resumed_settings(folder, began, given)
    else:
        if folder:
            folders.refuse_if_used(folder)
        if resume and progress:
            print(f"{folder} has no checkpoint yet, so the run starts anew.", file=sys.stderr)
        settings, resume = _checked(Settings(**{"data": default_data} | given)), False

    dataset = datasets.resolve(settings.data)
    fingerprint = _fingerprint(dataset)
    if resume and fingerprint != began_on:
        raise InputError(f"The run in {folder} began on other data than {settings.data} holds.")
    job = make_job(settings, dataset)
    folder = folder or folders.new_folder(model)
    checkpoint = folder / folders.CHECKPOINT
    if resume:
        notes = restore_checkpoint(checkpoint, job.model, job.optimizer, job.rng)
        if (folder / folders.METRICS).exists():
            return folder, json.loads((folder / folders.METRICS).read_bytes())
    else:
        folders.refuse_if_used(folder)  # again, since loading the data takes a while
        notes = {"fingerprint": fingerprint, "seconds": 0.0, "history": [], "unreported": []}
    notes["settings"] = dataclasses.asdict(settings)

    if progress:
        print(
            f"Training {model} ({job.model.n_params:,} parameters) on {dataset.description},"
            f" into {folder}",
            file=sys.stderr,
        )
    try:
        run_steps(job, checkpoint, notes, progress)
        save(job.model, folder / folders.MODEL)
        results = job.finish(folder, notes["history"])
    except KeyboardInterrupt:
        raise KeyboardInterrupt(f"Add --resume to continue the run in {folder}.") from None
    metrics = {
        "model": model,
        "recipe": settings.recipe,
        **results,
        "parameters": job.model.n_params,
        "steps": job.steps,
        "seconds": round(notes["seconds"], 1),
        "seed": settings.seed,
        "backend": job.model.backend,
        "data": dataset.description,
        "history": notes["history"],
    }
    # Written last, so that its presence means a finished run.
    write_text(folder / folders.METRICS, json.dumps(metrics, indent=2) + "\n")
    return folder, metrics


def _source(data: PathLike | None) -> str | None:
    """A path is made absolute, so that the run can be resumed from another directory."""
    if data is None:
        return None
    is_name = isinstance(data, str) and standard_name(data)
    return str(data) if is_name else str(Path(data).expanduser().resolve())


def _checked(settings: Settings) -> Settings:
    if settings.recipe not in RECIPES:
        raise InputError(f"Unknown recipe {settings.recipe!r}. Choose from {RECIPES}.")
    if settings.seed < 0:
        raise InputError(f"Expected a seed of 0 or more, got {settings.seed}.")
    lengths = {"steps": settings.steps, "epochs": settings.epochs}
    lengths = {name: value for name, value in lengths.items() if value is not None}
    if len(lengths) > 1:
        raise InputError("Give the run's length in steps or in epochs, not both.")
    expect.counts(**lengths)
    return settings


def _resumed_settings(folder: Path, stored: Settings, given: dict[str, Any]) -> Settings:
    for name, value in given.items():
        began = getattr(stored, name)
        if name != "data" and value != began:  # data may move: its fingerprint is compared instead
            raise CheckpointError(
                f"The run in {folder} began with {name} {'unset' if began is None else began}, and"
                f" cannot continue with {value}. Resume it as it began, or choose another --out."
            )
    return dataclasses.replace(stored, **given)


def _fingerprint(dataset: datasets.Dataset) -> int:
    checksum = 0
    for split in dataset.train, dataset.test:
        for array in split.images, split.labels:
            checksum = zlib.crc32(array.ravel().data, checksum)
    return checksum
