"""scratchnet: learn backpropagation by writing it."""

from scratchnet import data, layers, models, ops, optim, training
from scratchnet.backend import get_backend, set_backend, to_backend, to_host
from scratchnet.errors import ScratchnetError
from scratchnet.gradcheck import assert_gradients, check_gradients, check_layer
from scratchnet.layers.modes import evaluating, is_evaluating, plain_ops
from scratchnet.training import fit, load, pretrained, save

__all__ = [
    "ScratchnetError",
    "assert_gradients",
    "check_gradients",
    "check_layer",
    "data",
    "evaluating",
    "fit",
    "get_backend",
    "is_evaluating",
    "layers",
    "load",
    "models",
    "ops",
    "optim",
    "plain_ops",
    "pretrained",
    "save",
    "set_backend",
    "to_backend",
    "to_host",
    "training",
]
