"""The library's ops as problems, with inputs that give a mistake nowhere to hide.

Batches, channels, heights and widths all differ, strides and padding are tried, gamma is far from
1, maxima are tied, and some inputs are large enough to overflow a careless exp.
"""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from scratchnet import ops
from scratchnet.errors import InputError
from scratchnet.gradcheck.pair import Function
from scratchnet.gradcheck.student.problem import Problem

Normal = Callable[..., np.ndarray]
Case = tuple[tuple[Any, ...], dict[str, Any]]  # the arrays, and the settings by name


class Op(NamedTuple):
    forward: Function
    arrays: str
    cases: Callable[[Normal], list[Case]]
    convention: str
    spellings: str = ""
    constants: tuple[int, ...] = ()
    loss: bool = False


def _activation(n: Normal) -> list[Case]:
    return [((2 * n(4, 5),), {}), ((np.round(n(2, 3, 4)),), {})]


def _saturating(n: Normal) -> list[Case]:
    return [*_activation(n), ((n(2, 3) + np.array([-800.0, 0, 800]),), {})]


def _dense(n: Normal, copies: int = 1) -> list[Case]:
    return [((n(5, 4), n(4 * copies, 3), n(3)), {})]


def _conv(n: Normal, copies: int = 1) -> list[Case]:
    return [
        ((n(2, 3, h, w), n(4, 3 * copies, 3, 3), n(4)), {"stride": stride, "padding": padding})
        for h, w, stride, padding in [(4, 5, 1, 0), (3, 4, 1, 1), (5, 7, 2, 0), (4, 5, 2, 1)]
    ]


def _conv_transpose(n: Normal) -> list[Case]:
    return [
        ((n(2, 3, 2, 3), n(3, 4, 3, 3), n(4)), {"stride": stride, "padding": padding})
        for stride, padding in [(1, 0), (2, 0), (2, 1)]
    ]


def _pool(n: Normal) -> list[Case]:
    return [
        ((n(2, 3, 4, 6),), {"size": 2, "stride": 2}),
        ((n(1, 2, 6, 9),), {"size": 3, "stride": 3}),
        ((n(1, 2, 5, 7),), {"size": 3, "stride": 2}),
        ((np.round(n(1, 2, 4, 6)),), {"size": 2, "stride": 2}),
    ]


def _batch_norm(n: Normal, *image: int) -> list[Case]:
    x = 1 + 0.4 * n(*((2, 3, *image) if image else (6, 3)))
    return [((x, np.array([1.7, -0.6, 2.5]) + 0.1 * n(3), n(3)), {"eps": 1e-3})]


def _subnet(n: Normal, *sizes: int) -> list[np.ndarray]:
    return [a for k in range(1, len(sizes)) for a in (0.7 * n(*sizes[k - 1 : k + 1]), n(sizes[k]))]


def _cwnl(n: Normal) -> list[Case]:
    arrays = n(2, 5), n(2, 3), _subnet(n, 6, 4, 2, 1), _subnet(n, 4, 3, 1), n(5, 2), n(4, 1)
    return [(arrays, {"activation": None}), (arrays, {"activation": "tanh"})]


def _classes(n: Normal) -> list[Case]:
    return [((shift + 2 * n(5, 3), np.array([2, 0, 1, 2, 0])), {}) for shift in (0, 1000)]


def _softmax(x: np.ndarray) -> tuple[np.ndarray, None]:
    return ops.softmax(x), None


CONV = "x is (N, C, H, W) and b is (F,). Stride and padding are whole numbers, and w is"
POOL = "x is (N, C, H, W). The window's size and its stride are whole numbers."
EACH = "x has any shape, and the output has the same."

