"""A corpus of right and wrong backward passes. It is model-written and model-labelled."""

import tomllib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from benchmarks.mistakes.planted import PLANTS
from scratchnet import ops
from scratchnet.gradcheck.student.library import OPS

PARTS = ("planted", "library", "other", "held_out")

TEMPLATE = """\
import numpy as np
CONSTANTS = {constants}
{code}
def example(rng):
    def n(*shape):
        return rng.standard_normal(shape)
    return {example}
"""


class Sample(NamedTuple):
    name: str
    kind: str | None  # None for right code
    load: Callable[[], dict[str, Any]]  # gives a fresh forward, backward, example and CONSTANTS
    twin: "Sample | None" = None  # the right code that a mistake was planted in
    source: str = ""

    def shows(self, seed: int) -> bool:
        """False for a mistake that has no effect on this draw of the arguments."""
        if self.twin is None or self.kind == "state":
            return True
        return repr(_gradients(self, seed)) != repr(_gradients(self.twin, seed))


def samples(part: str) -> Iterator[Sample]:
    """Each operation's right code, followed by its mistakes."""
    if part == "planted":
        yield from _planted()
        return
    entries = tomllib.loads(Path(__file__).with_name(f"{part}.toml").read_text())
    for name, entry in entries.items():
        code = entries[entry.get("like", name)]["code"]
        if "change" in entry:
            code = _edited(code, *entry["change"])
        right = _written(name, None, code, entry, None)
        yield right
        for number, (kind, old, new) in enumerate(entry.get("mistakes", [])):
            yield _written(f"{name}.{number}", kind, _edited(code, old, new), entry, right)


def _edited(code: str, old: str, new: str) -> str:
    if code.count(old) != 1:
        raise ValueError(f"{old!r} should occur once in:\n{code}")
    return code.replace(old, new)


def _written(name: str, kind: str | None, code: str, entry: Any, twin: Sample | None) -> Sample:
    constants = entry.get("constants", [])
    source = TEMPLATE.format(constants=constants, code=code, example=entry["example"])

    def load() -> dict[str, Any]:
        module: dict[str, Any] = {}
        exec(source, module)
        return module

    return Sample(name, kind, load, twin, source)


def _planted() -> Iterator[Sample]:
    """The library's own ops, each with every kind of mistake that can be wrapped around any op."""
    for name, op in OPS.items():
        if getattr(ops, getattr(op.reference, "__name__", ""), None) is op.reference:
            right = Sample(name, None, _wrapped(name, lambda backward: backward))
            yield right
            for kind, plant in PLANTS.items():
                yield Sample(f"{name}.{kind}", kind, _wrapped(name, plant), right)


def _wrapped(name: str, plant: Callable[[Any], Any]) -> Callable[[], dict[str, Any]]:
    op = OPS[name]

    def backward(dy: Any, cache: Any) -> tuple[Any, ...]:
        if op.form == "loss":
            return (dy * cache,)
        result = getattr(ops, op.reference.__name__.replace("forward", "backward"))(dy, cache)
        return result if isinstance(result, tuple) else (result,)

    return lambda: {
        "forward": op.reference,
        "backward": plant(backward),
        "example": lambda rng: op.examples(rng)[0],
        "CONSTANTS": op.constants,
    }


def _gradients(sample: Sample, seed: int) -> Any:
    module, rng = sample.load(), np.random.default_rng(seed)
    np.random.seed(seed)  # noqa: NPY002
    with np.errstate(all="ignore"):
        y, cache = module["forward"](*module["example"](rng))
        dy = rng.uniform(-2, 2, np.shape(y))
        gradients = module["backward"](tuple(dy) if isinstance(y, tuple) else dy[()], cache)
    parts = gradients if isinstance(gradients, tuple) else (gradients,)
    return [(np.asarray(g) + 0.0).tolist() if isinstance(g, np.ndarray) else g for g in parts]
