"""Calling a training function that the file never calls, on a little data of our own."""

from collections.abc import Iterator
from contextlib import suppress
from types import FunctionType
from typing import Any

import numpy as np

from scratchnet.gradcheck.arguments import required
from scratchnet.gradcheck.student.discovery.names import role
from scratchnet.gradcheck.student.loading import Enough
from scratchnet.gradcheck.student.recording.hooks import HOOKS
from scratchnet.gradcheck.student.steps.watcher import Watcher, has_right_parts

SIZES = (9, 4, 3), (20, 784, 10)  # examples, features and classes. The second are MNIST's
MOST_ARGUMENTS = 6
NUMBERS = {"rate": 0.05, "count": 20, "batch": 5, "hidden": 5}  # by role
OTHER_SETTING = 0.5


def try_to_train(function: FunctionType, watcher: Watcher) -> None:
    """A step that is found joins the watcher's, unless our data may be why it is wrong."""
    before, crashes = len(watcher.watched), len(watcher.crashes)
    for args in _arguments(function):
        watcher.statement(None)
        with suppress(Exception, SystemExit, Enough), HOOKS.heard_by(watcher):
            function(*args)
        for each in watcher.watched[before:]:
            each.report.inputs = each.report.inputs.replace(
                "the program's own", "made-up data, its"
            )
        if any(has_right_parts(each.report) for each in watcher.watched[before:]):
            break
        watcher.forget(before)
    del watcher.crashes[crashes:]


def _arguments(function: FunctionType) -> Iterator[list[Any]]:
    names = required(function)
    if not 2 <= len(names) <= MOST_ARGUMENTS:
        return
    for examples, features, classes in SIZES:
        x = np.random.default_rng(0).normal(size=(examples, features))
        labels = np.arange(examples) % classes
        one_hot, binary = np.eye(classes)[labels], 1.0 * (labels[:, None] > 0)
        rows = [(x, one_hot), (x, labels), (x, binary), (x, binary.ravel()), (x, labels[:, None])]
        for data, targets in [*rows, (x.T, one_hot.T), (x.T, labels), (x.T, binary.T)]:
            yield [_argument(name, name == names[0], data, targets) for name in names]


def _argument(name: str, is_first: bool, data: np.ndarray, targets: np.ndarray) -> Any:
    if role(name) == "label":
        return targets.copy()
    return (
        data.copy() if is_first or role(name) == "data" else NUMBERS.get(role(name), OTHER_SETTING)
    )