OPS = {
    "dense": Op(
        ops.dense_forward,
        "x w b",
        _dense,
        "y = x @ w + b, with x (N, D), w (D, M) and b (M,).",
        "affine linear fc fully_connected",
    ),
    "relu": Op(ops.relu_forward, "x", _activation, EACH),
    "elu": Op(ops.elu_forward, "x", _activation, "y = x where x > 0, and exp(x) - 1 elsewhere."),
    "sigmoid": Op(ops.sigmoid_forward, "x", _saturating, EACH, "logistic"),
    "tanh": Op(ops.tanh_forward, "x", _saturating, EACH),
    "softmax": Op(
        _softmax,
        "x",
        lambda n: [(a[:1], s) for a, s in _classes(n)],
        "x is (N, K), and each row of the output sums to 1.",
    ),
    "conv2d": Op(
        ops.conv2d_forward,
        "x w b",
        _conv,
        f"{CONV} (F, C, KH, KW), not flipped.",
        "conv convolution",
    ),
    "conv_transpose2d": Op(
        ops.conv_transpose2d_forward,
        "x w b",
        _conv_transpose,
        f"{CONV} (C, F, KH, KW).",
        "conv_transpose conv2d_transpose transposed_conv deconv deconv2d",
    ),
    "max_pool": Op(ops.max_pool_forward, "x", _pool, POOL, "max_pool2d max_pooling"),
    "avg_pool": Op(
        ops.avg_pool_forward, "x", _pool, POOL, "avg_pool2d average_pool average_pooling mean_pool"
    ),
    "batch_norm": Op(
        ops.batch_norm_forward,
        "x gamma beta",
        _batch_norm,
        "x is (N, C), and y = gamma (x - mean) / sqrt(var + eps) + beta. var divides by N.",
        "bn batch_norm1d batch_normalization",
    ),
    "batch_norm2d": Op(
        ops.batch_norm_forward,
        "x gamma beta",
        lambda n: _batch_norm(n, 4, 5),
        "x is (N, C, H, W). Each channel has one mean and one variance, which divides by N H W.",
        "spatial_batch_norm",
    ),
    "bs_dense": Op(
        ops.bs_dense_forward,
        "x w b",
        partial(_dense, copies=2),
        "y = [x, -x] @ w + b, with x (N, D), w (2D, M) and b (M,).",
    ),
    "bs_conv2d": Op(
        ops.bs_conv2d_forward,
        "x w b",
        partial(_conv, copies=2),
        f"{CONV} (F, 2C, KH, KW).",
        "bs_conv",
    ),
    "bs_max_pool": Op(ops.bs_max_pool_forward, "x", _pool, f"{POOL} The output has 2C channels."),
    "subnet": Op(
        ops.subnet_forward,
        "h subnet",
        lambda n: [((n(5, 4), _subnet(n, 4, 3, 6, 2)), {})],
        "subnet is [w1, b1, w2, b2, ...], with ELU after every layer but the last.",
    ),
    "cwnl": Op(
        ops.cwnl_forward,
        "x s omega beta p_in p_out",
        _cwnl,
        "A row of omega's input is [p_out, p_in, s], and one of beta's is [p_out, s].",
        constants=(4, 5),
    ),
    "reshape": Op(
        ops.reshape_forward,
        "x shape",
        lambda n: [((n(2, 3, 4), (6, 2)), {})],
        "x (N, ...) becomes (N, *shape).",
    ),
    "flatten": Op(
        partial(ops.reshape_forward, shape=(-1,)),
        "x",
        lambda n: [((n(2, 3, 4, 5),), {})],
        "x (N, ...) becomes (N, -1).",
    ),
    "shift": Op(
        ops.shift_forward, "x", lambda n: [((n(4, 5),), {"amount": 0.75})], "y = x + amount."
    ),
    "mean_squared_error": Op(
        ops.mean_squared_error,
        "y targets",
        lambda n: [((n(5, 3), n(5, 3)), {})],
        "The loss is the mean of (y - targets)^2 over every entry, with no factor 1/2.",
        "mse mse_loss",
        (1,),
        loss=True,
    ),
    "binary_cross_entropy": Op(
        ops.binary_cross_entropy,
        "logits targets",
        lambda n: [((2 * n(5, 3), 1.0 * (n(5, 3) > 0)), {})],
        "It takes logits, not probabilities, and is the mean over every entry.",
        "bce_with_logits binary_cross_entropy_with_logits sigmoid_cross_entropy",
        (1,),
        loss=True,
    ),
    "softmax_cross_entropy": Op(
        ops.softmax_cross_entropy,
        "logits labels",
        _classes,
        "It takes logits (N, K) and whole-number labels (N,), and is the mean over the N cases.",
        "softmax_loss softmax_ce softmax_cross_entropy_loss",
        (1,),
        loss=True,
    ),
}

