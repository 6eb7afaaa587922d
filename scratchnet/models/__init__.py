"""The papers' networks and their baselines."""

from scratchnet.models.autoencoder import WarpAutoencoder, conv_warp, dense_warp
from scratchnet.models.boolean import bsconvnet, bsnet, ordinary_convnet
from scratchnet.models.classifier import Classifier
from scratchnet.models.fold import equal_weights, fold
from scratchnet.models.summary import summary
from scratchnet.models.warp import WarpNet, cwnl_warp

__all__ = [
    "Classifier",
    "WarpAutoencoder",
    "WarpNet",
    "bsconvnet",
    "bsnet",
    "conv_warp",
    "cwnl_warp",
    "dense_warp",
    "equal_weights",
    "fold",
    "ordinary_convnet",
    "summary",
]
