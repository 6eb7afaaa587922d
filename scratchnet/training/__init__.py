"""Training runs, saved models and checkpoints."""

from scratchnet.training.blur import blur_start
from scratchnet.training.checkpoint import restore_checkpoint, save_checkpoint
from scratchnet.training.gradient import batch_gradient, full_batch_gradient
from scratchnet.training.run import train
from scratchnet.training.saving import load, pretrained, save
from scratchnet.training.team import launched_team

__all__ = [
    "batch_gradient",
    "blur_start",
    "full_batch_gradient",
    "launched_team",
    "load",
    "pretrained",
    "restore_checkpoint",
    "save",
    "save_checkpoint",
    "train",
]
