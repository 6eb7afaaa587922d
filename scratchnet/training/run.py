"""`train`: from a model's name to a folder with the trained model, its figures and its metrics."""

import dataclasses
import json
import math
import sys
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
from scratchnet.training.baselines import BASELINES, BaselineJob
from scratchnet.training.classify import NETWORKS, ClassifyJob
from scratchnet.training.job import ReportingJob, Settings
from scratchnet.training.loop import fit
from scratchnet.training.saving import save
from scratchnet.training.team import Team
from scratchnet.training.warp import CWNLJob

RECIPES = ("quick", "paper")

JOBS: dict[str, tuple[Callable[[Settings, datasets.Dataset], ReportingJob], str]] = {
    "cwnl": (CWNLJob, "digits"),
    **dict.fromkeys(BASELINES, (BaselineJob, "digits")),
    **dict.fromkeys(NETWORKS, (ClassifyJob, "cifar10")),
}
"""For each model's name, its job and its default data."""


def train(
    model: str,
    *,
    out: PathLike | None = None,
    resume: bool = False,
    progress: bool = True,
    team: Team | None = None,
    **options: Any,
) -> tuple[Path, dict[str, Any]]:
    """Do what `scratchnet train` does, on the current backend. Returns the folder and the metrics.

    The options are the command's: `recipe`, `data`, `seed`, `steps`, `epochs`, `cases`, `lr` and
    `variant`. When resuming, one that is left out keeps the value that the run began with.
    With `team=launched_team()`, the processes of an MPI job share the work.
    """
    team = team or Team()
    with team.at_work():
        if team.rank == 0:
            folder, metrics = _lead(_given(model, options), out, resume, progress, team)
            team.announce({"folder": str(folder), "metrics": metrics})
            return folder, metrics
        while "metrics" not in (message := team.announce()):
            _follow(message, team)
        return Path(message["folder"]), message["metrics"]


def _lead(
    given: dict[str, Any], out: PathLike | None, resume: bool, progress: bool, team: Team
) -> tuple[Path, dict[str, Any]]:
    model = given["model"]
    make_job, default_data = JOBS[model]
    folder = Path(out) if out is not None else folders.latest_folder(model) if resume else None
    if resume and folder and (folder / folders.CHECKPOINT).exists():
        with open_archive(folder / folders.CHECKPOINT) as (header, _):
            began = Settings(**header["notes"]["settings"])
        settings = _resumed_settings(folder, began, given)
    else:
        if folder:
            folders.refuse_if_used(folder)
        if resume and progress:
            print(f"{folder} has no checkpoint yet, so the run starts anew.", file=sys.stderr)
        settings, resume = dataclasses.replace(Settings(model, default_data), **given), False
    _check(settings)

    dataset = datasets.resolve(settings.data)
    job = make_job(settings, dataset)
    team.check_shares(job)
    folder = folder or folders.new_folder(model)
    if not resume:
        folders.refuse_if_used(folder)  # again, since loading the data takes a while
    if progress:
        print(
            f"Training {model} ({job.model.n_params:,} parameters) on {dataset.description},"
            f" into {folder}",
            file=sys.stderr,
        )
    try:
        notes = fit(job, settings, dataset, folder, progress, team)
        if (folder / folders.METRICS).exists():
            return folder, json.loads((folder / folders.METRICS).read_bytes())
        save(job.model, folder / folders.MODEL)
        results = job.finish(folder, notes["history"])
    except KeyboardInterrupt:
        raise KeyboardInterrupt(f"Add --resume to continue the run in {folder}.") from None
    metrics = {
        "model": model,
        "recipe": settings.recipe,
        "variant": settings.variant,
        **results,
        "parameters": job.model.n_params,
        "steps": job.steps,
        "seconds": round(notes["seconds"], 1),
        "seed": settings.seed,
        "backend": job.model.backend,
        "processes": team.size,
        "data": dataset.description,
        "history": notes["history"],
    }
    # Written last, so that its presence means a finished run.
    write_text(folder / folders.METRICS, json.dumps(metrics, indent=2) + "\n")
    return folder, metrics


def _follow(plan: dict[str, Any], team: Team) -> None:
    """Do one process's share of each step that the leader takes."""
    settings = Settings(**plan["settings"])
    dataset = datasets.resolve(settings.data)
    if dataset.fingerprint != plan["fingerprint"]:
        raise InputError(f"{settings.data} holds other data here than on the first process.")
    job = JOBS[settings.model][0](settings, dataset)
    job.rng.bit_generator.state = plan["rng"]
    for step in range(plan["first"], job.steps):
        team.gradient(job, step)


def _given(model: str, options: dict[str, Any]) -> dict[str, Any]:
    if model not in JOBS:
        raise InputError(f"Unknown model {model!r}. Choose from {list(JOBS)}.")
    if unknown := options.keys() - {field.name for field in dataclasses.fields(Settings)}:
        raise InputError(f"Unknown training options: {sorted(unknown)}.")
    given = {name: value for name, value in options.items() if value is not None}
    if "data" in given:
        given["data"] = data_source(given["data"])
    return {"model": model} | given


def data_source(data: PathLike) -> str:
    """A path is made absolute, so that the run can be resumed from another directory."""
    is_name = isinstance(data, str) and standard_name(data)
    return str(data) if is_name else str(Path(data).expanduser().resolve())


def _check(settings: Settings) -> None:
    if settings.recipe not in RECIPES:
        raise InputError(f"Unknown recipe {settings.recipe!r}. Choose from {RECIPES}.")
    if settings.seed < 0:
        raise InputError(f"Expected a seed of 0 or more, got {settings.seed}.")
    if settings.lr is not None and not 0 < settings.lr < math.inf:
        raise InputError(f"Expected a finite learning rate above 0, got {settings.lr}.")
    if settings.steps is not None and settings.epochs is not None:
        raise InputError("Give the run's length in steps or in epochs, not both.")
    counts = {"steps": settings.steps, "epochs": settings.epochs, "cases": settings.cases}
    expect.counts(**{name: value for name, value in counts.items() if value is not None})


def _resumed_settings(folder: Path, stored: Settings, given: dict[str, Any]) -> Settings:
    for name, value in given.items():
        began = getattr(stored, name)
        if name != "data" and value != began:  # data may move: its fingerprint is compared instead
            raise CheckpointError(
                f"The run in {folder} began with {name} {'unset' if began is None else began}, and"
                f" cannot continue with {value}. Resume it as it began, or choose another --out."
            )
    return dataclasses.replace(stored, **given)
