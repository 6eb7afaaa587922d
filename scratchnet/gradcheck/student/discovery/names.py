"""What a name suggests. A suggestion decides what is tried first; trying decides what holds."""

import itertools
import re
from collections.abc import Sequence
from functools import cache
from typing import Any

BACKWARD = r"back_?(wards?|prop(agat(e|ion))?)?(_pass|_prop(agat(e|ion))?)?|bwd?|bkwd|bprop|bp|vjp"
SLOPE = r"grad(s|ients?)?|deriv[a-z]*|der|prime|diff|delta|jacobian|d"
FORWARD = r"(feed_?)?(for?ward|foward)s?(_?(pass|prop(agat(e|ion))?))?|fwd?|fprop|fp"
PREDICT = (
    r"call|predict[a-z]*|query|run|think|output|activat(e|ion)|f|fn|func(tion)?|apply|value"
    r"|eval(uate)?|infer[a-z]*|compute|calculate|propagat(e|ion)|hypothesis"
)
LOSS = r"[a-z]*(loss|cost|entropy)[a-z]*|error|mse|mae|sse|bce|nll|objective|likelihood"
TRAIN = r"train[a-z]*|fit|learn|step"
TESTING = r"test[a-z]*|eval[a-z]*|infer[a-z]*|predict[a-z]*|constant|running"
LAYERS = r"layers|modules|operations|model|net(work)?"
NOT_A_PASS = (
    r"tests?|check[a-z]*|gradcheck[a-z]*|num(eric[a-z]*)?|approx[a-z]*|finite|plot|print|show|zero"
    r"|clear|reset|clip|update|apply|descent|optimi[sz][a-z]*|sgd|adam|init[a-z]*|main"
    r"|example|to|set|verify|sanity|save|load"
)
# A leading d marks a gradient, except in words such as data, dense, diff, dropout and dot.
GRADIENT = (
    r"d(?!at|e[cgnpv]|i[gmsv]|iff|o[ct]|ro)\w+|g[wbxy]\d?"
    r"|\w*(grad|delta|nabla|deriv|upstream|sensitiv)\w*|\w+_diff"
)

# The first pattern that matches a whole name gives its role.
ROLES = {
    "dtype": r"dtype",
    "settings": r"\w+_param|(conv|pool|[blg]n|drop[a-z]*)_params"
    r"|h(yper)?_?param\w*|config|cfg|opts|options|settings",
    "training": r"(is_)?train(ing)?(_fl[a-z]+|_mode)?|learn",
    "testing": r"(is_)?(test(ing)?|eval|inference|predict)(_mode)?|verbose|debug",
    "rate": r"lr|l_?rate|(\w+_)?learn(ing)?_?rate|eta|alpha|step_size|\w*slope|leak\w*",
    "penalty": r"reg(?!ion)\w*|\w*(lambda|lambd|lamda|lmbda|decay|regulari[sz]\w+)\w*|lam|l[12]",
    "momentum": r"momentum",
    "chance": r"p|(\w+_)?(drop|keep)\w*|prob(ability)?|rat(e|io)",
    "epsilon": r"eps\w*",
    "count": r"(\w+_)?(epochs?|iters?|iterations?|passes)",
    "stride": r"strides?(_\w+)?|\w+_strides?|s",
    "pad": r"pad(ding)?(_\w+)?",
    "window": r"(kernel|filter|pool|window|field|k|f)_?(size|height|width|len|dim|h|w)|k|f",
    "factor": r"(\w+_)?(factor|groups?|heads|scale)",
    "option": r"(\w+_)?(mode|activation|act|nonlinearity|normalization|reduction|type)(_f\w*)?",
    "sampler": r"dataset|sampler",
    "generator": r"rng|generator|random_state",
    "shape": r"(\w+_)?shape",
    "sizes": r"\w*(sizes|dims|dimensions|lengths|structure|architecture|topology)|layers",
    "channels": r"(in(put)?_|n_|num_)?(channels?|ch|depth)(_in)?|c_in",
    "filters": r"out(put)?_(channels?|ch|depth)|(n|num)_?(filters?|kernels?)|c_out",
    "hidden": r"(n|num)_?(h|hid\w*)|hid(den)?\d?_?(layer_?)?(size|dim|units|nodes|neurons)\d?",
    "inputs": r"(n|num|size|dim|fan)_?(x|in|inputs?|feat\w*|vocab\w*)|d(_in)?"
    r"|(in|inputs?|vocab|feature)_?(layer_?)?(size|dim|feat\w*|units|nodes|num|len\w*|count)",
    "batch": r"m|batch_?size|(n|num)_(samples|examples)",
    "outputs": r"(n|num|fan)_\w+|n(out|um)?|\w*(size|dim|features|units|nodes|neurons|classes|num)",
    "cache": r"\w*(cache|memo|ctx|context|saved)\w*",
    "upstream": rf"{GRADIENT}|\w*err\w*",
    "mask": r"\w*mask",
    "index": r"\w*(idx|index|indices|ids|tokens)",
    "prediction": r"\w*(pred|hat|logit|score|prob)\w*|out(put)?s?|a_?l|y_out",
    "label": r"y|ys|t|yy|y_\w+|\w+_y|\w*(target|label|true|truth|expected|actual|desired)\w*",
    "state": r"(prev_?)?[hc]_?(prev\w*|0|t)|prev_?[hcs]\w*|h|hidden(_state)?|state|a0|s_prev"
    r"|residual|skip|shortcut",
    "parameters": r"(\w+_)?(params|parameters)|model|net(work)?",
    "scale": r"gamma|beta|gain|g",
    "bias": r"b_?\w?\w?\d*|\w*bias\w*|b_\w+",
    "weight": r"w_?\w?\w?\d*|[uv]|\w*(weight|theta|kernel|filter|embed)\w*|w_\w+|syn\w*",
    "data": r"[xza]s?\d*|[xza]_\w+|xt|\w*(input|data|image|img)\w*|inp|\w+_x",
}
SETTINGS = "rate", "penalty", "momentum", "chance", "count", "training", "epsilon", "batch"
PARAMETERS = "weight", "bias", "scale", "parameters"
DATA = "data", "label", "state", "prediction"

