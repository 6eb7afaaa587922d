"""Optimisers and learning-rate schedules."""

from scratchnet.optim import schedules
from scratchnet.optim.adam import Adam
from scratchnet.optim.base import Optimizer
from scratchnet.optim.rprop import RProp
from scratchnet.optim.sgd import SGD
from scratchnet.optim.soap import SOAP

__all__ = ["SGD", "SOAP", "Adam", "Optimizer", "RProp", "schedules"]
