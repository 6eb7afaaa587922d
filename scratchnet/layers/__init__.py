"""Thin classes that own parameters and call the ops."""

from scratchnet.layers.base import Layer
from scratchnet.layers.batch_norm import BatchNorm
from scratchnet.layers.boolean import BSConv2D, BSDense, BSMaxPool
from scratchnet.layers.conv import Conv2D, ConvTranspose2D
from scratchnet.layers.cwnl import CWNL, grid
from scratchnet.layers.dense import Dense
from scratchnet.layers.dropout import Dropout
from scratchnet.layers.fused import Fused
from scratchnet.layers.group import Group
from scratchnet.layers.layer_norm import LayerNorm
from scratchnet.layers.pooling import AvgPool, MaxPool
from scratchnet.layers.sequences import RNN, Attention, Embedding, Positions
from scratchnet.layers.sequential import Parallel, Residual, Sequential
from scratchnet.layers.simple import ELU, ReLU, Reshape, Shift, Sigmoid, Standardise, Tanh

__all__ = [
    "CWNL",
    "ELU",
    "RNN",
    "Attention",
    "AvgPool",
    "BSConv2D",
    "BSDense",
    "BSMaxPool",
    "BatchNorm",
    "Conv2D",
    "ConvTranspose2D",
    "Dense",
    "Dropout",
    "Embedding",
    "Fused",
    "Group",
    "Layer",
    "LayerNorm",
    "MaxPool",
    "Parallel",
    "Positions",
    "ReLU",
    "Reshape",
    "Residual",
    "Sequential",
    "Shift",
    "Sigmoid",
    "Standardise",
    "Tanh",
    "grid",
]
