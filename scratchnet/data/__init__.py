"""Labelled images: the embedded digits, MNIST, Fashion-MNIST, CIFAR-10 and your own."""

from scratchnet.data.dataset import Dataset, Split
from scratchnet.data.loading import load, resolve

__all__ = ["Dataset", "Split", "load", "resolve"]