_FILLERS = "self|param(eter)?s?|data|values?|wrt|grad(s|ients?)?|nabla|delta|diff|deriv[a-z]*|of"
_SHORT = {"weights?": "w", "bias(es)?": "b", "inputs?": "x"}


@cache
def snake(name: str) -> str:
    """ "grad_center_vec" for gradCenterVec."""
    return re.sub(r"(?<=[a-z]{2})(?=[A-Z])", "_", name.removeprefix("self.")).lower().strip("_")


@cache
def role(name: str | int) -> str:
    """A key of `ROLES`, or "unknown"."""
    matches = (key for key, pattern in ROLES.items() if re.fullmatch(pattern, snake(str(name))))
    return next(matches, "unknown")


def says(name: str, pattern: str) -> bool:
    """Whether whole words of `name` match `pattern`."""
    return re.search(rf"(^|_)({pattern})\d*(_|$)", snake(name)) is not None


def subject(name: str) -> frozenset[str]:
    """The words that say what a function is about: {"conv", "naive"} for conv_backward_naive."""
    direction = rf"(?<![a-z])({BACKWARD}|{FORWARD}|{SLOPE}|compute|calc(ulate)?|get)(?![a-z])"
    return frozenset(re.sub(direction, "", snake(name)).split("_")) - {""}


def is_gradient(path: Sequence[Any], or_error: bool = True) -> bool:
    """Whether a name on the way to an array calls it a gradient. An "error" may also be a loss."""
    pattern = ROLES["upstream"] if or_error else GRADIENT
    return any(isinstance(part, str) and re.fullmatch(pattern, snake(part)) for part in path)


def is_parameter(path: Sequence[Any]) -> bool:
    """Whether the names on the way to an array call it a parameter, as in self.params["W"]."""
    words = [part for part in path[1:] if isinstance(part, str) and part not in ("data", "value")]
    roles = {role(word) for word in words[-2:]}
    return not roles.isdisjoint(PARAMETERS) and "cache" not in roles and not is_gradient(words)


def stems(path: Sequence[Any], gradient: bool = False) -> set[str]:
    """Spellings under which params["weight"], dLdW and grads["w"] meet."""
    spellings = []
    for part in path:
        words = [w for w in snake(str(part)).split("_") if not re.fullmatch(_FILLERS, w)]
        bare = ["".join(words)]
        if gradient:
            bare += [re.sub(prefix, "", bare[0]) for prefix in ("^[dg]", "^d(l|loss|c|e|j)d")]
        for long, short in _SHORT.items():
            bare = [re.sub(long, short, word) for word in bare]
        spellings.append(set(bare))
    return {"".join(parts) for parts in itertools.product(*spellings)} - {""}
