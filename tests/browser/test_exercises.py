"""Exercises and practice in their pages: the verdicts, and what a check can and cannot spoil."""

import re

import pytest

from benchmarks.browser import check, open_exercise, verdict, write
from scratchnet.course.catalogue import EXERCISES
from scratchnet.course.practice import exercise_or_practice

pytestmark = pytest.mark.long

DENSE = EXERCISES["dense"]
WRONG = DENSE.solution.replace("dy.sum(axis=0)", "dy.mean(axis=0)")


def expect(locator):
    return pytest.importorskip("playwright.sync_api").expect(locator)


def press(place, name):
    place.get_by_role("button", name=name, exact=True).click()


def test_solutions_pass_and_starters_do_not(tab, url, sample):
    found = {}
    for exercise in sample(EXERCISES.values(), every=40):
        place = open_exercise(tab, url, exercise)
        as_it_comes = check(place)
        write(place, exercise.solution)
        found[exercise.name] = as_it_comes in ("missing", "fail"), check(place)
    assert {name: each for name, each in found.items() if each != (True, "pass")} == {}


def test_a_wrong_answer_gets_its_line_and_hints_and_is_there_after_a_reload(tab, url):
    asked = []
    tab.on("request", lambda request: asked.append(request.url))
    place = open_exercise(tab, url, DENSE)
    expect(place.get_by_role("textbox")).to_contain_text("raise NotImplementedError")
    assert not any("/python-" in address for address in asked), "reading needs no Python"
    write(place, WRONG)
    tab.reload()
    place.get_by_role("textbox").press("Shift+Enter")
    assert verdict(place) == "fail"
    assert re.search(r"WRONG -> +\d+ +return .*dy.mean", place.locator(".report").inner_text())
    assert "dy.mean(axis=0)" in place.locator(".wrong-line").inner_text()

    for shown in 1, 2:
        press(place, "Hint")
        expect(place.locator(".report details[open]")).to_have_count(shown)

    progress = tab.locator(".sidebar-tree .current-page .progress")
    total = sum(exercise.lesson == DENSE.lesson for exercise in EXERCISES.values())
    expect(progress).to_have_text(f"0/{total}")
    write(place, DENSE.solution)
    assert check(place) == "pass"
    tab.reload()
    expect(progress).to_have_text(f"1/{total}")
    write(place, WRONG)
    expect(progress).to_have_text(f"0/{total}")


@pytest.mark.usefixtures("on_request")
def test_the_keyboard_can_write_an_answer_and_leave_the_editor(tab, url):
    place = open_exercise(tab, url, DENSE)
    write(place, DENSE.solution.partition("def dense_backward")[0])
    tab.keyboard.type("def dense_backward(dy, c):\nreturn dy @ c[1].T, c[0].T @ dy, dy.sum(0)")
    for key in "Escape", "Tab", "Enter":
        tab.keyboard.press(key)
    assert verdict(place) == "pass"


@pytest.mark.usefixtures("on_request")
def test_one_check_leaves_nothing_to_the_next(tab, url):
    place = open_exercise(tab, url, DENSE)
    leaves = "import numpy\nnumpy.kept = 1\nopen('/tmp/kept', 'w').close()\n"
    needs = "import numpy, os\nif hasattr(numpy, 'kept') or os.path.exists('/tmp/kept'):\n"
    for code in leaves, needs + "    del dense_forward\n":
        write(place, DENSE.solution + code)
        assert check(place) == "pass"


@pytest.mark.usefixtures("on_request")
def test_an_endless_loop_costs_only_its_check(tab, url):
    place = open_exercise(tab, url, DENSE)
    write(place, DENSE.solution.replace("    x, w = cache", "    while True: pass"))
    assert check(place) == "error"
    assert re.search(r"never ends(?s:.*)while True", place.locator(".report").inner_text())

    write(place, f"{DENSE.solution}\nimport itertools\nsum(itertools.repeat(0))\n")  # a loop in C
    press(place, "Check")
    place.get_by_text("Checking…").wait_for()
    press(place, "Stop")
    assert verdict(place) == "none"
    expect(place.get_by_role("textbox")).to_contain_text("itertools.repeat")
    write(place, DENSE.solution)
    assert check(place) == "pass"


@pytest.mark.usefixtures("on_request")
def test_running_out_of_memory_is_reported_at_its_line(tab, url):
    place = open_exercise(tab, url, DENSE)
    greedy = "    while True: cache += (np.empty(2**24),)"
    write(place, DENSE.solution.replace("    x, w = cache", greedy))
    assert check(place) == "error"
    assert re.search(r"out of memory(?s:.*)while True", place.locator(".report").inner_text())


def test_what_a_student_writes_stays_text(tab, url):
    markup = "<img src=x id=injected>"
    place = open_exercise(tab, url, DENSE)
    write(place, f"print('{markup}')\n" + WRONG.replace("mean(axis=0)", f"mean(0)  # {markup}"))
    assert check(place) == "fail"
    press(place, "Start again")
    assert place.locator(".report").inner_text().count(markup) >= 2
    assert markup in place.locator(".earlier").text_content()
    assert tab.locator("#injected").count() == 0


@pytest.mark.usefixtures("on_request")
def test_a_rule_that_a_browser_cannot_check_is_said_to_be_unchecked(tab, url):
    place = open_exercise(tab, url, EXERCISES["sigmoid"])
    write(place, EXERCISES["sigmoid"].solution)
    assert check(place) == "pass"
    assert "cannot see an overflow" in place.locator(".report").inner_text()


@pytest.mark.usefixtures("on_request")
def test_a_failed_download_of_python_is_explained_and_tried_again(tab, url):
    place = open_exercise(tab, url, DENSE)
    tab.route("**/packages.zip", lambda route: route.abort())
    assert check(place) == "none"
    expect(place.locator(".status")).to_contain_text("Python did not load")
    tab.unroute("**/packages.zip")
    assert check(place) == "missing"


@pytest.mark.usefixtures("on_request")
def test_practice_is_the_commands_and_is_kept(tab, url):
    tab.goto(f"{url}docs/site/practice.html")
    place = tab.locator("[data-app]")
    place.get_by_label("Level").select_option("2")
    press(place, "New problem")
    shown = place.get_by_role("textbox").text_content()
    practice = exercise_or_practice(tab.url.partition("#")[2])
    assert practice.level == 2 and shown == practice.starter.replace("\n", "")

    before_y = practice.forward.lines[-2].name
    attempt = f"d{before_y} = 7 + 0 * {before_y}\n    raise NotImplementedError"
    write(place, practice.starter.replace("raise NotImplementedError", attempt))
    tab.goto(f"{url}docs/site/practice.html")
    place.get_by_role("link", name=practice.name).click()
    assert check(place) == "fail"
    assert f"d{before_y}" in place.locator(".report").inner_text()
