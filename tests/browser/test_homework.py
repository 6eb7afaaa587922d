"""The page "Check your homework", and the live CWNL."""

import json
import re

import numpy as np
import pytest

import scratchnet
from benchmarks import homework
from benchmarks.browser import check, verdict, write
from scratchnet.gradcheck.student import check_file
from tests.browser.test_exercises import press

pytestmark = pytest.mark.long

TRAINING = """\
import numpy as np
from numpy import *
X = np.loadtxt("/content/drive/MyDrive/points.csv", delimiter=",")
w = np.ones(2)
for step in range(100):
    error = X[:, :2] @ w - X[:, 2]
    loss = np.mean(error**2)
    dw = 2 * X[:, :2].T @ error**3 / len(X)
    w -= 0.1 * dw
"""


@pytest.fixture
def page(tab, url):
    tab.goto(f"{url}docs/site/homework.html")
    return tab.locator("[data-app]")


def choose(page, title, paths):
    with page.page.expect_file_chooser() as chooser:
        press(page, title)
    chooser.value.set_files(paths)
    return verdict(page), page.locator(".report pre").first.inner_text()


def test_the_examples_get_their_verdicts_and_xor_its_line(page):
    press(page, "XOR with one mistake")
    assert verdict(page) == "fail"
    assert "WRONG ->   12  dz = dout @ W2.T * (1 - h)" in page.locator(".report").inner_text()
    assert "(1 - h ** 2)" not in page.inner_text()
    page.get_by_text("Show an edit that mends it").click()
    assert "(1 - h ** 2)" in page.inner_text()
    assert "dz =" in page.locator(".wrong-line").inner_text()
    for title, expected in (
        ("A layer with one mistake", "fail"),
        ("A classifier that is right", "pass"),
    ):
        press(page, title)
        assert verdict(page) == expected


@pytest.mark.usefixtures("on_request")
def test_folders_get_the_verdicts_and_lines_of_the_command(page, tmp_path, sample):
    for part in homework.PARTS:
        for each in sample(homework.corpus(part), every=23):
            homework.write(each, folder := tmp_path / part / each.name)
            expected = check_file(folder, args=each.args)
            page.get_by_label("arguments").fill(" ".join(each.args))
            found, report = choose(page, "Check a folder…", folder)
            lines = [re.findall("WRONG -> .*", text) for text in (report, expected.text())]
            assert (found, lines[0]) == (expected.verdict, lines[1]), each.name


@pytest.mark.usefixtures("on_request")
def test_a_notebook_from_colab_finds_its_data(page, tmp_path):
    setting_up = "%matplotlib inline\n!ls\nimport matplotlib.pyplot\nfrom IPython import display"
    sources = [setting_up, f"{TRAINING}    display.clear_output()"]
    cells = [{"cell_type": "code", "source": source} for source in sources]
    (tmp_path / "hw.ipynb").write_text(json.dumps({"nbformat": 4, "cells": cells}))
    np.savetxt(tmp_path / "points.csv", np.random.default_rng(0).random((9, 3)), delimiter=",")
    found, report = choose(page, "Check a file…", sorted(tmp_path.iterdir()))
    assert found == "fail" and "hw.ipynb, cell 2, line 8" in report
    assert page.locator(".warning").count() == 0


def test_a_package_that_is_not_there_is_named_with_the_command(page):
    code = TRAINING.replace("np.loadtxt", "pandas.read_csv")
    write(page, f"import pandas\n{code}")
    assert check(page) not in ("pass", "fail")
    advice = page.locator(".warning").inner_text()
    assert "imports pandas" in advice and "scratchnet check homework.py" in advice


def test_the_code_cannot_use_the_network(page, url):
    write(page, f"import urllib.request\nurllib.request.urlopen('{url}index.html')\n{TRAINING}")
    check(page)
    assert "cannot use the network" in " ".join(page.locator(".report").text_content().split())


@pytest.mark.parametrize("address", ["index.html", "lessons/12_learning_to_warp.html"])
def test_the_live_layer_is_the_trained_one(tab, url, address):
    def pictures():
        read = "all => all.map(c => [...c.getContext('2d').getImageData(0, 0, 28, 28).data])"
        return np.array(tab.locator("canvas").evaluate_all(read), np.float32)[:, ::4] / 255

    tab.goto(url + address)
    canvas = tab.get_by_role("img", name="Draw here")
    canvas.drag_to(canvas, source_position={"x": 90, "y": 40}, target_position={"x": 80, "y": 140})
    tab.get_by_label("angle").press("Home")
    controls = tab.locator(".slider input").evaluate_all("all => all.map(s => s.valueAsNumber)")
    drawn = pictures()[0].reshape(1, 1, 28, 28)
    assert controls[0] == -45 and 20 < drawn.sum() < 60
    expected = scratchnet.pretrained("cwnl").predict(drawn, np.float32([controls])).ravel()
    for _ in range(600):
        if np.abs(pictures()[2] - expected).max() < 0.01:
            return
        tab.wait_for_timeout(100)
    pytest.fail("The page does not show the layer's output.")


def test_leaving_asks_only_if_code_would_be_lost(page):
    leave = "() => !dispatchEvent(new Event('beforeunload', {cancelable: true}))"
    page.get_by_role("textbox").first.wait_for()
    assert not page.page.evaluate(leave)
    write(page, "x = 1")
    assert page.page.evaluate(leave)
