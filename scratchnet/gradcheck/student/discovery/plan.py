"""A plan says how to call the student's code, in plain data. This module carries one out.

All that a run touches lies in one dict, the store, and is addressed by a path into it:

    ("in", "x")                     an input
    ("self", "params", "W1")        something in the student's object
    ("globals", "Wxh")              a global variable
    ("forward", 0), ("backward",)   what a step returned
    ("up", 0)                       an upstream gradient
"""

import copy
import functools
import random
from collections.abc import Callable, Iterator, Sequence
from types import FunctionType, MethodType, ModuleType
from typing import Any, NamedTuple

import numpy as np

from scratchnet.gradcheck.pair import Pair
from scratchnet.gradcheck.student.discovery.survey import Namespace

Path = tuple[Any, ...]
Store = dict[str, Any]
REST = "[1:]"  # in a path: all of a tuple but its first item
SETTING_UP = "self", "setup"
DEEPEST = 7  # self.blocks[0].layers[1].params["w"], and no endless chain of objects
LONGEST = 64  # a longer list is data or a history


class Step(NamedTuple):
    slot: str  # where its result goes: "self", "setup", "forward", "loss" or "backward"
    callee: str
    args: tuple[Path, ...]
    kwargs: dict[str, Path]  # "self.NAME" is not passed, but set beforehand


class Variable(NamedTuple):
    """An array that has a gradient, and where the student's code puts that."""

    name: str
    paths: tuple[Path, ...]  # several, if the object holds it in several places
    value: np.ndarray
    source: Path | None = None
    gradient: str = ""  # the student's name for it
    update: bool = False  # the source holds the new value, not a gradient
    factor: float = 1.0  # what the source holds is this many times the gradient
    decay: float = 0.0  # and this many times the array itself


class Plan(NamedTuple):
    steps: tuple[Step, ...]  # the backward pass is last
    inputs: dict[str, Any]
    variables: tuple[Variable, ...] = ()
    outputs: tuple[Path, ...] = ()
    head: str = ""  # a key of HEADS
    label: Path = ()  # the targets of the head
    link: str = ""  # a key of LINKS
    shared: tuple[str, ...] = ()  # the global variables that the code uses
    replays: bool = False  # backward runs the forward pass itself
    lazy: bool = False  # the first forward pass makes the parameters
    upstream: str = "dy"


def _softmax(z: np.ndarray, axis: int = -1) -> np.ndarray:
    e = np.exp(z - z.max(axis, keepdims=True))
    return e / e.sum(axis, keepdims=True)


def class_axis(p: np.ndarray) -> int | None:
    """The axis along which `p` holds probabilities, if any."""
    axes = [k for k in (-1, 0)[: p.ndim] if p.shape[k] > 1 and np.allclose(p.sum(k), 1)]
    return axes[0] if axes and (p >= 0).all() else None


def _centred(a: np.ndarray, p: np.ndarray) -> np.ndarray:
    return a - a.mean(class_axis(p), keepdims=True)


def _picked(p: np.ndarray, t: np.ndarray) -> np.ndarray:
    if np.size(t) == p.size:
        return np.reshape(t, p.shape)
    axis = -1 if np.size(t) * p.shape[-1] == p.size else 0
    return np.moveaxis(np.eye(p.shape[axis])[t], -1, axis).reshape(p.shape)


# What is differentiated, given the output y and the targets t, where that is not y itself.
HEADS: dict[str, Callable[[Any, Any], Any]] = {
    "sum": lambda y, t: y.sum(),
    "mean": lambda y, t: y.mean(),
    "logits": lambda y, t: _centred(np.log(y), y),
    "log-odds": lambda y, t: np.log(y / (1 - y)),
    "first entry": lambda y, t: y[0],
    "squared error": lambda y, t: ((y - _picked(y, t)) ** 2).sum() / 2,
    "cross-entropy": lambda y, t: -(_picked(y, t) * np.log(y)).sum(),
    "binary cross-entropy": lambda y, t: -np.log(np.where(_picked(y, t), y, 1 - y)).sum(),
    "softmax cross-entropy": lambda y, t: -(_picked(y, t) * np.log(_softmax(y))).sum(),
}
# What the first variable goes through on its way in.
LINKS: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "softmax": _softmax,
    "softmax of each column": lambda z: _softmax(z, 0),
    "sigmoid": lambda z: 1 / (1 + np.exp(-z)),
}


class Sampler:
    """Stands in for word2vec's data set. It draws from few words, so that some come twice."""

    def __getattr__(self, name: str) -> Callable[..., int]:
        return lambda *_: random.randrange(3)


