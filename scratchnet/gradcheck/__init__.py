"""Checking gradients against numerical derivatives, and saying what is wrong with them."""

from scratchnet.gradcheck.checks import assert_gradients, check_gradients, check_layer
from scratchnet.gradcheck.report import Argument, Finding, Report

__all__ = ["Argument", "Finding", "Report", "assert_gradients", "check_gradients", "check_layer"]