SETTINGS = {
    "stride": "stride strides s step",
    "padding": "padding pad p",
    "size": "size pool_size kernel_size window window_size pool k kernel",
    "eps": "eps epsilon",
    "activation": "activation",
    "amount": "amount",
}

_SPELLINGS = {
    spelling.replace("_", ""): name
    for name, op in OPS.items()
    for spelling in [name, *op.spellings.split()]
}


def library_name(spelling: str) -> str | None:
    """The op that a student means by "affine" or "BatchNorm", if any."""
    return _SPELLINGS.get(spelling.lower().replace("_", ""))


def library_problem(
    spelling: str, parameters: Sequence[tuple[str, bool]] | None = None, as_pair: bool = False
) -> Problem:
    """The problem for one of the library's ops, fitted to the `parameters` of a student's forward.

    A student's function need not take every setting: a convolution without `stride` is checked
    with stride 1. With `as_pair`, a loss is to be written as a forward and a backward function.
    """
    name = library_name(spelling)
    if name is None:
        raise InputError(f"{spelling!r} is not one of the library's ops: {', '.join(OPS)}.")
    op = OPS[name]
    arrays, known = op.arrays.split(), list(op.cases(lambda *shape: np.zeros(shape))[0][1])
    convention = f"The library's {name} takes ({', '.join([*arrays, *known])}). {op.convention}"
    taken = known if parameters is None else _settings(parameters, len(arrays), known)
    if taken is None:
        theirs = ", ".join(parameter for parameter, _ in parameters or [])
        raise InputError(f"Your {spelling} takes ({theirs}). {convention}")

    def examples(rng: np.random.Generator) -> list[tuple[Any, ...]]:
        cases = op.cases(lambda *shape: rng.standard_normal(shape))
        return [(*a, *(s[key] for key in taken)) for a, s in cases if _suits(s, taken)]

    def reference(*args: Any, **more: Any) -> Any:
        settings = dict(zip(taken, args[len(arrays) :], strict=True))
        return op.forward(*args[: len(arrays)], **settings, **more)

    own_eps = "eps" in known and "eps" not in taken
    function = getattr(op.forward, "__name__", "reshape_forward")
    return Problem(
        spelling,
        examples,
        reference,
        "loss" if op.loss and not as_pair else "pair",
        op.constants,
        [partial(reference, eps=10.0**-k) for k in (3, 4, 6, 7, 8) if own_eps],
        convention,
        [function, function.replace("_forward", "_backward")],
    )


def _settings(
    parameters: Sequence[tuple[str, bool]], arrays: int, known: list[str]
) -> list[str] | None:
    """The settings that the student's function takes, in its order. None if it cannot be called."""
    if any(name == "*" for name, _ in parameters):
        return known
    if len(parameters) < arrays:
        return None
    taken: list[str] = []
    for name, required in parameters[arrays:]:
        key = next((key for key in known if name.lower() in SETTINGS[key].split()), None)
        if key is None or key in taken:
            return None if required else taken
        taken.append(key)
    return taken


def _suits(settings: Mapping[str, Any], taken: list[str]) -> bool:
    """Whether the settings that the student cannot be given have their usual values."""
    usual = {"stride": settings.get("size", 1), "padding": 0, "size": 2, "activation": None}
    return all(
        value == usual.get(key, value) for key, value in settings.items() if key not in taken
    )