def is_float(value: Any) -> bool:
    """Whether `value` is a float, or an array of them that is not empty."""
    if isinstance(value, np.ndarray):
        return value.dtype.kind == "f" and value.size > 0
    return isinstance(value, float | np.floating)


def walk(
    value: Any, path: Path, wanted: Callable[[Any], bool] = is_float, above: tuple[int, ...] = ()
) -> Iterator[tuple[Path, Any]]:
    """Every float and float array in `value`, in containers and attributes too."""
    if wanted(value):
        yield path, value
    elif len(above) < DEEPEST and id(value) not in above:
        items = _inside(value)
        if isinstance(items, dict | list | tuple) and len(items) <= LONGEST:
            for key, item in list(items.items() if isinstance(items, dict) else enumerate(items)):
                yield from walk(item, (*path, key), wanted, (*above, id(value)))


def _inside(value: Any) -> Any:
    if isinstance(value, dict | list | tuple | type | ModuleType | FunctionType | MethodType):
        return value
    if isinstance(value, np.ndarray) and value.dtype == object:
        return list(value)
    return getattr(value, "__dict__", value)


def fetch(store: Any, path: Path) -> Any:
    """What lies at `path`."""
    for key in path:
        store = store[1:] if key == REST else _inside(store)[key]
    return store


def _put(store: Store, path: Path, value: Any) -> None:
    old, holder = fetch(store, path), _inside(fetch(store, path[:-1]))
    if isinstance(old, np.ndarray) and old.dtype == np.float64 and old.shape == np.shape(value):
        old[...] = value  # so that views of it follow
    elif isinstance(holder, tuple):
        _put(store, path[:-1], (*holder[: path[-1]], np.array(value), *holder[path[-1] + 1 :]))
    else:
        holder[path[-1]] = np.array(value)[()] if is_float(value) else value


def _fresh(value: Any, namespace: Namespace) -> Any:
    """A copy of an input. {"$": ...} stands for something that is not plain data."""
    if type(value) is dict and "$" in value:
        made: dict[str, Any] = {"sampler": Sampler, "generator": lambda: np.random.default_rng(0)}
        made |= {"sin": lambda: np.sin, "cos": lambda: np.cos}
        if value["$"] == "instance":
            return namespace[value["name"]](*value["args"])
        return namespace[value["name"]] if value["$"] == "name" else made[value["$"]]()
    if type(value) is dict:
        return {key: _fresh(item, namespace) for key, item in value.items()}
    if type(value) in (list, tuple):
        return type(value)(_fresh(item, namespace) for item in value)
    return value.copy() if isinstance(value, np.ndarray) else copy.deepcopy(value)


def _call(step: Step, store: Store, namespace: Namespace) -> Any:
    holder, _, name = step.callee.rpartition(".")
    function = getattr(store["self"], name, None) if holder else namespace.get(name)
    if function is None:
        raise NotImplementedError(f"{name} is not defined.")
    args = [fetch(store, path) for path in step.args]
    return function(*args, **{k: fetch(store, p) for k, p in step.kwargs.items() if "." not in k})


def run(
    plan: Plan,
    namespace: Namespace,
    values: Sequence[Any] | None = None,
    upstream: Sequence[Any] | None = None,
    watch: Callable[[Step, Store], None] = lambda step, store: None,
) -> Store:
    """Run the steps on new copies of everything, with `values` for the variables.

    Without `upstream`, the backward pass runs only if the outputs come from it.
    """
    values = [v.value for v in plan.variables] if values is None else list(values)
    if plan.link and values:
        values[0] = LINKS[plan.link](values[0])
    store: Store = {"in": _fresh(plan.inputs, namespace), "up": upstream}
    store["self"] = store["in"].get("self")
    originals = {name: namespace[name] for name in plan.shared if name in namespace}
    store["globals"] = namespace
    namespace.update(copy.deepcopy(originals))
    needed = upstream is not None or any(path[0] == "backward" for path in plan.outputs)
    try:
        for step in plan.steps:
            if step.slot == "backward" and not needed:
                break
            for key, path in step.kwargs.items():
                if "." in key:
                    setattr(store["self"], key.removeprefix("self."), fetch(store, path))
            if step.slot not in SETTING_UP and values:
                if plan.lazy:
                    _call(step, store, namespace)
                for variable, value in zip(plan.variables, values, strict=True):
                    for path in variable.paths:
                        _put(store, path, value)
                values = []
            if step.slot != "backward" or plan.replays:  # a new mask in backward must differ
                np.random.seed(0)  # noqa: NPY002
                random.seed(0)
            if step.slot == "backward":
                store["outputs"] = [
                    np.array(fetch(store, p)) for p in plan.outputs if p[0] in store
                ]
            watch(step, store)
            store[step.slot] = _call(step, store, namespace)
            if step.slot == "forward" and plan.head == "logits" and upstream:
                store["up"] = [_centred(upstream[0], fetch(store, plan.outputs[0]))]
            if step.slot == "forward" and plan.head == "first entry" and upstream:
                store["up"] = [upstream[0] * np.eye(len(fetch(store, plan.outputs[0])))[0]]
    finally:
        store["globals"] = {name: namespace[name] for name in originals}
        namespace.update(originals)
    return store


