"""What the training loop needs to know about one network and its task."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol, TypeAlias

import numpy as np

from scratchnet.layers.base import Grads
from scratchnet.optim import Optimizer

History: TypeAlias = list[dict[str, float]]
"""One row per report: the step, the mean training loss since the last, and `Job.validate()`."""


@dataclass(frozen=True)
class Settings:
    """Everything that decides a run's result. None stands for the recipe's own length."""

    model: str
    data: str
    recipe: str = "quick"
    seed: int = 0
    steps: int | None = None
    epochs: int | None = None


class Job(Protocol):
    """A model, its data and its recipe. All that changes lies in `model`, `optimizer` and `rng`."""

    model: Any
    optimizer: Optimizer
    rng: np.random.Generator
    steps: int
    report_every: int

    def start(self) -> None:
        """Whatever comes before the first step."""

    def gradient(self, step: int) -> tuple[dict[str, float], Grads]:
        """The figures to log for this step's batch, "loss" among them, and its gradient."""

    def validate(self) -> dict[str, float]:
        """Figures on the validation data."""

    def finish(self, folder: Path, history: History) -> dict[str, Any]:
        """Draw the pictures and return the figures on the test data."""
