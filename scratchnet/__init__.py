"""scratchnet: learn backpropagation by writing it."""

from scratchnet import layers, ops
from scratchnet.backend import get_backend, set_backend, to_backend, to_host

__all__ = ["get_backend", "layers", "ops", "set_backend", "to_backend", "to_host"]
