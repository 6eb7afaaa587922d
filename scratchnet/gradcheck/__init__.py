"""Checking gradients against numerical derivatives, and saying what is wrong with them.

`check_gradients` and `check_layer` run in the caller's process. `scratchnet.gradcheck.student`
checks a student's file in a process of its own, and describes how.

To read the checker, start at `judge`, which gives the course of one check:

    pair           call the code under test, with arguments, matching, randomness and watching
    numeric        measure its derivatives, and compare them with backward's
    diagnosis      name the mistake
    report, plot   show it
"""

from scratchnet.gradcheck.checks import assert_gradients, check_gradients, check_layer
from scratchnet.gradcheck.report import KINDS, Argument, Finding, Report

__all__ = [
    "KINDS",
    "Argument",
    "Finding",
    "Report",
    "assert_gradients",
    "check_gradients",
    "check_layer",
]
