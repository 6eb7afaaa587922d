"""The bare modules of the benchmark, which between them use every layout."""

import tomllib
from pathlib import Path

import pytest

from scratchnet.gradcheck.student.discovery import discover
from scratchnet.gradcheck.student.discovery.inputs import LAYOUTS
from tests.gradcheck.student.discovery.samples import edited, load, renamed, verdict

MODULES = Path(__file__).parents[4] / "benchmarks" / "homework" / "modules.toml"
SAMPLES = {sample["name"]: sample for sample in tomllib.loads(MODULES.read_text())["sample"]}


@pytest.mark.parametrize("name", SAMPLES)
def test_a_module_passes_and_its_mistakes_do_not(name):
    code = SAMPLES[name]["code"]
    assert verdict(code) == "pass"
    for mistake in SAMPLES[name]["mistake"]:
        wrong = edited(code, mistake["old"], mistake["new"])
        assert verdict(wrong) == mistake.get("verdict", "fail"), mistake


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
