"""Answers in the browser's storage, and their way to a workspace and back."""

import csv
import json
import shutil
import zipfile

import pytest

from benchmarks.browser import open_exercise, write
from scratchnet.cli.main import main
from scratchnet.course.catalogue import EXERCISES
from scratchnet.course.workspace import MARKER, Workspace
from tests.browser.test_exercises import DENSE, WRONG, expect, press

pytestmark = pytest.mark.long

FORWARD, SQUARE = EXERCISES["dense_forward"], EXERCISES["square"]

VERSION_1 = {
    "scratchnet/answer/dense": '{"version":1,"code":"# mine: \\u03b7\\n"}',
    "scratchnet/verdict/dense": '{"version":1,"code":"# mine: \\u03b7\\n","verdict":"pass"}',
    "scratchnet/backup/dense/1798900000000-k3": '{"version":1,"code":"# before\\n"}',
    "scratchnet/answer/level1_seed5": '{"version":1,"code":"# practice\\n"}',
}
"""What students' browsers hold. Never change it: every release has to open it."""


def store(tab, url, records):
    tab.goto(f"{url}docs/site/answers.html")
    tab.evaluate("records => Object.assign(localStorage, records) && 0", records)
    tab.reload()


def stored(tab, name):
    return json.loads(tab.evaluate(f"localStorage['scratchnet/answer/{name}']"))["code"]


def download(tab, url, path):
    tab.goto(f"{url}docs/site/answers.html")
    with tab.expect_download() as started:
        press(tab, "Download as a workspace")
    started.value.save_as(path)
    return path


def load(tab, path):
    """Returns what the page then says."""
    tab.locator("input[type=file]").set_input_files(path)
    status = tab.locator("[data-app] .status").filter(has_not_text="Working")
    return status.inner_text()


def test_the_first_stored_format_opens(tab, url, tmp_path):
    store(tab, url, VERSION_1 | {"scratchnet/answer/of_2040": '{"version":1,"code":"# new"}'})
    expect(tab.get_by_role("link", name="dense (passes)")).to_be_visible()
    place = open_exercise(tab, url, DENSE)
    expect(place.get_by_role("textbox")).to_have_text("# mine: η")
    with zipfile.ZipFile(download(tab, url, tmp_path / "work.zip")) as archive:
        assert archive.read(f"my-course/{DENSE.file}").decode() == "# mine: η\n"
        assert archive.read("my-course/backups/dense-1.py") == b"# before\n"
        assert archive.read("my-course/practice/level1_seed5.py") == b"# practice\n"
        assert archive.read("my-course/backups/of_2040-1.py") == b"# new"


def test_a_newer_or_damaged_record_is_not_lost(tab, url):
    newer = '{"version":2,"text":"# from the future"}'
    store(tab, url, {"scratchnet/answer/dense": newer, "scratchnet/answer/dense_forward": "{x = 1"})
    place = open_exercise(tab, url, DENSE)
    write(place, WRONG)
    expect(place.get_by_role("alert")).to_contain_text("newer release")
    assert tab.evaluate("localStorage['scratchnet/answer/dense']") == newer
    expect(open_exercise(tab, url, FORWARD).get_by_role("textbox")).to_have_text("{x = 1")


@pytest.mark.usefixtures("on_request")
def test_a_full_storage_is_announced_and_costs_no_work(tab, url):
    place = open_exercise(tab, url, DENSE)
    write(place, "# saved")
    tab.evaluate("""() => {
        for (let size = 2 ** 22, key = 0; size >= 1; size /= 2)
            try { for (;;) localStorage[key++] = "x".repeat(size); } catch {}
    }""")
    write(place, WRONG)
    expect(place.get_by_role("alert")).to_contain_text("Not saved")
    assert tab.evaluate("!dispatchEvent(new Event('beforeunload', {cancelable: true}))")
    press(place, "Start again")
    expect(place.get_by_role("textbox")).to_contain_text("dy.mean")
    assert stored(tab, "dense") == "# saved"


