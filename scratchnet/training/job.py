"""What the training loop needs to know about one network and its task."""

from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol, TypeAlias

import numpy as np

from scratchnet.errors import InputError
from scratchnet.layers.base import Grads
from scratchnet.optim import Optimizer

History: TypeAlias = list[dict[str, float]]
"""One row per report: the step, the mean training loss since the last, and `Job.validate`."""

WHOLE = slice(None)


@dataclass(frozen=True)
class Settings:
    """Everything that decides a run's result. None stands for the recipe's own value."""

    model: str
    data: str
    recipe: str = "quick"
    seed: int = 0
    steps: int | None = None
    epochs: int | None = None
    cases: int | None = None
    lr: float | None = None
    variant: str | None = None

    def require_variant_in(self, known: Collection[str]) -> None:
        if self.variant is not None and self.variant not in known:
            raise InputError(
                f"{self.model} has no variant {self.variant!r}. Choose from {', '.join(known)}."
            )


class Job(Protocol):
    """A model, its data and its recipe. All that changes lies in `model`, `optimizer` and `rng`."""

    model: Any
    optimizer: Optimizer
    rng: np.random.Generator
    steps: int
    batch: int
    report_every: int
    smallest_share: int  # of a batch, when several processes split it

    def start(self) -> None:
        """Whatever comes before the first step."""

    def gradient(self, step: int, share: slice = WHOLE) -> tuple[dict[str, float], Grads]:
        """The mean figures, "loss" among them, and gradient of that share of this step's batch."""

    def validate(self, earlier: History) -> dict[str, float]:
        """Figures on the validation data."""


class ReportingJob(Job, Protocol):
    """A job that `train` can run."""

    def finish(self, folder: Path, history: History) -> dict[str, Any]:
        """Draw the pictures and return the figures on the test data."""


def batch_order(cases: np.ndarray, batch: int, step: int, seed: list[int]) -> np.ndarray:
    """The cases of a step. Each epoch is shuffled anew, and drops its last short batch."""
    epoch, position = divmod(step, len(cases) // batch)
    order = np.random.default_rng([*seed, epoch]).permutation(cases)
    return order[position * batch : (position + 1) * batch]
