"""What a run remembers beside its model: the history, the best weights, and their checkpoint."""

import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np

from scratchnet.backend import Array, to_backend
from scratchnet.errors import CheckpointError, InputError
from scratchnet.layers import Layer
from scratchnet.optim import Optimizer
from scratchnet.training.archive import open_archive
from scratchnet.training.checkpoint import restore_checkpoint, save_checkpoint
from scratchnet.training.gradient import Figures

Row: TypeAlias = dict[str, float]
"""One report: the "step", each "train_" figure's mean since the last, and "validation_" ones."""

History: TypeAlias = list[Row]

CHECKPOINT_SECONDS = 5.0

MUST_MATCH = {
    "fingerprint": "other data",
    "batch_size": "another batch size",
    "seed": "another seed",
}
"""The notes in which a resumed run has to agree with its checkpoint."""


class Record:
    """`score` ranks the rows of the history, lowest first. Without it, no weights are kept."""

    def __init__(
        self,
        model: Layer,
        optimizer: Optimizer,
        rng: np.random.Generator,
        score: Callable[[Row], float] | None,
        path: Path | None,
        notes: Mapping[str, Any],
    ) -> None:
        self.model, self.optimizer, self.rng = model, optimizer, rng
        self.score, self.path, self.notes = score, path, notes
        self.first_step = optimizer.steps
        self.history: History = []
        self.unreported: list[Figures] = []
        self.best: dict[str, Array] = {}
        self._began = self._saved_at = time.perf_counter()

    def report(self, validation: Figures) -> Row:
        """Add a row to the history, and keep the weights if it is the best so far."""
        steps, self.unreported = self.unreported, []
        row: Row = {"step": self.optimizer.steps}
        row |= {f"train_{k}": float(np.mean([step[k] for step in steps])) for k in steps[0]}
        row |= {f"validation_{name}": value for name, value in validation.items()}
        if self.score and (not self.best or self.score(row) < min(map(self.score, self.history))):
            self.best = {name: array.copy() for name, array in arrays_of(self.model).items()}
        self.history.append(row)
        return row

    def restore_best(self) -> None:
        arrays = arrays_of(self.model)
        for name, best in self.best.items():
            arrays[name][...] = to_backend(best, self.model.backend)

    def save(self, only_if_due: bool = False) -> None:
        now = time.perf_counter()
        if self.path is None or (only_if_due and now - self._saved_at < CHECKPOINT_SECONDS):
            return
        notes = {"seconds": now - self._began, "first_step": self.first_step, **self.notes}
        notes |= {"history": self.history, "unreported": self.unreported}
        best = {f"best/{name}": array for name, array in self.best.items()}
        save_checkpoint(self.path, self.model, self.optimizer, self.rng, notes, best)
        self._saved_at = time.perf_counter()

    def open(self, resume: bool) -> None:
        """Take up the checkpoint, or else make sure that none is overwritten."""
        if self.path is None:
            return
        if resume:
            self._resume(self.path)
        elif self.path.exists():
            raise InputError(
                f"{self.path} already exists, and was left untouched. Pass resume=True to"
                " continue that run, or choose another checkpoint."
            )

    def _resume(self, path: Path) -> None:
        if not path.exists():
            raise InputError(f"There is no checkpoint {path} to resume.")
        with open_archive(path) as (header, arrays):
            notes = header.get("notes", {})
            if "unreported" not in notes:
                raise CheckpointError(f"{path} is not a checkpoint that fit wrote.")
            for name, other in MUST_MATCH.items():
                if notes.get(name, self.notes[name]) != self.notes[name]:
                    raise CheckpointError(f"The run in {path} began with {other}.")
            self.history, self.unreported = notes["history"], notes["unreported"]
            self.first_step = notes.get("first_step", 0)
            self._began -= notes["seconds"]
        restore_checkpoint(path, self.model, self.optimizer, self.rng)
        for name in arrays_of(self.model) if self.score and self.history else ():
            # Version 0.1.0 kept the best weights in the optimiser's state.
            for stored in f"best/{name}", f"optimizer/{name.removeprefix('params/')}/best":
                if stored in arrays:
                    self.best[name] = arrays[stored]
        for unfinished in path.parent.glob(".*.partial"):  # left by a kill
            if unfinished.name.startswith(f".{path.name}."):
                unfinished.unlink()


def arrays_of(model: Layer) -> dict[str, Array]:
    """All that training can change in a model."""
    kinds = {"params": model.params, "state": model.state}
    return {f"{kind}/{name}": x for kind, arrays in kinds.items() for name, x in arrays.items()}
