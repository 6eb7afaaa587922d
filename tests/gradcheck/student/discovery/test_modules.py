"""The bare modules of the benchmark, which between them use every layout."""

import tomllib
from pathlib import Path

import numpy as np
import pytest

from scratchnet import check_layer
from scratchnet.backend import to_backend
from scratchnet.gradcheck.student.discovery import discover
from scratchnet.gradcheck.student.discovery.inputs import LAYOUTS
from tests.gradcheck.student.discovery.samples import edited, load, renamed, verdict

MODULES = Path(__file__).parents[4] / "benchmarks" / "homework" / "modules.toml"
SAMPLES = {sample["name"]: sample for sample in tomllib.loads(MODULES.read_text())["sample"]}


@pytest.mark.long
@pytest.mark.parametrize("name", SAMPLES)
def test_a_module_passes_and_its_mistakes_do_not(name):
    code = SAMPLES[name]["code"]
    assert verdict(code) == "pass"
    for mistake in SAMPLES[name]["mistake"]:
        wrong = edited(code, mistake["old"], mistake["new"])
        assert verdict(wrong) == mistake.get("verdict", "fail"), mistake


DENSE = """
def dense_forward(x, w, b):
    return xp.tanh(x @ w + b), (x, w, b)

def dense_backward(dy, cache):
    x, w, b = cache
    dz = dy * (1 - xp.tanh(x @ w + b) ** 2)
    return dz @ w.T, x.T @ dz, dz.sum(0)
"""
STORED = """
class Dense:
    def __init__(self, n_in, n_out):
        self.W, self.b = xp.zeros((n_in, n_out), dtype=xp.float32), xp.zeros(n_out)

    def forward(self, x):
        self.x, self.y = x, xp.tanh(x @ self.W + self.b)
        return self.y

    def backward(self, dy):
        dz = dy * (1 - self.y ** 2)
        self.dW, self.db = self.x.T @ dz, dz.sum(0)
        return dz @ self.W.T
"""
NETWORK = """
def init_params(n_in, n_out):
    return {"W": xp.zeros((n_in, n_out)), "b": xp.zeros(n_out)}

def forward(x, params):
    return xp.tanh(x @ params["W"] + params["b"])

def backward(x, y, params):
    out = forward(x, params)
    dz = (out - y) * (1 - out * out)
    return {"W": x.T @ ((out - y) * (1 - out ** 2)), "b": dz.sum(0)}
"""
LOSS = """
def soft_loss(scores, y):
    rows, out = xp.arange(len(y)), xp.tanh(scores)
    dscores = xp.zeros(scores.shape)
    dscores[rows, y] = 1 - out[rows, y] ** 2
    return out[rows, y].sum(), dscores
"""


@pytest.mark.parametrize(
    "code", [DENSE, STORED, NETWORK, LOSS], ids=lambda code: code.split()[1].partition("(")[0]
)
@pytest.mark.parametrize("header", ["import {} as xp", "import numpy as xp"])
def test_a_module_gets_the_arrays_that_it_is_written_for(backend, header, code):
    code = header.format(backend) + code
    assert verdict(code) == "pass"
    assert verdict(edited(code, " ** 2", "")) == "fail"


def test_an_object_is_checked_on_the_backend_of_its_inputs(backend):
    code, x = f"import {backend} as xp{STORED}", to_backend(np.linspace(-1, 1, 12).reshape(3, 4))
    assert check_layer(load(code)["Dense"](4, 2), x).verdict == "pass"
    assert check_layer(load(edited(code, " ** 2", ""))["Dense"](4, 2), x).verdict == "fail"


def test_each_layout_is_the_one_that_some_module_is_read_in():
    found = [each for sample in SAMPLES.values() for each in discover(load(sample["code"]))]
    used = {each.readings[0].proposal.recipe.layout for each in found}
    assert {(layout.data, layout.weight) for layout in used} == {
        *[("N D", "i o"), ("D N", "o i"), ("N D", "i 4o"), ("N D", "i 3o")],
        *[("B C H W", "F C K K"), ("B H W C", "K K C F"), ("B C W", "F C K")],
        *[("N T D", "i o"), ("N T D", "i 4o"), ("T N D", "i o"), ("D N T", "o i")],
        *[("D", "o i"), ("D 1", "o i"), ("1 D", "i o"), ("T D 1", "o i"), ("", "")],
        *[("C H W", "F C K K"), ("H W C", "F K K C")],
    }
    assert used == set(LAYOUTS)


@pytest.mark.parametrize(
    "name",
    [
        "rows_with_a_cache",
        "convolution_1d",
        "one_column_with_updates",
        "one_row_with_momentum",
        "single_numbers",
        "flat_parameters",
        "global_weights",
    ],
)
def test_names_never_turn_a_pass_into_a_fail_or_back(name):
    code = SAMPLES[name]["code"]
    assert verdict(renamed(code)) in ("pass", "inconclusive")
    for mistake in SAMPLES[name]["mistake"]:
        assert verdict(renamed(edited(code, mistake["old"], mistake["new"]))) != "pass", mistake
