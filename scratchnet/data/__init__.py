"""Labelled images: the embedded digits, MNIST, Fashion-MNIST, CIFAR-10 and your own."""

from scratchnet.data.dataset import Dataset, Split
from scratchnet.data.fetch import DownloadError
from scratchnet.data.loading import download, load, resolve

__all__ = ["Dataset", "DownloadError", "Split", "download", "load", "resolve"]