def outputs(plan: Plan, store: Store) -> list[np.ndarray]:
    """The arrays that are differentiated."""
    found = store.get("outputs") or [np.asarray(fetch(store, path)) for path in plan.outputs]
    if any(array.dtype == object for array in found):
        raise NotImplementedError("The forward pass gives None.")
    if plan.head:
        return [np.asarray(HEADS[plan.head](found[0], fetch(store, plan.label)))]
    return found


def takes_upstream(plan: Plan) -> bool:
    """Whether the backward pass is given the upstream gradient. If not, it gives a slope."""
    step = plan.steps[-1]
    return any(path[0] == "up" for path in [*step.args, *step.kwargs.values()])


def gradient(plan: Plan, variable: Variable, store: Store, before: Any, dy: Any) -> Any:
    """What the student's code says is the gradient of `variable`, whose value was `before`."""
    try:
        claim = None if variable.source is None else fetch(store, variable.source)
    except (LookupError, TypeError):
        return None
    if claim is None or claim is NotImplemented:
        return None
    claim = np.asarray(claim)
    claim = claim if claim.dtype.kind == "f" else claim.astype(float)
    if variable.update:
        claim = before - claim
    if not takes_upstream(plan):
        if np.size(dy) == 1:
            claim = claim * np.reshape(dy, ())
        elif claim.size in (1, np.size(dy)):
            claim = dy * (claim if claim.ndim == np.ndim(dy) else claim.squeeze())
        elif claim.shape == (*np.shape(dy.squeeze()), dy.squeeze().shape[-1]):  # a Jacobian
            claim = np.einsum("...i,...ij->...j", dy.squeeze(), claim)
    # Between (M,) and (1, M) for an argument we chose, not the student.
    ours = any(getattr(v, "shape", None) == np.shape(before) for _, v in walk(plan.inputs, ()))
    if (ours or claim.size == 1) and claim.squeeze().shape == np.squeeze(before).shape:
        claim = claim.reshape(np.shape(before))
    return (claim - variable.decay * before if variable.decay else claim) / variable.factor


def as_data(plan: Plan) -> dict[str, Any]:
    """A plan as dicts, tuples, strings, numbers and arrays, which can go to another process."""
    parts = {key: tuple(map(tuple, getattr(plan, key))) for key in ("steps", "variables")}
    return plan._asdict() | parts


def _late(name: str, namespace: Namespace) -> Callable[..., Any]:
    """The function of this name, whichever that is when it is called."""

    def function(*args: Any) -> Any:
        if name not in namespace:
            raise NotImplementedError(f"{name} is not defined.")
        return namespace[name](*args)

    return functools.wraps(namespace[name])(function) if name in namespace else function


def pair_from(data: dict[str, Any], namespace: Namespace) -> Pair:
    """The `Pair` that carries out `Found.plan(...)` on the definitions in `namespace`.

    Its cache is only the arguments: backward repeats the forward pass, on a new object.
    """
    if "example" in data:
        first, second, args, constants = data["example"]
        return Pair(_late(first, namespace), second and _late(second, namespace), args, constants)
    steps = tuple(Step(*step) for step in data["steps"])
    variables = tuple(Variable(*variable) for variable in data["variables"])
    plan = Plan(**data)._replace(steps=steps, variables=variables)

    def forward(*values: Any) -> tuple[Any, ...]:
        return *outputs(plan, run(plan, namespace, values)), values

    def backward(*given: Any) -> list[Any]:
        *upstream, values = given
        store = run(plan, namespace, values, upstream)
        both = zip(variables, values, strict=True)
        gradients = [gradient(plan, v, store, value, upstream[0]) for v, value in both]
        if all(item is None for item in gradients):
            raise NotImplementedError("The backward pass gives no gradient.")
        return gradients

    return Pair(
        forward,
        backward,
        [variable.value for variable in variables],
        [variable.name for variable in variables if variable.source is None],
        [variable.name for variable in variables],
        upstream=plan.upstream,
        gradient_names={v.name: v.gradient for v in variables if v.gradient},
    )
