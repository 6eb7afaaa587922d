"""`reproduce`: run a paper's experiments, and write their report."""

import json
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from scratchnet import data as datasets
from scratchnet.backend import get_backend, synchronize
from scratchnet.errors import InputError
from scratchnet.experiments import beyond, bsconvnet, cwnl
from scratchnet.experiments.study import Part, Study
from scratchnet.files import write_text
from scratchnet.training.archive import PathLike
from scratchnet.training.job import Settings
from scratchnet.training.run import JOBS, data_source


class Paper(NamedTuple):
    presets: dict[str, Any]
    parts: Callable[[Any, int], dict[str, Part]]


PAPERS = {
    "cwnl": Paper(cwnl.PRESETS, beyond.all_parts),
    "bsconvnet": Paper(bsconvnet.PRESETS, bsconvnet.parts),
}


def reproduce(
    paper: str,
    *,
    preset: str = "full",
    data: PathLike | None = None,
    out: PathLike | None = None,
    only: Sequence[str] | None = None,
    progress: bool = True,
) -> tuple[Path, dict[str, Any]]:
    """Do what `scratchnet reproduce` does. Returns the folder and what is in its results.json."""
    if paper not in PAPERS or preset not in PAPERS[paper].presets:
        raise InputError(f"Expected one of {list(PAPERS)}, full or small; got {paper}, {preset}.")
    budget = PAPERS[paper].presets[preset]
    names = list(PAPERS[paper].parts(budget, 1))
    if unknown := set(only or ()) - set(names):
        raise InputError(f"{paper} has no part {min(unknown)!r}. Choose from {', '.join(names)}.")
    source = data_source(data or budget.data)
    dataset = datasets.resolve(source)
    parts = PAPERS[paper].parts(budget, len(dataset.train))
    step_seconds = _time_a_step(paper, budget, source, dataset)  # this also refuses unfit data

    folder = Path(out or f"runs/reproduce-{paper}-{preset}")
    study = Study(folder, f"{paper}, {preset} preset", source, dataset, progress)
    waiting = [name for name in only or parts if study.result(name) is None]
    minutes = step_seconds * sum(parts[name].cost for name in waiting) / 60
    study.say(
        f"{len(waiting)} of {len(parts)} parts to run, into {folder}. Expect about"
        f" {max(minutes, 1):.0f} min. Stop at any time: the same command goes on from there."
        if waiting
        else f"Those parts are finished, so only the report in {folder} is written again."
    )
    try:
        for name in waiting:
            study.do(name, parts[name])
    except KeyboardInterrupt:
        raise KeyboardInterrupt("Run the same command to go on from here.") from None

    from scratchnet.experiments import bsconvnet_report, cwnl_report  # matplotlib is slow to import

    found = {name: result for name in parts if (result := study.result(name)) is not None}
    report = cwnl_report if paper == "cwnl" else bsconvnet_report
    heading = f"# {paper}, {preset} preset\n\nData: {dataset.description}.\n\n"
    write_text(folder / "report.md", heading + report.write(study, budget, found))
    results = {"paper": paper, "preset": preset, "budget": budget._asdict()}
    results |= {"data": dataset.description, "backend": get_backend(), "parts": found}
    write_text(folder / "results.json", json.dumps(results, indent=1) + "\n")
    return folder, results


def _time_a_step(paper: str, budget: Any, source: str, dataset: datasets.Dataset) -> float:
    job = JOBS[paper][0](Settings(paper, source, cases=getattr(budget, "cases", None)), dataset)
    seconds = []
    for step in range(4):
        start = time.perf_counter()
        job.optimizer.step(job.gradient(step)[1])
        synchronize()
        seconds.append(time.perf_counter() - start)
    return sorted(seconds)[1]