def test_two_tabs_lose_nothing(tab, url):
    other = tab.context.new_page()
    first, second = open_exercise(tab, url, DENSE), open_exercise(other, url, DENSE)
    write(open_exercise(other, url, FORWARD), "# second tab")
    write(first, "# first tab")
    expect(second.get_by_role("textbox")).to_have_text("# first tab")
    assert stored(tab, "dense_forward") == "# second tab"

    # A tab is not told of its own changes, so this is like one that it slept through.
    other.evaluate(
        """localStorage['scratchnet/answer/dense'] = '{"version":1,"code":"# unseen"}'"""
    )
    write(second, "# typed over it")
    expect(first.get_by_role("textbox")).to_have_text("# typed over it")
    first.get_by_text("Your earlier versions").click()
    press(first, "Go back to this version")
    expect(second.get_by_role("textbox")).to_have_text("# unseen")
    expect(second.locator(".earlier")).to_contain_text("# typed over it")


def test_the_download_is_graded_and_learn_continues_it(tab, url, tmp_path, capsys):
    write(open_exercise(tab, url, SQUARE), SQUARE.solution)
    write(open_exercise(tab, url, DENSE), WRONG)
    archive = download(tab, url, tmp_path / "class" / "ana.zip")

    grades = tmp_path / "grades"
    main(["grade", str(archive.parent), "--require", "square", "dense", "--out", str(grades)])
    (row,) = csv.DictReader((grades / "grades.csv").read_text("utf-8-sig").splitlines())
    assert (row["student"], row["square"], row["dense"]) == ("ana", "pass", "fail")

    shutil.unpack_archive(archive, tmp_path)
    capsys.readouterr()
    main(["learn", "status", "--json", "--workspace", str(tmp_path / "my-course")])
    rows = json.loads(capsys.readouterr().out)["exercises"]
    begun = {row["name"]: row["verdict"] for row in rows if row["verdict"] != "missing"}
    assert begun == {"square": "pass", "dense": "fail"}
    main(["learn", "init", str(tmp_path / "my-course")])
    assert "Nothing to add" in capsys.readouterr().out


@pytest.mark.usefixtures("on_request")
def test_loading_a_zip_replaces_nothing_unasked(tab, url, tmp_path):
    workspace, _ = Workspace.create(tmp_path / "course")
    workspace.path(SQUARE).write_bytes(SQUARE.solution.replace("\n", "\r\n").encode("utf-8-sig"))
    workspace.path(DENSE).write_text(WRONG)
    workspace.path(DENSE).with_name("helpers.py").write_text("x = 1")
    archive = shutil.make_archive(tmp_path / "work", "zip", tmp_path, "course")
    store(tab, url, VERSION_1 | {"scratchnet/answer/product": '{"version":1,"code":"# kept"}'})

    assert "helpers" in load(tab, archive)
    assert stored(tab, "square") == SQUARE.solution
    assert (stored(tab, "dense"), stored(tab, "product")) == ("# mine: η\n", "# kept")
    press(tab, "Use the zip's")
    assert stored(tab, "dense") == WRONG
    tab.evaluate("localStorage.removeItem('scratchnet/answer/product')")
    press(tab, "Check the unchecked answers")
    tab.get_by_text("Checked 2 answers").wait_for()
    expect(tab.get_by_role("link", name="square (passes)")).to_be_visible()
    tab.get_by_role("link", name="dense (does not pass)").click()
    expect(tab.locator("#exercise-dense .earlier")).to_contain_text("# mine: η")


@pytest.mark.usefixtures("on_request")
def test_a_zip_that_is_no_workspace_is_explained(tab, url, tmp_path):
    tab.goto(f"{url}docs/site/answers.html")
    (path := tmp_path / "work.zip").write_text("no zip")
    assert "work.zip is not a zip" in load(tab, path)
    for name, said in ("hw.py", "Expected a zip of one workspace"), (MARKER, "of version 2"):
        with zipfile.ZipFile(path, "w") as archive:
            archive.writestr(name, '{"version": 2}')
        assert said in load(tab, path)
